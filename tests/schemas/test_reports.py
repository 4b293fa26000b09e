"""Outputs of the commands that read or make traffic."""
import random

import port_tables
import profiles
import reducing
import slowing
import tensors
import wire
from outputs import FIXTURES, PIPELINE, REAL, STRAGGLING, OutputTest

PORTS = port_tables.table(port_tables.ring("abc", port_tables.Job(7.3))).encode()


def ring_that_signals():
    """One host adds 0.4% to its bytes in a random half of the steps."""
    rng, rows = random.Random(1), ["start_s,end_s,src,dst,bytes"]
    for step in range(60):
        start = step + rng.uniform(0.65, 0.7)
        sent = [rng.choice((50_000_000, 50_200_000))] + [50_000_000] * 3
        rows += [f"{start},{start + 0.2},h{host},h{(host + 1) % 4},{sent[host]}" for host in range(4)]
    return "\n".join(rows).encode()


class Reports(OutputTest):
    def test_analyze(self):
        for path in [*REAL.glob("*.pcap.zst"), *self.odd_inputs()]:
            self.check("analyze", path, "--explain")
        for keys in (dict(view="host", nodes=6), STRAGGLING,
                     dict(model="gpt-2", nodes=8, tp=2, pp=2, micro_batches=4), dict(scheme="gossip", nodes=4),
                     dict(model="gpt-2", tp=2, nodes=2, plan="serve 6"), dict(steps=1)):
            self.check("analyze", self.generate("job.csv", **keys), "--dtype", "fp32")
        self.check("analyze", self.file("cut.zst", PIPELINE.read_bytes()[:-9]), code=3)
        report = self.check("analyze", self.generate(steps=150, detail="message"), "--max-memory", "50MiB")
        self.assertTrue(report["capture"]["coarsened"])
        for name, fault in ("storm.pcap", "pfc-storm"), ("slow.csv", "tenant"):
            path = self.generate(name, model="mobilenet-v2", steps=16, fault=fault, fault_from=8)
            self.check("analyze", path, "--changed-at", "0s")
        self.check("analyze", self.file("slow-link.csv", slowing.ring(20, 20, slow_link=0.3).encode()))
        self.check("analyze", self.file("polled.csv", slowing.polled(slowing.ring(40, 40, compute=0.5), 0.2).encode()))
        self.check("analyze", self.file("ports.csv", PORTS))
        self.assert_every_field_was_seen("analyze")

    def test_flows(self):
        for path in [*FIXTURES.iterdir(), *self.odd_inputs(), REAL / "roce-ddp4.pcap.zst", PIPELINE, self.generate()]:
            self.check("flows", path)
        records = wire.spaced(wire.traffic(random.Random(1), messages=200)[0])
        later = [record._replace(time_ns=record.time_ns + 10**9) for record in records]
        self.check("flows", self.file("a", wire.pcap(records)), self.file("b", wire.pcap(later)))
        self.check("flows", self.tmp / "a", self.tmp / "b", "--anonymize", self.file("key", reducing.KEY.encode()))
        self.check("flows", self.file("set-back", wire.pcap(later[:500] + records[500:])))
        self.check("flows", self.file("c", wire.pcap(records, link=200)[:-9]), FIXTURES / "transfers.csv", code=3)
        self.check("flows", self.file("ports.csv", PORTS))
        self.assert_every_field_was_seen("flows")

    def test_audit(self):
        for path in [*REAL.glob("*.pcap.zst"), *self.odd_inputs(), FIXTURES / "tunnels.pcap"]:
            self.check("audit", path)
        self.check("audit", self.generate(**STRAGGLING))
        self.check("audit", self.generate("job.pcap", model="mobilenet-v2", steps=3, congestion_every="200ms",
                                          pfc="true", loss="0.1%"))
        self.check("audit", self.file("covert.csv", ring_that_signals()))
        self.assert_every_field_was_seen("audit")

    def test_gradients(self):
        for path in [*self.odd_inputs(), PIPELINE]:
            self.check("gradients", path)
        flipped = tensors.gradients(fault=tensors.scaled(-1))
        for job in (tensors.Gloo(4).train(flipped, alter=tensors.flip_a_bit(0)), tensors.Roce(4).train(flipped),
                    tensors.Server(2, "fp16").train(tensors.gradients(2))):
            self.check("gradients", self.file("job.pcap", wire.pcap(job.records[:-40])))
        self.assert_every_field_was_seen("gradients")

    def test_reduce(self):
        for path in [*self.odd_inputs(), self.generate()]:
            self.check("reduce", path, "-o", self.tmp / "small.ftap", "--overwrite")
        for _ in range(2):
            self.check("reduce", PIPELINE, FIXTURES / "traffic.pcap", "--pieces", self.tmp / "pieces", "-o",
                       self.tmp / "small.ftap", "--overwrite")
        self.check("reduce", "-", "-o", self.tmp / "piped.ftap", stdin=PIPELINE.read_bytes()[:-9], code=3)
        self.assert_every_field_was_seen("reduce")

    def test_synth(self):
        self.check("synth", "--list")
        for settings in (["--preset", "noisy-fabric"], ["--preset", "gpt-2-phases"], ["-s", "view=host"],
                         ["--nodes", 2, "-s", "tp=2", "-s", "plan=serve 2"], ["-s", "straggler=10%"],
                         ["-s", "fault=covert-gaps"], ["--from-profile", profiles.ddp().write(self.tmp / "p.json")]):
            self.check("synth", *settings, "-o", self.tmp / "job.ftap")
        self.assert_every_field_was_seen("synth")
