"""`fabtap analyze` shares out many jobs, or the links and groups of a large one, among its threads."""
import unittest

from generated import SynthTest


class Threads(SynthTest):
    def test_threads_do_not_change_the_report(self):
        many = {"jobs": [{"nodes": 2 + i % 5, "scheme": ("ddp", "zero1", "fsdp")[i % 3]} for i in range(40)],
                "model": "resnet-50"}
        large = {"model": "gpt-2", "nodes": 256, "pp": 4, "micro_batches": 8, "straggler": 1, "steps": 30}
        for keys in (many, large):
            self.generate("job.ftap", **keys)
            for form in (["--json", "--explain"], ["--table", "collectives"]):
                one, *more = (self.run_fabtap("analyze", self.tmp / "job.ftap", "--threads", threads, *form)[0]
                              for threads in (1, 2, 7))
                self.assertTrue(all(report == one for report in more))
            self.assertGreater(len(one.splitlines()), 1000)


if __name__ == "__main__":
    unittest.main()
