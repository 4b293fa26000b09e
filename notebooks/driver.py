"""Runs the command for the notebooks, and sets the look of their figures."""
import io
import json
import os
import pathlib
import shutil
import subprocess
import tempfile
from typing import Any

import matplotlib
import pandas as pd

ROOT = pathlib.Path(__file__).resolve().parents[1]
REAL = ROOT / "datasets" / "real"
FABTAP = os.environ.get("FABTAP") or shutil.which(str(ROOT / "build" / "fabtap")) or "fabtap"

_scratch = tempfile.TemporaryDirectory()
SCRATCH = pathlib.Path(_scratch.name)

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#777777"

matplotlib.rcParams.update({
    "figure.figsize": (9, 3), "figure.dpi": 90, "figure.constrained_layout.use": True, "legend.frameon": False,
    "axes.spines.top": False, "axes.spines.right": False, "axes.titlelocation": "left", "axes.titlesize": 11,
    "axes.prop_cycle": matplotlib.cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, GREY])})
pd.set_option("display.max_colwidth", None, "display.precision", 3)


def run(*arguments: object) -> str:
    """What `fabtap ARGUMENTS` prints."""
    done = subprocess.run([FABTAP, *map(str, arguments)], capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def report(*arguments: object) -> Any:
    """Its JSON."""
    return json.loads(run(*arguments, "--json"))


def table(*arguments: object) -> pd.DataFrame:
    """Its CSV."""
    return pd.read_csv(io.StringIO(run(*arguments)))


def truth(name: str) -> Any:
    """What the jobs of a real capture logged about themselves. The command never sees it."""
    return json.loads((REAL / f"{name}.truth.json").read_text())
