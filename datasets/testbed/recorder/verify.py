"""The whole loop: record a job, take the advice of `fabtap score`, record the job behind it, and score the result."""
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import Failure, environment
from .environment import Tools
from .processes import run
from .recording import record
from .spec import Case, require

SECRETS = ("period", "size")


def verify(name: str, case: Case, out: Path, tools: Tools, timeout_s: float, max_slowdown: str) -> Iterator[str]:
    """Yields a line for each stage. Fails unless the real defense hides the period and the size."""
    require(len(case.jobs) == 1 and not case.defense, "--verify needs a case with one job and no defense")
    before, after = (out / f"{stem}.pcap.zst" for stem in (name, f"{name}-defended"))
    yield f"{record(name, case, out, tools, timeout_s)} packets without a defense"

    report = _score(tools, before, "--link-rate", f"{case.network.mbit}Mbit", "--max-slowdown", max_slowdown)
    advice = report["recommended"]
    if not advice:
        raise Failure(f"score recommends nothing: {report['recommended_reason']}")
    yield f"score recommends {advice['defense']}, and predicts a slowdown of {advice['slowdown']:.0%}"

    defended = replace(case, defense=advice["defense"], slot_class=slot_class(advice["notes"]))
    environment.check(defended, tools)
    packets = record(f"{name}-defended", defended, out, tools, timeout_s)
    slowdown = _period_s(out, f"{name}-defended") / _period_s(out, name) - 1
    yield f"{packets} packets behind it, with a slowdown of {slowdown:.0%} by the job's log"

    result = _score(tools, before, "--defended", str(after))["results"][-1]
    yield "score --defended finds " + " and ".join(f"the {secret} {result[secret] or 'unknown'}" for secret in SECRETS)
    for secret in SECRETS:
        why = result["attackers"].get(secret) or result.get(f"{secret}_reason")
        require(result[secret] == "hidden", f"the {secret} is not hidden: {why}")


def slot_class(notes: list[str]) -> int | None:
    """The class that the simulator chose for `slots`."""
    found = re.search(r"slots takes class (\d+)", "\n".join(notes))
    return int(found[1]) if found else None


def _score(tools: Tools, capture: Path, *options: str) -> Any:
    return json.loads(run([str(tools.fabtap), "score", str(capture.absolute()), *options, "--json", "-q"]))


def _period_s(out: Path, name: str) -> float:
    return float(json.loads((out / f"{name}.truth.json").read_text())["jobs"][0]["period_s"])
