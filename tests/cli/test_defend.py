"""`fabtap defend` as a command, and each defense by the packets that it writes."""
import collections
import shutil
import struct
import subprocess

from harness import FABTAP, ROOT, CommandTest

REAL = ROOT / "datasets" / "real"
Packet = collections.namedtuple("Packet", "time src dst size protocol")
ESP = 50
GRADIENTS = 600_000


def read_pcap(path):
    data, at, packets = path.read_bytes(), 24, []
    while at < len(data):
        seconds, nanoseconds, kept, size = struct.unpack_from("<IIII", data, at)
        frame = data[at + 16:at + 16 + kept]
        packets.append(Packet(seconds + nanoseconds / 1e9, frame[29], frame[33], size, frame[23]))
        at += 16 + kept
    return packets


def by_pair(packets):
    pairs = collections.defaultdict(list)
    for packet in packets:
        pairs[packet.src, packet.dst].append(packet)
    return pairs


def bursts(packets, gap=0.005):
    """(start, bytes)"""
    found, last = [], -1
    for packet in packets:
        if packet.time - last > gap:
            found.append([packet.time, 0])
        found[-1][1] += packet.size
        last = packet.time
    return found


class RingTest(CommandTest):
    """Four hosts in a ring. A step of 0.2 s has three buckets, 30 ms apart, of 2 ms each."""

    def setUp(self):
        super().setUp()
        self.ring = self.table("ring.csv", GRADIENTS)

    def table(self, name, gradients, steps=12):
        rows = ["start_s,end_s,src,dst,bytes"]
        for step in range(steps):
            for bucket, share in enumerate((0.2, 0.45, 0.35)):
                start = 1 + 0.2 * step + 0.03 * bucket
                rows += [f"{start:.3f},{start + 0.002:.3f},10.0.0.{host + 1},10.0.0.{(host + 1) % 4 + 1},"
                         f"{round(1.5 * gradients * share)}" for host in range(4)]
        (self.tmp / name).write_text("\n".join(rows) + "\n")
        return self.tmp / name

    def defend(self, spec, *more, source=None):
        """The packets. The report is left in self.report, and its costs in self.cost."""
        self.report = self.json("defend", source or self.ring, "-d", spec, "-w", self.tmp / "out.pcap", "--overwrite",
                                *more)
        self.cost = self.report["cost"]
        return read_pcap(self.tmp / "out.pcap")

    def link(self, *args, **how):
        return by_pair(self.defend(*args, **how))[1, 2]


class Padding(RingTest):
    def test_pad(self):
        packets = self.defend("pad:size=2000")
        self.assertEqual({(p.size, p.protocol) for p in packets}, {(2000, ESP)})
        self.assert_near(self.cost["bandwidth_overhead"], 2000 / 1514 - 1, 0.03)
        self.assertEqual(self.cost["bytes_after"], 2000 * len(packets))

    def test_pad_bursts(self):
        cases = {"pow2": (2**18, 2**19, 2**19), "500kB": (500_000,) * 3, "padme": (180224, 409600, 319488)}
        for to, sizes in cases.items():
            found = bursts(self.link(f"pad-bursts:to={to}"))
            self.assertEqual(len(found), 36)
            for (_, size), wanted in zip(found, sizes * 12):
                self.assertAlmostEqual(size, wanted, delta=140)  # no frame is shorter than its headers

    def test_no_short_packet_shows_where_the_data_of_a_burst_ends(self):
        small, large = ([p.size for p in self.link("pad-bursts:to=500kB", source=self.table("b.csv", size))]
                        for size in (GRADIENTS, 1.1 * GRADIENTS))
        self.assertTrue(small == large)

    def test_dummies_after_pad_are_padded_too(self):
        for spec in "pad+dummies:rate=20Mbit,size=10kB", "pad+pad-bursts", "pad+tunnel+dummies:rate=20Mbit":
            self.assertEqual(len({p.size for p in self.defend(spec)}), 1, spec)

    def test_dummies(self):
        self.defend("dummies:rate=20Mbit,size=10kB")
        self.assert_near(self.cost["bytes_after"] - self.cost["bytes_before"], 4 * 2.262 * 2.5e6, 0.1)

    def test_an_acknowledgement_among_dummies_is_long_enough_to_be_esp(self):
        packets = self.defend("dummies:rate=1Mbit", source=REAL / "pp4-1f1b.pcap.zst")
        self.assertEqual(min(p.size for p in packets if p.protocol == ESP), 14 + 54)

    def test_front_pads_only_the_start(self):
        plain = self.defend("front:packets=1")
        padded = self.defend("front:packets=2000,min=0.1s,max=0.2s")
        early, late = ([sum(low <= p.time < high for p in ps) for ps in (plain, padded)]
                       for low, high in ((1, 2), (2.1, 9)))
        self.assertGreater(early[1], early[0] + 500)
        self.assertAlmostEqual(late[1], late[0], delta=4)


