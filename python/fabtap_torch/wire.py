"""The collectives that a defended DDP job sends, with the sizes that its SPEC gives them."""
import hashlib
import warnings
from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from .compression import Compressor
from .spec import Spec


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def unflatten(flat: Tensor, into: Sequence[Tensor]) -> None:
    for tensor, part in zip(into, flat.split([tensor.numel() for tensor in into])):
        tensor.detach().copy_(part.view(tensor.shape))


def finished(value: Tensor) -> Future[Tensor]:
    future: Future[Tensor] = Future(devices=[] if value.device.type == "cpu" else [value.device])
    future.set_result(value)
    return future


def padded_size(spec: Spec, size: int) -> int:
    """The padded size of a step's gradients, with a warning if a fixed size does not hold them."""
    if isinstance(spec.pad_to, float) and size > spec.pad_to:
        warnings.warn(f"pad-gradients: the gradients have {size} bytes, more than to={spec.pad_to:.0f}, so they are "
                      "padded to a multiple of it. An observer can see which multiple", RuntimeWarning)
    return spec.padded(size)


class Wire:
    def __init__(self, spec: Spec, parameters: Sequence[Tensor], group: dist.ProcessGroup | None) -> None:
        self._spec, self._group, self._device = spec, group, parameters[0].device
        self._ranks = dist.get_world_size(group)
        dtype = parameters[0].dtype
        self._dtype = torch.bfloat16 if spec.ratio >= 2 and dtype.itemsize > 2 else dtype
        self._compressor = Compressor() if spec.ratio > 1 else None
        self._value_count: int = sum(parameter.numel() for parameter in parameters)
        step_bytes = padded_size(spec, self._value_count * dtype.itemsize) / spec.ratio
        self._slot_count: int = round(step_bytes / self._dtype.itemsize)
        self._values_done = 0  # in this step

    def ranks_agree(self, facts: object) -> bool:
        """Compares digests, whose size says nothing about the facts."""
        own = torch.tensor(list(hashlib.sha256(repr(facts).encode()).digest()), dtype=torch.uint8, device=self._device)
        digests = [torch.empty_like(own) for _ in range(self._ranks)]
        dist.all_gather(digests, own, group=self._group)
        return all(torch.equal(digest, own) for digest in digests)

    def broadcast(self, tensors: Sequence[Tensor]) -> None:
        """Gives every rank the first rank's tensors, exactly, in one padded message."""
        sizes = [tensor.nbytes for tensor in tensors]
        message = torch.zeros(self._spec.padded(sum(sizes)), dtype=torch.uint8, device=self._device)
        parts = message[:sum(sizes)].split(sizes)
        for tensor, part in zip(tensors, parts):
            part.copy_(flatten([tensor]).view(torch.uint8))
        dist.broadcast(message, group=self._group, group_src=0)
        for tensor, part in zip(tensors, parts):
            unflatten(part.clone().view(tensor.dtype), [tensor])  # the clone is aligned for its type

    def average(self, values: Tensor, parameters: Sequence[Tensor]) -> Future[Tensor]:
        """Starts to replace `values`, one for each element of `parameters`, with their mean over the ranks."""
        slots = self._take_slots(values.numel())
        count = min(slots, values.numel())
        values.mul_(1 / self._ranks)  # as DDP does, so that both round alike
        message = values.new_zeros(slots, dtype=self._dtype)
        start = 0
        if self._compressor:
            start = self._compressor.select(values, parameters, into=message[:count])
        else:
            message[:count] = values

        def unpack(done: Future[list[Tensor]]) -> Tensor:
            done.wait()  # raises if the all-reduce failed
            if self._compressor:
                return self._compressor.expand(message[:count], start, into=values)
            return values.copy_(message[:count])

        return dist.all_reduce(message, group=self._group, async_op=True).get_future().then(unpack)

    def _take_slots(self, values: int) -> int:
        """A bucket's share of the step's elements on the wire. The shares add up exactly, whatever the buckets are."""
        before, after = self._values_done, self._values_done + values
        self._values_done = after % self._value_count
        return max(1, after * self._slot_count // self._value_count - before * self._slot_count // self._value_count)
