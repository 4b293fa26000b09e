# mypy: allow-subclassing-any
"""DistributedDataParallel behind a chain of defenses."""
import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_pre_hook

from .clock import StepClock
from .spec import parse
from .wire import Wire, finished, flatten, unflatten

# DDP's other options need collectives of DDP's own.
OPTIONS = ("device_ids", "output_device", "dim", "bucket_cap_mb", "bucket_cap_mb_list", "gradient_as_bucket_view")


class DefendedDDP(DistributedDataParallel):
    """Takes the place of DistributedDataParallel, and sends what `spec` prescribes.

    DDP's own messages give a model away: its start-up broadcast, its list of rebuilt buckets, and the buffers that it
    broadcasts before each forward pass. So DDP gets a process group that holds this rank alone, and only the hook
    here can reach the other ranks. Buffers travel at start-up and in `synchronize`, and otherwise stay with their rank.
    """

    def __init__(self, module: nn.Module, spec: str, *, process_group: dist.ProcessGroup | None = None,
                 **options: Any) -> None:
        self.spec = parse(spec)
        ignored = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        state = [tensor for name, tensor in (*module.named_parameters(), *module.named_buffers())
                 if name not in ignored]
        trained = [tensor for tensor in state if tensor.requires_grad]
        _check(module, trained, options)
        alone = dist.new_group([dist.get_rank()], backend=dist.get_backend(process_group),
                               use_local_synchronization=True)
        super().__init__(module, process_group=alone, **{key: options[key] for key in OPTIONS if key in options})

        self._trained, self._ignored = trained, ignored
        self._wire = Wire(self.spec, trained, process_group)
        if not self._wire.ranks_agree((self.spec, [(t.shape, t.dtype, t.requires_grad) for t in state])):
            raise ValueError("the ranks differ in their SPEC, or in the shapes or types of their models")
        self._wire.broadcast(state)
        self._steps = 0  # backward passes outside no_sync; under `sync`, since the last average
        self._step_has_begun = False
        self._held: dict[Tensor, Tensor] = {}  # under `fuse`, each parameter's gradient within its bucket
        self._last_average: Tensor | None = None  # under `sync`
        self.clock = StepClock(self.spec.period_s, trained[0].device, process_group) if self.spec.period_s else None
        self.register_comm_hook(weakref.proxy(self), DefendedDDP._on_bucket)
        if self.spec.pad_to or self.spec.ratio > 1 or self.spec.every > 1:
            weakref.finalize(self, register_optimizer_step_pre_hook(partial(_refuse_zero, set(trained))).remove)

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        if self.spec.every > 1 and torch.is_grad_enabled() and not self._step_has_begun:
            self._step_has_begun = True  # the optimizer has applied the previous step
            self._wait_for_tick()
            if self._steps >= self.spec.every:
                self._average_weights()
            if self._steps == 0:  # taken only now, since a checkpoint may have been loaded in the meantime
                self._last_average = flatten(self._trained)
        return super().forward(*inputs, **keywords)

    def synchronize(self) -> None:
        """Makes the replicas equal, buffers included. Call it on every rank, before evaluating or saving."""
        self._wait_for_tick()
        if self.spec.every > 1 and self._steps:
            self._average_weights()
        buffers = [buffer for name, buffer in self.module.named_buffers() if name not in self._ignored]
        if buffers:  # with the weights, so that the message is as large as the one at start-up
            weights = [weight for name, weight in self.module.named_parameters() if name not in self._ignored]
            self._wire.broadcast(weights + buffers)

    def join_hook(self, **keywords: Any) -> NoReturn:
        raise ValueError("DefendedDDP cannot join uneven inputs: give every rank the same number of steps")

    def _on_bucket(self, bucket: dist.GradBucket) -> Future[Tensor]:
        if self.spec.every > 1:
            result = finished(bucket.buffer())
        elif self.spec.fuse:
            result = self._hold(bucket)
        else:
            result = self._send(bucket)
        if bucket.is_last():
            self._steps += 1
            self._step_has_begun = False
        return result

    def _send(self, bucket: dist.GradBucket) -> Future[Tensor]:
        if bucket.index() == 0:
            self._wait_for_tick()
        if self._steps == 1:  # each rank has just rebuilt its buckets, in the order that it computed its gradients
            position = {parameter: i for i, parameter in enumerate(self._trained)}
            if not self._wire.ranks_agree([position[parameter] for parameter in bucket.parameters()]):
                raise RuntimeError("the ranks compute their gradients in different orders; add fuse to the SPEC")
        return self._wire.average(bucket.buffer(), bucket.parameters())

    def _hold(self, bucket: dist.GradBucket) -> Future[Tensor]:
        """DDP reads its buckets only after the last hook has returned, so that hook can fill them all."""
        parameters = bucket.parameters()
        self._held.update(zip(parameters, bucket.buffer().split([parameter.numel() for parameter in parameters])))
        if bucket.is_last():
            gradients = [self._held.pop(parameter) for parameter in self._trained]
            flat = flatten(gradients)
            self._wait_for_tick()
            unflatten(self._wire.average(flat, self._trained).wait(), gradients)
        return finished(bucket.buffer())

    def _average_weights(self) -> None:
        """Sends the change since the last average, which survives compression far better than the weights would."""
        assert self._last_average is not None
        change = self._wire.average(flatten(self._trained) - self._last_average, self._trained).wait()
        unflatten(self._last_average + change, self._trained)
        self._steps = 0

    def _wait_for_tick(self) -> None:
        if self.clock:
            self.clock.wait()


def _check(module: nn.Module, trained: Sequence[Tensor], options: dict[str, Any]) -> None:
    if isinstance(module, DistributedDataParallel):
        raise ValueError("DistributedDataParallel has already sent this model unpadded: give DefendedDDP the bare one")
    for key, value in options.items():
        if key not in OPTIONS and value:
            raise ValueError(f"DefendedDDP cannot defend the traffic of {key}; it takes {', '.join(OPTIONS)}")
    if len({(parameter.dtype, parameter.device) for parameter in trained}) != 1 or trained[0].is_complex():
        raise ValueError("DefendedDDP needs trained parameters, all of one real type and on one device")
    for name, part in module.named_modules():
        if isinstance(part, nn.SyncBatchNorm):
            raise ValueError(f"the SyncBatchNorm {name!r} sends undefended collectives of its own")
        if isinstance(part, (nn.Embedding, nn.EmbeddingBag)) and part.sparse:
            raise ValueError(f"the size of the sparse gradients of {name!r} depends on the data; set sparse=False")


def _refuse_zero(defended: set[Tensor], optimizer: torch.optim.Optimizer, *_arguments: object) -> None:
    shards = any(kind.__name__ == "ZeroRedundancyOptimizer" for kind in type(optimizer).__mro__)
    if shards and any(parameter in defended for group in optimizer.param_groups for parameter in group["params"]):
        raise ValueError("ZeroRedundancyOptimizer would broadcast the weights at their true size in every step; "
                         "with it, use only step-time and fuse")
