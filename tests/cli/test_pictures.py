"""--html and --perfetto: the files and the numbers in them. tests/browser draws the pages."""
import base64
import collections
import csv
import hashlib
import json
import re
import resource
import subprocess

from drawn import MARKUP, document, write_manifest, write_rings
from harness import FABTAP, ROOT, CommandTest
from rings import write_ring

REAL = ROOT / "datasets" / "real"
RING_BYTES = 20 * 3 * 2e6


def bytes_in(rate):
    return sum(rate["levels"]) * rate["unit"] * rate["width"] / 8


class PictureTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.ring, self.page = write_ring(self.tmp / "ring.csv"), self.tmp / "page.html"

    def draw(self, *args, **how):
        self.run_fabtap(*args, "--html", self.page, **how)
        return document(self.page)


class FileTest(PictureTest):
    def test_the_usual_output_stays_as_it_is(self):
        for args in (["analyze"], ["analyze", "--json"], ["analyze", "--table", "steps"], ["audit"]):
            self.page.unlink(missing_ok=True)
            self.assertEqual(self.run_fabtap(*args, self.ring, "--html", self.page)[0],
                             self.run_fabtap(*args, self.ring)[0])
            self.assertEqual(document(self.page)["kind"], args[0])

    def test_the_policy_allows_only_the_pages_own_script_and_style(self):
        self.draw("analyze", self.ring)
        text = self.page.read_text()
        policy = re.search(r'Content-Security-Policy" content="(.*?)"', text)[1]
        self.assertTrue(policy.startswith("default-src 'none';"))
        for name, opening in (("script", '<script type="module">'), ("style", "<style>")):
            digest = hashlib.sha256(text.split(opening)[1].split(f"</{name}>")[0].encode()).digest()
            self.assertIn(f"{name}-src 'sha256-{base64.b64encode(digest).decode()}';", policy)
        self.assertNotIn(str(self.tmp), text)

    def test_no_input_is_overwritten(self):
        hosts, alias, manifest = self.tmp / "hosts.txt", self.tmp / "alias", write_manifest(self.tmp)
        hosts.write_text("10.0.0.1 one\n")
        alias.symlink_to(self.ring)
        run = (self.tmp / "run3.csv").rename(self.tmp / "run3.html")  # so that its name does not save it
        manifest.write_text(manifest.read_text().replace("run3.csv", run.name))
        study = ["leakage", manifest, "--secret", "size", "--brief", "--html"]
        before = {path: path.read_bytes() for path in self.tmp.iterdir()}
        for args in (["analyze", self.ring, "--html", self.ring], ["analyze", "-r", self.ring, "--perfetto", alias],
                     ["analyze", self.tmp, "--html", self.ring], ["audit", run, "--hosts", hosts, "--html", hosts],
                     ["score", self.ring, "--defended", run, "--html", run], study + [manifest],
                     study + [run, "--overwrite"]):
            self.assertIn("would overwrite the input", self.run_fabtap(*args, code=2)[1])
        with self.ring.open() as stdin:
            done = subprocess.run([FABTAP, "analyze", "-", "--html", self.ring], stdin=stdin, capture_output=True)
        self.assertEqual(done.returncode, 2)
        self.assertEqual({path: path.read_bytes() for path in self.tmp.iterdir()}, before)

    def test_pictures_among_the_captures_can_be_made_again(self):
        args = "analyze", self.tmp, "--html", self.page, "--perfetto", self.tmp / "trace.json"
        self.assertEqual(self.run_fabtap(*args)[0], self.run_fabtap(*args)[0])

    def test_a_forgotten_name_costs_no_capture(self):
        other = write_ring(self.tmp / "other.csv")
        before = other.read_bytes()
        for flag in "--html", "--perfetto":
            self.assertIn("holds something else", self.run_fabtap("analyze", flag, other, self.ring, code=2)[1])
            self.assertEqual(other.read_bytes(), before)

    def test_outputs_do_not_share_a_file(self):
        self.assertIn("standard output", self.run_fabtap("analyze", self.ring, "--html", "-", code=2)[1])
        args = "analyze", self.ring, "--html", self.page, "--perfetto", f"{self.tmp}/./page.html"
        self.assertIn("two outputs", self.run_fabtap(*args, code=2)[1])

    def test_a_wrong_path_costs_no_work(self):
        out, err = self.run_fabtap("analyze", self.ring, "--html", self.tmp / "no" / "page.html", code=1)
        self.assertEqual(out, "")
        self.assertIn("No such file or directory", err)

    def test_a_failed_write_leaves_the_old_page(self):
        self.page.write_text("old")
        done = subprocess.run([FABTAP, "analyze", self.ring, "--html", self.page, "--overwrite"],
                              capture_output=True, text=True,
                              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
        self.assertEqual(done.returncode, 1)
        self.assertIn(f"cannot write {self.page}", done.stderr)
        self.assertEqual(self.page.read_text(), "old")
        self.assertEqual(sorted(path.name for path in self.tmp.iterdir()), ["page.html", "ring.csv"])


class DocumentTest(PictureTest):
    def test_the_pictures_hold_the_traffic(self):
        job = self.draw("analyze", self.ring)["jobs"][0]
        self.assert_near(bytes_in(job["rate"]), RING_BYTES, 0.002)
        self.assert_near(bytes_in(job["typical"]["rate"]), RING_BYTES / 20, 0.002)
        for sender in job["typical"]["senders"]:
            self.assert_near(bytes_in(sender), 2e6, 0.002)
        self.assert_near(job["spectrum"]["peak_hz"], 10, 0.03)
        names = job["matrix"]["names"]
        self.assertEqual({names[src] + names[dst]: size for src, dst, size in job["matrix"]["cells"]},
                         {"ab": 4e7, "bc": 4e7, "ca": 4e7})

    def test_steps_and_collectives_are_those_of_the_report(self):
        capture = REAL / "ddp4-phases.pcap.zst"
        job, told = self.draw("analyze", capture)["jobs"][0], self.json("analyze", capture)["jobs"][0]
        self.assertEqual((job["model"], job["phases"]), (told["model"], told["phases"]))
        self.assertEqual(len(job["steps"]["items"]), len(told["steps"]))
        for item, step in zip(job["steps"]["items"], told["steps"]):
            self.assertAlmostEqual(item[1], step["end_s"], 6)
        rows = self.run_fabtap("analyze", capture, "--table", "collectives")[0].splitlines()[1:]
        self.assertEqual(len(job["collectives"]["tracks"][0]["items"]), len(rows))
        self.assertEqual(job["matrix"]["names"][:4], told["groups"][0]["hosts"])
        self.assert_near(bytes_in(job["outside_rate"]), 2 * told["checkpoints"]["bytes"], 0.05)

    def test_each_collective_is_in_the_step_that_the_report_gives_it(self):
        for name, number in ("two-jobs-noise", 2), ("pp4-1f1b", 1), ("ps3", 1):
            args = "analyze", REAL / f"{name}.pcap.zst", "--job", number
            job = self.draw(*args)["jobs"][0]
            rows = csv.DictReader(self.run_fabtap(*args, "--table", "collectives")[0].splitlines())
            self.assertEqual(collections.Counter(item[6] for item in job["collectives"]["tracks"][0]["items"]),
                             collections.Counter(int(row["step"]) for row in rows))

    def test_a_transfer_at_the_end_of_a_step_counts_in_that_step_alone(self):
        rows = [line.split(",") for line in self.ring.read_text().splitlines()]
        self.ring.write_text("\n".join(",".join(row if not i else [row[1], *row[1:]]) for i, row in enumerate(rows)))
        step = self.draw("analyze", self.ring)["jobs"][0]["typical"]
        self.assert_near(bytes_in(step["rate"]), RING_BYTES / 20, 0.002)
        self.assertEqual((step["rate"]["levels"][0], step["high"]["levels"][0]), (0, 0))
        for sender in step["senders"]:
            self.assert_near(bytes_in(sender), 2e6, 0.002)

    def test_markup_in_a_name_does_not_reach_the_page(self):
        page = self.draw("analyze", write_ring(self.ring, names=MARKUP))
        self.assertCountEqual(page["jobs"][0]["hosts"], MARKUP)
        self.assertEqual(self.page.read_text().count("</script>"), 2)
        self.assertNotIn("<!--", self.page.read_text())

    def test_damage_is_on_the_page(self):
        cut = self.tmp / "cut.pcap.zst"
        cut.write_bytes((REAL / "ps3.pcap.zst").read_bytes()[:200000])
        self.assertTrue(self.draw("analyze", cut, code=3)["damage"])

    def test_jobs_past_sixteen_are_counted_and_can_be_picked(self):
        rings = write_rings(self.ring, 18)
        page = self.draw("analyze", rings)
        self.assertEqual((page["job_count"], len(page["jobs"])), (18, 16))
        self.assertEqual([job["id"] for job in self.draw("analyze", rings, "--job", 18)["jobs"]], [18])

    def test_a_long_run_is_bundled_and_stays_small(self):
        job = self.draw("analyze", write_ring(self.ring, steps=30000, names="ab"))["jobs"][0]
        self.assertEqual((job["steps"]["count"], job["steps"]["each"]), (30000, 3))
        self.assertIsNotNone(job["collectives"]["only"])
        self.assertLess(self.page.stat().st_size, 5e6)

    def test_1024_nodes_stay_under_5_mb(self):
        trace = self.tmp / "large.ftap"
        self.run_fabtap("synth", "--preset", "llama-405b-3d", "--nodes", 1024, "--steps", 4, "-s", "view=rail",
                        "-o", trace)
        matrix = self.draw("analyze", trace)["jobs"][0]["matrix"]
        self.assertLess(self.page.stat().st_size, 5e6)
        self.assertEqual(len(matrix["names"]), 1024)
        self.assertEqual([block["to"] - block["from"] for block in matrix["blocks"]], [64] * 16)
        self.assertLessEqual(max(abs(src // 64 - dst // 64) for src, dst, _ in matrix["cells"]), 1)

    def test_a_replay_carries_the_bytes_that_the_score_charges(self):
        page = self.draw("score", self.ring, "--runs", 25, "-d", "constant:rate=800Mbit,per=host", "-d", "compress")
        replays, rows = page["replays"], page["score"]["results"]
        self.assertIsNone(replays["after"][0])
        for rate, row in list(zip(replays["after"], rows))[1:]:
            self.assert_near(bytes_in(rate) / bytes_in(replays["before"]), 1 + row["bandwidth_overhead"], 0.01)
        self.assertEqual(page["tradeoff"]["bandwidth_overhead"], [0, 1])

    def test_a_scores_curve_is_what_other_windows_would_give(self):
        args = "score", self.ring, "--runs", 25, "-d", "jitter:max=20ms", "--window"
        windows = self.draw(*args, "300ms")["watches"]["windows"]
        self.assertEqual([window["window_s"] for window in windows], [0.1, 0.3, 1.2])
        self.assertEqual(windows[2]["bits"], [row["window"] for row in self.json(*args, "1.2s")["results"]])
        coarse = self.draw(*args, "300ms", "--observer", "counters:200ms")["watches"]["windows"]
        self.assertEqual([window["window_s"] for window in coarse], [0.3, 1.2])

    def test_the_front_of_a_study_leaves_out_what_is_beaten(self):
        page = self.draw("leakage", write_manifest(self.tmp), "--secret", "size", "--brief", "--window", "400ms",
                         "-d", "none", "-d", "constant:rate=1600Mbit", "-d", "constant:rate=3200Mbit")
        self.assertEqual([offer["on_front"] for offer in page["tradeoff"]["offers"]], [True, True, False])
        self.assertEqual(page["sample"], "run0.csv")


class PerfettoTest(PictureTest):
    def trace(self, *args):
        self.run_fabtap("analyze", *args, "--perfetto", self.tmp / "trace.json")
        return json.loads((self.tmp / "trace.json").read_text())

    def test_times_are_on_the_profilers_clock(self):
        write_ring(self.ring, start_s=1735689600)
        trace = self.trace(self.ring)
        self.assertEqual(trace["baseTimeNanoseconds"], 1735632360 * 10**9)  # 220 quarters
        first = min(event["ts"] for event in trace["traceEvents"] if event["name"] == "all-reduce")
        sent_s = float(self.ring.read_text().splitlines()[1].split(",")[0])
        self.assertAlmostEqual(first, (sent_s - 1735632360) * 1e6, delta=1)

    def test_every_step_and_collective_is_there_and_no_slices_overlap(self):
        for name in ("pp4-1f1b", "fsdp4", "two-jobs-noise"):
            capture, tracks = REAL / f"{name}.pcap.zst", collections.defaultdict(list)
            slices = [event for event in self.trace(capture)["traceEvents"] if event["ph"] == "X"]
            for table, counted in (("steps", lambda e: e["name"].startswith("step ")),
                                   ("collectives", lambda e: "bytes_low" in e["args"])):
                rows = list(csv.DictReader(self.run_fabtap("analyze", capture, "--table", table)[0].splitlines()))
                self.assertEqual(sum(map(counted, slices)), len(rows))
            for event in slices:
                start = round(1000 * event["ts"])
                tracks[event["pid"], event["tid"]].append((start, start + round(1000 * event["dur"])))
            for spans in map(sorted, tracks.values()):
                self.assertTrue(all(a[1] <= b[0] + 2 for a, b in zip(spans, spans[1:])), name)

    def test_one_job_or_none(self):
        events = self.trace(REAL / "two-jobs-noise.pcap.zst", "--job", 2)["traceEvents"]
        self.assertEqual([e["args"]["name"][:13] for e in events if e["name"] == "process_name"], ["fabtap job 2:"])
        self.assertEqual(self.trace(REAL / "no-training.pcap.zst")["traceEvents"], [])
