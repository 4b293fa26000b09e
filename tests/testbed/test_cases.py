"""Case files: what is accepted, and that each refusal names its cause."""
import json
import sys
import unittest
from dataclasses import asdict
from pathlib import Path
from typing import get_args

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "datasets" / "testbed"))

from recorder import Failure, casefile, schema, spec, truth  # noqa: E402

JOB = {"dp": 2, "plan": [["train", 5]]}


def case_file(job: dict[str, object], **case: object) -> bytes:
    return json.dumps({"mine": {"about": "a test", "jobs": [JOB | job]} | case}).encode()


class Accepted(unittest.TestCase):
    def test_built_in_cases_cover_every_strategy(self) -> None:
        cases = casefile.load(casefile.BUILT_IN).values()
        self.assertEqual({truth.strategy(job) for case in cases for job in case.jobs},
                         {"data", "sharded-data", "tensor", "pipeline", "expert", "parameter-server", "hybrid"})

    def test_built_in_cases_cover_every_scheme_and_lookalike(self) -> None:
        cases = casefile.load(casefile.BUILT_IN).values()
        self.assertEqual({job.scheme for case in cases for job in case.jobs}, set(get_args(spec.Scheme)))
        self.assertEqual({case.lookalike.kind for case in cases if case.lookalike}, {"halo", "chain", "proxy"})

    def test_a_plan_repeats(self) -> None:
        job = spec.Job((("train", 5), ("eval", 2)), dp=2, repeat=3)
        self.assertEqual((job.steps, [phase for phase, _ in job.phases]), (15, ["train", "eval"] * 3))

    def test_a_case_survives_the_trip_to_a_rank(self) -> None:
        for case in casefile.load(casefile.BUILT_IN).values():
            self.assertEqual(schema.build(spec.Case, json.loads(json.dumps(asdict(case))), "case"), case)

    def test_encodings_of_windows_editors(self) -> None:
        plain = case_file({})
        for encoding in ("utf-8-sig", "utf-16"):
            self.assertEqual(casefile.parse(plain.decode().encode(encoding)), casefile.parse(plain))

    def test_hosts_count_the_server_noise_sources_and_storage(self) -> None:
        backup = {"kind": "backup", "every_s": 1, "mib": 1}
        case = casefile.parse(case_file({"scheme": "parameter-server"}, noise=[backup, backup | {"host": 0}]))["mine"]
        self.assertEqual((case.ranks, case.hosts), (3, 5))

    def test_a_straggler_is_slow_in_its_own_steps_only(self) -> None:
        straggler = spec.Straggler(rank=1, delay_s=0.5, first_step=2, steps=2)
        self.assertEqual([straggler.delay(1, step) for step in range(5)], [0, 0, 0.5, 0.5, 0])
        self.assertEqual(straggler.delay(0, 2), 0)

    def test_a_fault_strikes_its_own_ranks_and_steps_only(self) -> None:
        fault = spec.Fault("sign", (1, 3), first_step=2, steps=2)
        self.assertEqual([(rank, step) for rank in range(5) for step in range(6) if fault.strikes(rank, step)],
                         [(1, 2), (1, 3), (3, 2), (3, 3)])
        self.assertEqual([spec.Fault("scale", (1,), by=by).strength for by in (None, 0, -2)], [10, 0, -2])


