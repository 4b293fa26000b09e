"""Measures how often each kind of claim is right at each margin, and prints lib/analysis/answer/calibration.def."""
import argparse
import bisect
import concurrent.futures
import json
import math
import pathlib
import sys
import tempfile
from typing import Iterator, NamedTuple

import damage
from score import Json, claims
from sweep import SURE, analyze, known_to_the_operator

KINDS = ("job", "period", "strategy", "size", "straggler")
MARGINS_BITS = (-math.inf, 0, 1, 2, 3, 3.5, 4, 4.5, 5, 6, 8)  # as in confidence.c

SURE_RATE = 0.98  # claims that were right less often than this are never sure


class Outcome(NamedTuple):
    kind: str
    margin_bits: float
    right: bool


class Pool(NamedTuple):
    right: float
    claims: float
    width: int  # in margins


def outcomes_of(truth: Json, answer: Json) -> Iterator[Outcome]:
    """The claims on each job are judged with the jobs before it in view, so that a second on its hosts is false."""
    jobs, before = answer["jobs"], 0
    for count, job in enumerate(jobs, 1):
        made = list(claims(truth["jobs"], {"jobs": jobs[:count]}))
        first_of_kind = {claim.kind: claim.right for claim in reversed(made[before:])}
        yield from (Outcome(kind, job["margins_bits"][kind], right) for kind, right in first_of_kind.items())
        before = len(made)


def judge(fabtap: str, path: pathlib.Path) -> list[Outcome]:
    truth = json.loads(path.read_text())
    capture, flags = path.parent / truth["capture"], ["--explain", *known_to_the_operator(truth)]
    answers = [analyze(fabtap, capture, flags)]
    for copy in damage.copies(capture, truth):
        with tempfile.NamedTemporaryFile(suffix=".pcap") as file:
            pathlib.Path(file.name).write_bytes(copy)
            answers.append(analyze(fabtap, pathlib.Path(file.name), flags))
    return [outcome for answer in answers for outcome in outcomes_of(truth, answer)]


def rates(outcomes: list[Outcome]) -> list[float]:
    """Isotonic regression by pooling adjacent violators. Each margin starts from one claim at its own odds."""
    pools: list[Pool] = []
    for row, margin in enumerate(MARGINS_BITS):
        own = [o.right for o in outcomes if bisect.bisect_right(MARGINS_BITS, o.margin_bits) == row + 1]
        pools.append(Pool(sum(own) + 1 / (1 + 2 ** -max(margin, -2)), len(own) + 1, 1))
        while len(pools) > 1 and pools[-2].right / pools[-2].claims >= pools[-1].right / pools[-1].claims:
            last, other = pools.pop(), pools.pop()
            pools.append(Pool(last.right + other.right, last.claims + other.claims, last.width + other.width))
    measured = [pool.right / pool.claims for pool in pools for _ in range(pool.width)]
    return [min(rate, 0.99 if rate >= SURE_RATE else SURE - 0.01) for rate in measured]


def table(outcomes: list[Outcome]) -> dict[str, list[float]]:
    return {kind: rates([outcome for outcome in outcomes if outcome.kind == kind]) for kind in KINDS}


def check_left_out(by_source: dict[str, list[Outcome]]) -> None:
    """Judges each source by a table that was made without it."""
    for source, own in by_source.items():
        made = table([outcome for other, outcomes in by_source.items() if other != source for outcome in outcomes])
        sure = [o.right for o in own if made[o.kind][bisect.bisect_right(MARGINS_BITS, o.margin_bits) - 1] >= SURE]
        print(f"{source}, left out: {sure.count(False)} of {len(sure)} sure claims are wrong", file=sys.stderr)


def print_table(by_source: dict[str, list[Outcome]], script: str) -> None:
    check_left_out(by_source)
    outcomes = [outcome for own in by_source.values() for outcome in own]
    print(f"/* From tests/accuracy/{script}: how often a claim was right, from each margin of confidence.c on. */")
    for kind, row in table(outcomes).items():
        count = sum(outcome.kind == kind for outcome in outcomes)
        print(f"CLAIM({kind.upper()}, {', '.join(f'{rate:.2f}' for rate in row)}) /* of {count} */")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap")
    parser.add_argument("folders", nargs="+", type=pathlib.Path, metavar="DIR",
                        help="of recordings, or of generated jobs from sweep.py --keep")
    args = parser.parse_args()
    by_source: dict[str, list[Outcome]] = {}
    with concurrent.futures.ProcessPoolExecutor() as pool:
        for folder in args.folders:
            paths = sorted(folder.glob("*.truth.json"))
            by_source[folder.name] = [o for own in pool.map(judge, [args.fabtap] * len(paths), paths) for o in own]
    print_table(by_source, "calibrate.py")


if __name__ == "__main__":
    main()
