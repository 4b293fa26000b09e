"""The page of `analyze`, and what all pages share."""
import http.server
import json
import threading

from auditing import JOB
from browsers import ENTER, RIGHT
from drawn import MARKUP, write_manifest, write_rings
from page_test import JOB_FIGURES, PHASES, REAL, PageTest, browser_for, figure
from rings import write_halves, write_ring


class AnalyzeTest(PageTest):
    def test_findings_come_first_and_axes_have_units(self):
        self.open("analyze", PHASES, "--dtype", "fp32", "--explain")
        self.assertIn("training on 4 hosts", self.text("main > :first-child h1"))
        self.assertRegex(self.text(".lede"), r"every \d+ ms, data parallelism.*1\.5\d M parameters")
        self.assertRegex(self.text(".facts"), r"40 of \d+ ms\(\d+ ms to \d+ ms\)")
        self.assert_drawn(*JOB_FIGURES)
        self.assertLessEqual({"Rate on the wire (Gbit/s)", "Time after the start of the capture (s)", "Frequency (Hz)",
                              "Step time (ms)", "Time into the step (ms)", "step", "×2", "eval"},
                             set(self.texts("svg text")))
        self.assertIn("rejected", self.text())

    def test_cards_say_what_the_text_report_says(self):
        text = "".join(self.run_fabtap("analyze", PHASES)[0].lower().split())
        self.open("analyze", PHASES)
        parts = self.texts(".facts dd")
        self.assertGreater(len(parts), 10)
        for part in parts:
            self.assertIn("".join(part.lower().rstrip(".").split()), text)

    def test_every_bundled_capture_in_a_narrow_dark_window(self):
        for capture in sorted(REAL.glob("*.pcap.zst")):
            for command in ("analyze", "audit"):
                with self.subTest(capture=capture.name, command=command):
                    self.open(command, capture, width=360, dark=True)
                    self.assert_drawn("Spectrum", "Traffic matrix")

    def test_the_theme_follows_the_system_and_can_be_changed(self):
        self.open("analyze", write_ring(self.tmp / "ring.csv"), dark=True)
        red = "return parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
        self.assertLess(self.script(red), 50)
        self.press("header button", ENTER)
        self.assertGreater(self.script(red), 200)
        self.show()
        self.assertGreater(self.script(red), 200)

    def test_jobs_are_tabs_that_keys_reach(self):
        self.open("analyze", REAL / "two-jobs-noise.pcap.zst")
        self.assertIn("2 jobs", self.text("h1"))
        self.press("[role=tab]", RIGHT)
        self.check()
        self.assertIn("Job 2", self.script("return document.activeElement.textContent"))
        self.assertRegex(self.text(".facts"), "pipeline.*Model sizeUnknown.*activations")
        self.open("analyze", write_rings(self.tmp / "rings.csv", 17))
        self.assertIn("the heaviest 16 of 17 jobs", self.text())

    def test_what_is_missing_is_explained(self):
        self.open("analyze", REAL / "no-training.pcap.zst")
        self.assertEqual(self.text("h1"), "No job found")
        self.assert_drawn("Timeline")
        table = self.tmp / "table.csv"
        for rows in ("", "5,5,a,b,100\n"):
            table.write_text("start_s,end_s,src,dst,bytes\n" + rows)
            self.open("analyze", table)
            self.open("audit", table)
        self.run_fabtap("synth", "-s", "tp=2", "--nodes", 2, "-s", "plan=serve 8", "-o", self.tmp / "serve.ftap")
        self.open("analyze", self.tmp / "serve.ftap")
        self.assertIn("There are no steps: ", self.text("figure[aria-label='Step times']"))
        cut = self.tmp / "cut.pcap.zst"
        cut.write_bytes(PHASES.read_bytes()[:500000])
        self.open("analyze", cut, code=3)
        self.assertIn("only what could be read", self.text("main > :first-child"))

    def test_a_straggler_is_named_and_marked(self):
        trace = self.tmp / "slow.ftap"
        self.run_fabtap("synth", "--steps", 40, "--nodes", 8, "-s", "straggler=200%", "-s", "straggler_from=20",
                        "-s", "straggler_steps=10", "-o", trace)
        slow = self.json("analyze", trace)["jobs"][0]["stragglers"][0]
        self.open("analyze", trace)
        self.assertIn(f"{slow['host']} held it up", self.text(".lede"))
        marks = self.outline(figure("Step times", ".plot .solid.red"))
        self.assertEqual(marks.count("M"), len(slow["steps"]))

    def test_rivals_are_listed(self):
        table = write_halves(self.tmp / "halves.csv")
        rivals = self.json("analyze", table)["jobs"][0]["rivals"]
        self.open("analyze", table, width=360)
        self.assertIn("Also fits", self.texts(".facts dt"))
        for rival in rivals:
            self.assertIn(f"{rival['scheme']}({rival['weight']:.0%})".lower(),
                          self.text(".facts").lower().replace(" (", "("))
        self.open("analyze", REAL / "fsdp4.pcap.zst")
        self.assertEqual({"Also fits", "Reduced", "Unexplained"} & set(self.texts(".facts dt")), set())

    def test_the_trained_part_stands_beside_the_whole_model(self):
        self.run_fabtap("synth", "--model", "llama-1b", "-s", "lora_rank=8", "-o", self.tmp / "lora.ftap")
        for flags in (), ("--dtype", "fp32"):
            self.open("analyze", self.tmp / "lora.ftap", *flags)
            self.assertRegex(self.text(".lede"), r" [\d.]+ B parameters.*gradients of [\d.]+ [kM] parameters")
            self.assertRegex(self.text(".facts"),
                             r"Model size.*\d B parameters.*Reducedthe gradients of [\d.]+ [kM] parameters")

    def test_names_stay_text(self):
        ring = write_ring(self.tmp / "<b onclick=x>.csv", names=MARKUP)
        manifest = write_manifest(self.tmp, MARKUP[0], MARKUP[:2])
        for args in (["leakage", manifest, "--secret", MARKUP[0], "--brief"], ["audit", ring], ["analyze", ring]):
            self.open(*args)
            self.assertIn(MARKUP[0], self.text())
            self.assertIn(MARKUP[1], self.text())
            self.assertEqual(self.script("return [window.ran, document.scripts.length, document.images.length]"),
                             [None, 2, 0])
        self.assertIn("<b onclick=x>.csv", self.text("header"))
        self.assertIn("&amp;\\u202e", self.text())

    def test_every_page_begins_with_an_origin_that_is_no_recording(self):
        ring, job, after = write_ring(self.tmp / "ring.csv"), self.tmp / "job.ftap", self.tmp / "after.ftap"
        self.run_fabtap("synth", "-", "-o", job, stdin=json.dumps(JOB | {"steps": 12}).encode())
        self.run_fabtap("defend", ring, "-d", "constant:rate=800Mbit", "-w", after)
        manifest = write_manifest(self.tmp)
        manifest.write_text(manifest.read_text().replace("run5.csv", job.name))
        for args, words in ((["analyze", job], "This traffic was generated"),
                            (["audit", job], "This traffic was generated"),
                            (["analyze", after], "This traffic was simulated"),
                            (["score", job, "--runs", 25, "-d", "pad"], "This traffic was generated"),
                            (["score", ring, "--defended", after], "Part of this traffic was simulated"),
                            (["leakage", manifest, "--secret", "size", "--brief"], "Part of this traffic was gen")):
            with self.subTest(args=args):
                self.open(*args)
                self.assertRegex(self.text("main > :first-child"), f"^{words}.*, not recorded.$")
                self.assertLess(self.boxes("main > :first-child")[0]["bottom"], self.boxes("h1")[0]["top"])
        self.open("analyze", ring)
        self.assertNotIn("not recorded", self.text())

    def test_the_policy_is_in_force(self):
        self.open("analyze", write_ring(self.tmp / "ring.csv"))
        self.script("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran=1'}))")
        self.assertIsNone(self.script("return window.ran"))
        self.browser.settle()
        self.assertIn("Content Security Policy", self.browser.take_log()[0])

    def test_1024_nodes_make_a_small_tree_that_zooms(self):
        trace = self.tmp / "large.ftap"
        self.run_fabtap("synth", "--preset", "llama-405b-3d", "--nodes", 1024, "--steps", 4, "-o", trace)
        self.open("analyze", trace)
        self.assertLess(self.page.stat().st_size, 5e6)
        self.assert_drawn(*JOB_FIGURES)
        self.assertLess(self.script("return document.querySelectorAll('.plot *').length"), 2000)
        self.press(figure("Traffic matrix", ".plot"), "+++++")
        self.check()
        self.assertIn("64 of 2,048", self.text("figure[aria-label='Traffic matrix'] output"))


class WatchTest(PageTest):
    def test_a_request_and_an_error_would_be_noticed(self):
        class Empty(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response_only(204)
                self.end_headers()

        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Empty) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url, page = f"http://127.0.0.1:{server.server_port}/dot.png", self.tmp / "faulty.html"
            page.write_text(f"<!doctype html><img src='{url}'><script>missing()</script>")
            browser = browser_for(False)
            browser.open(page, 400, 400)
            server.shutdown()
        self.assertIn(url, browser.take_requests())
        self.assertIn("missing is not defined", browser.take_log()[0])
