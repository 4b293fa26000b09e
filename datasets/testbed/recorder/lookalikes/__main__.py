"""Runs one host of a lookalike: python -m recorder.lookalikes ORDERS"""
import json
import sys

from ..protocol import LookalikeOrders
from ..schema import build
from . import chain, halo, proxy

PROGRAMS = {"halo": halo.run, "chain": chain.run, "proxy": proxy.run}


def main() -> None:
    orders = build(LookalikeOrders, json.loads(sys.argv[1]), "orders")
    PROGRAMS[orders.lookalike.kind](orders)


main()
