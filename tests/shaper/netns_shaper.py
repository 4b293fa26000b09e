"""Two real shapers. No test asks for speed, and times are compared only through medians over many cells."""
import json
import os
import pathlib
import signal
import statistics
import struct
import time
import unittest

import hosts
import leak
from veth import wait_until

CONSTANT = "constant:rate=20Mbit"
LIGHT = "--tick", "5ms"  # for the tests that do not look at times, so that they leave the cores to others
FRAME_BYTES = 1494  # WireGuard's default MTU of 1420, and its headers


def between(frames, start_s, end_s):
    return [frame for frame in frames if start_s <= frame.time_s < end_s]


def bits_each_s(cells, span=100):
    spans_s = [last.time_s - first.time_s for first, last in zip(cells, cells[span:])]
    return 8 * FRAME_BYTES * span / statistics.median(spans_s)


def cell(source):
    packet = struct.pack(">BBHIBBH4B4B", 0x45, 0, 20, 0, 64, 253, 0, *source, 10, 8, 0, 1)
    return (struct.pack(">HHIH", 0xf701, 0, source[3], len(packet)) + packet).hex()


def priorities(process):
    return sorted(os.sched_getparam(int(thread)).sched_priority for thread in os.listdir(f"/proc/{process.pid}/task"))


class PairTest(unittest.TestCase):
    wireguard, offload = True, False

    def setUp(self):
        pair = hosts.pair(self.wireguard, self.offload)
        self.a, self.b = pair.__enter__()
        self.addCleanup(pair.__exit__, None, None, None)

    def start_both(self, spec, *options, **how):
        for host in self.a, self.b:
            host.start_shaper(spec, *options, **how)

    def start_transfer(self, to_b_bytes, to_a_bytes, address="10.8.0.2"):
        server = self.b.traffic("listen", address, to_a_bytes)
        server.await_line("listening")
        client = self.a.traffic("connect", address, to_b_bytes)
        client.await_line("connected")

        def finish():
            at_a, at_b = (json.loads(end.finish()[0]) for end in (client, server))
            self.assertEqual((at_b["received_bytes"], at_a["received_bytes"]), (to_b_bytes, to_a_bytes))
            self.assertEqual((at_b["received"], at_a["received"]), (at_a["sent"], at_b["sent"]))
            return at_b["start_s"], at_b["end_s"]
        return finish

    def assert_only_cells(self, frames, frame_bytes=FRAME_BYTES):
        self.assertEqual([frame for frame in frames if not hosts.is_wireguard(frame)], [])
        self.assertEqual({cell.wire_bytes for cell in hosts.cells_of(frames)}, {frame_bytes})


