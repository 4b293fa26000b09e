"""Jobs as running totals of bytes, and tables of their ports' counters."""
import bisect
import itertools
import random

START, HIGH, PARAMETERS, SECONDS = 1_800_000_000, 5 * 10**12, 25e6, 400


class Job:
    """Steps that end by sending for a share of their time. `breaks` has the seconds of rest before some of them."""

    def __init__(self, period, sending=0.3, jitter=0.03, start=0, end=SECONDS, breaks=None, seed=0):
        rng = random.Random(period + seed)
        times = (period * rng.gauss(1, jitter) + (breaks or {}).get(n, 0) for n in itertools.count())
        self.ends = list(itertools.takewhile(lambda at: at < end, itertools.accumulate(times, initial=start)))[1:]
        self.sending_s = sending * period

    def steps_done(self, at, early_s=0):
        done = bisect.bisect(self.ends, at + early_s)
        return done + (max(0, 1 - (self.ends[done] - at - early_s) / self.sending_s) if done < len(self.ends) else 0)


def exchanging(job, step_bytes):
    return lambda at: (step_bytes * job.steps_done(at),) * 2


def ring(hosts, job, nics=1, parameters=PARAMETERS):
    """{(host, port): a function from a time to the bytes sent and received}, for an all-reduce in fp32."""
    step_bytes = 1.01 * 8 * parameters * (len(hosts) - 1) / len(hosts) / nics
    return {(host, f"mlx5_{nic}"): exchanging(job, step_bytes) for host in hosts for nic in range(nics)}


def requests(rate, seed, answered=1):
    rng = random.Random(seed)
    sums = list(itertools.accumulate(rng.expovariate(1 / rate) for _ in range(4 * SECONDS)))
    return lambda at: (answered * sums[int(at)], sums[int(at)])


def added(*ports):
    return lambda at: tuple(map(sum, zip(*(port(at) for port in ports))))


def readings(ports, every=1, aligned=False, missed=0, refresh=0, seconds=SECONDS):
    """Each device is polled at its own offset, unless they are aligned."""
    for (device, port), totals in ports.items():
        rng = random.Random(device)
        first, timer = (0 if aligned else rng.random() * every), rng.random() * refresh
        for at in (first + n * every for n in range(int(seconds / every))):
            if rng.random() >= missed:
                sent, received = totals(max(0, at - (at - timer) % refresh) if refresh else at)
                yield f"{START + at:.3f}", device, port, HIGH + round(sent), HIGH + round(received)


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def table(ports, header="timestamp,host,port,tx_bytes,rx_bytes", **polling):
    return lines(header, readings(ports, **polling))
