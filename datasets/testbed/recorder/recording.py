"""One recording from start to end: build the network, run the case under the mirror, publish the two files."""
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from . import defenses, fabric, mpirun, truth, wireguard
from .environment import SOURCE_TREE, Tools
from .fabric import Host
from .mirror import Mirror
from .processes import Child, Supervisor, run
from .protocol import READY, LookalikeOrders, Orders, RankLog
from .schema import build
from .spec import Case, Lookalike

IMPORT_PATH = os.pathsep.join(str(SOURCE_TREE / folder) for folder in ("datasets/testbed", "python"))


def record(name: str, case: Case, out: Path, tools: Tools, timeout_s: float) -> int:
    """Writes NAME.pcap.zst and NAME.truth.json, and returns the number of packets."""
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fabtap-testbed-")))
        launcher = _reserve_core(cleanup) if case.reserve_core else []
        network = fabric.build(case.network, case.hosts, name, cleanup)
        supervisor = cleanup.enter_context(closing(Supervisor(scratch, timeout_s)))
        hosts = wireguard.enclose(network.hosts, case.network, supervisor) if case.tunnelled else network.hosts
        defended, deployment = _defended_hosts(case, hosts), case.deployment
        if "tc" in deployment:
            defenses.pace(deployment["tc"], defended, tools.fabtap, scratch)
        if "shaper" in deployment:
            hosts = [defenses.behind_shaper(host) if host in defended else host for host in hosts]
        log_files = [scratch / f"host{i}.json" for i in range(case.ranks if case.jobs else 0)]
        signal = scratch / "begin"

        ranks = _start_jobs(case, hosts, log_files, signal, tools.python, launcher, supervisor)
        mirror = Mirror(network, case.network, scratch / "capture.pcap", supervisor)
        shapers = []
        if "shaper" in deployment:
            shapers = defenses.start_shapers(deployment["shaper"], case.slot_class, defended, tools.fabtap, scratch,
                                             supervisor)
        _start_storage(hosts[-1], supervisor)
        _start_noise(name, case, hosts, supervisor)
        if case.lookalike:
            _start_lookalike(case.lookalike, hosts, supervisor)
        signal.touch()
        _run_to_end(ranks, case.seconds or 0, supervisor)
        defenses.stop_shapers(shapers, supervisor)
        packets = mirror.finish()

        logs = [build(RankLog, json.loads(file.read_text()), file.name) for file in log_files]
        facts = truth.assemble(f"{name}.pcap.zst", case, [host.address for host in hosts], logs)
        _publish(scratch / "capture.pcap", json.dumps(facts), out / facts["capture"], out / f"{name}.truth.json")
    return packets


def _reserve_core(cleanup: ExitStack) -> list[str]:
    """Confines the recorder's children to the last core. Returns the words that start a program on the other cores."""
    *others, last = cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [last])
    cleanup.callback(os.sched_setaffinity, 0, cores)
    return ["taskset", "--cpu-list", ",".join(map(str, others))]


def _defended_hosts(case: Case, hosts: list[Host]) -> list[Host]:
    """The ranks, and the storage host if they write to it."""
    saves = any(phase == "checkpoint" for job in case.jobs for phase, _ in job.plan)
    return hosts[:case.ranks] + (hosts[-1:] if saves else [])


def _environment() -> dict[str, str]:
    """Without a safe path, transformers takes a `datasets` in the working folder for the library of that name."""
    return os.environ | {"PYTHONPATH": IMPORT_PATH, "PYTHONSAFEPATH": "1", "OMP_NUM_THREADS": "1",
                         "HF_HUB_OFFLINE": "1"}


def _start_module(supervisor: Supervisor, name: str, host: Host, python: str, module: str, *words: object) -> Child:
    command = host.namespace.command(python, "-m", f"recorder.{module}", *map(str, words))
    return supervisor.start(name, command, _environment())


def _start_storage(host: Host, supervisor: Supervisor) -> None:
    server = _start_module(supervisor, "storage", host, sys.executable, "storage", host.endpoint)
    supervisor.wait_for("the storage host", lambda: "listening" in server.output())


def _start_jobs(case: Case, hosts: list[Host], logs: list[Path], signal: Path, python: str, launcher: list[str],
                supervisor: Supervisor) -> list[Child]:
    """Returns once every rank has loaded PyTorch, so that the capture does not open with seconds of silence."""
    children: list[Child] = []
    first = 0
    for number, job in enumerate(case.jobs):
        members = hosts[first:first + job.ranks]
        orders = [Orders(job, rank, host.namespace.path, host.interface, members[0].endpoint, hosts[-1].endpoint,
                         str(logs[first + rank]), str(signal), case.deployment.get("torch"))
                  for rank, host in enumerate(members)]
        texts = [json.dumps(asdict(own)) for own in orders]
        program = [*launcher, python, "-m", "recorder.job"]
        if job.scheme == "mpi":
            commands = [[*program, text] for text in texts]
            env = _environment() | mpirun.environment(members, signal.parent)
            children.append(supervisor.start(f"job{number}", mpirun.command(python, members, commands), env))
        else:
            command = members[0].namespace.command(*program, *texts)
            children.append(supervisor.start(f"job{number}", command, _environment()))
        first += job.ranks
    supervisor.wait_for("PyTorch to load", lambda: sum(child.output().count(READY) for child in children) == len(logs))
    return children


def _start_lookalike(lookalike: Lookalike, hosts: list[Host], supervisor: Supervisor) -> None:
    members = hosts[:lookalike.hosts]
    for rank, host in enumerate(members):
        orders = LookalikeOrders(lookalike, rank, tuple(member.endpoint for member in members))
        _start_module(supervisor, f"{lookalike.kind}{rank}", host, sys.executable,
                      "lookalikes", json.dumps(asdict(orders)))


def _start_noise(seed: str, case: Case, hosts: list[Host], supervisor: Supervisor) -> None:
    spare_hosts = iter(hosts[case.ranks:-1])
    for i, noise in enumerate(case.noise):
        host = next(spare_hosts) if noise.host is None else hosts[noise.host]
        _start_module(supervisor, f"noise{i}", host, sys.executable,
                      "noise", noise.kind, hosts[-1].endpoint, noise.every_s, noise.mib, f"{seed}/{i}")


def _run_to_end(ranks: list[Child], at_least_s: float, supervisor: Supervisor) -> None:
    end = time.monotonic() + at_least_s
    supervisor.wait_for("the case to end",
                        lambda: time.monotonic() >= end and all(rank.process.poll() == 0 for rank in ranks))


def _publish(pcap: Path, facts: str, capture_file: Path, truth_file: Path) -> None:
    """Both files appear whole, the truth last: a truth file always describes the capture beside it."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=capture_file.parent.absolute()) as folder:
        new_capture, new_truth = Path(folder, "capture"), Path(folder, "truth")
        run(["zstd", "-q", "-9", str(pcap), "-o", str(new_capture)])
        new_truth.write_text(facts + "\n")
        truth_file.unlink(missing_ok=True)
        new_capture.replace(capture_file)
        new_truth.replace(truth_file)
