"""The right answer about a benchmark's capture, from the truth of the job that it was made from."""
import json
import pathlib
import statistics
import struct
from typing import Any, NamedTuple

PCAP_HEADER_BYTES = 24
RECORD_HEADER = struct.Struct("=4I")  # seconds, nanoseconds, captured bytes, wire bytes: as `tile` writes them
PERIOD_TOLERANCE, SIZE_TOLERANCE = 0.05, 0.02
SLOWEST_PACE, FASTEST_PACE = 1.1, 0.9  # of the copies that `tile` plays together


class Expected(NamedTuple):
    """So many jobs, all alike."""
    jobs: int
    hosts: int
    strategy: str
    parameters: int
    dtype: str
    step_ends: list[float]  # of the original, in Unix seconds
    repeats: int = 1  # of the original in each job
    paces: tuple[float, float] = (1, 1)


def of_job(truth: pathlib.Path) -> Expected:
    job = json.loads(truth.read_text())["jobs"][0]
    return Expected(1, len(job["hosts"]), job["strategy"], job["parameters"], job["dtype"],
                    [end for _, end in job["steps"]])


def span_of(capture: pathlib.Path) -> tuple[float, float]:
    content, at, times = capture.read_bytes(), PCAP_HEADER_BYTES, []
    while at < len(content):
        seconds, nanoseconds, captured_bytes, _ = RECORD_HEADER.unpack_from(content, at)
        times.append(seconds + nanoseconds / 1e9)
        at += RECORD_HEADER.size + captured_bytes
    return times[0], times[-1]


def of_copies(job: Expected, first_copy: pathlib.Path, layout: str, copies: int) -> Expected:
    """`first_copy` is the part of the job's capture that was tiled, with its original times."""
    first_s, last_s = span_of(first_copy)
    job = job._replace(step_ends=[end for end in job.step_ends if first_s <= end <= last_s])
    if layout == "in-turn":
        return job._replace(repeats=copies)
    return job._replace(jobs=copies, paces=(FASTEST_PACE, SLOWEST_PACE))


def job_mistakes(job: dict[str, Any], right: Expected) -> list[str]:
    ends = right.step_ends
    low, middle, high = statistics.quantiles([b - a for a, b in zip(ends, ends[1:])])
    ranges = {
        "hosts": (len(job["hosts"]), right.hosts, right.hosts),
        "period": (job["cadence"]["period_s"], right.paces[0] * min(low, (1 - PERIOD_TOLERANCE) * middle),
                   right.paces[1] * max(high, (1 + PERIOD_TOLERANCE) * middle)),
        # Each copy is cut within a step, which may count or not, or run into the next copy's first.
        "step count": (len(job["steps"]), right.repeats * (len(ends) - 1), right.repeats * (len(ends) + 1)),
        "size": (job["model"]["parameters"],
                 (1 - SIZE_TOLERANCE) * right.parameters, (1 + SIZE_TOLERANCE) * right.parameters)}
    wrong = [f"{name} {said}, not {least:.7g} to {most:.7g}" for name, (said, least, most) in ranges.items()
             if said is None or not least <= said <= most]
    if (strategy := job["parallelism"]["strategy"]) != right.strategy:
        wrong.append(f"strategy {strategy}, not {right.strategy}")
    return wrong


def mistakes(report: dict[str, Any], right: Expected) -> list[str]:
    """`report` is the JSON of `fabtap analyze`."""
    jobs = report["jobs"]
    if len(jobs) != right.jobs:
        return [f"{len(jobs)} jobs, not {right.jobs}"]
    return [f"job {number}: {mistake}" for number, job in enumerate(jobs, 1) for mistake in job_mistakes(job, right)]
