"""The output is the same, byte for byte, for any --threads; and --max-memory costs resolution, not bytes."""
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
        self.assertTrue(self.same(TCP, "--max-memory", "1MiB")["capture"]["coarsened"])


class Memory(ReadingTest):
    def test_past_the_limit_bytes_and_conclusions_stay(self):
        fine, coarse = self.json("flows", ROCE), self.json("flows", ROCE, "--max-memory", "1MiB")
        self.assertEqual((fine["capture"]["coarsened"], coarse["capture"]["coarsened"]), (False, True))
        self.assertLess(coarse["capture"]["transfers"] * 80, 2**20 / 2)
        self.assertEqual((coarse["matrix"], coarse["flows"]), (fine["matrix"], fine["flows"]))
        (job,), (rough,) = (self.json("analyze", ROCE, *more)["jobs"] for more in ([], ["--max-memory", "1MiB"]))
        self.assertEqual(rough["parallelism"]["dp"], 4)
        self.assert_near(rough["cadence"]["period_s"], job["cadence"]["period_s"], 0.02)

    def test_the_reports_say_so(self):
        for command in ("analyze", "flows"):
            self.assertIn("coarsened", self.run_fabtap(command, ROCE, "-q", "--max-memory", "1MiB")[0])
            self.assertNotIn("coarsened", "".join(self.run_fabtap(command, ROCE)))

    def test_a_table_is_coarsened_too(self):
        rows = "".join(f"{n / 1000},{n / 1000},a,b,{n}\n" for n in range(1, 5001))
        report = self.read("start_s,end_s,src,dst,bytes\n" + rows, "--max-memory", "100KiB")
        self.assertLess(report["capture"]["transfers"], 500)
        self.assertEqual(payloads(report), {("a", "b"): 5000 * 5001 // 2})

    def test_flows_that_cannot_be_joined_are_kept_and_noted(self):
        path = self.file(wire.pcap(wire.spaced(wire.tcp(0, 999, ports=(n, 7)) for n in range(1, 2001))))
        self.assertIn("too many flows", self.run_fabtap("flows", path, "--max-memory", "10KiB")[1])
        capture = self.json("flows", path, "--max-memory", "10KiB")["capture"]
        self.assertEqual((capture["transfers"], capture["coarsened"]), (2000, False))

    def test_a_compact_trace_gives_the_report_that_a_full_one_does(self):
        """A page needs the transfers, so its trace is not compact."""
        captures = [ROCE, TCP]
        for preset in ("noisy-fabric", "resnet-50-ddp"):
            captures.append(self.tmp / f"{preset}.pcap")
            self.run_fabtap("synth", "--preset", preset, "--steps", 2, "--set", "protection=esp", "-o", captures[-1])
        for capture in captures:
            report = self.json("analyze", capture)
            self.assertEqual(report, self.json("analyze", capture, "--html", self.tmp / "page.html"))
            self.assertEqual(report["capture"], self.json("flows", capture)["capture"])

    def test_many_flows_on_a_link_do_not_drive_the_grain_up(self):
        frames = (wire.tcp(0, 999, ports=(n % 60000 + 1, 7 + n // 60000)) for n in range(100000))
        path = self.file(wire.pcap(wire.spaced(frames, 20)))
        self.assertLess(self.json("analyze", path, "--max-memory", "200KiB")["capture"]["grain_s"], 0.01)

    def test_a_coarsened_compact_trace_keeps_every_byte(self):
        fine, coarse = (self.json("analyze", TCP, *more) for more in ([], ["--max-memory", "1MiB"]))
        self.assertLess(coarse["capture"]["transfers"], fine["capture"]["transfers"] * 0.8)
        self.assertEqual(*(report["jobs"][0]["cadence"]["step_bytes"] for report in (fine, coarse)))
