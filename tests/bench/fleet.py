"""Checks the answer about a generated fleet of ports against the jobs that the `fleet` program put in it."""
from typing import Any, NamedTuple

Json = dict[str, Any]

ENOUGH, PERIOD_TOLERANCE = 0.95, 0.05


class Shares(NamedTuple):
    jobs: float     # with exactly their hosts and their period; false jobs count against it
    members: float  # hosts that are in the job that has most of their fellows; false members count against it


def shares_right(truth: list[Json], answer: Json) -> Shares:
    found = [job for job in answer["jobs"] if job["workload"] == "training"]
    jobs = members = 0
    for true in truth:
        hosts = set(true["hosts"])
        if best := max(found, key=lambda job: len(hosts & set(job["hosts"])), default=None):
            members += len(hosts & set(best["hosts"]))
            error = abs(best["cadence"]["period_s"] / true["period_s"] - 1)
            jobs += set(best["hosts"]) == hosts and error < PERIOD_TOLERANCE
    listed = max(sum(len(job["hosts"]) for job in side) for side in (truth, found))
    return Shares(jobs / max(len(truth), len(found)), members / listed)
