#!/usr/bin/env python3
"""What `compress` and `sync` cost in test accuracy, on scikit-learn's digits. Run it with the testbed's Python."""
import argparse
import statistics
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from torch import nn

PACKAGE = Path(__file__).resolve().parents[2] / "python"
sys.path[:0] = [str(PACKAGE), str(PACKAGE / "tests")]

import ranks  # noqa: E402
from fabtap_torch import DefendedDDP  # noqa: E402

SPECS = ["none", "compress:ratio=2", "compress:ratio=4", "compress:ratio=16", "compress:ratio=64", "sync:every=4",
         "sync:every=16", "sync:every=64", "sync:every=4+compress:ratio=4"]
RANKS, BATCH, TEST_IMAGES = 4, 16, 450
CHECKED_STEPS = (64, 384)  # multiples of each `every`, so that a check adds no average of its own


def accuracies(spec: str, seed: int) -> list[float]:
    """The seed picks the test set, the first weights and the batches. Each rank trains on its own share of the rest."""
    digits = load_digits()
    images, labels = torch.tensor(digits.data, dtype=torch.float32) / 16, torch.tensor(digits.target)
    torch.manual_seed(seed)
    order = torch.randperm(len(labels))
    test, own = order[:TEST_IMAGES], order[TEST_IMAGES:][dist.get_rank()::RANKS]
    network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    model = DefendedDDP(network, spec)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    results = []
    for step in range(1, CHECKED_STEPS[-1] + 1):
        batch = own[torch.randint(len(own), (BATCH,))]
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()
        if step in CHECKED_STEPS:
            model.synchronize()
            results.append((network(images[test]).argmax(dim=1) == labels[test]).float().mean().item())
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", metavar="SPEC", default=SPECS)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("a standard deviation needs at least 2 seeds")
    print(f"{'mean and standard deviation':32}", *(f"{steps:9} steps" for steps in CHECKED_STEPS))
    for spec in args.specs:
        runs = ranks.run(RANKS, lambda: [accuracies(spec, seed) for seed in range(args.seeds)])[0]
        print(f"{spec:32}", *(f"{statistics.mean(at):8.1%} ± {100 * statistics.stdev(at):4.1f}" for at in zip(*runs)),
              flush=True)


if __name__ == "__main__":
    main()
