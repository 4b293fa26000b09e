"""`fabtap analyze` on generated jobs, for layouts and views that no small machine can record."""
import collections
import csv
import random
import unittest

from generated import SynthTest

GPT = {"model": "gpt-2", "batch": 8, "dtype": "bf16"}


# LL128's flags, which NCCL adds to some calls by itself, make a size up to 7% high. Finer checks rule them out.
RING = {"algorithm": "ring", "protocol": "simple"}


class Generated(SynthTest):
    def jobs(self, *flags, name="job.ftap"):
        return self.json("analyze", self.tmp / name, "--dtype", self.true["dtype"], *flags)["jobs"]

    def analyze(self, *flags, name="job.ftap", **keys):
        self.true = self.generate(name, **keys)
        job, = self.jobs(*flags, name=name)
        return job

    def check_size(self, job, share):
        model, parameters = job["model"], self.true["parameters"] + self.true["frozen_parameters"]
        self.assert_near(model["parameters"], parameters, share)
        self.assertTrue(model["parameters_low"] <= parameters <= model["parameters_high"], model)

    def rewrite(self, header, rows):
        with open(self.tmp / "other.csv", "w", newline="") as file:
            csv.writer(file).writerows([header.split(","), *rows])
        job, = self.jobs(name="other.csv")
        return job

    def rows(self):
        with open(self.tmp / "job.csv") as file:
            return [(float(r["start_s"]), float(r["end_s"]), r["src"], r["dst"], int(r["bytes"]))
                    for r in csv.DictReader(file)]


class Schemes(Generated):
    def test_llama_7b_is_sized_and_named(self):
        job = self.analyze(model="llama-7b", nodes=16, dtype="bf16", **RING)
        self.check_size(job, 1e-4)
        self.assertTrue(job["model"]["nearest"].startswith("llama-7b"))
        self.assertEqual(job["model"]["family"], "transformer-like")
        ring, nodes = job["groups"][0]["hosts"], self.true["hosts"]
        self.assertEqual(ring[ring.index(nodes[0]):] + ring[:ring.index(nodes[0])], nodes)

    def test_resnet_is_convolutional(self):
        job = self.analyze(model="resnet-50", batch=128, gpu_flops="30T")
        self.assertEqual((job["model"]["family"], job["model"]["nearest"]), ("convolutional", "resnet-50"))

    def test_each_way_to_share_gradients(self):
        for keys, said in (({"scheme": "zero1"}, {"variant": "ZeRO-1", "zero_stage": 1}),
                           ({"scheme": "zero2", "micro_batches": 3}, {"variant": "ZeRO-2", "zero_stage": 2}),
                           ({"scheme": "torch-zero1", "transport": "gloo"}, {"variant": "ZeRO-1"}),
                           ({"scheme": "fsdp", "batch": 64}, {"variant": "FSDP", "zero_stage": 3}),
                           ({"scheme": "hsdp", "shard": 4, "batch": 64}, {"variant": "HSDP", "shard_size": 4}),
                           ({"algorithm": "tree"}, {"variant": "DDP", "topology": "tree"}),
                           ({"scheme": "gossip"}, {"topology": "gossip"}),
                           ({"scheme": "parameter-server", "servers": 2}, {"topology": "star"})):
            with self.subTest(keys):
                job = self.analyze(**GPT | {"nodes": 8} | ({} if "transport" in keys else RING) | keys)
                said |= {"strategy": self.true["strategy"], "dp": 8}
                self.assertEqual({key: job["parallelism"][key] for key in said}, said)
                self.check_size(job, 0.01)

    def test_what_nccl_picks_by_itself_is_inside_the_interval(self):
        for keys in ({"model": "llama-7b", "nodes": 16, "dtype": "bf16"}, GPT | {"nodes": 2}, GPT | {"nodes": 32},
                     GPT | {"nodes": 8, "scheme": "hsdp", "shard": 4, "batch": 64}):
            with self.subTest(keys):
                job = self.analyze(**keys)
                self.assertEqual(job["parallelism"]["strategy"], self.true["strategy"])
                self.check_size(job, 0.07)

    def test_a_forced_protocol_is_allowed_for(self):
        for protocol in ("ll", "ll128"):
            self.check_size(self.analyze("--nccl-proto", protocol, **GPT, protocol=protocol), 0.002)

    def test_pipeline_schedules(self):
        for schedule, name in (("gpipe", "GPipe"), ("1f1b", "1F1B"), ("interleaved", "interleaved")):
            job = self.analyze(model="llama-7b", nodes=4, pp=4, micro_batches=8, schedule=schedule)
            self.assertEqual((job["parallelism"]["schedule"], job["parallelism"]["micro_batches"]), (name, 8))
            self.assertEqual(job["groups"][0]["hosts"], self.true["hosts"])
            self.assertIsNone(job["model"]["parameters"])
            self.assertEqual(job["model"]["activation_bytes"], 4096 * 4096 * 2)

    def test_a_broadcast_shows_frozen_parameters(self):
        job = self.analyze(model="llama-1b", lora_rank=8, **RING)
        model, trained = job["model"], self.true["parameters"]
        self.check_size(job, 0.001)
        self.assertTrue(model["reduced_parameters_low"] <= trained <= model["reduced_parameters_high"], model)
        self.assert_near(model["reduced_parameters"], trained, 0.001)
        self.assertIn("frozen", model["evidence"])

    def test_a_straggler_and_its_change_of_pace(self):
        job = self.analyze(**GPT, transport="gloo", detail="message", layers=2, vocabulary=1000, steps=30,
                           straggler="100%", straggler_node=2, straggler_from=10, straggler_steps=10)
        straggler, = job["stragglers"]
        self.assertEqual((straggler["host"], straggler["steps"]), (self.true["straggler"], list(range(10, 20))))
        self.assertEqual([change["step"] for change in job["cadence"]["changes"]], [10, 20])


