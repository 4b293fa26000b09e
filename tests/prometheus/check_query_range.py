"""The manual's curl command, against a real Prometheus server on loopback. `./dev prometheus` runs it."""
import os
import re
import subprocess
import time
import urllib.error
import urllib.parse

from harness import FABTAP, ROOT, CommandTest
from server import LOOPBACK, Prometheus

STEP_S, BURST_S, SPAN_S, NODES = 11.3, 3, 600, 4
PARAMETERS = 10**9
STEP_BYTES = 2 * (NODES - 1) / NODES * 4 * PARAMETERS  # that each node of a ring sends


def total(at_s):
    steps, into_s = divmod(at_s, STEP_S)
    return 10**13 + round(STEP_BYTES * (steps + min(1, into_s / BURST_S)))


def documented_commands(page):
    return re.search(r"^```sh\n(curl .*?)^```", (ROOT / page).read_text(), re.M | re.S)[1]


class RealServer(CommandTest):
    def setUp(self):
        super().setUp()
        self.start_s = int(time.time()) - SPAN_S - 600
        lines = [f'node_infiniband_port_data_{way}_bytes_total{{instance="gpu{node}:9100",device="mlx5_0",port="1"}} '
                 f'{total(at_s)} {self.start_s + at_s}\n'
                 for way in ("transmitted", "received") for node in range(NODES) for at_s in range(SPAN_S + 1)]
        (self.tmp / "history").write_text("".join(lines) + "# EOF\n")
        subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "data"], cwd=self.tmp,
                       check=True, capture_output=True)
        self.url = Prometheus(self, {}).url

    def ask(self, query, endpoint="query_range", step=1):
        span = {"query": query, "start": self.start_s + 2, "end": self.start_s + SPAN_S, "step": step,
                "time": self.start_s + SPAN_S}
        try:
            answer = LOOPBACK.open(f"{self.url}/api/v1/{endpoint}?{urllib.parse.urlencode(span)}", timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            (self.tmp / "answer.json").write_bytes(answer.read())
        return self.tmp / "answer.json"

    def assert_the_job(self, *args):
        job, = self.json("analyze", *args, "--dtype", "fp32")["jobs"]
        self.assertEqual(job["hosts"], [f"gpu{node}" for node in range(NODES)])
        self.assert_near(job["cadence"]["period_s"], STEP_S, 0.02)
        self.assertTrue(job["model"]["parameters_low"] <= PARAMETERS <= job["model"]["parameters_high"], job["model"])
        self.assert_near(job["model"]["parameters"], PARAMETERS, 0.1)

    def test_the_documented_commands(self):
        commands = documented_commands("docs/telemetry.md")
        self.assertEqual(documented_commands("README.md"), commands)
        self.assertEqual(re.findall(r"https?://([^/]*)", commands), ["prometheus:9090"])
        environment = os.environ | {"PATH": os.path.dirname(os.path.abspath(FABTAP)) + ":" + os.environ["PATH"],
                                    "no_proxy": "127.0.0.1"}
        report = subprocess.run(["bash", "-ec", commands.replace("http://prometheus:9090", self.url)], cwd=self.tmp,
                                env=environment, check=True, capture_output=True, text=True).stdout
        self.assertIn("Job 1: training on 4 hosts", report)
        self.assert_the_job(self.tmp / "ports.json")

    def test_other_queries(self):
        sent = "node_infiniband_port_data_transmitted_bytes_total"
        self.assert_the_job(self.ask(f"irate({sent}[5s])"))
        self.assert_the_job(self.ask(f"sum by (instance) ({sent})"))
        self.assert_the_job(self.ask(f"irate({sent}[5s]) * 8"), "--columns", "tx_bps=value")
        self.assert_the_job(self.ask(f"{sent}[10m]", "query"))
        for path, cause in ((lambda: self.ask(sent, "query"), "query_range"), (lambda: self.ask("up"), "no series"),
                            (lambda: self.ask(sent, step=0.01), "11,000 points")):
            self.assertIn(cause, self.run_fabtap("analyze", path(), code=1)[1])
