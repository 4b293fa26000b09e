"""The alert rules and the dashboard in monitoring/, against promtool and a Prometheus that scrapes a real watch."""
import json
import re
import signal
import subprocess
import time

import harness
import slowing
import veth
from server import Prometheus, fetch

RULES = harness.ROOT / "monitoring" / "fabtap.rules.yml"
DASHBOARD = json.loads((harness.ROOT / "monitoring" / "fabtap.dashboard.json").read_text())
TARGETS = [(panel, target) for panel in DASHBOARD["panels"] for target in panel["targets"]]


class Monitoring(harness.CommandTest):
    def promtool(self, *args, **how):
        done = subprocess.run(["promtool", *args], capture_output=True, text=True, **how)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_the_rules_fire_when_they_should(self):
        self.promtool("check", "rules", RULES)
        self.promtool("test", "rules", harness.ROOT / "tests" / "prometheus" / "rules.test.yml")

    def test_the_dashboard_shows_no_jobs_from_the_file_of_a_watch_that_stopped_or_was_killed(self):
        expressions = [target["expr"].replace("$instance", "tap") for _, target in TARGETS
                       if re.search("fabtap_(job|alert|silenced)", target["expr"]) and "rate(" not in target["expr"]]
        names = set(re.findall(r"fabtap_\w+", " ".join(expressions)))
        tests = []
        for running, heartbeat in ("0x10", "0+60x10"), ("1x10", "0x10"):
            values = dict.fromkeys(names, "1x10") | {"fabtap_running": running,
                                                     "fabtap_heartbeat_timestamp_seconds": heartbeat}
            tests.append({"input_series": [{"series": name + '{instance="tap", estimate="best"}', "values": series}
                                           for name, series in values.items()],
                          "promql_expr_test": [{"expr": expression, "eval_time": "10m", "exp_samples": []}
                                               for expression in expressions]})
        (self.tmp / "test.yml").write_text(json.dumps({"tests": [test | {"interval": "1m"} for test in tests]}))
        self.promtool("test", "rules", self.tmp / "test.yml")

    def test_a_slow_job_fires_its_rule_and_fills_the_dashboard(self):
        (self.tmp / "job.csv").write_text(slowing.ring(100, 8000, slow_link=0.3))
        watch = veth.Process([harness.FABTAP, "watch", "-r", self.tmp / "job.csv", "--speed", "40", "--window", "5min",
                              "--listen", "0"])
        self.addCleanup(watch.abandon)
        address = re.search(r"127\.0\.0\.1:\d+", watch.await_line("metrics are at"))[0]
        prometheus = Prometheus(self, {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "fabtap", "static_configs": [{"targets": [address]}]}]})
        veth.wait_until(lambda: prometheus.query('ALERTS{alertname="FabtapJobSlow", alertstate="firing"}')
                        and prometheus.query("rate(fabtap_job_steps_total[1m])"))
        self.assertEqual([(a["metric"]["alertname"], a["metric"]["subject"]) for a in prometheus.query("ALERTS")],
                         [("FabtapJobSlow", "job@h0")])

        exposed = fetch(f"http://{address}/metrics")
        self.promtool("check", "metrics", input=exposed)
        used = set(re.findall(r"fabtap_\w+", json.dumps(DASHBOARD) + RULES.read_text()))
        self.assertLessEqual(used, set(re.findall(r"# TYPE (\w+)", exposed)))
        self.assertEqual([series["metric"]["instance"] for series in prometheus.query("fabtap_info")], [address])

        shown = {}
        for panel, target in TARGETS:
            with self.subTest(target["expr"]):
                expression = target["expr"].replace("$instance", address).replace("$__rate_interval", "1m")
                now = time.time()
                result = prometheus.query(expression, "query_range", start=now - 60, end=now, step=1)
                self.assertEqual(bool(result), "dropped" not in expression)  # a replay does not count drops
                for series in result:
                    self.assertLessEqual(set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))),
                                         set(series["metric"]))
                    shown.setdefault(panel["title"], float(series["values"][-1][1]))
        self.assertEqual((shown["Watches running"], shown["Jobs"], shown["Silenced alerts"]), (1, 1, 0))
        self.assert_near(shown["Step time"], 1.3, 0.05)

        watch.signal(signal.SIGTERM)
        watch.finish()
        veth.wait_until(lambda: [a["metric"]["alertname"] for a in prometheus.query("ALERTS")] == ["FabtapWatchDown"])
        self.assertEqual(prometheus.query("fabtap_job_info"), [])
