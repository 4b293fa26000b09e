"""Data parallelism on Open MPI's all-reduce, by whichever algorithm it picks for each size and number of ranks."""
from mpi4py import MPI
from torch import Tensor, nn

from . import parallel
from .trainer import Trainer


class OpenMpi(Trainer):
    def join(self, master: str) -> None:
        """mpirun has already introduced the ranks."""

    def barrier(self) -> None:
        MPI.COMM_WORLD.Barrier()

    def leave(self) -> None:
        self.barrier()
        MPI.Finalize()

    def distribute(self, model: nn.Sequential) -> nn.Module:
        for parameter in model.parameters():
            MPI.COMM_WORLD.Bcast(parameter.detach().numpy())
        return model

    def step(self) -> None:
        self.compute_gradients()
        gradients = [parameter.grad for parameter in self.model.parameters()]
        for bucket in parallel.buckets(reversed(gradients), self.job.bucket_mib or 0):
            flat = parallel.flatten(bucket)
            self.sum_over_ranks(flat)
            parallel.unflatten(flat / self.job.dp, bucket)
        self.update()

    def sum_over_ranks(self, tensor: Tensor) -> None:
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, tensor.view(-1).numpy())
