# mypy: allow-subclassing-any
"""Hugging Face's Trainer, with its own loop, data loader, DDP wrapper, clipping, logging and evaluation."""
import os
from collections.abc import Iterator
from pathlib import Path

import transformers
from torch import Tensor, nn
from torch.utils.data import Dataset
from transformers import Trainer as LibraryTrainer

from ..protocol import Orders
from ..spec import Model
from . import models
from .trainer import MASTER_PORT, Trainer, moments

LOGGING_STEPS = 5


class Samples(Dataset):
    def __init__(self, shape: Model, count: int) -> None:
        self.shape, self.count = shape, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, _index: int) -> dict[str, Tensor]:
        inputs, targets = models.batch(self.shape, 1)
        return {"inputs": inputs[0], "labels": targets[0]}


class WithLoss(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": models.loss(self.model(inputs), labels)}


class FollowPlan(transformers.TrainerCallback):
    """Hands control to the plan before the first step and after each."""

    def __init__(self, turns: Iterator[None]) -> None:
        self.turns = turns

    def on_train_begin(self, *_state: object, **_parts: object) -> None:
        next(self.turns)

    def on_step_end(self, *_state: object, **_parts: object) -> None:
        next(self.turns, None)


class HuggingFace(Trainer):
    def __init__(self, orders: Orders, model: nn.Sequential) -> None:
        self.folder = Path(orders.log).with_suffix("")
        os.environ.update(RANK=str(orders.rank), WORLD_SIZE=str(orders.job.ranks), LOCAL_RANK="0",
                          LOCAL_WORLD_SIZE="1", MASTER_ADDR=orders.master, MASTER_PORT=str(MASTER_PORT))
        super().__init__(orders, model)

    def distribute(self, model: nn.Sequential) -> nn.Module:
        return WithLoss(model)

    def run(self, turns: Iterator[None]) -> None:
        job = self.job
        arguments = transformers.TrainingArguments(
            str(self.folder), use_cpu=True, ddp_backend="gloo", ddp_bucket_cap_mb=job.bucket_mib, max_steps=job.steps,
            per_device_train_batch_size=job.batch, per_device_eval_batch_size=job.batch,
            gradient_accumulation_steps=job.micro, logging_steps=LOGGING_STEPS, save_strategy="no", report_to="none",
            disable_tqdm=True)
        self.library = LibraryTrainer(self.model, arguments, train_dataset=self._samples(job.steps * job.micro),
                                      callbacks=[FollowPlan(turns)])
        self.library.train()

    def evaluate(self, batches: int) -> None:
        self.library.evaluate(self._samples(batches))

    def checkpoint(self) -> list[Tensor]:
        return self.weights() + moments(self.library.optimizer) if self.rank == 0 else []

    def _samples(self, batches: int) -> Samples:
        return Samples(self.job.model, batches * self.job.batch * self.job.dp)
