"""Scores `fabtap audit` on generated jobs with and without each fault, and prints the figures for docs/accuracy.md."""
import argparse
import collections
import concurrent.futures
import dataclasses
import json
import os
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
from typing import Callable, Optional

import jobs
from jobs import Description
from score import Json

STEPS, MAX_TRANSFERS = 60, 150_000
SPELL = {"fault_from": 20, "fault_steps": 20}
TCP, ROCE, ANY = ("sockets", "gloo"), ("roce",), ("roce", "infiniband", "sockets", "gloo")


def in_packets(*transports: str) -> Callable[[int], Description]:
    """A job that is small enough to write as packets."""
    def describe(seed: int) -> Description:
        rng = random.Random(seed)
        job: Description = {"seed": seed, "transport": rng.choice(transports), "nodes": rng.randint(3, 6),
                            "scheme": rng.choice(["ddp", "ddp", "zero1", "fsdp", "parameter-server"]),
                            "model": "llama-7b", "layers": rng.randint(2, 4), "hidden": 64, "heads": 4,
                            "vocabulary": 500, "sequence": 32, "batch": 2, "link_rate": "1Gbit", "latency": "40us",
                            "gpu_flops": round(jobs.between(rng, 5e8, 4e9)), "rendezvous": True,
                            "jitter": round(jobs.between(rng, 0.002, 0.08), 4),
                            "plan": f"init, train {STEPS - 10}, checkpoint, train 10"}
        if rng.random() < 0.3:
            job |= {"background_hosts": rng.randint(2, 6), "background_rate": "10Mbit", "backup_every": 1,
                    "backup_size": "2MB"}
        return job | {"fault_node": rng.randrange(job["nodes"])}
    return describe


def in_transfers(seed: int, wanted: Callable[[Description], bool] = lambda job: True) -> Description:
    """One of the jobs that `analyze` is scored on, seen whole, with no fault of its own."""
    rng = random.Random(seed)
    while True:
        job = jobs.describe(rng.randrange(2**32))
        if (job["about"] != "serving" and "view" not in job and job["nodes"] >= 3 and "detail" not in job
                and STEPS * jobs.transfers_each_step(job) <= MAX_TRANSFERS and wanted(job)):
            break
    job = {key: value for key, value in job.items() if not key.startswith(("straggler", "loss", "congestion"))}
    pause = rng.choice(["", "", "checkpoint, ", "eval 10, ", "idle 20s, "])
    return job | {"plan": f"init, train {STEPS - 10}, {pause}train 10", "fault_node": rng.randrange(job["nodes"])}


def of_kind(kind: str) -> Callable[[int], Description]:
    return lambda seed: in_transfers(seed, lambda job: job["about"] == kind and job.get("algorithm") != "auto")


def beside_a_twin(seed: int) -> Description:
    """Two like jobs that start together, on their own hosts."""
    return in_transfers(seed) | {"jobs": [{}, {}], "plan": f"init, train {STEPS}"}


@dataclasses.dataclass
class Case:
    check: str
    words: str
    describe: Callable[[int], Description]
    fault: Description
    blames: str = ""  # whom the finding must name: "node", "outsider", or a role


def sized(check: str, words: str, describe: Callable[[int], Description], fault: Description, blames: str,
          *sizes: float) -> list[Case]:
    return [Case(check, words.format(size), describe, fault | {"fault_size": size}, blames) for size in sizes]


