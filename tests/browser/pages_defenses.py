"""The pages of `score` and `leakage`."""
import math

from browsers import RIGHT
from drawn import document, write_manifest
from page_test import PHASES, PageTest, figure
from rings import write_ring

# For each name in a panel: its box, and the far end of the line that leads from it. All in the window's pixels.
NAMES = """
    const plot = document.querySelectorAll(arguments[0])[arguments[1]], {left, top} = plot.getBoundingClientRect();
    const dots = [...plot.querySelectorAll(".dot, .hollow")].map(node => {
        const {x, y, width, height} = node.getBBox();
        return [left + x + width / 2, top + y + height / 2];
    });
    const names = [...plot.querySelectorAll("text.halo")].map(node => {
        const line = node.previousSibling.matches(".leader") && node.previousSibling.getPointAtLength(0);
        const x = left + Number(node.getAttribute("x")), y = top + Number(node.getAttribute("y"));
        return {words: node.textContent, box: [x, y - 6, x + node.getComputedTextLength(), y + 6],
                tip: line && [left + line.x, top + line.y]};
    });
    return [dots, names];"""


def gap(box, point):
    return math.hypot(max(0, box[0] - point[0], point[0] - box[2]), max(0, box[1] - point[1], point[1] - box[3]))


def percent(share):
    return f"{math.floor(100 * share + 0.5):,}%"


class DefenseTest(PageTest):
    def test_a_score_with_a_recommendation(self):
        self.open("score", write_ring(self.tmp / "ring.csv"), "--runs", 25, "--max-slowdown", "10%",
                  "--link-rate", "1Gbit", "-d", "constant:rate=800Mbit", "-d", "jitter:max=10us", "-d", "pad")
        self.assertEqual(self.text("h1"), "Within the budget, use constant:rate=800Mbit")
        self.assert_drawn("Leakage against cost", "Before and after", "Leakage against time watched")
        self.assertEqual(len(self.texts("figure[aria-label='Leakage against cost'] .plot .line.blue")), 2)
        after = "figure[aria-label='Before and after'] .solid.green"
        flat = self.outline(after)
        self.choose("Before and after", "jitter:max=10us")
        self.assertNotEqual(self.outline(after), flat)

    def test_a_score_without_one_and_a_deployed_defense(self):
        ring, after = write_ring(self.tmp / "ring.csv"), self.tmp / "after.ftap"
        self.open("score", ring, "--runs", 25, "-d", "jitter:max=10us", "--max-overhead", "1%", width=360)
        self.assertEqual(self.text("h1"), "No defense within the budget helps")
        self.assertRegex(self.text(), "Alternative: constant.* --max-overhead ")
        self.open("score", ring, "--runs", 25, "-d", "constant:rate=800Mbit")
        self.assertIn("on the Pareto front", self.text("h1"))
        self.run_fabtap("defend", ring, "-d", "constant:rate=800Mbit", "-w", after)
        self.open("score", ring, "--defended", after)
        self.assertIn("The deployed defense hides", self.text("h1"))
        self.assert_drawn("Before and after")
        self.open("score", ring, "--defended", after, "--defended", ring)
        self.assertEqual(self.text("h1"), "1 of 2 deployed defenses hides the step time and size")
        self.assertEqual([row[0] for row in self.rows("Verdicts")], ["after.ftap", "ring.csv"])
        for capture in "ring.csv", "after.ftap":
            self.choose("Before and after", capture)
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


