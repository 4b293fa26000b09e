"""ZeRO-2: an all-to-all hands each rank the gradients of its shard, and a gather returns the updated weights."""
import math

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional

from . import parallel
from .trainer import Trainer, moments


class Zero2(Trainer):
    def distribute(self, model: nn.Sequential) -> nn.Module:
        for parameter in model.parameters():
            dist.broadcast(parameter.detach(), 0)
        self.buckets = parallel.buckets(model.parameters(), self.job.bucket_mib or math.inf)
        self.shards = [nn.Parameter(self._rows(bucket)[self.rank].clone()) for bucket in self.buckets]
        return model

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.shards, lr=1e-4)

    def step(self) -> None:
        self.compute_gradients()
        for bucket, shard in zip(self.buckets, self.shards):
            outgoing = self._rows([parameter.grad for parameter in bucket])
            incoming = torch.empty_like(outgoing)
            dist.all_to_all_single(incoming, outgoing)
            shard.grad = incoming.mean(dim=0)
        self.update()
        self.model.zero_grad()
        for bucket, shard in zip(self.buckets, self.shards):
            pieces = [torch.empty_like(shard) for _ in range(self.job.dp)]
            dist.all_gather(pieces, shard.detach())
            parallel.unflatten(torch.cat(pieces)[:sum(parameter.numel() for parameter in bucket)], bucket)

    def checkpoint(self) -> list[Tensor]:
        return moments(self.optimizer) + (self.weights() if self.rank == 0 else [])

    def _rows(self, tensors: list[Tensor]) -> Tensor:
        """One equal row for each rank, the last padded."""
        flat = parallel.flatten(tensors)
        return functional.pad(flat, (0, -len(flat) % self.job.dp)).view(self.job.dp, -1)
