"""What `fabtap analyze` says beside its answer: rivals, the reduced part, unexplained bytes and capture loss."""
import random
import re
import unittest

import wire
from generated import SynthTest
from harness import ROOT
from rings import write_halves, write_ring

CLEAR = ROOT / "datasets" / "real" / "fsdp4.pcap.zst"


class Doubts(SynthTest):
    def report(self, *args):
        """The only job, and the text."""
        job, = self.json("analyze", *args)["jobs"]
        return job, self.run_fabtap("analyze", *args)[0]

    def test_a_clear_capture_has_none(self):
        job, text = self.report(CLEAR, "--dtype", "fp32")
        self.assertEqual(job["rivals"], [])
        self.assertEqual(job["model"]["reduced_parameters"], job["model"]["parameters"])
        self.assertNotRegex(text, "Also fits|Reduced|Unexplained|missed")

    def test_two_equal_bursts_fit_ddp_and_zero(self):
        job, text = self.report(write_halves(self.tmp / "halves.csv"))
        self.assertLessEqual({"data", "sharded-data"}, {a["strategy"] for a in [job["parallelism"], *job["rivals"]]})
        self.assertLess(job["parallelism"]["confidence"], 0.8)
        listed = re.findall(r"(?m)^(?:  Also fits| {11}) {4}(\S.*) \((\d+)%\)", text)
        self.assertEqual(listed, [(rival["scheme"], f"{100 * rival['weight']:.0f}") for rival in job["rivals"]])
        self.assertIn(f"Also fits    {listed[0][0]}", text)

    def test_the_trained_part_stands_beside_the_whole_model(self):
        self.generate("lora.ftap", model="llama-1b", lora_rank=8, transport="gloo")
        _, text = self.report(self.tmp / "lora.ftap", "--dtype", "fp32")
        self.assertRegex(text, r"Model size +1\.24 B parameters")
        self.assertRegex(text, r"Reduced +the gradients of 852 k parameters")

    def test_bytes_that_fit_no_scheme_are_reported(self):
        rng = random.Random(1)
        sizes = [rng.randrange(10**6, 10**8) for _ in range(4)]
        rows = [f"{i * i},{i * i + 0.1},{src},{dst},{size}\n"
                for i, size in enumerate(sizes) for src, dst in zip("abc", "bca")]
        (self.tmp / "odd.csv").write_text("start_s,end_s,src,dst,bytes\n" + "".join(rows))
        job, text = self.report(self.tmp / "odd.csv")
        self.assertEqual((job["workload"], job["unexplained_bytes"]), ("unknown", 3 * sum(sizes)))
        self.assertRegex(text, rf"Unexplained +{3 * sum(sizes) / 1e6:.0f} MB between these hosts")

    def test_other_traffic_between_a_jobs_hosts_is_not_counted_as_gradients(self):
        path, rng = write_ring(self.tmp / "ring.csv", steps=40, names="abcd"), random.Random(1)
        alone, _ = self.report(path, "--dtype", "fp32")
        self.assertEqual(alone["unexplained_bytes"], 0)
        with path.open("a") as file:
            for step in rng.sample(alone["steps"], 4):
                at_s = (step["start_s"] + step["end_s"]) / 2
                file.write(f"{at_s},{at_s + 0.001},a,c,{rng.randrange(9 * 10**6, 11 * 10**6)}\n")
        job, text = self.report(path, "--dtype", "fp32")
        self.assert_near(job["model"]["parameters"], alone["model"]["parameters"], 0.001)
        self.assert_near(job["unexplained_bytes"], 4 * 10**7, 0.1)
        self.assertIn("Unexplained", text)

    def test_what_the_capture_missed_is_said(self):
        """Each host sends 400 segments a step. The tap misses runs of 20 of them, a fifth in all."""
        rng, records, hosts = random.Random(1), [], (wire.A, wire.B, wire.C)
        missed = 0
        for src, dst in zip(hosts, hosts[1:] + hosts[:1]):
            for step in range(12):
                gaps = rng.sample(range(1, 19), 4)
                missed += len(gaps) * 20 * 1000
                records += [wire.at(2e5 * step + 20 * i, wire.tcp(1000 * (400 * step + i), 1000, src, dst))
                            for i in range(400) if i // 20 not in gaps]
        (self.tmp / "lossy.pcap").write_bytes(wire.pcap(sorted(records)))
        job, text = self.report(self.tmp / "lossy.pcap", "--dtype", "fp32")
        self.assertRegex(text, rf"The capture missed {missed / 1e6:.2f} MB, about (19|20)% of the traffic")
        self.assert_near(job["cadence"]["period_s"], 0.2, 0.01)
        self.assert_near(job["model"]["parameters"], 400 * 1000 / (2 * 2 / 3) / 4, 0.01)

    def test_two_packets_are_not_an_all_reduce(self):
        for size in 100, 1400, 8000:
            with self.subTest(size):
                frames = [wire.tcp(1, size), wire.tcp(1, size, wire.B, wire.A, ack=1 + size, ports=(41000, 40000))]
                (self.tmp / "two.pcap").write_bytes(wire.pcap(wire.spaced(frames)))
                self.assertEqual(self.json("analyze", self.tmp / "two.pcap")["jobs"], [])


if __name__ == "__main__":
    unittest.main()
