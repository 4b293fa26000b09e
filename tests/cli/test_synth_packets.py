"""Generated packets, as TShark and `fabtap flows` see them."""
import collections
import shutil
import subprocess
import unittest

from generated import SMALL, SynthTest

TRANSPORTS = ("roce", "infiniband", "sockets", "gloo")
BUSY = SMALL | {"plan": "init, train 2, eval 1, checkpoint, restart 1s, train 1", "link_rate": "1Gbit", "mtu": 4200,
                "background_hosts": 2, "background_rate": "5Mbit"}
FAULTS = {"loss": "2%", "congestion_every": "10ms", "congestion_lasts": "10ms"}

# 6,144 trained parameters in fp32 on three hosts, after a barrier: what the NCCL 2.20.5 captures in
# https://github.com/linlinw5/rdma_ib_tutorial (pcap/nccl) hold.
LIKE_THE_CAPTURES = {"model": "llama-7b", "layers": 1, "hidden": 1536, "lora_rank": 1, "scheme": "ddp", "nodes": 3,
                     "channels": 1, "mtu": 1500, "scalars": 0, "plan": "train 1", "algorithm": "ring",
                     "protocol": "simple"}


@unittest.skipUnless(shutil.which("tshark"), "needs tshark")
class Tshark(SynthTest):
    def fields(self, *names):
        command = ["tshark", "-r", self.tmp / "job.pcap", "-o", "ip.check_checksum:TRUE", "-T", "fields"]
        done = subprocess.run(command + [f"-e{name}" for name in names], capture_output=True, text=True, check=True)
        return [tuple(line.split("\t")) for line in done.stdout.splitlines()]

    def messages(self, job):
        """The lengths of the data writes on each link, by rank."""
        rank = {host: number for number, host in enumerate(job["hosts"])}
        links = collections.defaultdict(list)
        packets = self.fields("ip.src", "ip.dst", "infiniband.bth.opcode", "infiniband.reth.dmalen")
        for src, dst, opcode, length in packets:
            if opcode in ("6", "11"):
                links[rank[src], rank[dst]].append(int(length))
        return links

    def test_no_complaints(self):
        for transport in TRANSPORTS:
            with self.subTest(transport):
                self.generate("job.pcap", **BUSY, transport=transport)
                seen = self.fields("frame.time_delta", "frame.protocols", "_ws.expert", "_ws.malformed", "_ws.short")
                self.assertEqual({row[2:] for row in seen}, {("", "", "")})
                self.assertLessEqual({row[1].split(":")[-1] for row in seen}, {"tcp", "infiniband"})
                self.assertGreaterEqual(min(float(row[0]) for row in seen), 0)

    def test_faults_on_roce(self):
        self.generate("job.pcap", **SMALL | FAULTS, steps=2, link_rate="1Gbit", pfc=True)
        seen = self.fields("infiniband.bth.opcode", "frame.len", "infiniband.aeth.syndrome", "ip.dsfield.ecn",
                           "macc.opcode", "_ws.expert")
        self.assertIn(("129", "74", "", "2", "", ""), seen)  # CNP
        self.assertIn(("17", "62", "96", "2", "", ""), seen)  # NAK
        self.assertIn(("7", "4154", "", "3", "", ""), seen)  # marked data
        self.assertIn(("", "60", "", "", "0x0101", ""), seen)  # PFC

    def test_ring_equals_real_nccl(self):
        job = self.generate("job.pcap", **LIKE_THE_CAPTURES)
        self.assertEqual(self.messages(job), dict.fromkeys([(0, 1), (1, 2), (2, 0)], [8192, 0] * 4))
        packets = collections.Counter(self.fields("infiniband.bth.opcode", "frame.len"))
        each_link = {("6", "1098"): 4, ("7", "1082"): 24, ("9", "1086"): 4, ("11", "78"): 4, ("10", "138"): 8,
                     ("17", "62"): 16}
        self.assertEqual(packets, {kind: 3 * count for kind, count in each_link.items()})

    def test_barrier_equals_real_nccl(self):
        job = self.generate("job.pcap", **LIKE_THE_CAPTURES | {"plan": "init"})
        links = self.messages(job)
        self.assertEqual((links[0, 1], links[2, 0]), ([0, 0, 0, 0, 1, 0, 0, 0], [0, 0, 1, 0, 0, 0, 0, 0]))

    def test_tree_equals_real_nccl(self):
        job = self.generate("job.pcap", **LIKE_THE_CAPTURES | {"algorithm": "tree"})
        self.assertEqual(self.messages(job), dict.fromkeys([(1, 2), (2, 0), (0, 2), (2, 1)], [24576]))


class Flows(SynthTest):
    def test_packets_and_trace_agree(self):
        for transport in TRANSPORTS:
            for faults in ({}, FAULTS):
                with self.subTest(transport=transport, faults=faults):
                    matrices = []
                    for name in ("job.pcap", "job.ftap"):
                        self.generate(name, **BUSY | faults, transport=transport, detail="message")
                        rows = self.run_fabtap("flows", self.tmp / name, "--matrix")[0].splitlines()
                        matrices.append(sorted(row.split(",")[:2] + row.split(",")[4:] for row in rows))
                    self.assertEqual(*matrices)

    def test_the_size_limit_is_exact(self):
        for transport in TRANSPORTS:
            args = ["synth", "--preset", "gpt-2-gloo", "--steps", 1, "-s", f"transport={transport}", "-s", "loss=1%"]
            self.run_fabtap(*args, "-o", self.tmp / "a.pcap")
            size = (self.tmp / "a.pcap").stat().st_size
            self.run_fabtap(*args, "-o", self.tmp / "a.pcap", "--max-size", size)
            out, err = self.run_fabtap(*args, "-o", "-", "--format", "pcap", "--max-size", size - 1, code=1)
            self.assertEqual(out, "")
            self.assertIn("would outgrow", err)


if __name__ == "__main__":
    unittest.main()
