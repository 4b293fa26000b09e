"""Scores `fabtap analyze` on generated jobs or on recordings, and prints the figures for docs/accuracy.md."""
import argparse
import collections
import concurrent.futures
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
from typing import NamedTuple

import jobs
from score import Claim, Json, Score, claims, score

MIN_PERIOD_RIGHT = 0.90
MIN_STRATEGY_RIGHT = 0.90
MIN_STRAGGLERS_NAMED = 0.85
MIN_BLAMELESS = 0.98
MAX_SURE_BUT_WRONG = 0.01
MIN_INTERVALS_HELD = 0.95
NOTICEABLE = 0.02  # a node that lengthens the steps by less is not told from one with duties of its own
SURE = 0.8  # the confidence from which a claim is sure

FLAG_SHARE = {"simple": 0, "ll128": 1 / 15, "ll": 1}  # what each of NCCL's protocols adds to the data
LL128_TOLERANCE, LL128_WIDEST = 0.07, 2.5  # of the size, and of its interval as high over low


class Verdict(NamedTuple):
    scores: list[Score]     # with the operator's flags
    claims: list[Claim]     # likewise
    unaided: list[Claim]    # with no flags


class Figure(NamedTuple):
    label: str
    outcomes: list[bool]
    at_least: float = 0
    at_most: float = 1

    def share(self) -> float:
        return sum(self.outcomes) / max(1, len(self.outcomes))

    def passes(self) -> bool:
        return not self.outcomes or self.at_least <= self.share() <= self.at_most

    def gate(self) -> str:
        if self.at_least:
            return f"at least {self.at_least:.0%}"
        return f"at most {self.at_most:.0%}" if self.at_most < 1 else ""


def layout_flags(truth: Json) -> list[str]:
    """What a node is made of, and NCCL's protocol if the job forces LL or LL128."""
    layout, protocol = truth["jobs"][0].get("layout", {}), truth.get("description", {}).get("protocol")
    return ["--gpus-per-node", str(layout.get("gpus_per_node", 1)), "--rails", str(layout.get("rails", 1)),
            *(["--nccl-proto", protocol] if protocol in ("ll", "ll128") else [])]


def known_to_the_operator(truth: Json) -> list[str]:
    if not truth["jobs"]:
        return []
    return ["--dtype", truth["jobs"][0]["dtype"], *(truth["flags"] if "flags" in truth else layout_flags(truth))]


def add_expectations(truth: Json) -> None:
    """Turns what the generator did into what an analysis should say."""
    job = truth["jobs"][0]
    truth["flags"] = layout_flags(truth)
    if job["frozen_parameters"] and job["phases"][0]["phase"] == "init":  # the first broadcast shows the whole model
        job["trained_parameters"] = job["parameters"]
        job["parameters"] += job["frozen_parameters"]
    if job["size_hidden_by"] == "the protocol's flags inflate the bytes":
        flag_bytes = sum(call["bytes"] * FLAG_SHARE[call["protocol"]] for call in job["nccl_calls"])
        if flag_bytes <= LL128_TOLERANCE * sum(call["bytes"] for call in job["nccl_calls"]):
            job |= {"size_identifiable": True, "size_hidden_by": None, "size_tolerance": LL128_TOLERANCE,
                    "widest": LL128_WIDEST}


def straggler_cost(fabtap: str, truth: Json) -> float:
    """By how much the slow node lengthens the steps in which it is slow, against the same job without it."""
    description = truth["description"]
    with tempfile.TemporaryDirectory() as scratch:
        healthy = synthesize(fabtap, description | {"straggler": 0}, pathlib.Path(scratch, "healthy.ftap"))
    first, count = description["straggler_from"], description["straggler_steps"]

    def slow_steps_s(of: Json) -> float:
        return float(sum(end - start for start, end in of["jobs"][0]["steps"][first:][:count or None]))
    return slow_steps_s(truth) / slow_steps_s(healthy) - 1