class ScoreTest(PageTest):
    def test_a_second_measurement_says_why_it_differs(self):
        ring = write_ring(self.tmp / "ring.csv")
        self.open("score", ring, "--runs", 25, "--max-slowdown", "10%", "-d", "constant:rate=800Mbit",
                  "--link-rate", "1Gbit")
        score = document(self.page)["score"]
        first, second = score["results"][1], score["recommended"]
        self.assertNotEqual((first["window"], first["run"]), (second["window"], second["run"]))
        self.assertIn(f"{second['window']['size_bits']:.2f} of 2.32 bits", self.text(".facts"))
        self.assertRegex(self.text(".facts + p"), "second measurement.*again on fresh runs.*the first, which gave "
                         f"{first['window']['size_bits']:.2f} bits of size.*"
                         f"{first['run']['step_time_bits']:.2f} of step time over the whole run")
        for row, told, words in zip(self.rows("Scoreboard")[1:], (first, second), ("first measured", "measured again"),
                                    strict=True):
            self.assertIn(words, row[0])
            self.assertEqual(row[6], "{step_time_bits:.2f}|at least {step_time_bits_low:.2f}"
                             .format(**told["window"]))

    def test_the_best_result_is_not_called_unchecked(self):
        self.open("score", PHASES, "--runs", 25, "--max-slowdown", "25%", "-d", "tamaraw:rate=304Mbit,round=32s",
                  "--link-rate", "2Gbit")
        self.assertEqual(document(self.page)["score"]["recommended"]["exposed"], [])
        self.assertEqual(self.rows("Scoreboard")[1][-1], "nothing found")
        self.assertIn("Nothing foundPeers, start and stop, and checkpoints were looked for", self.text(".facts"))

    def test_each_name_leads_to_its_own_dot(self):
        self.open("score", PHASES, "--runs", 25, "--max-slowdown", "25%", "--link-rate", "2Gbit")
        panels, best = figure("Leakage against cost", ".plot"), document(self.page)["score"]["recommended"]["defense"]
        for width, panel in (1200, 0), (1200, 1), (700, 0), (360, 1):
            self.show(width=width)
            self.script("document.querySelectorAll(arguments[0])[arguments[1]].scrollIntoView()", panels, panel)
            self.browser.settle()
            dots, names = self.script(NAMES, panels, panel)
            self.assertGreater(len(names), 5)
            self.assertEqual(len({name["words"] for name in names}), len(names))
            led_to = []
            for name in names:
                box = name["tip"] * 2 if name["tip"] else name["box"]
                own = min(dots, key=lambda dot: gap(box, dot))
                tip = self.tip_at(*own)
                here = [tip[0], *(tip[4][len("Also here: "):].replace(" and ", ", ").split(", ") if tip[4:] else [])]
                words = name["words"].split(" and ")[0]
                kind, *values = (best.split(":")[0] if words == "recommended" and best in here else words).split()
                self.assertTrue(any(spec.split(":")[0] == kind and all(f"={value}" in spec for value in values)
                                    for spec in here), (name, tip))
                if not tip[4:]:
                    self.assertNotIn(" more", name["words"])
                if not name["tip"]:
                    self.assertTrue(all(gap(box, dot) > 1.5 * gap(box, own) for dot in dots
                                        if math.dist(dot, own) > 12), name)
                led_to += here
            self.assertIn(best, led_to)

    def test_the_zoom_outlasts_a_change_of_defense(self):
        slow, fast = "constant:rate=100Mbit", "jitter:max=10us"
        self.open("score", write_ring(self.tmp / "ring.csv"), "--runs", 25, "-d", slow, "-d", fast)
        title = "Before and after"
        plot, span, ticks = figure(title, ".plot"), figure(title, "output"), figure(title, ".tick")
        self.choose(title, fast)
        short = self.texts(ticks)
        self.choose(title, slow)
        self.assertEqual(self.text(span), "")
        self.assertGreater(float(self.texts(ticks)[-1]), 1.4 * float(short[-1]))
        for keys in "+++", RIGHT * 40:  # the second goes past the end of the faster run
            self.press(plot, keys)
            zoomed = self.text(span), self.texts(ticks)
            self.assertTrue(zoomed[0])
            for defense in fast, slow:
                self.choose(title, defense)
                self.assertEqual((self.text(span), self.texts(ticks)), zoomed)


class LeakageTest(PageTest):
    def test_numeric_secrets_open_worlds_and_cotenants(self):
        rows = [f"{write_ring(self.tmp / f'{i}.csv', link_bytes=1e6 * (1 + i // 4), seed=i)},{1 + i // 4}"
                for i in range(16)]
        (self.tmp / "runs.csv").write_text("\n".join(["capture,size", *rows]))
        study = "leakage", self.tmp / "runs.csv", "--secret", "size", "--brief", "-d", "none", "-d", "pad"
        self.open(*study, "--numeric", "--observer", "cotenant:1ms", "--link-rate", "1Gbit")
        told = document(self.page)["leakage"]["results"][0]
        self.assertIn("times its own burst every 1", self.text(".lede"))
        self.assertEqual(self.rows("Results")[0][1], f"{told['bits']:.2f}|at least {told['bits_low']:.2f}")
        self.assertTrue(self.rows("Results")[0][7].startswith(percent(told["relative_error"])))
        self.open(*study, "--monitored", 2)
        told = document(self.page)["leakage"]["results"][0]
        self.assertIn(f"At a precision of {percent(told['precision'])}", self.text(".facts"))

    def test_overhead_has_its_range_wherever_it_stands(self):
        study = "leakage", write_manifest(self.tmp), "--secret", "size", "--brief", "--window", "400ms"
        self.open(*study, "-d", "none", "-d", "constant:rate=1600Mbit")
        told = document(self.page)["leakage"]["results"][1]
        value, low, high = (percent(told[f"bandwidth_overhead{end}"]) for end in ("", "_low", "_high"))
        self.assertNotEqual(low, high)
        words = f"{value} ({low} to {high})"
        self.assertIn(f"{words} in added bytes", self.text(".lede"))
        self.assertEqual(self.rows("Results")[1][5], f"{value}|{low} to {high}")
        self.assertEqual(self.rows("These points")[1][3], words)
        panel = figure("Leakage against cost", ".plot:last-child")
        self.scroll_to(panel)
        dot, whisker = (self.boxes(f"{panel} {mark}")[-1] for mark in (".dot", ".whisker"))
        self.assertIn(f"{words} added bytes", self.tip_at(dot["x"], dot["y"]))
        self.assertGreater(whisker["right"] - whisker["left"], 20)
        self.open(*study, "-d", "constant:rate=1600Mbit")
        self.assertIn(f"Added bytes{value}{low} to {high}", self.text(".facts"))
