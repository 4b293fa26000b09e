"""Runs ranks through their plan and logs when each step and phase happened: python -m recorder.job ORDERS..."""
import ctypes
import importlib
import io
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import torch

from .. import storage
from ..protocol import READY, Orders, RankLog
from ..schema import build
from ..spec import Job, Phase
from . import models, serving
from .trainer import Trainer

TRAINERS = {"ddp": "trainer.Trainer", "fsdp": "trainer.Trainer", "hf-trainer": "huggingface.HuggingFace",
            "mpi": "mpi.OpenMpi", "local-sgd": "variants.LocalSgd", "gossip": "gossip.Gossip",
            "zero1": "variants.Zero1", "zero2": "zero2.Zero2", "parameter-server": "server.ParameterServer",
            "federated": "federated.Federated", "expert": "experts.ExpertParallel",
            "recommender": "recommender.Recommender"}
DIGITS_TRAINERS = {"ddp": "digits.Replicated", "fsdp": "digits.Sharded", "parameter-server": "digits.Served"}


class Rank:
    def __init__(self, orders: Orders, kind: type[Trainer], model: torch.nn.Sequential) -> None:
        self.orders = orders
        self.steps: list[tuple[float, float]] = []
        self.phases: list[tuple[str, float, float]] = []
        self._phase_start = time.time()
        self.trainer = kind(orders, model)

    def turns(self) -> Iterator[None]:
        """Goes through the plan, and yields wherever the trainer is to take a step."""
        self.trainer.barrier()
        self._end_phase("init")
        for phase, count in self.orders.job.phases:
            if phase == "train":
                yield from self._train(count)
            else:
                self._perform(phase, count)
            self._end_phase(phase)

    def _train(self, count: int) -> Iterator[None]:
        for _ in range(count):
            start = time.time()
            if straggler := self.orders.job.straggler:
                time.sleep(straggler.delay(self.orders.rank, len(self.steps)))
            yield
            self.steps.append((start, time.time()))

    def _perform(self, phase: Phase, count: int) -> None:
        if phase == "inference":
            serving.serve(self.orders.job, self.trainer.model, count)
        elif phase == "idle":
            time.sleep(count)
        elif phase == "eval":
            self.trainer.evaluate(count)
        else:
            for _ in range(count):
                self._checkpoint()

    def _checkpoint(self) -> None:
        if tensors := self.trainer.checkpoint():
            file = io.BytesIO()
            torch.save(tensors, file)
            with storage.connect(self.orders.storage) as connection:
                storage.exchange(connection, file.getvalue())
        self.trainer.barrier()

    def _end_phase(self, name: str) -> None:
        now = time.time()
        self.phases.append((name, self._phase_start, now))
        self._phase_start = now


def trainer_for(job: Job) -> type[Trainer]:
    """Imports only the scheme in use, so that a job needs no library of another's."""
    trainers = DIGITS_TRAINERS if job.model.kind == "digits" else TRAINERS
    module, name = ("pipeline.Pipeline" if job.pp > 1 else trainers[job.scheme]).split(".")
    kind: type[Trainer] = getattr(importlib.import_module(f".{module}", __package__), name)
    return kind


def prepare(job: Job) -> torch.nn.Sequential:
    """The slow part of starting, done before the capture begins."""
    torch.manual_seed(job.seed)  # every rank starts from the same weights
    model = models.build(job.model)
    torch.optim.AdamW(model.parameters())  # the first optimizer imports much of PyTorch
    return model


def enter(namespace: str) -> None:
    with open(namespace) as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), 0):
            raise OSError(ctypes.get_errno(), f"cannot enter the network namespace {namespace}")


def run_rank(index: int, ranks: list[Orders], kind: type[Trainer], model: torch.nn.Sequential) -> None:
    orders = ranks[index]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a forked rank gets this signal when its parent ends
    enter(orders.namespace)
    os.environ["GLOO_SOCKET_IFNAME"] = orders.interface
    torch.manual_seed(orders.job.seed + 1 + orders.rank // orders.job.tp)  # ranks that split a tensor share batches
    trained = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    print(READY, flush=True)
    while not Path(orders.signal).exists():
        time.sleep(0.01)

    rank = Rank(orders, kind, model)
    rank.trainer.run(rank.turns())
    rank.trainer.leave()
    log = RankLog(str(torch.__version__), rank.trainer.parameter_count, tuple(rank.steps), tuple(rank.phases),
                  trained if orders.job.model.partly_trained else None, tuple(rank.trainer.norms),
                  rank.trainer.accuracy)
    Path(orders.log).write_text(json.dumps(asdict(log)))
    os._exit(0)  # freeing the trainer can hang while one of Gloo's threads is still at work


def main() -> None:
    """Several ranks are forked from one process, since loading PyTorch costs more than most jobs do."""
    ranks = [build(Orders, json.loads(text), "orders") for text in sys.argv[1:]]
    arguments = ranks, trainer_for(ranks[0].job), prepare(ranks[0].job)
    if len(ranks) == 1:
        run_rank(0, *arguments)
    else:
        torch.multiprocessing.start_processes(run_rank, arguments, len(ranks), start_method="fork")


main()
