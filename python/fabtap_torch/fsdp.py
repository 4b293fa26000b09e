"""The defenses that a model sharded with `fully_shard` can take."""
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor

from .clock import StepClock
from .spec import Spec, parse
from .wire import padded_size


def defend_fsdp(model: nn.Module, spec: str) -> StepClock | None:
    """Applies pad-gradients and step-time. Call it on every rank, after sharding and before the first forward pass."""
    chain = parse(spec)
    _check(model, chain)
    first = next(model.parameters())
    collectives = _Collectives(_padding_factor(model, chain))
    for module in model.modules():
        if isinstance(module, FSDPModule):
            module.set_custom_all_gather(_AllGather(collectives))
            module.set_custom_reduce_scatter(_ReduceScatter(collectives))
    if not chain.period_s:
        return None
    clock = StepClock(chain.period_s, first.device, None)

    def before_forward(_model: nn.Module, _inputs: object) -> None:
        if collectives.step_has_ended and torch.is_grad_enabled():
            collectives.step_has_ended = False
            clock.wait()

    model.register_forward_pre_hook(before_forward, prepend=True)  # ahead of FSDP's hook, which gathers the weights
    return clock


class _Collectives:
    """What the hooks of all of a model's FSDP modules share."""

    def __init__(self, factor: Fraction) -> None:
        self.factor = factor
        self.step_has_ended = True

    def pad(self, shards: Tensor, count: int) -> Tensor:
        """Lengthens each of `count` equal shards, and returns them as rows."""
        rows = shards.view(count, -1)
        added = math.ceil(rows.size(1) * self.factor) - rows.size(1)
        return nn.functional.pad(rows, (0, added)) if added else rows


class _Hook:
    def __init__(self, collectives: _Collectives) -> None:
        self._collectives = collectives

    def allocate(self, size: Sequence[int], *, dtype: torch.dtype, device: torch.device) -> Tensor:
        return torch.empty(*size, dtype=dtype, device=device)


class _AllGather(_Hook):
    def __call__(self, output_tensor: Tensor, input_tensor: Tensor, group: dist.ProcessGroup,
                 async_op: bool = False) -> None:
        own = self._collectives.pad(input_tensor, 1)[0]
        gathered = own.new_empty(group.size(), own.numel())
        dist.all_gather_single(gathered.view(-1), own, group=group)
        output_tensor.view(group.size(), -1).copy_(gathered[:, :input_tensor.numel()])


class _ReduceScatter(_Hook):
    def __call__(self, output_tensor: Tensor, input_tensor: Tensor, group: dist.ProcessGroup, op: Any,
                 async_op: bool = False) -> None:
        rows = self._collectives.pad(input_tensor, group.size())
        own = rows.new_empty(rows.size(1))
        dist.reduce_scatter_single(own, rows.view(-1), op=op, group=group)
        output_tensor.copy_(own[:output_tensor.numel()])
        self._collectives.step_has_ended = True


def _padding_factor(model: nn.Module, spec: Spec) -> Fraction:
    if not spec.pad_to:
        return Fraction(1)
    policy = model._get_fsdp_state()._mp_policy
    size = 0
    for parameter in model.parameters():
        shards, length = parameter.device_mesh.size(), parameter.size(parameter.placements[0].dim)
        values = parameter.numel() // length * math.ceil(length / shards) * shards  # FSDP evens out the shards
        size += values * (policy.reduce_dtype or policy.param_dtype or parameter.dtype).itemsize
    return Fraction(padded_size(spec, size), size)


def _check(model: nn.Module, spec: Spec) -> None:
    if not isinstance(model, FSDPModule):
        raise ValueError("defend_fsdp needs a model whose root was given to fully_shard; "
                         "the older FullyShardedDataParallel has no hook for its all-gathers")
    if spec.fuse or spec.every > 1:
        raise ValueError("fuse and sync need whole replicas, and FSDP gathers and frees its shards in every step")
    if spec.ratio > 1:
        raise ValueError("compress cannot drop values from the weights that FSDP gathers; "
                         "a MixedPrecisionPolicy of bfloat16 halves the traffic")
    for name, parameter in model.named_parameters() if spec.pad_to else ():
        if not isinstance(parameter, DTensor):
            raise ValueError(f"{name} is not sharded: call defend_fsdp before the first forward pass")
        if parameter.device_mesh.ndim > 1:
            raise ValueError("pad-gradients needs a mesh of one dimension: FSDP has no hook that could pad the "
                             "collectives of HSDP or of tensor parallelism")
        if not parameter.requires_grad:
            raise ValueError(f"pad-gradients cannot hide the size of frozen weights under FSDP, and {name} is frozen")
