"""Jobs that reduce known gradients, as whole packets. The collectives are simulated rank by rank, with no code of the
product."""
import math
import random
import struct

import wire

MIB = 1 << 20
SIZES = {"fp32": 4, "bf16": 2, "fp16": 2}


def pack(values, dtype):
    if dtype != "bf16":
        return struct.pack(f"<{len(values)}{'f' if dtype == 'fp32' else 'e'}", *values)
    words = struct.unpack(f"<{len(values)}I", pack(values, "fp32"))
    return struct.pack(f"<{len(values)}H", *((w + 0x7FFF + (w >> 16 & 1)) >> 16 & 0xFFFF for w in words))


def unpack(data, dtype):
    if dtype != "bf16":
        return list(struct.unpack(f"<{len(data) // SIZES[dtype]}{'f' if dtype == 'fp32' else 'e'}", data))
    return unpack(b"".join(b"\0\0" + data[i:i + 2] for i in range(0, len(data), 2)), "fp32")


def add(a, b, dtype):
    return pack([x + y for x, y in zip(unpack(a, dtype), unpack(b, dtype))], dtype)


def norm(values):
    return math.sqrt(sum(x * x for x in values))


def gradients(workers=4, size=600, steps=6, seed=1, noise=0.3, fault=None, faulty=(1,), first_step=0):
    """[step][worker]. Each coordinate keeps a magnitude of its own, as in a model. `fault` changes a gradient."""
    rng = random.Random(seed)
    scales = [0.003 * math.exp(rng.gauss(0, 1)) for _ in range(size)]
    made = []
    for step in range(steps):
        shared = [rng.gauss(0, 1) for _ in scales]
        own = [[scale * (x + rng.gauss(0, noise)) for scale, x in zip(scales, shared)] for _ in range(workers)]
        made.append([fault(g) if fault and w in faulty and step >= first_step else g for w, g in enumerate(own)])
    return made


def cut(values, lengths):
    starts = [sum(lengths[:i]) for i in range(len(lengths))]
    return [values[start:start + length] for start, length in zip(starts, lengths)]


