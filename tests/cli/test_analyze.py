"""`fabtap analyze` on real recordings: the answers, the forms of the report, and what goes wrong."""
import csv
import io
import json
import os
import subprocess
import unittest

from harness import FABTAP, ROOT, CommandTest

REAL = ROOT / "datasets" / "real"
PUBLIC = ROOT.parent / "shared" / "public" / "captures"


def capture(name):
    return REAL / f"{name}.pcap.zst"


def truth(name):
    return json.loads((REAL / f"{name}.truth.json").read_text())["jobs"]


class Answers(CommandTest):
    def job(self, name, *flags):
        jobs = self.json("analyze", capture(name), *flags)["jobs"]
        self.assertEqual(len(jobs), 1)
        return jobs[0]

    def test_every_recording_agrees_with_its_truth(self):
        self.check_recordings(REAL)

    def test_jobs_that_look_like_others(self):
        """ZeRO-1 and experts on two hosts pass for DDP; equal layers, and FSDP that keeps its shards, for ZeRO-1."""
        self.check_recordings(ROOT / "tests" / "fixtures" / "lookalikes")

    def check_recordings(self, folder):
        paths = sorted(folder.glob("*.truth.json"))
        self.assertTrue(paths)
        for path in paths:
            name, jobs = path.name.split(".")[0], json.loads(path.read_text())["jobs"]
            dtype = jobs[0]["dtype"] if jobs else "fp32"
            found = self.json("analyze", folder / f"{name}.pcap.zst", "--dtype", dtype, "--gpus-per-node", 1,
                              "--rails", 1)["jobs"]
            self.assertEqual(len(found), len(jobs), name)
            for true in jobs:
                with self.subTest(name):
                    job, = (j for j in found if set(j["hosts"]) == set(true["hosts"]))
                    self.assertEqual(job["workload"], "training")
                    self.assertEqual({k: job["parallelism"][k] for k in ("strategy", "dp", "tp", "pp")},
                                     {"strategy": true["strategy"], **true["degrees"]})
                    self.assertAlmostEqual(len(job["steps"]), len(true["steps"]), delta=1)
                    self.assert_near(job["cadence"]["period_s"], true["period_s"], 0.05)
                    self.assertEqual(job["stragglers"], [])
                    self.check_size(job["model"], true)

    def check_size(self, model, true):
        if not true["size_identifiable"]:
            self.assertIsNone(model["parameters"])
            self.assertIn("activations", model["parameters_reason"])
            return
        self.assert_near(model["parameters"], true["parameters"], 0.003)
        self.assertLessEqual(model["parameters_low"], true["parameters"])
        self.assertLessEqual(true["parameters"], model["parameters_high"])
        self.assertLess(model["parameters_high"], 1.1 * model["parameters_low"])

    def test_phases_and_checkpoints(self):
        job, true = self.job("ddp4-phases"), truth("ddp4-phases")[0]
        self.assertEqual([p["phase"] for p in job["phases"]], [p["phase"] for p in true["phases"]])
        self.assert_near(job["checkpoints"]["bytes"], 12 * true["parameters"], 0.01)
        first, second = (p["start"] for p in true["phases"] if p["phase"] == "checkpoint")
        self.assert_near(job["checkpoints"]["interval_s"], second - first, 0.02)
        destination, = {p["destination"] for p in job["phases"] if p["phase"] == "checkpoint"}
        self.assertNotIn(destination, job["hosts"])

    def test_a_checkpoint_settles_the_gradient_type(self):
        self.assertEqual(self.job("ddp4-phases")["model"]["dtype"], "fp32")

    def test_without_a_type_the_interval_spans_every_reading(self):
        model, true = self.job("roce-ddp4")["model"], truth("roce-ddp4")[0]
        self.assertIsNone(model["dtype"])
        self.assertEqual(model["readings"][true["dtype"]], true["parameters"])
        self.assertLessEqual(model["parameters_low"], model["readings"]["fp32"])
        self.assertGreaterEqual(model["parameters_high"], model["readings"]["fp8"])

    def test_stage_order_and_schedule(self):
        job = self.job("pp4-1f1b")
        self.assertEqual(job["groups"][0]["hosts"], truth("pp4-1f1b")[0]["hosts"])
        self.assertEqual((job["parallelism"]["schedule"], job["parallelism"]["micro_batches"]), ("1F1B", 8))

    def test_buckets_add_up_to_the_model(self):
        job = self.job("roce-ddp4")
        self.assertEqual([c["kind"] for c in job["collectives"]], ["all-reduce"] * 4)
        self.assert_near(sum(c["bytes"] for c in job["collectives"]), 2 * truth("roce-ddp4")[0]["parameters"], 1e-5)

    def test_too_few_steps_is_said(self):
        steps = self.job("roce-ddp4")["steps"]
        job = self.job("roce-ddp4", "--from", f"{steps[3]['end_s'] - 1}s", "--to", f"{steps[5]['end_s'] - 1}s")
        self.assertEqual((job["workload"], job["steps"], job["cadence"]["period_s"]), ("unknown", [], None))
        self.assertIn("fewer than 3 steps", job["cadence"]["period_reason"])
        self.assertIsNone(job["model"]["parameters"])

    @unittest.skipUnless(PUBLIC.is_dir(), "needs the public NCCL captures")
    def test_one_real_nccl_all_reduce(self):
        for algorithm in ("ring", "tree"):
            job, = self.json("analyze", *PUBLIC.glob(f"nccl-{algorithm}-*"))["jobs"]
            self.assertEqual((job["parallelism"]["topology"], len(job["hosts"])), (algorithm, 3))
            self.assertEqual([(c["kind"], c["bytes"]) for c in job["collectives"]],
                             [("barrier", 0), ("all-reduce", 24576)])


