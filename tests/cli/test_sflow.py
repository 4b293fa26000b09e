"""How many packets sFlow's flow samples stand for, and the ports that its counter samples give."""
import collections
import ipaddress
import itertools
import random
import struct

import harness
import wire
from reading import ReadingTest, payloads
from wire import A, B

PACKETS, RATE = 40000, 16
FRAME = wire.roce(wire.bth(7, 0, 1024))


class Agent:
    """Samples packets at its ports, and keeps the counts that a real agent does."""
    datagrams = itertools.count(1)

    def __init__(self, address=1, true_rate=RATE, kept=1, arriving=1, pool="exact"):
        self.address, self.true_rate, self.kept, self.arriving, self.pool = address, true_rate, kept, arriving, pool
        self.rng = random.Random(address)
        self.seen, self.sent, self.dropped = (collections.Counter() for _ in range(3))

    def see(self, frame, port=3, way=None):
        self.seen[port] += 1
        if self.rng.randrange(self.true_rate):
            return []
        if self.rng.random() >= self.kept:
            self.dropped[port] += 1
            return []
        self.sent[port] += 1
        pool = {"exact": self.seen[port] - 1000, "lazy": self.seen[port] // 500 * 500, "none": 0,
                "made up": self.sent[port] * RATE}[self.pool] % 2**32
        datagram = wire.sflow([frame], RATE, next(self.datagrams), self.address, port=port, way=way or (port, 99),
                              counts=(self.sent[port], pool, self.dropped[port]))
        return [datagram] if self.rng.random() < self.arriving else []


