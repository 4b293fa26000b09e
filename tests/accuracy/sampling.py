"""Compares the replay of a sample of hosts with that of all, on generated jobs, and prints Markdown tables."""
import argparse
import json
import pathlib
import subprocess
import tempfile
from typing import Any

Json = dict[str, Any]

BASE = {"model": "llama-1b", "layers": 4, "nodes": 64, "gpus_per_node": 8, "link_rate": "400Gbit",
        "plan": "init, train 8"}
JOBS: dict[str, Json] = {
    "DDP on trees": {},
    "FSDP on rails, with a straggler": {"scheme": "fsdp", "nodes": 32, "rails": 2, "straggler": "30%"},
    "ZeRO-1 with a checkpoint": {"scheme": "zero1", "plan": "init, train 6, checkpoint, train 6"},
    "A pipeline of uneven stages": {"pp": 4, "micro_batches": 4, "nodes": 96, "algorithm": "ring"},
    "Single messages over Gloo": {"model": "mobilenet-v2", "layers": 0, "nodes": 24, "gpus_per_node": 1,
                                  "gpu_flops": "10G", "link_rate": "1Gbit", "transport": "gloo", "detail": "message"},
}
# A score of all hosts is slow, so verdicts are compared on a tiny model.
TINY = {"model": "llama-7b", "layers": 4, "hidden": 64, "heads": 4, "vocabulary": 1000, "sequence": 32, "nodes": 16,
        "gpu_flops": "1G", "link_rate": "1Gbit", "bucket": "256KiB", "plan": "init, train 12"}
SCORED_JOBS: dict[str, Json] = {
    "FSDP with a straggler": {"scheme": "fsdp", "algorithm": "ring", "straggler": "30%"},
    "ZeRO-1 with a checkpoint": {"scheme": "zero1", "algorithm": "ring", "plan": "init, train 8, checkpoint, train 8"},
    "A pipeline": {"nodes": 20, "pp": 2, "micro_batches": 4, "algorithm": "ring"},
}
VERDICTS = ("period", "size", "parallelism", "phases")
HOPE = ["recovered", "blurred", "hidden", None]


def ask(*command: object) -> Json:
    done = subprocess.run([*map(str, command), "--json", "--quiet"], check=True, stdout=subprocess.PIPE)
    answer: Json = json.loads(done.stdout)
    return answer


def both(*command: object) -> list[Json]:
    return [ask(*command, "--sample-hosts", sampling) for sampling in ("never", "always")]


def compare_costs(fabtap: pathlib.Path, name: str, trace: pathlib.Path) -> None:
    """Rates are the busiest host's mean, and the jitter is a fiftieth of a step."""
    bare = ask(fabtap, "defend", trace, "-d", "none", "--overlap", "auto")
    rate, step_s = bare["link"]["needed_bits_per_s"], bare["cost"]["period_before_s"]
    cells = []
    for spec in (f"pace:rate={rate:.0f}bit", f"constant:rate={rate:.0f}bit", f"jitter:max={step_s / 50:.6f}s"):
        whole, sampled = both(fabtap, "defend", trace, "-d", spec, "--overlap", "auto")
        errors = [sampled["cost"][key] / whole["cost"][key] - 1 for key in ("period_after_s", "bytes_after")]
        cells.append(", ".join(f"{error:+.1%}" for error in errors[:1 + spec.startswith("constant")]))
    print(f"| {name} | {sampled.get('sampled_hosts', 'all')} of {whole['capture']['hosts']} | {' | '.join(cells)} |",
          flush=True)


def compare_verdicts(fabtap: pathlib.Path, name: str, trace: pathlib.Path) -> None:
    whole, sampled = both(fabtap, "score", trace, "--runs", 25)
    pairs = [(a, b) for a, b in zip(whole["results"], sampled["results"]) if a["period"] and b["period"]]
    moves = [HOPE.index(b[key]) - HOPE.index(a[key]) for a, b in pairs for key in VERDICTS if a[key]]
    hopeful = [f"{a['defense']} {key}" for a, b in pairs for key in VERDICTS
               if a[key] and HOPE.index(b[key]) > HOPE.index(a[key])]
    bits = [b["window"][key] - a["window"][key] for a, b in pairs for key in ("size_bits", "step_time_bits")
            if None not in (a["window"][key], b["window"][key])]
    print(f"| {name} | {sampled['job'].get('sampled_hosts', 'all')} | {moves.count(0)} | "
          f"{sum(move < 0 for move in moves)} | {', '.join(hopeful) or 'none'} | "
          f"{sum(bits) / len(bits):+.2f} ({min(bits):+.2f} to {max(bits):+.2f}) |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap", type=pathlib.Path)
    parser.add_argument("--verdicts", action="store_true", help="compare the verdicts and bits of score")
    args = parser.parse_args()
    print("| Job | Hosts | Same | Harsher | More hopeful | Bits |" if args.verdicts else
          "| Job | Hosts | `pace` | `constant`; its bytes | `jitter` |")
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, keys) in enumerate((SCORED_JOBS if args.verdicts else JOBS).items()):
            description, trace = (pathlib.Path(folder) / f"{number}.{ending}" for ending in ("json", "ftap"))
            description.write_text(json.dumps((TINY if args.verdicts else BASE) | keys))
            ask(args.fabtap, "synth", description, "-o", trace)
            (compare_verdicts if args.verdicts else compare_costs)(args.fabtap, name, trace)


if __name__ == "__main__":
    main()
