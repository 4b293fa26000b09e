"""A day of traffic in which jobs, hosts and flows keep changing takes no more memory than its morning."""
import collections
import ipaddress
import unittest

import day


class Day(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.result = day.follow(24, 1, 12000)  # more strangers in all than the limit on hosts

    def test_memory_is_flat(self):
        peak_mib = self.result.peak_mib
        self.assertLess(peak_mib[23], 1.15 * peak_mib[7], peak_mib)

    def test_each_job_is_found_once_and_each_of_its_steps_is_told_once(self):
        events = self.result.events
        found = {e["job"]: e for e in events if e["event"] == "job-found"}
        steps = collections.Counter(e["job"] for e in events if e["event"] == "step")
        self.assertEqual(sorted((e["hosts"], steps[number]) for number, e in found.items()),
                         sorted(([str(ipaddress.ip_address(h)) for h in job.hosts], job.steps)
                                for job in self.result.jobs))
        ended = [e["job"] for e in events if e["event"] == "job-ended"]
        self.assertEqual(sorted(ended + [job["job"] for job in events[-1]["jobs"]]), sorted(found))
        self.assertLessEqual(len(events[-1]["jobs"]), 2)
        self.assertEqual(events[-1]["source"]["packets"], self.result.packets)
