"""The `flows` report: labels, advice, its three forms, and real captures."""
import csv
import io
import random
import struct

import harness
import wire
from reading import ReadingTest, findings, payloads
from wire import A, B

REAL = harness.ROOT / "datasets" / "real"
NCCL_MAGIC = struct.pack("<Q", 0x564AB9F2FC4B9D6C)


def connection(*messages, port=41000):
    frames = [wire.tcp(0, 0, flags=wire.SYN, ports=(40000, port)),
              wire.tcp(0, 0, B, A, flags=wire.SYN | wire.ACK, ports=(port, 40000))]
    sequence = 1
    for message in messages:
        frames.append(wire.tcp(sequence, message, flags=wire.ACK | wire.PSH, ports=(40000, port)))
        sequence += len(message)
    return frames


class Labels(ReadingTest):
    def labels(self, frames, *keys, snap=160):
        found, = {tuple(flow[key] for key in keys) for flow in self.read_frames(frames, snap=snap)["flows"]}
        return found

    def test_ndpi_reads_truncated_packets_and_admits_a_guess(self):
        request = connection(b"GET / HTTP/1.1\r\nHost: example.com\r\nAccept: " + b"x" * 900 + b"\r\n\r\n")
        self.assertEqual(self.labels(request, "ndpi", "ndpi_guessed", "label"), ("HTTP", False, None))
        self.assertEqual(self.labels(connection(bytes(99), port=22), "ndpi", "ndpi_guessed", snap=54), ("SSH", True))

    def test_our_own_labels(self):
        gloo = [struct.pack("<6Q", 48, 2, 4 << 56, 0, 4096, 0)] * 8
        cases = [([NCCL_MAGIC + struct.pack("<I", 3)], "nccl"), ([b"anything", struct.pack("<I", 1)], "nccl"),
                 ([b"\0\xce\xf7\x85\x3c"], "torch-rendezvous"), (gloo, "gloo"), ([b"x" * 48] * 8, None),
                 ([b"anything", b"else"], None)]
        for messages, label in cases:
            self.assertEqual(self.labels(connection(*messages), "label"), (label,))
        self.assertEqual(self.labels(connection(*gloo), "label", "label_evidence", snap=54), ("gloo", "sizes"))
        chatter = [bytes(size) for size in range(40, 56)] * 10  # some have the size of Gloo's header by chance
        self.assertEqual(self.labels(connection(*chatter), "label", snap=54), (None,))
        self.assertEqual(self.labels([wire.roce(p) for p in wire.write(0, 5000)], "label"), ("rdma",))

    def test_set_up_without_rdma_is_explained(self):
        def explained(frames):
            return any("bypasses the kernel" in sentence for sentence in self.read_frames(frames)["advice"])
        set_up, bulk = connection(b"\0\xce\xf7\x85\x3c"), [bytes(60000)] * 20
        self.assertTrue(explained(set_up))
        self.assertTrue(explained(connection(NCCL_MAGIC, struct.pack("<I", 4), *bulk)))
        self.assertFalse(explained(set_up + [wire.roce(wire.bth(4, 0, 500))]))
        self.assertFalse(explained(connection(NCCL_MAGIC, struct.pack("<I", 3), *bulk)))
        self.assertFalse(explained(connection(b"SSH-2.0-", port=22)))

    def test_a_short_snapshot_is_explained(self):
        report = self.read_frames([wire.tcp(0, 500)], snap=40)
        self.assertEqual(report["quality"]["headers_cut"], 1)
        self.assertIn("snapshot length", report["advice"][0])


class Forms(ReadingTest):
    def rows(self, *args):
        return list(csv.DictReader(io.StringIO(self.run_fabtap("flows", *args)[0])))

    def test_text_json_and_csv_agree(self):
        path = self.file(wire.pcap(wire.spaced(wire.traffic(random.Random(1))[0])))
        report = self.json("flows", path)
        for option, key in (("--csv", "flows"), ("--matrix", "matrix")):
            rows = self.rows(path, option)
            self.assertEqual([(r["src"], r["dst"], float(r["end_s"]), int(r["payload_bytes"])) for r in rows],
                             [(r["src"], r["dst"], r["end_s"], r["payload_bytes"]) for r in report[key]])
        self.assertEqual(self.json("flows", path, "--top", "2")["flows"], report["flows"][:2])
        text = self.run_fabtap("flows", path, "--top", "3")[0]
        for words in (f"{report['capture']['packets']} packets", "2023-11-14 22:13:20 UTC", "largest 3 of 8 flows",
                      "No sign of duplicates", f"{report['flows'][0]['payload_bytes'] / 1000:.1f} kB"):
            self.assertIn(words, text)
        self.refuses(path, "--csv", "--json", saying=["--json"], code=2)

    def test_names_stay_text(self):
        path = self.file('start_s,end_s,src,dst,bytes\n0,1,"=SUM(A1)",\x1b[2J\u202eb,999\n')
        for options in ([], ["--csv"], ["--matrix"]):
            out = self.run_fabtap("flows", path, *options)[0]
            self.assertFalse({"\x1b", "\u202e"} & set(out))
        self.assertEqual(self.rows(path, "--csv")[0]["src"], "'=SUM(A1)")
        self.assertEqual(payloads(self.json("flows", path)), {("=SUM(A1)", "\x1b[2J\u202eb"): 999})
        self.assertNotIn("\x1b", self.run_fabtap("flows", self.tmp / "\x1b[2J", code=1)[1])


class Real(ReadingTest):
    def test_a_roce_ring_carries_the_same_bytes_on_each_link(self):
        report = self.json("flows", REAL / "roce-ddp4.pcap.zst")
        self.assertEqual(len({flow["payload_bytes"] for flow in report["flows"][:4]}), 1)
        self.assertEqual({flow["label"] for flow in report["flows"][:8]}, {"nccl"})
        self.assertNotIn("capture_missed", findings(report))

    def test_gloo_is_known_from_headers_alone_and_other_traffic_is_not_taken_for_it(self):
        self.assertEqual({f["label"] for f in self.json("flows", REAL / "fsdp4.pcap.zst")["flows"][:8]}, {"gloo"})
        self.assertEqual({f["label"] for f in self.json("flows", REAL / "no-training.pcap.zst")["flows"]}, {None})

    def test_a_ftap_is_an_input(self):
        path = harness.ROOT / "tests" / "fixtures" / "version1.ftap"
        report = self.json("flows", path)
        self.assertGreater(report["traffic"]["payload_bytes"], 0)
        self.assertEqual(sum(flow["payload_bytes"] for flow in report["flows"]), report["traffic"]["payload_bytes"])
        self.assertIn("incomplete", self.read(path.read_bytes()[:-3], code=3)["inputs"]["damage"][0])