class InsideWireGuard(PairTest):
    def test_a_transfer_arrives_whole_and_idle_and_busy_cells_look_alike(self):
        self.start_both(CONSTANT)
        tap = hosts.Tap(self.b)
        idle_s = time.time(), time.sleep(3) or time.time()
        busy_s = self.start_transfer(7_000_000, 1_000_000)()
        frames = tap.frames()

        self.assert_only_cells(frames)
        cells = hosts.cells_of(frames)
        self.assertEqual(len({cell.head[:18] + cell.head[20:24] + cell.head[26:40] for cell in cells}), 1,
                         "the outer headers differ in more than identification and checksums")
        self.assertEqual([cell for cell in cells if bytes(16) in cell.head[58:]], [], "padding shows")
        for span_s in idle_s, busy_s:
            self.assertAlmostEqual(bits_each_s(between(cells, *span_s)) / 20e6, 1, delta=0.03)
        delays_s = [late_s for _, late_s in leak.lateness(cells, hosts.wireguard_counter, 8 * FRAME_BYTES / 20e6)]
        low_s, _, high_s = statistics.quantiles(delays_s)
        self.assertGreater(high_s - low_s, 0.001, "there is no dither")
        self.a.stop_shaper()
        self.assertGreater(self.a.count("sent_data_bytes"), 7_000_000)

    @unittest.skipUnless(hosts.REAL_TIME, "needs real-time threads")
    def test_wireguard_go_ranks_above_the_threads_that_handle_packets_until_the_undo(self):
        self.a.start_shaper(CONSTANT, *LIGHT)
        self.assertEqual(priorities(self.a.shaper), [0, 47, 47, 49, 50])
        self.assertEqual(set(priorities(self.a.wireguard)), {48})
        self.a.stop_shaper()
        self.a.run("sh", self.a.script, "undo")
        self.assertEqual(set(priorities(self.a.wireguard)), {0})

    def test_the_lower_address_opens_the_tunnel_before_a_common_start(self):
        tap = hosts.Tap(self.b, direction="inout")
        time.sleep(2 - time.time() % 2)
        for host in self.b, self.a:
            host.launch_shaper("tamaraw:rate=20Mbit,round=2s", "--dither", 0, *LIGHT)
        for host in self.b, self.a:
            host.shaper.await_line("sending")
        self.start_transfer(100_000, 100_000)()
        initiations = [frame for frame in tap.frames() if hosts.is_wireguard(frame) and frame.head[42] == 1]
        self.assertEqual([frame.head[29] for frame in initiations], [self.a.number])

    @unittest.skipUnless(hosts.REAL_TIME, "an ordinary thread may not get that much time")
    def test_it_lowers_a_rate_that_takes_most_of_the_host(self):
        self.b.start_shaper(CONSTANT, *LIGHT)
        self.a.start_shaper(CONSTANT, *LIGHT, "--spin", "4ms",
                            before=("taskset", "--cpu-list", min(os.sched_getaffinity(0))))
        self.a.shaper.await_line("cannot sustain the rate")
        self.start_transfer(100_000, 100_000)()
        self.a.stop_shaper()
        self.assertLess(self.a.samples()["rate_ratio"], 1)
        self.assertGreater(self.a.count("skipped_cells"), 0)

    def test_it_gives_up_root(self):
        self.a.start_shaper(CONSTANT, *LIGHT)
        threads = list(pathlib.Path(f"/proc/{self.a.shaper.pid}/task").iterdir())
        self.assertGreaterEqual(len(threads), 4)
        for thread in threads:
            status = dict(line.split(":\t") for line in (thread / "status").read_text().splitlines() if ":\t" in line)
            self.assertNotIn("0", status["Uid"].split() + status["Gid"].split() + status["Groups"].split())
            self.assertEqual((int(status["CapPrm"], 16), status["NoNewPrivs"]), (0, "1"))

    def test_a_dead_shaper_sends_nothing_unshaped_and_its_peer_outlives_it(self):
        self.start_both(CONSTANT, *LIGHT)
        tap = hosts.Tap(self.b)
        finish = self.start_transfer(5_000_000, 1_000_000)
        self.a.shaper.abandon()
        self.a.traffic("datagrams", "10.8.0.2", 9, 0, 10, "00").finish()
        self.a.sh("ip link set shaped0 down")
        self.a.traffic("datagrams", "10.8.0.2", 9, 0, 10, "00").finish()
        self.a.start_shaper(CONSTANT, *LIGHT)
        finish()
        self.assertEqual([frame for frame in tap.frames() if not hosts.is_wireguard(frame)], [])
        self.b.stop_shaper()
        self.assertEqual(self.b.count("restarts"), 1)

    def test_cells_stay_inside_wireguard_when_routes_change_and_stop_when_it_goes(self):
        self.start_both(CONSTANT, *LIGHT)
        tap = hosts.Tap(self.b)
        self.a.sh("ip route add 10.9.0.2 via 192.0.2.2")
        self.start_transfer(200_000, 0)()
        self.a.wireguard.signal(signal.SIGTERM)
        self.assertIn("wg0 was removed", self.a.shaper.finish(code=1)[1])
        udp = [frame for frame in tap.frames() if frame.head[23] == 17]
        self.assertEqual({hosts.is_wireguard(frame) for frame in udp}, {True})

    def test_it_refuses_devices_that_are_not_wireguard(self):
        self.a.sh("""ip tuntap add plain mode tun; ip tuntap add namesake mode tun
                     ln -s wg0.sock /run/wireguard/namesake.sock""")
        for dev, reason in (("eth0", "dummies could be told from data"), ("plain", "no wireguard-go"),
                            ("namesake", "is not seen to hold it")):
            done = self.a.run(hosts.SHAPER, "-d", CONSTANT, "--dev", dev, "--peer", "192.0.2.2=10.8.0.2", check=False)
            self.assertEqual(done.returncode, 1)
            self.assertIn(reason, done.stderr)

    def test_it_accepts_only_its_peers_and_their_prefixes(self):
        self.a.start_shaper(CONSTANT, *LIGHT)

        def send_until(counter, *datagram):
            wait_until(lambda: self.b.traffic("datagrams", *datagram).finish() and self.a.count(counter))
        send_until("foreign_datagrams", "10.9.0.1", 947, 5000, 1, cell((10, 8, 0, 2)))
        self.b.traffic("datagrams", "192.0.2.1", 947, 947, 3, cell((10, 8, 0, 2))).finish()
        send_until("malformed_cells", "10.9.0.1", 947, 947, 1, "00")
        self.assertEqual(self.a.count("received_cells"), 0)
        send_until("rejected_packets", "10.9.0.1", 947, 947, 1, cell((10, 8, 0, 1)))
        self.assertEqual(self.a.count("delivered_packets"), 0)
        send_until("delivered_packets", "10.9.0.1", 947, 947, 1, cell((10, 8, 0, 2)))

    def test_ipv6_with_a_given_size_and_a_peer_that_is_missing(self):
        for host in self.a, self.b:
            host.sh(f"ip address add fd09::{host.number}/64 dev wg0 nodad")
            host.start_shaper(CONSTANT + ",size=1000", *LIGHT, address=f"fd08::{host.number}",
                              peers=["fd09::3=10.8.0.0/24", f"fd09::{host.other}=fd08::{host.other},fd07::/64"])
        tap = hosts.Tap(self.b)
        self.start_transfer(500_000, 500_000, "fd08::2")()
        self.assert_only_cells(tap.frames(), 986)


