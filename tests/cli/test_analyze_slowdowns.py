"""`fabtap analyze` finds when a job's step time changed, and why."""
import json

from generated import SynthTest
from harness import ROOT
from slowing import START_S, polled, ring


class SlowdownTest(SynthTest):
    def table_of(self, text):
        (self.tmp / "job.csv").write_text(text)
        return self.tmp / "job.csv"

    def comparisons(self, path, *args, **how):
        [job] = self.json("analyze", path, *args, **how)["jobs"]
        return job["comparisons"]

    def assert_within(self, holder, name, truth):
        self.assertTrue(holder[f"{name}_low_s"] - 1e-3 <= truth <= holder[f"{name}_high_s"] + 1e-3, (name, holder))


class Timing(SlowdownTest):
    def test_a_change_has_its_wall_clock_time_and_both_sides(self):
        path = self.table_of(ring(60, 40, compute=0.3))
        [c] = self.comparisons(path)
        self.assertAlmostEqual(c["time_unix_s"], START_S + 60, delta=0.3)
        self.assertEqual((c["after"]["first_step"], c["after"]["step_count"], c["cause"]), (60, 40, "compute"))
        for side, step_s in ("before", 1.0), ("after", 1.3):
            self.assert_near(c[side]["step_s"], step_s, 0.01)
            self.assert_near(c[side]["network_s"], 0.2, 0.01)
            self.assert_within(c[side], "compute", step_s - 0.2)
        self.assertEqual((c["errors"], c["errors_reason"]), (None, "packet headers were not read"))
        self.assertRegex(self.run_fabtap("analyze", path)[0], "slower at 2025-03-01T1(3:59:59|4:00:00)Z")

    def test_the_change_is_split_between_the_network_and_computing(self):
        for network, compute, cause in (0.3, 0, "network"), (0, 0.3, "compute"), (0.2, 0.2, "both"):
            with self.subTest(cause):
                [c] = self.comparisons(self.table_of(ring(30, 30, network=network, compute=compute)))
                self.assertEqual(c["cause"], cause)
                self.assert_within(c, "network_change", network)
                self.assert_within(c, "compute_change", compute)
                self.assertLess(c["network_change_high_s"] - c["network_change_low_s"], 0.05)

    def test_a_link_is_named_only_if_it_stands_out(self):
        [c] = self.comparisons(self.table_of(ring(30, 30, slow_link=0.3)))
        self.assertEqual((c["cause"], [(link["src"], link["dst"]) for link in c["links"]]), ("network", [("h2", "h3")]))
        [c] = self.comparisons(self.table_of(ring(30, 30, network=0.3)))
        self.assertIsNone(c["links"])
        self.assertIn("alike", c["links_reason"])

    def test_the_split_of_a_step_is_unknown_where_overlap_could_hide_much(self):
        [c] = self.comparisons(self.table_of(ring(30, 30, network=1)))
        self.assertEqual((c["after"]["network_s"], c["after"]["compute_s"], c["cause"]), (None, None, "network"))
        self.assertIn("may compute while", c["after"]["network_reason"])
        self.assert_near(c["after"]["busy_s"], 1.2, 0.01)

    def test_stalls_inside_collectives_are_not_called_computing(self):
        [c] = self.comparisons(self.table_of(ring(30, 30, stall=0.25)))
        self.assertEqual((c["cause"], c["compute_change_s"]), ("unknown", None))

    def test_a_recovery_is_a_second_change(self):
        slower, faster = self.comparisons(self.table_of(ring(200, 20, network=0.3, again=200)))
        self.assertEqual([c["after"]["first_step"] for c in (slower, faster)], [200, 220])
        self.assertEqual(faster["cause"], "network")
        self.assert_within(faster, "network_change", -0.3)

    def test_jitter_is_no_change_and_does_not_hide_a_large_one(self):
        for seed, jitter in enumerate([0.03, 0.1, 0.2, 0.3] * 2):
            with self.subTest(jitter=jitter, seed=seed):
                self.assertEqual(self.comparisons(self.table_of(ring(200, 0, jitter=jitter, seed=seed))), [])
                [c] = self.comparisons(self.table_of(ring(100, 100, compute=0.6, jitter=jitter, seed=seed)))
                self.assertAlmostEqual(c["after"]["first_step"], 100, delta=10)

    def test_steady_recordings_show_no_change(self):
        for name in "ddp4-phases", "fsdp4", "pp4-1f1b", "ps3", "roce-ddp4":
            self.assertEqual(self.comparisons(ROOT / "datasets" / "real" / f"{name}.pcap.zst"), [], name)

    def test_a_drift_is_one_gradual_change(self):
        [c] = self.comparisons(ROOT / "tests" / "fixtures" / "reports" / "drift.ftap")
        self.assertTrue(c["gradual"] and c["change_s"] > 0.6)

    def test_counters_show_the_change_and_if_polled_often_its_cause(self):
        for poll_s, cause in (0.02, "network"), (0.2, "unknown"):
            with self.subTest(poll_s):
                [c] = self.comparisons(self.table_of(polled(ring(60, 60, network=0.3), poll_s)))
                self.assertEqual(c["cause"], cause)
                self.assertAlmostEqual(c["time_unix_s"], START_S + 60, delta=4)
                self.assert_near(c["change_s"], 0.3, 0.15)