class Shaping(RingTest):
    def test_jitter(self):
        self.defend("jitter:max=10ms")
        self.assert_near(self.cost["delay_mean_s"], 0.005, 0.2)
        self.assertTrue(0.009 < self.cost["delay_max_s"] <= 0.01)
        self.assertTrue(0.202 < self.cost["period_after_s"] <= 0.21)

    def test_jitter_lets_no_packet_overtake(self):
        """Rows of 1 ms follow each other closely, and each ends in its one short packet."""
        rows = (f"{0.0011 * i:.4f},{0.0011 * i + 0.001:.4f},10.0.0.1,10.0.0.2,15000\n" for i in range(200))
        (self.tmp / "close.csv").write_text("start_s,end_s,src,dst,bytes\n" + "".join(rows))
        plain, delayed = ([p.size for p in self.link(spec, "--link-rate", "10Gbit", source=self.tmp / "close.csv")]
                          for spec in ("none", "jitter:max=5ms"))
        self.assertTrue(plain == delayed)

    def test_a_rate_too_low_shows_as_slowdown(self):
        for spec, flags in (("pace:rate=8Mbit,burst=0", []), ("constant:rate=8.32Mbit", []),
                            ("none", ["--link-rate", "8Mbit"])):
            self.defend(spec, *flags)
            self.assert_near(self.cost["period_after_s"], 0.138 + 0.9, 0.07 if flags else 0.01)
            self.assert_near(self.cost["slowdown"], self.cost["period_after_s"] / 0.2 - 1, 1e-6)

    def test_computing_goes_on_under_the_buckets(self):
        """At 20 MB/s each bucket is through before the next, so only the last one holds the step up."""
        self.defend("pace:rate=160Mbit,burst=0")
        self.assert_near(self.cost["period_after_s"], 0.2 - 0.002 + 0.01575, 0.001)
        self.assert_near(self.cost["slowdown_high"], (0.045 - 0.006) / 0.2, 0.01)
        self.assert_near(self.cost["peak_queue_bytes"], 405_000 - 0.002 * 20e6, 0.01)
        self.defend("pace:rate=160Mbit,burst=0", "--overlap", "none")
        self.assert_near(self.cost["period_after_s"], 0.2 - 0.006 + 0.045, 0.001)

    def test_constant_looks_the_same_for_any_model(self):
        small = self.link("constant:rate=80Mbit")
        large = self.link("constant:rate=80Mbit", source=self.table("b.csv", 10**6))
        self.assertEqual([p.size for p in small[:10000]], [1514] * 10000)
        for a, b in zip(small, large):
            self.assertAlmostEqual(a.time, b.time, delta=1e-6)
        self.assert_near(1514 * 8 / (small[1000].time - small[0].time) * 1000, 80e6, 1e-4)

    def test_constant_for_each_host(self):
        """Host 1 also has a tunnel to host 3, which gets every other idle packet and so shows when the ring is busy."""
        with self.ring.open("a") as table:
            table.write("1,1.001,10.0.0.1,10.0.0.3,1000\n")
        packets = self.defend("constant:rate=200Mbit,per=host")
        self.assertEqual({p.dst for p in packets}, {1, 2, 3, 4})
        sent = [p for p in packets if p.src == 1]
        for a, b in zip(sent, sent[1:]):
            self.assertAlmostEqual(b.time - a.time, 1514 * 8 / 200e6, delta=1e-6)
        busy, idle = ([p.dst for p in sent if start < p.time < start + 0.005] for start in (1.001 + 0.03, 1.15))
        self.assertEqual(set(busy), {2})
        self.assertAlmostEqual(idle.count(2), idle.count(3), delta=1)
        self.assertIn("observer of senders", " ".join(self.report["notes"]))
        self.assertIn("receiver", self.report["cap_reason"])

    def test_senders_share_their_receivers_port(self):
        """Three hosts each hand 1 MB to one that has 80 Mbit/s too, so the last byte is through after 0.3 s."""
        rows = [f"0,0.001,{a},{b},{1_000_000 if b == 'z' else 300}\n" for a in "abc" for b in "abcz" if a != b]
        (self.tmp / "star.csv").write_text("start_s,end_s,src,dst,bytes\n" + "".join(rows))
        self.defend("constant:rate=80Mbit,per=host", "--link-rate", "80Mbit", source=self.tmp / "star.csv")
        self.assert_near(self.cost["duration_after_s"], 0.3, 0.05)

    def test_a_timetable_gives_way_to_a_known_link(self):
        packets = self.link("cover+constant:rate=100Mbit", "--link-rate", "150Mbit")
        self.assert_near(8 * 1514 * len(packets) / (packets[-1].time - packets[0].time), 50e6, 0.01)
        self.assertIn("needs ports of 300 Mbit/s", self.report["notes"][0])

    def test_tamaraw_hides_the_length(self):
        runs = [self.link("tamaraw:rate=80Mbit,round=2s", source=self.table("b.csv", GRADIENTS, n))
                for n in (10, 13, 18)]
        self.assertEqual(runs[0], runs[1])
        self.assertEqual([round(run[-1].time - 1, 2) for run in runs], [4, 4, 6])

    def test_slots(self):
        """The job's mean is 48 kB in 10 ms, so it needs the class that is twice doubled."""
        found = bursts(self.link("slots:period=10ms,bytes=30kB,size=1000"), gap=0.002)
        self.assertEqual({size for _, size in found}, {120_000})
        self.assertEqual({round(b[0] - a[0], 5) for a, b in zip(found, found[1:])}, {0.01})
        self.assertIn("class 3 of 4", self.report["notes"][0])

    def test_netshaper_spends_its_budget_as_the_run_goes_on(self):
        spent, overhead = [], []
        for epsilon, steps in (4, 12), (4, 48), (1, 12):
            self.defend(f"netshaper:epsilon={epsilon},sensitivity=20kB,window=0.5s",
                        source=self.table("b.csv", GRADIENTS, steps))
            spent.append(self.report["privacy"]["epsilon"])
            overhead.append(self.cost["bandwidth_overhead"])
        self.assertTrue(4 < spent[0] and 2 * spent[0] < spent[1] < 4.2 * spent[0] and spent[2] < spent[0], spent)
        self.assertGreater(overhead[2], 2 * overhead[0])

    def test_netshaper_counts_every_look_in_a_window(self):
        """A window of 291 ms can hold 30 looks that are 10 ms apart, as one of 300 ms does."""
        short, full = (self.json("defend", self.ring, "-d", f"netshaper:window={ms}ms")["privacy"] for ms in (291, 300))
        self.assertEqual(short, full)
        self.assertGreater(short["epsilon"], 8)

    def test_netshaper_promises_nothing_once_bytes_outstay_its_window(self):
        args = "defend", self.ring, "-d", "netshaper:window=20ms", "--link-rate", "20Mbit"
        report = self.json(*args)
        self.assertIsNone(report["privacy"])
        self.assertIn("longer than netshaper's window", report["privacy_reason"])
        self.assertRegex(self.run_fabtap(*args)[0], "Privacy +none: bytes waited")

    def test_netshaper_says_when_it_outruns_the_estimated_link(self):
        notes = self.json("defend", self.ring, "-d", "netshaper:sensitivity=10MB")["notes"]
        self.assertIn("netshaper assumes ports of", " ".join(notes))


