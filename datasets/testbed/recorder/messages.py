"""Messages over plain TCP, each led by its length."""
import socket
import struct
import time

PORT = 7000
LENGTH = struct.Struct("!Q")


def listen(address: str) -> socket.socket:
    return socket.create_server((address, PORT), family=socket.AF_INET6 if ":" in address else socket.AF_INET)


def accept(server: socket.socket) -> socket.socket:
    return _without_delay(server.accept()[0])


def dial(address: str) -> socket.socket:
    """Keeps trying until the peer listens."""
    while True:
        try:
            return _without_delay(socket.create_connection((address, PORT)))
        except ConnectionRefusedError:
            time.sleep(0.05)


def send(connection: socket.socket, message: bytes) -> None:
    connection.sendall(LENGTH.pack(len(message)) + message)


def receive(connection: socket.socket) -> bytes:
    return _read(connection, LENGTH.unpack(_read(connection, LENGTH.size))[0])


def _read(connection: socket.socket, count: int) -> bytes:
    data = bytearray()
    while len(data) < count:
        piece = connection.recv(min(count - len(data), 1 << 20))
        if not piece:
            raise ConnectionError("the peer left in the middle of a message")
        data += piece
    return bytes(data)


def _without_delay(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
