"""Times a complete `fabtap analyze` beside other readers of the same cached file, and prints Markdown tables.

It fails if the answer about a long job, or about a fleet of ports, is wrong.
"""
import argparse
import json
import os
import pathlib
import platform
import re
import subprocess
import sys
import tempfile
import time
from typing import Callable, NamedTuple, Sequence, Union

import fleet
import long_job

REAL = pathlib.Path(__file__).resolve().parents[2] / "datasets" / "real"
ROCE, TCP = REAL / "roce-ddp4.pcap.zst", REAL / "ddp4-phases.pcap.zst"
TILE_PACKETS = 42000
FLEET, SMALL_FLEET = (1024, 3600, 50), (96, 900, 20)  # nodes of 8 ports, seconds and jobs
PROCESSORS = len(os.sched_getaffinity(0))

Command = Sequence[Union[str, int, pathlib.Path]]
Recipe = Callable[[pathlib.Path], Command]  # from the build folder to a command that writes traffic to stdout


class Tiled(NamedTuple):
    """A recipe: copies of the start of a recording."""
    capture: pathlib.Path
    layout: str
    copies: int
    form: str = "pcap"

    def __call__(self, build: pathlib.Path) -> Command:
        return [build / "tests/bench/tile", self.capture, TILE_PACKETS, self.layout, self.copies, self.form]


def is_long_job(recipe: Recipe) -> bool:
    return isinstance(recipe, Tiled) and recipe.layout == "in-turn"


def generated(form: str = "pcap", **keys: object) -> Recipe:
    """The algorithm and protocol are fixed, so that a larger input has the same shape as a smaller one."""
    settings = [f"--set={key}={value}" for key, value in ({"algorithm": "ring", "protocol": "simple"} | keys).items()]
    return lambda build: [build / "fabtap", "synth", "--quiet", "--output=-", "--format", form, *settings]


def ring(layers: int) -> Recipe:
    return generated(model="gpt-2", layers=layers, vocabulary=1000, nodes=4, steps=6, link_rate="400Gbit")


def wider(**keys: object) -> tuple[Recipe, ...]:
    return tuple(generated("ftap", model="resnet-50", nodes=nodes, steps=30, **keys) for nodes in (200, 2000))


# name: (recipe, whether it is also timed compressed)
INPUTS = {
    "RoCE, 128 jobs": (Tiled(ROCE, "together", 128), True),
    "RoCE, one long job": (Tiled(ROCE, "in-turn", 128), True),
    "TCP, 128 jobs": (Tiled(TCP, "together", 128), True),
    "TCP, one long job": (Tiled(TCP, "in-turn", 128), True),
    "RoCE, 128 jobs, pcapng, VLAN, IPv6": (Tiled(ROCE, "together", 128, "pcapng-vlan-ipv6"), False),
    "RoCE at 400 Gbit/s, generated": (ring(27), False),
}

