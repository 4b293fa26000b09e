"""A network namespace of the test's own, with a veth pair: frames go into `feed0`, and fabtap reads `tap0`."""
import functools
import json
import os
import subprocess
import sys
import threading
import time
import unittest

import harness
import wire

PATIENCE_S = 120
ENVIRONMENT = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}

# Without addresses the kernel has nothing to say on either end. libpcap reads an interface's drops from /sys.
SET_UP = """set -e
mount -t sysfs sysfs /sys 2>/dev/null || true
ip link set lo up
ip link add name tap0 mtu 65535 type veth peer name feed0 mtu 65535
for end in tap0 feed0; do ip link set $end addrgenmode none 2>/dev/null || true; ip link set $end up; done
until ip link show feed0 | grep -q 'state UP' && ip link show tap0 | grep -q 'state UP'; do sleep 0.05; done
echo ready
exec cat"""


class Namespace:
    """It lasts as long as the process that holds it, which ends with this one."""

    def __init__(self, set_up=SET_UP):
        self.is_real_root = os.geteuid() == 0
        user = [] if self.is_real_root else ["--map-root-user"]
        self.holder = subprocess.Popen(["unshare", "--net", "--mount", *user, "sh", "-c", set_up], env=ENVIRONMENT,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        said = self.holder.stdout.readline().decode().strip()
        if said != "ready":
            self.close()
            raise PermissionError(said)
        self.enter = ["nsenter", "--target", str(self.holder.pid), "--net", "--mount"]
        if user:
            self.enter += ["--user", "--preserve-credentials"]

    def close(self):
        self.holder.communicate()

    def run(self, *command, check=True):
        done = subprocess.run([*self.enter, *map(str, command)], capture_output=True, text=True, env=ENVIRONMENT,
                              timeout=600)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def start(self, *command, **how):
        return Process([*self.enter, *map(str, command)], **how)

    def counters(self, interface):
        return json.loads(self.run("ip", "-json", "-stats", "link", "show", interface).stdout)[0]["stats64"]


class Process:
    """One that runs beside the test. With `read_output` false, nobody reads its stdout until `drain_output()`."""

    def __init__(self, command, read_output=True):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=ENVIRONMENT,
                                        stdin=subprocess.DEVNULL)
        self.pid, self.signal = self.process.pid, self.process.send_signal
        self.lines, self.readers = {"out": [], "err": []}, []
        self.follow("err", self.process.stderr)
        if read_output:
            self.drain_output()

    def drain_output(self):
        self.follow("out", self.process.stdout)

    def follow(self, name, stream):
        def read():
            with stream:
                for line in stream:
                    self.lines[name].append(line)
        self.readers.append(threading.Thread(target=read, daemon=True))
        self.readers[-1].start()

    def text(self, name):
        return b"".join(self.lines[name]).decode(errors="replace")

    def await_line(self, words, name="err"):
        def found():
            return next((line.decode() for line in self.lines[name] if words.encode() in line), None)
        wait_until(lambda: found() or not any(reader.is_alive() for reader in self.readers))
        assert found(), self.text("err")
        return found()

    def finish(self, code=0):
        """(stdout, stderr) as text, after checking the exit code."""
        self.process.wait(PATIENCE_S)
        for reader in self.readers:
            reader.join()
        assert self.process.returncode == code, (self.process.returncode, self.text("err"))
        return self.text("out"), self.text("err")

    def abandon(self):
        self.process.kill()
        self.process.wait()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@functools.cache
def obstacle():
    """Why there can be no namespace here, or None."""
    try:
        Namespace().close()
    except OSError as error:
        reason = f"a network namespace with a veth pair needs root or user namespaces ({error})"
        print(f"Skipping the tests on a live interface: {reason}", file=sys.stderr)
        return reason
    return None


class VethTest(harness.CommandTest):
    def setUp(self):
        if obstacle():
            raise unittest.SkipTest(obstacle())
        super().setUp()
        self.net = Namespace()
        self.addCleanup(self.net.close)

    def launch(self, *args, before=(), **how):
        process = self.net.start(*before, harness.FABTAP, *args, **how)
        self.addCleanup(process.abandon)
        return process

    def listen(self, command, *args, **how):
        """fabtap on tap0, once it captures."""
        process = self.launch(command, "-i", "tap0", *args, **how)
        process.await_line("listening on")
        return process

    def replay(self, path, rate="recorded", loops=1):
        self.net.run(sys.executable, "-B", harness.ROOT / "tests" / "cli" / "feed.py", path, rate, loops)

    def send(self, frames, rate=0, loops=1):
        (self.tmp / "sent").write_bytes(wire.pcap(wire.spaced(frames, snap=65535)))
        self.replay(self.tmp / "sent", rate, loops)