class Timetables(PairTest):
    """On a bare veth, where each cell's sequence number can be read."""
    wireguard = False

    def start(self, spec, *options, **how):
        self.start_both(spec, "--allow-cleartext", *options, dev="eth0", **how)

    def cells_due(self):
        return sum(self.a.count(name) for name in ("sent_cells", "failed_cells", "skipped_cells"))

    def test_tamaraw_starts_and_ends_with_a_round(self):
        tap = hosts.Tap(self.b)
        self.start("tamaraw:rate=8Mbit,round=1s,size=1000")
        self.start_transfer(100_000, 0)()
        self.a.stop_shaper()
        times_s = [frame.time_s for frame in tap.frames() if frame.wire_bytes == 1000]
        if not self.a.count("skipped_cells"):  # a skip can reach past the end
            self.assertEqual(self.cells_due() % 1000, 0)
            late_s = min(time_s - number / 1000 for number, time_s in enumerate(times_s))
            self.assertAlmostEqual(late_s, round(late_s), delta=0.01)

    def test_slots_send_their_class_in_the_first_part_of_each_period(self):
        self.start("slots:period=200ms,bytes=25kB,classes=3,duty=25%,size=1000", deploy=("--class", 3))
        tap = hosts.Tap(self.b)
        self.start_transfer(1_000_000, 0)()
        self.a.stop_shaper()
        self.assertEqual(self.cells_due() % 100, 0)
        phases = [frame.time_s / 0.2 % 1 for frame in tap.frames() if frame.wire_bytes == 1000]
        self.assertAlmostEqual(statistics.median(phases), 0.125, delta=0.1)

    def test_the_queue_is_bounded(self):
        self.start("constant:rate=100kbit")
        wait_until(lambda: self.a.traffic("datagrams", "10.8.0.2", 9, 0, 100, "00" * 8000).finish()
                   and self.a.count("overflow_packets"))
        self.assertTrue(128 << 10 < self.a.samples()['queue_bytes{peer="192.0.2.2"}'] <= 256 << 10)


class Offloaded(PairTest):
    wireguard, offload = False, True

    def test_batches_that_cross_in_one_piece_are_cut_into_cells_again(self):
        self.start_both("constant:rate=100Mbit", "--allow-cleartext", "--tick", "10ms", dev="eth0")
        tap = hosts.Tap(self.b)
        self.start_transfer(3_000_000, 3_000_000)()
        self.assertEqual({frame.wire_bytes for frame in tap.frames()}, {42 + cells * 1472 for cells in (44, 38)})
        self.b.stop_shaper()
        self.assertEqual([self.b.count(name) for name in ("malformed_cells", "rejected_packets")], [0, 0])
