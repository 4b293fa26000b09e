"""Draws the pages of --html in headless Chromium. `./dev browser` runs this."""
import json
import re
import unittest

import chromium
from drawn import MARKUP, write_manifest, write_rings
from harness import ROOT, CommandTest
from rings import write_halves, write_ring
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

REAL = ROOT / "datasets" / "real"
PHASES = REAL / "ddp4-phases.pcap.zst"
JOB_FIGURES = ["Timeline", "A typical step", "Spectrum", "Step times", "Traffic matrix", "Topology"]


class PageTest(CommandTest):
    """Every page that a test opens must draw all its plots, log nothing, and ask for nothing but itself."""

    @classmethod
    def setUpClass(cls):
        cls.browser = chromium.start()
        cls.addClassCleanup(cls.browser.quit)

    def open(self, *args, width=1200, scheme="light", code=0):
        self.page = self.tmp / "page.html"
        self.run_fabtap(*args, "--html", self.page, code=code)
        self.browser.get("about:blank")
        self.requests()
        chromium.set_screen(self.browser, width, 900, scheme=scheme)
        self.browser.get(self.page.as_uri())
        self.check()

    def requests(self):
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]

    def check(self):
        self.script("document.querySelectorAll('details').forEach(node => { node.open = true; })")
        chromium.settle(self.browser)
        self.assertEqual(self.browser.get_log("browser"), [])
        self.assertLessEqual(set(self.requests()), {self.page.as_uri(), "data:,"})
        self.assertTrue(self.find("h1").text)
        self.assertIsNone(re.search(r".{40}\b(undefined|NaN|null|false|Infinity)\b", self.script(
            "return document.querySelector('main').outerHTML.replace(/aria-\\w+=\"false\"/g, '')")))
        self.assertEqual(self.script("return document.querySelectorAll('.plot:not(:has(path))').length"), 0)
        self.assertLessEqual(*self.script("return [document.documentElement.scrollWidth, innerWidth]"))

    def script(self, source, *args):
        return self.browser.execute_script(source, *args)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        return self.find(selector).get_property("textContent").replace("\u00a0", " ")

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)", selector)

    def plot(self, title):
        node = self.find(f"figure[aria-label='{title}'] .plot")
        self.script("arguments[0].scrollIntoView({block: 'center'})", node)
        return node

    def assert_drawn(self, *titles):
        self.assertLessEqual(set(titles), set(self.texts("figure:has(.plot) h3")))


