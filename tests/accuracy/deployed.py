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
STEPS, WARM_UP = 12, 2


def model(width, layers, block_s):
    return {"model": {"width": width, "layers": layers, "vocab": 512, "block_s": block_s}}


# The shapers of all hosts share one core, so three hosts, with six tunnels, get lower rates than two.
TWO, THREE = ({"constant": f"constant:rate={constant}Mbit,size=9014",
               "tamaraw": f"tamaraw:rate={tamaraw}Mbit,round=1s,size=9014",
               "slots": f"slots:period={slot_ms}ms,bytes=60KiB,classes=1,size=9014"}
              for constant, tamaraw, slot_ms in ((50, 36, 12), (32, 28, 24)))
PACE, PAD = "pace:rate=45Mbit,burst=96KiB", "pad-gradients:to=3MB"
JOBS = {
    "ddp2": ({"dp": 2, "bucket_mib": 0.5} | model(68, 4, 0.017),
             [PACE, PAD, "step-time:period=330ms", "fuse", "compress:ratio=4", "sync:every=2", *TWO.values()]),
    "ddp3": ({"dp": 3, "bucket_mib": 0.25} | model(64, 3, 0.023),
             [PACE, f"{PAD}+fuse+step-time:period=250ms", THREE["constant"], THREE["slots"]]),
    "fsdp2": ({"scheme": "fsdp", "dp": 2} | model(60, 4, 0.021), [PACE, PAD, "step-time:period=240ms", *TWO.values()]),
    "fsdp3": ({"scheme": "fsdp", "dp": 3, "reshard": "none"} | model(48, 4, 0.019),
              [PACE, PAD, THREE["constant"], THREE["tamaraw"]]),
    "zero1": ({"scheme": "zero1", "dp": 2} | model(64, 4, 0.016), [PACE, "step-time:period=350ms", TWO["constant"]]),
}
# The labelled set. Its two models differ fourfold in bytes, and are recorded in turn so that drift affects both alike.
LABELLED_MODEL, WIDTHS, LABELLED_STEPS = {"layers": 4, "block_s": 0.015}, (32, 96), 10
CONSTANT = "constant:rate=60Mbit,size=9014"
LABELLED_RUNS = {None: 4, CONSTANT: 6}


def case(job, spec, steps=STEPS, reserve_core=False):
    return {"about": "to compare with the simulator", "network": NETWORK, "defense": spec, "reserve_core": reserve_core,
            "jobs": [{"batch": 1, "plan": [["train", steps]]} | job]}


def needs_shaper(spec):
    return spec.partition(":")[0] in TWO


def baseline_of(job, spec):
    """The undefended recording in which the job had the same cores as behind this defense."""
    return name_of(job, "none-reserved" if needs_shaper(spec) else None)


def name_of(job, spec):
    return f"{job}-{re.sub('[^A-Za-z0-9]+', '-', spec or 'none')}"


def labelled(spec):
    """{name: width}"""
    return {name_of(f"width{width}-run{run}", spec): width for run in range(LABELLED_RUNS[spec]) for width in WIDTHS}


def cost_cases():
    cases = {}
    for name, (job, specs) in JOBS.items():
        for spec in specs:
            cases[baseline_of(name, spec)] = case(job, None, reserve_core=needs_shaper(spec))
            cases[name_of(name, spec)] = case(job, spec, reserve_core=needs_shaper(spec))
    return cases


def labelled_cases():
    return {name: case({"dp": 2, "model": LABELLED_MODEL | {"width": width}}, spec, LABELLED_STEPS)
            for spec in LABELLED_RUNS for name, width in labelled(spec).items()}


def record(fabtap, folder, cases):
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
        cost = report(fabtap, "defend", folder / f"{baseline_of(job, spec)}.pcap.zst", "-d", spec, "-w", trace,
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
        record(args.fabtap, args.folder, cost_cases() | labelled_cases())
    compare_costs(args.fabtap, args.folder)
    compare_leakage(args.fabtap, args.folder)


if __name__ == "__main__":
    main()
