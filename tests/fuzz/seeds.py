"""seeds.py FOLDER: gives each fuzz target its first inputs, in FOLDER/TARGET."""
import pathlib
import struct
import sys

TESTS = pathlib.Path(__file__).resolve().parents[1]
FIXTURES = TESTS / "fixtures"
sys.path.append(str(TESTS / "cli"))
import ftap  # noqa: E402
import profiles  # noqa: E402


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def packets(capture):
    at = 24
    while at < len(capture):
        kept, length = struct.unpack_from("<II", capture, at + 8)
        yield struct.pack(">HH", 1, length - kept) + capture[at + 16:at + 16 + kept]
        at += 16 + kept


def unwrapped(content):
    return b"".join(name.encode() + struct.pack(">H", len(plain)) + plain for name, plain in ftap.blocks(content))


def profile(call, old):
    made = profiles.Profile(old=old)
    for at in made.steps(1, 10):
        made.compute(at, at + 5)
        made.call(call, 4096, at + 5, 1, ranks=[0, 2])
        made.compute(at + 6, at + 9)
    return made.text().replace("\n", "").replace("  ", "").encode()


SEEDS = {
    "capture": files("inputs/*.pcap*"),
    "defense": files("inputs/*.csv", "inputs/traffic.pcap", "*.ftap") + [b"pad:size=mtu+pace:rate=1e+9bit,burst=4KiB"],
    "ftap": [*files("*.ftap"), *map(unwrapped, files("*.ftap"))],
    "hosts": [b"10.0.0.1 one alias # rack 7\nfd00::1\tone\n", b'Name;IP\r\n"two";10.0.0.2\r\n', b"a,10.0.0.3,lid-5\n"],
    "input": files("inputs/*", "*.ftap"),
    "packet": [packet for capture in files("inputs/*.pcap") for packet in packets(capture)],
    "profile": [profile(call, old) for call in ("allreduce", "_allgather_base", "all_to_all") for old in (False, True)],
    "table": files("inputs/*.csv"),
}

for target, seeds in SEEDS.items():
    folder = pathlib.Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed{number}").write_bytes(seed)
