"""`fabtap synth --from-profile`: a PyTorch profiler trace, replayed on a described fabric."""
import collections
import csv
import gzip
import json

from harness import CommandTest
from profiles import Profile, ddp

RINGS = "-s", "algorithm=ring", "-s", "protocol=simple", "-s", "jitter=0"


class ProfileTest(CommandTest):
    def replay(self, profile, *flags, steps=12):
        """The job's truth. Its traffic is left in job.csv."""
        path = profile.write(self.tmp / "rank0.json")
        truth = self.json("synth", "--from-profile", path, "--steps", steps, *RINGS, *flags, "-o", self.tmp / "job.csv")
        return truth["jobs"][0]

    def links(self, job):
        """{(source node, destination node): bytes in a step}"""
        node_of = {host: i for i, hosts in enumerate(job["nodes"]) for host in hosts}
        sums = collections.Counter()
        with open(self.tmp / "job.csv") as file:
            for row in csv.DictReader(file):
                sums[node_of[row["src"]], node_of[row["dst"]]] += int(row["bytes"]) / len(job["steps"])
        return {link: size for link, size in sums.items() if size > 0.01 * max(sums.values())}

    def assert_links(self, job, expected):
        links = self.links(job)
        self.assertEqual(set(links), set(expected))
        for link, size in expected.items():
            self.assert_near(links[link], size, 0.001)

    def refusal(self, profile, *flags, code=1):
        path = profile.write(self.tmp / "rank0.json") if isinstance(profile, Profile) else profile
        _, message = self.run_fabtap("synth", "--from-profile", path, *flags, "-o", self.tmp / "no.ftap", code=code)
        self.assertFalse((self.tmp / "no.ftap").exists())
        return message


def ring(nodes, size):
    return {(node, (node + 1) % nodes): size for node in range(nodes)}


def one_call(*args, world=4, old=False, **how):
    profile = Profile(world, old)
    for at in profile.steps(2, 100):
        profile.compute(at, at + 99)
        profile.call(args[0], args[1], at + 40, 5, **how)
    return profile


