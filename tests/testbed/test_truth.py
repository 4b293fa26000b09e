"""The truth file, assembled from logs with known answers, and the checks that keep it honest."""
import sys
import unittest
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "datasets" / "testbed"))

from recorder import Failure, fabric, mirror, truth  # noqa: E402
from recorder.protocol import RankLog  # noqa: E402
from recorder.spec import Case, Fault, Job, Lookalike, Model, Network, Phase, Straggler  # noqa: E402

PLAN: tuple[tuple[Phase, int], ...] = (("train", 4),)
EARLY = RankLog("2.10.0", 1000, ((1, 2), (2, 3), (3, 4), (4, 9)), (("init", 0, 1), ("train", 1, 9)))
LATE = RankLog("2.10.0", 1000, ((1.5, 2.5), (2.5, 3.5), (3.5, 4.5), (4.5, 9.5)),
               (("init", 0.5, 1.5), ("train", 1.5, 9.5)))


class Truth(unittest.TestCase):
    def test_steps_and_phases_span_all_ranks(self) -> None:
        job = truth.assemble("x", Case("", (Job(PLAN, dp=2),)), "abs", [LATE, EARLY])["jobs"][0]
        self.assertEqual(job["steps"], [[1, 2.5], [2, 3.5], [3, 4.5], [4, 9.5]])
        self.assertEqual(job["period_s"], 1)
        self.assertEqual(job["phases"], [{"phase": "init", "start": 0, "end": 1.5},
                                         {"phase": "train", "start": 1.5, "end": 9.5}])
        self.assertNotIn("straggler", job)

    def test_each_job_gets_its_own_hosts(self) -> None:
        jobs = Job(PLAN, dp=2), Job(PLAN, tp=2, straggler=Straggler(1, 0.1))
        facts = truth.assemble("x", Case("", jobs, Network(tap=2)), "abcds", [EARLY, LATE] * 2)
        self.assertEqual([job["hosts"] for job in facts["jobs"]], [["a", "b"], ["c", "d"]])
        self.assertEqual((facts["jobs"][1]["straggler"], facts["view"], facts["storage"]), ("d", "one host: c", "s"))

    def test_inference_has_no_period(self) -> None:
        log = RankLog("2.10.0", 1000, (), (("init", 0, 1), ("inference", 1, 5)))
        job = truth.assemble("x", Case("", (Job((("inference", 9),), tp=2),)), "abs", [log, log])["jobs"][0]
        self.assertEqual((job["workload"], job["period_s"], job["steps"]), ("inference", None, []))

    def test_the_server_times_federated_rounds(self) -> None:
        client = RankLog("2.10.0", 1000, (), ())
        case = Case("", (Job(PLAN, "federated", dp=2, sampled=1),))
        facts = truth.assemble("x", case, "abcs", [EARLY, client, client])
        job = facts["jobs"][0]
        self.assertEqual((job["hosts"], job["degrees"]["dp"], job["steps"][0]), (["a", "b", "c"], 2, [1, 2]))
        self.assertEqual(facts["source"], "PyTorch 2.10.0 over TCP")

    def test_frozen_weights_count(self) -> None:
        case, log = Case("", (Job(PLAN, dp=2, model=Model(frozen=0.5)),)), replace(EARLY, trained_parameters=400)
        job = truth.assemble("x", case, "abs", [log, log])["jobs"][0]
        self.assertEqual((job["parameters"], job["trained_parameters"], job["size_identifiable"]), (1000, 400, False))

    def test_workers_have_norms_and_the_server_has_none(self) -> None:
        job = Job(PLAN, "parameter-server", dp=2, model=Model("digits"), fault=Fault("nan", (2,), first_step=3))
        logs = [EARLY, replace(LATE, norms=(1, 2, 3, 4)), replace(LATE, norms=(5, 6, 7, None))]
        facts = truth.assemble("x", Case("", (job,)), "abcs", logs)["jobs"][0]
        self.assertEqual((facts["norms"], facts["faulty"]), ({"b": [1, 2, 3, 4], "c": [5, 6, 7, None]}, ["c"]))

    def test_a_recommender_may_be_called_hybrid(self) -> None:
        case = Case("", (Job(PLAN, "recommender", dp=2, model=Model("mlp")),))
        job = truth.assemble("x", case, "abs", [EARLY, LATE])["jobs"][0]
        self.assertEqual((job["strategy"], job["strategy_also"], job["degrees"]), ("data", ["hybrid"], {"dp": 2}))

    def test_a_lookalike_is_marked_and_has_no_job(self) -> None:
        facts = truth.assemble("x", Case("", seconds=5, lookalike=Lookalike("chain", 3, 1, 1)), "abcs", [])
        self.assertEqual((facts["jobs"], facts["lookalike"], facts["storage"]), ([], True, "s"))

    def test_a_tunnel_is_always_mentioned(self) -> None:
        case = Case("DDP", (Job(PLAN, dp=2),), Network(wireguard=True))
        self.assertEqual(truth.assemble("x", case, "abs", [EARLY, LATE])["about"], "DDP, inside WireGuard")

    def test_strategy_and_whether_size_shows(self) -> None:
        for job, expected in ((Job(PLAN, "local-sgd", dp=2), ("data", True)),
                              (Job(PLAN, "fsdp", dp=4, replicas=2), ("sharded-data", True)),
                              (Job(PLAN, "zero2", dp=3), ("sharded-data", True)),
                              (Job(PLAN, "gossip", dp=3), ("data", True)),
                              (Job(PLAN, dp=2, powersgd_rank=2), ("data", False)),
                              (Job(PLAN, "expert", dp=2), ("expert", False)),
                              (Job(PLAN, pp=2, micro=2), ("pipeline", False)),
                              (Job(PLAN, dp=2, pp=2, micro=2), ("hybrid", True)),
                              (Job(PLAN, dp=2, tp=2), ("hybrid", False))):
            self.assertEqual((truth.strategy(job), truth.size_identifiable(job)), expected)


class Honesty(unittest.TestCase):
    def test_addresses_are_repeatable_and_hide_rank_order(self) -> None:
        addresses = fabric.addresses(20, False, "seed")
        numbers = [int(address.split(".")[3]) for address in addresses]
        self.assertEqual(addresses, fabric.addresses(20, False, "seed"))
        self.assertEqual(len(set(numbers)), 20)
        self.assertNotEqual(numbers, sorted(numbers))

    def test_a_capture_with_drops_is_refused(self) -> None:
        report = "7 packets captured\n8 packets received by filter\n{} dropped by kernel\n"
        self.assertEqual(mirror.packets_captured(report.format("0 packets")), 7)
        with self.assertRaisesRegex(Failure, "dropped 1 "):
            mirror.packets_captured(report.format("1 packet"))
