"""What the tests of `fabtap audit` share."""
import json

from generated import SMALL
from harness import CommandTest

JOB = SMALL | {"layers": 2, "nodes": 4, "link_rate": "1Gbit", "latency": "40us", "jitter": "0.5%"}


class AuditTest(CommandTest):
    def audit(self, *args):
        self.report = self.json("audit", *args)
        self.checks = {check["id"]: check for check in self.report["checks"]}
        return self.report["findings"]

    def generated(self, name, *args, **keys):
        """The findings on a small job. Its truth is left in self.truth."""
        self.path = self.tmp / name
        job = JOB | ({} if "plan" in keys else {"steps": 30}) | keys
        self.run_fabtap("synth", "-", "-o", self.path, stdin=json.dumps(job).encode())
        self.truth = json.loads(self.path.with_suffix(".truth.json").read_text())["jobs"][0]
        return self.audit(self.path, *args)

    def only(self, check):
        found = [finding for finding in self.report["findings"] if finding["id"] == check]
        self.assertEqual(len(found), 1, self.checks[check])
        self.assertEqual(self.checks[check]["status"], "found")
        return found[0]

    def assert_status(self, check, status, reason=""):
        self.assertEqual(self.checks[check]["status"], status, self.report["findings"])
        self.assertIn(reason, self.checks[check]["reason"] or "")

    def faults(self):
        return {f["id"] for f in self.report["findings"] if f["category"] in ("congestion", "baseline")}
