"""Writes small traces in the form of torch.profiler's export_chrome_trace(). Times are in milliseconds."""
import itertools
import json

NAMES = {"allreduce": "all_reduce", "_allgather_base": "_all_gather_base"}
OLD_TYPES = {"Float": "float", "BFloat16": "c10::BFloat16", "Long": "long int"}


class Profile:
    """`old` leaves out what PyTorch 1.x and 2.0 lack. The GPU runs `lag` behind the CPU."""

    def __init__(self, world=4, old=False, lag=1):
        self.world, self.old, self.lag = world, old, lag
        self.events, self.ids = [], itertools.count(1)

    def event(self, category, name, start, length, **args):
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1,
                            "ts": 1.7e15 + 1000 * start, "dur": 1000 * length, "args": args})

    def kernel(self, name, start, length, launched=None, **args):
        correlation = next(self.ids)
        self.event("Runtime" if self.old else "cuda_runtime", "cudaLaunchKernel",
                   start if launched is None else launched, 0.005, correlation=correlation)
        self.event("Kernel" if self.old else "kernel", name, start + self.lag, length, correlation=correlation, **args)

    def compute(self, start, end):
        self.kernel("gemm", start, end - start)

    def call(self, name, elements, start, length, dtype="Float", ranks=None):
        """`elements` is the whole buffer."""
        ranks = list(ranks or range(self.world))
        shard = elements // len(ranks)
        given, got = shard if "allgather" in name else elements, shard if "scatter" in name else elements
        listed = str(ranks) if len(ranks) <= 30 else str(ranks[:29])[:-1] + f", ..., {ranks[-1]}]"
        args = {} if self.old else {
            "Collective name": name, "In msg nelems": given, "Out msg nelems": got, "dtype": dtype,
            "Group size": len(ranks), "Process Group Name": str(ranks[1:2]), "Process Group Ranks": listed,
            "Comms Id": 2**64 - 1}
        self.event("cpu_op", "record_param_comms", start + 0.001, 0.02, **args)
        self.event("user_annotation", "nccl:" + NAMES.get(name, name), start + 0.002, 0.01,
                   **{"Input Dims": [[1, given]], "Input type": [OLD_TYPES.get(dtype, dtype)]})
        self.event("gpu_user_annotation", "nccl:" + NAMES.get(name, name), start + self.lag, length)
        self.kernel("ncclDevKernel_Generic", start + 0.005, length - 0.01, **args)

    def steps(self, count, length):
        """Yields the start of each."""
        for i in range(count):
            self.event("user_annotation", f"ProfilerStep#{i + 5}", i * length, length)
            self.event("gpu_user_annotation", f"ProfilerStep#{i + 5}", i * length + self.lag, 1)
            yield i * length

    def without(self, *words):
        self.events = [e for e in self.events if not any(word in e["cat"] + e["name"] for word in words)]
        return self

    def text(self):
        info = {"distributedInfo": {"backend": "nccl", "rank": 0, "world_size": self.world}} if self.world else {}
        return json.dumps({"schemaVersion": 1, "traceEvents": self.events[::-1], **info}, indent=1)

    def write(self, path):
        path.write_text(self.text())
        return path


def ddp(**how):
    """Steps of 100 ms with 10 M gradients. One bucket overlaps computing, and the job waits 5 ms for the other."""
    profile = Profile(**how)
    for at in profile.steps(3, 100):
        profile.compute(at, at + 80)
        profile.call("allreduce", 4_000_000, at + 50, 5)
        profile.call("allreduce", 6_000_000, at + 80, 5)
        profile.event("user_annotation", "Optimizer.step#SGD.step", at + 84, 2)
        profile.compute(at + 85, at + 99)
    return profile