def synthesize(fabtap: str, description: Json, trace: pathlib.Path) -> Json:
    subprocess.run([fabtap, "synth", "-", "-o", trace, "--quiet"], input=json.dumps(description).encode(), check=True,
                   stdout=subprocess.DEVNULL)
    return dict(json.loads(trace.with_suffix(".truth.json").read_text()))


def generate(fabtap: str, seed: int, folder: pathlib.Path) -> pathlib.Path:
    """Returns the path of the truth. A trace of the same description that is already there is used again."""
    description = jobs.describe(seed)
    trace = folder / f"{seed}-{description['about']}.ftap"
    path = trace.with_suffix(".truth.json")
    kept = json.loads(path.read_text()) if path.exists() and trace.exists() else {}
    if kept.get("description") != description or "flags" not in kept:
        truth = synthesize(fabtap, description, trace)
        add_expectations(truth)
        if "straggler" in truth["jobs"][0]:
            truth["jobs"][0]["straggler_cost"] = straggler_cost(fabtap, truth)
        path.write_text(json.dumps(truth) + "\n")
    return path


def analyze(fabtap: str, capture: pathlib.Path, flags: list[str]) -> Json:
    command = [fabtap, "analyze", str(capture), "--json", "--quiet", *flags]
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def mistakes(verdict: Verdict) -> list[str]:
    def sure_but_wrong(made: list[Claim]) -> str:
        return " ".join(sorted({claim.kind for claim in made if claim.confidence >= SURE and not claim.right}))
    found = [f"{' '.join(s.wrong)}; said {s.said}" + (f", size off by {s.size_error:.1%}" if "size" in s.wrong else "")
             for s in verdict.scores if s.wrong]
    found += [f"{label}: {kinds}" for label, made in (("sure", verdict.claims), ("sure with no flags", verdict.unaided))
              if (kinds := sure_but_wrong(made))]
    return found + ["interval with no flags"] * any(c.kind == "size" and not c.right for c in verdict.unaided)


def judge(fabtap: str, path: pathlib.Path) -> Verdict:
    truth = json.loads(path.read_text())
    answer, unaided = (analyze(fabtap, path.parent / truth["capture"], flags)
                       for flags in (known_to_the_operator(truth), []))
    scores = [score(job, truth["view"] == "whole switch", answer, len(truth["jobs"])) for job in truth["jobs"]]
    # Timing and volume may not tell a lookalike from training, so there only a sure claim is wrong.
    least = SURE if truth.get("lookalike") else 0
    false = [job for job in answer["jobs"] if job["workload"] == "training" and job["confidence"] >= least]
    scores = scores or [Score("none", "job" if false else "none", ["jobs"] * bool(false))]
    verdict = Verdict(scores, list(claims(truth["jobs"], answer)), list(claims(truth["jobs"], unaided)))
    if wrong := mistakes(verdict):
        sys.stderr.write(f"{path.name.split('.')[0]}: {'; '.join(wrong)}\n")
    return verdict


def print_confusion(scores: list[Score]) -> None:
    counts = collections.Counter((s.strategy, s.said) for s in scores)
    rows = sorted({s.strategy for s in scores})
    columns = rows + sorted({s.said for s in scores} - set(rows))
    print("| true \\ said |", " | ".join(columns), "|")
    print("| --- |" + " ---: |" * len(columns))
    for row in rows:
        print(f"| {row} |", " | ".join(str(counts[row, column] or "") for column in columns), "|")


