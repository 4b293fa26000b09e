"""Looks for a pulsing load in the times of cells, as an observer who knows exactly when the load is on.

Each pulse gives one difference between the cells of its busy half and those of its idle half. A leak is a mean
difference of several standard errors.
"""
import collections
import contextlib
import os
import statistics

from traffic import PULSE_S

Contrast = collections.namedtuple("Contrast", "mean_us error_us")


@contextlib.contextmanager
def pulsing(a, b, send_bytes, compute):
    """TCP in both directions, and if asked a computation on every core."""
    load = [a.traffic("compute", before=("setsid", "taskset", "--cpu-list", core))
            for core in os.sched_getaffinity(0) if compute]
    if send_bytes:
        load.append(b.traffic("pulse-listen", "10.8.0.2", send_bytes))
        load[-1].await_line("listening")
        load.append(a.traffic("pulse-connect", "10.8.0.2", send_bytes))
    yield
    for process in reversed(load):
        process.abandon()


def lateness(frames, number_of, gap_s):
    """(when a cell was due, how late it was), counted from the most punctual cell."""
    due_s = [(number_of(frame) - number_of(frames[0])) % 2**32 * gap_s for frame in frames]
    start_s = min(frame.time_s - due for frame, due in zip(frames, due_s))
    return [(start_s + due, frame.time_s - start_s - due) for frame, due in zip(frames, due_s)]


def jitter(cells):
    """(when a cell was due, how far its lateness was from that of the cell before)"""
    return [(due_s, abs(late_s - before_s)) for (_, before_s), (due_s, late_s) in zip(cells, cells[1:])]


def batches_of_two(frames, number_of):
    """The first frame of each batch, and (when it came, how soon the second followed)."""
    by_parity = [], []
    for first, second in zip(frames, frames[1:]):
        by_parity[number_of(first) % 2].append((first, (first.time_s, second.time_s - first.time_s)))
    return zip(*min(by_parity, key=lambda batches: statistics.median(gap_s for _, (_, gap_s) in batches)))


def contrast(cells):
    """The highest hundredth of the values is cut down, so that a few pauses of the machine cannot drown a leak."""
    ceiling_s = statistics.quantiles([value_s for _, value_s in cells], n=100)[98]
    pulses = collections.defaultdict(lambda: ([], []))
    for due_s, value_s in cells:
        pulses[due_s // PULSE_S][due_s % PULSE_S >= PULSE_S / 2].append(1e6 * min(value_s, ceiling_s))
    differences = [statistics.fmean(busy) - statistics.fmean(idle) for busy, idle in pulses.values() if busy and idle]
    return Contrast(statistics.fmean(differences), statistics.stdev(differences) / len(differences) ** 0.5)
