"""Compares the answer of `fabtap analyze --json` with a truth file, from the testbed or from `fabtap synth`.

A capture is wholly right if it passes every check:
- Jobs, hosts, strategy and degrees are the true ones, so "unknown" is wrong. A lookalike fails only as sure training.
- The period is within 5%, or inside the true interquartile range.
- The steps' ends have an F1 of 0.9, and half of each phase is found under its name.
- Where traffic settles the size, it is within 2%, or the truth's "size_tolerance" (as under LL128 or in a tunnel).
- The size interval holds the truth and, on a recording, is no wider than NARROW or WIDE.
- The slow node is named first, and no other is named.
"""
import bisect
import dataclasses
import statistics
from typing import Any, Iterator, NamedTuple

Json = dict[str, Any]

NARROW, WIDE = 1.1, 4  # the widest interval on a recording, high over low: where traffic settles the size, and else
PERIOD_CLAIM_FACTOR = 1.6  # a claimed period is wrong only if it is a part or a multiple of the step


class Claim(NamedTuple):
    kind: str
    confidence: float
    right: bool


@dataclasses.dataclass
class Score:
    strategy: str                      # the true one, or "inference"
    said: str
    wrong: list[str]                   # the checks that failed
    size_error: float | None = None    # where the traffic settles the size
    held: bool | None = None           # whether the interval held the truth; None if no size was given
    width: float | None = None         # of the interval, high over low
    straggler: bool | None = None      # whether it was named; None if there was none
    straggler_cost: float = 1          # the share by which it lengthens the steps, if the truth says


def steps_found(true_ends: list[float], ends: list[float], period: float) -> float:
    """F1 of the step ends. The wire's edge of a step is not the host's, so one constant shift is allowed."""
    def hits(shift: float) -> int:
        places = (bisect.bisect_left(ends, end + shift - period / 4) for end in true_ends)
        return len({i for i, end in zip(places, true_ends) if i < len(ends) and ends[i] <= end + shift + period / 4})
    return 2 * max(hits(period * k / 16) for k in range(-16, 17)) / (len(ends) + len(true_ends))


def is_generated(truth: Json) -> bool:
    return "layout" in truth


def phases_found(truth: list[Json], said: list[Json], origin: float, shortest_s: float) -> bool:
    """Each true phase that lasts long enough is mostly covered by one of its name."""
    def covered(true: Json) -> float:
        return float(sum(max(0, min(true["end"], origin + p["end_s"]) - max(true["start"], origin + p["start_s"]))
                         for p in said if p["phase"] == true["phase"]))
    return all(covered(p) >= (p["end"] - p["start"]) / 2 for p in truth
               if p["phase"] != "init" and p["end"] - p["start"] > shortest_s)


def check_timing(truth: Json, job: Json, origin: float) -> dict[str, bool]:
    true_ends = [end for _, end in truth["steps"]]
    low, middle, high = statistics.quantiles([b - a for a, b in zip(true_ends, true_ends[1:])])
    return {"period": min(low, 0.95 * middle) <= (job["cadence"]["period_s"] or 0) <= max(high, 1.05 * middle),
            "steps": steps_found(true_ends, [origin + step["end_s"] for step in job["steps"]], middle) >= 0.9,
            "phases": phases_found(truth["phases"], job["phases"], origin, 2 * middle * is_generated(truth))}


def strategies(truth: Json) -> list[str]:
    return [truth["strategy"], *truth.get("strategy_also", [])]


def slow_hosts(truth: Json) -> list[str]:
    """Every address of the slow node, if there is one."""
    if "straggler" not in truth:
        return []
    return next((nics for nics in truth.get("nodes", []) if truth["straggler"] in nics), [truth["straggler"]])


def holds(model: Json, truth: Json) -> bool:
    return bool(model["parameters_low"] <= truth["parameters"] <= model["parameters_high"])


def training_claims(truth: Json, job: Json) -> Iterator[Claim]:
    cadence, parallelism, model = job["cadence"], job["parallelism"], job["model"]
    if cadence["period_s"]:
        ratio = cadence["period_s"] / truth["period_s"]
        yield Claim("period", cadence["confidence"], 1 / PERIOD_CLAIM_FACTOR < ratio < PERIOD_CLAIM_FACTOR)
    if parallelism["strategy"] != "unknown":
        yield Claim("strategy", parallelism["confidence"], parallelism["strategy"] in strategies(truth))
    if model["parameters"]:
        yield Claim("size", model["confidence"], holds(model, truth))
    for straggler in job["stragglers"] if "straggler" in truth else []:
        yield Claim("straggler", straggler["confidence"], straggler["host"] in slow_hosts(truth))


def claims(true_jobs: list[Json], answer: Json) -> Iterator[Claim]:
    """All that the answer asserts. A second job on the hosts of one true job is a false one."""
    taken: list[Json | None] = []
    for job in answer["jobs"]:
        if job["workload"] == "unknown":
            continue
        hosts = set(job["hosts"])
        truth = max(true_jobs, key=lambda true: len(hosts & set(true["hosts"])), default=None)
        real = (truth is not None and truth not in taken and hosts <= set(truth["hosts"])
                and job["workload"] == truth["workload"])
        taken.append(truth)
        yield Claim("job", job["confidence"], real)
        if truth and real and truth["workload"] == "training":
            yield from training_claims(truth, job)


def score(truth: Json, whole_view: bool, answer: Json, true_jobs: int) -> Score:
    training = truth["workload"] == "training"
    result = Score(truth["strategy"] if training else "inference", "none", ["found"])
    result.straggler = False if "straggler" in truth else None
    result.straggler_cost = truth.get("straggler_cost", 1)
    hosts = set(truth["hosts"])
    job = max(answer["jobs"], key=lambda j: len(hosts & set(j["hosts"])), default=None)
    if job is None or not hosts & set(job["hosts"]):
        return result
    parallelism, model = job["parallelism"], job["model"]
    result.said = parallelism["strategy"] if job["workload"] == "training" else job["workload"]
    named = [straggler["host"] for straggler in job["stragglers"]]
    checks = {"hosts": set(job["hosts"]) == hosts if whole_view else set(job["hosts"]) <= hosts,
              "jobs": len(answer["jobs"]) <= true_jobs,
              "strategy": result.said in (strategies(truth) if training else [result.strategy])}
    if training:
        checks |= check_timing(truth, job, answer["capture"]["start_unix_s"])
        checks["degrees"] = all(parallelism[axis] == degree or (parallelism[axis] is None and not whole_view)
                                for axis, degree in truth["degrees"].items())
        slow = slow_hosts(truth)
        checks["blameless"] = all(host in slow for host in named)
        if slow:
            result.straggler = checks["straggler"] = bool(named) and named[0] in slow
    if model["parameters"] is not None:
        result.held = checks["interval"] = holds(model, truth)
        result.width = model["parameters_high"] / model["parameters_low"]
        settled = truth["size_identifiable"] and whole_view
        checks["width"] = is_generated(truth) or result.width <= (NARROW if settled else WIDE)
    if training and truth["size_identifiable"] and whole_view:
        result.size_error = abs((model["parameters"] or 0) / truth["parameters"] - 1)
        checks["size"] = result.size_error <= truth.get("size_tolerance", 0.02)
    result.wrong = [name for name, passed in checks.items() if not passed]
    return result
