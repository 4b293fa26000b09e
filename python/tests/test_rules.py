"""The aggregation rules against plain references, and as DDP's hook on real process groups."""
import math
import statistics
import unittest

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import ranks
from fabtap_torch import DefendedDDP, aggregate, register_rule

ROBUST = ["median", "trimmed-mean", "krum", "multi-krum", "geometric-median"]


def rows(workers, length=12, seed=0):
    return 1 + torch.randn(workers, length, generator=torch.Generator().manual_seed(seed))


def reference(points, rule, faulty):
    """The papers' definitions, on lists."""
    n = len(points)
    if rule in ("krum", "multi-krum"):
        scores = [sum(sorted(math.dist(p, q) ** 2 for q in points if q is not p)[:n - faulty - 2]) for p in points]
        points = [points[i] for i in sorted(range(n), key=scores.__getitem__)[:1 if rule == "krum" else n - faulty]]
    trim = faulty if rule == "trimmed-mean" else 0
    centre = statistics.median if rule == "median" else statistics.fmean
    return torch.tensor([centre(sorted(column)[trim:len(column) - trim]) for column in zip(*points)])


class Rules(unittest.TestCase):
    def test_each_matches_its_definition(self):
        for workers, faulty in ((3, 0), (5, 1), (6, 1), (7, 2), (12, 3)):
            for seed in range(5):
                for rule in ("mean", "median", "trimmed-mean", "krum", "multi-krum"):
                    with self.subTest(rule=rule, workers=workers, seed=seed):
                        gradients, tolerated = rows(workers, seed=seed), 0 if rule == "mean" else faulty
                        torch.testing.assert_close(aggregate(gradients, rule, faulty=tolerated),
                                                   reference(gradients.tolist(), rule, tolerated))

    def test_the_geometric_median_balances_the_directions_to_the_workers(self):
        for workers in (3, 4, 9):
            gradients = rows(workers)
            gradients[0] *= 1000
            directions = nn.functional.normalize(gradients - aggregate(gradients, "geometric-median", faulty=1))
            self.assertLess(directions.sum(dim=0).norm(), 1e-3)

    def test_known_geometric_medians(self):
        for name, points, expected in (("Fermat's point", [[0, 0], [1, 0], [0, 1]], [(3 - 3 ** 0.5) / 6] * 2),
                                       ("an obtuse corner", [[0, 0], [4, 1], [-4, 1]], [0, 0]),
                                       ("crossing diagonals", [[0, 0], [4, 0], [6, 6], [0, 4]], [2, 2]),
                                       ("a majority", [[1, 2], [1, 2], [9, 9]], [1, 2])):
            with self.subTest(name):
                found = aggregate(torch.tensor(points).float(), "geometric-median", faulty=1)
                self.assertLess(math.dist(found.tolist(), expected), 2e-3)

    def test_no_value_from_a_minority_moves_the_result_far(self):
        for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
            largest = torch.finfo(dtype).max
            for values in ((1e4, 1e4), (largest, -largest), (math.nan, largest), (math.inf, -math.inf)):
                for rule in ROBUST:
                    with self.subTest(rule=rule, dtype=dtype, values=values):
                        gradients = (1 + rows(7) / 100).to(dtype)
                        gradients[0], gradients[4] = values
                        result = aggregate(gradients, rule, faulty=2)
                        torch.testing.assert_close(result, torch.ones(12, dtype=dtype), rtol=0, atol=0.06)

    def test_one_nan_leaves_the_whole_worker_out(self):
        gradients = rows(7)
        gradients[0, 3] = math.nan
        for rule in ROBUST:
            self.assertTrue(torch.equal(aggregate(gradients, rule, faulty=2), aggregate(gradients[1:], rule, faulty=1)))

    def test_an_overflow_on_too_many_workers_stays_visible(self):
        gradients = rows(5)
        gradients[:2, 0] = math.inf
        for rule in ROBUST:
            self.assertTrue(aggregate(gradients, rule, faulty=1).isnan().all())
        self.assertTrue(aggregate(gradients, "mean", faulty=0).isnan().all())

    def test_refusals(self):
        for gradients, rule, faulty, cause in (
                (rows(6), "krum", 2, "krum needs at least 7 workers to tolerate 2 faulty, and there are 6"),
                (rows(4), "multi-krum", 1, "at least 5 workers"), (rows(4), "median", 2, "at least 5 workers"),
                (rows(2), "trimmed-mean", 1, "at least 3"), (rows(2), "geometric-median", 1, "at least 3"),
                (rows(9), "mean", 1, "tolerates no faulty worker"), (rows(9), "medain", 1, "choose from mean, median"),
                (rows(9), "median", -1, "whole number"), (rows(9), "median", 0.2, "whole number"),
                (rows(9)[0], "median", 1, "one for each worker"), (rows(9).long(), "median", 1, "floating-point")):
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                aggregate(gradients, rule, faulty=faulty)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 40), nn.Tanh(), nn.Linear(40, 40), nn.Tanh(), nn.Linear(40, 2))


def backward(model, rank, step):
    """Rank 1's gradients are large in the first steps, and NaN in the last."""
    inputs = rows(16, 8, seed=10 * step + rank)
    (model(inputs).square().mean() * (1 if rank != 1 else -50 if step < 2 else math.nan)).backward()
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def hooked_gradients(options):
    results = {}
    for rule in ROBUST:
        model = DistributedDataParallel(network(), bucket_cap_mb=0.001, **options)
        register_rule(model, rule, faulty=1)
        for step in range(3):
            model.zero_grad()
            results[rule, step] = backward(model, dist.get_rank(), step)
    return results


def refusals():
    def sparse():
        model = DistributedDataParallel(nn.Embedding(4, 2, sparse=True))
        register_rule(model, "mean", faulty=0)
        model(torch.tensor([1])).sum().backward()

    messages = []
    for attempt in (lambda: register_rule(DistributedDataParallel(network()), "median", faulty=1),
                    lambda: register_rule(network(), "mean", faulty=0),
                    lambda: register_rule(DefendedDDP(network(), "fuse"), "mean", faulty=0),
                    lambda: register_rule(DistributedDataParallel(network(), skip_all_reduce_unused_params=True),
                                          "mean", faulty=0),
                    sparse):
        try:
            attempt()
        except ValueError as error:
            messages.append(str(error))
    return messages


class Hook(unittest.TestCase):
    def test_every_rank_gets_the_rule_of_the_whole_gradients(self):
        for options in ({}, {"gradient_as_bucket_view": True, "static_graph": True}):
            first, *others = ranks.run(5, hooked_gradients, options)
            self.assertEqual(len(first), 3 * len(ROBUST))
            for (rule, step), result in first.items():
                with self.subTest(rule=rule, step=step, options=options):
                    gradients = torch.stack([backward(network(), rank, step) for rank in range(5)])
                    torch.testing.assert_close(result, aggregate(gradients, rule, faulty=1))
                    self.assertTrue(all(torch.equal(result, other[rule, step]) for other in others))

    def test_refusals(self):
        causes = "at least 3 workers", "not Sequential", "not DefendedDDP", "every bucket", "dense gradients"
        for message, cause in zip(ranks.run(2, refusals)[0], causes, strict=True):
            self.assertIn(cause, message)
