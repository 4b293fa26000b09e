"""`gradients`: from packets to each worker's norms, and a sentence where that cannot be done."""
import math
import random
import struct

import reducing
import wire
from gradient_test import GradientTest
from harness import ROOT
from tensors import Gloo, Roce, Server, flip_a_bit, gradients, pack, scaled, unpack

STEPS = gradients()
ROUNDING = {"fp32": 1e-4, "bf16": 5e-3, "fp16": 1e-3}


def data_packets(job, step):
    """The indexes of the step's packets that are as long as any."""
    longest = max(len(record.data) for record in job.records)
    starts = [0] + [i for i, (a, b) in enumerate(zip(job.records, job.records[1:]), 1) if b.time_ns - a.time_ns > 5e7]
    end = (starts + [len(job.records)])[step + 1]
    return [i for i in range(starts[step], end) if len(job.records[i].data) >= longest - 16]


def without(records, *indexes):
    return [record for i, record in enumerate(records) if i not in indexes]


def jobs():
    return [Gloo(4, mss=100), Server(4, mss=700), Roce(4), Roce(4, verb="send", slices=2)]


class Layouts(GradientTest):
    def test_gloo_rings_of_any_size_and_type(self):
        for workers, dtype, size in (2, "fp32", 601), (3, "bf16", 2000), (5, "fp16", 997), (8, "fp32", 100):
            with self.subTest(workers=workers, dtype=dtype):
                job = Gloo(workers, dtype).train(gradients(workers, size, 4))
                report = self.read(job.records)
                self.assert_norms(report, job, ROUNDING[dtype])
                self.assertEqual([report["jobs"][0][key] for key in ("layout", "dtype", "parameters", "buckets")],
                                 ["gloo-ring", dtype, size, 1])

    def test_headers_that_span_packets(self):
        job = Gloo(3, mss=31).train(gradients(3, 90, 3))
        self.assert_norms(self.read(job.records), job)

    def test_a_parameter_server_by_send_and_by_gather(self):
        for kind, buckets in (0, None), (1, None), (0, [400, 200]):
            job = Server(4).train(STEPS, buckets, kind=kind)
            report = self.read(job.records)
            self.assert_norms(report, job)
            self.assertEqual(report["jobs"][0]["server"], Server.SERVER)

    def test_rdma_rings(self):
        for workers, how in ((3, {}), (4, dict(verb="send")), (5, dict(slices=2, dtype="fp16")),
                             (4, dict(channels=2, slices=2)), (3, dict(slices=4, mtu=4096))):
            with self.subTest(workers=workers, **how):
                job = Roce(workers, **how).train(gradients(workers, 960, 4))
                report = self.read(job.records)
                self.assert_norms(report, job, ROUNDING[job.dtype])
                self.assertEqual([(job["layout"], job["parameters"]) for job in report["jobs"]], [("rdma-ring", 960)])

    def test_a_worker_that_adds_nothing_is_not_taken_for_the_gather(self):
        for job in Gloo(4), Roce(4), Roce(4, slices=2):
            self.assert_norms(self.read(job.train(gradients(fault=scaled(0))).records), job)

    def test_two_jobs_in_one_capture(self):
        first = Gloo(4).train(STEPS)
        for second in Gloo(3, "bf16", subnet=2, start_us=7), Roce(3, subnet=2, start_us=7):
            second.train(gradients(3, 900, 4, seed=2))
            report = self.read(sorted(first.records + second.records))
            self.assert_norms(report, first)
            self.assert_norms(report, second, ROUNDING[second.dtype])
            self.assertCountEqual([job["hosts"] for job in report["jobs"]], [first.hosts, second.hosts])

    def test_two_jobs_on_the_same_hosts(self):
        first, second = Gloo(4).train(STEPS), Gloo(4, port=50000, start_us=7).train(gradients(size=900, seed=2))
        report = self.read(sorted(first.records + second.records))
        for number, job in enumerate((first, second), 1):
            self.assert_norms({**report, "workers": [w for w in report["workers"] if w["job"] == number]}, job)

    def test_sketches_keep_to_their_stated_error(self):
        for job in Gloo(3, mss=60000), Server(3, "bf16", mss=60000):
            job.train(gradients(3, 36000, 2))
            report = self.read(job.records, "--sketch-memory", "64KiB")
            self.assertTrue(report["jobs"][0]["sketched"])
            self.assert_norms(report, job, 0.06)
            self.assertNotEqual(report, self.read(job.records, "--sketch-memory", "64KiB", "--seed", 1))
            self.assert_norms(self.read(job.records), job)


