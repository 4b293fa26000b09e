"""Deploys the network's part of a defense, by running the scripts that `fabtap deploy` prints."""
import os
from dataclasses import replace
from pathlib import Path

from . import Failure
from .fabric import NIC, Host
from .processes import Child, Supervisor, run

TUN = "shaped0"


def pace(spec: str, hosts: list[Host], fabtap: Path, scratch: Path) -> None:
    """The defense's token bucket takes the place of the one that stands for the link."""
    script = scratch / "pace.sh"
    script.write_text(run([str(fabtap), "deploy", "-d", spec, "--for", "tc", "--dev", NIC]))
    for host in hosts:
        host.namespace.run(f"tc qdisc del dev {NIC} root")
        run(host.namespace.command("sh", str(script), "up"))


def behind_shaper(host: Host) -> Host:
    """A host inside WireGuard, with its programs bound to the shaper's device."""
    return replace(host, interface=TUN, endpoint=host.endpoint.replace("172.16.", "172.17."))


def start_shapers(spec: str, slot_class: int | None, hosts: list[Host], fabtap: Path, scratch: Path,
                  supervisor: Supervisor) -> list[Child]:
    """Starts a full mesh among hosts inside WireGuard, and returns once every shaper is sending."""
    env = os.environ | {"PATH": f"{fabtap.parent}{os.pathsep}{os.environ['PATH']}"}
    deploy = [str(fabtap), "deploy", "-d", spec, "--for", "shaper"]
    if slot_class:
        deploy += ["--class", str(slot_class)]
    shapers = []
    for i, host in enumerate(hosts):
        script = scratch / f"shaper{i}.sh"
        script.write_text(run([*deploy, "--dev", host.interface]))
        peers = [f"{peer.endpoint}={behind_shaper(peer).endpoint}" for peer in hosts if peer is not host]
        # The kernel forgets to end a child with the recorder once the child drops root, so `timeout` stays between.
        command = ["timeout", "--foreground", "0", "sh", str(script), "up", behind_shaper(host).endpoint]
        shapers.append(supervisor.start(f"shaper{i}", host.namespace.command(*command, *peers), env))
    supervisor.wait_for("the shapers", lambda: all("sending" in shaper.output() for shaper in shapers))
    return shapers


def stop_shapers(shapers: list[Child], supervisor: Supervisor) -> None:
    """Under tamaraw they send until their round is over."""
    for shaper in shapers:
        shaper.process.terminate()
    supervisor.wait_for("the shapers to stop", lambda: all(shaper.process.poll() is not None for shaper in shapers))
    if any("cannot sustain the rate" in shaper.output() for shaper in shapers):
        raise Failure("a shaper lowered its rate, so the job did not run behind this SPEC; free the machine")