class LongRuns(Generated):
    def test_a_cycle_of_training_evaluation_and_checkpoint_is_not_a_step(self):
        job = self.analyze(model="resnet-50", batch=128, gpu_flops="30T", nodes=4,
                           plan="init" + ", train 100, eval 10, checkpoint" * 16)
        self.assertEqual((job["parallelism"]["strategy"], job["parallelism"]["dp"]), ("data", 4))
        self.assertAlmostEqual(len(job["steps"]), 1600, delta=1)
        self.assert_near(job["cadence"]["period_s"], self.true["period_s"], 0.02)
        self.assertEqual([p["phase"] for p in job["phases"][1:]], ["train", "eval", "checkpoint"] * 16)
        self.assertEqual(job["stragglers"], [])
        self.assertLess(max(s["end_s"] - s["start_s"] for s in job["steps"]), 1.5 * self.true["period_s"])


class Flags(Generated):
    def holds(self, model):
        return model["parameters_low"] <= self.true["parameters"] <= model["parameters_high"]

    def test_without_flags_the_interval_holds_and_true_flags_narrow_it(self):
        for keys in ({"dtype": "fp32"}, {"dtype": "fp8"}, {"nodes": 2, "gpus_per_node": 8},
                     {"gpus_per_node": 8, "rails": 8, "view": "rail"}, {"scheme": "fsdp", "gpus_per_node": 4}):
            keys = GPT | {"batch": 64, "gpus_per_node": 1, "rails": 1, "steps": 12} | keys
            with self.subTest(keys):
                told = self.analyze("--gpus-per-node", keys["gpus_per_node"], "--rails", keys["rails"], **keys)["model"]
                bare, = (job["model"] for job in self.json("analyze", self.tmp / "job.ftap")["jobs"])
                self.assertTrue(self.holds(bare), bare)
                self.assertTrue(self.holds(told), told)
                self.assertLess(told["parameters_high"] / told["parameters_low"],
                                bare["parameters_high"] / bare["parameters_low"])
                for flag in "--gpus-per-node", "--rails":
                    self.assertIn(flag, bare["assumptions"])
                    self.assertNotIn(flag, told["assumptions"])

    def test_a_large_model_is_not_led_with_as_half_its_size_in_fp32(self):
        self.true = self.generate("job.ftap", model="llama-3-70b", nodes=4, dtype="bf16", steps=8)
        job, = self.json("analyze", self.tmp / "job.ftap")["jobs"]
        self.check_size(job, 0.07)

    def test_rails_that_the_hosts_file_joins_are_not_counted_twice(self):
        by_address = self.analyze("--rails", 8, **GPT | {"batch": 64}, gpus_per_node=8, rails=8, steps=12)
        hosts = self.tmp / "hosts"
        hosts.write_text("".join(f"node{i} {' '.join(nics)}\n" for i, nics in enumerate(self.true["nodes"])))
        job, = self.jobs("--hosts", hosts, "--rails", 8)
        self.assertEqual(len(job["hosts"]), 4)
        self.assert_near(job["model"]["parameters"], by_address["model"]["parameters"], 0.001)
        self.assertTrue(self.holds(job["model"]), job["model"])
        self.assertLessEqual(job["model"]["parameters_high"], 1.001 * by_address["model"]["parameters_high"])


