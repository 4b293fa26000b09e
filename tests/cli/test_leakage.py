"""fabtap leakage, on manifests of runs and on tables of features."""
import csv
import json
import math
import random

from harness import CommandTest
from rings import write_ring


class ManifestTest(CommandTest):
    def manifest(self, name="runs", runs=24, swap=False):
        """`size` shows on the wire. `place` shows only in host names and clock time, which must not count."""
        lines = ["capture,size,place"]
        for run in range(runs):
            large, east = run % 2, run // 2 % 2
            write_ring(self.tmp / f"{name}{run}.csv", link_bytes=4e6 if large != swap else 2e6, seed=f"{name}{run}",
                       names="xyz" if east else "abc", start_s=1e9 * east)
            lines.append(f"{name}{run}.csv,{'large' if large else 'small'},{'east' if east else 'west'}")
        (self.tmp / f"{name}.csv").write_text("\n".join(lines) + "\n")
        return self.tmp / f"{name}.csv"

    def brief(self, *args, **how):
        return self.json("leakage", *args, "--brief", "--permutations", 39, **how)

    def test_a_constant_rate_hides_a_window_but_not_the_length_of_the_run(self):
        args = self.manifest(), "--secret", "size", "-d", "constant:rate=400Mbit", "-d", "none", "--window"
        answer = self.brief(*args, "400ms")
        shaped, bare = answer["results"]
        self.assertEqual((answer["prior_bits"], answer["chance"], answer["runs"]), (1, 0.5, 24))
        self.assertGreater(bare["bits"], 0.9)
        self.assertLess(bare["p_value"], 0.05)
        self.assertLess(shaped["bits"], 0.1)
        self.assertGreater(shaped["removed"], 0.85)
        self.assertGreater(self.brief(*args, "run")["results"][0]["bits"], 0.9)

    def test_a_run_that_exceeds_the_limit_on_memory_is_refused(self):
        args = self.manifest(), "--secret", "size", "--window", "400ms", "--max-memory", "64MiB"
        self.assertEqual(self.brief(*args)["runs"], 24)
        write_ring(self.tmp / "runs0.csv", steps=4000)
        self.assertRegex(self.run_fabtap("leakage", *args, code=1)[1], "observing this run needs about .* --max-memory")

    def test_names_and_clock_time_are_not_features(self):
        result = self.brief(self.manifest(), "--secret", "place")["results"][0]
        self.assertEqual(result["bits_low"], 0)
        self.assertGreater(result["p_value"], 0.05)
        self.assertIsNone(result["removed"])
        self.assertIn("no leak", result["removed_reason"])

    def test_breakdowns_name_what_leaks(self):
        result = self.json("leakage", self.manifest(runs=12), "--secret", "size", "--window", "500ms")["results"][0]
        features = {part["name"]: part["bits"] for part in result["features"]}
        self.assertGreater(features["burst-shape"], 0.8)
        self.assertEqual(features["duration"], 0)
        self.assertLess(features["peer-graph"], 0.1)
        self.assertEqual([part["window_s"] for part in result["windows"]], [0.01, 0.1, 0.5, None])
        self.assertLess(result["windows"][0]["bits"], 0.4)
        self.assertEqual([part["interval_s"] for part in result["observers"]], [0.1, 0.01, 0.001, None])
        attackers = {part["name"]: part["bits"] for part in result["attackers"]}
        self.assertEqual(list(attackers), ["neighbours", "forest", "linear", "analyze", "selective"])
        self.assertGreater(attackers["analyze"], 0.8)

    def test_counters_keep_the_bytes_and_lose_the_gaps(self):
        out = self.tmp / "features.csv"
        self.brief(self.manifest(runs=8), "--secret", "size", "--observer", "counters:500ms", "--export-features", out)
        row = next(csv.DictReader(out.read_text().splitlines()))
        self.assertAlmostEqual(float(row["bytes"]), 18.603002, places=5)  # ln(20 steps x 3 links x 2 MB)
        self.assertEqual(row["longest_gap"], "")

    def test_a_cotenant_feels_the_job_unless_its_rate_is_constant(self):
        args = self.manifest(), "--secret", "size", "--observer", "cotenant:1ms", "--link-rate", "1Gbit"
        answer = self.brief(*args, "--window", "400ms", "-d", "none", "-d", "constant:rate=400Mbit")
        self.assertEqual((answer["observer"], answer["interval_s"]), ("cotenant", 0.001))
        self.assertGreater(answer["results"][0]["bits"], 0.9)
        self.assertLess(answer["results"][1]["bits"], 0.1)
        text, _ = self.run_fabtap("leakage", *args, "--window", "400ms", "--permutations", 20)
        self.assertIn("simulated co-tenant on a link of 1.00 Gbit/s", text)
        self.assertIn("cotenant 10.0 ms", text)

    def test_a_cotenant_sees_nothing_but_its_delays(self):
        args = self.manifest(), "--secret", "size", "--observer", "cotenant:1ms", "--link-rate"
        self.assertEqual(self.brief(*args, "400Gbit")["results"][0]["bits"], 0)  # not even the length of a run
        self.assertIn("raise --link-rate", self.run_fabtap("leakage", *args, "100Mbit", code=2)[1])
        self.assertIn("needs --link-rate", self.run_fabtap("leakage", *args[:-1], code=2)[1])
        self.assertIn("cotenant:1ms", self.run_fabtap("leakage", *args[:4], "cotenant", code=2)[1])

    def test_a_second_manifest_is_the_test_set(self):
        args = self.manifest(runs=8), "--secret", "size", "--test"
        same = self.brief(*args, self.manifest("same", runs=12))
        self.assertEqual((same["runs"], same["training_runs"], same["results"][0]["accuracy"]), (12, 8, 1))
        swapped = self.brief(*args, self.manifest("swapped", runs=12, swap=True))["results"][0]
        self.assertEqual((swapped["bits"], swapped["accuracy"]), (0, 0))

    def test_the_seed_decides_and_threads_do_not(self):
        args = self.manifest(runs=8), "--secret", "place", "-d", "jitter:max=20ms", "--window", "200ms"
        one = self.brief(*args, "--threads", 1)
        self.assertEqual(one, self.brief(*args, "--threads", 5))
        self.assertNotEqual(one["results"], self.brief(*args, "--seed", 1)["results"])

    def test_exported_features_are_read_back_by_run(self):
        out = self.tmp / "features.csv"
        self.brief(self.manifest(runs=8), "--secret", "size", "--window", "300ms", "--export-features", out)
        self.assertEqual(len(out.read_text().splitlines()), 1 + 8 * 8)
        again = self.brief("--features", out, "--secret", "size")
        self.assertEqual((again["runs"], again["results"][0]["accuracy"]), (8, 1))

    def test_an_export_of_two_defenses_is_not_read_as_one(self):
        out = self.tmp / "features.csv"
        self.brief(self.manifest(runs=8), "--secret", "size", "-d", "none", "-d", "pad", "--export-features", out)
        _, err = self.run_fabtap("leakage", "--features", out, "--secret", "size", code=1)
        self.assertIn("under 'none' and under 'pad'", err)

    def test_an_export_tells_the_test_set_from_the_training_set(self):
        out = self.tmp / "features.csv"
        (self.tmp / "later").mkdir()
        later = self.manifest("later/runs", runs=8)
        later.write_text(later.read_text().replace("later/", ""))
        self.brief(self.manifest(runs=8), "--secret", "size", "--test", later, "--export-features", out)
        rows = list(csv.DictReader(out.read_text().splitlines()))
        self.assertEqual([row["set"] for row in rows], ["train"] * 8 + ["test"] * 8)
        self.assertEqual(len({row["capture"] for row in rows}), 16)

    def test_an_export_does_not_replace_a_capture(self):
        manifest, capture = self.manifest(runs=8), self.tmp / "runs3.csv"
        recorded = "# capture,defense, as an export begins\n" + capture.read_text()
        capture.write_text(recorded)
        _, err = self.run_fabtap("leakage", manifest, "--secret", "size", "--export-features", capture,
                                 "--overwrite", code=2)
        self.assertIn("would overwrite", err)
        self.assertEqual(capture.read_text(), recorded)

    def test_costs_and_assumptions_of_a_defense_are_passed_on(self):
        args = self.manifest(runs=8), "--secret", "size", "-d", "constant:rate=400Mbit,per=host"
        result = self.brief(*args)["results"][0]
        costs = [self.json("defend", self.tmp / f"runs{run}.csv", *args[3:])["cost"] for run in range(8)]
        for name in "slowdown", "bandwidth_overhead":
            self.assertAlmostEqual(result[name + "_low"], min(cost[name] for cost in costs), places=5)
            self.assertAlmostEqual(result[name + "_high"], max(cost[name] for cost in costs), places=5)
        out, err = self.run_fabtap("leakage", *args, "--brief")
        self.assertIn(f"Costs        {result['slowdown']:.0%} (", out)
        self.assertIn("out of the observer's sight", err)

    def test_captures_of_one_run_are_held_out_together(self):
        manifest = self.manifest(runs=16)
        header, *rows = manifest.read_text().splitlines()
        manifest.write_text("\n".join([header + ",job", *(f"{row},j{i % 8}" for i, row in enumerate(rows))]))
        answer = self.brief(manifest, "--secret", "size", "--run", "job", "--window", "400ms")
        self.assertEqual((answer["runs"], answer["results"][0]["accuracy"]), (8, 1))

    def test_a_copy_of_a_run_is_pointed_out(self):
        manifest = self.manifest(runs=8)
        (self.tmp / "runs7.csv").write_bytes((self.tmp / "runs1.csv").read_bytes())
        _, err = self.run_fabtap("leakage", manifest, "--secret", "size", "--brief")
        self.assertRegex(err, r"runs1.csv and \S*runs7.csv hold the same traffic")

    def test_counters_do_not_pass_for_packets(self):
        manifest = self.manifest(runs=8)
        (self.tmp / "runs7.csv").write_text("time_s,src,dst,bytes\n" + "".join(f"{s},a,b,5e6\n" for s in range(9)))
        _, err = self.run_fabtap("leakage", manifest, "--secret", "size", "--brief")
        self.assertIn("1 of 8 runs are counters", err)

    def test_a_manifest_from_a_spreadsheet(self):
        clean = self.manifest(runs=8)
        rows = clean.read_text().replace(",", ";").replace("capture;size", "Capture;Size").splitlines()
        saved = self.tmp / "saved.csv"
        lines = ["Runs by size", "", rows[0], *(".\\" + r for r in rows[1:]), ";;"]
        saved.write_bytes("\r\n".join(lines).encode("utf-16"))
        self.assertEqual(self.brief(saved, "--secret", "size"), self.brief(clean, "--secret", "size"))

    def test_faults_are_named(self):
        manifest = self.manifest(runs=8)
        text = manifest.read_text()
        (self.tmp / "blank.csv").write_text("start_s,end_s,src,dst,bytes\n")
        for changed, message in ((text.replace("runs3.csv", "gone.csv"), "line 5: cannot open"),
                                 (text.replace("runs3.csv", "./runs1.csv"), "line 5 names the same capture"),
                                 (text.replace("runs3.csv", "blank.csv"), "holds no traffic"),
                                 (text.replace("runs3.csv,large", "runs3.csv,"), "line 5: size is empty"),
                                 (text.replace("large", "small"), "it takes two values or more"),
                                 (text.replace("runs3.csv,large", "runs3.csv,small"), "at least 4 of each value"),
                                 (text.replace("size", "model"), "no column 'size'; its header seems to be: capture"),
                                 ("", "is empty")):
            with self.subTest(message):
                manifest.write_text(changed)
                self.assertIn(message, self.run_fabtap("leakage", manifest, "--secret", "size", code=1)[1])
        manifest.write_text(text)
        for args in (("--window", "0"), ("--observer", "counters"), ("-d", "nonsense"), ("--test", manifest),
                     ("--window", "1s", "--observer", "counters:2s"), ("--export-features", manifest),
                     ("--export-features", "-"), ("--link-rate", "0")):
            with self.subTest(args):
                self.run_fabtap("leakage", manifest, "--secret", "size", *args, code=2)
        self.assertEqual(manifest.read_text(), text)


