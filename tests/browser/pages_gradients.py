"""The page of `gradients`."""
import tensors
import wire
from page_test import PHASES, PageTest


class GradientsTest(PageTest):
    def test_it_names_the_suspect_and_the_hop_and_draws_each_statistic(self):
        steps = tensors.gradients(5, steps=12, fault=tensors.scaled(-20), first_step=4)
        job = tensors.Gloo(5).train(steps, alter=tensors.flip_a_bit(3))
        (self.tmp / "job.pcap").write_bytes(wire.pcap(job.records[:-40]))
        self.open("gradients", self.tmp / "job.pcap")
        self.assertEqual(self.text("h1"), "10.0.1.11 is suspect, and data was altered at 10.0.1.13")
        self.assertIn("11 of 12", self.text(".facts"))
        self.assertIn("from step 4 on", self.text("figure[aria-label=Workers]"))
        self.assert_drawn("Norm", "Cosine", "Krum score")

    def test_a_suspect_in_the_last_of_many_jobs_is_shown(self):
        jobs = [tensors.Gloo(4, subnet=n, start_us=n) for n in range(1, 10)]
        for job in jobs:
            job.train(tensors.gradients(fault=tensors.scaled(-20) if job is jobs[-1] else None))
        (self.tmp / "jobs.pcap").write_bytes(wire.pcap(sorted(record for job in jobs for record in job.records)))
        self.open("gradients", self.tmp / "jobs.pcap")
        self.assertEqual(self.text("h1"), "10.0.9.11 is suspect")

    def test_a_capture_of_headers_says_what_to_do(self):
        self.open("gradients", PHASES)
        self.assertEqual(self.text("h1"), "No gradients could be read")
        self.assertIn("tcpdump -s 0", self.text(".lede"))
