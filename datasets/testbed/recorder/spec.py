"""What a case can say: every option, its default, and the combinations that make sense."""
from dataclasses import dataclass
from typing import Annotated, Literal

from . import Failure, chain
from .schema import Between

MAX_HOSTS = 64
Count = Annotated[int, Between(1, 1_000_000)]
Degree = Annotated[int, Between(1, MAX_HOSTS)]
Index = Annotated[int, Between(0, 1_000_000)]
Seconds = Annotated[float, Between(0.001, 86_400)]
Mebibytes = Annotated[float, Between(0.001, 65_536)]
Phase = Literal["train", "eval", "checkpoint", "idle", "inference"]
Scheme = Literal["ddp", "hf-trainer", "mpi", "local-sgd", "gossip", "zero1", "zero2", "fsdp", "parameter-server",
                 "federated", "expert", "recommender"]
LIBRARIES = ("torchvision", "transformers")
LEARNING_RATE = 0.05  # on the digits


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


@dataclass(frozen=True)
class Model:
    kind: Literal["gpt", "convnet", "mlp", "digits", "torchvision", "transformers"] = "gpt"
    name: str | None = None  # of the architecture, in its library
    width: Count = 128
    layers: Count = 4
    heads: Count = 4
    vocab: Count = 1024  # classes, for a convnet or an MLP
    seq: Count = 32  # the side of an image, for a convnet
    block_s: Seconds | None = None  # stands in for a GPU's time in each block's forward pass
    frozen: Annotated[float, Between(0, 0.99)] = 0  # share of the weight tensors, from the input on
    lora_rank: Count | None = None
    batch_norm: bool = False

    @property
    def reads_tokens(self) -> bool:
        return self.kind in ("gpt", "transformers")

    @property
    def partly_trained(self) -> bool:
        return bool(self.frozen or self.lora_rank)

    def __post_init__(self) -> None:
        require(not self.reads_tokens or self.width % self.heads == 0,
                f"width {self.width} is not a multiple of heads {self.heads}")
        require(bool(self.name) == (self.kind in LIBRARIES),
                "a torchvision or transformers model needs a name, and no other takes one")
        require(not self.block_s or self.kind != "torchvision", "a torchvision model has no blocks for block_s")
        require(not self.lora_rank or (self.kind == "transformers" and not self.frozen),
                "lora_rank needs a transformers model, and does its own freezing")
        require(not self.batch_norm or self.kind == "digits", "batch_norm needs the digits model")


@dataclass(frozen=True)
class Straggler:
    rank: Index
    delay_s: Seconds
    first_step: Index = 0
    steps: Count = 1_000_000

    def delay(self, rank: int, step: int) -> float:
        return self.delay_s if rank == self.rank and 0 <= step - self.first_step < self.steps else 0


@dataclass(frozen=True)
class Fault:
    """What some ranks do to their own gradients before they hand them in."""
    kind: Literal["scale", "sign", "labels", "noise", "shift", "nan"]
    ranks: tuple[Index, ...]
    first_step: Index = 0
    steps: Count = 1_000_000
    by: Annotated[float, Between(-1_000_000, 1_000_000)] | None = None

    @property
    def strength(self) -> float:
        """The factor of `scale`, or the standard deviations of `shift`."""
        return self.by if self.by is not None else 10 if self.kind == "scale" else 1

    def strikes(self, rank: int, step: int) -> bool:
        return rank in self.ranks and 0 <= step - self.first_step < self.steps

    def __post_init__(self) -> None:
        require(self.ranks and len(set(self.ranks)) == len(self.ranks), "a fault needs ranks, each named once")
        require(self.by is None or self.kind in ("scale", "shift"), "by needs kind scale or shift")


@dataclass(frozen=True)
class Aggregation:
    rule: Literal["mean", "median", "trimmed-mean", "krum", "multi-krum", "geometric-median"]
    faulty: Index


