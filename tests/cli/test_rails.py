"""The rails of a job stay one job behind a shaper, and in `fabtap watch` from its first announcement. Like jobs
stay apart."""
import unittest

from watching import WatchTest, named

RAILS = {"gpus_per_node": 4, "rails": 4, "link_rate": "400Gbit"}
HYBRID = RAILS | {"model": "llama-7b", "nodes": 8, "scheme": "zero1", "dtype": "bf16", "tp": 4, "pp": 2,
                  "micro_batches": 8, "steps": 16}
LARGE = {"model": "llama-3-70b", "nodes": 64, "dtype": "bf16", "scheme": "zero1", "gpus_per_node": 8, "rails": 8,
         "tp": 8, "pp": 4, "micro_batches": 16, "link_rate": "400Gbit", "plan": "init, train 6"}


class Rails(WatchTest):
    def paced(self, keys, defense):
        path = self.tmp / "paced.ftap"
        self.run_fabtap("defend", self.generate(**keys), "-d", defense, "-w", path)
        return path

    def check_one_job(self, jobs):
        self.assertEqual([sorted(job["hosts"]) for job in jobs], [sorted(self.truth[0]["hosts"])])

    def test_paced_rails_are_one_job(self):
        for keys, defense in (
                (LARGE, "pace:rate=100Gbit"),
                (HYBRID, "pace:rate=20Gbit,burst=1MiB"),
                (RAILS | {"model": "llama-3b", "nodes": 2, "scheme": "zero1", "steps": 10}, "pace:rate=10Gbit"),
                (RAILS | {"model": "gpt-2", "nodes": 2, "steps": 20}, "pace:rate=40Gbit"),
                (RAILS | {"model": "resnet-50", "nodes": 4, "scheme": "fsdp", "steps": 20}, "pace:rate=10Gbit")):
            with self.subTest(model=keys["model"], defense=defense):
                self.check_one_job(self.json("analyze", self.paced(keys, defense))["jobs"])

    def test_like_jobs_whose_links_hardly_rest_are_not_rails(self):
        jobs = [{"nodes": 4, "plan": f"idle {start}ms, init, train 12"} for start in (130, 1170, 2410)]
        path = self.generate(model="gpt-2", scheme="fsdp", link_rate="10Gbit", jobs=jobs)
        self.assertEqual(sorted(sorted(job["hosts"]) for job in self.json("analyze", path)["jobs"]),
                         sorted(sorted(job["hosts"]) for job in self.truth))

    def test_the_pipelines_of_a_first_step_are_not_announced_as_jobs(self):
        self.check_one_job(named(self.watch(self.generate(**LARGE)), "job-found"))

    def test_paced_rails_are_announced_as_one_job(self):
        self.check_one_job(named(self.watch(self.paced(HYBRID, "pace:rate=20Gbit,burst=1MiB")), "job-found"))


if __name__ == "__main__":
    unittest.main()