def ring(parts, dtype, alter=None, gathered=None):
    """Yields (rank, bytes) for each message of a ring all-reduce in which each rank sends to the one below.

    `parts` is [rank][segment]. `alter(rank, bytes)` changes what a rank passes on in the gather, and `gathered(bytes)`
    what it starts the gather with."""
    n, count = len(parts), len(parts[0])
    each = count // n
    held = [list(own) for own in parts]
    for turn in range(2 * (n - 1) * each):
        sent = []
        for rank in range(n):
            segment = ((rank + 1) * each + turn) % count
            data = held[rank][segment]
            if alter and turn // each >= n:
                data = alter(rank, data)
            sent.append((segment, gathered(data) if gathered and turn // each == n - 1 else data))
        for rank, (segment, data) in enumerate(sent):
            below = held[rank - 1]
            below[segment] = add(below[segment], data, dtype) if turn // each < n - 1 else data
            if data:
                yield rank, data


def segments(values, dtype, count):
    length = -(-len(values) // count)
    return [pack(values[i * length:(i + 1) * length], dtype) for i in range(count)]


class Job:
    def __init__(self, workers, dtype="fp32", subnet=1, start_us=0):
        self.hosts = [f"10.0.{subnet}.{10 + rank}" for rank in range(workers)]
        self.dtype, self.now_us, self.records = dtype, start_us, []
        self.norms = {host: [] for host in self.hosts}

    def emit(self, frame):
        self.now_us += 10
        self.records.append(wire.at(self.now_us, frame, snap=None))

    def train(self, steps, buckets=None, pause_us=100_000, **how):
        for step in steps:
            self.now_us += pause_us
            for bucket in zip(*(cut(gradient, buckets or [len(gradient)]) for gradient in step)):
                self.reduce(bucket, **how)
                self.now_us += 500
            for host, gradient in zip(self.hosts, step):
                self.norms[host].append(norm(unpack(pack(gradient, self.dtype), self.dtype)))
        return self


class Gloo(Job):
    def __init__(self, workers, dtype="fp32", mss=1448, port=40000, **how):
        super().__init__(workers, dtype, **how)
        self.mss, self.port, self.sequences, self.tag = mss, port, {}, 0

    def write(self, src, dst, data):
        ports = (self.port, self.port + 1) if src < dst else (self.port + 1, self.port)
        if (src, dst) not in self.sequences:
            self.sequences[src, dst] = 2**32 - 5000  # so that it wraps
            self.emit(wire.tcp(self.sequences[src, dst] - 1, 0, src, dst, flags=wire.SYN, ports=ports))
            data = bytes(8) + data
        for at in range(0, len(data), self.mss):
            self.emit(wire.tcp(self.sequences[src, dst], data[at:at + self.mss], src, dst, len(self.records) + 1,
                               ack=self.sequences.get((dst, src), 1), ports=ports))
            self.sequences[src, dst] += len(data[at:at + self.mss])

    def send(self, src, dst, data, kind=0):
        slot = kind << 56 | (self.tag << 24 if kind else 0)
        self.write(dst, src, struct.pack("<6Q", 48, 3, slot, 0, len(data), 0))
        self.write(src, dst, struct.pack("<6Q", 48, 2, slot, 0, len(data), 0) +
                   struct.pack("<6Q", 48 + len(data), 1, slot, 0, len(data), 0) + data)

    def reduce(self, tensors, dtype=None, **how):
        dtype, n = dtype or self.dtype, len(self.hosts)
        count = -(-max(2 * n, -(-len(tensors[0]) * SIZES[dtype] // MIB)) // n) * n
        for rank, data in ring([segments(tensor, dtype, count) for tensor in tensors], dtype, **how):
            self.send(self.hosts[rank], self.hosts[rank - 1], data, kind=4)
        self.tag += 1


class Server(Gloo):
    """Workers push each bucket to a parameter server, which then answers each of them."""
    SERVER = "10.0.9.9"

    def reduce(self, tensors, kind=0, same_weights=True):
        for host, tensor in zip(self.hosts, tensors):
            self.send(host, self.SERVER, pack(tensor, self.dtype), kind)
        for host, tensor in zip(self.hosts, tensors):
            weights = [7 * x for x in (tensors[0] if same_weights else tensor)]
            self.send(self.SERVER, host, pack(weights, self.dtype), 6 if kind else 0)
        self.tag += 1


class Roce(Job):
    """A ring of WRITEs with immediate data, each after a clear-to-send, or of SENDs."""

    def __init__(self, workers, dtype="fp32", verb="write", slices=1, channels=1, mtu=256, **how):
        super().__init__(workers, dtype, **how)
        self.verb, self.slices, self.channels, self.mtu, self.psns = verb, slices, channels, mtu, {}

    def send(self, src, dst, data, qp, opcodes):
        pieces = [data[at:at + self.mtu] for at in range(0, len(data), self.mtu)]
        for i, piece in enumerate(pieces):
            opcode = opcodes[3 if len(pieces) == 1 else 0 if i == 0 else 2 if i == len(pieces) - 1 else 1]
            extension = (wire.reth(len(data)) if opcode in (6, 10, 11) else b"") + bytes(4 * (opcode in (9, 11)))
            psn = self.psns[src, dst, qp] = self.psns.get((src, dst, qp), 2**24 - 20) + 1
            head = wire.bth(opcode, psn, len(piece), extension, qp)[:12 + len(extension)]
            self.emit(wire.roce(head + piece + bytes(-len(piece) % 4 + 4), src, dst, ident=len(self.records) + 1))

    def reduce(self, tensors, **how):
        share, count = len(tensors[0]) // self.channels, len(self.hosts) * self.slices
        rings = [ring([segments(tensor[c * share:(c + 1) * share], self.dtype, count) for tensor in tensors],
                      self.dtype, **how) for c in range(self.channels)]
        for messages in zip(*rings):
            for channel, (rank, data) in enumerate(messages):
                src, dst = self.hosts[rank], self.hosts[rank - 1]
                if self.verb == "write":
                    self.send(dst, src, bytes(range(64)), 100 + channel, (6, 7, 8, 10))
                self.send(src, dst, data, 17 + channel, (6, 7, 9, 11) if self.verb == "write" else (0, 1, 2, 4))


def scaled(factor):
    return lambda gradient: [factor * x for x in gradient]


def flip_a_bit(at_rank):
    return lambda rank, data: bytes([data[0] ^ 1]) + data[1:] if rank == at_rank else data