class Traffic(ProfileTest):
    def test_analyze_finds_the_profiled_job(self):
        for how in {}, {"old": True}, {"lag": 150}:
            with self.subTest(how):
                truth = self.replay(ddp(**how))
                self.assertEqual(len(truth["profile"]["step_times_s"]), 3)
                job, = self.json("analyze", self.tmp / "job.csv", "--dtype", "fp32")["jobs"]
                self.assertEqual((len(job["hosts"]), job["parallelism"]["strategy"]), (4, "data"))
                self.assertEqual(len(job["steps"]), 12)
                self.assert_near(job["cadence"]["period_s"], 0.1, 0.001)
                self.assert_near(job["model"]["parameters"], 10_000_000, 0.001)

    def test_each_collective_has_its_bytes(self):
        size = 8_000_000
        cases = {"allreduce": ring(4, 1.5 * size), "_allgather_base": ring(4, 0.75 * size),
                 "_reduce_scatter_base": ring(4, 0.75 * size), "broadcast": {(i, i + 1): size for i in range(3)},
                 "all_to_all": {(a, b): size / 4 for a in range(4) for b in range(4) if a != b}}
        for name, expected in cases.items():
            for old in False, True:
                with self.subTest(name, old=old):
                    self.assert_links(self.replay(one_call(name, size // 2, old=old, dtype="BFloat16")), expected)

    def test_any_one_kind_of_event_may_describe_the_calls(self):
        for dropped in (["record_param_comms", "nccl:"], ["record_param_comms"], ["runtime"], ["kernel", "runtime"]):
            with self.subTest(dropped):
                job = self.replay(ddp().without(*dropped))
                self.assert_links(job, ring(4, 60e6))
                self.assert_near(job["period_s"], 0.1, 0.001)

    def test_groups_repeat_over_all_ranks(self):
        profile = Profile(world=128)
        for at in profile.steps(2, 100):
            profile.compute(at, at + 99)
            profile.call("allreduce", 1_000_000, at + 10, 1, ranks=[0, 1])
            profile.call("allreduce", 3_200_000, at + 40, 5, ranks=range(0, 128, 2))
        replicas = {(rank, (rank + 2) % 128): 25.2e6 for rank in range(128)}
        self.assert_links(self.replay(profile, steps=2), replicas | {(rank, rank ^ 1): 4e6 for rank in range(128)})
        self.assert_links(self.replay(profile, "-s", "gpus_per_node=2", steps=2), ring(64, 2 * 25.2e6))
        scaled = self.replay(profile, "--nodes", 4, "-s", "gpus_per_node=2", steps=2)
        self.assert_links(scaled, ring(4, 2 * 19.2e6))
        self.assertIn("on 8 ranks instead of 128", str(scaled["profile"]["assumed"]))

    def test_nodes_share_out_the_ranks_or_scale_the_job(self):
        self.assert_links(self.replay(ddp(world=16), "--nodes", 2), ring(2, 75e6))
        self.assert_links(self.replay(ddp(world=1), "--nodes", 8), ring(8, 70e6))

    def test_a_gloo_job_runs_over_tcp(self):
        profile = ddp(old=True).without("Kernel", "Runtime")
        for event in profile.events:
            event["name"] = event["name"].replace("nccl:", "gloo:")
        path = profile.write(self.tmp / "p.json")
        self.assertIn("Gloo over TCP", self.run_fabtap("synth", "--from-profile", path, "-o", self.tmp / "a.ftap")[0])

    def test_only_steps_with_other_calls_take_strict_turns(self):
        def changes(second):
            """How often a step's bytes differ from those of the step before."""
            profile = Profile()
            for at in profile.steps(2, 100):
                profile.compute(at, at + 99)
                profile.call(second if at else "allreduce", 4_000_000 + 20_000 * at, at + 60, 5)
            job = self.replay(profile, steps=61)
            with open(self.tmp / "job.csv") as file:
                sizes = [row["bytes"] for row in csv.DictReader(file)
                         if row["src"] == job["hosts"][0] and int(row["bytes"]) > 10**6]
            return sum(a != b for a, b in zip(sizes, sizes[1:]))
        self.assertEqual(changes("_allgather_base"), 60)
        self.assertAlmostEqual(changes("allreduce"), 30, delta=12)


class Timing(ProfileTest):
    def period_s(self, profile, gigabits):
        """Packet headers make the payload's rate about 2% lower than the link's."""
        return self.replay(profile, "-s", f"link_rate={gigabits}Gbit", steps=4)["period_s"]

    def test_a_slow_fabric_delays_only_what_the_job_waits_for(self):
        """The first bucket's 19 ms stay hidden. The second takes 29 ms, where the job had waited for 5."""
        self.assert_near(self.period_s(ddp(), 10), 0.124, 0.01)

    def test_a_blocking_collective_delays_the_rest_of_the_step(self):
        def job(blocks):
            profile = Profile()
            for at in profile.steps(3, 100):
                profile.compute(at, at + (10 if blocks else 15))
                profile.call("allreduce", 6_000_000, at + 10, 5)
                profile.compute(at + 15, at + 99)
            return profile
        self.assert_near(self.period_s(job(blocks=True), 10), 0.124, 0.01)
        self.assert_near(self.period_s(job(blocks=False), 10), 0.1, 0.001)

    def test_the_optimizer_waits_even_where_the_profile_shows_no_wait(self):
        profile = one_call("allreduce", 6_000_000)
        for at in 0, 100:
            profile.event("user_annotation", "Optimizer.step#SGD.step", at + 50, 2)
        self.assert_near(self.period_s(profile.without("kernel", "runtime"), 10), 0.119, 0.01)

    def test_accumulating_steps_join_the_one_that_reduces(self):
        profile = Profile()
        for at in profile.steps(7, 50):
            profile.compute(at, at + 49)
            if at % 150 == 100:
                profile.call("allreduce", 1_000_000, at + 40, 2)
        self.assertEqual([round(s, 3) for s in self.replay(profile)["profile"]["step_times_s"]], [0.15, 0.15])


class Reports(ProfileTest):
    def test_it_says_what_was_measured_and_assumed(self):
        out, _ = self.run_fabtap("synth", "--from-profile", ddp().write(self.tmp / "p.json"), "-o", self.tmp / "a.ftap")
        self.assertRegex(out, r"(?s)modelled from a PyTorch profile, on 4 nodes.*measured on rank 0 of 4:\s+3 steps of "
                              r"100 ms.*2 all-reduce \(40\.0 MB\).*assumed:\s+every rank does what the profiled one")
        self.assertNotIn("does not name", out)
        self.assertIn("does not name", str(self.replay(ddp(old=True))["profile"]["assumed"]))

    def test_every_form_is_marked(self):
        path = one_call("allreduce", 100_000).write(self.tmp / "p.json")
        for ending in "ftap", "csv", "pcap":
            self.run_fabtap("synth", "--from-profile", path, "--steps", 8, "-o", self.tmp / f"a.{ending}")
            self.assertEqual(self.json("analyze", self.tmp / f"a.{ending}")["capture"]["origin"], "generated")

    def test_a_trace_reads_the_same_however_it_was_saved(self):
        profile = ddp()
        for i in range(20000):  # so that events straddle the reader's buffers
            profile.event("python_function", "größe\u0001.py", 0, 1.5, done=True)
        text = profile.text()
        forms = [text.encode(), gzip.compress(text.encode()), text.encode("utf-16"), text.encode("utf-8-sig"),
                 json.dumps(json.loads(text), ensure_ascii=False).encode("latin-1")]
        tables = {self.run_fabtap("synth", "--from-profile", "-", "-o", "-", "--format", "csv", stdin=form)[0]
                  for form in forms}
        self.assertEqual(len(tables), 1)


class Refusals(ProfileTest):
    def test_a_lacking_profile_is_told_how_to_record_one(self):
        shapeless, graphed = ddp(old=True), ddp(old=True).without("nccl:")
        for event in shapeless.events:
            event["args"].pop("Input Dims", None)
        for profile, cause in ((ddp().without("ProfilerStep"), "marks no steps"), (shapeless, "no size"),
                               (ddp().without("nccl", "record_param"), "no collectives"), (graphed, "CUDA graphs")):
            self.assertRegex(self.refusal(profile), f"rank0.json: .*{cause}.*record_shapes=True.*export_chrome_trace")

    def test_one_rank_does_not_stand_for_a_pipeline_or_uneven_groups(self):
        self.assertIn("(send)", self.refusal(one_call("send", 1_000_000)))
        self.assertIn("evenly", self.refusal(one_call("allreduce", 1_000_000, world=6, ranks=[0, 1, 3])))

    def test_a_little_that_cannot_be_replayed_is_reported(self):
        profile = ddp()
        profile.call("gather", 300, 90, 0.1)
        self.assertIn("400 B a step that cannot be replayed (gather)", str(self.replay(profile)["profile"]["assumed"]))

    def test_damage_and_other_files(self):
        text, path = ddp().text().encode(), self.tmp / "bad.json"
        for content, cause in ((text[:-900], "ends early"), (gzip.compress(text)[:-200], "bad.json"),
                               (text + text, "one rank"), (b'{"nodes": []}', "traceEvents"), (b"", "not a profiler"),
                               (text.replace(b"6000000", b"1e300"), "limit"), (text.replace(b"Float", b"Odd"), "'Odd'"),
                               (text.replace(b'"dur"', b"dur"), "near line"),
                               (text.replace(b'"dur": 1000,', b'"dur": null,'), "lacks a number")):
            path.write_bytes(content)
            self.assertIn(cause, self.refusal(path))

    def test_a_description_that_contradicts_the_profile(self):
        self.assertIn("takes no model", self.refusal(ddp(), "--model", "gpt-2", code=2))
        self.assertIn("give --nodes", self.refusal(ddp(), "-s", "gpus_per_node=4", code=2))
        self.assertIn("leaves its node", self.refusal(one_call("allreduce", 8, ranks=[0, 1]), "--nodes", 2, code=2))

    def test_the_profile_is_never_overwritten(self):
        path = ddp(old=True).write(self.tmp / "p.json")
        self.refusal(path, "--truth", path, "--overwrite", code=2)
        self.assertEqual(path.read_text(), ddp(old=True).text())
        self.assertIn("--from-profile", self.run_fabtap("synth", path, "-o", self.tmp / "a.ftap", code=2)[1])