class Views(Generated):
    def test_rails_are_one_job(self):
        job = self.analyze(model="llama-7b", nodes=64, gpus_per_node=8, rails=8, dtype="bf16", steps=12, **RING)
        self.assertEqual((len(job["hosts"]), job["parallelism"]["rails"], job["parallelism"]["dp"]), (512, 8, 64))
        self.check_size(job, 0.001)

    def test_like_jobs_stay_apart(self):
        self.true = self.generate("job.ftap", **GPT, jobs=[{"nodes": 8}, {"nodes": 8}], steps=30)
        jobs = self.jobs()
        self.assertEqual({frozenset(j["hosts"]) for j in jobs}, {frozenset(j["hosts"]) for j in self.truth["jobs"]})
        self.assert_near(jobs[0]["cadence"]["period_s"], jobs[1]["cadence"]["period_s"], 0.02)

    def test_storage_that_feeds_each_step_is_no_rank(self):
        job = self.analyze(**GPT, input="370MB", **RING)
        self.assertEqual(set(job["hosts"]), set(self.true["hosts"]))
        self.check_size(job, 0.001)

    def test_one_rail(self):
        job = self.analyze("--rails", 4, "--gpus-per-node", 4, **GPT, nodes=16, gpus_per_node=4, rails=4, view="rail",
                           **RING)
        self.check_size(job, 0.001)

    def test_one_port(self):
        job = self.analyze(**GPT, nodes=12, view="host", **RING)
        self.assertIsNone(job["parallelism"]["dp"])
        self.check_size(job, 0.25)
        job, = self.jobs("--world-size", 12)
        self.assertEqual(job["parallelism"]["dp"], 12)
        self.check_size(job, 0.001)

    def test_names_and_their_order_decide_nothing(self):
        before = self.analyze(name="job.csv", **GPT, nodes=12, pp=3, micro_batches=6)
        names = dict(zip(before["hosts"], random.Random(1).sample([f"n{i}" for i in range(12)], 12)))
        after = self.rewrite("start_s,end_s,src,dst,bytes",
                             [(a, b, names[s], names[d], n) for a, b, s, d, n in self.rows()])
        for key in ("strategy", "dp", "pp", "schedule", "micro_batches"):
            self.assertEqual(after["parallelism"][key], before["parallelism"][key])
        self.assertEqual(after["model"]["parameters"], before["model"]["parameters"])

    def test_steps_from_5_ms_to_30_minutes(self):
        self.analyze(name="job.csv", **GPT, jitter="5%", drift="20%", steps=25)
        rows = self.rows()
        for period_s in (0.005, 1800):
            scale = period_s / self.true["period_s"]
            job = self.rewrite("start_s,end_s,src,dst,bytes",
                               [(f"{(a - rows[0][0]) * scale:.9f}", f"{(b - rows[0][0]) * scale:.9f}", *rest)
                                for a, b, *rest in rows])
            self.assertEqual(len(job["steps"]), 25)
            self.assert_near(job["cadence"]["period_s"], period_s, 0.03)

    def test_counters(self):
        self.analyze(name="job.csv", **GPT, link_rate="25Gbit", steps=100)
        rows = self.rows()
        for polls_a_step in (50, 10.3, 3.3):
            interval = self.true["period_s"] / polls_a_step
            counts = collections.Counter()
            for start, end, src, dst, size in rows:
                start, end = ((t - rows[0][0]) / interval for t in (start, end + 1e-6))
                for poll in range(int(start), int(end) + 1):
                    counts[poll + 1, src, dst] += size * (min(end, poll + 1) - max(start, poll)) / (end - start)
            with self.subTest(polls_a_step):
                job = self.rewrite("time_s,src,dst,bytes",
                                   [(f"{p * interval:.9f}", s, d, round(n)) for (p, s, d), n in sorted(counts.items())])
                self.assertEqual((job["parallelism"]["strategy"], job["parallelism"]["dp"]), ("data", 4))
                self.assert_near(job["cadence"]["period_s"], self.true["period_s"], 0.05)
                self.check_size(job, 0.05)


