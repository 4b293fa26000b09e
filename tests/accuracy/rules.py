#!/usr/bin/env python3
"""Final test accuracy on scikit-learn's digits for each fault under each rule. Run it with the testbed's Python.

One process plays all the workers, with the testbed's faults and the package's rules. --check compares that simulation
with real jobs that the testbed recorded.
"""
import argparse
import json
import statistics
import sys
from dataclasses import replace
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "datasets" / "testbed")]

from fabtap_torch import aggregate, rules, wire  # noqa: E402
from recorder import schema  # noqa: E402
from recorder.job import models, workers  # noqa: E402
from recorder.spec import Aggregation, Fault, Job, Model  # noqa: E402

FAULTY = (1, 4)
HONEST = Job((("train", 150),), dp=7, batch=16, model=Model("digits", width=32, layers=1))
JOBS = {"none": HONEST,
        "none, skewed data": replace(HONEST, skew_alpha=0.3),
        "scaled by -10": replace(HONEST, fault=Fault("scale", FAULTY, by=-10)),
        "sign flipped": replace(HONEST, fault=Fault("sign", FAULTY)),
        "labels flipped": replace(HONEST, fault=Fault("labels", FAULTY)),
        "noise of the same norm": replace(HONEST, fault=Fault("noise", FAULTY)),
        "shifted by one deviation": replace(HONEST, fault=Fault("shift", FAULTY)),
        "NaN": replace(HONEST, fault=Fault("nan", FAULTY))}
CHECK_TOLERANCE = 0.02  # rounding and the order of a bucket's values differ between the two


def simulate(job: Job) -> float:
    torch.manual_seed(job.seed)
    model = models.build(job.model)
    parameters, optimizer = list(model.parameters()), workers.make_optimizer(job, model)
    for parameter in parameters:
        parameter.grad = torch.zeros_like(parameter)
    everyone = [workers.Worker(job, rank, model) for rank in range(job.dp)]
    aggregation = job.aggregation or Aggregation("mean", 0)
    for step in range(job.steps):
        gradients = []
        for worker in everyone:
            worker.begin(step)
            images, labels = worker.batch()
            gradients.append(wire.flatten(torch.autograd.grad(models.loss(model(images), labels), parameters)))
            worker.alter(gradients[-1], parameters)
        result = aggregate(torch.stack(gradients), aggregation.rule, faulty=aggregation.faulty)
        wire.unflatten(result, [parameter.grad for parameter in parameters])
        optimizer.step()
    return workers.accuracy(model, job.seed)


def print_table(seeds: int) -> None:
    print("| fault |", " | ".join(rules.RULES), "|\n|" + " --- |" * (1 + len(rules.RULES)))
    for name, job in JOBS.items():
        cells = []
        for rule in rules.RULES:
            aggregation = Aggregation(rule, 0 if rule == "mean" else len(FAULTY))
            runs = [100 * simulate(replace(job, aggregation=aggregation, seed=seed)) for seed in range(seeds)]
            cells.append(f"{statistics.mean(runs):.0f} ± {statistics.stdev(runs):.0f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def check(truth_file: Path) -> bool:
    truth = json.loads(truth_file.read_text())["jobs"][0]
    simulated = simulate(schema.build(Job, truth["config"], truth_file.name))
    print(f"{truth_file.name:40} real {truth['accuracy']:.1%}, simulated {simulated:.1%}")
    return abs(simulated - truth["accuracy"]) <= CHECK_TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--check", type=Path, nargs="+", metavar="TRUTH", help="truth files of DDP on the digits")
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("a standard deviation needs at least 2 seeds")
    torch.set_num_threads(1)
    if args.check:
        return 0 if all([check(file) for file in args.check]) else 1
    print_table(args.seeds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
