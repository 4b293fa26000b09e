"""Inputs that are easy to misread with confidence."""
import random
import unittest

import wire
from harness import ROOT, CommandTest

FOLDER = ROOT / "tests" / "fixtures" / "reports"


class Misreads(CommandTest):
    def jobs(self, name, *flags):
        return self.json("analyze", FOLDER / name, *flags)["jobs"]

    def test_federated_rounds_with_sampled_clients_are_one_job(self):
        job, = self.jobs("federated-sampled-clients.csv.zst", "--dtype", "fp32")
        self.assertEqual((job["parallelism"]["strategy"], len(job["hosts"])), ("parameter-server", 11))
        self.assert_near(job["cadence"]["period_s"], 13.0, 0.02)
        self.assert_near(job["model"]["parameters"], 4.2e6, 0.01)

    def test_federated_clients_are_no_egress(self):
        findings = self.json("audit", FOLDER / "federated-sampled-clients.csv.zst")["findings"]
        self.assertNotIn("bulk-egress", [finding["id"] for finding in findings])

    def test_chain_replication_is_not_training(self):
        job, = self.jobs("chain-replication.csv.zst")
        self.assertEqual(job["workload"], "unknown")
        self.assertIsNone(job["model"]["parameters"])

    def test_polls_slower_than_the_step_give_no_alias(self):
        job, = self.jobs("llama8b-pair-15s.csv.zst", "--dtype", "bf16", "--gpus-per-node", 8)
        self.assertIsNone(job["cadence"]["period_s"])
        self.assertIn("polled too slowly", job["cadence"]["period_reason"])
        self.assertIsNone(job["model"]["parameters"])

    def test_steps_that_double_in_length_are_all_found(self):
        job, = self.jobs("drift.ftap", "--dtype", "bf16")
        self.assertEqual((job["parallelism"]["variant"], len(job["steps"])), ("DDP", 200))
        for step, seconds in (job["steps"][1], 1.04), (job["steps"][-1], 2.06):
            self.assert_near(step["end_s"] - step["start_s"], seconds, 0.05)

    def test_hosts_that_are_found_several_times_are_no_rails_of_each_other(self):
        job, = self.jobs("pipeline-start.pcap.zst")
        self.assertEqual(len(job["hosts"]), 3)
        self.assertLess(max(job[part]["confidence"] for part in ("cadence", "parallelism", "model")), 0.8)

    def test_the_layers_of_a_job_seen_in_mid_run_are_not_its_steps(self):
        for end in "12s", "22s":
            job, = self.jobs("version1-long.ftap", "--from", "2s", "--to", end)
            self.assert_near(job["cadence"]["period_s"], 1.29, 0.02)

    def test_paced_packets_with_random_delays_have_no_steps(self):
        for seed in range(10):
            rng, cells = random.Random(seed), []
            for src, dst in (wire.A, wire.B), (wire.B, wire.A):
                frame, delay_us = wire.framed(wire.ip(src, dst, 17, wire.udp(51820, 51820, bytes(8972)))), 0
                for due_us in range(0, 6_000_000, 1200):
                    delay_us = 4000 - abs(4000 - abs(delay_us + rng.triangular(-1200, 1200)))
                    cells.append(wire.at(due_us + delay_us, frame, snap=42))
            (self.tmp / "cells.pcap").write_bytes(wire.pcap(sorted(cells)))
            job, = self.json("analyze", self.tmp / "cells.pcap")["jobs"]
            self.assertEqual(job["steps"], [], seed)


class Recorded(CommandTest):
    """Jobs from the testbed. The right values are those that each job logged."""

    def job(self, name):
        job, = self.json("analyze", FOLDER / name, "--dtype", "fp32", "--gpus-per-node", 1, "--rails", 1)["jobs"]
        return job

    def test_a_step_less_one_micro_batch_is_not_the_step(self):
        job = self.job("pipeline-even-pauses.ftap")
        self.assertEqual((len(job["steps"]), job["parallelism"]["micro_batches"]), (22, 6))
        self.assert_near(job["cadence"]["period_s"], 0.656, 0.03)
        self.assertNotIn("eval", [phase["phase"] for phase in job["phases"]])

    def test_the_gaps_between_frames_hide_no_layers(self):
        job = self.job("fsdp-pair-slow-link.ftap")
        self.assertEqual((job["parallelism"]["strategy"], job["parallelism"]["micro_batches"]), ("sharded-data", 4))
        self.assert_near(job["model"]["parameters"], 1221752, 0.01)

    def test_a_brief_pause_on_a_busy_host_still_ends_a_layer(self):
        for name, layers in ("fsdp-like-ddp", 4), ("fsdp-like-zero", 5):
            parallelism = self.job(f"../paced/{name}-500mbit.pcap.zst")["parallelism"]
            self.assertEqual((parallelism["variant"], parallelism["layers"]), ("FSDP", layers))

    def test_buckets_that_come_twice_are_reduced_and_then_gathered(self):
        job = self.job("zero2-pair.ftap")
        self.assertEqual(job["parallelism"]["strategy"], "sharded-data")
        self.assert_near(job["model"]["parameters"], 780576, 0.01)

    def test_the_interval_allows_for_padded_shards(self):
        model = self.job("hsdp-narrow.ftap")["model"]
        self.assertTrue(model["parameters_low"] <= 173200 <= model["parameters_high"], model)

    def test_a_straggler_stands_out_from_the_waits_of_other_steps(self):
        self.assertEqual([s["host"] for s in self.job("straggler-among-jitter.ftap")["stragglers"]], ["10.161.104.164"])


if __name__ == "__main__":
    unittest.main()
