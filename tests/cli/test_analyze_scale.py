"""`fabtap analyze` on many jobs and on much traffic."""
import unittest

from generated import SynthTest

RESNET = {"model": "resnet-50"}


class Scale(SynthTest):
    def host_sets(self, jobs):
        return sorted(sorted(job["hosts"]) for job in jobs)

    def check_jobs_are_apart(self, **keys):
        self.generate("jobs.ftap", **RESNET, **keys)
        jobs = self.json("analyze", self.tmp / "jobs.ftap")["jobs"]
        self.assertEqual(self.host_sets(jobs), self.host_sets(self.truth["jobs"]))

    def test_like_jobs_that_start_together_are_not_rails(self):
        for steps, jitter in ((20, 0.01), (8, 0.002)):
            with self.subTest(steps=steps):
                self.check_jobs_are_apart(steps=steps, jitter=jitter, jobs=[{"nodes": 2}] * 400)

    def test_rails_are_joined_among_many_like_jobs(self):
        self.check_jobs_are_apart(gpus_per_node=8, rails=8, jobs=[{"nodes": 2}] * 40)

    def test_traffic_without_a_job_is_summed_up_whole(self):
        rows = "".join(f"{i},{i + 0.5},client,storage,1000000\n" for i in range(5000))
        (self.tmp / "backup.csv").write_text("start_s,end_s,src,dst,bytes\n" + rows)
        self.assertIn("5,000 transfers, 5.00 GB", self.run_fabtap("analyze", self.tmp / "backup.csv")[0])


if __name__ == "__main__":
    unittest.main()
