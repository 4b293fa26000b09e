"""No option that writes a file costs the user another, and no closed pipe costs the file."""
import os
import subprocess

import wire
from drawn import write_manifest
from harness import FABTAP, CommandTest
from rings import write_ring

SYNTH = "synth", "--model", "resnet-18", "--nodes", 2, "--steps", 1


class OutputTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.ring = write_ring(self.tmp / "ring.csv")

    def precious(self, name):
        (self.tmp / name).write_text("precious")
        return self.tmp / name

    def contents(self):
        return {path: path.read_bytes() for path in self.tmp.rglob("*") if path.is_file()}

    def assert_refused(self, *args, saying="--overwrite", code=1):
        before = self.contents()
        self.assertIn(saying, self.run_fabtap(*args, code=code)[1])
        self.assertEqual(self.contents(), before)

    def assert_replaces(self, path, *args):
        before = path.read_bytes()
        self.run_fabtap(*args)
        self.assertNotEqual(path.read_bytes(), before)

    def assert_needs_overwrite(self, path, *args, **how):
        self.assert_refused(*args, **how)
        self.assert_replaces(path, *args, "--overwrite")


class Replacing(OutputTest):
    def test_defend_replaces_only_a_trace_by_a_trace(self):
        defend = "defend", self.ring, "-d", "none", "-w"
        for name, options in ("a.pcap", []), ("a.txt", ["--format", "ftap"]), ("a.ftap", ["--format", "pcap"]):
            path = self.precious(name)
            self.assert_needs_overwrite(path, *defend, path, *options)
        self.assert_replaces(self.precious("b.ftap"), *defend, self.tmp / "b.ftap")
        self.assert_refused(*defend, self.ring, "--format", "ftap", "--overwrite", saying="is an input", code=2)

    def test_no_trace_is_replaced_by_an_empty_one(self):
        empty, capture, out = self.tmp / "empty.pcap", self.tmp / "one.pcap", self.tmp / "good.ftap"
        empty.write_bytes(wire.pcap([]))
        capture.write_bytes(wire.pcap(wire.spaced([wire.tcp(0, 500)])))
        for nothing in [empty], [capture, "-f", "udp"], [capture, "--from", "1h"]:
            self.run_fabtap("reduce", self.ring, "-o", out)
            self.assert_refused("defend", *nothing, "-d", "none", "-w", out, saying="no traffic")
            self.assert_needs_overwrite(out, "reduce", *nothing, "-o", out, saying="no traffic")
            out.unlink()
            self.run_fabtap("reduce", *nothing, "-o", out)
            self.assertEqual(self.json("flows", out)["capture"]["transfers"], 0)
        self.assertIn("no traffic", self.run_fabtap("reduce", empty, "--pieces", self.tmp / "pieces", "-o",
                                                    self.precious("good.ftap"), code=1)[1])

    def test_synth_replaces_only_its_own(self):
        for name in "a.csv", "b.ftap":
            path = self.precious(name)
            self.assert_needs_overwrite(path, *SYNTH, "-o", path)
            self.assert_replaces(path, *SYNTH, "-o", path, "--seed", 7)
        self.assert_refused(*SYNTH, "-o", self.precious("a.pcap"))  # a.truth.json is of another file
        self.assert_needs_overwrite(self.precious("c.truth.json"), *SYNTH, "-o", self.tmp / "c.csv")
        os.utime(self.tmp / "b.truth.json", (0, 0))
        self.assert_refused(*SYNTH, "-o", self.precious("b.ftap"))
        self.assert_refused(*SYNTH, "-o", self.tmp / "d.csv", "--truth", f"{self.tmp}/./d.csv", saying="different",
                            code=2)

    def test_an_export_replaces_only_an_earlier_one(self):
        leakage = "leakage", write_manifest(self.tmp), "--secret", "size", "--brief", "--export-features"
        self.assert_refused(*leakage, self.ring, saying="holds something else", code=2)
        self.run_fabtap(*leakage, self.tmp / "features.csv")
        self.assert_replaces(self.tmp / "features.csv", *leakage, self.tmp / "features.csv", "--window", "1s")

    def test_a_trace_for_perfetto_does_not_replace_the_profilers(self):
        self.assert_refused("analyze", self.ring, "--perfetto", self.precious("profile.json"),
                            saying="holds something else", code=2)

    def test_metrics_do_not_replace_a_file_in_a_replayed_directory(self):
        table = self.ring.rename(self.tmp / "ring.prom")
        self.assert_refused("watch", "-r", self.tmp, "--metrics", table, saying="an input", code=2)


class ClosedPipe(OutputTest):
    def test_the_files_are_still_written(self):
        leakage = "leakage", write_manifest(self.tmp), "--secret", "size", "--brief"
        unread, closed = os.pipe()
        os.close(unread)
        self.addCleanup(os.close, closed)
        for number, args in enumerate([("analyze", self.ring, "--html"), ("analyze", self.ring, "--perfetto"),
                                       ("audit", self.ring, "--html"), (*leakage, "--html"),
                                       (*leakage, "--export-features"),
                                       ("score", self.ring, "--defended", self.ring, "--html")]):
            with self.subTest(args):
                path, wanted = self.tmp / f"out{number}", self.tmp / f"wanted{number}"
                done = subprocess.run([FABTAP, *map(str, args), path], stdout=closed, stderr=subprocess.PIPE, text=True)
                self.assertEqual((done.returncode, done.stderr.count("Broken pipe")), (1, 1), done.stderr)
                self.run_fabtap(*args, wanted)
                self.assertEqual(path.read_bytes(), wanted.read_bytes())