@dataclass(frozen=True)
class Job:
    plan: tuple[tuple[Phase, Count], ...]
    scheme: Scheme = "ddp"
    dp: Degree = 1
    tp: Degree = 1
    pp: Degree = 1
    model: Model = Model()
    batch: Count = 4
    micro: Count = 1
    gradients: Literal["fp32", "fp16", "bf16"] = "fp32"
    bucket_mib: Mebibytes | None = None
    reshard: Literal["blocks", "all", "none"] = "blocks"
    replicas: Degree = 1
    schedule: Literal["1f1b", "gpipe", "interleaved"] = "1f1b"
    top_k: Degree = 1
    straggler: Straggler | None = None
    repeat: Count = 1
    powersgd_rank: Count | None = None
    sampled: Degree | None = None
    graph: Literal["exponential", "ring"] = "exponential"
    seed: Index = 0
    fault: Fault | None = None
    aggregation: Aggregation | None = None
    skew_alpha: Annotated[float, Between(0.01, 1000)] | None = None
    learning_rate: Annotated[float, Between(0, 10)] = LEARNING_RATE
    reduce_loss: bool = False

    @property
    def ranks(self) -> int:
        return self.dp * self.tp * self.pp + (self.scheme in ("parameter-server", "federated"))

    @property
    def stages(self) -> int:
        return self.pp * (2 if self.schedule == "interleaved" else 1)

    @property
    def phases(self) -> tuple[tuple[Phase, int], ...]:
        return self.plan * self.repeat

    @property
    def steps(self) -> int:
        return self.repeat * sum(count for phase, count in self.plan if phase == "train")

    @property
    def serves(self) -> bool:
        return any(phase == "inference" for phase, _ in self.plan)

    def __post_init__(self) -> None:
        self._check_layout()
        self._check_model()
        self._check_gradients()
        self._check_scheme_options()
        self._check_pipeline()
        self._check_plan()
        self._check_digits()

    def _check_layout(self) -> None:
        require(self.ranks > 1, "one rank sends nothing: raise dp, tp or pp")
        require(self.scheme == "ddp" or self.dp > 1, f"scheme {self.scheme} needs dp of 2 or more")
        require(self.scheme in ("ddp", "fsdp") or self.tp == self.pp == 1, "tp and pp need scheme ddp or fsdp")

    def _check_model(self) -> None:
        require(self.model.kind == "gpt" or (self.tp == 1 and self.scheme != "expert"), "tp and experts need a gpt")
        require(self.model.heads % self.tp == 0, f"heads {self.model.heads} is not a multiple of tp {self.tp}")
        require(self.model.kind == "mlp" or self.scheme != "recommender", "a recommender needs an mlp")
        require(self.model.kind not in LIBRARIES or self.pp == 1, "a library's model cannot be cut into stages")
        require(self.model.kind != "torchvision" or self.scheme != "fsdp", "fsdp needs a model with blocks")
        require(not self.model.partly_trained or (self.scheme in ("ddp", "hf-trainer") and self.dp == self.ranks),
                "frozen and lora_rank need scheme ddp or hf-trainer, with dp alone")

    def _check_gradients(self) -> None:
        bucketing = ("ddp", "hf-trainer", "mpi", "zero1", "zero2", "expert", "recommender")
        buckets = self.scheme in bucketing and self.dp > 1 and self.tp == 1
        require(self.bucket_mib is None or buckets,
                f"bucket_mib needs dp > 1, tp = 1 and one of the schemes {', '.join(bucketing)}")
        require(self.gradients == "fp32" or (buckets and self.scheme == "ddp"),
                f"{self.gradients} gradients need scheme ddp, dp > 1 and tp = 1")
        require(not self.powersgd_rank or (self.scheme == "ddp" and self.dp == self.ranks),
                "powersgd_rank needs scheme ddp, with dp alone")
        require(not self.powersgd_rank or (self.gradients, self.bucket_mib) == ("fp32", None),
                "PowerSGD takes fp32 gradients in one bucket")

    def _check_scheme_options(self) -> None:
        require(self.sampled is None or (self.scheme == "federated" and self.sampled <= self.dp),
                "sampled needs scheme federated, and dp of at least sampled")
        require(self.graph == "exponential" or self.scheme == "gossip", "a graph needs scheme gossip")
        require(self.scheme == "fsdp" or (self.reshard, self.replicas) == ("blocks", 1),
                "reshard and replicas need scheme fsdp")
        require(self.replicas == 1 or (self.dp % self.replicas == 0 and self.replicas < self.dp),
                f"dp {self.dp} does not split into {self.replicas} replicas of 2 or more shards")
        require(self.top_k == 1 or (self.scheme == "expert" and self.top_k <= self.dp),
                "top_k needs scheme expert, and dp of at least top_k")

    def _check_pipeline(self) -> None:
        require(self.pp > 1 or self.schedule == "1f1b", "a schedule needs pp of 2 or more")
        require(self.model.layers >= self.stages, f"{self.model.layers} layers cannot fill {self.stages} stages")
        require(self.schedule != "1f1b" or self.micro >= self.pp, f"1f1b needs micro of at least pp, {self.pp}")
        require(self.schedule != "interleaved" or self.micro % self.pp == 0,
                f"interleaved needs micro to be a multiple of pp, {self.pp}")

    def _check_plan(self) -> None:
        if self.serves:
            require(all(phase in ("inference", "idle") for phase, _ in self.plan), "inference mixes only with idle")
            require(self.tp == self.ranks, "inference needs tp alone, with dp = pp = 1")
        else:
            require(self.steps >= 2, "the plan needs inference, or at least 2 training steps")
        if self.scheme == "federated":
            require(not self.straggler and all(phase != "eval" for phase, _ in self.plan),
                    "scheme federated takes neither eval nor a straggler")
        if self.straggler:
            require(self.straggler.rank < self.ranks, f"the straggler's rank must be below {self.ranks}")
            require(self.straggler.first_step < self.steps, f"the straggler's first_step must be below {self.steps}")

    def _check_digits(self) -> None:
        require(not self.aggregation or (self.model.kind, self.scheme, self.gradients) == ("digits", "ddp", "fp32"),
                "aggregation needs the digits model, scheme ddp and fp32 gradients")
        if self.model.kind != "digits":
            require(not (self.fault or self.skew_alpha or self.reduce_loss) and self.learning_rate == LEARNING_RATE,
                    "fault, skew_alpha, learning_rate and reduce_loss need the digits model")
            return
        require(self.scheme in ("ddp", "fsdp", "parameter-server") and self.tp == self.pp == self.replicas == 1,
                "the digits need scheme ddp, fsdp or parameter-server, with dp alone")
        require(not self.powersgd_rank and not self.model.frozen, "the digits take neither powersgd_rank nor frozen")
        if self.fault:
            first = self.ranks - self.dp
            require(all(first <= rank < self.ranks for rank in self.fault.ranks),
                    f"the fault's ranks must be workers: from {first} to {self.ranks - 1}")
            require(self.fault.first_step < self.steps, f"the fault's first_step must be below {self.steps}")
            require(self.fault.kind != "shift" or self.scheme != "fsdp", "a shift needs whole weights, so not fsdp")


