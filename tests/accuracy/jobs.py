"""Random, plausible descriptions for `fabtap synth`. `python3 jobs.py SEED` prints one.

Consecutive seeds take the kinds of job in turn, so any len(KINDS) of them cover every scheme.
"""
import json
import math
import random
import sys
from typing import Any, Callable

Description = dict[str, Any]

# name: (billions of parameters, layers, attention heads)
LANGUAGE = {"bert-base": (0.11, 12, 12), "bert-large": (0.34, 24, 16), "gpt-2": (0.12, 12, 12),
            "gpt-2-medium": (0.35, 24, 16), "gpt-2-large": (0.77, 36, 20), "llama-1b": (1.2, 16, 32),
            "llama-3b": (3.2, 28, 24), "llama-7b": (6.7, 32, 32), "llama-8b": (8.0, 32, 32), "llama-13b": (13, 40, 40),
            "llama-70b": (69, 80, 64), "llama-405b": (406, 126, 128)}
VISION = ["resnet-18", "resnet-50", "resnet-152", "vgg-16", "vit-base", "mobilenet-v2"]
MAX_TRANSFERS = 250_000  # roughly; it keeps most jobs well under a second
MIN_LONG_STEPS, MAX_LONG_STEPS = 80, 640  # of a plan with many cycles
FORCED_RING_SHARE, LONG_PLAN_SHARE = 0.12, 0.3
STRAGGLER_SHARE, HYBRID_STRAGGLER_SHARE = 0.22, 0.5
HYBRID_KINDS = ("data-pipeline", "data-tensor", "3d")