class Links(RingTest):
    def shaped(self, rate, burst):
        """A job of 6 MB a step, as a token bucket lets it out."""
        out = self.tmp / "shaped.ftap"
        self.json("defend", self.table("b.csv", 4 * 10**6), "-d", f"pace:rate={rate},burst={burst}", "-w", out)
        return out

    def test_the_estimate_is_the_rate_of_a_token_bucket_and_not_that_of_its_bursts(self):
        for mbit, burst in (50, "128KiB"), (50, "32KiB"), (150, "256KiB"), (600, "192KiB"):
            report = self.json("defend", self.shaped(f"{mbit}Mbit", burst), "-d", "none")
            self.assertTrue(0.85 < report["link"]["bits_per_s"] / (mbit * 1e6) < 1.01, (mbit, burst, report["link"]))
            self.assertEqual(report["cost"]["delay_max_s"], 0)

    def test_dummies_compete_for_the_sustained_rate(self):
        """The recording was made behind token buckets of 500 Mbit/s, whose bursts reach twice that."""
        source = REAL / "ddp4-phases.pcap.zst"
        self.assert_near(self.json("defend", source, "-d", "none")["link"]["bits_per_s"], 490e6, 0.02)
        args = "defend", source, "-d", "dummies:rate=50Mbit,size=100kB"
        estimated, given = (self.json(*args, *more)["cost"]["slowdown"] for more in ([], ["--link-rate", "500Mbit"]))
        self.assertGreater(given, 0.1)
        self.assert_near(estimated, given, 0.25)

    def test_senders_that_meet_at_a_receiver_do_not_add_up(self):
        rows = [f"{step},{step}.4,{host},z,5000000\n" for step in range(6) for host in "abc"]
        (self.tmp / "star.csv").write_text("start_s,end_s,src,dst,bytes\n" + "".join(rows))
        self.assert_near(self.json("defend", self.tmp / "star.csv", "-d", "none")["link"]["bits_per_s"], 97e6, 0.03)

    def test_a_short_transfer_does_not_lend_its_time_to_a_long_one(self):
        rows = [f"{step},{step}.4,a,b,5000000\n{step}.0001,{step}.0002,a,c,2000\n" for step in range(6)]
        (self.tmp / "two.csv").write_text("start_s,end_s,src,dst,bytes\n" + "".join(rows))
        self.assert_near(self.json("defend", self.tmp / "two.csv", "-d", "none")["link"]["bits_per_s"], 97e6, 0.03)

    def test_a_chain_that_outruns_the_estimate_says_so(self):
        report = self.json("defend", self.ring, "-d", "dummies:rate=700Mbit")
        self.assert_near(report["link"]["needed_bits_per_s"], 736e6, 0.1)
        self.assertIn("the chain assumes ports of", report["notes"][0])


