"""Measures fabtap-shaper in two network namespaces, as root: its rate on one core, and what its timing leaks.

For the rate, each host has one core for its shaper, its end of a TCP connection and the kernel's work on both. Cells
cross a bare veth pair, so no time goes into encryption. For the timing, cells go through wireguard-go while a load
pulses, and tcpdump stamps each frame as it arrives. Lateness counts from the most punctual frame.
"""
import argparse
import json
import os
import pathlib
import statistics
import sys
import time

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("build", type=pathlib.Path)
parser.add_argument("--rates", nargs="*", default=["1Gbit", "2Gbit", "20Gbit"])
parser.add_argument("--mtu", type=int, default=1500, help="of the veth pair, for the rates")
parser.add_argument("--timings", nargs="*", default=["--priority 0 --dither 0", "--dither 0", ""],
                    help="options for fabtap-shaper, one word for each measurement of its timing")
parser.add_argument("--seconds", type=float, default=4, help="of each rate; a timing takes three times as long")
parser.add_argument("--options", default="", help="for fabtap-shaper, such as '--spin 0'")
ARGUMENTS = parser.parse_args()
TESTS = pathlib.Path(__file__).resolve().parents[1]
os.environ["FABTAP"] = str(ARGUMENTS.build.resolve() / "fabtap")
sys.path[:0] = [str(TESTS / "cli"), str(TESTS / "shaper")]
import hosts  # noqa: E402
import leak  # noqa: E402

CORES = sorted(os.sched_getaffinity(0))
TIMED_BITS_EACH_S, TIMED_TICK = 20e6, "1.3ms"  # a batch is then two cells
SETTLE_S = 3  # in which a shaper lowers a rate that it cannot sustain


def pinned(host):
    return ["taskset", "--cpu-list", CORES[(host.number - 1) % len(CORES)]]


def flood(a, b):
    """Fills both directions, and returns the slower one's bits each second."""
    server = b.traffic("flood-listen", "10.8.0.2", ARGUMENTS.seconds, before=pinned(b))
    server.await_line("listening")
    client = a.traffic("flood-connect", "10.8.0.2", ARGUMENTS.seconds, before=pinned(a))
    return min(json.loads(end.finish()[0])["bits_each_s"] for end in (client, server))


def cpu_s(process):
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cells_lost_and_sent(a, b):
    return a.count("failed_cells") + b.count("lost_cells"), a.count("sent_cells")


def measure_rate(rate, offload):
    with hosts.pair(wireguard=False, offload=offload) as (a, b):
        for host in a, b:
            host.run("ip", "link", "set", "eth0", "mtu", ARGUMENTS.mtu)
            host.start_shaper(f"constant:rate={rate}", "--allow-cleartext", *ARGUMENTS.options.split(), dev="eth0",
                              before=pinned(host))
        time.sleep(SETTLE_S)
        start_s, start_cpu_s, start_cells = time.monotonic(), cpu_s(a.shaper), cells_lost_and_sent(a, b)
        goodput = flood(a, b)
        core = (cpu_s(a.shaper) - start_cpu_s) / (time.monotonic() - start_s)
        for host in a, b:
            host.stop_shaper()
        lost, sent = (end - start for start, end in zip(start_cells, cells_lost_and_sent(a, b)))
        print(f"{rate:>8} {'yes' if offload else 'no':>8} {min(host.samples()['rate_ratio'] for host in (a, b)):10.0%} "
              f"{goodput / 1e6:11.0f} {core:14.0%} {lost / sent:11.2%}", flush=True)


def measure_timing(options):
    with hosts.pair() as (a, b):
        for host in a, b:
            host.start_shaper(f"constant:rate={TIMED_BITS_EACH_S:.0f}bit", "--tick", TIMED_TICK,
                              *ARGUMENTS.options.split(), *options.split())
        tap = hosts.Tap(b)
        with leak.pulsing(a, b, round(0.4 * leak.PULSE_S * TIMED_BITS_EACH_S / 8), compute=True):
            start_s = time.time() + 0.5
            time.sleep(0.5 + 3 * ARGUMENTS.seconds)
            frames = [frame for frame in hosts.cells_of(tap.frames()) if frame.time_s > start_s]
    firsts, spacing = leak.batches_of_two(frames, hosts.wireguard_counter)
    cells = leak.lateness(firsts, hosts.wireguard_counter, 8 * frames[0].wire_bytes / TIMED_BITS_EACH_S)
    percentiles = statistics.quantiles([1e6 * late_s for _, late_s in cells], n=100)
    print(f"{options or 'defaults':>24} {percentiles[49]:7.0f} {percentiles[98]:7.0f}",
          *("{:9.1f} +- {:5.1f}".format(*leak.contrast(each)) for each in (cells, leak.jitter(cells), spacing)),
          flush=True)


print(f"{len(CORES)} cores, {'with' if hosts.REAL_TIME else 'WITHOUT'} real-time priority\n")
print("    rate  offload  rate kept  TCP Mbit/s  shaper's core  cells lost")
for with_offload in True, False:
    for each in ARGUMENTS.rates:
        measure_rate(each, with_offload)
print("\nLateness on the wire in us, and by how much three measures rise under load, with standard errors")
print(f"{'options':>24}  median     p99 {'lateness':>18} {'jitter':>18} {'gap in a batch':>18}")
for each in ARGUMENTS.timings:
    measure_timing(each)
