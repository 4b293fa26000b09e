"""`fabtap gradients` on recordings of real jobs, against the norms that their workers logged."""
import json

from harness import ROOT, CommandTest

RECORDINGS = ROOT / "datasets" / "gradients"


class Recorded(CommandTest):
    def read(self, name):
        """The job's truth, and the suspects by host. Every norm must be right."""
        truth = json.loads((RECORDINGS / f"{name}.truth.json").read_text())["jobs"][0]
        report = self.json("gradients", RECORDINGS / f"{name}.pcap.zst")
        self.assertEqual([(job["dtype"], job["parameters"], job["tampering"]) for job in report["jobs"]],
                         [(truth["dtype"], truth["parameters"], [])])
        self.assertCountEqual([worker["host"] for worker in report["workers"]], truth["hosts"])
        for worker in report["workers"]:
            for norm, logged in zip(worker["norms"], truth["norms"][worker["host"]], strict=True):
                self.assert_near(norm, logged, 0.01 if truth["dtype"] == "bf16" else 1e-4)
        return truth, {worker["host"]: worker for worker in report["workers"] if worker["suspect"]}

    def test_a_flipped_sign_is_placed_on_its_worker_and_step(self):
        truth, suspects = self.read("digits-faulty")
        self.assertEqual({host: worker["first_step"] for host, worker in suspects.items()},
                         {truth["faulty"][0]: truth["config"]["fault"]["first_step"]})

    def test_skewed_data_in_rebuilt_bf16_buckets_raise_no_suspicion(self):
        self.assertEqual(self.read("digits-skewed")[1], {})
