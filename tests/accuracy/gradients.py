#!/usr/bin/env python3
"""Scores `fabtap gradients` on recordings of honest and faulty workers: norms, false alarms and detections.

With --record, which needs root, the testbed first records the cases that FOLDER lacks. --seed draws them at random.
"""
import argparse
import json
import random
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

RECORD = Path(__file__).resolve().parents[2] / "datasets" / "testbed" / "record"
HONEST_CASES, CASES_PER_FAULT = 30, 6
FAULTS = ["scale", "sign", "labels", "noise", "shift", "nan"]
NORM_TOLERANCE = 0.01
COLUMNS = ["recordings", "read", "faulty", "named", "honest", "accused", "unjudged", "norms", "norms given",
           "within 1%", "within stated error"]


def draw_case(rng: random.Random, kind: str | None) -> dict[str, Any]:
    """Faulty workers are always a minority."""
    workers, steps = rng.randint(3 if kind else 2, 8), rng.choice([12, 20, 40])
    scheme = rng.choice(["ddp", "ddp", "ddp", "parameter-server"] + ["fsdp"] * (kind != "shift"))
    model = {"kind": "digits", "width": rng.randint(24, 96), "layers": rng.randint(1, 3),
             "batch_norm": rng.random() < 0.2}
    job = {"scheme": scheme, "dp": workers, "model": model, "plan": [["train", steps]], "seed": rng.randrange(10**6),
           "batch": rng.choice([16, 64, 256]), "learning_rate": rng.choice([0.01, 0.05]),
           "skew_alpha": rng.choice([0.1, 0.5, 2]) if rng.random() < (0.25 if kind else 0.6) else None,
           "reduce_loss": rng.random() < 0.3}
    if scheme == "ddp":
        job |= {"gradients": rng.choice(["fp32", "fp16", "bf16"]), "bucket_mib": rng.choice([None, 0.004])}
    if kind:
        first_worker = scheme == "parameter-server"
        ranks = rng.sample(range(first_worker, first_worker + workers), rng.randint(1, min(2, (workers - 1) // 2)))
        job["fault"] = {"kind": kind, "ranks": ranks, "first_step": rng.choice([0, steps // 2]),
                        "by": rng.choice([-5, 0.1, 3, 10]) if kind == "scale" else None}
    network = rng.choice([{}, {}, {"ipv6": True}, {"mtu": 1500, "offload": False, "loss": 0.01}])
    return {"about": f"Whole packets on the digits; fault: {kind or 'none'}", "network": network | {"payload": True},
            "jobs": [job]}


def draw_cases(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    return ({f"honest-{i}": draw_case(rng, None) for i in range(HONEST_CASES)}
            | {f"{kind}-{i}": draw_case(rng, kind) for i in range(CASES_PER_FAULT) for kind in FAULTS})


def record(folder: Path, seed: int) -> None:
    cases = draw_cases(seed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cases.json").write_text(json.dumps(cases))
    if missing := [name for name in cases if not (folder / f"{name}.truth.json").exists()]:
        subprocess.run([RECORD, "--cases", folder / "cases.json", "--out", folder, *missing], check=True)


def score_norms(worker: dict[str, Any], true_norms: list[float | None], counts: Counter[str]) -> None:
    """A worker with the wrong number of steps has no right norm."""
    counts["norms given"] += sum(norm is not None for norm in worker["norms"])
    if len(worker["norms"]) != len(true_norms):
        return
    for norm, error, true in zip(worker["norms"], worker["norm_errors"], true_norms):
        if norm is not None and true is not None:
            counts["within 1%"] += abs(norm - true) <= NORM_TOLERANCE * true
            counts["within stated error"] += abs(norm - true) <= error + 1e-5 * true  # the JSON has six digits


def score(fabtap: Path, capture: Path, job: dict[str, Any]) -> Counter[str]:
    result = subprocess.run([fabtap, "gradients", capture, "--dtype", job["dtype"], "--json"], capture_output=True)
    workers = {worker["host"]: worker for worker in json.loads(result.stdout or "{}").get("workers", [])}
    counts = Counter({"recordings": 1, "read": int(workers.keys() == job["norms"].keys())})
    for host, true_norms in job["norms"].items():
        is_faulty = host in job["faulty"]
        counts["faulty" if is_faulty else "honest"] += 1
        counts["norms"] += sum(norm is not None for norm in true_norms)
        if worker := workers.get(host):
            counts["named" if is_faulty else "accused"] += worker["suspect"]
            counts["unjudged"] += worker["verdict"] not in ("suspect", "consistent")
            score_norms(worker, true_norms, counts)
    return counts


def print_row(name: str, counts: Counter[str]) -> None:
    print(f"{name:20}", *(f"{counts[column]:{len(column)}}" for column in COLUMNS), sep="  ")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap", type=Path)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.record:
        record(args.folder, args.seed)
    files = sorted(args.folder.glob("*.truth.json"))
    if not files:
        parser.error(f"{args.folder} holds no truth file; make some with --record")
    print(" " * 20, *COLUMNS, sep="  ")
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for file in files:
        truth = json.loads(file.read_text())
        job = truth["jobs"][0]
        counts = score(args.fabtap.absolute(), args.folder / truth["capture"], job)
        print_row(file.name.removesuffix(".truth.json"), counts)
        fault, skew = job["config"]["fault"], job["config"]["skew_alpha"]
        for group in (fault["kind"] if fault else "honest, skewed" if skew else "honest", job["dtype"], "all"):
            groups[group] += counts
    print()
    for group, counts in sorted(groups.items()):
        print_row(group, counts)
    return 1 if groups["all"]["accused"] else 0


if __name__ == "__main__":
    sys.exit(main())
