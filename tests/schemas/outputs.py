"""The base of the tests that hold a command's real output to its schema."""
import json

import conformance
import wire
from harness import ROOT, CommandTest

REAL, FIXTURES = ROOT / "datasets" / "real", ROOT / "tests" / "fixtures" / "inputs"
PIPELINE = REAL / "pp4-1f1b.pcap.zst"
SMALL_JOB = dict(model="resnet-18", nodes=3, link_rate="1Gbit", gpu_flops="100G", steps=12)
STRAGGLING = dict(model="gpt-2", nodes=4, link_rate="200Gbit", gpu_flops="1T", straggler="50%", straggler_node=2,
                  straggler_from=20, straggler_steps=10, steps=40)


class OutputTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.seen = set()

    def hold(self, command, *documents):
        for document in documents:
            self.assertEqual(conformance.faults(command, document, self.seen), [])

    def check(self, command, *args, **how):
        out = self.run_fabtap(command, *args, "--json", **how)[0]
        documents = [json.loads(text) for text in (out.splitlines() if command == "watch" else [out])]
        with self.subTest(args):
            self.hold(command, *documents)
        return documents[-1]

    def assert_every_field_was_seen(self, command):
        """So that the schema describes no field that does not exist, and none that no test has validated.

        Any estimate may come with a reason, though some are never unknown.
        """
        unseen = [path for path, field in conformance.fields(conformance.load(f"{command}.schema.json"))
                  if id(field) not in self.seen]
        self.assertEqual([path for path in unseen if not path.endswith("_reason")], [])

    def file(self, name, content):
        (self.tmp / name).write_bytes(content)
        return self.tmp / name

    def generate(self, name="job.ftap", **keys):
        settings = (f"--set={key}={value}" for key, value in {**SMALL_JOB, **keys}.items())
        self.run_fabtap("synth", "-o", self.tmp / name, *settings)
        return self.tmp / name

    def odd_inputs(self):
        """With no job: a capture of no packets, of other traffic, and each kind of table."""
        return [self.file("empty.pcap", wire.pcap([])), FIXTURES / "traffic.pcap", FIXTURES / "transfers.csv",
                FIXTURES / "counters.csv", self.file("instant.csv", b"start_s,end_s,src,dst,bytes\n1,1,a,b,9000000\n")]
