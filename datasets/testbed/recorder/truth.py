"""Assembles the truth of a recording from the case and the logs of its ranks."""
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

from .protocol import RankLog
from .spec import Case, Job

STRATEGIES = {"ddp": "data", "hf-trainer": "data", "mpi": "data", "local-sgd": "data", "gossip": "data",
              "recommender": "data", "zero1": "sharded-data", "zero2": "sharded-data", "fsdp": "sharded-data",
              "parameter-server": "parameter-server", "federated": "parameter-server", "expert": "expert"}
TRANSPORTS = {"mpi": "Open MPI/TCP", "federated": "TCP"}


def assemble(capture: str, case: Case, addresses: Sequence[str], logs: Sequence[RankLog]) -> dict[str, Any]:
    """`addresses` are in the order of Case.hosts, and `logs` in the order of its ranks."""
    jobs, first = [], 0
    for job in case.jobs:
        members = slice(first, first + job.ranks)
        jobs.append(_job_truth(job, addresses[members], logs[members]))
        first += job.ranks
    network = case.network
    unsaid_tunnel = case.tunnelled and "WireGuard" not in case.about
    transports = sorted({TRANSPORTS.get(job.scheme, "Gloo/TCP") for job in case.jobs})
    return {
        "capture": capture,
        "about": case.about + (", inside WireGuard" if unsaid_tunnel else ""),
        "source": f"PyTorch {logs[0].torch} over {' and '.join(transports)}" if logs else "TCP test traffic",
        "view": "whole switch" if network.tap is None else f"one host: {addresses[network.tap]}",
        "link_mbit": network.mbit,
        "storage": addresses[-1],
        "network": asdict(network),
        "noise": [asdict(noise) for noise in case.noise],
        "jobs": jobs,
    } | ({"lookalike": True} if case.lookalike else {}) | ({"defense": case.defense} if case.defense else {})


def strategy(job: Job) -> str:
    if sum(degree > 1 for degree in (job.dp, job.tp, job.pp)) > 1:
        return "hybrid"
    return "tensor" if job.tp > 1 else "pipeline" if job.pp > 1 else STRATEGIES[job.scheme]


def size_identifiable(job: Job) -> bool:
    """Whether every parameter crosses the wire in each step, in a way that can be told from activations."""
    if job.model.partly_trained or job.powersgd_rank or job.scheme in ("expert", "recommender"):
        return False
    return job.dp > 1 and job.tp == 1 and (job.pp == 1 or job.scheme == "ddp")


def _job_truth(job: Job, hosts: Sequence[str], logs: Sequence[RankLog]) -> dict[str, Any]:
    if job.scheme == "federated":  # only the server sees every round
        logs = logs[:1]
    steps = _steps(logs)
    periods = [later[1] - earlier[1] for earlier, later in pairwise(steps)]
    truth = {
        "hosts": list(hosts),
        "workload": "inference" if job.serves else "training",
        "strategy": strategy(job),
        "degrees": {"dp": job.dp, "tp": job.tp, "pp": job.pp},
        "parameters": logs[0].parameters,
        "dtype": job.gradients,
        "size_identifiable": size_identifiable(job),
        "period_s": round(statistics.median(periods), 6) if periods else None,
        "steps": steps,
        "phases": _phases(logs),
        "config": asdict(job),
    }
    if job.scheme == "recommender":  # its tables are model-parallel, along none of the three axes
        truth |= {"strategy_also": ["hybrid"], "degrees": {"dp": job.dp}}
    if logs[0].trained_parameters:
        truth["trained_parameters"] = logs[0].trained_parameters
    if job.straggler:
        truth["straggler"] = hosts[job.straggler.rank]
    if job.model.kind == "digits":
        truth["norms"] = {host: list(log.norms) for host, log in zip(hosts, logs) if log.norms}
        truth["faulty"] = [hosts[rank] for rank in job.fault.ranks] if job.fault else []
        truth["accuracy"] = logs[0].accuracy
    return truth


def _steps(logs: Sequence[RankLog]) -> list[list[float]]:
    """A step lasts from the first rank's start to the last rank's end, so neighbours may overlap."""
    return [[round(min(start for start, _ in spans), 6), round(max(end for _, end in spans), 6)]
            for spans in zip(*(log.steps for log in logs), strict=True)]


def _phases(logs: Sequence[RankLog]) -> list[dict[str, object]]:
    """A phase ends when its last rank leaves it, and the next begins there."""
    names = [name for name, _, _ in logs[0].phases]
    edges = [min(log.phases[0][1] for log in logs)]
    edges += [max(log.phases[i][2] for log in logs) for i in range(len(names))]
    return [{"phase": name, "start": round(start, 6), "end": round(end, 6)}
            for name, (start, end) in zip(names, pairwise(edges))]
