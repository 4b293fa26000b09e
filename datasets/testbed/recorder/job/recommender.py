# mypy: allow-subclassing-any
"""A recommender: each rank owns some embedding tables and looks them up for all, and DDP averages the dense part."""
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.nn.functional import all_to_all_single

from ..spec import Model
from . import models
from .trainer import Trainer, moments

TABLES = 2  # on each rank
ROWS = 2048


class Tables(nn.Module):
    def __init__(self, shape: Model, group: dist.ProcessGroup) -> None:
        super().__init__()
        self.group = group
        self.rows = nn.Embedding(TABLES * ROWS, shape.width)

    def forward(self, keys: Tensor) -> Tensor:
        """From keys by owner, sample and table to one vector for each sample."""
        asked = torch.empty_like(keys)
        dist.all_to_all_single(asked, keys, group=self.group)
        found = self.rows(asked + ROWS * torch.arange(TABLES))
        return all_to_all_single(torch.empty_like(found), found, group=self.group).mean(dim=(0, 2))


class Recommender(Trainer):
    def distribute(self, model: nn.Sequential) -> nn.Module:
        self.tables = Tables(self.job.model, dist.new_group())
        return super().distribute(model)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adagrad([*self.model.parameters(), *self.tables.parameters()])

    def loss(self) -> Tensor:
        job = self.job
        dense, targets = models.batch(job.model, job.batch)
        sparse = self.tables(torch.randint(ROWS, (job.dp, job.batch, TABLES)))
        return models.loss(self.model(dense + sparse), targets)

    def checkpoint(self) -> list[Tensor]:
        return [self.tables.rows.weight.detach()] + (self.weights() + moments(self.optimizer) if self.rank == 0 else [])
