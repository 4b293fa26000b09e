"""Tables of a four-host ring whose steps change, written without fabtap's generator."""
import collections
import csv
import random

START_S = 1740837540  # 2025-03-01T13:59:00Z
COMPUTE_S, NETWORK_S, BYTES = 0.8, 0.2, 50_000_000


def ring(before, after, compute=0.0, network=0.0, slow_link=0.0, stall=0.0, jitter=0.01, again=0, seed=1):
    """`before` steps of 1 s, `after` steps that are longer by the given seconds, and `again` steps of 1 s."""
    rng, now, rows = random.Random(seed), START_S, ["start_s,end_s,src,dst,bytes"]
    for step in range(before + after + again):
        slow = before <= step < before + after
        now += (COMPUTE_S + slow * compute) * rng.lognormvariate(0, jitter)
        pieces = 16 if stall else 1
        stalled = rng.randrange(1, 16)
        for piece in range(pieces):
            now += slow * stall * (piece == stalled)
            length = (NETWORK_S + slow * network) / pieces
            for host in range(4):
                end = now + length + slow * slow_link * (host == 2)
                rows.append(f"{now:.6f},{end:.6f},h{host},h{(host + 1) % 4},{BYTES // pieces}")
            now += length + slow * slow_link
    return "\n".join(rows) + "\n"


def polled(table, poll_s):
    """The same traffic as the running totals of each link."""
    moved = collections.defaultdict(collections.Counter)
    for row in csv.DictReader(table.splitlines()):
        start, end = float(row["start_s"]) - START_S, float(row["end_s"]) - START_S
        for poll in range(int(start / poll_s), int(end / poll_s) + 1):
            share = (min(end, (poll + 1) * poll_s) - max(start, poll * poll_s)) / (end - start)
            moved[row["src"], row["dst"]][poll + 1] += share * int(row["bytes"])
    rows = ["timestamp,src,dst,bytes"]
    for (src, dst), polls in moved.items():
        total = 10**9
        for poll in range(max(polls) + 3):
            total += polls[poll]
            rows.append(f"{START_S + poll * poll_s:.3f},{src},{dst},{total:.0f}")
    return "\n".join(rows) + "\n"
