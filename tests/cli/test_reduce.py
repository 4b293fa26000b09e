"""`fabtap reduce` on files."""
import collections
import os
import random
import struct
import subprocess

import ftap
import harness
import reducing
import wire
from reducing import REAL, later

FIXTURES = harness.ROOT / "tests" / "fixtures"


def without_inputs(report):
    return {name: value for name, value in report.items() if name != "inputs"}


def mark_hash(fields, ident):
    x = (fields + ident * 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return (x ^ x >> 31) % 2**32


class Reduce(reducing.ReducingTest):
    def setUp(self):
        super().setUp()
        self.records, self.sent = reducing.timed(random.Random(1))
        self.capture = self.file(wire.pcap(self.records), "in/a.pcap")

    def test_messages_of_1_mib_shrink_a_hundredfold(self):
        capture, = self.captures([reducing.messages_of_1_mib(random.Random(1), 60, 100e9)])
        reduced = self.reduce(capture)
        self.assertGreater(capture.stat().st_size / reduced.stat().st_size, 100)
        self.assertEqual(self.payload(reduced), {(wire.A, wire.B): 60 * 2**20})

    def test_every_command_reaches_the_same_conclusions(self):
        commands = [["analyze"], ["flows"], ["audit"], ["defend", "-d", "pad+jitter:max=2ms"]]
        for name, more in [("roce-ddp4", []), ("two-jobs-noise", []), ("pp4-1f1b", [["score", "-d", "pad"]])]:
            capture = REAL / f"{name}.pcap.zst"
            reduced = self.reduce(capture)
            for command in commands + more:
                with self.subTest(name=name, command=command[0]):
                    self.assertEqual(without_inputs(self.json(*command, reduced)),
                                     without_inputs(self.json(*command, capture)))

    def test_leakage_reads_reduced_runs(self):
        reports = []
        for prepare in (lambda capture: capture, self.reduce):
            rows = []
            for seed in range(8):
                capture, = self.captures([reducing.timed(random.Random(seed), 20 + 20 * (seed % 2))[0]])
                rows.append(f"{prepare(capture).name},{seed % 2}\n")
            manifest = self.file("capture,long\n" + "".join(rows))
            reports.append(self.json("leakage", manifest, "--secret", "long", "--brief")["results"])
        self.assertEqual(*reports)

    def test_two_taps_give_the_audit_and_the_analysis_of_one(self):
        capture = REAL / "roce-ddp4.pcap.zst"
        one_host = self.reduce(capture, "-f", "host 10.77.0.11")
        taps = [self.reduce(capture), one_host]
        self.assertEqual(self.json("analyze", *taps)["jobs"], self.json("analyze", capture)["jobs"])
        self.assertEqual(self.json("audit", *taps)["channels"], self.json("audit", capture)["channels"])

    def test_the_report(self):
        report = self.json("reduce", self.capture, "-o", self.tmp / "a.ftap")
        self.assertEqual(report["input"], {"origin": "recorded", "files": 1, "skipped": 0,
                                           "bytes": self.capture.stat().st_size, "packets": len(self.records)})
        self.assertEqual(report["output"], {"bytes": (self.tmp / "a.ftap").stat().st_size, "parts": 1,
                                            "transfers": self.json("flows", self.capture)["capture"]["transfers"]})
        self.assertIn("times smaller", self.run_fabtap("reduce", self.capture, "-o", self.tmp / "a.ftap")[0])

    def test_it_works_in_a_pipe_and_on_any_threads(self):
        piped = subprocess.run([harness.FABTAP, "reduce", "-", "-o", "-", "--threads", "1"], check=True,
                               input=self.capture.read_bytes(), capture_output=True).stdout
        self.assertEqual(piped, self.reduce(self.capture, "--threads", 3).read_bytes())

    def test_the_file_is_as_the_manual_says(self):
        part, = ftap.parts(self.reduce(self.capture).read_bytes())
        payload = collections.Counter()
        for t in part.transfers:
            payload[t.src, t.dst] += t.payload_bytes
        self.assertEqual(+payload, self.sent)
        self.assertEqual(sum(t.wire_bytes for t in part.transfers), sum(r.wire_bytes for r in self.records))
        self.assertEqual((part.transfers[0].start_ns, max(t.end_ns for t in part.transfers)),
                         (self.records[0].time_ns, self.records[-1].time_ns))
        flows = {(*(part.words[word] for word in row[:3]), row[6]) for row in part.tables["flow"]}
        self.assertLessEqual({("tcp", wire.A, wire.B, 40000 << 16 | 41000), ("rocev2", wire.B, wire.C, 17)}, flows)
        self.assertEqual({part.words[word]: value for word, value in part.tables["stat"]}["fates.flow.packets"],
                         len(self.records))

    def test_version_1_still_merges_with_the_captures_that_it_was_made_of(self):
        capture, key = FIXTURES / "inputs" / "traffic.pcap", self.file(reducing.KEY)
        for name, options in [("version1-taps.ftap", []), ("version1-anonymized.ftap", ["--anonymize", key])]:
            direct = self.matrix(capture, *options)
            self.assertEqual(self.matrix(FIXTURES / name), direct)
            self.assertEqual(self.matrix(FIXTURES / name, capture, *options), direct)
            old, new = (ftap.parts(path.read_bytes()) for path in (FIXTURES / name, self.reduce(capture, *options)))
            self.assertEqual(*({row[1] for part in parts for row in part.tables["mark"]} for parts in (old, new)))

    def test_every_kind_of_packet_keeps_its_version_1_mark(self):
        """Otherwise an old file and a new one of the same packets would add up."""
        body = bytes(range(1, 41))
        start, = struct.unpack_from(">Q", body)

        def over_ip(protocol, transport, ident=7):
            return wire.framed(wire.ip(wire.A, wire.B, protocol, transport, ident))

        cases = [(over_ip(17, wire.udp(5, 6, body)), 41, 7), (over_ip(17, wire.udp(5, 6, body), 0), start * 3 + 40, 0),
                 (over_ip(50, body), start, 7),
                 (over_ip(17, wire.udp(5, 1000, bytes([6, 1, 0, 1, 0, 0, 0, 9]) + body)), start, 7),
                 (over_ip(17, wire.udp(5, 51820, b"\4\0\0\0" + body[:8] + bytes(36))), 0x0807060504030201, 7),
                 (wire.ethernet(0x88E5, b"\x0c\0" + body), 0x01020304, 0)]
        rdma = {2: wire.bth(4, 9, 400), 4: wire.bth(0x0C, 9, 0, wire.reth(400)), 5: wire.bth(0x10, 9, 400, bytes(4)),
                6: wire.bth(0x14, 9, 0, bytes(28)), 8: wire.rdma_answer(9, 0x60), 9: wire.rdma_answer(9, 0x20),
                10: wire.bth(0x81, 9, 0, bytes(16))}
        cases += [(wire.roce(transport, ident=7), operation << 32 | 9, 7) for operation, transport in rdma.items()]
        for frame, fields, ident in cases:
            with self.subTest(frame=frame[:60].hex()):
                part, = ftap.parts(self.reduce_each([[wire.at(0, frame)]])[0].read_bytes())
                self.assertEqual([row[1] for row in part.tables["mark"]], [mark_hash(fields, ident)])

    def test_tables_add_up_and_a_copy_counts_once(self):
        tables = [self.reduce(self.file(f"start_s,end_s,src,dst,bytes\n1,2,a,b,{size}\n")) for size in (500, 700, 700)]
        self.assertEqual(self.payload(*tables), {("a", "b"): 1200})

    def test_names_and_spans_apply_to_a_ftap(self):
        hosts = self.file(f"one {wire.A} {wire.A6}\ntwo {wire.B} {wire.C}\n")
        taps = self.reduce_each([self.records, later(self.records, 10**10)])
        pause = next(r for r, before in zip(self.records[200:], self.records[199:]) if r.time_ns - before.time_ns > 1e6)
        start = f"{(pause.time_ns - self.records[0].time_ns) // 1000 - 100}us"
        for options in (["--hosts", hosts], ["--from", start], ["--to", start]):
            direct = self.matrix(self.capture, *options)
            self.assertEqual(self.matrix(*taps, *options), direct)
            self.assertEqual(self.matrix(self.reduce(*taps, *options)), direct)
        self.assertIsNone(self.json("flows", *taps, "--from", start)["capture"]["packets"])

    def test_no_input_is_overwritten(self):
        reduced, hosts = self.reduce(self.capture), self.file(f"{wire.A} one\n", "hosts.ftap")
        os.link(reduced, self.tmp / "in" / "linked")
        before = {path: path.read_bytes() for path in (self.capture, reduced, hosts)}
        for inputs, output in [([self.capture], self.capture), ([reduced], reduced), ([self.tmp / "in"], reduced),
                               ([self.capture, "--hosts", hosts], hosts)]:
            self.assertIn("is an input", self.run_fabtap("reduce", *inputs, "-o", output, "--overwrite", code=2)[1])
        with open(reduced) as stdin:
            done = subprocess.run([harness.FABTAP, "reduce", "-", "-o", reduced], stdin=stdin, capture_output=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("--overwrite", self.run_fabtap("reduce", reduced, "-o", self.capture, code=1)[1])
        self.assertEqual({path: path.read_bytes() for path in before}, before)

    def test_a_failed_run_loses_nothing(self):
        old = self.file("precious", "out/old.ftap")
        _, err = self.run_fabtap("reduce", self.capture, self.file("junk"), "-o", old, "--overwrite", code=1)
        self.assertIn("is not a pcap", err)
        no_room = subprocess.run(["sh", "-c", 'ulimit -f 1; exec "$@"', "-", harness.FABTAP, "reduce", self.capture,
                                  "-o", old, "--overwrite"], capture_output=True, text=True)
        self.assertIn(f"cannot write {old}: File too large", no_room.stderr)
        self.assertEqual((no_room.returncode, no_room.stdout), (1, ""), no_room.stderr)
        self.assertEqual((old.read_text(), list(old.parent.iterdir())), ("precious", [old]))

    def test_damage_is_told_and_remembered(self):
        reduced = self.reduce(self.file(self.capture.read_bytes()[:-7]), code=3)
        self.assertIn("cut short or damaged", self.run_fabtap("flows", reduced)[1])
        self.assertEqual(self.json("flows", reduced)["capture"]["packets"], len(self.records) - 1)

    def test_a_coarsened_trace_stays_known_as_one(self):
        capture = REAL / "ddp4-phases.pcap.zst"
        coarse = self.reduce(capture, "--max-memory", "50MiB", code=3)
        for inputs in ([coarse], [self.reduce(capture), "--max-memory", "50MiB"]):
            self.assertTrue(self.json("flows", *inputs)["capture"]["coarsened"])
            self.assertEqual(self.matrix(*inputs), self.matrix(capture))

    def test_a_capture_without_packets(self):
        self.assertEqual(self.json("flows", self.reduce(self.file(wire.pcap([]))))["capture"]["packets"], 0)

    def test_mistakes(self):
        out = ["-o", self.tmp / "a.ftap"]
        for args, words in [([self.capture], "needs -o"), (out, "needs an input"),
                            ([self.capture, "-o", "-", "--json"], "standard output"),
                            ([self.capture, *out, "--flush", "1s"], "go with -i"),
                            ([self.capture, *out, "-i", "none0"], "neither files"),
                            (["-", *out, "--pieces", self.tmp / "p"], "made of files")]:
            self.assertIn(words, self.run_fabtap("reduce", *args, code=2)[1])
