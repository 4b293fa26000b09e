"""Times `fabtap analyze` on a generated job of 16,384 GPUs, checks its answer, and prints a Markdown table."""
import argparse
import json
import pathlib
import subprocess
import sys
import tempfile

import bench

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "accuracy"))
import score  # noqa: E402
import sweep  # noqa: E402


def mistakes(truth: score.Json, answer: score.Json) -> list[str]:
    job = truth["jobs"][0]
    wrong = score.score(job, True, answer, 1).wrong
    if wrong:
        return wrong
    said = answer["jobs"][0]
    checks = {"step count": len(said["steps"]) == len(job["steps"]),
              "rails": said["parallelism"]["rails"] == job["layout"]["rails"],
              "size": abs((said["model"]["parameters"] or 0) / job["parameters"] - 1) <= 0.02}
    return [name for name, passed in checks.items() if not passed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="the folder that holds fabtap")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    fabtap = args.build.resolve() / "fabtap"

    with tempfile.TemporaryDirectory() as folder:
        trace = pathlib.Path(folder) / "job.ftap"
        bench.run([fabtap, "synth", "--preset", "llama-405b-3d", "--steps", args.steps, "-o", trace, "--quiet"])
        truth = json.loads(trace.with_suffix(".truth.json").read_text())
        analyze = [str(fabtap), "analyze", str(trace), "--json", "--quiet", *sweep.known_to_the_operator(truth)]
        answer = json.loads(subprocess.run(analyze, check=True, stdout=subprocess.PIPE).stdout)
        wrong = mistakes(truth, answer)
        if wrong:
            sys.exit(f"The answer is wrong in: {', '.join(wrong)}")

        job = answer["jobs"][0]
        shape = job["parallelism"]
        print(f"{bench.describe_machine()}. The trace has {answer['capture']['transfers']:,} transfers in "
              f"{trace.stat().st_size / 1e6:.0f} MB. Found: {len(job['hosts']):,} NICs on {shape['rails']} "
              f"rails, dp {shape['dp']}, pp {shape['pp']}, {len(job['steps'])} steps, "
              f"{job['model']['parameters'] / 1e9:.1f} billion parameters.")
        counts = sorted({1, bench.PROCESSORS})
        bench.heading("Threads", "Time", "Peak memory")
        for threads, cost in zip(counts, bench.race([[*analyze, "--threads", n] for n in counts], args.rounds)):
            bench.row(threads, f"{cost.seconds:.1f} s", f"{cost.peak_mib / 1024:.2f} GiB")


if __name__ == "__main__":
    main()