class OtherTraffic(Generated):
    true = {"dtype": "fp32"}

    def find(self, rows):
        (self.tmp / "t.csv").write_text("start_s,end_s,src,dst,bytes\n" + "".join("%f,%f,%s,%s,%d\n" % r for r in rows))
        return self.jobs(name="t.csv")

    def ring(self, hosts, parameters, start, period):
        size = 8 * parameters * (len(hosts) - 1) / len(hosts)
        return [(start + (step + at) * period, start + (step + at + 0.1) * period, src, dst, size * share)
                for step in range(40) for at, share in ((0.5, 0.3), (0.8, 0.7))
                for src, dst in zip(hosts, hosts[1:] + hosts[0])]

    def test_one_run_after_another(self):
        for hosts, parameters in (("abcd", 42e6), ("abce", 25e6), ("abc", 25e6), ("abcdefgh", 25e6)):
            jobs = self.find(self.ring("abcd", 25e6, 0, 1) + self.ring(hosts, parameters, 100, 1.5))
            jobs.sort(key=lambda job: job["steps"][0]["start_s"])
            found = [("".join(j["hosts"]), len(j["steps"]), round(j["model"]["parameters"], -3)) for j in jobs]
            self.assertEqual(found, [("abcd", 40, 25e6), (hosts, 40, parameters)])

    def test_heartbeats_polls_and_replies_are_no_job(self):
        rng = random.Random(1)
        arrivals = [rng.uniform(0, 600) for _ in range(20000)]
        for name, rows in (
                ("heartbeats", [(t, t, a, b, 16e3) for t in range(50) for a in "abcde" for b in "abcde" if a != b]),
                ("polls", [row for t in range(50) for b in "bcd"
                           for row in ((t, t, "a", b, 10e3), (t + 0.01, t + 0.01, b, "a", 40e3))]),
                ("replies", [row for t in range(50)
                             for row in ((t, t, "a", "b", 1e6), (t + 0.1, t + 0.1, "b", "a", 8e5))]),
                ("requests", [row for t in arrivals
                              for row in ((t, t, "a", "b", rng.uniform(1e3, 1e6)),
                                          (t + 0.002, t + 0.002, "b", "a", rng.uniform(1e3, 1e6)))])):
            self.assertEqual(self.find(rows), [], name)


if __name__ == "__main__":
    unittest.main()
