"""Reducing pieces and merging them agrees with reading all their packets at once, however the traffic was split."""
import ipaddress
import random

import reading
import reducing
import wire
from reducing import cut, later, timed
from wire import A, B, C, A6, B6

SEEDS = range(3)
TIMES = ("start_s", "end_s")


def seen_at(host, records):
    return [r for r in records if ipaddress.ip_address(host).packed in r.data[22:54]]


def with_repeats(rng, records):
    """Now and then a sender goes back some packets, under new IP identifiers. IPv6 has none, so it is left alone."""
    out = []
    for i, record in enumerate(records):
        out.append(record)
        if rng.random() < 0.04:
            again = [r for r in records[max(0, i - 12):i + 1] if r.data[14] == 0x45]
            out += [r._replace(time_ns=record.time_ns + k + 1, data=r.data[:18] + rng.randbytes(2) + r.data[20:])
                    for k, r in enumerate(again)]
    return out


class Merging(reducing.ReducingTest):
    def each_seed(self):
        for seed in SEEDS:
            rng = random.Random(seed)
            yield rng, *timed(rng)

    def test_cuts_in_time_change_nothing(self):
        for rng, records, sent in self.each_seed():
            whole, = self.captures([records])
            pieces = self.reduce_each(cut(rng, records, 6))
            self.assertEqual(self.payload(*pieces), sent)
            self.assertEqual(self.matrix(*pieces, columns=TIMES), self.matrix(whole, columns=TIMES))
            merged, direct = self.json("flows", *pieces), self.json("flows", whole)
            for section in ("capture", "traffic", "packets", "quality", "matrix"):
                self.assertEqual(merged[section], direct[section])

    def test_what_is_sent_again_across_a_cut_counts_once(self):
        for rng, records, sent in self.each_seed():
            records = with_repeats(rng, records)
            repeats = [i for i in range(1, len(records)) if records[i].time_ns - records[i - 1].time_ns == 1]
            edges = [0, *sorted(rng.sample(repeats, 5)), len(records)]
            captures = self.captures(records[first:end] for first, end in zip(edges, edges[1:]))
            merged, direct = self.matrix(*map(self.reduce, captures)), self.matrix(*captures)
            self.assertAlmostEqual(merged.pop((B, C))[2], sent[B, C], delta=1024)  # RDMA numbers do not count bytes
            self.assertEqual(merged, {pair: sums for pair, sums in direct.items() if pair != (B, C)})

    def test_a_missing_piece_is_credited(self):
        for rng, records, sent in self.each_seed():
            third = len(records) // 3
            merged = self.payload(*self.reduce_each([records[:third], records[-third:]]))
            self.assertEqual([merged[A, B], merged[A6, B6]], [sent[A, B], sent[A6, B6]])
            self.assert_near(merged[B, C], sent[B, C], 0.2)  # at the mean size of the packets that were seen

    def test_taps_count_once_and_their_clocks_are_aligned(self):
        for rng, records, _ in self.each_seed():
            whole, = self.captures([records])
            offsets = {A: rng.randrange(10**12), B: 0, C: rng.randrange(10**6), A6: 0, B6: rng.randrange(10**12)}
            taps = self.reduce_each(later(seen_at(host, records), offset) for host, offset in offsets.items())
            self.assertEqual(self.matrix(*taps), self.matrix(whole))
            merged, direct = self.json("flows", *taps), self.json("flows", whole)
            self.assertEqual(merged["capture"]["transfers"], direct["capture"]["transfers"])
            self.assertEqual(reading.fates(merged), {"flow": len(records), "duplicate": len(records)})
            self.assertEqual(sorted(round(-clock["offset_s"] * 1e9) for clock in merged["inputs"]["clocks"]),
                             sorted([offsets[A], offsets[C], offsets[B6]]))
            self.assertEqual(self.json("flows", *taps, "--keep-clocks")["inputs"]["clocks"], [])

    def test_taps_that_each_rotate_count_once(self):
        for rng, records, sent in self.each_seed():
            pieces = self.reduce_each(cut(rng, records, 3) + cut(rng, later(records, 3000), 3))
            merged, direct = self.matrix(*pieces), self.matrix(*self.captures([records]))
            self.assertEqual(self.payload(*pieces), sent)
            for pair, (packets, _, _) in direct.items():  # an acknowledgement at a cut may go either way
                self.assertAlmostEqual(merged[pair][0], packets, delta=2)

    def test_two_paths_add_up(self):
        for rng, records, sent in self.each_seed():
            by_flow = [(r.data[14] == 0x45) for r in records]
            for path_of in (by_flow, [rng.randrange(3) for _ in records]):
                paths = self.reduce_each([r for r, path in zip(records, path_of) if path == k] for k in set(path_of))
                self.assertEqual(self.matrix(*paths), self.matrix(*self.captures([records])))
                self.assertNotIn("capture_missed", reading.findings(self.json("flows", *paths)))

    def test_lossy_taps_fill_each_others_gaps(self):
        for rng, records, sent in self.each_seed():
            loser = [rng.choice([0, 1] + [None] * 18) for _ in records]
            merged = self.payload(*self.reduce_each([r for r, k in zip(records, loser) if k != tap] for tap in (0, 1)))
            for pair, size in sent.items():
                self.assert_near(merged[pair], size, 0.002 if pair in [(A, B), (A6, B6)] else 0.01)

    def test_any_order_and_grouping_gives_the_same_bytes(self):
        for rng, records, _ in self.each_seed():
            pieces = self.reduce_each(cut(rng, records, 3) + [later(seen_at(B, records), 10**9)])
            flat = self.reduce(*pieces).read_bytes()
            for _ in range(3):
                files = pieces + [self.file(rng.choice(pieces).read_bytes()) for _ in range(2)]
                while len(files) > 1:
                    rng.shuffle(files)
                    files[:2] = [self.reduce(*files[:2])]
                self.assertEqual(files[0].read_bytes(), flat)

    def test_a_ftap_mixes_with_captures(self):
        for rng, records, _ in self.each_seed():
            first, middle, last = self.captures(cut(rng, records, 3))
            copy, whole = self.captures([later(records, 7 * 10**6), records])
            for mix in ([first, self.reduce(middle), last], [whole, self.reduce(copy)], [whole, self.reduce(whole)]):
                self.assertEqual(self.matrix(*mix), self.matrix(whole))
            self.assertEqual(self.matrix(self.reduce(first, self.reduce(middle), last)), self.matrix(whole))