CASES = [
    Case("cleartext-collectives", "RDMA, or TCP with 16 bytes of payload", in_packets("roce", *TCP),
         {"protection": "none"}),
    Case("cleartext-checkpoint", "HTTP", in_packets("roce", *TCP), {"protection": "none"}),
    Case("cleartext-rendezvous", "PyTorch's store", in_packets("roce", *TCP), {"protection": "none"}),
    Case("visible-telemetry", "INT", in_packets(*TCP), {"telemetry": "int"}),
    Case("visible-telemetry", "sFlow", in_packets("roce", *TCP), {"telemetry": "sflow"}),
    Case("single-point-of-failure", "parameter servers", of_kind("parameter-server"), {}, "servers"),
    Case("single-point-of-failure", "NCCL's trees", of_kind("tree"), {}, "roots"),
    *[Case("critical-path", f"a node computes {size:.0%} longer", of_kind("ddp"), {"straggler": size}, "node")
      for size in (0.1, 0.5)],
    Case("shared-peer", "two jobs, one store", beside_a_twin, {"plan": "init, train 20, checkpoint, train 20"}),
    *sized("new-peer", "it sends {:.1%} of what a rank does", in_transfers, {"fault": "new-peer"} | SPELL, "outsider",
           0.001, 0.2),
    *sized("pfc-storm", "{} s in each of 3 steps", in_packets(*ROCE),
           {"fault": "pfc-storm", "fault_from": 20, "fault_steps": 3}, "node", 0.05, 0.12, 1),
    *sized("unmatched-cnp", "{:.1%} of the highest rate of CNPs", in_packets(*ROCE), {"fault": "forged-cnp"} | SPELL,
           "node", 0.005, 0.5),
    Case("congestion", "half the rate for 20 ms in 200", in_packets(*ROCE), {"congestion_every": "200ms", "pfc": True}),
    *sized("retry-burst", "{:.1%} loss into one node", in_packets(*ANY), {"fault": "retry-burst"} | SPELL, "node",
           0.002, 0.01, 0.05),
    *sized("unanswered-retries", "7 retries, {} s apart", in_packets(*ANY), {"fault": "dead-peer", "fault_from": 30},
           "node", 0.001, 1),
    Case("one-way-dscp", "throughout", in_packets(*ROCE), {"fault": "one-way-dscp"}, "node"),
    Case("one-way-dscp", "for 20 steps", in_packets(*ROCE), {"fault": "one-way-dscp"} | SPELL, "node"),
    *sized("tenant-bursts", "{:.0%} of a rank's bytes, for 20 steps", in_transfers, {"fault": "tenant"} | SPELL,
           "outsider", 0.1, 1),
    *[Case("slow-rank", f"a node computes {size:.0%} longer for 20 steps", in_transfers,
           {"straggler": size, "straggler_from": 20, "straggler_steps": 20}, "node") for size in (0.2, 1)],
    *sized("rank-volume", "{:.0%} more for 20 steps", in_transfers, {"fault": "extra-volume"} | SPELL, "node",
           0.02, 0.05, 0.3),
    *sized("bulk-egress", "{:.0%} of the model", in_transfers, {"fault": "egress"} | SPELL, "outsider", 0.05, 0.2, 1),
    *sized("covert-timing", "a bit delays a node by {:.0%}", in_transfers, {"fault": "covert-timing"}, "", 0.1, 0.5),
    *sized("covert-volume", "a bit adds {:.1%} to a rank's bytes", in_transfers, {"fault": "covert-volume"}, "node",
           0.005, 0.1),
    *sized("covert-side-flow", "on-off, in slots of {} steps", in_transfers, {"fault": "covert-on-off"}, "node",
           0.8, 0.1),
    *sized("covert-side-flow", "two gaps, the shorter of {} steps", in_transfers, {"fault": "covert-gaps"}, "node",
           1.7, 0.1),
]


def under_cover(seed: int) -> Description:
    job = in_packets("roce", *TCP)(seed)
    covers = ["esp", "wireguard", "psp", "macsec"] + ["tls"] * 4 * (job["transport"] in TCP)
    return job | {"protection": random.Random(seed).choice(covers)}


def is_false(finding: Json, job: Description, truth: Json) -> bool:
    """Whether a job with no fault gives no ground for the finding."""
    check = finding["id"]
    if check.startswith("cleartext"):
        return "protection" in job
    if check == "single-point-of-failure":
        return job.get("scheme") != "parameter-server" and "algorithm" not in job
    if check == "bulk-egress":  # nobody names the storage, so checkpoints are to be reported
        if job.get("protection") == "macsec":  # hosts then go by their Ethernet addresses
            return "checkpoint" not in finding["evidence"]
        return bool(finding["hosts"] != [truth["storage"]])
    if check == "critical-path":
        return "came last" in finding["evidence"]
    return not (check == "congestion" and "congestion_every" in job)


CONTROLS: dict[str, Callable[[int], Description]] = {
    "packets": in_packets(*ANY), "encrypted packets": under_cover,
    "packets with ordinary congestion": lambda seed: in_packets(*ROCE)(seed) | {
        "congestion_every": "200ms", "pfc": True},
    "transfers": in_transfers, "transfers of two like jobs": beside_a_twin}


def audit(fabtap: str, job: Description) -> tuple[Json, Json]:
    with tempfile.TemporaryDirectory() as scratch:
        path = pathlib.Path(scratch) / ("job.pcap" if "rendezvous" in job else "job.ftap")
        subprocess.run([fabtap, "synth", "-", "-o", path, "--quiet"], input=json.dumps(job).encode(), check=True,
                       stdout=subprocess.DEVNULL)
        done = subprocess.run([fabtap, "audit", path, "--json", "--quiet"], check=True, stdout=subprocess.PIPE)
        truth = json.loads(path.with_suffix(".truth.json").read_text())
        return json.loads(done.stdout), truth["jobs"][0] | {"storage": truth.get("storage")}


