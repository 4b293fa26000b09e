"""A web proxy on the first host. Half of the others are its origin servers, and the rest its clients."""
import random
import socket
import threading
import time
from collections.abc import Callable

from .. import messages
from ..protocol import LookalikeOrders

SPREAD = 0.5  # of the logarithm of a page's size


def run(orders: LookalikeOrders) -> None:
    shape, own = orders.lookalike, orders.addresses[orders.rank]
    origins, rng = orders.addresses[1:1 + (shape.hosts - 1) // 2], random.Random(own)

    def fetch(request: bytes) -> bytes:
        with messages.dial(rng.choice(origins)) as origin:
            messages.send(origin, request)
            page = messages.receive(origin)
            messages.send(origin, b"")
        return page

    if orders.rank == 0:
        _serve(own, fetch)
    elif own in origins:
        _serve(own, lambda _request: bytes(int(shape.size * rng.lognormvariate(0, SPREAD))))
    else:
        _browse(orders.addresses[0], shape.every_s, rng)


def _browse(proxy: str, every_s: float, rng: random.Random) -> None:
    with messages.dial(proxy) as connection:
        while True:
            time.sleep(rng.expovariate(1 / every_s))
            messages.send(connection, bytes(rng.randrange(200, 900)))
            messages.receive(connection)


def _serve(address: str, reply: Callable[[bytes], bytes]) -> None:
    with messages.listen(address) as server:
        while True:
            threading.Thread(target=_answer, args=(messages.accept(server), reply), daemon=True).start()


def _answer(connection: socket.socket, reply: Callable[[bytes], bytes]) -> None:
    """An empty request ends the connection."""
    with connection:
        while request := messages.receive(connection):
            messages.send(connection, reply(request))