class Sites(RingTest):
    """With hosts 1 and 3 at one site, every link of the ring crosses: two in each direction, of 900 kB a step."""
    SPLIT = "--site", "10.0.0.1,10.0.0.3"

    def period(self, spec, *more):
        self.report = self.json("defend", self.ring, "-d", spec, "--overlap", "none", *more)
        return self.report["cost"]["period_after_s"]

    def test_all_that_crosses_shares_one_rate(self):
        self.assert_near(self.period("none", *self.SPLIT, "--site-rate", "8Mbit"), 1.8, 0.03)
        self.assert_near(self.report["site_needed_bits_per_s"], 8e6, 0.03)
        one_link = self.period("none", "--site", "10.0.0.1,10.0.0.2", "--site-rate", "8Mbit")
        self.assert_near(one_link, 0.138 + 0.9 - 0.066, 0.01)  # computing, then all but one offloaded frame

    def test_each_blocking_message_pays_the_latency(self):
        for spec in "none", "constant:rate=2Gbit", "netshaper:interval=1ms,sensitivity=1kB":
            added = self.period(spec, *self.SPLIT, "--site-latency", "20ms") - self.period(spec)
            self.assert_near(added, 3 * 0.02, 0.05)

    def test_a_timetable_gives_way_to_the_link_between_sites(self):
        for spec in "constant:rate=100Mbit", "netshaper:sensitivity=10MB":
            packets = self.link(spec, *self.SPLIT, "--site-rate", "80Mbit")
            most = max(collections.Counter(int(p.time * 100 + 0.001) for p in packets).values())
            self.assert_near(8 * 1514 * most * 100, 40e6, 0.04)

    def test_mistakes(self):
        rate = "--site-rate", "1Gbit"
        for args, why in ((["--site", "10.0.0.1,nowhere", *rate], "'nowhere', and the trace has no such host"),
                          ([*self.SPLIT, "--site", "10.0.0.3", *rate], "in two sites"),
                          (self.SPLIT, "go together"), (rate, "go together")):
            self.assertIn(why, self.run_fabtap("defend", self.ring, "-d", "none", *args, code=2)[1])


