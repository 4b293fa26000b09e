"""Times a complete `fabtap analyze` beside other readers of the same cached file, and prints Markdown tables.

It fails if its answer about any capture, or about a fleet of ports, is wrong.
"""
import argparse
import json
import os
import pathlib
import platform
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Iterator, NamedTuple, Sequence, Union

import answers
import fleet

REAL = pathlib.Path(__file__).resolve().parents[2] / "datasets" / "real"
ROCE, TCP = REAL / "roce-ddp4.pcap.zst", REAL / "ddp4-phases.pcap.zst"
FLEET, SMALL_FLEET = (1024, 3600, 50), (96, 900, 20)  # nodes of 8 ports, seconds and jobs
PROCESSORS = len(os.sched_getaffinity(0))

Command = Sequence[Union[str, int, pathlib.Path]]


class Generated(NamedTuple):
    """A recipe: a job that `synth` makes."""
    form: str
    keys: dict[str, object]


class Tiled(NamedTuple):
    """A recipe: copies of the start of a recording, or of a generated job."""
    original: Union[pathlib.Path, Generated]
    layout: str
    copies: int
    form: str = "pcap"
    packets: int = 42000


Recipe = Union[Generated, Tiled]


def generated(form: str = "pcap", **keys: object) -> Generated:
    """The algorithm and protocol are fixed, so that a larger input has the same shape as a smaller one."""
    return Generated(form, {"algorithm": "ring", "protocol": "simple"} | keys)


def ring(layers: int) -> Recipe:
    return generated(model="gpt-2", layers=layers, vocabulary=1000, nodes=4, steps=6, link_rate="400Gbit")


def wider(**keys: object) -> tuple[Recipe, ...]:
    return tuple(generated("ftap", model="resnet-50", nodes=nodes, steps=30, **keys) for nodes in (200, 2000))


# Like the recordings, it has a small model on slow links, and so only a few packets in a transfer.
THREE_HOSTS = generated(model="gpt-2", layers=2, hidden=128, heads=2, vocabulary=100, nodes=3, channels=4, steps=20,
                        link_rate="1Gbit", gpu_flops="5G", plan="train 20")

# name: (recipe, whether it is also timed compressed)
INPUTS: dict[str, tuple[Recipe, bool]] = {
    "RoCE, 128 jobs": (Tiled(ROCE, "together", 128), True),
    "RoCE, 128 jobs, pcapng, VLAN, IPv6": (Tiled(ROCE, "together", 128, "pcapng-vlan-ipv6"), False),
    "RoCE, one long job": (Tiled(ROCE, "in-turn", 128), False),
    "TCP, 128 jobs": (Tiled(TCP, "together", 128), False),
    "TCP, one long job": (Tiled(TCP, "in-turn", 128), True),
    "RoCE, 160 jobs of 3 hosts, generated": (Tiled(THREE_HOSTS, "together", 160, packets=33600), False),
    "RoCE at 400 Gbit/s, generated": (ring(27), False),
}

# From a plain file to a compressed one on stdout. `capture` writes frames of 1 MiB at level 1.
COMPRESSIONS = {
    "zstd": 'zstd -T0 -c "$0"',
    "zstd in frames": 'split -b 1M -a 4 "$0" "$0-part-" && zstd -1 --no-check -c "$0"-part-* && rm "$0"-part-*'}

