"""Runs commands on generated jobs of cluster size, checks each answer, and prints a Markdown table."""
import argparse
import contextlib
import json
import pathlib
import re
import sys
import tempfile
from typing import Callable, NamedTuple

import bench

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "accuracy"))
import score  # noqa: E402
import sweep  # noqa: E402

GIB = 1024  # in MiB


class Job(NamedTuple):
    """A preset of `synth`, at 400 Gbit/s with 8 GPUs a node."""
    preset: str
    nodes: int
    steps: int
    algorithm: str = "auto"  # NCCL's


class Outcome(NamedTuple):
    trace: pathlib.Path
    truth: score.Json
    answer: score.Json
    ask: Callable[..., score.Json]  # runs another fabtap command in the same folder, and gives its JSON


class Row(NamedTuple):
    title: str
    job: Job
    command: list[str]  # without the input and --json; it runs in an empty folder
    check: Callable[[Outcome], dict[str, bool]]
    goal_mib: float
    goal_s: float | None = None


def finds(job: score.Json, answer: score.Json) -> dict[str, bool]:
    wrong = score.score(job, True, answer, 1).wrong
    if wrong:
        return dict.fromkeys(wrong, False)
    said = answer["jobs"][0]
    return {"step count": len(job["steps"]) - 1 <= len(said["steps"]) <= len(job["steps"]),
            "rails": said["parallelism"]["rails"] == job["layout"]["rails"],
            "size": abs((said["model"]["parameters"] or 0) / job["parameters"] - 1) <= 0.07,  # LL128 adds 1/15
            "confidence": min(said[claim]["confidence"] for claim in ("parallelism", "model")) >= 0.8}


def finds_the_job(o: Outcome) -> dict[str, bool]:
    return finds(o.truth["jobs"][0], o.answer)


def finds_five_minutes(o: Outcome) -> dict[str, bool]:
    job, start = o.truth["jobs"][0], o.answer["capture"]["start_unix_s"]
    end = start + 300
    part = {"steps": [step for step in job["steps"] if start < step[1] <= end],
            "phases": [phase | {"start": max(phase["start"], start), "end": min(phase["end"], end)}
                       for phase in job["phases"] if phase["end"] > start]}
    return finds(job | part, o.answer) | {"detail": not o.answer["capture"]["coarsened"]}


def counts_every_byte(o: Outcome) -> dict[str, bool]:
    return {"bytes": sum(pair["wire_bytes"] for pair in o.answer["matrix"]) == o.answer["capture"]["wire_bytes"]}


def raises_no_alarm(o: Outcome) -> dict[str, bool]:
    status = {check["id"]: check["status"] for check in o.answer["checks"]}
    return {name: status[name] == "clean" for name in ("new-peer", "bulk-egress")} | {
        "findings": all(finding["category"] == "topology" for finding in o.answer["findings"])}


def keeps_every_transfer(o: Outcome) -> dict[str, bool]:
    copy, original = (o.ask("flows", path, "--to", "1min") for path in ("copy.ftap", o.trace))
    return counts_every_byte(o._replace(answer=o.ask("flows", "copy.ftap", *WITHIN_1_GIB))) | {
        "detail": copy["capture"] == original["capture"] and not o.answer["damage"]}


def ranks_the_defenses(o: Outcome) -> dict[str, bool]:
    job, rows = o.truth["jobs"][0], o.answer["results"]
    bare, timetable = rows[0], next(row for row in rows if row["defense"].startswith("constant"))
    leaky = [row for row in rows if re.match("none|pad:|front|jitter|pace|tunnel", row["defense"])]
    return {"hosts": o.answer["job"]["host_count"] == sum(map(len, job["nodes"])),
            "period": abs(o.answer["job"]["period_s"] / job["period_s"] - 1) <= 0.02,
            "bits": min(bare["window"]["size_bits"], bare["window"]["step_time_bits"]) > 2,
            "leaks": all(row["period"] == row["size"] == "recovered" for row in leaky),
            "timetable": timetable["period"] == timetable["size"] == "hidden" and "peers" in timetable["exposed"]}


def fills_the_bucket(o: Outcome) -> dict[str, bool]:
    """The job overlaps its computing and the rate is low, so a step takes as long as a host needs to send its bytes."""
    job, cost = o.truth["jobs"][0], o.answer["cost"]
    step_bits = 8 * o.answer["capture"]["wire_bytes"] / sum(map(len, job["nodes"])) / len(job["steps"])
    return {"step": abs(cost["period_after_s"] * PACE / step_bits - 1) <= 0.03,
            "bytes": cost["bytes_after"] == cost["bytes_before"] == o.answer["capture"]["wire_bytes"]}