class Cap(RingTest):
    def cap(self, spec, *more):
        return self.json("defend", self.ring, "-d", spec, *more)["cap"]

    def test_it_is_reached_by_jobs_of_every_length(self):
        spec = "tamaraw:rate=8Mbit,round=1s"
        wires = {tuple(self.defend(spec, source=self.table("b.csv", 30_000, steps))) for steps in range(3, 18, 2)}
        self.assertEqual(len(wires), 4)
        self.assertEqual(self.cap("tamaraw:rate=80Mbit,round=1s", "--longest-run", "3.9s"),
                         {"run_bits": 2, "window_bits": 0, "longest_run_s": 3.9, "undefended_bytes": 0})

    def test_classes_and_lengths_multiply(self):
        cap = self.cap("slots:period=10ms,classes=8", "--longest-run", "10.235s")
        self.assertEqual((cap["window_bits"], cap["run_bits"]), (3, 13))

    def test_a_constant_rate_can_stop_at_any_packet(self):
        packets = self.link("constant:rate=80Mbit")
        self.assert_near(2 ** self.report["cap"]["run_bits"], 2 * len(packets), 0.001)

    def add_control(self, peer, hosts, reply_bytes):
        """A request to each of `hosts`, before the first step and after the last. An empty reply acknowledges it."""
        def record(time, src, dst, size):
            ports = (5000, 40000) if src == peer else (40000, 5000)
            frame = (bytes(12) + struct.pack(">HBBHIBBH", 0x800, 0x45, 0, 40 + size, 0, 64, 6, 0)
                     + bytes([10, 0, 0, src, 10, 0, 0, dst])
                     + struct.pack(">HHIIBBHI", *ports, 1 + size * (time > 0), 1, 0x50, 0x10, 1000, 0) + bytes(size))
            return struct.pack("<IIII", time, 900_000_000, len(frame), len(frame)) + frame

        self.defend("none")
        plain = (self.tmp / "out.pcap").read_bytes()
        early, late = (b"".join(record(time, peer, host, 30) + record(time, host, peer, reply_bytes) for host in hosts)
                       for time in (0, 3))
        (self.tmp / "control.pcap").write_bytes(plain[:24] + early + plain[24:] + late)
        return self.tmp / "control.pcap"

    def test_a_rank_that_shows_only_by_an_idle_connection_is_shaped_too(self):
        links = by_pair(self.defend("tamaraw:rate=80Mbit,round=4s", source=self.add_control(9, [1], 0)))
        for pair in (1, 9), (9, 1):
            self.assertTrue([(p.time, p.size) for p in links[pair]] == [(p.time, p.size) for p in links[1, 2]])
        self.assertEqual(self.report["cap"]["undefended_bytes"], 0)

    def test_traffic_that_stays_outside_is_named_beside_the_cap(self):
        """Messages that nothing acknowledges, and connections to every host, are those of a service."""
        spec = "tamaraw:rate=80Mbit,round=4s"
        for hosts, reply_bytes, total in ([1], 30, 336), ([1, 2, 3, 4], 0, 1104):
            source = self.add_control(9, hosts, reply_bytes)
            self.assertEqual(self.json("defend", source, "-d", spec)["cap"]["undefended_bytes"], total)
            self.assertRegex(self.run_fabtap("defend", source, "-d", spec)[0], "Proven cap.*\n.*stays undefended")
        args = "score", source, "-d", spec, "--runs", 25, "--link-rate", "10Gbit", "--max-slowdown", "50%"
        best = self.json(*args)["recommended"]
        self.assertEqual((best["cap"]["undefended_bytes"], best["exposed"][-1]), (1104, "undefended-traffic"))
        self.assertRegex(" ".join(self.run_fabtap(*args)[0].split()),
                         r"1.10 kB stays undefended, and can tell more Leaves open peers, [a-z, ]*undefended control")

    def test_there_is_none_without_a_proof(self):
        for args, why in ((["pad"], "follows the job"), (["netshaper"], "follows the job"),
                          (["constant:rate=80Mbit", "--longest-run", "1s"], "outlasts")):
            report = self.json("defend", self.ring, "-d", *args)
            self.assertIsNone(report["cap"])
            self.assertIn(why, report["cap_reason"])
        out, _ = self.run_fabtap("defend", self.ring, "-d", "constant:rate=80Mbit", "--longest-run", "1s")
        self.assertRegex(out, "Proven cap +none: .*raise --longest-run")