class Reassembly(GradientTest):
    def test_duplicates_retransmissions_and_reordering(self):
        for job in jobs():
            rng, records = random.Random(1), []
            for i, record in enumerate(job.train(STEPS).records):
                delays = rng.choice([[0]] * 6 + [[0, 1], [0, 3000], [75]]) if i > 30 else [0]
                records += [record._replace(time_ns=record.time_ns + 1000 * delay) for delay in delays]
            with self.subTest(type(job).__name__):
                self.assert_norms(self.read(sorted(records)), job)

    def test_a_retransmission_that_is_cut_anew(self):
        small, large = Gloo(4, mss=100).train(STEPS), Gloo(4, mss=170).train(STEPS)
        lost = data_packets(small, 2)[3]
        record = small.records[lost]
        again = [r._replace(time_ns=record.time_ns + 10**6) for r in large.records
                 if r.data[26:34] == record.data[26:34]
                 and abs(int.from_bytes(r.data[38:42], "big") - int.from_bytes(record.data[38:42], "big")) < 200]
        self.assert_norms(self.read(sorted(without(small.records, lost) + again)), small)

    def test_a_lost_packet_costs_its_step_alone(self):
        for job in jobs():
            job.train(STEPS)
            for lost in data_packets(job, 2)[:6]:
                with self.subTest(type(job).__name__, lost=lost):
                    report = self.read(without(job.records, lost))
                    self.assert_norms(report, job, unread=[2])
                    self.assertRegex(report["jobs"][0]["steps"][2]["reason"], "lacks some|only a part")

    def test_whole_steps_that_the_capture_lacks_are_counted(self):
        for job in Gloo(4), Roce(4), Server(4):
            job.train(gradients(steps=8), [350, 250])
            gap = range(data_packets(job, 3)[0], data_packets(job, 4)[-1])
            self.assert_norms(self.read(without(job.records, *gap)), job, unread=[3, 4])

    def test_a_capture_that_starts_and_ends_within_a_step(self):
        for job in Gloo(4, mss=100), Server(4, mss=700):
            job.train(STEPS)
            records = job.records[data_packets(job, 1)[4]:data_packets(job, 5)[7]]
            self.assert_norms(self.read(records), job, unread=[0, 4], steps=slice(1, 6))
        job = Roce(4).train(STEPS)
        report = self.read(job.records[data_packets(job, 1)[5]:data_packets(job, 5)[5]])
        self.assert_norms(report, job, steps=slice(2, 5))
        self.assertIn("cuts short", report["jobs"][0]["notes"][0])

    def test_pushes_on_either_side_of_a_hole_make_no_step(self):
        job, middles = Server(4), []
        for step in gradients(steps=8):
            job.train([[gradient[:400] for gradient in step]])
            middles.append(len(job.records))
            job.train([[gradient[400:] for gradient in step]], pause_us=0)
        job.norms = {host: list(map(math.hypot, parts[::2], parts[1::2])) for host, parts in job.norms.items()}
        self.assert_norms(self.read(without(job.records, *range(middles[3], middles[4]))), job, unread=[3, 4])

    def test_a_gap_of_over_half_the_sequence_space(self):
        for job in Gloo(4), Server(4):
            job.train(STEPS[:3])
            job.sequences = {link: sequence + (3 << 30) for link, sequence in job.sequences.items()}
            for worker in self.read(job.train(STEPS[3:]).records)["workers"]:
                norms = [norm for norm in worker["norms"] if norm is not None]
                self.assertEqual(len(norms), 6)
                for norm, truth in zip(norms, job.norms[worker["host"]]):
                    self.assert_near(norm, truth, 1e-4)

    def test_a_step_that_one_channel_lacks_has_no_norms(self):
        job = Roce(4, channels=2).train(gradients(size=960))
        for queue_pair in 17, 18:
            own = [i for i, record in enumerate(job.records) if record.data[49] == queue_pair]
            for lost, step in (own[0], 0), (own[100], 2), (own[-1], 5):
                with self.subTest(queue_pair=queue_pair, step=step):
                    report = self.read(without(job.records, lost))
                    self.assertEqual(len(report["jobs"]), 1)
                    self.assert_norms(report, job, unread=[step])

    def test_rotated_files_and_one_file_for_each_port(self):
        for job in jobs():
            records = job.train(STEPS).records
            third = len(records) // 3
            files = [self.write(records[i * third:(i + 1) * third + 3 * (i == 2)], f"part{i}") for i in range(3)]
            self.assert_norms(self.json("gradients", *files), job)
            ports = [self.write([r for r in records if last in (r.data[29], r.data[33])], f"port{last}")
                     for last in range(10, 14)]
            self.assert_norms(self.json("gradients", *ports), job)

    def test_a_mirror_in_a_tunnel(self):
        job = Gloo(4).train(STEPS)
        self.assert_norms(self.read(wire.spaced([wire.vxlan(r.data, 7) for r in job.records], snap=None)), job)