class NamedTimes(SlowdownTest):
    def test_every_way_to_name_the_time_finds_the_change(self):
        path = self.table_of(ring(60, 40, compute=0.3))
        for time in "14:00", "16:00+02:00", "9:00:01-05:00", "2025-03-01T14:00Z", "59s", str(START_S + 60):
            [c] = self.comparisons(path, "--changed-at", time)
            self.assertEqual((c["named"], c["changed"], c["after"]["first_step"]), (True, True, 60), time)

    def test_a_time_with_no_change_says_so_beside_the_real_one(self):
        named, found = self.comparisons(self.table_of(ring(60, 40, compute=0.3)), "--changed-at", "13:59:30")
        self.assertEqual((named["named"], named["changed"], named["cause"]), (True, False, "unknown"))
        self.assertEqual((found["named"], found["changed"]), (False, True))

    def test_a_named_time_shows_a_change_too_small_to_be_searched_for(self):
        path = self.table_of(ring(60, 60, network=0.03))
        self.assertEqual(self.comparisons(path), [])
        [c] = self.comparisons(path, "--changed-at", "14:00")
        self.assertEqual((c["changed"], c["cause"]), (True, "network"))

    def test_times_that_cannot_be_compared(self):
        path = self.table_of(ring(60, 0))
        [c] = self.comparisons(path, "--changed-at", "0.5s")
        self.assertEqual((c["changed"], c["before"]), (None, None))
        self.assertIn("too few steps before", c["change_reason"])
        for time, words in ("15:00", "runs from 2025-03-01T13:59:00Z"), ("noon", "not a time"), ("25:00", "not a time"):
            self.assertIn(words, self.run_fabtap("analyze", path, "--changed-at", time, code=2)[1])


