"""The job's side of the shaper's tests.

traffic.py listen|connect ADDRESS SEND_BYTES   one TCP connection; prints what it sent and received, as JSON
traffic.py flood-listen|flood-connect ADDRESS SECONDS   the same with zeros; prints the rate that it received
traffic.py datagrams ADDRESS PORT FROM_PORT COUNT HEX
traffic.py pulse-listen|pulse-connect ADDRESS SEND_BYTES   sends that much at the start of each PULSE_S of Unix time
traffic.py compute   works through fresh memory in the first half of each PULSE_S
"""
import contextlib
import hashlib
import json
import random
import select
import socket
import sys
import threading
import time

PORT = 5001
BLOCK_BYTES = 1 << 20
PULSE_S = 0.1


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def exchange(connection, send_bytes):
    sent, received = hashlib.sha256(), hashlib.sha256()

    def send():
        for at in range(0, send_bytes, BLOCK_BYTES):
            block = random.randbytes(min(BLOCK_BYTES, send_bytes - at))
            sent.update(block)
            connection.sendall(block)
        connection.shutdown(socket.SHUT_WR)

    start_s, received_bytes = time.time(), 0
    print("connected", file=sys.stderr, flush=True)
    sender = threading.Thread(target=send)
    sender.start()
    while block := connection.recv(BLOCK_BYTES):
        received.update(block)
        received_bytes += len(block)
    sender.join()
    print(json.dumps({"sent": sent.hexdigest(), "received": received.hexdigest(), "received_bytes": received_bytes,
                      "start_s": start_s, "end_s": time.time()}))


def flood(connection, seconds):
    start_s, received_bytes, room = time.monotonic(), 0, bytearray(BLOCK_BYTES)

    def send():
        zeros = bytes(1 << 16)
        with contextlib.suppress(OSError):  # the other end stops without a word
            while True:
                connection.sendall(zeros)

    threading.Thread(target=send, daemon=True).start()
    with contextlib.suppress(ConnectionError):
        while (left_s := start_s + seconds - time.monotonic()) > 0 and select.select([connection], [], [], left_s)[0]:
            received_bytes += connection.recv_into(room)
    print(json.dumps({"bits_each_s": 8 * received_bytes / seconds}))


def await_pulse():
    time.sleep(PULSE_S - time.time() % PULSE_S)


def pulse(connection, send_bytes):
    def receive():
        while connection.recv(BLOCK_BYTES):
            pass

    threading.Thread(target=receive, daemon=True).start()
    while True:
        await_pulse()
        connection.sendall(bytes(send_bytes))


def compute():
    while True:
        await_pulse()
        while time.time() % PULSE_S < PULSE_S / 2:
            bytearray(4 * BLOCK_BYTES).upper()


def main(role, address=None, *rest):
    use, amount = {"flood": (flood, float), "pulse": (pulse, int)}.get(role.partition("-")[0], (exchange, int))
    if role == "compute":
        compute()
    elif role.endswith("listen"):
        server = socket.create_server((address, PORT), family=family_of(address))
        print("listening", file=sys.stderr, flush=True)
        use(server.accept()[0], amount(rest[0]))
    elif role.endswith("connect"):
        use(socket.create_connection((address, PORT)), amount(rest[0]))
    else:
        port, from_port, count = map(int, rest[:3])
        out = socket.socket(family_of(address), socket.SOCK_DGRAM)
        out.bind(("", from_port))
        for _ in range(count):
            with contextlib.suppress(OSError):  # a blackhole refuses it
                out.sendto(bytes.fromhex(rest[3]), (address, port))


if __name__ == "__main__":
    main(*sys.argv[1:])