class Refused(unittest.TestCase):
    def check(self, *examples: tuple[bytes, str]) -> None:
        for data, cause in examples:
            with self.subTest(cause):
                with self.assertRaises(Failure) as caught:
                    casefile.parse(data)
                self.assertIn(cause, str(caught.exception))

    def test_broken_files(self) -> None:
        self.check((b" \n", "empty"),
                   (b'{"a": {},\n}', "not valid JSON"),
                   (b'{"caf\xe9": {}}', "save the file as UTF-8"),
                   (b"[1]", "an object of named cases"),
                   (b'{"a": {}, "a": {}}', "'a' appears twice"),
                   (b'{"../a": {}}', "cannot name a case"),
                   (b'{"a": {}}', "a: 'about' is missing"))

    def test_wrong_values(self) -> None:
        self.check((case_file({"shceme": "ddp"}), "mine.jobs[0]: unknown option 'shceme'; did you mean 'scheme'?"),
                   (case_file({"dp": "2"}), 'mine.jobs[0].dp: expected a whole number, found "2"'),
                   (case_file({"dp": True}), "expected a whole number, found true"),
                   (case_file({"plan": [["train"]]}), "plan[0]: expected a list of 2 items"),
                   (case_file({"plan": [["rest", 1]]}), "plan[0][0]: expected one of train, eval"),
                   (case_file({}, network={"loss": float("nan")}), "network.loss: expected a value from 0 to 0.2"))

    def test_impossible_combinations(self) -> None:
        self.check((case_file({"dp": 1}), "one rank sends nothing"),
                   (case_file({"tp": 3}), "heads 4 is not a multiple of tp 3"),
                   (case_file({"pp": 5, "micro": 5}), "4 layers cannot fill 5 stages"),
                   (case_file({"pp": 2}), "1f1b needs micro of at least pp"),
                   (case_file({"scheme": "fsdp", "gradients": "fp16"}), "fp16 gradients need scheme ddp"),
                   (case_file({"scheme": "fsdp", "dp": 5, "replicas": 2}), "does not split into 2 replicas"),
                   (case_file({"plan": [["inference", 5]]}), "inference needs tp alone"),
                   (case_file({"straggler": {"rank": 2, "delay_s": 1}}), "rank must be below 2"),
                   (case_file({}, network={"tap": 2}), "there is no host 2"),
                   (case_file({}, seconds=5), "either jobs or seconds"))

    def test_models_that_a_scheme_cannot_take(self) -> None:
        resnet = {"kind": "torchvision", "name": "resnet18"}
        self.check((case_file({"model": {"kind": "torchvision"}}), "needs a name"),
                   (case_file({"model": {"name": "llama"}}), "no other takes one"),
                   (case_file({"model": resnet | {"block_s": 1}}), "no blocks for block_s"),
                   (case_file({"model": resnet, "scheme": "fsdp"}), "fsdp needs a model with blocks"),
                   (case_file({"model": resnet, "pp": 2, "micro": 2}), "cannot be cut into stages"),
                   (case_file({"model": {"lora_rank": 4}}), "lora_rank needs a transformers model"),
                   (case_file({"model": {"frozen": 0.5}, "scheme": "mpi"}), "need scheme ddp or hf-trainer"),
                   (case_file({"scheme": "recommender"}), "a recommender needs an mlp"))

    def test_options_of_another_scheme(self) -> None:
        self.check((case_file({"sampled": 1}), "sampled needs scheme federated"),
                   (case_file({"scheme": "federated", "sampled": 3}), "dp of at least sampled"),
                   (case_file({"scheme": "federated", "plan": [["train", 2], ["eval", 1]]}), "neither eval"),
                   (case_file({"graph": "ring"}), "a graph needs scheme gossip"),
                   (case_file({"scheme": "zero1", "powersgd_rank": 2}), "powersgd_rank needs scheme ddp"),
                   (case_file({"powersgd_rank": 2, "bucket_mib": 1}), "in one bucket"),
                   (case_file({"scheme": "mpi"}, network={"ipv6": True}), "mpi needs IPv4"))

    def test_impossible_faults(self) -> None:
        digits, sign = {"model": {"kind": "digits"}}, {"kind": "sign", "ranks": [0]}
        self.check((case_file({"fault": sign}), "need the digits model"),
                   (case_file({"model": {"batch_norm": True}}), "batch_norm needs the digits"),
                   (case_file(digits | {"scheme": "gossip"}), "the digits need scheme"),
                   (case_file(digits | {"fault": sign | {"ranks": []}}), "a fault needs ranks"),
                   (case_file(digits | {"fault": sign | {"ranks": [2]}}), "must be workers: from 0 to 1"),
                   (case_file(digits | {"fault": sign, "scheme": "parameter-server"}), "must be workers: from 1 to 2"),
                   (case_file(digits | {"fault": sign | {"first_step": 5}}), "first_step must be below 5"),
                   (case_file(digits | {"fault": sign | {"by": 2}}), "by needs kind scale or shift"),
                   (case_file(digits | {"fault": sign | {"kind": "shift"}, "scheme": "fsdp"}), "so not fsdp"),
                   (case_file(digits | {"aggregation": {"rule": "mean", "faulty": 0}, "scheme": "fsdp"}),
                    "aggregation needs"))

    def test_impossible_lookalikes(self) -> None:
        halo = {"kind": "halo", "hosts": 4, "every_s": 1, "mib": 1}
        self.check((case_file({}, lookalike=halo), "runs without jobs"),
                   (case_file({}, lookalike=halo | {"rows": 3}), "4 hosts do not fill 3 rows"),
                   (case_file({}, lookalike=halo | {"kind": "chain", "rows": 2}), "need kind halo"))


class Defended(unittest.TestCase):
    def test_a_chain_is_split_by_tool(self) -> None:
        case = casefile.parse(case_file({}, defense="fuse+constant:rate=1e+8+step-time:period=1s"))["mine"]
        self.assertEqual(case.deployment, {"torch": "fuse+step-time:period=1s", "shaper": "constant:rate=1e+8"})
        self.assertTrue(case.tunnelled)
        self.assertFalse(casefile.parse(case_file({}, defense="pace:rate=1Gbit"))["mine"].tunnelled)

    def test_no_part_of_a_defense_is_left_out(self) -> None:
        for data, cause in ((case_file({}, defense="fuse+jitter"), "'jitter' cannot be deployed"),
                            (case_file({}, defense=""), "'' cannot be deployed"),
                            (case_file({}, defense="pace:rate=1Gbit+slots"), "not both"),
                            (case_file({}, defense="fuse", slot_class=2), "needs slots"),
                            (case_file({"scheme": "gossip"}, defense="fuse"), "the hooks need scheme"),
                            (case_file({"tp": 2}, defense="fuse"), "with dp alone"),
                            (case_file({"gradients": "fp16"}, defense="fuse"), "another DDP hook"),
                            (case_file({}, defense="fuse", jobs=[JOB, JOB]), "one job")):
            with self.subTest(cause), self.assertRaisesRegex(Failure, cause):
                casefile.parse(data)
