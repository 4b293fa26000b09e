"""fabtap score."""
import itertools
import math
import random

import wire
from harness import ROOT, CommandTest
from rings import write_ring

CONSTANT = "constant:rate=800Mbit"
PHASES = ROOT / "datasets/real/ddp4-phases.pcap.zst"


class ScoreTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.ring = write_ring(self.tmp / "ring.csv")  # 160 Mbit/s on each link, in bursts of 800 Mbit/s

    def rows(self, *args):
        return {row["defense"]: row for row in self.json("score", *args)["results"]}

    def test_a_constant_rate_hides_the_steps_but_not_the_peers_or_the_length(self):
        rows = self.rows(self.ring, "-d", CONSTANT, "-d", "jitter:max=10us", "-d", "constant:rate=1600Mbit")
        bare, shaped = rows["none"], rows[CONSTANT]
        self.assertEqual([bare[k] for k in ("period", "size", "parallelism", "phases")], ["recovered"] * 3 + [None])
        self.assertEqual([shaped[k] for k in ("period", "size", "parallelism")], ["hidden", "hidden", "blurred"])
        for secret in ("size_bits", "step_time_bits"):
            self.assertGreater(bare["window"][secret], 2)
            self.assertLess(shaped["window"][secret], 0.1)
        self.assertGreater(shaped["run"]["step_time_bits_low"], 0)
        self.assertEqual(shaped["exposed"], ["peers", "start-and-stop"])
        self.assert_near(shaped["bandwidth_overhead"], 4, 0.1)
        self.assertEqual([row["pareto"] for row in rows.values()], [True, True, False, False])

    def test_peers_survive_shaping_but_not_cover(self):
        ring = write_ring(self.tmp / "five.csv", names="abcde")
        rows = self.rows(ring, "-d", CONSTANT, "-d", "cover", "-d", CONSTANT + ",per=host", "--runs", 25)
        self.assertEqual(["peers" in row["exposed"] for row in rows.values()], [True, True, False, True])

    def test_the_catalogue_does_not_copy_to_every_host_of_a_large_job(self):
        ring = write_ring(self.tmp / "nine.csv", names="abcdefghi", steps=8)
        self.assertIn("cover:decoys=6", self.rows(ring, "--runs", 25, "--window", "0.1s"))

    def test_a_class_that_is_chosen_by_the_job_counts_as_leakage(self):
        one, many = (f"slots:period=5ms,bytes={size},classes={n}" for size, n in (("1MB", 1), ("20kB", 8)))
        rows = self.rows(self.ring, "-d", one, "-d", many)
        self.assertLess(sum(rows[one]["window"][k] for k in ("size_bits", "step_time_bits")), 0.15)
        self.assertGreater(sum(rows[many]["window"][k] for k in ("size_bits", "step_time_bits")), 0.3)

    def test_a_class_that_follows_the_job_does_not_leave_its_size_hidden(self):
        for seed in range(3):
            spec = "slots:period=4ms,bytes=100kB,classes=3"
            self.assertEqual(self.rows(self.ring, "-d", spec, "--seed", seed)[spec]["size"], "blurred")

    def test_the_recommendation_keeps_to_the_budget(self):
        answer = self.json("score", self.ring, "--max-slowdown", "40%", "--max-overhead", "200%")
        best = answer["recommended"]
        cost = self.json("defend", self.ring, "--defense", best["defense"])["cost"]
        self.assertLessEqual(cost["slowdown"], 0.4)
        self.assertLessEqual(cost["bandwidth_overhead"], 2)
        self.assertAlmostEqual(cost["slowdown"], best["slowdown"], places=5)
        self.assertLess(best["window"]["size_bits"], 0.2)
        self.assertTrue(any(row["searched"] for row in answer["results"]))
        self.assertEqual([row["defense"] for row in answer["results"] if row["failure"]], [])

    def test_the_negative_control_does_not_help(self):
        front = "front:packets=100000,min=0.2s,max=0.5s"
        rows = self.rows(self.ring, "-d", front, "--runs", 25)
        self.assertEqual(rows[front]["window"], rows["none"]["window"])

    def test_noise_that_averages_out_is_not_recommended(self):
        answer = self.json("score", self.ring, "-d", "dummies:rate=160Mbit,size=1MB", "--max-overhead", "200%",
                           "--any-defense")
        self.assertTrue(answer["results"][1]["pareto"])  # it helps for three steps
        self.assertIn("longer watch", answer["recommended_reason"])

    def test_a_defense_that_was_not_scored_is_not_said_to_expose_nothing(self):
        row = self.rows(self.ring, "-d", "sync:every=100", "--runs", 25)["sync:every=100"]
        self.assertIsNone(row["exposed"])
        self.assertIn("needs that many steps", row["bandwidth_overhead_reason"])

    def test_other_traffic_does_not_hide_when_the_job_stops(self):
        with self.ring.open("a") as table:
            table.writelines(f"{second},{second}.1,x,y,500000\n" for second in range(30))
        self.assertIn("start-and-stop", self.rows(self.ring, "-d", "none", "--runs", 25)["none"]["exposed"])

    def test_it_says_when_none_helps(self):
        out, _ = self.run_fabtap("score", self.ring, "-d", CONSTANT, "-d", "jitter:max=10us", "--max-overhead", "0%")
        self.assertIn("None helps", out)
        self.assertIn("Budget    0% overhead\n", out)
        self.assertRegex(out, "! " + CONSTANT)

    def test_a_row_that_the_links_cannot_carry_is_marked(self):
        args = self.ring, "-d", "constant:rate=400Mbit", "-d", "constant:rate=2Gbit", "--runs", 25
        for more in (), ("--link-rate", "1Gbit"):
            _, slow, fast = self.rows(*args, *more).values()
            self.assertEqual([(row["carried"], row["within_budget"], row["needed_bits_per_s"]) for row in (slow, fast)],
                             [(True, True, 4e8), (False, True, 2e9)])
            out, _ = self.run_fabtap("score", *args, *more)
            self.assertEqual([line[4:24].strip() for line in out.splitlines() if line[1:2] == "^"],
                             ["constant:rate=2Gbit"])
            self.assertIn("the links carry 1 of those", " ".join(out.split()))

    def test_threads_do_not_matter(self):
        args = "score", self.ring, "-d", "jitter:max=20ms", "--runs", 25, "--observer", "counters:10ms", "--threads"
        self.assertEqual(self.json(*args, 1), self.json(*args, 3))

    def test_a_deployed_defense(self):
        paced = write_ring(self.tmp / "paced.csv", rate=25e6, names="xyz", seed=1)
        row = self.rows(self.ring, "--defended", paced)["deployed"]
        self.assertEqual([row[k] for k in ("period", "size", "parallelism")], ["recovered"] * 3)
        self.assert_near(row["slowdown"], 0.6, 0.05)  # 80 + 20 ms become 80 + 80
        self.assertAlmostEqual(row["bandwidth_overhead"], 0, places=3)
        self.assertIsNone(row["window"]["size_bits"])
        self.assertIn("start-and-stop", row["exposed"])

        row = self.rows(self.ring, "--defended", write_ring(self.tmp / "padded.csv", 3e6, rate=150e6))["deployed"]
        self.assertEqual((row["period"], row["size"]), ("recovered", "blurred"))
        self.assert_near(row["bandwidth_overhead"], 0.5, 0.01)

        flat = self.tmp / "flat.csv"
        flat.write_text("start_s,end_s,src,dst,bytes\n" + "".join(f"0,3,{a},{b},3e8\n" for a, b in ("ab", "bc", "ca")))
        row = self.rows(self.ring, "--defended", flat)["deployed"]
        self.assertEqual((row["period"], row["size"], row["exposed"]), ("hidden", "hidden", ["peers"]))
        self.assertIsNone(row["slowdown"])
        self.assertIn("does not show", row["slowdown_reason"])

    def test_a_capture_that_could_show_nothing_does_not_pass_for_a_defense(self):
        for steps, why in (0, "holds no data"), (2, "too little to show steps"):
            after = write_ring(self.tmp / "after.csv", steps=steps)
            self.assertIn(why, self.run_fabtap("score", self.ring, "--defended", after, code=1)[1])

    def test_phases_of_a_real_job(self):
        rows = self.rows(ROOT / "datasets/real/ddp4-phases.pcap.zst", "-d", "tunnel", "-d", CONSTANT, "--runs", 25)
        self.assertEqual(rows["none"]["phases"], "recovered")
        self.assertIn("checkpoints", rows["tunnel"]["exposed"])
        self.assertNotEqual(rows[CONSTANT]["phases"], "recovered")

    def test_the_written_pcap_and_ftap_get_the_same_verdicts(self):
        source = ROOT / "datasets/real/ddp4-phases.pcap.zst"
        for spec, period, checkpoints in ("pad-bursts", "recovered", True), ("constant:rate=100Mbit", "hidden", False):
            for out in self.tmp / "after.pcap", self.tmp / "after.ftap":
                self.run_fabtap("defend", source, "-d", spec, "-w", out, "--overwrite")
                row = self.rows(source, "--defended", out)["deployed"]
                self.assertEqual((row["period"], "checkpoints" in row["exposed"]), (period, checkpoints), (spec, out))

    def test_nothing_is_hidden_by_a_deployed_defense_that_shows_steps(self):
        row = self.rows(self.ring, "--defended", write_ring(self.tmp / "padded.csv", 8e6))["deployed"]
        self.assertEqual((row["period"], row["size"]), ("recovered", "blurred"))
        self.assert_near(row["period_read_s"], 0.16, 0.03)

    def deployed(self, before, spec, name="after.ftap", more=()):
        self.run_fabtap("defend", before, "-d", spec, "-w", self.tmp / name, "--overwrite", *more)
        return self.rows(before, "--defended", self.tmp / name)["deployed"]

    def test_padding_packets_fools_no_attacker_that_knows_of_it(self):
        for row in self.rows(PHASES, "-d", "pad", "--runs", 25)["pad"], self.deployed(PHASES, "pad"):
            self.assertEqual([row[k] for k in ("period", "size", "parallelism")], ["recovered"] * 3)

    def test_acknowledgements_give_the_size_under_dummies(self):
        spec, link = "dummies:rate=100Mbit,size=2MB", ("--link-rate", "1Gbit")
        for row in self.rows(PHASES, "-d", spec, "--runs", 25, *link)[spec], self.deployed(PHASES, spec, more=link):
            self.assertEqual((row["period"], row["size"]), ("recovered", "recovered"))
            self.assertIn("acknowledgements", row["attackers"]["size"])

    def test_acknowledgements_time_the_data_when_dummies_choke_the_link(self):
        self.assertNotEqual(self.deployed(PHASES, "dummies:rate=110Mbit,size=2MB")["period"], "hidden")

    def test_a_few_large_dummies_do_not_drown_the_jobs_bursts(self):
        row = self.deployed(PHASES, "pad+dummies:rate=2Gbit,size=2MB", more=("--link-rate", "20Gbit"))
        self.assertEqual((row["period"], row["attackers"]["period"]), ("recovered", "the spectrum of a pair's bursts"))

    def level(self, links):
        """Six seconds of 10 ms readings, with `links(t)` giving the bytes of each pair."""
        path = self.tmp / "level.csv"
        path.write_text("start_s,end_s,src,dst,bytes\n" + "".join(
            f"{i / 100},{(i + 1) / 100},{a},{b},{n:.0f}\n" for i in range(600) for (a, b), n in links(i / 100).items()))
        return self.rows(self.ring, "--defended", path)["deployed"]

    def test_a_step_that_shows_in_one_pair_alone_is_found(self):
        def swing(t):
            return 5e4 * math.sin(2 * math.pi * t / 0.1)
        row = self.level(lambda t: {"ab": 1e6 + swing(t), "ac": 1e6 - swing(t), "bc": 1e6, "ca": 1e6})
        self.assertEqual((row["period"], row["attackers"]["period"]), ("recovered", "the spectrum of a pair's bytes"))
        self.assertEqual(row["size"], "blurred")

    def test_a_step_that_is_too_faint_in_each_pair_is_found_in_all_together(self):
        """The pairs swing at a slowed step, each in its own phase."""
        pairs = [(f"h{i}", f"h{(i + 1) % 24}") for i in range(24)]
        for rng in map(random.Random, range(3)):
            phases = {pair: rng.random() for pair in pairs}
            row = self.level(lambda t: {pair: rng.gauss(1e6, 1e5) + 1.3e4 * math.sin(2 * math.pi * (t / 0.15 + phase))
                                        for pair, phase in phases.items()})
            self.assertEqual(row["attackers"]["period"], "the mean spectrum of all pairs")
            self.assert_near(row["period_read_s"], 0.15, 0.03)

    def test_a_huge_burst_does_not_drown_a_slowed_and_uneven_step(self):
        for rng in map(random.Random, range(5)):
            starts = list(itertools.accumulate(0.3 * rng.uniform(0.8, 1.2) for _ in range(20)))

            def links(t):
                real = 1e8 * (0.2 <= t < 0.23) + 2e5 * any(0 <= t - start < 0.1 for start in starts)
                return {pair: rng.gauss(1e6, 1e5) + real for pair in ("ab", "bc", "ca")}
            row = self.level(links)
            self.assertIn("clipped", row["attackers"].get("period", "none"))
            self.assert_near(row["period_read_s"], 0.3, 0.1)

    def test_the_start_up_broadcast_gives_the_size_in_both_modes(self):
        """The job trains a small part of its model. Noise hides the steps, and only a timetable hides the broadcast."""
        job = write_ring(self.tmp / "frozen.csv", 4e5, steps=40, start_s=0.3)
        with job.open("a") as table:
            table.write("0,0.1,a,b,10000000\n0.1,0.2,a,c,10000000\n")
        for spec, size in ("netshaper:sensitivity=60kB", "recovered"), ("constant:rate=400Mbit", "hidden"):
            for row in self.rows(job, "-d", spec, "--runs", 25)[spec], self.deployed(job, spec):
                self.assertEqual((row["size"], row["attackers"].get("size")),
                                 (size, "the burst at start-up" if size == "recovered" else None))

    def test_noise_alone_shows_no_step(self):
        rows = [self.level(lambda t: {pair: rng.gauss(1e6, 1e5) for pair in ("ab", "bc", "ca")})
                for rng in map(random.Random, range(60))]
        hidden = [row for row in rows if (row["period"], row["size"]) == ("hidden", "hidden")]
        self.assertGreaterEqual(len(hidden), 58)
        self.assertEqual([row for row in hidden if "period" in row["attackers"] or "period_read_s" in row], [])

    def test_a_step_that_a_shaper_has_slowed_is_recovered(self):
        """Each host sends evenly. While it has real bytes, they take the place of its dummies to the other peer."""
        def links(t):
            shift = 3e5 * (t % 0.17 < 0.06) + rng.gauss(0, 5e4)
            return {"ab": 1e6 + shift, "ac": 1e6 - shift, "bc": 1e6 + shift, "ba": 1e6 - shift}
        rng = random.Random(0)
        row = self.level(links)
        self.assertEqual(row["period"], "recovered")
        self.assert_near(row["period_read_s"], 0.17, 0.03)

    def test_a_slow_clock_or_a_drifting_load_is_not_taken_for_a_slowed_step(self):
        long = write_ring(self.tmp / "long.csv", 2e5, steps=40)
        for period in "170ms", "300ms":
            self.assertEqual(self.deployed(long, f"slots:period={period},bytes=4MB")["period"], "blurred", period)
        for rng in map(random.Random, range(10)):
            load = list(itertools.accumulate(rng.gauss(0, 1e4) for _ in range(600)))
            row = self.level(lambda t: {"ab": 1e6 + load[round(100 * t)], "bc": 2e6, "ca": 1e6})
            self.assertNotEqual(row["period"], "recovered")

    def test_a_shapers_clock_is_not_taken_for_the_step(self):
        for period in "3ms", "10ms", "20ms":  # the step of 100 ms is a multiple of two of them
            self.assertEqual(self.deployed(self.ring, f"slots:period={period},bytes=4MB")["period"], "hidden", period)

    def test_a_clock_is_not_taken_for_the_step_wherever_the_capture_ends(self):
        for steps in 16, 24, 40:
            job = write_ring(self.tmp / "job.csv", steps=steps)
            for spec, verdict in (("period=20ms", "hidden"), ("period=17ms,duty=20%", "hidden"),
                                  ("period=140ms", "blurred")):
                self.assertEqual(self.deployed(job, f"slots:{spec},bytes=4MB")["period"], verdict, (steps, spec))

    def test_a_step_that_shows_through_a_clock_is_recovered(self):
        """Every other reading is a slot, and the job's load takes up to 5% off it."""
        def links(t):
            slot = (round(100 * t) % 2 == 0) * 1e6 * (1 - 0.05 * (t % 0.1 < 0.035))
            return {pair: slot + 100 for pair in ("ab", "bc", "ca")}
        row = self.level(links)
        self.assertEqual(row["period"], "recovered")
        self.assert_near(row["period_read_s"], 0.1, 0.03)

    def dithered_cells(self, seed, stall_us=0):
        """Two shapers, each up to 4 ms late by a random walk. They can also stall in each step of 100 ms."""
        rng, cells = random.Random(seed), []
        for src, dst in (wire.A, wire.B), (wire.B, wire.A):
            frame, delay_us = wire.framed(wire.ip(src, dst, 17, wire.udp(51820, 51820, bytes(8972)))), 0
            for due_us in range(0, 6_000_000, 1200):
                delay_us = 4000 - abs(4000 - abs(delay_us + rng.triangular(-1200, 1200)))
                cells.append((max(due_us + delay_us, due_us // 100_000 * 100_000 + stall_us), frame))
        (self.tmp / "cells.pcap").write_bytes(wire.pcap([wire.at(*cell, snap=42) for cell in sorted(cells)]))
        return self.rows(self.ring, "--defended", self.tmp / "cells.pcap")["deployed"]

    def test_a_shapers_dither_is_not_taken_for_steps_and_a_long_stall_still_shows(self):
        self.assertEqual([self.dithered_cells(seed)["period"] for seed in range(8)], ["hidden"] * 8)
        self.assertEqual(self.dithered_cells(0, stall_us=12000)["period"], "recovered")

    def test_each_defended_capture_gets_its_own_verdict(self):
        shaped, paced = self.tmp / "shaped.ftap", write_ring(self.tmp / "paced.csv", rate=25e6)
        self.run_fabtap("defend", self.ring, "-d", CONSTANT, "-w", shaped)
        args = "score", self.ring, "--defended", shaped, "--defended", paced
        rows = self.json(*args)["results"]
        self.assertEqual([(row["capture"], row["period"]) for row in rows],
                         [(str(shaped), "hidden"), (str(paced), "recovered")])
        self.assertEqual(rows[1], self.rows(self.ring, "--defended", paced)["deployed"])
        self.assertRegex(self.run_fabtap(*args)[0],
                         r"shaped.ftap\n  Period +hidden(.*\n)+.*paced.csv\n  Period +recovered")
        short = write_ring(self.tmp / "short.csv", steps=2)
        self.assertIn("short.csv holds", self.run_fabtap(*args, "--defended", short, code=1)[1])
        self.assertIn("absent.csv", self.run_fabtap(*args, "--defended", self.tmp / "absent.csv", code=1)[1])

    def test_a_folder_is_one_defended_capture_in_several_files(self):
        (folder := self.tmp / "after").mkdir()
        for part in range(2):  # each too short alone
            write_ring(folder / f"{part}.csv", steps=4, start_s=0.4 * part)
        self.assertEqual([row["period"] for row in self.json("score", self.ring, "--defended", folder)["results"]],
                         ["recovered"])

    def test_the_answer_comes_first_within_100_columns(self):
        defenses = "-d", CONSTANT, "-d", "sync:every=100", "-d", "constant:rate=200Gbit", "-d", "pace:rate=1Mbit"
        for budget, answer in ((), "Defenses that hide both"), (("--max-slowdown", "5%"), "Recommended"):
            out, _ = self.run_fabtap("score", self.ring, "--runs", 25, "--link-rate", "1Gbit", *defenses, *budget)
            self.assertTrue(out.startswith(answer), out)
            self.assertLessEqual(max(map(len, out.splitlines())), 100, out)
            self.assertNotRegex(out, r"\d\.\d\d to \d")  # the top of an attacker's interval

    def test_faults_are_named(self):
        _, err = self.run_fabtap("score", ROOT / "datasets/real/no-training.pcap.zst", code=1)
        self.assertRegex(err, "no job|has none")
        for args in (("-d", "nonsense"), ("--job", 2), ("--window", "1h"), ("--runs", 0), ("--link-rate", "100Mbit"),
                     ("--defended", self.ring, "--max-slowdown", "1%"), ("--max-slowdown", "25")):
            with self.subTest(args):
                self.run_fabtap("score", self.ring, *args, code=2)