@dataclass(frozen=True)
class Network:
    mbit: Annotated[int, Between(1, 100_000)] = 1000
    mtu: Annotated[int, Between(1400, 65_000)] = 9000
    offload: bool = True
    ipv6: bool = False
    wireguard: bool = False
    loss: Annotated[float, Between(0, 0.2)] = 0
    tap: Index | None = None
    payload: bool = False


@dataclass(frozen=True)
class Noise:
    kind: Literal["requests", "backup"]
    every_s: Seconds
    mib: Mebibytes
    host: Index | None = None


@dataclass(frozen=True)
class Lookalike:
    kind: Literal["halo", "chain", "proxy"]
    hosts: Annotated[int, Between(3, MAX_HOSTS)]
    every_s: Seconds
    mib: Mebibytes
    rows: Degree = 1
    periodic: bool = False

    @property
    def size(self) -> int:
        return int(self.mib * 2**20)

    def __post_init__(self) -> None:
        require(self.kind == "halo" or (self.rows, self.periodic) == (1, False), "rows and periodic need kind halo")
        require(self.hosts % self.rows == 0, f"{self.hosts} hosts do not fill {self.rows} rows")


@dataclass(frozen=True)
class Case:
    about: str
    jobs: tuple[Job, ...] = ()
    network: Network = Network()
    noise: tuple[Noise, ...] = ()
    seconds: Seconds | None = None
    lookalike: Lookalike | None = None
    defense: str | None = None  # a SPEC
    slot_class: Annotated[int, Between(1, 32)] | None = None
    reserve_core: bool = False  # for the shapers, WireGuard and the capture

    @property
    def deployment(self) -> dict[str, str]:
        return chain.by_tool(self.defense)

    @property
    def tunnelled(self) -> bool:
        return self.network.wireguard or "shaper" in self.deployment

    @property
    def ranks(self) -> int:
        """Of the jobs, or of the lookalike."""
        return self.lookalike.hosts if self.lookalike else sum(job.ranks for job in self.jobs)

    @property
    def hosts(self) -> int:
        """The ranks of each job in turn, then the noise sources that have a host to themselves, then storage."""
        return self.ranks + sum(noise.host is None for noise in self.noise) + 1

    def __post_init__(self) -> None:
        require(self.jobs or self.noise or self.lookalike, "a case needs jobs, noise or a lookalike")
        require(not (self.jobs and self.lookalike), "a lookalike runs without jobs")
        require(not self.network.ipv6 or all(job.scheme != "mpi" for job in self.jobs), "scheme mpi needs IPv4")
        require(bool(self.jobs) == (self.seconds is None), "a case needs either jobs or seconds, and not both")
        require(self.hosts <= MAX_HOSTS, f"{self.hosts} hosts are more than the limit of {MAX_HOSTS}")
        for host in (self.network.tap, *(noise.host for noise in self.noise)):
            require(host is None or host < self.ranks, f"there is no host {host}: the jobs have {self.ranks} ranks")
        self._check_defense()

    def _check_defense(self) -> None:
        tools = self.deployment
        require(not tools or (len(self.jobs) == 1 and not self.noise), "a defense needs one job and no noise")
        require(not {"tc", "shaper"} <= set(tools), "the testbed deploys pace or a timetable, not both")
        require(not self.slot_class or tools.get("shaper", "").strip().startswith("slots"), "slot_class needs slots")
        if "torch" in tools:
            job = self.jobs[0]
            require(job.scheme in ("ddp", "zero1", "fsdp") and job.dp == job.ranks,
                    "the hooks need scheme ddp, zero1 or fsdp, with dp alone")
            require(job.gradients == "fp32" and not job.powersgd_rank and job.model.kind != "digits",
                    "the hooks leave no room for another DDP hook")