# what grows: (a small input, one with ten times as much)
GROWTH: dict[str, tuple[Recipe, ...]] = {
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
    """Gives median time and most memory. The commands take turns, so that a slow spell of the machine hits all. Their
    order varies, because memory that the command before has just freed is quicker to get."""
    costs: list[list[Cost]] = [[] for _ in commands]
    order = random.Random(1)
    for _ in range(rounds):
        for turn in order.sample(range(len(commands)), len(commands)):
            costs[turn].append(run(commands[turn]))
    return [Cost(statistics.median(c.seconds for c in own), max(c.peak_mib for c in own)) for own in costs]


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

    def make(self, name: str, recipe: Recipe) -> tuple[pathlib.Path, answers.Expected]:
        """Writes an input, and gives the right answer about it."""
        if isinstance(recipe, Generated):
            truth = self.folder / "generated.truth.json"
            settings = [f"--set={key}={value}" for key, value in recipe.keys.items()]
            path = self.write(name, [self.build / "fabtap", "synth", "--quiet", "--output=-", "--format", recipe.form,
                                     "--truth", truth, *settings])
            job = answers.of_job(truth)
            truth.unlink()
            return path, job
        if isinstance(recipe.original, Generated):
            original, job = self.make("original", recipe.original)
        else:
            original = recipe.original
            job = answers.of_job(original.with_name(original.name.split(".")[0] + ".truth.json"))
        tile: Command = [self.build / "tests/bench/tile", original, recipe.packets]
        first = self.write("first copy", [*tile, "in-turn", 1, "pcap"])
        expected = answers.of_copies(job, first, recipe.layout, recipe.copies)
        first.unlink()
        path = self.write(name, [*tile, recipe.layout, recipe.copies, recipe.form])
        if isinstance(recipe.original, Generated):
            original.unlink()
        return path, expected

    def analyze(self, path: pathlib.Path, threads: int) -> Command:
        return [self.build / "fabtap", "analyze", "--threads", threads, path]

    def check(self, name: str, path: pathlib.Path, expected: answers.Expected) -> None:
        commands = ([*self.analyze(path, n), "--json", "--quiet", "--dtype", expected.dtype] for n in (1, PROCESSORS))
        one, every = (subprocess.check_output(list(map(str, command))) for command in commands)
        wrong = answers.mistakes(json.loads(one), expected) + ["it depends on the threads"] * (one != every)
        self.wrong_answers.extend(f"{name}: {mistake}" for mistake in wrong)

    def captures(self) -> Iterator[tuple[str, pathlib.Path, bool]]:
        """Each capture, once the answer about it is checked, with its name and whether it is compressed."""
        for name, (recipe, also_compressed) in INPUTS.items():
            plain, expected = self.make(name, recipe)
            self.check(name, plain, expected)
            yield name, plain, False
            for how, script in COMPRESSIONS.items() if also_compressed else ():
                compressed = self.write("compressed", ["sh", "-c", script, plain])
                self.check(f"{name}, {how}", compressed, expected)
                yield f"{name}, {how}", compressed, True
            plain.unlink()

    def compare(self, name: str, path: pathlib.Path, compressed: bool) -> None:
        def reading(*command: Union[str, pathlib.Path]) -> Command:
            if compressed:
                return ["sh", "-c", 'zstd -dc "$0" | "$@" /dev/stdin', path, *command]
            return [*command, path]

        cat, loop, one, every = race([["zstd", "-dc", path] if compressed else ["cat", path],
                                      reading(self.build / "tests/bench/pcap_loop"),
                                      self.analyze(path, 1), self.analyze(path, PROCESSORS)], self.rounds)
        with tempfile.TemporaryDirectory(dir=self.folder) as flows:
            unpacked: Command = ["sh", "-c", 'zstd -dc "$0" > "$1/plain" && nfpcapd -w "$1" -r "$1/plain"', path, flows]
            nfpcapd = unpacked if compressed else ["nfpcapd", "-w", flows, "-r", path]  # it refuses a pipe
            others = race([nfpcapd, reading("ndpiReader", "-q", "-i")], 1)
        row(name, *(f"{cost.seconds:.2f} s" for cost in (loop, *others)),
            *(f"**{cost.seconds / loop.seconds:.2f}**" for cost in (one, every)), f"{every.seconds / cat.seconds:.1f}",
            f"{max(one.peak_mib, every.peak_mib):.0f} MiB")

    def show_speed(self) -> None:
        heading("Input", "libpcap loop", "nfpcapd", "ndpiReader", "fabtap, 1 thread", f"fabtap, {PROCESSORS} threads",
                "Times `cat`", "Peak memory")
        for capture in self.captures():
            self.compare(*capture)

    def show_growth(self) -> None:
        heading("Ten times the", "Small", "Large", "Ratio")
        for name, recipes in GROWTH.items():
            paths = []
            for size, recipe in zip(("small", "large"), recipes):
                path, expected = self.make(f"{name}, {size}", recipe)
                if isinstance(recipe, Tiled):
                    self.check(f"{name}, {size}", path, expected)
                paths.append(path)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="the build folder")
    parser.add_argument("--rounds", type=int, default=11, help="runs of each quick command; the median counts")
    parser.add_argument("--inputs", type=pathlib.Path, metavar="FOLDER", help="only write the inputs, for profiling")
    parser.add_argument("--check-only", action="store_true", help="only check the captures and a small fleet")
    parser.add_argument("--fleet", type=int, nargs=3, metavar=("NODES", "SECONDS", "JOBS"),
                        help="only analyse the counters of a fleet of this size")
    args = parser.parse_args()
    if args.inputs:
        args.inputs.mkdir(parents=True, exist_ok=True)
        for name, (recipe, _) in INPUTS.items():
            print(Bench(args.build, args.inputs, 0, []).make(name, recipe)[0])
        return
    with tempfile.TemporaryDirectory(dir=args.build) as folder:
        bench = Bench(args.build, pathlib.Path(folder), args.rounds, [])
        if args.check_only:
            for name, _, _ in bench.captures():
                print(name, flush=True)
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
