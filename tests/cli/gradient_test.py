"""The base of the tests of `fabtap gradients`."""
import wire
from harness import CommandTest


class GradientTest(CommandTest):
    def write(self, records, name="job.pcap"):
        (self.tmp / name).write_bytes(wire.pcap(records))
        return self.tmp / name

    def read(self, records, *options):
        return self.json("gradients", self.write(records), *options)

    def assert_norms(self, report, job, share=1e-4, unread=(), steps=slice(None)):
        """Every step has its true norm, within the stated error too, but for those in `unread`, which have none."""
        workers = {worker["host"]: worker for worker in report["workers"] if worker["host"] in job.hosts}
        self.assertEqual(set(workers), set(job.hosts), report["unread"])
        for host, worker in workers.items():
            truths = job.norms[host][steps]
            self.assertEqual([norm is None for norm in worker["norms"]], [i in unread for i in range(len(truths))])
            for norm, error, truth in zip(worker["norms"], worker["norm_errors"], truths):
                if norm is not None:
                    self.assert_near(norm, truth, share)
                    self.assertLessEqual(abs(norm - truth), 2 * error + 1e-5 * truth)

    def assert_unread(self, report, *words):
        self.assertEqual((report["jobs"], report["workers"]), ([], []))
        for word in words:
            self.assertIn(word, report["unread"][0])

    def suspects(self, report):
        return {worker["host"]: (worker["symptom"], worker["first_step"])
                for worker in report["workers"] if worker["suspect"]}
