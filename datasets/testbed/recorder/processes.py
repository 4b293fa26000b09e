"""Runs commands, and owns the long-running children of one recording."""
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import Failure

GRACE_S = 3
LOG_TAIL_LINES = 15


def run(command: Sequence[str], stdin: str = "") -> str:
    """Runs a short command to its end and returns what it printed."""
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if result.returncode:
        raise Failure(f"`{shlex.join(command)}` failed: {result.stderr.strip()}")
    return result.stdout


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(GRACE_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Supervisor:
    """Starts children, notices when one fails, and stops those that are left."""

    def __init__(self, logs: Path, timeout_s: float) -> None:
        self._logs = logs
        self._timeout_s = timeout_s
        self._deadline = time.monotonic() + timeout_s
        self._children: list[Child] = []

    def start(self, name: str, command: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
        """The child does not get the terminal's Ctrl-C, and the kernel ends it if the recorder is killed."""
        log = self._logs / f"{name}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(["setpriv", "--pdeathsig", "TERM", *command], env=env, start_new_session=True,
                                       stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self._children.append(Child(name, process, log))
        return self._children[-1]

    def wait_for(self, what: str, happened: Callable[[], bool]) -> None:
        while True:
            done = happened()
            self._check_children()
            if done:
                return
            if time.monotonic() > self._deadline:
                raise Failure(f"still waiting for {what} after {self._timeout_s:g} s; raise --timeout if it is slow")
            time.sleep(0.05)

    def close(self) -> None:
        for child in self._children:
            child.process.terminate()
        for child in self._children:
            child.stop()

    def _check_children(self) -> None:
        failed = [child for child in self._children if child.process.poll()]
        if failed:
            first = min(failed, key=lambda child: child.log.stat().st_mtime_ns)  # its peers fail in its wake
            tail = "\n".join(first.output().splitlines()[-LOG_TAIL_LINES:])
            raise Failure(f"{first.name} ended with status {first.process.returncode}:\n{tail}")
