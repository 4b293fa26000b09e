"""Reads a SPEC, name:key=value+name..., by the same rules as `fabtap defend`."""
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

# Each defense's parameter and its default.
PARAMETERS: dict[str, dict[str, str | None]] = {
    "none": {}, "pad-gradients": {"to": "pow2"}, "step-time": {"period": None}, "fuse": {}, "compress": {"ratio": "4"},
    "sync": {"every": "4"}}
NUMBERS = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9, "t": 1e12}
SECONDS = {"": 1, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400}
BYTES = {"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "pb": 1e15,
         "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}


@dataclass(frozen=True)
class Spec:
    """A chain of defenses. Their order makes no difference."""
    pad_to: str | float | None = None  # "pow2", "padme", or a number of bytes
    period_s: float | None = None
    fuse: bool = False
    ratio: float = 1
    every: int = 1

    def padded(self, size: int) -> int:
        """The round size, in bytes, that `pad-gradients` makes of `size`."""
        if self.pad_to is None or (isinstance(self.pad_to, str) and size < 2):
            return size
        if not isinstance(self.pad_to, str):
            return math.ceil(math.ceil(size / self.pad_to) * self.pad_to)
        exponent = size.bit_length() - 1
        unit = 1 << (exponent if self.pad_to == "pow2" else exponent - exponent.bit_length())
        return -(-size // unit) * unit


def parse(text: str) -> Spec:
    """Raises ValueError for anything that the hooks cannot apply, so that no part of a chain is left out."""
    chain: dict[str, str] = {}
    for link in re.split(r"\+(?!\d)", text):  # the plus of 1e+9 does not end a defense
        name, value = _read_defense(link)
        if name in chain:
            raise ValueError(f"{name} appears twice in the chain")
        chain[name] = value

    pad_to: str | float | None = chain.get("pad-gradients")
    if pad_to not in (None, "pow2", "padme"):
        pad_to = _quantity(chain["pad-gradients"], BYTES, 1, 1e15, "pad-gradients: to must be pow2, padme or a size")
    period_s = None
    if "step-time" in chain:
        period_s = _quantity(chain["step-time"], SECONDS, 1e-6, 86400, "step-time: period must be from 1us to 1d")
    ratio = _quantity(chain.get("compress", "1"), NUMBERS, 1, 1e6, "compress: ratio must be from 1 to 1M")
    every = _quantity(chain.get("sync", "1"), NUMBERS, 1, 1e6, "sync: every must be from 1 to 1M")
    if not every.is_integer():
        raise ValueError(f"sync: every must be a whole number, not {chain['sync']!r}")
    return Spec(pad_to, period_s, "fuse" in chain, ratio, int(every))


def _read_defense(text: str) -> tuple[str, str]:
    """Returns the defense's name and the value of its parameter, if it has one."""
    name, colon, settings = (part.strip() for part in text.partition(":"))
    if name not in PARAMETERS:
        raise ValueError(f"the hooks have no defense {name!r}; they have {', '.join(PARAMETERS)}. "
                         "`fabtap deploy` shows how to run the others")
    given: dict[str, str] = {}
    for setting in settings.split(",") if colon else []:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if key not in PARAMETERS[name]:
            raise ValueError(f"{name} has no parameter {key!r}; it takes {', '.join(PARAMETERS[name]) or 'none'}")
        if not equals or key in given:
            raise ValueError(f"{name}: write {key}=VALUE, once")
        given[key] = value
    for key, chosen in (PARAMETERS[name] | given).items():
        if chosen is None:
            raise ValueError(f"{name} needs {key}=VALUE")
        return name, chosen
    return name, ""


def _quantity(text: str, units: Mapping[str, float], low: float, high: float, rule: str) -> float:
    match = re.fullmatch(r"(\+?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *(\D*)", text.lower())
    value = float(match[1]) * units.get(match[2], math.nan) if match else math.nan
    if not low <= value <= high:
        raise ValueError(f"{rule}, not {text!r}")
    return value
