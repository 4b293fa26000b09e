# mypy: allow-subclassing-any
"""Trainers for the digits. Each passes its gradients through its Worker, and logs the norm of what it hands in."""
import math
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.distributed.fsdp._fully_shard._fsdp_collectives import DefaultReduceScatter
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel

from fabtap_torch.robust import RuleState, rule_hook

from ..protocol import Orders
from . import models, parallel, workers
from .server import ParameterServer
from .trainer import Trainer

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}

workers.digits()  # loads the images once, before the ranks are forked


class Digits(Trainer):
    def __init__(self, orders: Orders, model: nn.Sequential) -> None:
        self.worker = workers.Worker(orders.job, orders.rank, model)
        self._step = 0
        self._bucket_norms: list[float] = []
        self._last_loss = torch.zeros(())
        super().__init__(orders, model)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return workers.make_optimizer(self.job, self.model)

    def step(self) -> None:
        self.worker.begin(self._step)
        super().step()
        if self._bucket_norms:
            norm = math.hypot(*self._bucket_norms)
            self.norms.append(norm if math.isfinite(norm) else None)
        if self.job.reduce_loss:
            dist.all_reduce(self._last_loss)
        self._bucket_norms.clear()
        self._step += 1

    def loss(self) -> Tensor:
        images, labels = self.worker.batch()
        loss = models.loss(self.model(images), labels)
        self._last_loss = loss.detach().clone()
        return loss

    def log_norm(self, handed_in: Tensor) -> None:
        self._bucket_norms.append(float(handed_in.double().norm()))


class Replicated(Digits):
    def distribute(self, model: nn.Sequential) -> nn.Module:
        self.mesh = parallel.make_mesh(self.job)
        replica = DistributedDataParallel(model, bucket_cap_mb=self.job.bucket_mib)
        if aggregation := self.job.aggregation:
            self._rule = RuleState(aggregation.rule, aggregation.faulty, replica.process_group)
        replica.register_comm_hook(self, Replicated._aggregate if aggregation else Replicated._average)
        return replica

    def leave(self) -> None:
        self.accuracy = workers.accuracy(self.model.module, self.job.seed)
        super().leave()

    def _aggregate(self, bucket: dist.GradBucket) -> Future[Tensor]:
        self.worker.alter(bucket.buffer(), bucket.parameters())
        self.log_norm(bucket.buffer())
        return rule_hook(self._rule, bucket)

    def _average(self, bucket: dist.GradBucket) -> Future[Tensor]:
        """Converts, divides and sums, in the order of PyTorch's own hooks."""
        self.worker.alter(bucket.buffer(), bucket.parameters())
        message = bucket.buffer().to(TYPES[self.job.gradients]) / self.job.dp
        self.log_norm(message)
        summed = dist.all_reduce(message, async_op=True).get_future()
        return summed.then(lambda done: bucket.buffer().copy_(done.value()[0]))


class Sharded(Digits):
    def distribute(self, model: nn.Sequential) -> nn.Module:
        sharded = super().distribute(model)
        for module in sharded.modules():
            if isinstance(module, FSDPModule):
                module.set_custom_reduce_scatter(LoggedReduceScatter(self))
        return sharded


class LoggedReduceScatter(DefaultReduceScatter):
    def __init__(self, trainer: Digits) -> None:
        self._trainer = trainer

    def __call__(self, output_tensor: Tensor, input_tensor: Tensor, *arguments: Any, **keywords: Any) -> Any:
        self._trainer.worker.alter(input_tensor)
        self._trainer.log_norm(input_tensor)
        return super().__call__(output_tensor, input_tensor, *arguments, **keywords)


class Served(Digits, ParameterServer):
    def push(self, gradients: Tensor) -> None:
        self.worker.alter(gradients, list(self.model.parameters()))
        self.log_norm(gradients)
        super().push(gradients)
