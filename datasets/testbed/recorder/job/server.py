"""A synchronous parameter server on rank 0. Workers push gradients and pull weights, point to point."""
import torch
import torch.distributed as dist
from torch import Tensor, nn

from .parallel import flatten, unflatten
from .trainer import Trainer

SERVER = 0


class ParameterServer(Trainer):
    def distribute(self, model: nn.Sequential) -> nn.Module:
        return model

    def step(self) -> None:
        if dist.get_rank() == SERVER:
            self._serve()
        else:
            self._work()

    def evaluation_loss(self) -> Tensor:
        return torch.zeros(()) if dist.get_rank() == SERVER else self.loss()

    def checkpoint(self) -> list[Tensor]:
        return super().checkpoint() if dist.get_rank() == SERVER else []

    def push(self, gradients: Tensor) -> None:
        dist.send(gradients, SERVER)

    def _work(self) -> None:
        self.compute_gradients()
        buffer = flatten(parameter.grad for parameter in self.model.parameters())
        self.push(buffer)
        dist.recv(buffer, SERVER)
        unflatten(buffer, self.weights())
        self.model.zero_grad()

    def _serve(self) -> None:
        workers = range(1, self.job.ranks)
        pushed = torch.empty(len(workers), self.parameter_count)
        for transfer in [dist.irecv(row, worker) for row, worker in zip(pushed, workers)]:
            transfer.wait()
        for parameter in self.model.parameters():
            parameter.grad = torch.empty_like(parameter)
        unflatten(pushed.mean(dim=0), [parameter.grad for parameter in self.model.parameters()])
        self.update()
        weights = flatten(self.weights())
        for transfer in [dist.isend(weights, worker) for worker in workers]:
            transfer.wait()
