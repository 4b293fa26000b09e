"""`fabtap watch` on a veth pair."""
import fcntl
import os
import signal
import struct
import subprocess
import sys

import harness
import veth
import wire
from watching import REAL, check_order, events_in, named, samples_in

FETCH = """import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=100)
connection.request(*sys.argv[2:])
answer = connection.getresponse()
sys.stdout.write(answer.read().decode() if answer.status == 200 else str(answer.status))"""

# One says nothing, one stops in the middle of its request, and one asks again and again without ever reading.
DAWDLE = r"""import socket, sys, time
clients = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(3)]
clients[1].send(b"GET /met")
clients[2].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
clients[2].send(b"GET /metrics HTTP/1.1\r\nHost: tap\r\n\r\n" * 300, socket.MSG_DONTWAIT)
print("connected", flush=True)
time.sleep(1000)"""


def strangers(count):
    """Packets that no two can be joined into one transfer."""
    frame = wire.tcp(0, 300)[:54]
    return [frame[:26] + struct.pack(">I", 0x0B000000 + i) + frame[30:] for i in range(count)]


class LiveWatch(veth.VethTest):
    def stop(self, watch):
        watch.signal(signal.SIGINT)
        events = events_in(watch.finish()[0])
        check_order(self, events)
        return events

    def test_a_real_capture_over_the_wire_gives_what_analyze_finds_and_nothing_is_sent(self):
        original, plain = REAL / "ps3.pcap.zst", self.tmp / "plain.pcap"
        subprocess.run(["zstd", "-qd", original, "-o", plain], check=True)
        watch = self.listen("watch", "--json", "--dtype", "fp32", "--listen", 0)
        capture = self.listen("capture", "-w", self.tmp / "tap.pcap")
        self.replay(plain)
        events = self.stop(watch)
        capture.signal(signal.SIGINT)
        capture.finish()

        report = self.json("analyze", original, "--dtype", "fp32")
        [truth], [seen] = report["jobs"], events[-1]["jobs"]
        [recorded] = self.json("analyze", self.tmp / "tap.pcap", "--dtype", "fp32")["jobs"]
        self.assertEqual((events[-1]["source"]["packets"], events[-1]["source"]["dropped"]),
                         (report["capture"]["packets"], 0))
        self.assertEqual(len(named(events, "job-found")), 1)
        for job, play in (truth, 0.15), (recorded, 0.01):  # a busy machine shifts the replay's times
            self.assertEqual(seen["hosts"], job["hosts"])
            self.assertEqual(seen["parallelism"]["strategy"], job["parallelism"]["strategy"])
            self.assert_near(seen["cadence"]["period_s"], job["cadence"]["period_s"], play)
            self.assert_near(seen["model"]["parameters"], job["model"]["parameters"], 0.005)

        tap, feed = self.net.counters("tap0"), self.net.counters("feed0")
        self.assertEqual(tap["rx"]["packets"], report["capture"]["packets"])
        self.assertEqual((tap["tx"]["packets"], tap["tx"]["dropped"], feed["rx"]["packets"]), (0, 0, 0))

    def test_slow_clients_hold_up_neither_capture_nor_other_clients(self):
        watch = self.listen("watch", "--json", "--listen", 0, "--interval", "100ms")
        port = watch.await_line("http://127.0.0.1:").split(":")[-1].split("/")[0]

        def fetch(method="GET", path="/metrics"):
            return self.net.run(sys.executable, "-c", FETCH, port, method, path).stdout

        dawdler = self.net.start(sys.executable, "-c", DAWDLE, port)
        self.addCleanup(dawdler.abandon)
        dawdler.await_line("connected", "out")
        self.send(strangers(2000))
        veth.wait_until(lambda: samples_in(fetch())["fabtap_packets_total", ] == 2000)
        self.assertEqual(samples_in(fetch())["fabtap_dropped_packets_total", ("by", "kernel")], 0)
        self.assertEqual((fetch(path="/other"), fetch("DELETE")), ("404", "405"))
        self.assertEqual(self.stop(watch)[-1]["source"]["packets"], 2000)

    def test_the_metrics_file_is_replaced_whole_and_a_full_disk_is_survived(self):
        watch = self.listen("watch", "--json", "--metrics", self.tmp / "m.prom", "--interval", "100ms")
        veth.wait_until((self.tmp / "m.prom").exists)
        with open(self.tmp / "m.prom") as old:
            self.send(strangers(10))
            veth.wait_until(lambda: samples_in((self.tmp / "m.prom").read_text())["fabtap_packets_total", ] == 10)
            self.assertEqual(samples_in(old.read())["fabtap_packets_total", ], 0)
        self.net.run("mount", "-t", "tmpfs", "-o", "nr_inodes=1", "tmpfs", self.tmp)
        self.assertIn("No space left", watch.await_line("metrics-unwritable", "out"))
        self.assertEqual(len(named(self.stop(watch), "alert", kind="metrics-unwritable")), 1)

    def test_drops_raise_one_alert(self):
        watch = self.listen("watch", "--json", "-B", "1MiB")
        watch.signal(signal.SIGSTOP)
        self.send(strangers(1000), loops=20)
        watch.signal(signal.SIGCONT)
        events = self.stop(watch)
        self.assertEqual(len(named(events, "alert", kind="capture-drops")), 1)
        self.assertEqual(events[-1]["source"]["packets"] + events[-1]["source"]["dropped"], 20000)

    def test_capture_goes_on_while_analysis_is_stuck_and_says_what_it_left_out(self):
        os.mkfifo(self.tmp / "out")
        with open(self.tmp / "out", "r+b", buffering=0) as pipe:
            filling = fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
            pipe.write(b" " * filling)  # so its first event cannot be written
            watch = self.listen("watch", "--json", "--max-memory", "1MiB", "--interval", "100ms",
                                before=["sh", "-c", 'exec "$@" > "$0"', self.tmp / "out"])
            self.send(strangers(30000), rate=30000)
            watch.signal(signal.SIGINT)
            text = b""
            while b'"stop"' not in text or not text.endswith(b"\n"):
                text += pipe.read(65536)
        watch.finish()
        events = events_in(text.decode())
        self.assertEqual((events[-1]["source"]["packets"], events[-1]["source"]["dropped"]), (30000, 0))
        self.assertGreater(events[-1]["skipped_bytes"], 0)
        self.assertEqual(len(named(events, "alert", kind="analysis-behind")), 1)

    def test_a_vanished_interface_ends_it_in_good_order(self):
        watch = self.listen("watch", "--json")
        self.send(strangers(10))
        self.net.run("ip", "link", "delete", "tap0")
        out, err = watch.finish(code=3)
        self.assertIn("tap0 has disappeared", err)
        self.assertEqual(events_in(out)[-1]["source"]["packets"], 10)


class Passive(harness.CommandTest):
    def test_the_program_calls_no_function_that_sends_a_packet(self):
        imports = subprocess.run(["nm", "--dynamic", "--undefined-only", "--just-symbols", harness.FABTAP],
                                 capture_output=True, text=True, check=True).stdout.split()
        names = {name.split("@")[0] for name in imports}
        self.assertIn("pcap_dispatch", names)
        senders = {"pcap_inject", "pcap_sendpacket", "send", "sendto", "sendmsg", "sendmmsg", "connect"}
        self.assertEqual(names & senders, set())
