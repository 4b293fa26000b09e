"""What a recording needs from the machine, and the installation of PyTorch and its companions."""
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import Failure, mpirun
from .spec import Case

PACKAGES = ["python", "pytorch-cpu>=2.13", "numpy", "torchvision", "transformers>=5", "accelerate", "peft",
            "openmpi>=5", "mpi4py", "scikit-learn"]
PROGRAMS = {"ip": "iproute2", "tc": "iproute2", "tcpdump": "tcpdump", "zstd": "zstd",
            "unshare": "util-linux", "nsenter": "util-linux", "setpriv": "util-linux"}
SOURCE_TREE = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Tools:
    python: str  # one that has PyTorch
    fabtap: Path  # fabtap-shaper lies beside it


def prefix() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fabtap" / "testbed"


def install() -> None:
    if not shutil.which("micromamba"):
        raise Failure("--install needs micromamba on PATH; or name a Python that has PyTorch with --python")
    command = ["micromamba", "create", "-y", "-p", str(prefix()), "--override-channels", "-c", "conda-forge"]
    if subprocess.run(command + PACKAGES).returncode:
        raise Failure("micromamba could not install PyTorch")


def check(case: Case, tools: Tools) -> None:
    if os.geteuid() != 0:
        raise Failure("recording needs root, to make network namespaces")
    programs = dict(PROGRAMS)
    if case.reserve_core:
        programs |= {"taskset": "util-linux"}
        if len(os.sched_getaffinity(0)) < 2:
            raise Failure("reserve_core needs two cores or more")
    if case.network.loss:
        programs |= {"nft": "nftables"}
    if case.tunnelled:
        programs |= {"wg": "wireguard-tools", "wireguard-go": "wireguard-go"}
    missing = sorted({package for program, package in programs.items() if not shutil.which(program)})
    if missing:
        raise Failure("programs are missing; on Debian: apt-get install " + " ".join(missing))
    if case.jobs and not shutil.which(tools.python):
        raise Failure(f"no Python at {tools.python}; run with --install, or name one that has PyTorch with --python")
    if {"tc", "shaper"} & set(case.deployment):
        check_built(tools.fabtap)
    if "shaper" in case.deployment:
        check_built(tools.fabtap.with_name("fabtap-shaper"))
    if any(job.scheme == "mpi" for job in case.jobs):
        mpirun.find(tools.python)


def check_built(program: Path) -> None:
    if not shutil.which(program):
        raise Failure(f"there is no {program}; run ./dev build, or name another fabtap with --fabtap")
