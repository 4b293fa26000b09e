"""Derives port counters from recordings, at several ratios of step to poll, and scores `fabtap analyze` on them.

Every host of a recording gets a port, so storage and other traffic are there too, and an idle port is added.
"""
import argparse
import bisect
import collections
import csv
import itertools
import json
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
from typing import Iterator, NamedTuple

import calibrate
from score import Json, claims, holds
from sweep import SURE, analyze, known_to_the_operator

POLLS_A_STEP = (0.7, 1.6, 3.3, 5.7, 11.3, 47)
PERIOD_TOLERANCE = 0.12
START_S = 1_800_000_000


class Total(NamedTuple):
    """A running total, as the corners of its graph."""
    times: list[float]
    sums: list[float]

    def at(self, time: float) -> int:
        i = bisect.bisect(self.times, time)
        if i in (0, len(self.times)):
            return round(self.sums[-1]) if i else 0
        share = (time - self.times[i - 1]) / (self.times[i] - self.times[i - 1])
        return int(self.sums[i - 1] + share * (self.sums[i] - self.sums[i - 1]))


class Polling(NamedTuple):
    name: str
    aligned: bool = False
    missed: float = 0   # the share of the scrapes that fail
    refreshes: float = 1  # polls for each refresh of a counter


POLLINGS = (Polling("aligned", aligned=True), Polling("offsets", missed=0.02), Polling("stale", refreshes=2.2))


def total_of(transfers: list[tuple[float, float, int]]) -> Total:
    changes = sorted(change for start, end, size in transfers for rate in [size / max(end - start, 1e-5)]
                     for change in ((start, rate), (max(end, start + 1e-5), -rate)))
    total, rate = Total([0], [0]), 0.0
    for time, change in changes:
        total.sums.append(total.sums[-1] + max(rate, 0) * (time - total.times[-1]))
        total.times.append(time)
        rate += change
    return total


def read_ports(fabtap: str, capture: pathlib.Path) -> dict[str, tuple[Total, Total]]:
    table = subprocess.run([fabtap, "flows", "--quiet", "--transfers", "-", str(capture)], capture_output=True,
                           text=True, check=True).stdout
    rows = list(csv.DictReader(table.splitlines()))
    origin = float(rows[0]["start_s"])
    sent, received = collections.defaultdict(list), collections.defaultdict(list)
    for row in rows:
        transfer = float(row["start_s"]) - origin, float(row["end_s"]) - origin, int(row["wire_bytes"] or row["bytes"])
        sent[row["src"]].append(transfer)
        received[row["dst"]].append(transfer)
    return {host: (total_of(sent[host]), total_of(received[host])) for host in sorted({*sent, *received, "idle"})}


def export(ports: dict[str, tuple[Total, Total]], resolution_s: float, polling: Polling) -> Iterator[str]:
    """The clock is slowed so that the counters resolve one second."""
    yield "timestamp,host,port,tx_bytes,rx_bytes\n"
    span = max(total.times[-1] for both in ports.values() for total in both) / resolution_s
    for host, both in ports.items():
        rng = random.Random(f"{host} {resolution_s} {polling.name}")
        first, timer, base = 0 if polling.aligned else rng.random(), rng.random(), rng.randrange(10**12, 10**13)
        for time in itertools.takewhile((span + 2).__gt__, itertools.count(first, 1 / polling.refreshes)):
            if rng.random() >= polling.missed:
                counted = time - (time - timer) % 1 if polling.refreshes > 1 else time
                tx, rx = (base + total.at(counted * resolution_s) for total in both)
                yield f"{START_S + time:.3f},{host},eth0,{tx},{rx}\n"


class Result(NamedTuple):
    name: str
    polls: float
    polling: str
    verdict: str  # of the period: right, wrong, unresolved, or missed if no job has these hosts
    members: bool
    size: bool | None
    said: float | None  # the period over the true one


def period_is_right(period_s: float, true: Json) -> bool:
    return bool(abs(period_s / true["period_s"] - 1) < PERIOD_TOLERANCE)


def judge(true: Json, answer: Json) -> tuple[str, bool, bool | None, float | None]:
    hosts = set(true["hosts"])
    job = max(answer["jobs"], key=lambda j: len(hosts & set(j["hosts"])), default=None)
    if job is None or not hosts & set(job["hosts"]):
        return "missed", False, None, None
    period_s, model = job["cadence"]["period_s"], job["model"]
    verdict = "unresolved" if not period_s else "right" if period_is_right(period_s, true) else "wrong"
    return (verdict, set(job["hosts"]) == hosts, holds(model, true) if model["parameters"] else None,
            period_s and period_s / true["period_s"])


