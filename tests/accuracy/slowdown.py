#!/usr/bin/env python3
"""Predicted against measured step time under a token bucket.

FOLDER holds recordings named JOB-RATEmbit, with their truth. Each job's fastest recording is paced to its other rates.
"""
import argparse
import collections
import json
import math
import pathlib
import statistics
import subprocess


def recordings(folder: pathlib.Path) -> dict[str, dict[int, tuple[pathlib.Path, float]]]:
    """{job: {Mbit/s: (capture, step time)}}"""
    jobs: dict[str, dict[int, tuple[pathlib.Path, float]]] = collections.defaultdict(dict)
    for path in sorted(folder.glob("*-*mbit.truth.json")):
        job, rate = path.name.removesuffix("mbit.truth.json").rsplit("-", 1)
        truth = json.loads(path.read_text())
        jobs[job][int(rate)] = folder / truth["capture"], truth["jobs"][0]["period_s"]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap")
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--burst", default="128KiB", help="the depth of the real bucket (default: the testbed's)")
    args = parser.parse_args()

    errors = []
    for job, runs in recordings(args.folder).items():
        capture, before = runs.pop(max(runs))
        for rate, (_, measured) in sorted(runs.items(), reverse=True):
            command = [args.fabtap, "defend", capture, "-d", f"pace:rate={rate}Mbit,burst={args.burst}", "--json", "-q"]
            cost = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["cost"]
            error = (cost["period_after_s"] or math.inf) / measured - 1
            print(f"{job:16} {rate:5} Mbit/s  {before:.3f} s to {measured:.3f} s  error {error:+6.1%}")
            errors.append(abs(error))
    if not errors:
        parser.error(f"{args.folder} holds no job at two rates")
    print(f"error of the step: median {statistics.median(errors):.1%}, worst {max(errors):.1%}")


if __name__ == "__main__":
    main()
