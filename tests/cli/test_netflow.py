"""Captures of IPFIX and NetFlow are recognised, and the commands that fabtap suggests convert them."""
import ipaddress
import random
import re
import shutil
import socket
import struct
import subprocess
import unittest

import wire
from reading import ReadingTest, payloads
from wire import A, B

START_MS = wire.EPOCH_NS // 10**6
ADDRESSES = ipaddress.ip_address(A).packed + ipaddress.ip_address(B).packed
BYTES = 5000


def a_set(number, body):
    return struct.pack(">HH", number, 4 + len(body)) + body


def template(*fields):
    return struct.pack(f">{2 + len(fields)}H", 256, len(fields) // 2, *fields)


def ipfix(i):
    """Each version exports one record: BYTES from A to B, in the 100 ms after 250 * i ms."""
    sets = a_set(2, template(8, 4, 12, 4, 1, 8, 152, 8, 153, 8)) if i == 0 else b""
    sets += a_set(256, ADDRESSES + struct.pack(">3Q", BYTES, START_MS + 250 * i, START_MS + 250 * i + 100))
    return struct.pack(">HH3I", 10, 16 + len(sets), START_MS // 1000 + 60, i, 1) + sets


def netflow9(i):
    sets = a_set(0, template(8, 4, 12, 4, 1, 4, 22, 4, 21, 4)) if i == 0 else b""
    sets += a_set(256, ADDRESSES + struct.pack(">3I", BYTES, 1000 + 250 * i, 1100 + 250 * i))
    return struct.pack(">HH4I", 9, 1 + (i == 0), 61000, START_MS // 1000 + 60, i, 1) + sets


def netflow5(i):
    record = ADDRESSES + struct.pack(">8x4I16x", 4, BYTES, 1000 + 250 * i, 1100 + 250 * i)
    return struct.pack(">HH4I4x", 5, 1, 61000, START_MS // 1000 + 60, 0, i) + record


def frames(payloads, port=2055):
    return [wire.outer(17, wire.udp(40000, port, payload)) for payload in payloads]


class Exports(ReadingTest):
    def capture(self, version, port=2055, snap=1500):
        return self.file(wire.pcap(wire.spaced(frames(map(version, range(20)), port), 250000, snap)))

    def test_analysis_refuses_every_version_on_any_port(self):
        for version in (ipfix, netflow9, netflow5):
            for port, snap in ((2055, 1500), (4739, 1500), (31000, 68)):
                out, err = self.run_fabtap("analyze", self.capture(version, port, snap), code=1)
                self.assertEqual(out, "")
                self.assertRegex(err, r"IPFIX or NetFlow.*nfdump -R .* >flows\.csv\n$")

    def test_flows_lists_the_exporter_and_says_what_it_sends(self):
        out, err = self.run_fabtap("flows", self.capture(ipfix))
        self.assertIn("192.0.2.1", out)
        self.assertIn("nfdump", err)

    def test_a_reduced_capture_is_refused_too(self):
        reduced = self.tmp / "exports.ftap"
        self.assertIn("nfdump", self.run_fabtap("reduce", self.capture(ipfix), "-o", reduced)[1])
        self.assertIn("nfdump", self.run_fabtap("analyze", reduced, code=1)[1])

    def test_other_traffic_beside_exports_is_analysed(self):
        for segments, noted in ((100, True), (1000, False)):
            traffic = frames(map(ipfix, range(20))) + [wire.tcp(1000 * i, 1000) for i in range(segments)]
            err = self.run_fabtap("analyze", self.file(wire.pcap(wire.spaced(traffic, 20000))))[1]
            self.assertEqual("nfdump" in err, noted)

    def test_a_version_number_alone_is_no_export(self):
        rng = random.Random(1)
        for version in (5, 9, 10):
            noise = [struct.pack(">H", version) + rng.randbytes(rng.randrange(200)) for _ in range(300)]
            self.assertEqual(self.run_fabtap("analyze", self.file(wire.pcap(wire.spaced(frames(noise)))))[1], "")

    def test_a_file_of_nfcapd(self):
        self.refuses(self.file(b"\x0c\xa5\x02\x00" + bytes(60)), saying=["nfcapd", "nfdump -r FILE"])

    @unittest.skipUnless(all(map(shutil.which, ("nfcapd", "nfdump", "tshark", "xxd"))), "needs nfdump, tshark and xxd")
    def test_the_suggested_commands_give_every_record(self):
        for version in (ipfix, netflow9, netflow5):
            capture, folder = self.capture(version), self.tmp / version.__name__
            folder.mkdir()
            commands = self.run_fabtap("analyze", capture, code=1)[1].split("run: ")[1]
            with socket.socket(type=socket.SOCK_DGRAM) as free:
                free.bind(("127.0.0.1", 0))
                commands = commands.replace(re.search(r"-p (\d+)", commands)[1], str(free.getsockname()[1]))
            subprocess.run(["bash", "-c", commands.replace("CAPTURE", str(capture))], cwd=folder, check=True,
                           capture_output=True, timeout=120)
            report = self.json("flows", folder / "flows.csv")
            self.assertEqual(payloads(report), {(A, B): 20 * BYTES})
            self.assertAlmostEqual(report["capture"]["start_unix_s"], START_MS / 1000, delta=0.002)
            self.assertAlmostEqual(report["capture"]["duration_s"], 19 * 0.25 + 0.1, delta=0.002)