class Samples(ReadingTest):
    def check(self, path):
        """`path` gives the datagrams that one packet causes."""
        report = self.read_frames([datagram for i in range(PACKETS) for datagram in path(i)], snap=400)
        self.assert_near(payloads(report)[A, B], PACKETS * 1024, 1.5 * report["traffic"]["sampling_error"])
        return report["quality"]

    def test_samples_that_the_agent_dropped(self):
        for pool in ("exact", "lazy", "none", "made up"):
            agent = Agent(kept=0.5, pool=pool)
            quality = self.check(lambda _: agent.see(FRAME))
            self.assertAlmostEqual(quality["samples_lost"], agent.dropped[3], delta=10)

    def test_datagrams_that_were_lost(self):
        agent = Agent(arriving=0.6, pool="none")
        self.check(lambda _: agent.see(FRAME))

    def test_a_true_rate_that_only_the_pool_shows(self):
        for pool in ("exact", "lazy"):
            agent = Agent(true_rate=2 * RATE, pool=pool)
            self.check(lambda _: agent.see(FRAME))

    def test_an_agent_that_restarts(self):
        agents = Agent(kept=0.7), Agent(kept=0.7)
        self.check(lambda i: agents[2 * i // PACKETS].see(FRAME))

    def test_a_restart_is_not_a_run_of_late_samples(self):
        numbers = [*range(1, 200), *range(2, 200)]
        datagrams = [wire.sflow([FRAME], RATE, i, counts=(n, 0, 0)) for i, n in enumerate(numbers)]
        report = self.read_frames(datagrams, snap=400)
        self.assertEqual(payloads(report), {(A, B): len(numbers) * RATE * 1024})

    def test_an_agent_that_numbers_its_dropped_samples(self):
        datagrams = [wire.sflow([FRAME], RATE, i, counts=(2 * i, 2 * i * RATE, i)) for i in range(1, 201)]
        self.assertEqual(payloads(self.read_frames(datagrams, snap=400)), {(A, B): 399 * RATE * 1024})

    def test_a_flow_sprayed_over_the_ports_of_a_switch(self):
        agent = Agent()
        self.check(lambda i: agent.see(FRAME, 1 + i % 4))

    def test_sampling_on_the_way_in_and_on_the_way_out(self):
        agent = Agent()
        self.check(lambda i: agent.see(FRAME, 1, (1, 2 + i % 2)) + agent.see(FRAME, 2 + i % 2, (1, 2 + i % 2)))

    def test_a_flow_sprayed_over_spines_and_sampled_again_at_the_leaf(self):
        spines, leaf = [Agent(address) for address in range(1, 5)], Agent(9)
        self.check(lambda i: spines[i % 4].see(bytes([2, 0, 0, 0, 1, i % 4]) + wire.routed(FRAME)[6:])
                   + leaf.see(wire.routed(FRAME, 2), 1 + i % 4))

    def test_hops_that_tag_a_flow_differently(self):
        first, second = Agent(1), Agent(2)
        self.check(lambda _: first.see(wire.tagged(FRAME, 10)) + second.see(wire.tagged(wire.routed(FRAME), 20)))

    def test_tenants_at_one_switch(self):
        agent = Agent()
        datagrams = [d for _ in range(4000) for vlan in (10, 11) for d in agent.see(wire.tagged(FRAME, vlan), vlan)]
        self.assertEqual(set(payloads(self.read_frames(datagrams, snap=400))),
                         {(f"{A}%vlan{n}", f"{B}%vlan{n}") for n in (10, 11)})


UNKNOWN = 2**64 - 1


def counter_sample(index, received, sent, kind=6, name=None, expanded=False):
    records = [(2, bytes(52)), (1, struct.pack(">IIQIIQ24xQ24x", index, kind, 4 * 10**11, 1, 3, received, sent))]
    if name is not None:
        records.append((1005, struct.pack(">I", len(name)) + name + bytes(-len(name) % 4)))
    body = struct.pack(">I", 1) + bytes(4 * expanded) + struct.pack(">II", index, len(records))
    body += b"".join(struct.pack(">II", form, len(record)) + record for form, record in records)
    return struct.pack(">II", 4 if expanded else 2, len(body)) + body


def polled(samples, agent="192.0.2.7", polls=11, snap=1500):
    """A datagram a second. `samples` gives those of one poll."""
    address = ipaddress.ip_address(agent).packed
    header = struct.pack(">II", 5, 1 if len(address) == 4 else 2) + address
    return [wire.at(10**6 * i, wire.outer(17, wire.udp(
        50000, 6343, header + struct.pack(">4I", 0, i, 1000 * i, len(samples(i))) + b"".join(samples(i)))), snap)
        for i in range(polls)]


def one_port(i):
    return [counter_sample(3, 10**12 + 7000 * i, 10**9 + 500 * i)]


class Counters(ReadingTest):
    def ports(self, records, *args):
        """The bytes that each port's host sent and received."""
        report = self.read_records(sorted(records), *args)
        return {p["name"]: (p["sent_bytes"], p["received_bytes"]) for p in report.get("ports") or []}

    def test_a_host_sends_what_its_switch_receives(self):
        self.assertEqual(self.ports(polled(one_port)), {"192.0.2.7:3": (70000, 5000)})

    def test_both_forms_of_sample_and_of_address(self):
        def expanded(i):
            return [counter_sample(1 << 25, 10**12 + 10 * i, 10**12 + i, expanded=True)]
        self.assertEqual(self.ports(polled(expanded, "fd00::7") + polled(one_port)),
                         {"fd00::7:33554432": (100, 10), "192.0.2.7:3": (70000, 5000)})

    def test_an_agent_without_an_address_goes_by_its_datagrams(self):
        self.assertEqual(list(self.ports(polled(one_port, "0.0.0.0"))), ["192.0.2.1:3"])

    def test_a_port_goes_by_its_name_if_that_is_text(self):
        names = (b"Ethernet1/1", b"\x1b[2J", b"\xff\xfe", b"", b"x" * 200)
        ports = self.ports(polled(lambda i: [counter_sample(k, 9 + i, 9 + i, name=n) for k, n in enumerate(names)]))
        self.assertEqual(set(ports), {f"192.0.2.7:{name}" for name in ("Ethernet1/1", 1, 2, 3, 4)})

    def test_aggregates_and_loopbacks_are_no_ports(self):
        records = polled(lambda i: one_port(i) + [counter_sample(kind, 9 + i, 9 + i, kind) for kind in (24, 135, 161)])
        self.assertEqual(list(self.ports(records)), ["192.0.2.7:3"])

    def test_a_counter_that_the_agent_lacks_is_unknown(self):
        records = polled(lambda i: [counter_sample(3, 10**12 + 7000 * i, UNKNOWN)])
        self.assertEqual(self.ports(records), {"192.0.2.7:3": (70000, None)})

    def test_copies_losses_and_two_polls_in_one_datagram(self):
        records = polled(one_port)
        copied = records + [record._replace(time_ns=record.time_ns + 20000) for record in records]
        doubled = polled(lambda i: one_port(i) + [counter_sample(3, 10**12 + 7000 * i + 1, 10**9 + 500 * i + 1)])
        for variant in (copied, records[:3] + records[6:], doubled):
            self.assertEqual(self.ports(variant), {"192.0.2.7:3": (70000, 5000)})

    def test_a_datagram_that_is_cut_short_gives_its_whole_samples(self):
        records = polled(lambda i: one_port(i) + [counter_sample(4, 9 + i, 9 + i)], snap=340)
        self.assertEqual(self.ports(records), {"192.0.2.7:3": (70000, 5000)})

    def test_packets_and_flow_samples_are_preferred_when_they_are_more(self):
        for count, ports in ((5, 1), (50, 0)):
            packets = wire.spaced([wire.tcp(1000 * i, 1000) for i in range(count)])
            samples = wire.spaced([wire.sflow([FRAME], RATE, i, counts=(i, 0, 0)) for i in range(count)], snap=400)
            self.assertEqual(len(self.ports(polled(one_port) + packets)), ports)
            self.assertEqual(len(self.ports(polled(one_port) + samples)), ports)
        capture = self.file(wire.pcap(sorted(polled(one_port) + packets)))
        self.assertIn("-f 'udp port 6343'", self.run_fabtap("flows", capture)[1])
        self.assertEqual(len(self.ports(polled(one_port) + packets, "-f", "udp port 6343")), 1)

    def test_reduce_says_that_it_cannot_keep_counters(self):
        alone, out = self.file(wire.pcap(polled(one_port))), self.tmp / "out.ftap"
        self.assertIn("not the counters of ports", self.run_fabtap("reduce", alone, "-o", out, code=1)[1])
        mixed = self.file(wire.pcap(sorted(polled(one_port) + wire.spaced([wire.tcp(0, 1000)]))))
        self.assertIn("11 sFlow counter samples were left out", self.run_fabtap("reduce", mixed, "-o", out)[1])

    def test_the_counters_of_a_real_job_show_it(self):
        """Four hosts train with DDP for 40 steps of 505 ms, and their switch is polled every 100 ms."""
        capture = harness.ROOT / "tests/fixtures/reports/sflow-counters.pcap.zst"
        job, = self.json("analyze", capture, "--dtype", "fp32")["jobs"]
        self.assertEqual((len(job["hosts"]), job["workload"]), (4, "training"))
        self.assert_near(job["cadence"]["period_s"], 0.505, 0.05)
        self.assertTrue(job["model"]["parameters_low"] <= 1565824 <= job["model"]["parameters_high"])
