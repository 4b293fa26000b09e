"""Finds the highest packet rate that `capture`, `watch` and tcpdump each take from a veth pair without a drop, and the
memory of `watch` over a generated day. Prints Markdown tables. It needs root and tcpdump."""
import argparse
import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
import time
from typing import Callable, NamedTuple

import bench

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "cli"))
import day  # noqa: E402
import harness  # noqa: E402
import veth  # noqa: E402

BUFFER_KIB, HALVINGS = 65536, 5


class Trial(NamedTuple):
    packets_per_s: float
    lost: int
    cpu_ns: float  # for each packet, in the tool's own threads


def cpu_s(pid: int) -> float:
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def offer(net: veth.Namespace, tool: list[object], sender: list[object], rate: float) -> Trial:
    """A rate of 0 is as fast as the sender goes."""
    process = net.start(*tool)
    try:
        process.await_line("listening on")
        began_s = cpu_s(process.pid)
        sent, reached = map(int, net.run(*sender, rate).stdout.split())
        time.sleep(2)  # tcpdump does not empty its ring when it is stopped
        used_s = cpu_s(process.pid) - began_s
        process.signal(signal.SIGINT)
        out, err = process.finish()
    finally:
        process.abandon()
    received = int(re.findall(r"(\d+) packets (?:captured|received,)", err)[0])
    return Trial(reached, sent - received + ("analysis-behind" in out), 1e9 * used_s / max(received, 1))


def highest(attempt: Callable[[float], Trial]) -> tuple[Trial, bool]:
    """The fastest trial that lost nothing, and whether the sender was the limit."""
    top = attempt(0)
    if not top.lost:
        return top, True
    best, low, high = Trial(0, 0, 0), 0.0, top.packets_per_s
    for _ in range(HALVINGS):
        rate = (low + high) / 2
        trial = attempt(rate)
        best, low, high = (best, low, rate) if trial.lost else (trial, rate, high)
    return best, False


def show_rates(build: pathlib.Path, folder: pathlib.Path, rounds: int, loops: int) -> None:
    traffic, out = folder / "traffic.pcap", folder / "out"
    with traffic.open("wb") as file:
        subprocess.run(list(map(str, bench.ring(3)(build))), stdout=file, check=True)
    sender: list[object] = [build / "tests/bench/offer", traffic, loops]
    capture = [harness.FABTAP, "capture", "-i", "tap0", "-B", f"{BUFFER_KIB}KiB", "--overwrite", "-w", out]
    tools: dict[str, list[object]] = {
        "tcpdump -s 128 -w": ["tcpdump", "-n", "-Z", "root", "-i", "tap0", "-B", BUFFER_KIB, "-s", 128, "-w", out],
        "fabtap capture": capture,
        "fabtap capture --zstd": [*capture, "--zstd"],
        "fabtap watch": [harness.FABTAP, "watch", "-i", "tap0", "-B", f"{BUFFER_KIB}KiB"]}
    results: dict[str, list[tuple[Trial, bool]]] = {name: [] for name in tools}
    net = veth.Namespace()
    try:
        for _ in range(rounds):  # they take turns, so that a slow spell of the machine hits all
            for name, tool in tools.items():
                results[name].append(highest(lambda rate: offer(net, tool, sender, rate)))
                out.unlink(missing_ok=True)
    finally:
        net.close()
    bench.heading("Tool", "Packets/s without a drop", "Of tcpdump's", "Limited by", "Its CPU time a packet")
    yardstick = max(results["tcpdump -s 128 -w"])[0]
    for name, trials in results.items():
        best, by_sender = max(trials)
        bench.row(f"`{name}`", f"{best.packets_per_s:,.0f}", f"**{best.packets_per_s / yardstick.packets_per_s:.2f}**",
                  "the sender" if by_sender else "drops", f"{best.cpu_ns:.0f} ns")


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
    parser.add_argument("--rounds", type=int, default=3, help="searches for each tool; the best counts")
    parser.add_argument("--loops", type=int, default=10, help="of half a million packets, in each trial")
    args = parser.parse_args()
    harness.FABTAP = str(args.build.resolve() / "fabtap")
    print(bench.describe_machine())
    if args.only != "memory":
        if os.geteuid() != 0 or veth.obstacle():
            sys.exit("Measuring the rate needs root, for a network namespace with a veth pair.")
        with tempfile.TemporaryDirectory() as folder:
            show_rates(args.build.resolve(), pathlib.Path(folder), args.rounds, args.loops)
    if args.only != "rate":
        show_memory()


if __name__ == "__main__":
    main()