PACE = 50e9
LONG = Job("llama-7b-ddp", 64, 6000)
WITHIN_1_GIB = ["--max-memory", "1GiB"]
ROWS = [
    Row("`analyze --to 5min`", LONG, ["analyze", "--to", "5min"], finds_five_minutes, GIB),
    Row("`analyze --from 2h --to 125min`", LONG, ["analyze", "--from", "2h", "--to", "125min"], finds_five_minutes,
        GIB),
    Row("`analyze --max-memory 1GiB`", LONG, ["analyze", *WITHIN_1_GIB], finds_the_job, GIB),
    Row("`flows --max-memory 1GiB`", LONG, ["flows", *WITHIN_1_GIB], counts_every_byte, GIB),
    Row("`audit --max-memory 1GiB`", LONG, ["audit", *WITHIN_1_GIB], raises_no_alarm, GIB),
    Row("`reduce --max-memory 1GiB`", LONG, ["reduce", "-o", "copy.ftap", *WITHIN_1_GIB], keeps_every_transfer, GIB),
    Row("`analyze`, rings", Job("llama-405b-3d", 12512, 20, "ring"), ["analyze"], finds_the_job, 4 * GIB, 60),
    Row("`analyze`, PAT", Job("llama-405b-3d", 12512, 20), ["analyze"], finds_the_job, 4 * GIB, 60),
    Row("`score`", Job("llama-7b-ddp", 1024, 20), ["score"], ranks_the_defenses, 2 * GIB, 60),
    Row("`score`", Job("llama-70b-fsdp", 64, 10), ["score"], ranks_the_defenses, GIB, 30),
    Row("`defend -d pace`", Job("llama-70b-fsdp", 1024, 10), ["defend", "-d", f"pace:rate={PACE:.0f}bit"],
        fills_the_bucket, 2 * GIB, 30),
]


def generate(fabtap: pathlib.Path, job: Job, folder: pathlib.Path) -> pathlib.Path:
    trace = folder / ("-".join(map(str, job)).removesuffix("-auto") + ".ftap")
    if not trace.exists():
        bench.run([fabtap, "synth", "--preset", job.preset, "--nodes", job.nodes, "--steps", job.steps,
                   "--set=gpus_per_node=8", "--set=link_rate=400Gbit", f"--set=algorithm={job.algorithm}",
                   "-o", trace, "--quiet"])
    return trace


def measure(fabtap: pathlib.Path, row: Row, trace: pathlib.Path) -> list[str]:
    """Prints the row, and gives the checks that its answer failed."""
    truth = json.loads(trace.with_suffix(".truth.json").read_text())
    known = sweep.known_to_the_operator(truth) if row.command[0] == "analyze" else []
    with tempfile.TemporaryDirectory(dir=trace.parent) as folder:
        def run(*arguments: str | pathlib.Path) -> tuple[bench.Cost, score.Json]:
            cost = bench.run(["sh", "-c", 'cd "$0" && exec "$@" --json > answer.json', folder, fabtap, *arguments])
            return cost, json.loads((pathlib.Path(folder) / "answer.json").read_text())

        cost, answer = run(*row.command, trace, *known)
        checks = row.check(Outcome(trace, truth, answer, lambda *arguments: run(*arguments)[1]))
    wrong = [name for name, passed in checks.items() if not passed]
    goal = (f"{row.goal_s:.0f} s, " if row.goal_s else "") + f"{row.goal_mib / GIB:g} GiB"
    bench.row(row.title, f"{row.job.preset}, {8 * row.job.nodes:,} GPUs, {row.job.steps:,} steps",
              f"{cost.seconds:.1f} s", f"{cost.peak_mib / GIB:.2f} GiB", goal, ", ".join(wrong) or "right")
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="the folder that holds fabtap")
    parser.add_argument("--inputs", type=pathlib.Path, metavar="FOLDER", help="keep the generated jobs here")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the rows whose title or job matches")
    args = parser.parse_args()
    fabtap = args.build.resolve() / "fabtap"
    print(bench.describe_machine())
    bench.heading("Command", "Job", "Time", "Peak memory", "Goal", "Answer")
    with contextlib.nullcontext(args.inputs) if args.inputs else tempfile.TemporaryDirectory(dir=args.build) as folder:
        wrong = [measure(fabtap, row, generate(fabtap, row.job, pathlib.Path(folder).resolve()))
                 for row in ROWS if re.search(args.only, f"{row.title} {row.job}")]
    if any(wrong):
        sys.exit("An answer is wrong.")


if __name__ == "__main__":
    main()
