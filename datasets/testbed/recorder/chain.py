"""Splits a SPEC by the tool that deploys each of its defenses."""
import re

from . import Failure

TOOLS = {"pad-gradients": "torch", "step-time": "torch", "fuse": "torch", "compress": "torch", "sync": "torch",
         "pace": "tc", "constant": "shaper", "tamaraw": "shaper", "slots": "shaper"}


def by_tool(spec: str | None) -> dict[str, str]:
    """The SPEC of each tool that has a part in the chain. The tools check the parameters."""
    parts: dict[str, list[str]] = {}
    for defense in re.split(r"\+(?!\d)", spec) if spec is not None else ():
        name = defense.partition(":")[0].strip()
        if name not in TOOLS:
            raise Failure(f"the defense '{name}' cannot be deployed; choose from {', '.join(TOOLS)}")
        parts.setdefault(TOOLS[name], []).append(defense)
    return {tool: "+".join(defenses) for tool, defenses in parts.items()}