class AnalyzeTest(PageTest):
    def test_findings_come_first_and_axes_have_units(self):
        self.open("analyze", PHASES, "--dtype", "fp32", "--explain")
        self.assertIn("a training job on 4 hosts", self.text("main > :first-child h1"))
        self.assertRegex(self.text(".lede"), r"every \d+ ms and uses data parallelism.*1\.5\d M parameters")
        self.assertRegex(self.text(".facts"), r"\d+ ms to \d+ ms; 40 steps")
        self.assert_drawn(*JOB_FIGURES)
        self.assertLessEqual({"Rate on the wire (Gbit/s)", "Time after the start of the capture (s)", "Frequency (Hz)",
                              "Step time (ms)", "Time into the step (ms)", "step", "×2", "eval"},
                             set(self.texts("svg text")))
        self.assertIn("rejected", self.text())

    def test_every_bundled_capture_in_a_narrow_dark_window(self):
        for capture in sorted(REAL.glob("*.pcap.zst")):
            for command in ("analyze", "audit"):
                with self.subTest(capture=capture.name, command=command):
                    self.open(command, capture, width=360, scheme="dark")
                    self.assert_drawn("Spectrum", "Traffic matrix")

    def test_the_theme_follows_the_system_and_can_be_changed(self):
        self.open("analyze", write_ring(self.tmp / "ring.csv"), scheme="dark")
        red = "return parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
        self.assertLess(self.script(red), 50)
        self.find("header button").send_keys(Keys.ENTER)
        self.assertGreater(self.script(red), 200)

    def test_jobs_are_tabs_that_keys_reach(self):
        self.open("analyze", REAL / "two-jobs-noise.pcap.zst")
        self.assertIn("2 jobs", self.text("h1"))
        self.find("[role=tab]").send_keys(Keys.ARROW_RIGHT)
        self.check()
        self.assertIn("Job 2", self.browser.switch_to.active_element.text)
        self.assertRegex(self.text(".facts"), "Pipeline.*Model sizeUnknown.*activations")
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
        marks = self.find("figure[aria-label='Step times'] .plot .solid.red").get_attribute("d")
        self.assertEqual(marks.count("M"), len(slow["steps"]))

    def test_rivals_are_listed(self):
        table = write_halves(self.tmp / "halves.csv")
        rivals = self.json("analyze", table)["jobs"][0]["rivals"]
        self.open("analyze", table, width=360)
        self.assertIn("Also fits", self.texts(".facts dt"))
        for rival in rivals:
            self.assertIn(f"{rival['scheme']} ({rival['weight']:.0%})".lower(), self.text(".facts").lower())
        self.open("analyze", REAL / "fsdp4.pcap.zst")
        self.assertEqual({"Also fits", "Reduced", "Unexplained"} & set(self.texts(".facts dt")), set())

    def test_the_trained_part_stands_beside_the_whole_model(self):
        self.run_fabtap("synth", "--model", "llama-1b", "-s", "lora_rank=8", "-o", self.tmp / "lora.ftap")
        for flags in (), ("--dtype", "fp32"):
            self.open("analyze", self.tmp / "lora.ftap", *flags)
            self.assertRegex(self.text(".lede"), r"about [\d.]+ B parameters.*gradients of [\d.]+ [kM] parameters")
            self.assertRegex(self.text(".facts"), r"Model size.*\d B parameters.*Reduced[\d.]+ [kM] parameters")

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

    def test_the_policy_is_in_force(self):
        self.open("analyze", write_ring(self.tmp / "ring.csv"))
        self.script("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran=1'}))")
        self.assertIsNone(self.script("return window.ran"))
        self.assertIn("Content Security Policy", self.browser.get_log("browser")[0]["message"])

    def test_1024_nodes_make_a_small_tree_that_zooms(self):
        trace = self.tmp / "large.ftap"
        self.run_fabtap("synth", "--preset", "llama-405b-3d", "--nodes", 1024, "--steps", 4, "-o", trace)
        self.open("analyze", trace)
        self.assertLess(self.page.stat().st_size, 5e6)
        self.assert_drawn(*JOB_FIGURES)
        self.assertLess(self.script("return document.querySelectorAll('.plot *').length"), 2000)
        self.plot("Traffic matrix").send_keys("+++++")
        self.check()
        self.assertIn("64 of 2,048", self.text("figure[aria-label='Traffic matrix'] output"))