class Faults(SlowdownTest):
    JOB = {"model": "resnet-18", "nodes": 4, "gpu_flops": "100G", "link_rate": "4Gbit", "steps": 24}
    SMALL = {"model": "mobilenet-v2", "nodes": 4, "gpu_flops": "300G", "link_rate": "1Gbit", "steps": 20,
             "fault_from": 10}

    def test_a_straggler_is_never_blamed_on_the_network(self):
        for keys in {}, {"scheme": "fsdp"}, {"nodes": 8, "algorithm": "tree"}, {"detail": "message"}:
            with self.subTest(keys):
                truth = self.generate("job.ftap", model="gpt-2", gpu_flops="1T", link_rate="10Gbit", steps=30,
                                      straggler="40%", straggler_from=15, straggler_node=1, **keys)
                [c] = self.comparisons(self.tmp / "job.ftap")
                self.assertEqual((c["cause"], c["late_hosts"], c["links"]), ("compute", [truth["straggler"]], []))
                self.assertEqual(c["network_change_low_s"], 0)

    def late_nodes(self, **keys):
        truth = self.generate("job.ftap", model="gpt-2", steps=30, straggler_from=15, **keys)
        [job] = self.json("analyze", self.tmp / "job.ftap")["jobs"]
        return [[nics[0] for nics in truth["nodes"]].index(late["host"]) for late in job["stragglers"]]

    def test_either_end_of_a_two_stage_pipeline_with_a_shared_embedding_is_named(self):
        for schedule, batches, node in ("1f1b", 1, 3), ("1f1b", 2, 1), ("gpipe", 2, 0), ("gpipe", 4, 3):
            with self.subTest(schedule=schedule, batches=batches, node=node):
                self.assertEqual(self.late_nodes(nodes=4, pp=2, schedule=schedule, micro_batches=batches,
                                                 gpu_flops="5T", straggler="80%", straggler_node=node), [node])

    def test_a_stage_that_waits_for_its_replica_or_its_nic_is_not_named(self):
        for node, keys in ((0, {"nodes": 4, "pp": 2}),
                           (1, {"nodes": 4, "pp": 2, "micro_batches": 2, "seed": 43}),
                           (5, {"nodes": 8, "pp": 4, "micro_batches": 2, "schedule": "gpipe", "scheme": "zero1",
                                "seed": 50}),
                           (2, {"nodes": 4, "pp": 2, "micro_batches": 4, "schedule": "gpipe", "scheme": "zero1",
                                "gpu_flops": "5T", "seed": 16, "straggler": "30%"})):
            with self.subTest(keys):
                self.assertIn(self.late_nodes(**{"straggler": "200%"} | keys, straggler_node=node), ([], [node]))

    def test_no_wrong_name_is_sure_where_a_pipeline_could_be_a_tree_of_replicas(self):
        truth = self.generate("job.ftap", model="gpt-2", steps=30, nodes=4, pp=2, micro_batches=4, gpu_flops="5T",
                              straggler="80%", straggler_from=15, straggler_node=0)
        [job] = self.json("analyze", self.tmp / "job.ftap")["jobs"]
        self.assertIn([late["host"] for late in job["stragglers"] if late["confidence"] >= 0.8],
                      ([], [truth["nodes"][0][0]]))

    def test_a_worker_that_pushes_before_a_slow_link_has_finished_is_not_late(self):
        self.assertEqual(self.late_nodes(scheme="parameter-server", gpu_flops="5T", link_rate="50Gbit",
                                         fault="tenant", fault_size="200%", fault_from=15), [])
        [c] = self.comparisons(self.tmp / "job.ftap")
        self.assertEqual((c["cause"], c["links"][0]["dst"]), ("network", self.truth["jobs"][0]["nodes"][1][0]))
        self.assert_within(c, "network_change", c["change_s"])

    def test_several_slow_links_are_summed_up_by_the_host_that_they_share(self):
        for keys, words in (({"nodes": 6, "pp": 3, "micro_batches": 4}, "on 4 links of {}"),
                            ({"nodes": 8, "scheme": "hsdp", "shard": 4}, "on several links that share no host")):
            truth = self.generate("job.ftap", model="gpt-2", gpu_flops="5T", link_rate="50Gbit", steps=40,
                                  fault="tenant", fault_size="200%", fault_from=20, **keys)
            self.assertIn(words.format(truth["nodes"][1][0]), self.run_fabtap("analyze", self.tmp / "job.ftap")[0])

    def test_a_link_that_a_tenant_shares_is_the_network(self):
        self.generate("job.ftap", **self.JOB, fault="tenant", fault_size="200%", fault_from=12)
        [c] = self.comparisons(self.tmp / "job.ftap")
        self.assertEqual((c["cause"], c["late_hosts"]), ("network", []))

    def test_steps_whose_pauses_a_slow_network_fills_are_not_taken_for_evaluation(self):
        self.generate("job.ftap", model="gpt-2", scheme="fsdp", gpu_flops="1T", link_rate="10Gbit", steps=30,
                      fault="tenant", fault_size="100%", fault_from=15)
        [c] = self.comparisons(self.tmp / "job.ftap")
        self.assertEqual((c["cause"], c["after"]["first_step"], c["after"]["step_count"]), ("network", 15, 15))

    def test_losses_pick_the_cable_from_a_capture_a_reduced_file_and_a_pipe(self):
        truth = self.generate("job.pcap", **self.SMALL, fault="retry-burst", fault_size="20%", latency="50us")
        path = self.tmp / "job.pcap"
        self.run_fabtap("reduce", path, "-o", self.tmp / "job.ftap")
        [c] = self.comparisons(path)
        [bad] = [link for link in c["errors"] if link["changed"]]
        self.assertEqual((c["cause"], bad["dst"], bad["before"]["losses"]), ("network", truth["nodes"][1][0], 0))
        self.assertGreater(bad["after"]["losses"], 1000)
        self.assertIsNone(bad["after"]["pauses"])
        self.assertIn(f"on the link {bad['src']} > {bad['dst']}", self.run_fabtap("analyze", path)[0])
        self.assertEqual(self.comparisons(self.tmp / "job.ftap")[0]["errors"], c["errors"])
        piped = self.comparisons("-", "--changed-at", f"{c['time_s']}s", stdin=path.read_bytes())
        self.assertEqual(piped[0]["errors"], c["errors"])
        self.assertIn("give --changed-at", self.run_fabtap("analyze", "-", stdin=path.read_bytes())[1])

    def test_silence_under_pause_frames_is_not_computing_and_names_stay_hidden(self):
        truth = self.generate("job.pcap", **self.SMALL, fault="pfc-storm", fault_size="20%")
        [c] = self.comparisons(self.tmp / "job.pcap")
        self.assertEqual((c["cause"], c["after"]["compute_s"]), ("network", None))
        self.assertEqual([(e["src"], e["dst"], e["before"]["pauses"]) for e in c["errors"]],
                         [(None, truth["nodes"][1][0], 0)])
        (self.tmp / "key").write_text("4f9c2be17a6d08e35cb1f7a29d40c68e")
        [job] = self.json("analyze", self.tmp / "job.pcap", "--anonymize", self.tmp / "key")["jobs"]
        self.assertIn(job["comparisons"][0]["errors"][0]["dst"], job["hosts"])
        self.assertNotIn(truth["nodes"][1][0], json.dumps(job))

    def test_losses_that_were_there_before_are_shown_but_not_blamed(self):
        self.generate("job.pcap", **self.SMALL | {"link_rate": "10Gbit"}, loss="1%", straggler="50%", straggler_from=10)
        [c] = self.comparisons(self.tmp / "job.pcap")
        self.assertEqual((c["cause"], [link["changed"] for link in c["errors"]]), ("compute", [False] * 4))
        self.assertIn("worst throughout", self.run_fabtap("analyze", self.tmp / "job.pcap")[0])

    def test_a_tunnel_hides_losses(self):
        self.generate("job.pcap", **self.SMALL, fault="tenant", fault_size="200%", protection="esp")
        c = self.json("analyze", self.tmp / "job.pcap")["jobs"][0]["comparisons"][0]
        self.assertIsNone(c["errors"])
        self.assertIn("tunnel", c["errors_reason"])