def writes(first_psn, count, start_us, qp=17):
    packets = [p for i in range(count) for p in wire.write(first_psn + 4 * i, 4096, qp=qp)]
    return [wire.at(start_us + 50 * i, wire.roce(p, ident=start_us + i + 1)) for i, p in enumerate(packets)]


def connection(number, start_us):
    frames = [wire.tcp(number, 0, flags=wire.SYN), *(wire.tcp(number + 1 + 1000 * i, 1000) for i in range(20))]
    return [wire.at(start_us + 50 * i, frame) for i, frame in enumerate(frames)]


class Numbers(reducing.ReducingTest):
    def assert_payload(self, pieces, size):
        captures = self.captures(pieces)
        self.assertEqual(self.payload(*captures), {(A, B): size})
        self.assertEqual(self.payload(*map(self.reduce, captures)), {(A, B): size})

    def test_a_reused_queue_pair_or_port_starts_afresh(self):
        self.assert_payload([writes(0, 10, 0), writes(0, 10, 5 * 10**6)], 2 * 40960)
        self.assert_payload([connection(5000, 0), connection(900000, 10**5)], 2 * 20000)

    def test_two_taps_see_one_restart(self):
        for records in (writes(0, 10, 0) + writes(0, 10, 5 * 10**6), connection(5000, 0) + connection(3000, 10**6)):
            size = sum(self.payload(*self.captures([records])).values())
            self.assertIn(size, (2 * 40960, 2 * 20000))
            self.assert_payload([records, later(records[3:], 2000)], size)

    def test_a_tap_joins_after_the_numbers_have_wrapped(self):
        step = 2**29  # the capture shows one segment in so many bytes
        records = [wire.at(10**4 * i, wire.tcp(step * i, 1000, ident=i + 1)) for i in range(40)]
        self.assert_payload([records[:30], later(records[18:], 2000)], 39 * step + 1000)

    def test_the_numbers_that_a_read_skips_are_not_credited(self):
        def response(i):
            return wire.at(10**3 * i, wire.roce(wire.bth(0x10, 10 * i, 1000, bytes(4)), ident=i + 1))
        self.assert_payload([[response(i) for i in range(first, first + 5)] for first in (0, 5)], 10000)

    def test_offloaded_frames_are_cut_by_a_handshake_in_another_piece(self):
        opening = wire.tcp(0, 0, flags=wire.SYN, options=b"\2\4" + (8960).to_bytes(2, "big"))
        frames = [opening, *(wire.tcp(1 + 30000 * i, 30000, ident=i + 1) for i in range(8))]
        records = wire.spaced(frames, 1000)
        self.assertEqual(self.matrix(*self.reduce_each([records[:3], records[3:]])),
                         {(A, B): (33, 240000 + 33 * 54 + 4, 240000)})

    def test_a_flow_keeps_the_label_that_a_short_piece_gave_it(self):
        greeting = [wire.tcp(0, 0, flags=wire.SYN), wire.tcp(1, b"\0\xce\xf7\x85\x3c")]
        asking = [wire.roce(wire.bth(wire.WRITE_ONLY, 0, 64, wire.reth(64), qp=18), B, A)]
        writes = [wire.roce(packet) for packet in wire.write(0, 2048) + wire.write(2, 20480)]
        segments = [wire.tcp(6 + 1000 * i, 1000) for i in range(20)]
        records = wire.spaced(greeting + asking + writes + segments)
        for inputs in (self.captures([records]), self.reduce_each([records[:5], records[5:]])):
            self.assertEqual(sorted(flow["label"] or "" for flow in self.json("flows", *inputs)["flows"]),
                             ["nccl", "nccl", "torch-rendezvous"])

    def test_datagrams_count_once_by_two_taps_and_add_up_by_two_paths(self):
        rng = random.Random(1)
        records = wire.spaced(wire.framed(wire.ip(A, B, 17, wire.udp(7000, 7001, rng.randbytes(900)), i + 1))
                              for i in range(400))
        for pieces in ([records, later(records, 4000)], [records[::2], records[1::2]]):
            self.assertEqual(self.payload(*self.reduce_each(pieces)), {(A, B): 360000})

    def test_a_capture_for_each_direction_is_not_one_sided(self):
        there = [wire.at(100 * i, wire.tcp(1000 * i, 1000)) for i in range(9)]
        back = [wire.at(100 * i + 50, wire.tcp_answer(1000 * i + 1000)) for i in range(9)]
        pieces = self.reduce_each([there, back])
        self.assertEqual([self.json("flows", *some)["quality"]["one_sided_flows"] for some in (pieces[:1], pieces)],
                         [1, 0])
