"""The lossy coding of `compress`."""
from collections.abc import Sequence

import torch
from torch import Tensor

# The share of an unsent value that lasts another step. Gradients that arrive many steps late at full strength make
# SGD with momentum diverge.
FADE = 0.8


class Compressor:
    """Sends a window of a bucket's values that moves on with each step, and keeps the rest for later.

    This is sparsification with error feedback. Unlike with top-k, every rank picks the same values, so an ordinary
    all-reduce can add the messages.
    """

    def __init__(self) -> None:
        self._unsent: dict[Tensor, Tensor] = {}  # by parameter, because DDP regroups its buckets after the first step
        self._next_start: dict[Tensor, int] = {}  # by the bucket's first parameter

    def select(self, values: Tensor, parameters: Sequence[Tensor], into: Tensor) -> int:
        """Fills `into`, and returns where in `values` the window starts."""
        sizes = [parameter.numel() for parameter in parameters]
        owed = values.to(torch.promote_types(values.dtype, torch.float32), copy=True)
        for parameter, part in zip(parameters, owed.split(sizes)):
            part += self._unsent.get(parameter, 0)
        start: int = self._next_start.get(parameters[0], 0) % owed.numel()
        self._next_start[parameters[0]] = start + into.numel()
        for window, sent in _windows(owed, start, into):
            sent.copy_(window)
            window -= sent
        owed.mul_(FADE).nan_to_num_(0, 0, 0)  # an overflow under loss scaling must not spoil later steps
        self._unsent.update(zip(parameters, owed.split(sizes)))
        return start

    @staticmethod
    def expand(message: Tensor, start: int, into: Tensor) -> Tensor:
        into.zero_()
        for window, received in _windows(into, start, message):
            window.copy_(received)
        return into


def _windows(values: Tensor, start: int, message: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Pairs the window with the message, in two parts since the window may wrap around."""
    first = min(message.numel(), values.numel() - start)
    return [(values[start:start + first], message[:first]), (values[:message.numel() - first], message[first:])]
