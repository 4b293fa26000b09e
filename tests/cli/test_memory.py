"""--max-memory is a bound. Past it a trace loses short pauses, but no bytes, and no sure answer becomes wrong."""
import json
import os
import pathlib
import random
import subprocess
import unittest

import ftap
import harness
import reducing
import wire
from reading import payloads
from reducing import REAL

ROCE, TCP = REAL / "roce-ddp4.pcap.zst", REAL / "ddp4-phases.pcap.zst"
# As release 0.1.0 wrote it: 107,476 transfers in four blocks, of 60 steps of Llama 7B under DDP on 8 nodes.
RELEASED = harness.ROOT / "tests" / "fixtures" / "reports" / "version1-long.ftap"
HEADER = "start_s,end_s,src,dst,bytes\n"
SANITIZED = b"san_init" in pathlib.Path(harness.FABTAP).read_bytes()


def room(kib):
    """A limit that leaves this much for the input, beside the 48 MiB that any run may take."""
    return "--max-memory", f"{48 * 1024 + kib}KiB"


def conclusions(job):
    return (job["hosts"], len(job["steps"]), job["parallelism"]["strategy"], job["parallelism"]["dp"],
            job["model"]["parameters"], round(job["cadence"]["period_s"], 2))


class Coarsening(reducing.ReducingTest):
    def test_past_the_limit_bytes_and_conclusions_stay(self):
        fine, coarse = self.json("flows", ROCE), self.json("flows", ROCE, *room(600))
        self.assertEqual((fine["capture"]["coarsened"], coarse["capture"]["coarsened"]), (False, True))
        self.assertLess(coarse["capture"]["transfers"] * 80, 600 * 1024)
        self.assertEqual((coarse["matrix"], coarse["flows"]), (fine["matrix"], fine["flows"]))
        (job,), (rough,) = (self.json("analyze", ROCE, *more)["jobs"] for more in ([], room(200)))
        self.assertEqual(len(rough["hosts"]), 4)
        self.assert_near(rough["cadence"]["period_s"], job["cadence"]["period_s"], 0.02)

    def test_the_reports_say_so(self):
        for command in ("analyze", "flows"):
            self.assertIn("coarsened", self.run_fabtap(command, ROCE, "-q", *room(200))[0])
            self.assertNotIn("coarsened", "".join(self.run_fabtap(command, ROCE)))
        self.assertIn("lacks short", self.run_fabtap("flows", ROCE, "--transfers", "-", "-q", *room(200), code=3)[1])

    def test_a_table_is_coarsened_in_any_order(self):
        rows = [f"{n / 1000},{n / 1000},a,b,{n}\n" for n in range(1, 5001)]
        for order in (rows, rows[::-1], random.Random(1).sample(rows, len(rows))):
            report = self.read(HEADER + "".join(order), *room(70))
            self.assertLess(report["capture"]["transfers"], 500)
            self.assertEqual(payloads(report), {("a", "b"): 5000 * 5001 // 2})

    def test_two_coarsened_taps_still_count_each_byte_once(self):
        taps = [self.reduce(ROCE), self.reduce(ROCE, "-f", "host 10.77.0.11")]
        self.assertTrue(self.json("flows", *taps, *room(900))["capture"]["coarsened"])
        self.assertEqual(self.payload(*taps, *room(900)), self.payload(ROCE))

    def test_many_flows_on_a_link_do_not_drive_the_grain_up(self):
        frames = (wire.tcp(0, 999, ports=(n % 60000 + 1, 7 + n // 60000)) for n in range(20000))
        path = self.file(wire.pcap(wire.spaced(frames, 20)))
        _, notes = self.run_fabtap("analyze", path, *room(40), code=1)  # so little room cannot rule out a job
        self.assertRegex(notes, r"lost pauses under \d+ us")

    def test_a_coarsened_compact_trace_keeps_every_byte(self):
        fine, coarse = (self.json("analyze", TCP, *more) for more in ([], room(200)))
        self.assertLess(coarse["capture"]["transfers"], fine["capture"]["transfers"] * 0.8)
        self.assertEqual(*(report["jobs"][0]["cadence"]["step_bytes"] for report in (fine, coarse)))

    def test_a_compact_trace_gives_the_report_that_a_full_one_does(self):
        """A page needs the transfers, so its trace is not compact."""
        captures = [ROCE, TCP]
        for preset in ("noisy-fabric", "resnet-50-ddp"):
            captures.append(self.tmp / f"{preset}.pcap")
            self.run_fabtap("synth", "--preset", preset, "--steps", 2, "--set", "protection=esp", "-o", captures[-1])
        for capture in captures:
            report = self.json("analyze", capture)
            self.assertEqual(report, self.json("analyze", capture, "--html", self.tmp / "page.html"))
            self.assertEqual(report["capture"], self.json("flows", capture)["capture"])


class Honesty(reducing.ReducingTest):
    def test_an_excerpt_confirms_the_answer_about_a_coarsened_job(self):
        path = self.tmp / "long.ftap"
        self.run_fabtap("synth", "--preset", "llama-7b-ddp", "--nodes", 8, "--steps", 400, "-o", path)
        report = self.json("analyze", path, *room(32000))
        self.assertTrue(report["capture"]["coarsened"])
        (job,), (fine,) = report["jobs"], self.json("analyze", path)["jobs"]
        self.assertEqual(conclusions(job), conclusions(fine))
        self.assertGreater(job["parallelism"]["confidence"], 0.8)

    def test_no_limit_gives_a_sure_answer_that_is_wrong(self):
        for kib in (30, 40, 50, 60, 80, 120, 300, 1000):
            done = subprocess.run([harness.FABTAP, "analyze", RELEASED, "--json", *room(kib)], capture_output=True)
            if done.returncode:
                self.assertIn(b"--max-memory", done.stderr)
                continue
            job, = json.loads(done.stdout)["jobs"]
            self.assertEqual(job["workload"], "training")
            if job["cadence"]["confidence"] >= 0.5:
                self.assert_near(job["cadence"]["period_s"], 1.29, 0.02)
            if job["model"]["parameters"]:
                self.assert_near(job["model"]["parameters"], 6.74e9, 0.1)

    def test_short_steps_that_joining_hides_do_not_pass_for_one_long_step(self):
        path = self.tmp / "fast.ftap"
        self.run_fabtap("synth", "--model", "resnet-18", "-s", "plan=init" + ", train 300, idle 2s" * 30, "-o", path)
        job, = self.json("analyze", path, *room(6800))["jobs"]
        self.assertTrue(job["cadence"]["confidence"] < 0.5 or job["cadence"]["period_s"] < 0.01)

    def test_a_pipe_gives_no_excerpt_so_a_coarse_answer_is_unsure(self):
        job, = self.json("analyze", "-", *room(1000), stdin=RELEASED.read_bytes())["jobs"]
        self.assertLess(job["cadence"]["confidence"], 0.5)
        self.assertEqual((job["parallelism"]["strategy"], job["model"]["parameters"]), ("unknown", None))
        self.assertIn("--max-memory", job["parallelism"]["reason"])

    def test_a_coarsened_trace_is_not_scored(self):
        self.assertIn("--from and --to", self.run_fabtap("score", RELEASED, *room(4000), code=1)[1])

    def test_an_audit_does_not_pass_timing_that_it_cannot_see(self):
        fine, coarse = ({check["id"]: check["status"] for check in self.json("audit", RELEASED, *more)["checks"]}
                        for more in ([], room(600)))
        self.assertEqual((fine["covert-timing"], coarse["covert-timing"]), ("clean", "unknown"))


class Streaming(reducing.ReducingTest):
    """With little room a small input is streamed, and with the default it is simply stored. The two must agree."""

    def same(self, *args, kib, **how):
        streamed = self.json(*args, *room(kib), **how)
        self.assertFalse(streamed["capture"]["coarsened"])
        self.assertEqual(streamed, self.json(*args, **how))
        return streamed

    def test_a_file_of_the_first_release_opens_whole(self):
        report = self.same("analyze", RELEASED, kib=9000)
        self.assertEqual((report["capture"]["transfers"], report["capture"]["packets"]), (107476, 3140045902))
        self.assertEqual(sum(pair["wire_bytes"] for pair in self.json("flows", RELEASED)["matrix"]),
                         report["capture"]["wire_bytes"])

    def test_a_span_needs_only_its_own_memory(self):
        for span in (["--to", "8s"], ["--from", "30s", "--to", "38s"], ["--from", "70s"], ["--from", "1h"]):
            for command in ("analyze", "flows"):
                with self.subTest(span=span, command=command):
                    self.same(command, RELEASED, *span, kib=4000)

    def test_a_late_span_is_read_from_a_seek_point(self):
        path = self.file(b"").with_name("long.ftap")
        self.run_fabtap("synth", "--preset", "llama-7b-ddp", "--nodes", "8", "--steps", "500", "-o", path, "--quiet")
        blocks = list(ftap.blocks(path.read_bytes()))
        names = [name for name, _ in blocks]
        self.assertGreater(names.count("seek"), 1)
        plain = self.file(ftap.joined(block for block in blocks if block[0] != "seek"))
        # The first transfers lose their last columns, so this file is sound only to a reader that skips them.
        first = names.index("XFER")
        blocks[first] = "XFER", blocks[first][1][:-1000]
        spoilt = self.file(ftap.joined(blocks))
        duration_s = self.json("analyze", path)["capture"]["duration_s"]
        for share in (0.6, 0.9, 2):
            span = "--from", f"{share * duration_s:.0f}s", "--to", f"{(share + 0.2) * duration_s:.0f}s"
            for command in ("analyze", "flows", "audit"):
                with self.subTest(span=span, command=command):
                    self.assertTrue(self.json(command, spoilt, *span) == self.json(command, plain, *span))
        self.json("analyze", spoilt, "--to", "10s", code=3)

    def test_compact_rows_take_the_names_of_a_hosts_file(self):
        a, b, *_ = self.json("analyze", RELEASED)["jobs"][0]["hosts"]
        self.same("analyze", RELEASED, "--hosts", self.file(f"{a} twin\n{b} twin\n"), kib=9000)

    def test_a_cut_file_gives_what_came_before_the_cut(self):
        self.same("analyze", self.file(RELEASED.read_bytes()[:-9000]), kib=9000, code=3)

    def test_a_span_of_a_pipe(self):
        self.same("flows", "-", "--to", "8s", kib=5000, stdin=RELEASED.read_bytes())

    def test_a_span_of_a_table_in_any_order(self):
        rows = [f"{100 + n / 100},{100 + n / 100},a,b,{n}\n" for n in range(1, 20001)]
        span = ["--from", "50s", "--to", "60s"]
        for order in (rows, rows[::-1]):
            for chosen in (span, span[2:]):
                self.same("flows", self.file(HEADER + "".join(order)), *chosen, kib=1000)
        _, complaint = self.run_fabtap("flows", "-", *span, *room(1000), code=1,
                                       stdin=(HEADER + "".join(rows[::-1])).encode())
        self.assertIn("read it from a file", complaint)

    def test_a_span_of_taps_whose_clocks_differ(self):
        records = wire.spaced(wire.traffic(random.Random(2), 2500)[0], 3000)
        taps = self.reduce_each([records, reducing.later(records[::2], 5 * 10**9)])
        span = ["--from", "20s", "--to", "22s"]
        self.assertGreater(self.same("flows", *taps, *span, kib=4000)["capture"]["transfers"], 100)

    def test_reduce_copies_every_transfer_of_a_file_that_it_cannot_hold(self):
        inputs = [RELEASED, self.reduce(ROCE)]
        copy = self.reduce(*inputs, *room(500))
        self.assertEqual(self.json("flows", copy) | {"inputs": 0}, self.json("flows", *inputs) | {"inputs": 0})
        self.assertEqual(sorted(len(part.transfers) for part in ftap.parts(copy.read_bytes()))[-1], 107476)

    def test_reduce_counts_lost_detail_as_an_incomplete_result(self):
        report = self.json("reduce", TCP, "-o", self.tmp / "coarse.ftap", *room(2000), code=3)
        self.assertIn("coarsened", report["damage"][0])


class Bound(reducing.ReducingTest):
    def peak_mib(self, *args, code=0):
        child = subprocess.Popen([harness.FABTAP, *map(str, args)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        with child.stderr:
            self.complaint = child.stderr.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        self.assertEqual(child.returncode, code, self.complaint)
        return usage.ru_maxrss / 1024

    def test_a_limit_that_nothing_fits_in_is_refused(self):
        self.assertIn("--max-memory 49MiB", self.run_fabtap("flows", ROCE, "--max-memory", "1MiB", code=1)[1])

    def test_flows_that_cannot_be_joined_are_refused(self):
        capture = self.file(wire.pcap(wire.spaced(wire.tcp(0, 999, ports=(n, 7)) for n in range(1, 2001))))
        for path in (capture, self.reduce(capture)):
            self.assertIn("too many flows", self.run_fabtap("flows", path, *room(10), code=1)[1])

    @unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
    def test_every_command_stays_within_it(self):
        path = self.tmp / "long.ftap"
        self.run_fabtap("synth", "--preset", "llama-7b-ddp", "--steps", 30, "-s", "gpus_per_node=8", "-o", path)
        for command in (["analyze"], ["flows"], ["audit"], ["reduce", "-o", self.tmp / "copy.ftap"]):
            self.assertLess(self.peak_mib(*command, path, "--max-memory", "100MiB"), 100)

    @unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
    def test_what_no_estimate_foresaw_ends_with_advice(self):
        """A list of counters' readings is held whole."""
        path = self.tmp / "counters.csv"
        with path.open("w") as table:
            table.write("time_s,src,dst,bytes\n")
            table.writelines(f"{n},a,b,9\n" for n in range(2000000))
        self.peak_mib("flows", path, "--max-memory", "64MiB", code=1)
        self.assertIn("give a larger --max-memory", self.complaint)
