"""The ordinary training loop, which serves DDP, FSDP and tensor parallelism. Other schemes override parts of it."""
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.nn.parallel import DistributedDataParallel

from ..protocol import Orders
from . import models, parallel

MASTER_PORT = 29500


class Trainer:
    def __init__(self, orders: Orders, model: nn.Sequential) -> None:
        self.job, self.rank, self.hooks = orders.job, orders.rank, orders.hooks
        self.parameter_count = models.count_parameters(model)
        self.norms: list[float | None] = []  # of the gradients handed in at each step, where the trainer logs them
        self.accuracy: float | None = None  # on a test set after the last step, where the trainer measures it
        self.join(orders.master)
        self.model = self.distribute(model)
        self.optimizer = self.make_optimizer()

    def join(self, master: str) -> None:
        store = dist.TCPStore(master, MASTER_PORT, self.job.ranks, is_master=self.rank == 0)
        dist.init_process_group("gloo", store=store, rank=self.rank, world_size=self.job.ranks)

    def barrier(self) -> None:
        dist.barrier()

    def leave(self) -> None:
        dist.barrier()
        dist.destroy_process_group()

    def distribute(self, model: nn.Sequential) -> nn.Module:
        self.mesh = parallel.make_mesh(self.job)
        return parallel.spread(self.job, model, self.mesh, self.hooks)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.model.parameters(), lr=1e-4)

    def run(self, turns: Iterator[None]) -> None:
        """Takes a step for each turn. The rest of the plan happens while the next turn is fetched."""
        for _ in turns:
            self.step()

    def step(self) -> None:
        self.compute_gradients()
        parallel.finish_gradients(self.job, self.model.parameters(), self.mesh)
        self.update()

    def compute_gradients(self) -> None:
        for i in range(self.job.micro):
            with self._exchanging_gradients(i == self.job.micro - 1):
                self.loss().backward()

    def update(self) -> None:
        self.optimizer.step()
        self.optimizer.zero_grad()

    def loss(self) -> Tensor:
        inputs, targets = models.batch(self.job.model, self.job.batch)
        return models.loss(self.model(inputs), targets)

    def evaluate(self, batches: int) -> None:
        self.model.eval()
        with torch.no_grad():
            for _ in range(batches):
                self.sum_over_ranks(self.evaluation_loss())
        self.model.train()

    def sum_over_ranks(self, tensor: Tensor) -> None:
        dist.all_reduce(tensor)

    def evaluation_loss(self) -> Tensor:
        return self.loss()

    def checkpoint(self) -> list[Tensor]:
        """What this rank saves: its shard, or its part of the first replica."""
        first_replica = self.rank // self.job.tp % self.job.dp == 0
        return self.weights() + moments(self.optimizer) if first_replica or self.job.scheme == "fsdp" else []

    def weights(self) -> list[Tensor]:
        return [parallel.local(parameter) for parameter in self.model.parameters()]

    @contextmanager
    def _exchanging_gradients(self, wanted: bool) -> Iterator[None]:
        if isinstance(self.model, FSDPModule):
            self.model.set_requires_gradient_sync(wanted)
        held_back = isinstance(self.model, DistributedDataParallel) and not wanted
        with self.model.no_sync() if held_back else nullcontext():
            yield


def moments(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [parallel.local(tensor) for state in optimizer.state.values() for tensor in state.values()]