# what grows: (a small input, one with ten times as much)
GROWTH = {
    "Packets, in the same steps": (ring(3), ring(30)),
    "Steps": (Tiled(ROCE, "in-turn", 13), Tiled(ROCE, "in-turn", 130)),
    "Hosts, in more jobs": (Tiled(ROCE, "together", 13), Tiled(ROCE, "together", 130)),
    "Hosts, in one ring (`.ftap`)": wider(),
    "Hosts, in one tree (`.ftap`)": wider(algorithm="tree"),
    "Hosts, in one star (`.ftap`)": wider(scheme="parameter-server", servers=2),
}


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def run(command: Command) -> Cost:
    with tempfile.TemporaryFile() as complaints:
        start = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=complaints)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if child.returncode:
            complaints.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed: {complaints.read().decode(errors='replace')}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def race(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """The commands take turns, so that a slow spell of the machine hits all. Gives least time and most memory."""
    laps = [[run(command) for command in commands] for _ in range(rounds)]
    return [Cost(min(c.seconds for c in costs), max(c.peak_mib for c in costs)) for costs in zip(*laps)]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kernel = platform.release().split("-")[0]
    return f"{model[1] if model else platform.machine()}, {PROCESSORS} processors, {memory_gib:.0f} GiB, Linux {kernel}"


class Bench(NamedTuple):
    build: pathlib.Path
    folder: pathlib.Path
    rounds: int
    wrong_answers: list[str]

    def write(self, name: str, command: Command) -> pathlib.Path:
        path = self.folder / re.sub(r"\W+", "-", name.lower())
        with path.open("wb") as file:
            subprocess.run(list(map(str, command)), stdout=file, check=True)
            os.fsync(file.fileno())  # or the writing would go on while others are timed
        return path

    def prepare(self, name: str, recipe: Recipe) -> pathlib.Path:
        """Writes an input, and if it is one long job, checks the answer about it."""
        path = self.write(name, recipe(self.build))
        if isinstance(recipe, Tiled) and is_long_job(recipe):
            wrong = long_job.mistakes(self.build / "fabtap", path, recipe.capture, TILE_PACKETS, recipe.copies)
            self.wrong_answers.extend(f"{name}: {mistake}" for mistake in wrong)
        return path

    def analyze(self, path: pathlib.Path, threads: int) -> Command:
        return [self.build / "fabtap", "analyze", "--threads", threads, path]

    def compare(self, name: str, path: pathlib.Path, packets: int, compressed: bool) -> None:
        def reading(*command: Union[str, pathlib.Path]) -> Command:
            if compressed:
                return ["sh", "-c", 'zstd -dc "$0" | "$@" /dev/stdin', path, *command]
            return [*command, path]

        cat, loop, one, every = race([["zstd", "-dc", path] if compressed else ["cat", path],
                                      reading(self.build / "tests/bench/pcap_loop"),
                                      self.analyze(path, 1), self.analyze(path, PROCESSORS)], self.rounds)
        with tempfile.TemporaryDirectory(dir=self.folder) as flows:
            unpacked = ["sh", "-c", 'zstd -dc "$0" > "$1/plain" && nfpcapd -w "$1" -r "$1/plain"', path, flows]
            nfpcapd = unpacked if compressed else ["nfpcapd", "-w", flows, "-r", path]  # it refuses a pipe
            others = race([nfpcapd, reading("ndpiReader", "-q", "-i")], 1)
        row(name, f"{packets / 1e6:.1f} M", *(f"{cost.seconds:.2f} s" for cost in (cat, loop, *others)),
            *(f"{cost.seconds:.2f} s (**{cost.seconds / loop.seconds:.2f}**)" for cost in (one, every)),
            f"{max(one.peak_mib, every.peak_mib):.0f} MiB")

    def show_speed(self) -> None:
        heading("Input", "Packets", "`cat`", "libpcap loop", "nfpcapd", "ndpiReader", "fabtap, 1 thread",
                f"fabtap, {PROCESSORS} threads", "Peak memory")
        for name, (recipe, also_compressed) in INPUTS.items():
            path = self.prepare(name, recipe)
            packets = int(subprocess.check_output([self.build / "tests/bench/pcap_loop", path]))
            self.compare(name, path, packets, False)
            if also_compressed:
                self.compare(f"{name}, zstd", self.write("zstd", ["zstd", "-T0", "-c", path]), packets, True)
            path.unlink()

    def show_growth(self) -> None:
        heading("Ten times the", "Small", "Large", "Ratio")
        for name, recipes in GROWTH.items():
            paths = [self.prepare(f"{name}, {size}", recipe) for size, recipe in zip(("small", "large"), recipes)]
            small, large = race([self.analyze(path, 1) for path in paths], self.rounds)
            row(name, f"{small.seconds:.3f} s", f"{large.seconds:.3f} s", f"**{large.seconds / small.seconds:.1f}**")
            for path in paths:
                path.unlink()

    def show_fleet(self, nodes: int, seconds: int, jobs: int) -> None:
        truth = self.folder / "fleet.json"
        answer = self.folder / "answer.json"
        heading(f"{8 * nodes:,} ports for {seconds:,} s, {jobs} jobs", "Size", "`cat`", "fabtap", "Peak memory",
                "Jobs right", "Members right")
        for form in "prometheus", "csv":
            path = self.write("fleet", [self.build / "tests/bench/fleet", nodes, seconds, jobs, truth, form])
            cost = run(["sh", "-c", 'exec "$@" > "$0"', answer, *self.analyze(path, PROCESSORS), "--json"])
            right = fleet.shares_right(json.loads(truth.read_text()), json.loads(answer.read_text()))
            row(form, f"{path.stat().st_size / 1e9:.1f} GB", f"{run(['cat', path]).seconds:.1f} s",
                f"{cost.seconds:.1f} s", f"{cost.peak_mib:.0f} MiB", *(f"{share:.0%}" for share in right))
            if min(right) < fleet.ENOUGH:
                self.wrong_answers.append(f"the fleet, as {form}: {right}")
            path.unlink()

    def check_long_jobs(self) -> None:
        for name, (recipe, _) in INPUTS.items():
            if is_long_job(recipe):
                self.prepare(name, recipe).unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="the build folder")
    parser.add_argument("--rounds", type=int, default=11, help="runs of each quick command; the fastest counts")
    parser.add_argument("--inputs", type=pathlib.Path, metavar="FOLDER", help="only write the inputs, for profiling")
    parser.add_argument("--check-only", action="store_true", help="only check the long jobs and a small fleet")
    parser.add_argument("--fleet", type=int, nargs=3, metavar=("NODES", "SECONDS", "JOBS"),
                        help="only analyse the counters of a fleet of this size")
    args = parser.parse_args()
    if args.inputs:
        args.inputs.mkdir(parents=True, exist_ok=True)
        for name, (recipe, _) in INPUTS.items():
            print(Bench(args.build, args.inputs, 0, []).write(name, recipe(args.build)))
        return
    with tempfile.TemporaryDirectory(dir=args.build) as folder:
        bench = Bench(args.build, pathlib.Path(folder), args.rounds, [])
        if args.check_only:
            bench.check_long_jobs()
            bench.show_fleet(*SMALL_FLEET)
        elif args.fleet:
            bench.show_fleet(*args.fleet)
        else:
            print(describe_machine())
            bench.show_speed()
            bench.show_growth()
            bench.show_fleet(*FLEET)
    if bench.wrong_answers:
        sys.exit("\n".join(["The answer is wrong:", *bench.wrong_answers]))


if __name__ == "__main__":
    main()