class Scores(NamedTuple):
    results: list[Result]
    outcomes: list[calibrate.Outcome]
    sure: list[tuple[str, bool]]
    false_jobs: list[str]


def score_recording(fabtap: str, path: pathlib.Path, keep: pathlib.Path, scores: Scores) -> None:
    truth, name, ports = json.loads(path.read_text()), path.name.split(".")[0], None
    if truth["view"] != "whole switch":
        return
    periods = [job["period_s"] for job in truth["jobs"] if job["workload"] == "training"]
    for polls, polling in itertools.product(POLLS_A_STEP, POLLINGS):
        resolution_s = min(periods, default=0.5) / polls
        case, table = f"{name}, {polls} polls, {polling.name}", keep / f"{name}-{polls}-{polling.name}.csv"
        if not table.exists():
            ports = ports or read_ports(fabtap, path.parent / truth["capture"])
            table.write_text("".join(export(ports, resolution_s, polling)))
        answer = analyze(fabtap, table, ["--explain", *known_to_the_operator(truth)])
        slowed = [job | {"period_s": (job.get("period_s") or 0) / resolution_s} for job in truth["jobs"]]
        scores.results.extend(Result(name, polls, polling.name, *judge(job, answer))
                              for job in slowed if job["workload"] == "training")
        scores.outcomes.extend(calibrate.outcomes_of({"jobs": slowed}, answer))
        scores.sure.extend((f"{case}: {c.kind}", c.right) for c in claims(slowed, answer) if c.confidence >= SURE)
        if not periods and any(job["workload"] == "training" for job in answer["jobs"]):
            scores.false_jobs.append(case)


def percent(values: list[bool]) -> str:
    return f"{100 * statistics.mean(values):.0f}%" if values else "-"


def report(title: str, scores: Scores) -> None:
    print(f"\n{title}\n\n| Polls a step | Cases | Period right | Wrong | No period | Members right | Size held |")
    print("| ---: " * 7 + "|")
    for polls in POLLS_A_STEP:
        own = [r for r in scores.results if r.polls == polls]
        stepped = [r for r in own if r.said]
        print(f"| {polls}", len(own), *(percent([r.verdict == verdict for r in own]) for verdict in ("right", "wrong")),
              percent([not r.said for r in own]), percent([r.members for r in stepped]),
              percent([r.size for r in own if r.size is not None]), sep=" | ", end=" |\n")
    wrong = [case for case, right in scores.sure if not right]
    print(f"\n{len(wrong)} of {len(scores.sure)} sure claims are wrong", *wrong, sep="\n  ")
    print(f"{len(scores.false_jobs)} cases without training have a training job", *scores.false_jobs, sep="\n  ")


def list_cases(scores: Scores) -> None:
    """A row for each job: `+` is a right period and `.` none; `m` marks wrong members and `s` a wrong size."""
    for name in dict.fromkeys(r.name for r in scores.results):
        cells = [{"right": "+", "missed": "_", "unresolved": "."}.get(r.verdict) or f"{r.said:.2g}"
                 for r in scores.results if r.name == name]
        marks = ["m" * bool(r.said and not r.members) + "s" * (r.size is False)
                 for r in scores.results if r.name == name]
        print(f"{name[:20]:20}", *(f"{cell + mark:4}" for cell, mark in zip(cells, marks)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap")
    parser.add_argument("folders", nargs="+", type=pathlib.Path, metavar="DIR", help="of recordings with truth files")
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR", help="keep the counters here, and use them again")
    parser.add_argument("--cases", action="store_true", help="list the answer to every case")
    parser.add_argument("--calibrate", action="store_true", help="print lib/analysis/ports/calibration.def too")
    parser.add_argument("--max-sure-wrong", type=float, default=0.02, metavar="SHARE", help="fail beyond this")
    args = parser.parse_args()
    by_source = {folder.name: Scores([], [], [], []) for folder in args.folders}
    with tempfile.TemporaryDirectory() as scratch:
        for folder in args.folders:
            for path in sorted(folder.glob("*.truth.json")):
                score_recording(args.fabtap, path, args.keep or pathlib.Path(scratch), by_source[folder.name])
            if args.cases:
                list_cases(by_source[folder.name])
            report(folder.name, by_source[folder.name])
    if args.calibrate:
        calibrate.print_table({source: scores.outcomes for source, scores in by_source.items()}, "ports.py")
    sure = [right for scores in by_source.values() for _, right in scores.sure]
    if sure.count(False) > args.max_sure_wrong * len(sure):
        sys.exit("Too many sure claims are wrong")


if __name__ == "__main__":
    main()
