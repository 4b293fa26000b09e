"""Reads a .ftap from docs/ftap.md, with no code of the product."""
import collections
import ctypes
import struct
import zlib

ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_decompress.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t]
ZSTD.ZSTD_compress.argtypes = [*ZSTD.ZSTD_decompress.argtypes, ctypes.c_int]

Transfer = collections.namedtuple("Transfer", "start_ns end_ns src dst flow packets wire_bytes payload_bytes first end")


def blocks(content):
    """(name, content) for each."""
    assert content[:12] == b"\x89FTAP\r\n\x1a\1\0\0\0"
    at, checksum = 12, zlib.crc32(content[:12])
    while at < len(content):
        name, stored, length = struct.unpack_from("<4sII", content, at)
        end, plain = at + 12 + stored, ctypes.create_string_buffer(length)
        checksum = zlib.crc32(content[at:end], checksum)
        assert struct.unpack_from("<I", content, end) == (checksum,)
        assert ZSTD.ZSTD_decompress(plain, length, content[at + 12:end], stored) == length
        yield name.decode(), plain.raw
        at = end + 4


def joined(named_blocks):
    """The file that has these blocks."""
    content = bytearray(b"\x89FTAP\r\n\x1a\1\0\0\0")
    checksum = zlib.crc32(content)
    for name, plain in named_blocks:
        stored = ctypes.create_string_buffer(2 * len(plain) + 100)
        length = ZSTD.ZSTD_compress(stored, len(stored), plain, len(plain), 1)
        block = struct.pack("<4sII", name.encode(), length, len(plain)) + stored.raw[:length]
        checksum = zlib.crc32(block, checksum)
        content += block + struct.pack("<I", checksum)
    return bytes(content)


def numbers(content):
    number = shift = 0
    for byte in content:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0


def rows(cells, count):
    return zip(*(cells[at:at + count] for at in range(0, len(cells), count)))


def signed(code):
    return -(code // 2 + 1) if code % 2 else code // 2


class Part:
    def __init__(self, key_id):
        self.key_id, self.hosts, self.words, self.transfers = key_id, [], [None], []
        self.tables, self.last = collections.defaultdict(list), collections.defaultdict(lambda: (0,) * 5)

    def add_transfer(self, tick_ns, flow, start, duration, src, dst, _flags, _tap, packets, short, largest, smallest,
                     wire, payload, _samples, form, gap, span):
        previous = self.transfers[-1] if self.transfers else Transfer(*[0] * 10)
        flow, start_ns = previous.flow + signed(flow), previous.start_ns + signed(start) * tick_ns
        last_src, last_dst, last_largest, header, last_end = self.last[flow]
        src, dst, largest = src ^ last_src, dst ^ last_dst, largest ^ last_largest
        wire = (packets - short) * largest + short * (smallest ^ largest) + signed(wire)
        payload = wire - packets * header + signed(payload)
        first = last_end + signed(gap) if form else 0
        end = first + (0, packets, payload, span)[form]
        if packets and 0 <= (wire - payload) // packets <= 255:
            header = (wire - payload) // packets
        self.last[flow] = src, dst, largest, header, end if form else last_end
        self.transfers.append(Transfer(start_ns, start_ns + duration * tick_ns, self.hosts[src], self.hosts[dst], flow,
                                       packets, wire, payload, first, end))


def parts(content):
    found = []
    for name, plain in blocks(content):
        cells = list(numbers(plain))
        if name == "PART":
            found.append(Part(cells[0]))
        elif name in ("HOST", "word"):
            getattr(found[-1], "hosts" if name == "HOST" else "words").extend(plain.decode().split("\0")[:-1])
        elif name == "XFER":
            for row in rows(cells[2:], cells[0]):
                found[-1].add_transfer(cells[1], *row)
        elif name.islower():
            found[-1].tables[name].extend(rows(cells[1:], cells[0]))
    return found
