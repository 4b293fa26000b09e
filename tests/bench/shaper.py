"""Measures fabtap-shaper in two network namespaces, as root: its rate on one core, and its timing error.

For the rate, each host has one core for its shaper, its end of a TCP connection and the kernel's work on both. Cells
cross a bare veth pair, so no time goes into encryption. For the timing error, tcpdump stamps each frame as it arrives,
and each is compared with its place in the timetable. Errors count from the earliest frame.
"""
import argparse
import json
import os
import pathlib
import statistics
import subprocess
import sys
import time

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("build", type=pathlib.Path)
parser.add_argument("--rates", nargs="*", default=["250Mbit", "500Mbit", "1Gbit"])
parser.add_argument("--mtu", type=int, default=1500, help="of the veth pair, for the rates")
parser.add_argument("--seconds", type=float, default=4, help="of each measurement")
parser.add_argument("--options", default="", help="for fabtap-shaper, such as '--spin 0'")
ARGUMENTS = parser.parse_args()
TESTS = pathlib.Path(__file__).resolve().parents[1]
os.environ["FABTAP"] = str(ARGUMENTS.build.resolve() / "fabtap")
sys.path[:0] = [str(TESTS / "cli"), str(TESTS / "shaper")]
import hosts  # noqa: E402

CORES = sorted(os.sched_getaffinity(0))
TIMED_BITS_EACH_S = 20e6  # a batch is then a single cell, so that every frame has a time of its own


def pinned(host):
    return ["taskset", "--cpu-list", CORES[(host.number - 1) % len(CORES)]]


def start_shapers(pair, rate, wireguard):
    for host in pair:
        host.start_shaper(f"constant:rate={rate}", *([] if wireguard else ["--allow-cleartext"]),
                          *ARGUMENTS.options.split(), dev="wg0" if wireguard else "eth0", before=pinned(host))


def flood(a, b):
    """Fills both directions, and returns the slower one's bits each second."""
    server = b.traffic("flood-listen", "10.8.0.2", ARGUMENTS.seconds, before=pinned(b))
    server.await_line("listening")
    client = a.traffic("flood-connect", "10.8.0.2", ARGUMENTS.seconds, before=pinned(a))
    for end in client, server:
        end.process.wait(ARGUMENTS.seconds + 10)  # shapers that cannot keep up leave the cores to nothing else
    return min(json.loads(end.finish()[0])["bits_each_s"] for end in (client, server))


def cpu_s(process):
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def lateness_bound_us(host, share):
    samples = host.samples()
    return next(1e6 * float(name.split('"')[1]) for name, count in samples.items()
                if "bucket" in name and count >= share * samples["lateness_seconds_count"])


def measure_rate(rate):
    with hosts.pair(wireguard=False) as (a, b):
        for host in a, b:
            host.run("ip", "link", "set", "eth0", "mtu", ARGUMENTS.mtu)
        start_shapers((a, b), rate, wireguard=False)
        start_s, start_cpu_s = time.monotonic(), cpu_s(a.shaper)
        goodput = flood(a, b)
        core = (cpu_s(a.shaper) - start_cpu_s) / (time.monotonic() - start_s)
        for host in a, b:
            host.stop_shaper()
        missed = a.count("skipped_cells") + a.count("failed_cells") + b.count("lost_cells")
        print(f"{rate:>8} {goodput / 1e6:12.0f} {core:13.0%} {missed / a.count('sent_cells'):13.2%}",
              *(f"{lateness_bound_us(a, share):>11g}" for share in (0.5, 0.99)), flush=True)


def measure_timing(wireguard):
    with hosts.pair(wireguard) as (a, b):
        start_shapers((a, b), f"{TIMED_BITS_EACH_S:.0f}bit", wireguard)
        time.sleep(0.5)
        tap = hosts.Tap(b)
        time.sleep(ARGUMENTS.seconds)
        busy_s = time.time()
        load = [host.launch(*pinned(host), "chrt", "--other", 0, "sh", "-c", "while :; do :; done") for host in (a, b)]
        flood(a, b)
        for process in load:
            process.abandon()
        frames = hosts.cells_of(tap.frames()) if wireguard else tap.frames()

    def number(frame):  # WireGuard's counter, or the cell's own sequence number
        return int.from_bytes(frame.head[50:54], "little") if wireguard else int.from_bytes(frame.head[46:50], "big")
    gap_s = 8 * frames[0].wire_bytes / TIMED_BITS_EACH_S
    offsets_s = [frame.time_s - frames[0].time_s - (number(frame) - number(frames[0])) % 2**32 * gap_s
                 for frame in frames]
    earliest_s = min(offsets_s)
    for name, busy in ("idle", False), ("busy", True):
        errors_us = [1e6 * (offset_s - earliest_s) for frame, offset_s in zip(frames, offsets_s)
                     if (frame.time_s >= busy_s) == busy]
        percentiles = statistics.quantiles(errors_us, n=100)
        print(f"{'wireguard-go' if wireguard else 'bare veth':>12} {name:>5} {percentiles[49]:9.1f} "
              f"{percentiles[98]:9.1f} {max(errors_us):9.1f}", flush=True)


print(f"{len(CORES)} cores, {'with' if hosts.REAL_TIME else 'WITHOUT'} real-time priority\n")
print("    rate  TCP Mbit/s  shaper's core  cells missed  late p50 us  late p99 us")
for each in ARGUMENTS.rates:
    try:
        measure_rate(each)
    except subprocess.TimeoutExpired:
        print(f"{each:>8} the shapers left no time for the transfer")
        break
print("\nError on the wire in us. Busy is a full tunnel and a spinning process on each core.")
print("     through  load    median       p99     worst")
for inside_wireguard in False, True:
    measure_timing(inside_wireguard)
