"""Copies of a recording with what befalls real captures: too few steps, gaps, loss, sampling and a bad clock."""
import pathlib
import random
import struct
import subprocess
from typing import Iterator, NamedTuple

from score import Json

FILE_HEADER_BYTES = 24
FRACTIONS_A_SECOND = {b"\xd4\xc3\xb2\xa1": 10**6, b"\x4d\x3c\xb2\xa1": 10**9}  # by the magic of a little-endian pcap


class Packet(NamedTuple):
    time_s: float
    rest: bytes  # the record from its lengths on


def packets_of(content: bytes) -> Iterator[Packet]:
    at, fractions = FILE_HEADER_BYTES, FRACTIONS_A_SECOND[content[:4]]
    while at < len(content):
        seconds, fraction, kept = struct.unpack_from("<III", content, at)
        yield Packet(seconds + fraction / fractions, content[at + 8:at + 16 + kept])
        at += 16 + kept


def damaged(packets: list[Packet], job: Json, rng: random.Random) -> Iterator[list[Packet]]:
    ends, period_s = [end for _, end in job["steps"]], job["period_s"]
    for steps in (2, 3, 4, 6):
        start_s = rng.choice(ends[:-steps]) + rng.random() * period_s / 2
        yield [p for p in packets if 0 <= p.time_s - start_s < steps * period_s]
    middle_s, gap_s = rng.uniform(ends[len(ends) // 3], ends[-len(ends) // 3]), rng.uniform(0.5, 3) * period_s
    yield [p for p in packets if not 0 < p.time_s - middle_s < gap_s]
    yield [Packet(p.time_s - 2 * gap_s * (p.time_s > middle_s), p.rest) for p in packets]
    burst_s, share = rng.uniform(0.01, 0.1), rng.uniform(0.05, 0.25)
    bursts = sorted({p.time_s // burst_s for p in packets})
    lost = set(rng.sample(bursts, round(share * len(bursts))))
    yield [p for p in packets if p.time_s // burst_s not in lost]
    yield [p for p in packets if rng.random() < share / 2]


def copies(capture: pathlib.Path, truth: Json) -> Iterator[bytes]:
    """Whole pcap files. There are none unless the capture is a pcap of one job that only trains, for 10 to 50 steps."""
    jobs = truth["jobs"]
    if not capture.name.endswith(".pcap.zst") or len(jobs) != 1:
        return
    if not 10 <= len(jobs[0]["steps"]) <= 50 or len(jobs[0]["phases"]) > 2:
        return
    content = subprocess.run(["zstd", "-dc", capture], check=True, stdout=subprocess.PIPE).stdout
    fractions = FRACTIONS_A_SECOND[content[:4]]
    for packets in damaged(list(packets_of(content)), jobs[0], random.Random(len(content))):
        yield content[:FILE_HEADER_BYTES] + b"".join(
            struct.pack("<II", int(p.time_s), int(p.time_s % 1 * fractions)) + p.rest for p in packets)
