"""Federated averaging over plain TCP. Rank 0 is the server, and a step is one round."""
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn

from .. import messages, peers
from .parallel import flatten, unflatten
from .trainer import Trainer

SERVER = 0


class Federated(Trainer):
    def join(self, master: str) -> None:
        if self.rank == SERVER:
            with messages.listen(master) as server:
                self.links = [messages.accept(server) for _ in range(self.job.dp)]
        else:
            self.links = [messages.dial(master)]

    def barrier(self) -> None:
        """Clients wait for the server's next message, and for nothing else."""

    def leave(self) -> None:
        for link in self.links:
            if self.rank == SERVER:
                messages.send(link, b"")
            link.close()

    def distribute(self, model: nn.Sequential) -> nn.Module:
        return model

    def run(self, turns: Iterator[None]) -> None:
        if self.rank == SERVER:
            self._serve(turns)
        else:
            self._take_part(self.links[0])

    def _serve(self, turns: Iterator[None]) -> None:
        job = self.job
        cohorts = iter(peers.cohorts(job.dp, job.sampled or job.dp, job.steps, repr(job)))
        with ThreadPoolExecutor(job.dp) as pool:
            for _ in turns:
                updates = list(pool.map(self._ask, next(cohorts)))
                unflatten(torch.stack(updates).mean(dim=0), self.weights())

    def _ask(self, client: int) -> Tensor:
        self._send_weights(self.links[client])
        return _decode(messages.receive(self.links[client]))

    def _take_part(self, server: socket.socket) -> None:
        while message := messages.receive(server):
            unflatten(_decode(message), self.weights())
            for _ in range(self.job.micro):
                self.loss().backward()
                self.update()
            self._send_weights(server)

    def _send_weights(self, link: socket.socket) -> None:
        messages.send(link, flatten(self.weights()).numpy().tobytes())


def _decode(message: bytes) -> Tensor:
    return torch.frombuffer(bytearray(message), dtype=torch.float32)
