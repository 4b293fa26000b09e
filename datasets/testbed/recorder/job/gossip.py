"""Decentralised training: after each update a rank averages its weights with those of a few peers."""
import torch
import torch.distributed as dist
from torch import nn

from .. import peers
from .parallel import flatten, unflatten
from .trainer import Trainer


class Gossip(Trainer):
    steps_taken = 0

    def distribute(self, model: nn.Sequential) -> nn.Module:
        return model

    def step(self) -> None:
        self.compute_gradients()
        self.update()
        targets, sources = peers.gossip(self.job.graph, self.rank, self.job.dp, self.steps_taken)
        own = flatten(self.weights())
        theirs = [torch.empty_like(own) for _ in sources]
        transfers = [dist.irecv(buffer, source) for buffer, source in zip(theirs, sources)]
        for transfer in transfers + [dist.isend(own, target) for target in targets]:
            transfer.wait()
        unflatten(torch.stack([own, *theirs]).mean(dim=0), self.weights())
        self.steps_taken += 1
