"""`fabtap reduce -i` on a veth pair."""
import random
import signal
import subprocess

import ftap
import harness
import reducing
import veth
import wire


class Live(veth.VethTest, reducing.ReducingTest):
    def setUp(self):
        super().setUp()
        self.frames, self.sent = wire.traffic(random.Random(1), 120)
        self.out = self.tmp / "tap.ftap"

    def packets_so_far(self):
        done = subprocess.run([harness.FABTAP, "flows", "--matrix", self.out], capture_output=True, text=True)
        return sum(int(line.split(",")[4]) for line in done.stdout.splitlines()[1:])

    def test_a_signal_ends_the_file_properly(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            reduce = self.listen("reduce", "-o", self.out, "--overwrite")
            self.send(self.frames)
            reduce.signal(number)
            self.assertIn(f"of {len(self.frames):,} packets", reduce.finish()[0])
            self.assertEqual(self.payload(self.out), self.sent)

    def test_what_was_written_opens_after_a_crash(self):
        reduce = self.listen("reduce", "-o", self.out, "--flush", "10ms")
        for first in range(0, len(self.frames), 200):
            self.send(self.frames[first:first + 200])
            veth.wait_until(lambda: self.packets_so_far() == min(first + 200, len(self.frames)))
        reduce.signal(signal.SIGKILL)
        reduce.finish(-signal.SIGKILL)
        self.assertGreater(len(ftap.parts(self.out.read_bytes())), 2)
        repaired = self.reduce(self.out, code=3)
        self.assertEqual(self.matrix(repaired), self.matrix(self.file(wire.pcap(wire.spaced(self.frames)))))
        self.assertEqual(self.json("flows", repaired)["capture"]["packets"], len(self.frames))

    def test_a_filter_a_count_and_a_key(self):
        key, sent = self.file(reducing.KEY), self.file(wire.pcap(wire.spaced(self.frames)))
        count = self.json("flows", sent, "-f", "udp")["capture"]["packets"]
        reduce = self.listen("reduce", "-o", self.out, "-f", "udp", "-c", count, "--anonymize", key)
        self.send(self.frames)
        reduce.finish()
        self.assertEqual(self.matrix(self.out), self.matrix(sent, "-f", "udp", "--anonymize", key))

    def test_an_earlier_recording_stays(self):
        self.out.write_text("precious")
        self.assertIn("--overwrite", self.launch("reduce", "-i", "tap0", "-o", self.out).finish(1)[1])
        self.launch("reduce", "-i", "absent0", "-o", self.out, "--overwrite").finish(1)
        self.assertEqual(self.out.read_text(), "precious")
