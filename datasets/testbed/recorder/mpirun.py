"""Starts a job with Open MPI's own launcher, from rank 0's host and with `remote_shell` in place of ssh."""
import ipaddress
import json
import shutil
import sys
from pathlib import Path

from . import Failure
from .fabric import Host
from .remote_shell import NAMESPACES


def find(python: str) -> str:
    """The mpirun beside that Python, to which its mpi4py belongs, or else the one on PATH."""
    folder = Path(shutil.which(python) or python).parent
    launcher = shutil.which("mpirun", path=folder) or shutil.which("mpirun")
    if not launcher:
        raise Failure(f"scheme mpi needs Open MPI's mpirun in {folder} or on PATH; run with --install")
    return launcher


def command(python: str, hosts: list[Host], programs: list[list[str]]) -> list[str]:
    """Runs each program on the host of the same index."""
    words = [find(python), "--allow-run-as-root", "--bind-to", "none", "--leave-session-attached"]
    for host, program in zip(hosts, programs, strict=True):
        words += ["-n", "1", "--host", host.endpoint, *program, ":"]
    return hosts[0].namespace.command(*words[:-1])


def environment(hosts: list[Host], scratch: Path) -> dict[str, str]:
    return {
        NAMESPACES: json.dumps({host.endpoint: host.namespace.path for host in hosts}),
        "TMPDIR": str(scratch),
        "PRTE_MCA_plm_ssh_agent": f"{sys.executable} -m recorder.remote_shell",
        "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_btl_tcp_if_include": str(ipaddress.ip_interface(f"{hosts[0].endpoint}/24").network),
        "OMPI_MCA_mpi_yield_when_idle": "1",  # ranks poll as they wait, and they share cores
    }