class Structure(RingTest):
    def test_tunnel(self):
        source = REAL / "pp4-1f1b.pcap.zst"
        plain, tunnelled = self.defend("none", source=source), self.defend("tunnel", source=source)
        self.assertEqual(sum(p.size for p in tunnelled), sum(p.size + 54 for p in plain))
        self.assertEqual({p.protocol for p in tunnelled}, {ESP})
        period = self.json("analyze", self.tmp / "out.pcap")["jobs"][0]["cadence"]["period_s"]
        self.assert_near(period, self.cost["period_before_s"], 0.05)

    def test_cover(self):
        for decoys, pairs in ("all", 12), (1, 8):
            links = by_pair(self.defend(f"cover:decoys={decoys}"))
            self.assertEqual(len(links), pairs)
            self.assertEqual(len({tuple(p.size for p in link) for link in links.values()}), 1)

    def test_cover_hides_the_ring_of_a_host_that_once_wrote_to_all(self):
        with self.ring.open("a") as table:
            table.writelines(f"0.5,0.502,10.0.0.1,10.0.0.{peer},200000\n" for peer in (2, 3, 4))
        links = by_pair(self.defend("cover"))
        self.assertEqual(len({sum(p.size for p in links[1, peer]) for peer in (2, 3, 4)}), 1)


