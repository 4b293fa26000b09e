"""A solver on a grid of hosts: each iteration swaps borders with the neighbours, and then sums a residual."""
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from .. import messages, peers
from ..protocol import LookalikeOrders

RESIDUAL = bytes(8)


def run(orders: LookalikeOrders) -> None:
    shape = orders.lookalike
    neighbours = peers.grid(orders.rank, shape.rows, shape.hosts // shape.rows, shape.periodic)
    links, border = _connect_all(orders), bytes(shape.size)
    with ThreadPoolExecutor(len(neighbours)) as pool:
        while True:
            time.sleep(shape.every_s)
            sending = [pool.submit(messages.send, links[peer], border) for peer in neighbours]
            for peer in neighbours:
                messages.receive(links[peer])
            for transfer in sending:
                transfer.result()
            _sum_residual(orders.rank, links)


def _connect_all(orders: LookalikeOrders) -> dict[int, socket.socket]:
    with messages.listen(orders.addresses[orders.rank]) as server:
        links = {peer: messages.dial(orders.addresses[peer]) for peer in range(orders.rank)}
        for _ in orders.addresses[orders.rank + 1:]:
            link = messages.accept(server)
            links[orders.addresses.index(link.getpeername()[0])] = link
    return links


def _sum_residual(rank: int, links: dict[int, socket.socket]) -> None:
    if rank:
        messages.send(links[0], RESIDUAL)
        messages.receive(links[0])
        return
    for link in links.values():
        messages.receive(link)
    for link in links.values():
        messages.send(link, RESIDUAL)