def figures(verdicts: list[Verdict]) -> list[Figure]:
    scores = [s for verdict in verdicts for s in verdict.scores]
    training = [s for s in scores if s.strategy not in ("inference", "none")]
    slow = [(s.straggler, s.straggler_cost) for s in scores if s.straggler is not None]
    told = [claim for verdict in verdicts for claim in verdict.claims]
    unaided = [claim for verdict in verdicts for claim in verdict.unaided]

    def right(check: str) -> list[bool]:
        return [not {check, "found"} & set(s.wrong) for s in training]
    return [Figure("wholly right", [not any(s.wrong for s in verdict.scores) for verdict in verdicts]),
            Figure("hosts right", right("hosts")),
            Figure("period right", right("period"), MIN_PERIOD_RIGHT),
            Figure("steps right", right("steps")),
            Figure("strategy right", right("strategy"), MIN_STRATEGY_RIGHT),
            Figure("degrees right", right("degrees")),
            Figure("phases right", right("phases")),
            Figure("no host wrongly blamed", ["blameless" not in s.wrong for s in training], MIN_BLAMELESS),
            Figure("slow node named", [named for named, _ in slow]),
            Figure(f"slow node named, where it costs {NOTICEABLE:.0%} or more",
                   [named for named, cost in slow if cost >= NOTICEABLE], MIN_STRAGGLERS_NAMED),
            Figure("sure claims that are wrong, with flags and without",
                   [not claim.right for claim in told + unaided if claim.confidence >= SURE],
                   at_most=MAX_SURE_BUT_WRONG),
            Figure("right claims that are sure", [claim.confidence >= SURE for claim in told if claim.right]),
            Figure("size within 2% (7% under LL128), where traffic settles it",
                   ["size" not in s.wrong for s in scores if s.size_error is not None]),
            Figure("interval held the truth, where a size was given",
                   [s.held for s in scores if s.held is not None], MIN_INTERVALS_HELD),
            Figure("interval held the truth, with no flags", [c.right for c in unaided if c.kind == "size"])]


def print_figures(rows: list[Figure], scores: list[Score]) -> None:
    print("\n| figure | result | gate |\n| --- | --- | --- |")
    for row in rows:
        print(f"| {row.label} | {sum(row.outcomes)} of {len(row.outcomes)} ({row.share():.1%}) | {row.gate()} |")
    if errors := [s.size_error for s in scores if s.size_error is not None]:
        print(f"| median size error, where traffic settles it | {statistics.median(errors):.3%} | |")
    if widths := [s.width for s in scores if s.width]:
        print(f"| median interval, high over low | {statistics.median(widths):.2f} | |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap")
    parser.add_argument("--seeds", type=int, nargs=2, default=[4000, 4345], metavar=("FIRST", "END"))
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR",
                        help="leave each job there as NAME.ftap and NAME.truth.json, and use those that are there")
    parser.add_argument("--generate-only", action="store_true", help="with --keep: do not analyse them")
    parser.add_argument("--recordings", type=pathlib.Path, metavar="DIR", help="score this folder's captures instead")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="jobs at once")
    args = parser.parse_args()
    if args.generate_only and not args.keep:
        parser.error("--generate-only needs --keep")
    return args


def main() -> int:
    args = parse_arguments()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)

    def judge_seed(seed: int) -> Verdict:
        with tempfile.TemporaryDirectory() as scratch:
            return judge(args.fabtap, generate(args.fabtap, seed, args.keep or pathlib.Path(scratch)))

    with concurrent.futures.ThreadPoolExecutor(args.workers) as pool:
        if args.generate_only:
            list(pool.map(lambda seed: generate(args.fabtap, seed, args.keep), range(*args.seeds)))
            return 0
        verdicts = list(pool.map(lambda path: judge(args.fabtap, path), sorted(args.recordings.glob("*.truth.json")))
                        if args.recordings else pool.map(judge_seed, range(*args.seeds)))
    if not verdicts:
        sys.exit("There is nothing to score.")
    scores, rows = [s for verdict in verdicts for s in verdict.scores], figures(verdicts)
    print_confusion(scores)
    print_figures(rows, scores)
    failed = [row for row in rows if not row.passes()]
    for row in failed:
        print(f"Failed: {row.label} is {row.share():.1%}, and must be {row.gate()}.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