class Application(RingTest):
    def analyzed(self, spec):
        self.cost = self.json("defend", self.ring, "-d", spec, "-w", self.tmp / "out.ftap")["cost"]
        return self.json("analyze", self.tmp / "out.ftap", "--dtype", "fp32")["jobs"][0]

    def test_pad_gradients_and_compress(self):
        for spec, size in ("pad-gradients", 2**20), ("pad-gradients:to=2MB", 2e6), ("compress:ratio=3", GRADIENTS / 3):
            self.assert_near(4 * self.analyzed(spec)["model"]["parameters"], size, 0.01)
        self.assertLess(self.cost["slowdown"], 0)

    def test_step_time(self):
        self.assert_near(self.analyzed("step-time:period=330ms")["cadence"]["period_s"], 0.33, 1e-4)
        self.assert_near(self.cost["period_after_s"], 0.33, 1e-4)

    def test_a_late_step_waits_for_the_next_tick(self):
        """The job's steps take 200 ms, and 204 ms once its buckets are fused."""
        for spec, step_s in (("step-time:period=202ms", 0.202), ("step-time:period=150ms", 0.3),
                             ("step-time:period=70ms", 0.21), ("fuse+step-time:period=202ms", 0.404)):
            self.assert_near(self.analyzed(spec)["cadence"]["period_s"], step_s, 1e-4)
            self.assert_near(self.cost["period_after_s"], step_s, 1e-4)
            self.assert_near(self.cost["slowdown"], step_s / 0.2 - 1, 1e-3)

    def test_a_few_late_steps_are_priced(self):
        """Steps take 100 ms, but in one of four a host is 30 ms late and misses the tick."""
        lines, now = ["start_s,end_s,src,dst,bytes"], 0
        for step in range(41):
            late = 0.03 * (step % 4 == 2)
            now += 0.08
            for chunk in range(4):
                for src, dst in "ab", "bc", "ca":
                    start = now + 0.005 * chunk + late * (chunk > 0 or src == "b")
                    lines.append(f"{start:.6f},{start + 0.00499:.6f},{src},{dst},500000")
            now += 0.02 + late
        (self.tmp / "late.csv").write_text("\n".join(lines) + "\n")
        report = self.json("defend", self.tmp / "late.csv", "-d", "step-time:period=120ms")
        self.assert_near(report["cost"]["period_after_s"], 0.12, 1e-3)
        self.assert_near(report["cost"]["slowdown"], (3 * 120 + 240) / (3 * 100 + 130) - 1, 0.01)
        self.assertRegex(" ".join(report["notes"]), "10 of 40 steps take more than 120 ms")

    def test_fuse(self):
        self.assertEqual(len(bursts(self.link("fuse", "--link-rate", "10Gbit"))), 12)
        self.assert_near(self.cost["period_after_s"], 0.204, 0.001)

    def test_sync(self):
        """A step without an exchange takes 198 ms. The average follows the backward pass, as under fuse."""
        self.assert_near(self.analyzed("sync:every=2")["cadence"]["period_s"], 0.198 + 0.204, 0.003)
        self.assertEqual(self.cost["bandwidth_overhead"], -0.5)

    def test_they_say_what_they_lack(self):
        for source, spec, why in (("no-training", "compress", "none are known"),
                                  ("pp4-1f1b", "fuse", "gradient buckets"),
                                  ("ps3", "sync:every=1000", "needs that many steps")):
            self.assertIn(why, self.run_fabtap("defend", REAL / f"{source}.pcap.zst", "-d", spec, code=1)[1])