def between(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def node_count(rng: random.Random, most: int, least: int = 2) -> int:
    count = between(rng, least, most * 1.4)
    return min(most, max(least, 1 << round(math.log2(count)) if rng.random() < 0.7 else round(count)))


def language_model(rng: random.Random, billions: float, heads: int = 1, layers: int = 1) -> Description:
    """Either a well-known model, or one of a size that no table holds."""
    if rng.random() < 0.3:
        depth = max(layers, rng.randint(6, 32))
        widths = range(1024, max(1024, round(math.sqrt(billions * 1e9 / 12 / depth))) + 1, 512)
        return {"model": rng.choice(["gpt-2", "llama-7b"]), "layers": depth, "hidden": rng.choice(widths), "heads": 16,
                "vocabulary": 128 * rng.randint(100, 500), "sequence": rng.choice([512, 1024, 2048])}
    return {"model": rng.choice([name for name, (size, depth, count) in LANGUAGE.items()
                                 if size <= billions and count % heads == 0 and depth >= layers])}


def any_model(rng: random.Random, billions: float) -> Description:
    if rng.random() < 0.3:
        return {"model": rng.choice(VISION), "batch": rng.choice([32, 64, 128, 256]),
                "gpu_flops": round(between(rng, 1e13, 6e13))}
    return language_model(rng, billions)


def node_shape(rng: random.Random) -> Description:
    gpus, rails = rng.choice([(1, 1)] * 6 + [(8, 8), (8, 8), (8, 1), (4, 2)])
    return {"gpus_per_node": gpus, "rails": rails}


def data_parallel(scheme: str, billions: float, most_nodes: int) -> Callable[[random.Random], Description]:
    def describe_kind(rng: random.Random) -> Description:
        job: Description = any_model(rng, billions) | node_shape(rng)
        job |= {"scheme": scheme, "micro_batches": rng.choice([1, 1, 2, 4])}
        job["nodes"] = node_count(rng, max(2, most_nodes // job["rails"]))
        if scheme in ("zero1", "fsdp") and rng.random() < 0.4:
            gathered = rng.choice(["bf16", "bf16", "fp8"]) if scheme == "fsdp" else "bf16"
            job |= {"dtype": "fp32", "parameter_dtype": gathered}
        return job
    return describe_kind


def ddp(rng: random.Random) -> Description:
    job = data_parallel("ddp", 8, 1024)(rng)
    buckets = [0, 0, "100MiB", "500MB"] if job["nodes"] * job["rails"] <= 128 else ["500MB"]
    return job | {"bucket": rng.choice(buckets), "overlap": rng.random() < 0.85}


def large_ddp(rng: random.Random) -> Description:
    return any_model(rng, 0.4) | {"nodes": rng.choice([256, 384, 512, 1024])}


def tree(rng: random.Random) -> Description:
    return ddp(rng) | {"algorithm": "tree", "transport": "infiniband"}


def inflated(rng: random.Random) -> Description:
    return ddp(rng) | {"protocol": rng.choice(["ll128", "ll128", "ll"]), "transport": "roce"}


def lora(rng: random.Random) -> Description:
    return language_model(rng, 13) | {"lora_rank": rng.choice([8, 16, 64]), "nodes": node_count(rng, 32)}


def megatron(rng: random.Random) -> Description:
    return data_parallel("zero1", 13, 1024)(rng) | {"overlap_gather": rng.random() < 0.4}


def fsdp(rng: random.Random) -> Description:
    return data_parallel("fsdp", 70, 256)(rng) | {"reshard": rng.random() < 0.7, "no_sync": rng.random() < 0.5}


def hsdp(rng: random.Random) -> Description:
    shape, nodes_each_copy = node_shape(rng), rng.choice([2, 4, 8])
    if shape["gpus_per_node"] > 1 and rng.random() < 0.5:
        nodes_each_copy = 1
    return language_model(rng, 13) | shape | {"scheme": "hsdp", "shard": nodes_each_copy * shape["gpus_per_node"],
                                              "nodes": nodes_each_copy * node_count(rng, 8)}


def parameter_server(rng: random.Random) -> Description:
    return any_model(rng, 0.5) | {"scheme": "parameter-server", "nodes": node_count(rng, 64, 3),
                                  "servers": rng.choice([1, 1, 2, 4])}


def local_sgd(rng: random.Random) -> Description:
    return data_parallel("local-sgd", 2, 256)(rng) | {"sync_every": rng.choice([4, 8, 16, 64])}


def diloco(rng: random.Random) -> Description:
    sites = rng.randint(2, 8)
    return language_model(rng, 8) | {"scheme": "diloco", "nodes": sites, "sites": sites,
                                     "sync_every": rng.choice([50, 100, 500]), "wan_rate": rng.choice([1e9, 1e10]),
                                     "wan_latency": round(between(rng, 0.005, 0.08), 4)}


def model_parallel(rng: random.Random, dp: int, tp: int, pp: int) -> Description:
    """The degrees are between nodes. Without tensor parallelism there, it may fill each node instead."""
    inside = 8 if tp == 1 and rng.random() < 0.35 else 1
    job = language_model(rng, 500 if inside * tp * pp >= 32 else 13, tp * inside, 2 * pp)
    job |= {"nodes": dp * tp * pp, "tp": tp * inside, "pp": pp, "gpus_per_node": inside, "rails": inside,
            "sequence_parallel": tp * inside > 1 and rng.random() < 0.5, "recompute": rng.random() < 0.2,
            "micro_batches": pp * rng.choice([1, 2, 4]) if pp > 1 else rng.choice([1, 1, 2])}
    if pp > 1:
        job["schedule"] = rng.choice(["1f1b", "1f1b", "gpipe", "interleaved"])
    if dp > 1:
        job |= {"scheme": rng.choice(["ddp", "zero1"]), "bucket": rng.choice(["200MB", "1GB"])}
    return job


def experts(rng: random.Random) -> Description:
    ep = rng.choice([2, 4, 8, 16])
    return {"model": "mixtral-8x7b", "layers": rng.choice([8, 16, 32]), "hidden": rng.choice([1024, 2048, 4096]),
            "experts": max(8, ep), "ep": ep, "nodes": ep * rng.choice([1, 1, 2, 4]), "bucket": "500MB",
            "routing_skew": round(rng.uniform(0.05, 0.5), 2)}


def serving(rng: random.Random) -> Description:
    tp, pp = rng.choice([(2, 1), (4, 1), (1, 2), (1, 4), (2, 2)])
    return language_model(rng, 70, tp, pp) | {"nodes": tp * pp, "tp": tp, "pp": pp, "batch": rng.choice([1, 4, 16]),
                                              "plan": f"init, serve {rng.randint(10, 25)}"}


KINDS: dict[str, Callable[[random.Random], Description]] = {
    "ddp": ddp, "large-ddp": large_ddp, "tree": tree, "inflated": inflated, "lora": lora,
    "zero1": megatron, "torch-zero1": data_parallel("torch-zero1", 2, 32),
    "deepspeed-zero1": data_parallel("deepspeed-zero1", 13, 512), "zero2": data_parallel("zero2", 13, 512),
    "zero3": data_parallel("zero3", 70, 128), "fsdp": fsdp, "hsdp": hsdp, "parameter-server": parameter_server,
    "gossip": data_parallel("gossip", 1, 64), "local-sgd": local_sgd, "diloco": diloco,
    "tensor": lambda rng: model_parallel(rng, 1, rng.choice([2, 4, 8]), 1),
    "pipeline": lambda rng: model_parallel(rng, 1, 1, rng.choice([2, 3, 4, 6, 8, 16])),
    "data-pipeline": lambda rng: model_parallel(rng, node_count(rng, 16), 1, rng.choice([2, 4, 8])),
    "data-tensor": lambda rng: model_parallel(rng, node_count(rng, 16), rng.choice([2, 4]), 1),
    "3d": lambda rng: model_parallel(rng, rng.choice([1, 2, 4, 8]), rng.choice([2, 4]), rng.choice([2, 4])),
    "experts": experts, "serving": serving,
}


def links_each_nic(job: Description, gathers: bool) -> float:
    """In one collective: 1 on a ring, 4 in two trees, and under PAT one for each doubling of the nodes."""
    if job.get("transport") == "gloo" or job.get("algorithm") == "ring":
        return 1
    if not gathers:
        return 4
    return math.ceil(math.log2(job["nodes"])) if job.get("tp", 1) >= job.get("gpus_per_node", 1) else 1


def transfers_each_step(job: Description) -> float:
    """A generous guess."""
    layers = job.get("layers") or LANGUAGE.get(job["model"], (0, 16, 0))[1]
    micro_batches = job.get("micro_batches", 1)
    if job.get("tp", 1) > job.get("gpus_per_node", 1) or job.get("ep", 1) > 1:
        each_nic = 8 * layers * micro_batches * max(job.get("ep", 1), 2) / job.get("pp", 1)
    elif job.get("scheme") in ("fsdp", "hsdp", "zero3"):
        each_nic = 3 * layers * micro_batches * links_each_nic(job, True)
    else:
        each_nic = 4 * layers / job.get("pp", 1) * links_each_nic(job, job.get("scheme") == "zero1") + 4 * micro_batches
    return float(each_nic * job["nodes"] * job.get("rails", 1))


def plan(rng: random.Random, steps: int) -> str:
    phases = ["init"] if rng.random() < 0.7 else []
    if steps < 24 or rng.random() < 0.65:
        return ", ".join(phases + [f"train {steps}"])
    breaks = rng.sample([f"eval {rng.randint(10, 40)}", "checkpoint", f"idle {rng.randint(5, 60)}s"], rng.randint(1, 3))
    train = f"train {max(8, steps // (len(breaks) + 1))}"
    return ", ".join(phases + [train] + [phase for pause in breaks for phase in (pause, train)])


def long_plan(rng: random.Random, steps: int) -> str:
    """The same cycle many times over, as in a job that evaluates and saves every so many steps."""
    cycles = rng.randint(5, min(16, steps // 10))
    evaluation = f"eval {rng.randint(4, 12)}"
    pauses = rng.choice([[evaluation, "checkpoint"], [evaluation, "checkpoint"], [evaluation], ["checkpoint"]])
    return ", ".join(["init"] * (rng.random() < 0.7) + [f"train {steps // cycles}", *pauses] * cycles)


def straggler(rng: random.Random, nodes: int, steps: int) -> Description:
    """Half are slow for the whole capture, which leaves no healthy step to compare with."""
    first, count = rng.choice([(0, 0)] * 3 + [(0, steps // 2), (steps // 3, 0), (steps // 3, steps // 2)])
    return {"straggler": round(rng.uniform(0.3, 1.5), 2), "straggler_node": rng.randrange(nodes),
            "straggler_from": first, "straggler_steps": count}


def nccl_settings(rng: random.Random, job: Description) -> Description:
    """Most jobs leave the choice to NCCL."""
    if job["transport"] == "gloo" or {"algorithm", "protocol"} & job.keys():
        return {}
    forced = rng.random() < FORCED_RING_SHARE
    return {"algorithm": "ring", "protocol": "simple"} if forced else {"algorithm": "auto", "protocol": "auto"}


def surroundings(rng: random.Random, job: Description) -> Description:
    transports = ["roce"] * 4 + ["infiniband"] * 2 + ["sockets"] + ["gloo"] * (job.get("rails", 1) == 1)
    transport = job.get("transport") or rng.choice(transports)
    rdma = transport in ("roce", "infiniband")
    fabric: Description = {"transport": transport, "latency": "5us" if rdma else "40us",
                           "link_rate": f"{rng.choice([100, 200, 400] if rdma else [10, 25, 100])}Gbit",
                           "mtu": rng.choice([9000, 9000, 1500])}
    if rng.random() < 0.15:
        fabric["loss"] = round(between(rng, 1e-5, 2e-3), 6)
    if rng.random() < 0.15:
        fabric |= {"congestion_every": "1s", "congestion_lasts": "100ms"}
    if rng.random() < 0.25:
        fabric |= {"background_hosts": rng.randint(2, 12), "background_rate": "10Mbit",
                   "backup_every": rng.choice([0, 7, 30])}
    if job.get("rails", 1) > 1 and rng.random() < 0.25:
        fabric |= {"view": "rail", "view_rail": rng.randrange(job["rails"])}
    elif job["nodes"] > 2 and not {"tp", "ep", "servers"} & job.keys() and rng.random() < 0.1:
        fabric |= {"view": "host", "view_node": rng.randrange(job["nodes"])}
    return fabric


def describe(seed: int) -> Description:
    rng = random.Random(seed)
    kind = list(KINDS)[seed % len(KINDS)]
    job: Description = {"about": kind, "seed": seed, "dtype": rng.choice(["fp32", "bf16", "bf16", "fp16"]),
                        "batch": rng.choice([1, 2, 4, 8]), "gpu_flops": round(between(rng, 8e13, 5e14)),
                        "jitter": round(between(rng, 0.002, 0.08), 4), "drift": rng.choice([0, 0, 0, 0.05, 0.2]),
                        "scalars": rng.choice([0, 1, 1, 2])}
    job |= KINDS[kind](rng)
    job |= surroundings(rng, job)
    job |= nccl_settings(rng, job)
    small = job["nodes"] * job.get("gpus_per_node", 1) <= 8
    by_message = small and job["model"] in ("resnet-18", "resnet-50", "mobilenet-v2")
    if "plan" not in job:
        affordable = int(MAX_TRANSFERS / transfers_each_step(job))
        if affordable >= MIN_LONG_STEPS and not by_message and rng.random() < LONG_PLAN_SHARE:
            steps = round(between(rng, MIN_LONG_STEPS, min(affordable, MAX_LONG_STEPS)))
            job["plan"] = long_plan(rng, steps)
        else:
            steps = max(12, min(rng.randint(16, 48), affordable))
            job["plan"] = plan(rng, steps)
        share = HYBRID_STRAGGLER_SHARE if kind in HYBRID_KINDS else STRAGGLER_SHARE
        # A transfer waits for both its ends, so between two nodes it does not show which one was late.
        if rng.random() < share and job["nodes"] > 2 and job.get("view") != "host":
            job |= straggler(rng, job["nodes"], steps)
    if by_message:
        job["detail"] = "message"
    return job


if __name__ == "__main__":
    print(json.dumps(describe(int(sys.argv[1])), indent=2))
