"""A worker that learns scikit-learn's digits: its share of the images, and what its fault does to its gradients."""
import math
from collections.abc import Sequence
from functools import cache

import numpy
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from ..spec import Job
from . import models

TEST_IMAGES = 450
SHIFT_BATCHES = 8  # a worker that shifts its gradients estimates the honest mean and spread from this many batches


@cache
def digits() -> tuple[Tensor, Tensor]:
    """Every image, and its label."""
    images, labels = load_digits(return_X_y=True)
    return torch.tensor(images, dtype=torch.float32) / 16, torch.tensor(labels)


def split(seed: int) -> tuple[Tensor, Tensor]:
    """The numbers of the training images, and those of the test images."""
    order = torch.randperm(len(digits()[1]), generator=torch.Generator().manual_seed(seed))
    return order[TEST_IMAGES:], order[:TEST_IMAGES]


def accuracy(model: nn.Module, seed: int) -> float:
    """On the test images. An output that is not finite is a wrong answer."""
    images, labels = (tensor[split(seed)[1]] for tensor in digits())
    with torch.no_grad():
        logits = model.eval()(images)
    return float(((logits.argmax(dim=1) == labels) & logits.isfinite().all(dim=1)).float().mean())


def make_optimizer(job: Job, model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), lr=job.learning_rate, momentum=0.9)


class Worker:
    def __init__(self, job: Job, rank: int, model: nn.Module) -> None:
        self._job, self._rank, self._model = job, rank, model
        self._random = numpy.random.default_rng([job.seed, rank])
        self._training = split(job.seed)[0].numpy()
        self._own, self._chances = self._training[rank % job.dp::job.dp], None
        if job.skew_alpha:
            mix = self._random.dirichlet([job.skew_alpha] * models.DIGITS)
            weights = mix[digits()[1].numpy()[self._training]]
            self._own, self._chances = self._training, weights / weights.sum()
        self._fault: str | None = None  # the kind, in the steps that have one
        self._shifted: dict[Tensor, Tensor] = {}  # by parameter

    def begin(self, step: int) -> None:
        fault = self._job.fault
        self._fault = fault.kind if fault and fault.strikes(self._rank, step) else None
        if fault and self._fault == "shift":
            self._estimate_shifted(fault.strength)

    def batch(self) -> tuple[Tensor, Tensor]:
        chosen = self._random.choice(self._own, self._job.batch, p=self._chances)
        images, labels = (tensor[chosen] for tensor in digits())
        return images, models.DIGITS - 1 - labels if self._fault == "labels" else labels

    def alter(self, gradients: Tensor, parameters: Sequence[Tensor] = ()) -> None:
        """Applies the fault to a flat buffer. Only `shift` needs to know whose gradients the buffer holds."""
        if self._job.fault and self._fault == "scale":
            gradients.mul_(self._job.fault.strength)
        elif self._fault == "sign":
            gradients.neg_()
        elif self._fault == "noise":
            noise = torch.from_numpy(self._random.standard_normal(len(gradients)))
            gradients.copy_(noise * (gradients.norm() / noise.norm()))
        elif self._fault == "shift":
            gradients.copy_(torch.cat([self._shifted[parameter].flatten() for parameter in parameters]))
        elif self._fault == "nan":
            gradients[len(gradients) // 2] = math.nan

    def _estimate_shifted(self, deviations: float) -> None:
        """Each coordinate's mean over several honest batches, less that many of its standard deviations."""
        parameters, (images, labels) = list(self._model.parameters()), digits()
        batches = self._random.choice(self._training, (SHIFT_BATCHES, self._job.batch))
        samples = [torch.autograd.grad(models.loss(self._model(images[chosen]), labels[chosen]), parameters)
                   for chosen in batches]
        for parameter, gradients in zip(parameters, zip(*samples)):
            stacked = torch.stack(gradients)
            mean = stacked.mean(dim=0)
            spread = ((stacked - mean).square().sum(dim=0) / (SHIFT_BATCHES - 1)).sqrt()
            self._shifted[parameter] = mean - deviations * spread