class ZoomTest(PageTest):
    def setUp(self):
        super().setUp()
        self.open("analyze", PHASES)
        self.timeline = self.plot("Timeline")
        self.whole = self.ticks()

    def ticks(self):
        self.check()
        return [float(tick) for tick in self.texts("figure[aria-label=Timeline] .tick")]

    def span(self):
        ticks = self.ticks()
        return (ticks[-1] - ticks[0]) / (self.whole[-1] - self.whole[0])

    def test_buttons(self):
        for _ in range(2):
            self.find("[aria-label='Zoom in']").click()
        self.assertAlmostEqual(self.span(), 0.25, delta=0.05)
        self.find("[aria-label='Show all']").click()
        self.assertEqual(self.ticks(), self.whole)

    def test_keys(self):
        self.timeline.send_keys("+++")
        self.assertAlmostEqual(self.span(), 0.125, delta=0.03)
        before = self.ticks()
        self.timeline.send_keys(Keys.ARROW_RIGHT)
        self.assertGreater(self.ticks()[0], before[0])
        self.timeline.send_keys("+" * 40 + Keys.ARROW_LEFT)
        self.assertLess(self.span(), 0.002)
        self.timeline.send_keys("0")
        self.assertEqual(self.ticks(), self.whole)

    def test_dragging_zooms_and_then_pans(self):
        def drag():
            ActionChains(self.browser).move_to_element(self.timeline).click_and_hold().move_by_offset(200, 0) \
                .release().perform()
            return self.ticks()
        picked = drag()
        self.assertAlmostEqual(self.span(), 0.2, delta=0.05)
        self.assertAlmostEqual(picked[0], 14, delta=1.5)
        self.assertLess(drag()[0], picked[0])

    def test_the_wheel_zooms_once_the_picture_has_the_focus(self):
        def turn():
            ActionChains(self.browser).scroll_from_origin(ScrollOrigin.from_element(self.timeline), 0, -200).perform()
        turn()
        self.assertEqual(self.ticks(), self.whole)
        self.timeline.click()
        turn()
        self.assertLess(self.span(), 0.6)

    def test_a_tooltip_names_what_is_under_the_pointer(self):
        size = self.timeline.size
        ActionChains(self.browser).move_to_element_with_offset(self.timeline, -size["width"] // 6,
                                                               10 - size["height"] // 2).perform()
        self.assertRegex(self.find(".tip").text, "^(eval|train), ")


class DefenseTest(PageTest):
    def test_a_score_with_a_recommendation(self):
        self.open("score", write_ring(self.tmp / "ring.csv"), "--runs", 25, "--max-slowdown", "10%",
                  "-d", "constant:rate=800Mbit", "-d", "jitter:max=10us", "-d", "pad")
        self.assertEqual(self.text("h1"), "Within the budget, use constant:rate=800Mbit")
        self.assert_drawn("Leakage against cost", "Before and after", "Leakage against time watched")
        self.assertEqual(len(self.texts("figure[aria-label='Leakage against cost'] .plot .line.blue")), 2)
        after = "figure[aria-label='Before and after'] .solid.green"
        flat = self.find(after).get_attribute("d")
        Select(self.find("select")).select_by_visible_text("jitter:max=10us")
        self.check()
        self.assertNotEqual(self.find(after).get_attribute("d"), flat)

    def test_a_score_without_one_and_a_deployed_defense(self):
        ring, after = write_ring(self.tmp / "ring.csv"), self.tmp / "after.ftap"
        self.open("score", ring, "--runs", 25, "-d", "jitter:max=10us", "--max-overhead", "1%", width=360)
        self.assertEqual(self.text("h1"), "No defense within the budget helps")
        self.open("score", ring, "--runs", 25, "-d", "constant:rate=800Mbit")
        self.assertIn("on the Pareto front", self.text("h1"))
        self.run_fabtap("defend", ring, "-d", "constant:rate=800Mbit", "-w", after)
        self.open("score", ring, "--defended", after)
        self.assertIn("The deployed defense hides", self.text("h1"))
        self.assert_drawn("Before and after")

    def test_leakage_of_runs_and_of_features(self):
        study, features = ["leakage", write_manifest(self.tmp), "--secret", "size"], self.tmp / "features.csv"
        self.open(*study, "-d", "none", "-d", "constant:rate=800Mbit", "--window", "500ms", width=360)
        self.assertRegex(self.text("h1"), "learns about [01]\\.\\d\\d of the 1.00 bits in “size”")
        self.assert_drawn("Leakage against cost", "Leakage against time watched", "Leakage against the observer",
                          "Before and after", "What gives it away")
        self.open(*study, "--brief", "--export-features", features)
        self.assertIn("leave out --brief", self.text())
        self.open("leakage", "--features", features, "--secret", "size")
        self.assert_drawn("What gives it away")

    def test_an_audit_leads_with_its_worst_finding(self):
        worst = self.json("audit", PHASES)["findings"][0]
        self.open("audit", PHASES)
        self.assertIn(worst["title"][1:], self.text(".lede"))
        self.assertIn(worst["remedy"], self.text(".finding"))
        self.assertIn("collectives of job 1", self.text("figure[aria-label=Channels]"))
        self.assert_drawn(*JOB_FIGURES)


if __name__ == "__main__":
    unittest.main()
