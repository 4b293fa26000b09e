#!/usr/bin/env python3
"""The simulator against real deployments: step time, bytes on the wire, and bits leaked behind the shaper.

With --record, which needs root and a quiet machine, the testbed first records whatever FOLDER lacks.
"""
import argparse
import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

RECORD = Path(__file__).resolve().parents[2] / "datasets" / "testbed" / "record"
NETWORK = {"mbit": 500}
STEPS, WARM_UP = 14, 2
MODEL = {"width": 64, "layers": 4, "block_s": 0.015}
PACE, CONSTANT = "pace:rate=50Mbit,burst=128KiB", "constant:rate=60Mbit,size=9014"
HOOKS = ["pad-gradients:to=4MB", "step-time:period=400ms", "fuse", "compress:ratio=4", "sync:every=2",
         "pad-gradients:to=4MB+fuse+step-time:period=400ms"]
JOBS = {
    "ddp2": ({"dp": 2}, [PACE, *HOOKS, CONSTANT, "tamaraw:rate=40Mbit,round=2s,size=9014",
                         "slots:period=10ms,bytes=64KiB,classes=1,size=9014"]),
    "ddp3": ({"dp": 3, "bucket_mib": 0.25}, [PACE, *HOOKS, "constant:rate=30Mbit,size=9014"]),
    "fsdp": ({"scheme": "fsdp", "dp": 2, "reshard": "none"}, [PACE, *HOOKS[:2], CONSTANT]),
    "zero1": ({"scheme": "zero1", "dp": 2}, [PACE, HOOKS[1], CONSTANT]),
}
# The labelled set. Its two models differ fourfold in bytes, and are recorded in turn so that drift affects both alike.
WIDTHS, LABELLED_STEPS = (32, 96), 10
LABELLED_RUNS = {None: 4, CONSTANT: 6}


def case(job, spec, steps=STEPS):
    return {"about": "to compare with the simulator", "network": NETWORK, "defense": spec,
            "jobs": [{"model": MODEL, "batch": 1, "plan": [["train", steps]]} | job]}


def name_of(job, spec):
    return f"{job}-{re.sub('[^A-Za-z0-9]+', '-', spec or 'none')}"


def labelled(spec):
    """{name: width}"""
    return {name_of(f"width{width}-run{run}", spec): width for run in range(LABELLED_RUNS[spec]) for width in WIDTHS}


def record(fabtap, folder):
    cases = {name_of(name, spec): case(job, spec) for name, (job, specs) in JOBS.items() for spec in (None, *specs)}
    for spec in LABELLED_RUNS:
        cases |= {name: case({"dp": 2, "model": MODEL | {"width": width}}, spec, LABELLED_STEPS)
                  for name, width in labelled(spec).items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cases.json").write_text(json.dumps(cases))
    if missing := [name for name in cases if not (folder / f"{name}.truth.json").exists()]:
        subprocess.run([RECORD, "--cases", folder / "cases.json", "--out", folder, "--fabtap", fabtap,
                        "--timeout", "90", *missing])


def report(fabtap, *words):
    return json.loads(subprocess.run([fabtap, *map(str, words), "--json", "-q"], stdout=subprocess.PIPE,
                                     check=True).stdout)


def bytes_between(fabtap, capture, start_s, end_s):
    flows = report(fabtap, "flows", capture, "--from", f"{start_s:.6f}s", "--to", f"{end_s:.6f}s")
    return flows["capture"]["wire_bytes"]


def cycle_of(spec):
    """The number of steps after which the traffic repeats."""
    found = re.search(r"every=(\d+)", spec)
    return int(found[1]) if found else 1


def measured(fabtap, folder, name, cycle):
    """A step's time by the job's own log, and its bytes in the capture."""
    capture = folder / f"{name}.pcap.zst"
    ends = [end for _, end in json.loads((folder / f"{name}.truth.json").read_text())["jobs"][0]["steps"]][WARM_UP:]
    step_s = statistics.median(later - earlier for earlier, later in zip(ends, ends[cycle:])) / cycle
    steps = (len(ends) - 2) // cycle * cycle
    origin_s = report(fabtap, "flows", capture)["capture"]["start_unix_s"]
    return step_s, bytes_between(fabtap, capture, ends[0] - origin_s, ends[steps] - origin_s) / steps


def predicted(fabtap, folder, job, spec, cycle):
    """The same from the undefended recording. A window of whole cycles may begin anywhere in a step."""
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "defended.pcap")
        cost = report(fabtap, "defend", folder / f"{name_of(job, None)}.pcap.zst", "-d", spec, "-w", trace,
                      "--link-rate", f"{NETWORK['mbit']}Mbit")["cost"]
        step_s, steps = cost["period_after_s"], (STEPS - 2 * WARM_UP - 2) // cycle * cycle
        end_s = cost["duration_after_s"] - (WARM_UP + 0.5) * step_s
        return step_s, bytes_between(fabtap, trace, end_s - steps * step_s, end_s) / steps


def compare_costs(fabtap, folder):
    errors = {"step time": [], "bytes": []}
    print(f"{'':57}{'step, ms':>17}{'MB in a step':>25}\n{'':57}" + "predicted  real   error  " * 2)
    for job, (_, specs) in JOBS.items():
        for spec in specs:
            if not (folder / f"{name_of(job, spec)}.truth.json").exists():
                print(f"{job:6} {spec:50} not recorded")
                continue
            real_s, real_bytes = measured(fabtap, folder, name_of(job, spec), cycle_of(spec))
            step_s, step_bytes = predicted(fabtap, folder, job, spec, cycle_of(spec))
            errors["step time"].append(step_s / real_s - 1)
            errors["bytes"].append(step_bytes / real_bytes - 1)
            print(f"{job:6} {spec:50}{1e3 * step_s:9.0f} {1e3 * real_s:5.0f} {errors['step time'][-1]:+7.1%}  "
                  f"{step_bytes / 1e6:9.2f} {real_bytes / 1e6:5.2f} {errors['bytes'][-1]:+7.1%}")
    for what, values in errors.items():
        if sizes := [abs(value) for value in values]:
            print(f"error of the {what}: median {statistics.median(sizes):.1%}, worst {max(sizes):.1%}")


def compare_leakage(fabtap, folder):
    for title, recorded, simulated in (("undefended", None, "none"), ("simulated shaper", None, CONSTANT),
                                       ("real shaper", CONSTANT, "none")):
        runs = labelled(recorded)
        if not all((folder / f"{name}.truth.json").exists() for name in runs):
            print(f"{title:17} not recorded")
            continue
        manifest = folder / f"{name_of('labelled', recorded)}.csv"
        manifest.write_text("capture,width\n" + "".join(f"{name}.pcap.zst,{width}\n" for name, width in runs.items()))
        for window in "0.5s", "run":
            result = report(fabtap, "leakage", manifest, "--secret", "width", "--window", window, "-d", simulated,
                            "--link-rate", f"{NETWORK['mbit']}Mbit")["results"][-1]
            print(f"{title:17} window {window:5} {result['bits']:.2f} of 1 bit, at least {result['bits_low']:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if args.record:
        record(args.fabtap, args.folder)
    compare_costs(args.fabtap, args.folder)
    compare_leakage(args.fabtap, args.folder)


if __name__ == "__main__":
    main()
