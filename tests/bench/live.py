"""Finds the packet rates that `capture`, `watch`, `reduce -i` and tcpdump take from a veth pair, and the memory of
`watch` over a generated day. Prints Markdown tables. The rates need root and tcpdump.

The kernel takes longer to deliver a packet than any tool takes to read it, so one sender cannot find a tool's ceiling.
For that the tool is paused while its ring fills, and is then timed as it empties the ring."""
import argparse
import contextlib
import os
import pathlib
import re
import signal
import statistics
import sys
import time
from typing import Callable, NamedTuple

import bench

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "cli"))
import day  # noqa: E402
import harness  # noqa: E402
import veth  # noqa: E402

USUAL_RING_KIB, RING_BYTES_A_PACKET = 65536, 400
IDLE_S, POLL_S = 0.1, 0.005
PORT_PACKETS_PER_S = 400e9 / 8 / 4178  # one way, with 4,096 bytes of payload in each

Tool = Callable[[int], list[object]]  # from the size of its ring in KiB to a command


class Trial(NamedTuple):
    offered_per_s: float
    lost: int
    busy_s: float  # from the end of the sending until the tool had nothing left to do
    cpu_s: float  # of the tool's own threads, in that time


def cpu_s(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def time_until_idle(pid: int) -> float:
    began_s = busy_s = time.perf_counter()
    used_s = cpu_s(pid)
    while time.perf_counter() - busy_s < IDLE_S:
        time.sleep(POLL_S)
        before_s, used_s = used_s, cpu_s(pid)
        if used_s - before_s > POLL_S / 4:
            busy_s = time.perf_counter()
    return busy_s - began_s


class Link(NamedTuple):
    net: veth.Namespace
    offer: pathlib.Path
    packets: int

    def send(self) -> tuple[int, int]:
        """The packets sent, and their rate."""
        sent, rate = self.net.run(self.offer, self.packets).stdout.split()
        return int(sent), int(rate)

    def trial(self, tool: Tool, paused: bool) -> Trial:
        command = tool(self.packets * RING_BYTES_A_PACKET // 1024 if paused else USUAL_RING_KIB)
        process = self.net.start(*command)
        try:
            process.await_line("listening on")
            if paused:
                process.signal(signal.SIGSTOP)
            sent, rate = self.send()
            before_s = cpu_s(process.pid)
            process.signal(signal.SIGCONT)
            busy_s = time_until_idle(process.pid)
            used_s = cpu_s(process.pid) - before_s
            if command[0] == "tcpdump":
                time.sleep(2)  # it does not empty its ring when it is stopped
            process.signal(signal.SIGINT)
            out, err = process.finish()
        finally:
            process.abandon()
        received = int(re.findall(r"(\d+) packets (?:captured|received,)", err)[0])
        return Trial(rate, sent - received + ("analysis-behind" in out), busy_s, used_s)


def tcpdump(ring_kib: int) -> list[object]:
    return ["tcpdump", "-n", "-Z", "root", "-i", "tap0", "-B", ring_kib, "-s", 128, "-w", os.devnull]


def fabtap(*words: object) -> Tool:
    return lambda ring_kib: [harness.FABTAP, *words, "-i", "tap0", "-B", f"{ring_kib}KiB"]


# What they write is discarded, so that no disk is measured.
TOOLS: dict[str, Tool] = {
    "tcpdump -s 128 -w": tcpdump,
    "fabtap capture": fabtap("capture", "-w", os.devnull),
    "fabtap capture --zstd": fabtap("capture", "-w", os.devnull, "--zstd"),
    "fabtap reduce -i": fabtap("reduce", "-o", os.devnull),
    "fabtap watch": fabtap("watch")}


def show_rates(link: Link, rounds: int) -> None:
    """The tools take turns, so that a slow spell of the machine hits all."""
    link.net.run("ip", "link", "set", "feed0", "gso_max_size", 1024)
    print(f"\nWith no tool listening, the sender reaches {link.send()[1] / 1e6:.2f} M packets a second.")
    steady = {name: link.trial(tool, paused=False) for name, tool in TOOLS.items()}
    laps = [{name: link.trial(tool, paused=True) for name, tool in TOOLS.items()} for _ in range(rounds)]
    bench.heading("Tool", "Sent a second", "Lost", "Ceiling", "CPU time a packet", "Cores for 400 Gbit/s")
    for name in TOOLS:
        if any(lap[name].lost for lap in laps):
            sys.exit(f"{name} lost packets that its ring should have held.")
        busy_s = statistics.median(lap[name].busy_s for lap in laps)
        packet_s = statistics.median(lap[name].cpu_s for lap in laps) / link.packets
        bench.row(f"`{name}`", f"{steady[name].offered_per_s / 1e6:.2f} M", steady[name].lost,
                  f"{link.packets / busy_s / 1e6:.1f} M", f"{packet_s * 1e9:.0f} ns",
                  f"{packet_s * PORT_PACKETS_PER_S:.1f}")


def show_memory() -> None:
    hours, strangers = (1, 2, 4, 8, 12, 18, 24), 60000
    result = day.follow(24, 8, strangers)
    found = sum(event["event"] == "job-found" for event in result.events)
    print(f"\n{result.packets:,} packets, {len(result.jobs)} jobs ({found} found) and {24 * strangers:,} other hosts:")
    bench.heading("After", *(f"{hour} h" for hour in hours))
    bench.row("Peak memory", *(f"{result.peak_mib[hour - 1]:.0f} MiB" for hour in hours))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="the build folder")
    parser.add_argument("--only", choices=("rate", "memory"))
    parser.add_argument("--rounds", type=int, default=3, help="timings of each ceiling; the median counts")
    parser.add_argument("--packets", type=int, default=2000000, help="in each trial")
    args = parser.parse_args()
    harness.FABTAP = str(args.build.resolve() / "fabtap")
    print(bench.describe_machine())
    if args.only != "memory":
        if os.geteuid() != 0 or veth.obstacle():
            sys.exit("Measuring the rate needs root, for a network namespace with a veth pair.")
        with contextlib.closing(veth.Namespace()) as net:
            show_rates(Link(net, args.build.resolve() / "tests/bench/offer", args.packets), args.rounds)
    if args.only != "rate":
        show_memory()


if __name__ == "__main__":
    main()