def is_named(finding: Json, blames: str, job: Description, truth: Json) -> bool:
    named = set(finding["hosts"]) | {link[end] for link in finding["links"] for end in ("src", "dst")}
    if blames == "servers":
        return named == {host for node in truth["nodes"][job["nodes"]:] for host in node}
    if blames == "outsider":
        return truth["fault"]["outsider"] in named
    if blames == "roots":
        return named <= {host for node in (0, 1 if job["nodes"] % 2 else -1) for host in truth["nodes"][node]}
    return not blames or bool(named & set(truth["nodes"][job["fault_node"]]))


def training_time(truth: Json) -> float:
    return float(sum(phase["end"] - phase["start"] for phase in truth["phases"] if phase["phase"] == "train"))


@dataclasses.dataclass
class Outcome:
    status: str  # found, unknown or missed
    cost_held: Optional[bool] = None
    capacity_error: Optional[float] = None


def try_case(fabtap: str, case: Case, seed: int) -> Outcome:
    clean = case.describe(seed)
    job = clean | case.fault | ({"straggler_node": clean["fault_node"]} if "straggler" in case.fault else {})
    report, truth = audit(fabtap, job)
    found = [f for f in report["findings"] if f["id"] == case.check and is_named(f, case.blames, job, truth)]
    if not found:
        status = next(check["status"] for check in report["checks"] if check["id"] == case.check)
        print(f"{case.check} ({case.words}), seed {seed}, {job.get('about', job['transport'])}: {status}",
              file=sys.stderr)
        return Outcome("unknown" if status == "unknown" else "missed")
    outcome, cost, capacity = Outcome("found"), found[0]["cost"], found[0]["capacity"]
    if cost and cost["lost_s"] is not None and "fault" in job and job["fault"] != "dead-peer":
        lost = max(0, training_time(truth) - training_time(audit(fabtap, clean)[1]))
        outcome.cost_held = cost["lost_low_s"] - 1e-4 <= lost <= cost["lost_high_s"] + 1e-4
    if capacity:
        symbol = truth["fault"]["symbol_s"] or training_time(truth) / STEPS
        outcome.capacity_error = abs(capacity["bits_per_s"] * symbol * (1.25 if "gaps" in job["fault"] else 1) - 1)
    return outcome


def try_control(fabtap: str, name: str, seed: int) -> tuple[set[str], set[str]]:
    """The checks that could be made, and those that raised a false alarm."""
    job = CONTROLS[name](seed)
    report, truth = audit(fabtap, job)
    false = [f for f in report["findings"] if is_false(f, job, truth)]
    for finding in false:
        print(f"false {finding['id']}, {name}, seed {seed}, {job.get('about')}: {finding['evidence']}", file=sys.stderr)
    made = {c["id"] for c in report["checks"]
            if c["status"] in ("clean", "found") and not c["id"].startswith("cleartext")}
    if "protection" in job:  # only here would cleartext be false, and a tunnel leaves some of its checks unknown
        made |= {c["id"] for c in report["checks"] if c["id"].startswith("cleartext")}
    return made, {f["id"] for f in false}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabtap")
    parser.add_argument("--seeds", type=int, nargs=2, default=[7000, 7030], metavar=("FIRST", "END"))
    parser.add_argument("--only", default="", help="the checks whose id starts so, or 'controls'")
    args = parser.parse_args()
    seeds = range(*args.seeds)
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        controls = [(name, 2 * seed + half) for name in CONTROLS for seed in seeds for half in (0, 1)]
        made, false = collections.Counter[str](), collections.Counter[str]()
        for could, raised in pool.map(lambda c: try_control(args.fabtap, *c),
                                      controls if "controls".startswith(args.only) else []):
            made.update(could)
            false.update(raised)
        print("| Check | Fault | Found | Unknown | Missed | False alarms |\n| --- | --- | ---: | ---: | ---: | ---: |")
        outcomes: list[Outcome] = []
        last = ""
        for case in (case for case in CASES if case.check.startswith(args.only)):
            some = list(pool.map(lambda seed: try_case(args.fabtap, case, seed), seeds))
            count = collections.Counter(outcome.status for outcome in some)
            check = f"`{case.check}`" if case.check != last else ""
            alarms = f"{false[case.check]} of {made[case.check]}" if check else ""
            print(f"| {check} | {case.words} | {count['found']} | {count['unknown']} | {count['missed']} | {alarms} |",
                  flush=True)
            outcomes += some
            last = case.check
    held = [o.cost_held for o in outcomes if o.cost_held is not None]
    errors = [o.capacity_error for o in outcomes if o.capacity_error is not None]
    print(f"\nThe interval of the time lost held the truth in {sum(held)} of {len(held)} findings. The capacity was",
          f"within a median of {statistics.median(errors or [0]):.1%} of the sender's bit rate in {len(errors)}.")


if __name__ == "__main__":
    main()