class Reports(CommandTest):
    def table(self, name, which):
        return list(csv.DictReader(io.StringIO(self.run_fabtap("analyze", capture(name), "--table", which)[0])))

    def test_text_has_claims_and_evidence(self):
        text, _ = self.run_fabtap("analyze", capture("ddp4-phases"), "--dtype", "fp32")
        for part in ("Job 1: training on 4 hosts", "40 of ", "a typical step", "data (DDP), dp 4", "1.57 M parameters",
                     "quiet for the forward pass", "assuming:", "checkpoint"):
            self.assertIn(part, text)
        self.assertRegex(text, r"Checkpoints  18\.9 MB.* every 13\.\d s")
        self.assertNotIn("rejected", text)

    def test_explain_shows_what_was_rejected(self):
        self.assertRegex(self.run_fabtap("analyze", capture("fsdp4"), "--explain")[0], r"rejected 0\.00  DDP")
        weighed = self.json("analyze", capture("fsdp4"), "--explain")["jobs"][0]["hypotheses"]
        self.assertEqual([h["question"] for h in weighed if h["accepted"]], ["scheme", "cycle"])

    def test_no_job_says_what_was_there(self):
        self.assertRegex(self.run_fabtap("analyze", capture("no-training"))[0], r"(?s)No job found.*packets: TCP")

    def test_tables_agree_with_one_another(self):
        steps, series = self.table("roce-ddp4", "steps"), self.table("roce-ddp4", "series")
        self.assertEqual(len(steps), 16)
        self.assert_near(sum(int(r["bytes"]) for r in series), sum(int(r["bytes"]) for r in steps), 1e-4)
        collectives = self.table("roce-ddp4", "collectives")
        self.assertEqual(len(collectives), 4 * 16)
        for row in collectives:
            step = steps[int(row["step"])]
            times = [float(t) for t in (step["start_s"], row["start_s"], row["end_s"], step["end_s"])]
            self.assertEqual(times, sorted(times))
        self.assertEqual([r["phase"] for r in self.table("ddp4-phases", "phases")].count("checkpoint"), 2)

    def test_the_spectrum_peaks_at_the_step(self):
        top = max(self.table("ps3", "spectrum"), key=lambda row: float(row["power"]))
        self.assert_near(float(top["period_s"]), truth("ps3")[0]["period_s"], 0.1)

    def test_one_job_of_several(self):
        both = self.json("analyze", capture("two-jobs-noise"))["jobs"]
        self.assertEqual(self.json("analyze", capture("two-jobs-noise"), "--job", 2)["jobs"], both[1:])
        _, err = self.run_fabtap("analyze", capture("two-jobs-noise"), "--job", 3, code=2)
        self.assertIn("no job 3: the input holds 2", err)

    def test_names_stay_text(self):
        true = json.loads((REAL / "ddp4-phases.truth.json").read_text())
        storage = self.table("ddp4-phases", "phases")[-1]["destination"]
        (self.tmp / "hosts").write_text(f"{true['jobs'][0]['hosts'][0]} a\u202eb\n{storage} =SUM(A1)\n")
        flags = ("analyze", capture("ddp4-phases"), "--hosts", self.tmp / "hosts")
        self.assertNotIn("\u202e", self.run_fabtap(*flags)[0])
        self.assertIn("'=SUM(A1)", self.run_fabtap(*flags, "--table", "phases")[0])
        self.assertIn("a\u202eb", self.json(*flags)["jobs"][0]["hosts"])

    def test_a_plain_locale_gets_plain_text(self):
        done = subprocess.run([FABTAP, "analyze", capture("ps3")], env=os.environ | {"LC_ALL": "C"},
                              capture_output=True)
        self.assertTrue(done.stdout.isascii() and b"a typical step" in done.stdout)


class Trouble(CommandTest):
    def test_bad_inputs_are_named(self):
        (self.tmp / "empty").touch()
        (self.tmp / "poem").write_text("There was a young rank from Nantucket\n")
        for name in ("missing", "empty", "poem"):
            out, err = self.run_fabtap("analyze", self.tmp / name, code=1)
            self.assertEqual((out, err.count("\n")), ("", 1))
            self.assertIn(str(self.tmp / name), err)

    def test_bad_flags(self):
        for flags in (["--dtype", "int4"], ["--rails", "0"], ["--json", "--table", "steps"], ["--table", "chairs"],
                      ["--world-size", "12", "--gpus-per-node", "8"]):
            self.assertEqual(self.run_fabtap("analyze", capture("ps3"), *flags, code=2)[0], "")

    def test_a_full_disk_and_a_closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open("/dev/full", "wb") as full, open(writer, "wb") as closed:
            for output, code, said in ((full, 1, "No space left"), (closed, 0, "^$")):
                done = subprocess.run([FABTAP, "analyze", capture("ps3")], stdout=output, stderr=subprocess.PIPE,
                                      text=True)
                self.assertEqual(done.returncode, code)
                self.assertRegex(done.stderr, said)


if __name__ == "__main__":
    unittest.main()