class Command(RingTest):
    def test_every_listed_defense_runs_on_a_recording(self):
        listed, text = self.json("defend", "--list")["defenses"], self.run_fabtap("defend", "--list")[0]
        manual = (ROOT / "docs" / "defend.md").read_text()
        self.assertEqual(len(listed), (ROOT / "lib/sim/defense/kinds.def").read_text().count("\nKIND("))
        for defense in listed:
            needed = [p["name"] for p in defense["parameters"] if p["default"] is None]
            spec = defense["name"] + "".join(f":{name}={'4s' if name == 'period' else '30Mbit'}" for name in needed)
            self.assertIn(defense["summary"], text)
            self.assertIn(f"| `{defense['name']}", manual)
            report = self.json("defend", REAL / "roce-ddp4.pcap.zst", "-d", spec, "-w", self.tmp / "out.ftap")
            self.assertEqual(self.json("flows", self.tmp / "out.ftap")["capture"], report["defended"], spec)

    def test_money(self):
        cost = self.json("defend", self.ring, "-d", "step-time:period=0.3", "--gpus", 100, "--gpu-hour-cost", 2)["cost"]
        self.assert_near(cost["money_per_hour"], 100, 1e-4)
        self.assert_near(cost["money"], 200 * 11 * 0.1 / 3600, 1e-4)
        cost = self.json("defend", self.ring, "-d", "none")["cost"]
        self.assertIsNone(cost["money"])
        self.assertIn("GPU", cost["money_reason"])

    def test_the_text_report(self):
        text = self.run_fabtap("defend", self.ring, "-d", "step-time:period=0.3")[0]
        self.assertRegex(text, r"Step +300 ms, from 200 ms\n(.*\n)  Slowdown +\+50.0%\n")

    def test_other_jobs_are_left_alone(self):
        source, out = REAL / "two-jobs-noise.pcap.zst", self.tmp / "out.ftap"
        before = self.json("analyze", source)["jobs"]
        cost = self.json("defend", source, "-d", "constant:rate=1Gbit", "--job", 2, "-w", out)["cost"]
        self.assert_near(cost["period_before_s"], before[1]["cadence"]["period_s"], 1e-6)
        after = {frozenset(job["hosts"]): job["cadence"]["period_s"] for job in self.json("analyze", out)["jobs"]}
        self.assert_near(after[frozenset(before[0]["hosts"])], before[0]["cadence"]["period_s"], 0.01)

    def test_without_steps_the_period_is_unknown(self):
        (self.tmp / "one.csv").write_text("start_s,end_s,src,dst,bytes\n0,1,a,b,1000000\n")
        cost = self.json("defend", self.tmp / "one.csv", "-d", "pace:rate=2Mbit,burst=0")["cost"]
        self.assertIsNone(cost["period_after_s"])
        self.assertTrue(cost["period_reason"])
        self.assert_near(cost["slowdown"], 3, 1e-6)

    def test_an_empty_capture(self):
        (self.tmp / "empty.pcap").write_bytes(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 96, 1))
        self.assertEqual(self.defend("cover+slots", source=self.tmp / "empty.pcap"), [])
        self.assertIsNone(self.cost["bandwidth_overhead"])

    def test_a_cut_capture_is_defended_as_far_as_it_goes(self):
        self.defend("none")
        (self.tmp / "cut.pcap").write_bytes((self.tmp / "out.pcap").read_bytes()[:-9])
        self.assertGreater(self.json("defend", self.tmp / "cut.pcap", "-d", "pad", code=3)["cost"]["bytes_after"], 0)

    def test_standard_output(self):
        self.defend("jitter", "--seed", 7)
        command = [FABTAP, "defend", self.ring, "-d", "jitter", "--seed", "7", "-w", "-", "--format", "pcap"]
        piped = subprocess.run(command, capture_output=True, check=True).stdout
        self.assertEqual(piped, (self.tmp / "out.pcap").read_bytes())

    def test_refusals_leave_the_output_alone(self):
        out = self.tmp / "out.pcap"
        out.write_text("precious")
        for args, code, why in ((["-d", "constant:rate=400Gbit"], 1, "raise --max-size"),
                                (["-d", "dummies:rate=1Tbit,size=1KiB"], 1, "more than 20,000,000 transfers"),
                                (["-d", "dummies:rate=50Mbit+pace:rate=1Mbit", "--overlap", "none"], 1, "without end"),
                                (["-d", "none", "--link-rate", "0.5bit"], 2, "at least 1 bit/s"),
                                (["-d", "pad-gradients:to=1TB+pace:rate=1kbit"], 1, "three years"),
                                (["-d", "pad", "--job", 2], 2, "no job 2"),
                                (["-d", "pad", "--gpus", 8], 2, "go together"),
                                (["-d", "pad", "-d", "jitter"], 2, "join several with +"), ([], 2, "--defense"),
                                (["-d", "\x1b[2J"], 2, "\\x1b[2J")):
            _, err = self.run_fabtap("defend", self.ring, "-w", out, "--overwrite", *args, code=code)
            self.assertIn(why.lower(), err.lower())
        self.assertEqual(out.read_text(), "precious")
        self.assertEqual(sorted(path.name for path in self.tmp.iterdir()), ["out.pcap", "ring.csv"])

    def test_a_format_needs_an_output(self):
        self.assertIn("needs -w", self.run_fabtap("defend", self.ring, "-d", "pad", "--format", "pcap", code=2)[1])

    def test_the_input_is_not_overwritten(self):
        source = shutil.copy(ROOT / "tests" / "fixtures" / "inputs" / "traffic.pcap", self.tmp)
        self.assertIn("would be lost", self.run_fabtap("defend", source, "-d", "pad", "-w", source, code=2)[1])
