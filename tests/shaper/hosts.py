"""Two hosts in network namespaces of their own, joined by a veth pair and by WireGuard over it.

Host n is 192.0.2.n on eth0, 10.9.0.n on wg0, and 10.8.0.n to the job. Each has a /run of its own.
"""
import collections
import contextlib
import os
import pathlib
import re
import signal
import struct
import subprocess
import sys
import tempfile

import harness
import veth

BUILD = pathlib.Path(harness.FABTAP).resolve().parent
SHAPER = BUILD / "fabtap-shaper"
TRAFFIC = pathlib.Path(__file__).with_name("traffic.py")
SET_UP = "set -e; mount -t tmpfs tmpfs /run; ip link set lo up; echo ready; exec cat"
WIREGUARD_PORT = 51820

# Some containers allow no real-time threads.
REAL_TIME = subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True).returncode == 0
PRIORITY = [] if REAL_TIME else ["--priority", "0"]

Frame = collections.namedtuple("Frame", "time_s wire_bytes head")


class Host(veth.Namespace):
    def __init__(self, number, folder, cleanup):
        super().__init__(SET_UP)
        cleanup.callback(self.close)
        self.number, self.other, self.folder, self.cleanup = number, 3 - number, folder, cleanup
        self.metrics = folder / f"host{number}.prom"

    def sh(self, script, **how):
        return self.run("sh", "-ec", script, **how).stdout

    def launch(self, *command):
        process = self.start(*command)
        self.cleanup.callback(process.abandon)
        return process

    def start_wireguard(self):
        """Returns the public key."""
        self.wireguard = self.launch("env", "GOMAXPROCS=1", "wireguard-go", "--foreground", "wg0")
        veth.wait_until(lambda: self.run("wg", "show", "wg0", check=False).returncode == 0)
        return self.sh(f"""wg genkey >/run/key; wg set wg0 private-key /run/key listen-port {WIREGUARD_PORT}
                           ip address add 10.9.0.{self.number}/24 dev wg0; ip link set wg0 up
                           wg pubkey </run/key""").strip()

    def deploy(self, *arguments):
        """The path of the script that `fabtap deploy` prints."""
        script = self.folder / f"deploy{self.number}.sh"
        script.write_text(self.run(BUILD / "fabtap", "deploy", *arguments).stdout)
        return script

    def start_shaper(self, *arguments, **how):
        self.launch_shaper(*arguments, **how)
        self.shaper.await_line("sending")

    def launch_shaper(self, spec, *options, dev="wg0", deploy=(), address=None, peers=None, before=()):
        """Through the script, as a user would."""
        self.script = self.deploy("-d", spec, "--for", "shaper", "--dev", dev, *deploy)
        peers = peers or [f"{'10.9.0' if dev == 'wg0' else '192.0.2'}.{self.other}=10.8.0.{self.other}"]
        self.shaper = self.launch(*before, "env", f"PATH={BUILD}:{veth.ENVIRONMENT['PATH']}", "sh", self.script, "up",
                                  address or f"10.8.0.{self.number}", *peers, "--", "--metrics", self.metrics,
                                  *PRIORITY, *options)

    def stop_shaper(self):
        self.shaper.signal(signal.SIGTERM)
        return self.shaper.finish()

    def samples(self):
        """Of the shaper's latest metrics, by their names and labels."""
        return {name: float(value) for name, value in re.findall(r"^fabtap_shaper_(\S+) (\S+)$",
                                                                 self.metrics.read_text(), re.M)}

    def count(self, name):
        """Over all peers."""
        values = [value for key, value in self.samples().items() if key.partition("{")[0] == f"{name}_total"]
        assert values, name
        return sum(values)

    def traffic(self, *arguments, before=()):
        return self.launch(*before, sys.executable, "-B", TRAFFIC, *arguments)


class Tap:
    """The IP frames that pass a host's device: by default, those that reach it from the other host."""

    def __init__(self, host, dev="eth0", direction="in"):
        self.path = host.folder / f"{dev}.pcap"
        self.process = host.launch("tcpdump", "-i", dev, "-Q", direction, "-s", "160", "-B", "65536", "-Z", "root",
                                   "--immediate-mode", "--time-stamp-precision", "nano", "-w", self.path,
                                   "ip or (ip6 and not icmp6 and not ip6 multicast)")
        self.process.await_line("listening on")

    def frames(self):
        self.process.signal(signal.SIGINT)
        self.process.finish()
        capture, at, frames = self.path.read_bytes(), 24, []
        while at < len(capture):
            seconds, nanoseconds, kept, length = struct.unpack_from("=IIII", capture, at)
            frames.append(Frame(seconds + nanoseconds / 1e9, length, capture[at + 16:at + 16 + kept]))
            at += 16 + kept
        return frames


def is_wireguard(frame):
    port = WIREGUARD_PORT.to_bytes(2, "big")
    return frame.head[12:14] == b"\x08\x00" and frame.head[23] == 17 and frame.head[34:36] == port


def cells_of(frames):
    """WireGuard's transport messages, without its empty keepalives."""
    return [frame for frame in frames if is_wireguard(frame) and frame.head[42] == 4 and frame.wire_bytes > 74]


def wireguard_counter(cell):
    return int.from_bytes(cell.head[50:54], "little")


@contextlib.contextmanager
def pair(wireguard=True, offload=False):
    """With `offload`, a batch of cells crosses the veth pair in one piece, as it would pass to and from a NIC."""
    if os.geteuid() != 0:
        raise PermissionError("the shaper's namespaces need root")
    with contextlib.ExitStack() as cleanup:
        folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o777)  # the shapers write their metrics as nobody
        hosts = Host(1, folder, cleanup), Host(2, folder, cleanup)
        hosts[0].sh(f"ip link add eth0 type veth peer name eth0 netns {hosts[1].holder.pid}")
        for host in hosts:
            # The default route is where an unshaped packet would go.
            host.sh(f"""ip address add 192.0.2.{host.number}/24 dev eth0; ip link set eth0 up
                        ip route add default via 192.0.2.{host.other}""")
            if not offload:
                host.sh("ip link set eth0 gso_max_segs 1")
        if wireguard:
            keys = [host.start_wireguard() for host in hosts]
            for host, key in zip(hosts, reversed(keys)):
                host.run("wg", "set", "wg0", "peer", key, "endpoint", f"192.0.2.{host.other}:{WIREGUARD_PORT}",
                         "allowed-ips", f"10.9.0.{host.other},fd09::{host.other}")
        yield hosts
