"""A sample of a job's hosts must give the answers of the whole replay, and both must keep to --max-memory."""
import csv

from generated import SMALL, SynthTest

JOB = SMALL | {"nodes": 24, "plan": "init, train 8", "link_rate": "1Gbit", "algorithm": "ring", "bucket": "256KiB"}
PACE, CONSTANT, JITTER = "pace:rate=20Mbit", "constant:rate=30Mbit", "jitter:max=20ms"
NOISE = "netshaper:sensitivity=100MB,window=2s,interval=100ms"
PIPELINE = {"pp": 4, "micro_batches": 4, "vocabulary": 8000}
VERDICTS = ("period", "size", "parallelism", "phases")


class SamplingTest(SynthTest):
    def job(self, name="job.ftap", **keys):
        self.generate(name, **JOB | keys)
        return self.tmp / name

    def both(self, *args):
        return [self.json(*args, "--sample-hosts", sampling) for sampling in ("never", "always")]

    def assert_priced_alike(self, *args, specs=(PACE, CONSTANT), share=0.02):
        """Gives the last report of the sample."""
        for spec in specs:
            with self.subTest(spec):
                whole, sampled = self.both("defend", *args, "-d", spec)
                self.assertNotIn("sampled_hosts", whole)
                self.assertLessEqual(2 * sampled["sampled_hosts"], sampled["capture"]["hosts"])
                for name in ("period_after_s", "duration_after_s", "bytes_after"):
                    self.assert_near(sampled["cost"][name], whole["cost"][name], share)
                self.assertEqual(sampled["cost"]["bytes_before"], whole["cost"]["bytes_before"])
                self.assert_near(sampled["link"]["needed_bits_per_s"], whole["link"]["needed_bits_per_s"], share)
        return sampled

    def test_a_ring(self):
        report = self.assert_priced_alike(self.job(), specs=("pad", "fuse", "compress", CONSTANT, PACE))
        self.assertGreater(report["cost"]["slowdown"], 0.2)
        self.assertIsNone(report["defended"])

    def test_a_double_tree(self):
        self.assert_priced_alike(self.job(nodes=40, algorithm="tree"))

    def test_shards_on_rails(self):
        self.assert_priced_alike(self.job(nodes=12, gpus_per_node=2, rails=2, scheme="fsdp"))

    def test_delays_on_a_ring_of_single_messages(self):
        job = self.job(detail="message", bucket="1MB", plan="train 6")
        self.assert_priced_alike(job, specs=[PACE])
        for spec in (JITTER, CONSTANT, "slots:period=10ms,bytes=50kB", "netshaper:sensitivity=10kB,interval=20ms"):
            with self.subTest(spec):
                whole, asked = self.both("defend", job, "-d", spec, "--overlap", "auto")
                self.assertEqual(asked["cost"], whole["cost"])

    def test_score_prices_those_delays_on_all_hosts_or_not_at_all(self):
        job = self.job(nodes=34, layers=1, detail="message", bucket="1MB", plan="train 6")
        args = "score", job, "--runs", 25, "-d", JITTER, "--max-slowdown", "1000%"
        report = self.json(*args)
        self.assertIn("sampled_hosts", report["job"])
        whole = self.json("defend", job, "-d", JITTER, "--overlap", "auto")
        self.assert_near(report["results"][1]["slowdown"], whole["cost"]["slowdown"], 1e-3)
        report = self.json(*args, "--sample-hosts", "always")
        self.assertIsNone(report["results"][1]["slowdown"])
        self.assertRegex(report["results"][1]["slowdown_reason"], "a sample would underprice it")
        self.assertIsNone(report["recommended"])

    def test_a_pipeline_of_uneven_stages(self):
        self.assert_priced_alike(self.job(nodes=32, jitter=0, **PIPELINE))

    def test_a_pipeline_whose_last_replica_changes_from_step_to_step(self):
        self.assert_priced_alike(self.job(nodes=96, **PIPELINE), specs=[PACE])
        whole, asked = self.both("defend", self.job(nodes=32, seed=5, **PIPELINE), "-d", PACE)
        self.assert_near(asked["cost"]["period_after_s"], whole["cost"]["period_after_s"], 0.02)

    def test_a_straggler(self):
        self.assert_priced_alike(self.job(straggler="80%", straggler_node=13))

    def test_one_host_that_sends_more(self):
        plain = self.json("defend", self.job(), "-d", PACE)["cost"]["period_after_s"]
        report = self.assert_priced_alike(self.job(fault="extra-volume", fault_node=17, fault_size="50%"), specs=[PACE])
        self.assertGreater(report["cost"]["period_after_s"], 1.2 * plain)

    def test_storage_keeps_the_tunnels_of_all_hosts(self):
        report = self.assert_priced_alike(self.job(scheme="fsdp", plan="init, train 6, checkpoint, train 6"))
        self.assertEqual(report["link"]["needed_bits_per_s"], 24 * 30e6)

    def test_each_of_two_jobs(self):
        job = self.job(jobs=[{}, {"nodes": 16, "layers": 2}])
        reports = [self.assert_priced_alike(job, "--job", number) for number in (1, 2)]
        self.assertGreater(reports[0]["cost"]["bytes_before"], 1.5 * reports[1]["cost"]["bytes_before"])

    def test_rails_that_share_a_shaper(self):
        rails = self.job("job.csv", nodes=16, gpus_per_node=2, rails=2)
        node = {nic: f"node{n}" for n, nics in enumerate(self.truth["jobs"][0]["nodes"]) for nic in nics}
        with open(rails) as source, open(self.tmp / "nodes.csv", "w") as target:
            csv.writer(target).writerows([node.get(cell, cell) for cell in row] for row in csv.reader(source))
        steps = [self.assert_priced_alike(path, specs=["pace:rate=5Mbit"])["cost"]["period_after_s"]
                 for path in (rails, self.tmp / "nodes.csv")]
        self.assertGreater(steps[1], 1.6 * steps[0])

    def test_the_privacy_budget_counts_all_links(self):
        whole, sampled = self.both("defend", self.job(), "-d", "netshaper:sensitivity=10kB,window=2s,interval=20ms")
        self.assertIn("sampled_hosts", sampled)
        self.assert_near(sampled["privacy"]["epsilon"], whole["privacy"]["epsilon"], 0.05)

    def test_what_no_sample_stands_for_is_replayed_whole(self):
        def is_sampled(*args):
            return "sampled_hosts" in self.json("defend", *args, "--sample-hosts", "always")

        ring = self.job()
        self.assertFalse(is_sampled(ring, "-d", "cover:decoys=2"))
        self.assertFalse(is_sampled(ring, "-d", PACE, "--site", self.truth["jobs"][0]["nodes"][3][0], "--site-rate",
                                    "10Mbit"))
        self.assertFalse(is_sampled(self.job(scheme="parameter-server"), "-d", PACE))

    def test_verdicts_are_no_more_hopeful(self):
        job = self.job(nodes=16, plan="init, train 6, checkpoint, train 6", bucket="1MB")
        specs = [CONSTANT, "pad+dummies:rate=60Mbit,size=200kB", "compress"]
        whole, sampled = self.both("score", job, "--runs", 25, *(f"--defense={spec}" for spec in specs))
        self.assertEqual((sampled["job"]["host_count"], "sampled_hosts" in sampled["job"]), (16, True))
        hope = [None, "hidden", "blurred", "recovered"].index
        for full, row in zip(whole["results"], sampled["results"]):
            with self.subTest(row["defense"]):
                for name in VERDICTS:
                    self.assertGreaterEqual(hope(row[name]), hope(full[name]), name)
                self.assertLessEqual(set(full["exposed"]), set(row["exposed"]))
                for secret in ("size_bits", "step_time_bits"):
                    self.assertGreaterEqual(row["window"][secret], full["window"][f"{secret}_low"] - 0.1)
        self.assertEqual(sampled["results"][1]["period"], "hidden")

    def test_only_a_timetable_is_hidden_or_recommended_on_a_sample(self):
        job = self.job(nodes=12, bucket="1MB")
        args = "score", job, "--runs", 25, "--link-rate", "10Gbit", "--any-defense", "--max-slowdown", "500%"
        whole, sampled = self.both(*args, "-d", NOISE)
        self.assertEqual((whole["results"][1]["size"], whole["recommended"]["defense"]), ("hidden", NOISE))
        self.assertNotIn("hidden", [sampled["results"][1][name] for name in VERDICTS])
        self.assertIsNone(sampled["recommended"])
        self.assertRegex(sampled["recommended_reason"], "a sample cannot confirm")
        sampled = self.json(*args, "-d", NOISE, "-d", CONSTANT, "--sample-hosts", "always")
        self.assertEqual(sampled["recommended"]["defense"], CONSTANT)

    def test_score_replays_all_hosts_for_a_cover_that_is_named(self):
        args = self.job(nodes=12, bucket="1MB"), "-d", "cover:decoys=1"
        report = self.json("score", *args, "--runs", 25, "--sample-hosts", "always")
        self.assertNotIn("sampled_hosts", report["job"])
        self.assert_near(report["results"][1]["bandwidth_overhead"],
                         self.json("defend", *args)["cost"]["bandwidth_overhead"], 1e-3)

    def test_a_checkpoint_that_all_hosts_write_stays_exposed(self):
        job = self.job(nodes=16, scheme="zero1", plan="init, train 8, checkpoint, train 8")
        report = self.json("score", job, "--sample-hosts", "always", "--runs", 25, "-d", "constant:rate=200Mbit",
                           "-d", "constant:rate=200Mbit,per=host")
        self.assertIn("sampled_hosts", report["job"])
        self.assertEqual(["checkpoints" in row["exposed"] for row in report["results"]], [True, False, True])

    def test_a_limit_on_memory_brings_a_sample_but_never_part_of_a_trace(self):
        job, limit = self.job(nodes=64, plan="train 100", layers=12, bucket="64KiB"), ("--max-memory", "128MiB")
        self.assertIn("sampled_hosts", self.json("defend", job, "-d", PACE, *limit))
        for args in (("defend", "-d", PACE, "-w", self.tmp / "out.ftap"), ("score", "--sample-hosts", "never")):
            error = self.run_fabtap(*args, job, *limit, code=1)[1]
            self.assertRegex(error, "replaying this traffic needs about .* give --max-memory")
        self.assertFalse((self.tmp / "out.ftap").exists())
        self.run_fabtap("defend", job, "-d", PACE, "-w", self.tmp / "out.ftap", "--sample-hosts", "always", code=2)
