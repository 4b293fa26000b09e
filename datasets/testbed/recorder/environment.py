"""What a recording needs from the machine, and the installation of PyTorch and its companions."""
import os
import shutil
import subprocess
from pathlib import Path

from . import Failure, mpirun
from .spec import Case

PACKAGES = ["python", "pytorch-cpu>=2.10", "numpy", "torchvision", "transformers>=5", "accelerate", "peft",
            "openmpi>=5", "mpi4py"]
PROGRAMS = {"ip": "iproute2", "tc": "iproute2", "tcpdump": "tcpdump", "zstd": "zstd",
            "unshare": "util-linux", "nsenter": "util-linux", "setpriv": "util-linux"}


def prefix() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fabtap" / "testbed"


def install() -> None:
    if not shutil.which("micromamba"):
        raise Failure("--install needs micromamba on PATH; or name a Python that has PyTorch with --python")
    command = ["micromamba", "create", "-y", "-p", str(prefix()), "--override-channels", "-c", "conda-forge"]
    if subprocess.run(command + PACKAGES).returncode:
        raise Failure("micromamba could not install PyTorch")


def check(case: Case, python: str) -> None:
    if os.geteuid() != 0:
        raise Failure("recording needs root, to make network namespaces")
    programs = dict(PROGRAMS)
    if case.network.loss:
        programs |= {"nft": "nftables"}
    if case.network.wireguard:
        programs |= {"wg": "wireguard-tools", "wireguard-go": "wireguard-go"}
    missing = sorted({package for program, package in programs.items() if not shutil.which(program)})
    if missing:
        raise Failure("programs are missing; on Debian: apt-get install " + " ".join(missing))
    if case.jobs and not shutil.which(python):
        raise Failure(f"no Python at {python}; run with --install, or name one that has PyTorch with --python")
    if any(job.scheme == "mpi" for job in case.jobs):
        mpirun.find(python)
