"""What mpirun calls in place of ssh: python -m recorder.remote_shell ADDRESS COMMAND..."""
import json
import os
import sys

NAMESPACES = "TESTBED_NAMESPACES"  # in the environment: the network namespace of each address, as JSON


def command(namespace: str, address: str, words: list[str]) -> list[str]:
    """The host also gets a name of its own, since Open MPI takes hosts of one name for one machine."""
    line = f"hostname host-{address.replace('.', '-')} && {' '.join(words)}"
    return ["setpriv", "--pdeathsig", "TERM", "nsenter", f"--net={namespace}", "unshare", "--uts", "sh", "-c", line]


def main(address: str, *words: str) -> None:
    line = command(json.loads(os.environ[NAMESPACES])[address], address, list(words))
    os.execvp(line[0], line)


if __name__ == "__main__":
    main(*sys.argv[1:])
