"""The output is the same, byte for byte, for any --threads."""
import gzip
import random
import subprocess

import harness
import wire
from reading import ReadingTest, fates, payloads

REAL = harness.ROOT / "datasets" / "real"
ROCE, TCP = REAL / "roce-ddp4.pcap.zst", REAL / "ddp4-phases.pcap.zst"
FRAMES, SENT = wire.traffic(random.Random(8), messages=2500)  # several parcels' worth
RECORDS = wire.spaced(FRAMES, 30)


def zstd_frames(content, size, stated=True):
    """Independent frames. Those that state their size are what `capture` writes, and are read in parallel."""
    pieces = (content[at:at + size] for at in range(0, len(content), size))
    return [subprocess.run(["zstd", "-1", *[f"--stream-size={len(piece)}"] * stated], input=piece, capture_output=True,
                           check=True).stdout for piece in pieces]


class Threads(ReadingTest):
    def same(self, *args, **how):
        """The report of `flows`, once it and `analyze` have agreed with themselves."""
        for command in ("analyze", "flows"):
            one, *others = (self.run_fabtap(command, *args, "--json", "--threads", n, **how) for n in (1, 2, 5))
            self.assertEqual(others, [one, one])
        return self.json("flows", *args, **how)

    def test_real_recordings(self):
        self.assertEqual(self.same(ROCE)["capture"]["packets"], 42195)
        self.assertEqual(self.same(TCP)["capture"]["packets"], 60093)

    def test_generated_loss_and_congestion(self):
        path = self.tmp / "noisy.pcap"
        self.run_fabtap("synth", "--preset", "noisy-fabric", "--steps", 2, "-o", path)
        self.assertGreater(self.same(path)["quality"]["retransmitted"]["packets"], 0)

    def test_duplicates_in_a_tunnel_on_a_pipe(self):
        doubled = [wire.TUNNELS["erspan2"](frame, i) for i, frame in enumerate(f for f in FRAMES for _ in range(2))]
        report = self.same("-", stdin=gzip.compress(wire.pcap(wire.spaced(doubled, snap=192)), 1))
        self.assertEqual((fates(report)["duplicate"], payloads(report)), (len(FRAMES), SENT))

    def test_several_taps_and_rotated_files(self):
        late = [record._replace(time_ns=record.time_ns + 3000) for record in RECORDS]
        self.file(wire.section() + wire.interface() + b"".join(map(wire.packet_block, late)), "taps/whole")
        for start in range(0, len(RECORDS), 5000):
            self.file(wire.pcap(RECORDS[start:start + 5000]), f"taps/piece{start}")
        report = self.same(self.tmp / "taps")
        self.assertEqual((fates(report)["duplicate"], payloads(report)), (len(FRAMES), SENT))

    def test_ties_between_taps_fall_alike_however_the_files_were_saved(self):
        rng, reduced = random.Random(3), []
        coarse = [record._replace(time_ns=record.time_ns // 10**6 * 10**6) for record in RECORDS]
        taps = [[record for record in coarse if rng.random() < 0.7] for _ in range(3)]
        forms = [wire.pcap, lambda tap: wire.section() + wire.interface() + b"".join(map(wire.packet_block, tap))]
        for number, form in enumerate(forms):
            paths = [self.file(form(records), f"{number}/tap{i}") for i, records in enumerate(taps)]
            self.run_fabtap("reduce", *paths, "--keep-clocks", "-o", self.tmp / "out.ftap")
            reduced.append((self.tmp / "out.ftap").read_bytes())
        self.assertEqual(*reduced)

    def test_whole_frames_with_a_filter_and_a_span(self):
        path = self.file(wire.pcap(wire.spaced(FRAMES, 30, snap=9000)))
        self.assertGreater(self.same(path, "-f", "ip", "--from", "50ms")["quality"]["unselected"], 0)

    def test_damage(self):
        whole = wire.pcap(RECORDS)
        for ending in (b"\xff" * 99 + whole, whole[24:50]):
            self.assertEqual(self.same(self.file(whole + ending), code=3)["capture"]["packets"], len(RECORDS))

    def test_zstd_frames_of_every_kind(self):
        whole = wire.pcap(wire.spaced(FRAMES, 30, snap=9000))
        large, small, unstated = 5 << 19, 3 << 20, 4 << 20  # where each kind ends
        skippable = b"\x50\x2a\x4d\x18\x03\0\0\0abc"
        frames = [*zstd_frames(whole[:24], 24), *zstd_frames(whole[24:large], large), skippable,
                  *zstd_frames(whole[large:small], 70001), *zstd_frames(whole[small:unstated], 1 << 19, stated=False),
                  *zstd_frames(whole[unstated:], 1 << 20), skippable]
        self.assertGreater(len(whole), unstated + (5 << 20))  # more frames than are read ahead
        self.assertEqual(self.same(self.file(b"".join(frames)))["flows"], self.json("flows", self.file(whole))["flows"])

    def test_more_taps_in_zstd_frames_than_are_read_ahead(self):
        packed = b"".join(zstd_frames(wire.pcap(RECORDS), 100000))
        report = self.same(*(self.file(packed, f"tap{i}") for i in range(6)))
        self.assertEqual((fates(report)["duplicate"], payloads(report)), (5 * len(FRAMES), SENT))

    def test_damage_among_zstd_frames(self):
        *sound, hit, last = zstd_frames(wire.pcap(RECORDS), 100000)
        before = self.json("flows", self.file(wire.pcap(RECORDS)[:100000 * len(sound)]), code=3)["capture"]["packets"]
        for ending in (hit[:-9], hit[:2], hit[:-1] + bytes([hit[-1] ^ 1]) + last, b"junk" + hit + last):
            packets = self.same(self.file(b"".join(sound) + ending), code=3)["capture"]["packets"]
            self.assertTrue(before <= packets < len(RECORDS), (before, packets))

    def test_audit_and_reduce(self):
        self.assertEqual(*(self.run_fabtap("audit", ROCE, "--json", "--threads", n) for n in (1, 3)))
        for n in (1, 3):
            self.run_fabtap("reduce", ROCE, "-o", self.tmp / f"{n}.ftap", "--threads", n)
        self.assertEqual((self.tmp / "1.ftap").read_bytes(), (self.tmp / "3.ftap").read_bytes())

    def test_a_coarsened_trace(self):
        self.assertTrue(self.same(TCP, "--max-memory", "48.5MiB")["capture"]["coarsened"])
