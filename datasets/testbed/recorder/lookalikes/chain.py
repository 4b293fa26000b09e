"""Chain replication: the first host writes a segment on a timer, each passes it on, and the last acknowledges."""
import time

from .. import messages
from ..protocol import LookalikeOrders

ACKNOWLEDGEMENT = bytes(32)


def run(orders: LookalikeOrders) -> None:
    shape, rank = orders.lookalike, orders.rank
    with messages.listen(orders.addresses[rank]) as server:
        following = messages.dial(orders.addresses[rank + 1]) if rank + 1 < shape.hosts else None
        preceding = messages.accept(server) if rank else None
    while True:
        due = time.monotonic() + shape.every_s
        segment = messages.receive(preceding) if preceding else bytes(shape.size)
        if following:
            messages.send(following, segment)
            messages.receive(following)
        if preceding:
            messages.send(preceding, ACKNOWLEDGEMENT)
        else:
            time.sleep(max(0, due - time.monotonic()))
