"""Aggregation rules: one gradient from those of all workers, some of which may be faulty."""
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

WEISZFELD_STEPS = 100
# Both are shares of the workers' median distance from the estimate.
WEISZFELD_TOLERANCE = 1e-5
WEISZFELD_MIN_DISTANCE = 1e-4


def _mean(rows: Tensor, _faulty: int) -> Tensor:
    return rows.mean(dim=0)


def _trimmed_mean(rows: Tensor, faulty: int) -> Tensor:
    """Leaves out the `faulty` lowest and highest values of each coordinate (Yin et al., 2018)."""
    return rows.sort(dim=0).values[faulty:len(rows) - faulty].mean(dim=0)


def _median(rows: Tensor, _faulty: int) -> Tensor:
    return _trimmed_mean(rows, (len(rows) - 1) // 2)


def _krum(rows: Tensor, faulty: int) -> Tensor:
    return rows[_by_krum_score(rows, faulty)[0]].clone()


def _multi_krum(rows: Tensor, faulty: int) -> Tensor:
    return rows[_by_krum_score(rows, faulty)[:len(rows) - faulty]].mean(dim=0)


def _by_krum_score(rows: Tensor, faulty: int) -> Tensor:
    """Orders workers by their squared distances to the n - f - 2 nearest others (Blanchard et al., 2017)."""
    squares = torch.stack([_distances(rows, row) for row in rows]).square()
    return squares.sort(dim=1).values[:, 1:len(rows) - faulty - 1].sum(dim=1).argsort(stable=True)


def _geometric_median(rows: Tensor, faulty: int) -> Tensor:
    """Weiszfeld's iteration. It starts from the coordinate-wise median, which a minority cannot move far."""
    centre = _median(rows, faulty)
    for _ in range(WEISZFELD_STEPS):
        distances = _distances(rows, centre)
        spread = distances.median()
        if spread == 0:  # at least half of the workers are at the centre
            break
        weights = 1 / distances.clamp(min=WEISZFELD_MIN_DISTANCE * spread)
        # Rounding the weights hides the last bits of the distances, which depend on a rank's number of threads.
        weights = (weights / weights.sum()).float()
        previous, centre = centre, torch.zeros_like(centre)
        for weight, row in zip(weights, rows):
            centre += weight * row
        if (centre - previous).norm(dtype=torch.float64) <= WEISZFELD_TOLERANCE * spread:
            break
    return centre


def _distances(rows: Tensor, point: Tensor) -> Tensor:
    """In double precision, where the square of a huge gradient does not overflow."""
    return torch.stack([(row - point).norm(dtype=torch.float64) for row in rows])


@dataclass(frozen=True)
class Rule:
    combine: Callable[[Tensor, int], Tensor]
    spare_workers: int | None  # the rule needs this many more than twice the faulty ones; None if it tolerates none


RULES = {"mean": Rule(_mean, None), "median": Rule(_median, 1), "trimmed-mean": Rule(_trimmed_mean, 1),
         "krum": Rule(_krum, 3), "multi-krum": Rule(_multi_krum, 3), "geometric-median": Rule(_geometric_median, 1)}


def check(rule: str, workers: int, faulty: int) -> None:
    """Raises ValueError unless the rule tolerates `faulty` among that many workers."""
    if rule not in RULES:
        raise ValueError(f"unknown rule {rule!r}; choose from {', '.join(RULES)}")
    if not isinstance(faulty, int) or faulty < 0:
        raise ValueError(f"faulty must be a whole number of workers, 0 or more, not {faulty!r}")
    spare = RULES[rule].spare_workers
    if spare is None and faulty:
        raise ValueError(f"the {rule} tolerates no faulty worker; set faulty=0, or choose another rule")
    needed = 2 * faulty + (spare or 1)
    if workers < needed:
        raise ValueError(f"{rule} needs at least {needed} workers to tolerate {faulty} faulty, and there are {workers}")


def aggregate(gradients: Tensor, rule: str, *, faulty: int) -> Tensor:
    """Combines a row for each worker into one gradient of the same type.

    A row with a NaN or an infinity is left out, and counts as one of the `faulty`. With more such rows than that, as
    after an overflow under loss scaling, the result is NaN, so that a gradient scaler skips the step.
    """
    if gradients.dim() != 2 or not gradients.is_floating_point():
        raise ValueError(f"gradients must be floating-point rows, one for each worker, not {gradients.dtype} "
                         f"of shape {tuple(gradients.shape)}")
    check(rule, len(gradients), faulty)
    finite = gradients.isfinite().all(dim=1)
    left_out = len(gradients) - int(finite.sum())
    if left_out > faulty:
        return torch.full_like(gradients[0], math.nan)
    rows = (gradients[finite] if left_out else gradients).to(torch.promote_types(gradients.dtype, torch.float32))
    return RULES[rule].combine(rows, faulty - left_out).to(gradients.dtype)