class Steps(GradientTest):
    def assert_buckets(self, job, count, records=None, *options, **how):
        report = self.read(records or job.records, *options)
        self.assert_norms(report, job, **how)
        self.assertEqual(report["jobs"][0]["buckets"], count)

    def test_buckets_of_any_sizes(self):
        for buckets in [100, 200, 300], [150] * 4, [100] * 5 + [90, 10], [250, 50, 250, 50]:
            for job in Gloo(4), Roce(4):
                if 10 not in buckets or isinstance(job, Gloo):
                    with self.subTest(type(job).__name__, buckets=buckets):
                        self.assert_buckets(job.train(STEPS, buckets), len(buckets))

    def test_equal_buckets_are_told_apart_by_their_magnitudes_alone(self):
        self.assert_buckets(Gloo(4).train(STEPS, [200] * 3, pause_us=0), 3)

    def test_equal_buckets_are_told_apart_by_their_pauses_alone(self):
        steps = [gradients(steps=1, seed=seed)[0] for seed in range(6)]
        self.assert_buckets(Gloo(4).train(steps, [200] * 3), 3)

    def test_a_pause_every_few_steps_joins_none(self):
        job = Gloo(4)
        for i, step in enumerate(gradients(steps=9)):
            job.train([step], pause_us=1000 if i % 3 else 10**6)
        self.assert_buckets(job, 1)

    def test_ddp_arranges_its_buckets_anew_after_the_first_step(self):
        for first in None, [450, 150]:
            self.assert_buckets(Gloo(4).train(STEPS[:1], first).train(STEPS[1:], [100, 300, 200], pause_us=0), 3)

    def test_a_late_capture_finds_the_first_bucket_by_the_pause(self):
        for buckets in [100, 200, 300], [200] * 3:
            job = Gloo(4).train(STEPS, buckets)
            late = job.records[data_packets(job, 0)[-1] - 60:]
            self.assert_buckets(job, 3, late, unread=[0])

    def test_losses_metrics_and_counts_are_no_part_of_the_gradient(self):
        job = Gloo(4, "fp32")
        for i, step in enumerate(gradients(steps=8)):
            job.train([step])
            job.reduce([[2.3, 0.9]] * 4)
            job.reduce([unpack(struct.pack("<40I", *[1] * 40), "fp32")] * 4)
            if i % 4 == 1:
                job.reduce([gradient[:100] for gradient in step])
        self.assert_buckets(job, 1)

    def test_a_capture_too_short_for_the_buckets_to_repeat(self):
        job = Gloo(4).train(STEPS[:1]).train(STEPS[1:2], [100, 200, 200, 100])
        self.assert_buckets(job, 4)
        self.assert_unread(self.read(Gloo(4).train(STEPS[:1], [150, 100, 100, 250]).records), "where a step ends")

    def test_the_equal_buckets_of_a_step_or_two_are_not_taken_for_steps(self):
        records = Gloo(4).train(gradients(size=1500, steps=3), [60, *[200] * 7, 40]).records
        for first, end in (0.05, 0.3), (0.2, 0.6), (0.1, 0.7):
            cut = records[int(first * len(records)):int(end * len(records))]
            self.assert_unread(self.read(cut), "where a step ends")
        self.assert_unread(self.read(Gloo(4).train(STEPS[:1], [200] * 3).records), "where a step ends")

    def test_a_part_of_a_step_is_not_taken_for_the_cycle(self):
        job = Gloo(4).train(STEPS[:4], [90, 200, 200, 110])
        for first in range(1, 5):
            for count in range(6, 12):
                records = job.records[len(job.records) * first // 16:len(job.records) * (first + count) // 16]
                with self.subTest(first=first, count=count):
                    self.assertIn([job["parameters"] for job in self.read(records)["jobs"]], ([], [600]))

    def test_tensors_without_features_repeat_by_their_size(self):
        rng = random.Random(1)
        self.assert_buckets(Gloo(4).train([[[rng.gauss(0, 0.01) for _ in range(600)]] * 4 for _ in range(5)]), 1)

    def test_one_step_needs_its_buckets_given(self):
        job = Gloo(4).train(STEPS[:1], [400, 200])
        self.assert_unread(self.read(job.records), "where a step ends", "--buckets")
        self.assert_buckets(job, 2, None, "--buckets", 2)


class Tampering(GradientTest):
    def test_it_is_placed_on_its_hop_and_blames_no_gradient(self):
        for job in Gloo(3), Gloo(5), Roce(3), Roce(5, slices=2):
            steps = gradients(len(job.hosts))
            report = self.read(job.train(steps[:2]).train(steps[2:], alter=flip_a_bit(1)).records)
            self.assert_norms(report, job)
            self.assertEqual([[hop[key] for key in ("from", "at", "to", "first_step")]
                              for hop in report["jobs"][0]["tampering"]], [[*job.hosts[2::-1], 2]])
            self.assertEqual(self.suspects(report), {})

    def test_from_the_first_step_over_rdma(self):
        job = Roce(4).train(STEPS, alter=flip_a_bit(3))
        hop, = self.read(job.records)["jobs"][0]["tampering"]
        self.assertEqual((hop["at"], hop["altered"], hop["passed_on"]), (job.hosts[3], 12, 12))

    def test_fail_on(self):
        clean, altered = self.write(Gloo(4).train(STEPS).records), Gloo(4).train(STEPS, alter=flip_a_bit(0))
        altered = self.write(altered.records, "altered")
        faulty = self.write(Gloo(4).train(gradients(fault=scaled(-1))).records, "faulty")
        pair = self.write(Gloo(2).train(gradients(2)).records, "pair")
        job = Gloo(4).train(STEPS)
        holed = self.write(without(job.records, data_packets(job, 3)[0]), "holed")
        cut = self.write(job.records[20:-20], "cut")
        for path, codes in ((clean, (0, 0, 0)), (altered, (0, 4, 4)), (faulty, (4, 0, 4)), (pair, (5, 5, 5)),
                            (holed, (5, 5, 5)), (cut, (0, 0, 0)), (self.write([], "empty"), (5, 5, 5))):
            self.run_fabtap("gradients", path)
            for what, code in zip(("suspect", "tampering", "any"), codes):
                self.run_fabtap("gradients", path, "--fail-on", what, code=code)


class Refusals(GradientTest):
    def test_headers_only(self):
        for job in Gloo(4), Roce(4), Server(4):
            records = job.train(gradients(size=2000, steps=3)).records
            for snap in 54, 102, 160:
                self.assert_unread(self.read([r._replace(data=r.data[:snap]) for r in records]), "headers", "-s 0")
        self.assert_unread(self.json("gradients", ROOT / "datasets/real/ddp4-phases.pcap.zst"), "headers")

    def test_encrypted(self):
        rng = random.Random(1)
        tls = [wire.tcp(1005 * i, b"\x17\3\3\3\xe8" + rng.randbytes(1000)) for i in range(50)]
        esp = [wire.framed(wire.ip(wire.A, wire.B, 50, struct.pack(">II", 7, i) + rng.randbytes(1000)))
               for i in range(50)]
        for frames in tls, esp:
            self.assert_unread(self.read(wire.spaced(frames, snap=None)), "encrypted")

    def test_a_table(self):
        self.assert_unread(self.json("gradients", ROOT / "tests/fixtures/inputs/transfers.csv"), "no packets")

    def test_a_wrong_type_gives_no_numbers(self):
        for dtype in ROUNDING:
            job = Gloo(4, dtype).train(gradients(size=2000, steps=3))
            for given in ROUNDING:
                report = self.read(job.records, "--dtype", given)
                if given == dtype:
                    self.assert_norms(report, job, ROUNDING[dtype])
                else:
                    self.assert_unread(report, f"of {dtype}, not of {given}")

    def test_tensors_of_other_types(self):
        rng = random.Random(1)
        for make in (lambda g: struct.pack(f"<{len(g)}d", *g), lambda g: rng.randbytes(4 * len(g)),
                     lambda g: struct.pack(f"<{len(g)}i", *(int(1e5 * x) for x in g)),
                     lambda g: pack([1000 * x for x in g], "fp16")[1::2]):
            job = Server(3)
            for step in gradients(3, 2000, 3):
                for host, gradient in zip(job.hosts, step):
                    job.send(host, job.SERVER, make(gradient))
                for host in job.hosts:
                    job.send(job.SERVER, host, pack(step[0], "fp32"))
            with self.subTest(make([0.001])):
                self.assert_unread(self.read(job.records), "not fp32, bf16 or fp16")

    def test_a_ring_that_lacks_a_link(self):
        for job in Gloo(4), Roce(4):
            self.assert_unread(self.read([r for r in job.train(STEPS).records if r.data[29] != 10]), "every")

    def test_a_channel_that_lacks_a_link(self):
        records = Roce(4, channels=2).train(gradients(size=960)).records
        self.assert_unread(self.read([r for r in records if (r.data[49], r.data[29]) != (18, 10)]), "more queue pairs")

    def test_a_small_ring_that_lacks_a_link_beside_a_large_job(self):
        large = Gloo(4).train(gradients(size=6000, steps=3))
        small = Gloo(3, subnet=2, start_us=7).train(gradients(3, steps=3))
        report = self.read(sorted(large.records + [r for r in small.records if r.data[29] != 10]))
        self.assert_norms(report, large)
        self.assertIn("only a part of the messages", report["unread"][0])

    def test_a_worker_whose_pushes_were_not_mirrored(self):
        records = Server(4).train(STEPS).records
        self.assertEqual(self.read(records)["unread"], [])
        sentence, = self.read([r for r in records if r.data[29] != 11])["unread"]
        self.assertIn("10.0.1.11 hears from the server", sentence)

    def test_more_reductions_than_the_memory_limit_holds(self):
        path = self.write(Server(8).train(gradients(8, 64, 1) * 150).records)
        self.assertIn("larger --max-memory", self.run_fabtap("gradients", path, "--max-memory", "50MiB", code=1)[1])
        self.run_fabtap("gradients", path, "--max-memory", "60MiB")

    def test_two_ranks_on_one_host(self):
        for ranks in 4, 6:
            job = Gloo(ranks)
            job.hosts = [job.hosts[rank // 2] for rank in range(ranks)]
            self.assert_unread(self.read(job.train(gradients(ranks)).records), "one rank to an address")

    def test_a_reduce_scatter_and_a_gather_of_weights_are_no_all_reduce(self):
        rng = random.Random(1)
        for other in (lambda data: pack([rng.gauss(0, 0.05) for _ in range(len(data) // 4)], "fp32"),
                      lambda data: pack([x / 4 for x in unpack(data, "fp32")], "fp32")):
            self.assert_unread(self.read(Roce(4).train(STEPS, gathered=other).records), "not the sum")

    def test_a_host_that_answers_each_peer_differently_is_no_server(self):
        self.assert_unread(self.read(Server(3).train(gradients(3), same_weights=False).records), "same weights")


class Privacy(GradientTest):
    def test_a_tiny_tensor_gets_no_statistics(self):
        self.assert_unread(self.read(Gloo(3).train(gradients(3, 40)).records, "--dtype", "fp32"), "under 64")

    def test_no_output_depends_on_where_a_value_is_or_on_its_sign(self):
        """So no output can hold a value."""
        order = random.Random(1).sample(range(600), 600)
        moved = [[[-gradient[i] for i in order] for gradient in step] for step in STEPS]
        outputs = []
        for steps in STEPS, moved:
            path, page = self.write(Server(4).train(steps).records), self.tmp / "page.html"
            outputs.append([self.run_fabtap("gradients", path, "--html", page)[0], page.read_text(),
                            self.json("gradients", path)])
        self.assertEqual(*outputs)

    def test_names_and_pseudonyms(self):
        path = self.write(Gloo(4).train(gradients(fault=scaled(-1)), alter=flip_a_bit(1)).records)
        (self.tmp / "hosts").write_text("10.0.1.11 gpu7\n")
        (self.tmp / "key").write_text(reducing.KEY)
        self.assertEqual(list(self.suspects(self.json("gradients", path, "--hosts", self.tmp / "hosts"))), ["gpu7"])
        hidden = self.run_fabtap("gradients", path, "--json", "--hosts", self.tmp / "hosts",
                                 "--anonymize", self.tmp / "key")
        self.assertNotRegex(hidden[0], r"10\.0\.1|gpu7")
