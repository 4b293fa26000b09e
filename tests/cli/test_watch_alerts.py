"""`fabtap watch` raises what `fabtap audit` finds, each once."""
import struct
import subprocess

import wire
from watching import REAL, WatchTest, named


def keys_of(alerts):
    return sorted(f"{e['kind']}:{e['subject']}" for e in alerts)


class Alerts(WatchTest):
    def with_transfers(self, rows, **keys):
        """A job with steps of 0.6 s, and rows of (seconds into it, receiver, bytes) that its first host sends too."""
        path = self.generate("job.csv", model="resnet-18", gpu_flops="100G", link_rate="4Gbit", **keys)
        start_s, host = self.truth[0]["steps"][0][0], self.truth[0]["hosts"][0]
        with path.open("a") as file:
            file.writelines(f"{start_s + s},{start_s + s + 0.1},{host},{dst},{count}\n" for s, dst, count in rows)
        return path

    def test_on_real_captures_they_are_the_findings_of_audit(self):
        for name in "ddp4-phases", "ps3", "roce-ddp4", "two-jobs-noise", "no-training":
            with self.subTest(name):
                path = REAL / f"{name}.pcap.zst"
                findings = self.json("audit", path)["findings"]
                self.assertEqual(keys_of(named(self.watch(path), "alert")), sorted(f["key"] for f in findings))

    def test_a_directory_and_a_reduced_file_raise_the_same(self):
        (self.tmp / "ring").mkdir()
        (self.tmp / "ring" / "tap.pcap.zst").symlink_to(REAL / "ps3.pcap.zst")
        self.run_fabtap("reduce", self.tmp / "ring", "-o", self.tmp / "tap.ftap")
        expected = keys_of(named(self.watch(REAL / "ps3.pcap.zst"), "alert"))
        self.assertIn("cleartext-collectives", " ".join(expected))
        for path in self.tmp / "ring", self.tmp / "tap.ftap":
            self.assertEqual(keys_of(named(self.watch(path), "alert")), expected)

    def test_a_fault_is_raised_at_once_cleared_and_raised_again_when_it_returns(self):
        pause = wire.ethernet(0x8808, struct.pack(">10H", 0x0101, 8, 0, 0, 0, 65535, 0, 0, 0, 0))
        storms = [wire.at(1e6 * start_s + 200 * i, pause) for start_s in (10, 200) for i in range(10000)]
        ticks = [wire.at(1e6 * s, wire.tcp(100 * s, 100)) for s in range(400)]
        events = self.watch("-", "--window", "2min", stdin=wire.pcap(sorted(storms + ticks)))
        story = [e for e in events if e.get("kind") == "pfc-storm"]
        self.assertEqual([e["event"] for e in story], ["alert", "alert-cleared"] * 2)
        for event, (earliest_s, latest_s) in zip(story, [(10, 15), (72, 95), (200, 220), (262, 285)]):
            self.assertTrue(earliest_s <= event["time_unix_s"] - wire.EPOCH_NS / 1e9 <= latest_s, event)

    def test_a_slow_rank_is_told_in_the_watchs_own_numbers(self):
        slow = {"model": "gpt-2", "gpu_flops": "1T", "steps": 300, "straggler": "50%", "straggler_from": 180,
                "straggler_steps": 15}
        heavier = {"model": "gpt-2-medium", "gpu_flops": "3T", "steps": 250, "start": "60s"}
        events = self.watch(self.generate(jobs=[slow, heavier]), "--window", "2min")
        [raised], [cleared] = (named(events, name, kind="slow-rank") for name in ("alert", "alert-cleared"))
        self.assertEqual((raised["subject"], raised["job"]), (self.truth[0]["straggler"], 1))
        self.assertIn("job 1", raised["title"])
        self.assertTrue(set() < set(raised["cost"]["slowed_steps"]) <= set(range(180, 196)))
        self.assertEqual(cleared["alert"], raised["alert"])
        self.assertGreaterEqual(cleared["time_unix_s"], named(events, "step", job=1, step=194)[0]["end_unix_s"] + 60)

    def test_a_peer_is_new_only_once_however_seldom_it_comes(self):
        rows = [(s, "old", 2000000) for s in (0, 150, 300)] + [(s, "new", 2000000) for s in (100, 250, 400)]
        events = self.watch(self.with_transfers(rows, steps=800), "--window", "1min")
        self.assertEqual(keys_of(named(events, "alert", kind="new-peer")), ["new-peer:new"])

    def test_an_expected_host_raises_nothing(self):
        path = self.with_transfers([(20, "vault", 50000000)], steps=80)
        self.assertIn("bulk-egress:vault", keys_of(named(self.watch(path), "alert")))
        self.assertEqual(named(self.watch(path, "--expect", "vault"), "alert", subject="vault"), [])

    def test_a_jobs_alerts_end_with_it(self):
        capture = subprocess.run(["zstd", "-dc", REAL / "roce-ddp4.pcap.zst"], capture_output=True, check=True).stdout
        an_hour_on = struct.pack("<4I", struct.unpack_from("<I", capture, 24)[0] + 3600, 0, 64, 64) + wire.tcp(0, 10)
        events = self.watch("-", stdin=capture + an_hour_on)
        self.assertEqual([e["reason"] for e in named(events, "job-ended")], ["silent"])
        raised, cleared = ({e["alert"] for e in named(events, name, job=1)} for name in ("alert", "alert-cleared"))
        self.assertTrue(raised and raised == cleared)
