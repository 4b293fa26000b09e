"""gradients.py BUILD: prints the speed of `fabtap gradients` on one core, beside libpcap reading the same file and
doing nothing, and its peak memory for models of several sizes."""
import json
import os
import pathlib
import subprocess
import sys
import tempfile
from typing import IO, Optional, Union

Command = list[Union[str, pathlib.Path]]


def cost(command: Command, stdin: Optional[IO[bytes]] = None) -> tuple[float, int, bytes]:
    """Processor seconds, with the kernel's; peak bytes; and the output."""
    with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output


def check(output: bytes, dtype: str, parameters: int) -> float:
    """Fails unless all three steps were read right. Gives the largest stated error of a norm, as a share."""
    report = json.loads(output)
    assert [(job["dtype"], job["parameters"]) for job in report["jobs"]] == [(dtype, parameters)], report["unread"]
    norms = [pair for worker in report["workers"] for pair in zip(worker["norms"], worker["norm_errors"])]
    assert len(norms) == 3 * len(report["workers"])
    assert all(abs(norm / (0.003 * parameters**0.5) - 1) < 0.02 for norm, _ in norms)
    return float(max(error / norm for norm, error in norms))


def show_speed(build: pathlib.Path, capture: pathlib.Path) -> None:
    print("| Ring | Workers | Payload | GB/s | Time beside libpcap |\n| --- | ---: | ---: | ---: | ---: |")
    for transport, dtype, workers, mib in (("gloo", "fp32", 4, 24), ("gloo", "bf16", 8, 16), ("gloo", "fp16", 4, 24),
                                           ("roce", "fp32", 8, 16)):
        with capture.open("wb") as out:
            subprocess.run([build / "tests/bench/ring", transport, dtype, str(workers), str(mib), "2"], stdout=out,
                           check=True)
        seconds, _, output = min(cost([build / "fabtap", "gradients", capture, "--threads=1", "--json"])
                                 for _ in range(3))
        yardstick = min(cost([build / "tests/bench/pcap_loop", capture])[0] for _ in range(3))
        check(output, dtype, (2 * mib << 20) // (4 if dtype == "fp32" else 2))
        payload = 3 * 2 * 2 * (workers - 1) * mib << 20
        print(f"| {transport}, {dtype} | {workers} | {payload / 1e9:.1f} GB | {payload / seconds / 1e9:.2f} | "
              f"{seconds / yardstick:.1f}x |", flush=True)


def show_memory(build: pathlib.Path) -> None:
    print("\n| Gradient, in one bucket | Peak memory | Error of a norm |\n| ---: | ---: | ---: |")
    for mib in 24, 96, 384, 768:
        with subprocess.Popen([build / "tests/bench/ring", "gloo", "fp32", "3", str(mib), "1"],
                              stdout=subprocess.PIPE) as ring:
            _, peak, output = cost([build / "fabtap", "gradients", "-", "--threads=1", "--json"], ring.stdout)
        print(f"| {mib} MiB | {peak >> 20} MiB | {check(output, 'fp32', mib << 18):.2%} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        show_speed(pathlib.Path(sys.argv[1]), pathlib.Path(folder, "ring.pcap"))
    show_memory(pathlib.Path(sys.argv[1]))
