"""The timetable of `step-time`."""
import math
import time
import warnings

import torch
import torch.distributed as dist


class StepClock:
    """Ticks once a period, at the same moments on every rank. A step's first message leaves only on a tick."""

    def __init__(self, period_s: float, device: torch.device, group: dist.ProcessGroup | None) -> None:
        self.missed_ticks = 0
        self._period_s, self._device = period_s, device
        dist.all_reduce(torch.zeros(1, device=device), group=group)  # the ranks leave it together
        self._finish_computing()
        self._origin_s = time.monotonic()
        self._tick = 0

    def wait(self) -> None:
        """Sleeps until the next tick. A late step waits too, since sending at once would show its true length."""
        self._finish_computing()
        tick = max(self._tick + 1, math.ceil((time.monotonic() - self._origin_s) / self._period_s))
        if self._tick and tick > self._tick + 1:  # the time before the first step is start-up
            self.missed_ticks += tick - self._tick - 1
            warnings.warn(f"step-time: a step took more than the period of {self._period_s:g} s, and waits for the "
                          "next multiple of it. An observer can count the periods", RuntimeWarning)
        self._tick = tick
        time.sleep(max(0, self._origin_s + tick * self._period_s - time.monotonic()))

    def _finish_computing(self) -> None:
        """An accelerator runs behind the host, and a message leaves only when the kernels before it have ended."""
        if self._device.type != "cpu":
            torch.accelerator.synchronize(self._device)
