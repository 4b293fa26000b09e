"""Hours of a small fabric, as a pcap, in which nothing lasts: jobs come and go, each on new hosts, connections are
replaced, and strangers send one packet each. `follow()` pipes it through `fabtap watch` and notes its memory."""
import collections
import json
import os
import pathlib
import random
import re
import struct
import subprocess
import tempfile

import harness
import wire

HOUR_S, SEGMENT_BYTES, STEPS_OF_A_CONNECTION = 3600, 60000, 20
HEADERS = struct.Struct(">12xHBxH5xB2xIIHHIIBBH4x")

Job = collections.namedtuple("Job", "hosts start_s steps period_s buckets")
Result = collections.namedtuple("Result", "jobs events packets peak_mib")


def segment(time_s, src, dst, port, sequence, payload):
    time_ns = wire.EPOCH_NS + round(time_s * 1e9)
    frame = HEADERS.pack(0x0800, 0x45, 40 + payload, 6, src, dst, port, 29000, sequence % 2**32, 1, 0x50, 0x18, 512)
    return time_ns, struct.pack("<4I", *divmod(time_ns, 10**9), len(frame), len(frame) + payload) + frame


def plan(rng, hours, lanes):
    """In each lane, one job follows another."""
    jobs = []
    for _ in range(lanes):
        start_s = rng.uniform(0, 60)
        while start_s < hours * HOUR_S - 600:
            period_s, first = rng.uniform(8, 20), 0x0A000001 + 256 * len(jobs)
            steps = int(min(rng.uniform(0.3, 2) * HOUR_S, hours * HOUR_S - start_s - 60) / period_s)
            buckets = rng.sample(range(1, 5), 3)
            jobs.append(Job(range(first, first + rng.randint(3, 4)), start_s, steps, period_s, buckets))
            start_s += steps * period_s + rng.uniform(30, 900)
    return jobs


def ring_traffic(job, from_s, to_s):
    """Of the steps that begin in this span: a quiet forward pass, and then each bucket goes round the ring."""
    for step in range(max(0, int((from_s - job.start_s) / job.period_s)), job.steps):
        begins_s = job.start_s + step * job.period_s
        if begins_s >= to_s:
            return
        if begins_s < from_s:
            continue
        connection, sent = divmod(step, STEPS_OF_A_CONNECTION)
        sent *= sum(job.buckets)
        late_s = random.Random(job.hosts[0] * 4096 + step).uniform(0, 0.03) * job.period_s
        for bucket, count in enumerate(job.buckets):
            for piece in range(count):
                time_s = begins_s + late_s + (0.5 + 0.1 * bucket) * job.period_s + 50e-6 * piece
                for src, dst in zip(job.hosts, [*job.hosts[1:], job.hosts[0]]):
                    yield segment(time_s, src, dst, 30000 + connection, sent * SEGMENT_BYTES, SEGMENT_BYTES)
                sent += 1


def hour_of(jobs, hour, strangers):
    packets = [p for job in jobs for p in ring_traffic(job, hour * HOUR_S, (hour + 1) * HOUR_S)]
    first = 0x0B000000 + hour * strangers
    return packets + [segment((hour + i / strangers) * HOUR_S, first + i, 0x0C000001, 1024, 0, 300)
                      for i in range(strangers)]


def follow(hours, lanes, strangers_each_hour, *options):
    """`peak_mib` is the most memory that it had held by the end of each hour."""
    jobs, waiting, packets, peak_mib = plan(random.Random(1), hours, lanes), [], 0, []
    environment = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=1"}  # or freed memory would count
    with tempfile.TemporaryFile() as events:
        with subprocess.Popen([harness.FABTAP, "watch", "--json", "-r", "-", *options], stdin=subprocess.PIPE,
                              stdout=events, env=environment) as watch:
            watch.stdin.write(wire.pcap([]))
            for hour in range(hours):
                waiting = sorted(waiting + hour_of(jobs, hour, strangers_each_hour))
                due = [record for time_ns, record in waiting if time_ns < wire.EPOCH_NS + (hour + 1) * HOUR_S * 10**9]
                watch.stdin.write(b"".join(due))
                watch.stdin.flush()
                waiting, packets = waiting[len(due):], packets + len(due)
                status = pathlib.Path(f"/proc/{watch.pid}/status").read_text()
                peak_mib.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024)
        assert watch.returncode == 0
        events.seek(0)
        return Result(jobs, [json.loads(line) for line in events], packets, peak_mib)
