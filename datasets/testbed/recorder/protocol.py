"""What passes between the recorder and a rank: orders one way, a log the other, both as JSON."""
from dataclasses import dataclass

from .spec import Job, Lookalike

READY = "ready to begin"  # a rank prints this, then waits for the file that its orders name as `signal`


@dataclass(frozen=True)
class Orders:
    job: Job
    rank: int
    namespace: str  # the path of its host's network namespace
    interface: str
    master: str
    storage: str
    log: str
    signal: str
    hooks: str | None = None  # the SPEC of the defenses in the application


@dataclass(frozen=True)
class LookalikeOrders:
    lookalike: Lookalike
    rank: int
    addresses: tuple[str, ...]


@dataclass(frozen=True)
class RankLog:
    """Times are Unix seconds, from the clock that stamps the capture."""
    torch: str
    parameters: int  # of the whole model, not of this rank's part
    steps: tuple[tuple[float, float], ...]
    phases: tuple[tuple[str, float, float], ...]
    trained_parameters: int | None = None  # if some are frozen
    norms: tuple[float | None, ...] = ()  # of the gradients handed in at each step; None where one is not finite
    accuracy: float | None = None  # on the test images, after the last step
