"""Outputs of the commands that follow a source."""
import json

import slowing
import veth
import wire
from outputs import PIPELINE, STRAGGLING, OutputTest


class Replayed(OutputTest):
    def test_watch(self):
        for path in [PIPELINE, *self.odd_inputs()]:
            self.check("watch", "-r", path)
        self.check("watch", "-r", self.generate(**STRAGGLING, plan="train 40, idle 30min, train 2"))
        for _ in range(2):
            self.check("watch", "-r", self.file("slow.csv", slowing.ring(100, 60, slow_link=0.3).encode()),
                       "--state", self.tmp / "state")
        self.assert_every_field_was_seen("watch")


class OnAnInterface(veth.VethTest, OutputTest):
    def three_packets(self, command, *args):
        process = self.listen(command, "-c", 3, "--json", *args)
        self.send([wire.tcp(1000 * i, 1000) for i in range(3)])
        return process.finish()[0]

    def test_capture(self):
        self.hold("capture", json.loads(self.three_packets("capture", "-w", self.tmp / "tap.pcap")))
        self.hold("capture", json.loads(self.launch("capture", "--list-interfaces", "--json").finish()[0]))
        self.assert_every_field_was_seen("capture")

    def test_reduce(self):
        self.hold("reduce", json.loads(self.three_packets("reduce", "-o", self.tmp / "tap.ftap")))

    def test_watch(self):
        self.hold("watch", *map(json.loads, self.three_packets("watch").splitlines()))