class FeatureTableTest(CommandTest):
    def estimate(self, text, *args, **how):
        (self.tmp / "table.csv").write_text(text)
        return self.run_fabtap("leakage", "--features", self.tmp / "table.csv", "--secret", "s", *args, **how)

    def test_an_erasure_channel_with_an_uneven_prior(self):
        rng = random.Random(1)
        rows = [f"{s},{s if rng.random() < 0.5 else 'NA'}" for s in [0, 0, 1, 2] * 200]
        (self.tmp / "table.csv").write_text("\n".join(["s,x", *rows]))
        answer = self.json("leakage", "--features", self.tmp / "table.csv", "--secret", "s", "--permutations", 20)
        self.assertEqual((answer["prior_bits"], answer["chance"]), (1.5, 0.5))
        self.assertLess(answer["results"][0]["bits_low"], 0.75)
        self.assertGreater(answer["results"][0]["bits_high"], 0.75)
        self.assert_near(answer["results"][0]["bits"], 0.75, 0.1)

    def test_numbers_as_people_write_them(self):
        rng = random.Random(2)
        rows = [(i % 2, round(rng.gauss(900 * (i % 2), 900), 2)) for i in range(40)]
        clean = self.estimate("s,x\n" + "".join(f"{s},{x}\n" for s, x in rows))[0]
        german = str.maketrans(",.-", ".,\N{MINUS SIGN}")
        saved = "".join(f"{s};{x:,.2f}\n".translate(german) for s, x in rows)
        self.assertEqual(self.estimate("s;x\n" + saved)[0], clean)
        self.assertEqual(self.estimate("# s x\n" + "".join(f"{s} {x:.18e}\n" for s, x in rows))[0], clean)
        self.assertIn("lower bounds", clean)
        self.assertNotIn("secure", clean)

    def test_the_order_of_columns_does_not_matter(self):
        rng = random.Random(3)
        rows = [("s", "x", "y")] + [(f"value {i % 2}", rng.gauss(i % 2, 1), rng.random()) for i in range(40)]
        clean = "".join(f"{s},{x},{y}\n" for s, x, y in rows)
        turned = "".join(f"{y},{x},{s}\n" for s, x, y in rows).replace(" ", "\N{NO-BREAK SPACE}", 1)
        self.assertEqual(self.estimate(turned, "--json"), self.estimate(clean, "--json"))

    def test_row_numbers_and_text_are_left_out(self):
        out, err = self.estimate(",s,x,who\n" + "".join(f"{i},{i // 10},1,me\n" for i in range(20)))
        self.assertIn("Leaks        0.00", out)
        self.assertIn("column 1 has no name", err)
        self.assertIn("'who' holds no number", err)

    def test_faults_are_named(self):
        table = "s,x\n" + "a,1\nb,2\n" * 4
        for text, message in ((table + "a,1O\n", "line 10: x '1O' is not a number"), (table + "a,1,2\n", "3 fields"),
                              (table.replace("1", "p").replace("2", "q"), "no column of numbers"),
                              ("s,x\n" + "".join(f"{i},1\n" for i in range(65)), "more than 64 values"),
                              ("s,x\n" + "a,1\n" * 50001, "limit of 50,000 rows")):
            with self.subTest(message):
                self.assertIn(message, self.estimate(text, code=1)[1])
        self.assertIn("apply to captures", self.estimate(table, "-d", "pad", code=2)[1])
        self.assertIn("apply to captures", self.estimate(table, "--mtu", 1500, code=2)[1])

    def test_a_run_in_both_tables_is_pointed_out(self):
        table = "capture,s,x\n" + "".join(f"run{i},{i % 2},{i}\n" for i in range(8))
        (self.tmp / "test.csv").write_text("capture,s,x\nnew,0,9\nrun3,1,3\n")
        self.assertIn("'run3' is in both tables", self.estimate(table, "--test", self.tmp / "test.csv")[1])

    def windows(self, name, header="run", shuffle=False):
        """24 runs of about 8 rows. Each run has its own signature, and a coin for a secret."""
        rng, rows = random.Random(4), []
        for run in range(24):
            signature = [rng.gauss(0, 1) for _ in range(4)]
            rows += [f"{name(run)},{run % 2}," + ",".join(str(rng.gauss(x, 0.02)) for x in signature)
                     for _ in range(rng.randint(6, 10))]
        if shuffle:
            rng.shuffle(rows)
        return "\n".join([f"{header},s,a,b,c,d", *rows])

    def assert_coin(self, text, *args):
        answer = json.loads(self.estimate(text, "--json", *args)[0])
        self.assertEqual((answer["runs"], answer["results"][0]["bits_low"]), (24, 0))
        self.assertGreater(answer["results"][0]["p_value"], 0.05)

    def test_runs_are_grouped_whatever_their_column_is_called(self):
        for header, shuffle in ("capture", False), ("trial", False), ("Messung", True):
            with self.subTest(header):
                self.assert_coin(self.windows(lambda run: f"r{run}", header, shuffle))
        header, *rows = self.windows(lambda run: f"r{run}").splitlines()
        self.assert_coin("\n".join([f"capture,{header}", *(f"w{i}.pcap,{row}" for i, row in enumerate(rows))]))

    def test_a_column_that_may_name_runs_is_asked_about(self):
        names = {"numbers": str, "numbered for each value": lambda run: run // 2,
                 "start times": lambda run: 1.7e9 + 97.31 * run, "named for each value": lambda run: f"take {run // 2}"}
        for what, name in names.items():
            with self.subTest(what):
                table = self.windows(name, "k")
                self.assertIn("same 'k' may come from one run", self.estimate(table, code=1)[1])
                self.assert_coin(table, "--run", "k")
        self.assertIn("same 'k'", self.estimate(self.windows(str, "k", shuffle=True), code=1)[1])
        answer = json.loads(self.estimate(table, "--independent-rows", "--json")[0])
        self.assertEqual(answer["runs"], table.count("\n"))
        self.assertIn("no column 'job'", self.estimate(table, "--run", "job", code=1)[1])
        self.assertIn("cannot be the secret", self.estimate(table, "--run", "s", code=2)[1])

    def test_runs_survive_an_export(self):
        out = self.tmp / "out.csv"
        self.estimate(self.windows(lambda run: run // 2), "--run", "run", "--export-features", out)
        self.assert_coin(out.read_text())

    def test_runs_without_a_column_are_asked_about_in_any_order(self):
        for shuffle in False, True:
            table = self.windows(lambda run: "", "note", shuffle)
            self.assertIn("no column names their runs", self.estimate(table, code=1)[1])
            self.estimate(table, "--independent-rows")

    def test_runs_that_are_faint_in_each_of_many_features_are_asked_about(self):
        rng = random.Random(7)
        runs = [[rng.gauss(0, 1) for _ in range(40)] for _ in range(20)]
        rows = [f"{i % 2}," + ",".join(str(rng.gauss(x, 1.2)) for x in runs[i % 20]) for i in range(300)]
        table = "\n".join(["s," + ",".join(f"x{i}" for i in range(40)), *rows])
        self.assertIn("no column names their runs", self.estimate(table, code=1)[1])

    def test_a_secret_that_changes_quickly_with_the_features_is_not_taken_for_runs(self):
        rng = random.Random(8)
        for squares in 2, 4:
            points = [(rng.uniform(0, squares), rng.uniform(0, squares)) for _ in range(400)]
            table = "s,x,y\n" + "".join(f"{(int(x) + int(y)) % 2},{x},{y}\n" for x, y in points)
            self.assertGreater(json.loads(self.estimate(table, "--json")[0])["results"][0]["bits"], 0.4)
        table = "s,x,y,z\n" + "".join(f"{i % 4},{z + 0.3 * (i % 4)},{rng.gauss(z, 0.05)},{rng.gauss(z, 0.05)}\n"
                                      for i, z in enumerate(rng.gauss(0, 1) for _ in range(200)))
        self.assertGreater(json.loads(self.estimate(table, "--json")[0])["results"][0]["bits"], 1)

    def test_features_with_few_values_are_not_taken_for_runs(self):
        rng = random.Random(5)
        rows = [f"{i % 2},{'ab'[i % 2]},{i // 50},{round(rng.gauss(9 * (i % 2), 1))},{rng.random()}"
                for i in range(200)]
        out, err = self.estimate("\n".join(["s,alias,day,rounded,noise", *rows]), "--json")
        self.assertEqual(json.loads(out)["runs"], 200)
        self.assertNotIn("run", err)

    def test_measurements_that_repeat_are_not_taken_for_runs(self):
        rows = [f"run{i},{i // 12},{i // 6 + 0.5},{i // 6}" for i in range(24)]
        out, _ = self.estimate("\n".join(["capture,s,size,analyze_strategy", *rows]), "--json")
        self.assertEqual(json.loads(out)["runs"], 24)

    def test_the_top_of_an_interval_is_not_printed(self):
        rng = random.Random(6)
        table = "s,x\n" + "".join(f"{i % 2},{rng.gauss(2 * (i % 2), 1)}\n" for i in range(48))
        result, text = json.loads(self.estimate(table, "--json")[0])["results"][0], self.estimate(table)[0]
        self.assertIn(f"{result['bits']:.2f} of 1.00 bits (at least {result['bits_low']:.2f})", text)
        self.assertNotRegex(text, r"\d to \d")

    def test_values_stay_text(self):
        out = self.tmp / "out.csv"
        self.estimate("s,x\n" + "=1+1,1\n\x1b[2J,2\n" * 4, "--export-features", out)
        self.assertIn("\"'=1+1\"", out.read_text())
        self.assertNotIn("\x1b", out.read_text())


class NumericSecretTest(CommandTest):
    def table(self, features, name="table.csv", runs=60, sizes=(6, 9), seed=0):
        rng = random.Random(seed)
        rows = [(size, *features(size, rng)) for size in (10 ** rng.uniform(*sizes) for _ in range(runs))]
        header = ",".join(["n", *(f"x{i}" for i in range(len(rows[0]) - 1))])
        (self.tmp / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return self.tmp / name

    def result(self, table, *args):
        answer = self.json("leakage", "--features", table, "--secret", "n", "--numeric", "--permutations", 39, *args)
        return answer["results"][0]

    @staticmethod
    def noisy_bytes(size, rng):
        """The median error of the best estimate is 0.6745 deviations: 6.7%."""
        return 4 * size * rng.lognormvariate(0, 0.1), *(rng.random() for _ in range(30))

    def test_the_error_is_that_of_the_noise(self):
        result = self.result(self.table(self.noisy_bytes, runs=300))
        self.assert_near(result["relative_error"], 0.0675, 0.15)
        self.assertTrue(result["relative_error_low"] < 0.0675 < result["relative_error_high"])
        self.assertGreater(result["blind_relative_error"], 0.8)
        self.assertGreater(result["bits_low"], 2)

    def test_sizes_beyond_the_training_runs(self):
        larger = self.table(self.noisy_bytes, "larger.csv", sizes=(8, 11), seed=1)
        self.assertLess(self.result(self.table(self.noisy_bytes), "--test", larger)["relative_error"], 0.12)

    def test_a_ratio_of_features_and_a_curve_that_no_line_fits(self):
        def ratio(size, rng):
            steps = 10 ** rng.uniform(0, 3)
            return size * steps, steps
        self.assertLess(self.result(self.table(ratio))["relative_error"], 0.001)
        folded = self.table(lambda size, rng: (abs(math.log10(size) - 7.5), math.log10(size) // 7.5), runs=300)
        self.assertLess(self.result(folded)["relative_error"], 0.05)

    def test_noise_does_no_better_than_a_blind_guess(self):
        result = self.result(self.table(lambda size, rng: [rng.random() for _ in range(100)]))
        self.assertGreater(result["relative_error_high"], result["blind_relative_error"])
        self.assertEqual(result["bits_low"], 0)

    def test_windows_of_a_run_do_not_give_its_number_away(self):
        table = self.table(lambda size, rng: (f"r{size}", rng.random(), rng.random()), runs=40)
        header, *rows = table.read_text().splitlines()
        table.write_text("\n".join([header, *rows * 5]))
        self.assertGreater(self.result(table)["relative_error"], 0.5)

    def test_parameter_counts_from_traffic(self):
        lines, out = ["capture,parameters"], self.tmp / "out.csv"
        for run in range(16):
            write_ring(self.tmp / f"{run}.csv", link_bytes=4e5 * 1.2 ** run, seed=run)
            lines.append(f"{run}.csv,{0.1 * 1.2 ** run:.4f}M")
        (self.tmp / "runs.csv").write_text("\n".join(lines))
        text, _ = self.run_fabtap("leakage", self.tmp / "runs.csv", "--secret", "parameters", "--numeric", "--brief",
                                  "--export-features", out)
        self.assertIn("4 ranges in 16 runs", text)
        self.assertIn("Estimated    within 0.0% in the median run", text)
        self.assertEqual(next(csv.DictReader(out.read_text().splitlines()))["parameters"], "0.1000M")

    def test_faults_are_named(self):
        table = self.tmp / "table.csv"
        for last, message in (("0", "line 9: n '0' is not a number above 0"), ("big", "line 9: n 'big'"),
                              ("NA", "line 9: n 'NA'"), ("7", "4 runs with a lower n")):
            with self.subTest(last):
                table.write_text("n,x\n" + "7,1\n" * 7 + f"{last},2\n")
                _, err = self.run_fabtap("leakage", "--features", table, "--secret", "n", "--numeric", code=1)
                self.assertIn(message, err)
        table.write_text("name,n,x\n" + "".join(f"r{n},{n},1\n" for n in range(1, 10)) + "Total,45,9\n")
        _, err = self.run_fabtap("leakage", "--features", table, "--secret", "n", "--numeric", code=1)
        self.assertIn("line 11 is a total", err)


class OpenWorldTest(CommandTest):
    def table(self, centres, name="table.csv", runs=12):
        rng = random.Random(name)
        rows = [f"{model}," + ",".join(str(rng.gauss(x, 0.02)) for x in centre)
                for model, centre in centres.items() for _ in range(runs)]
        (self.tmp / name).write_text("\n".join(["model,x,y,z", *rows]))
        return self.tmp / name

    @staticmethod
    def scattered(names):
        return {name: [random.Random(name + axis).uniform(0, 5) for axis in "xyz"] for name in names}

    def study(self, table, *args):
        return "leakage", "--features", table, "--secret", "model", "--permutations", 20, "--monitored", "a", *args

    def test_monitored_values_are_told_from_unknown_ones(self):
        study = self.study(self.table(self.scattered("abcdefghij")), "--monitored", "b")
        answer = self.json(*study)
        self.assertEqual([(v["value"], v["runs"]) for v in answer["values"]],
                         [("(unmonitored)", 96), ("a", 12), ("b", 12)])
        result = answer["results"][0]
        self.assertEqual((result["precision"], result["recall"], result["false_positive_rate"]), (1, 1, 0))
        self.assertAlmostEqual(result["recall_low"], 0.025 ** (1 / 24), delta=0.02)
        self.assertIn("precision 100% (at least 8", self.run_fabtap(*study)[0])

    def test_an_unmonitored_value_that_looks_monitored_halves_the_precision(self):
        later = {**self.scattered("axy"), "twin": self.scattered("a")["a"]}
        study = self.study(self.table(self.scattered("abcdefg")), "--test", self.table(later, "later.csv"))
        result = self.json(*study)["results"][0]
        self.assertEqual((result["precision"], result["recall"]), (0.5, 1))
        self.assertAlmostEqual(result["false_positive_rate"], 1 / 3, places=5)

    def test_an_unmonitored_value_is_never_trained_on(self):
        """`a` covers a line, and each other value is a spot on it that only an attacker who had met it knows."""
        rng = random.Random(1)
        rows = [f"a,{rng.random()}" for _ in range(300)]
        rows += [f"s{spot},{(spot + 0.5) / 12 + rng.gauss(0, 1e-4)}" for spot in range(12) for _ in range(20)]
        (self.tmp / "line.csv").write_text("\n".join(["model,x", *rows]))
        self.assertGreater(self.json(*self.study(self.tmp / "line.csv"))["results"][0]["false_positive_rate"], 0.8)

    def test_no_alarm_gives_no_precision(self):
        (self.tmp / "flat.csv").write_text("model,x\n" + "a,1\n" * 4 + "".join(f"s{i},1\n" for i in range(100)))
        result = self.json(*self.study(self.tmp / "flat.csv"))["results"][0]
        self.assertEqual((result["precision"], result["recall"], result["bits"]), (None, 0, 0))
        self.assertIn("no alarm", result["precision_reason"])

    def test_faults_are_named(self):
        table = self.table(self.scattered("abcd"))
        for args, code, message in ((("--monitored", "z"), 1, "has model 'z', which is to be monitored"),
                                    (("--monitored", "b"), 1, "2 unmonitored values"),
                                    (("--test", self.table(self.scattered("ab"), "b.csv")), 1, "unmonitored model 'b'"),
                                    (("--numeric",), 2, "either numeric or")):
            with self.subTest(message):
                self.assertIn(message, self.run_fabtap(*self.study(table, *args), code=code)[1])
