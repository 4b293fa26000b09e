"""A SPEC means the same to the hooks as to `fabtap defend`."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from fabtap_torch.spec import Spec, parse

ROOT = Path(__file__).resolve().parents[2]
FABTAP = os.environ.get("FABTAP", ROOT / "build" / "fabtap")
GOOD = {
    "none": Spec(),
    "pad-gradients+compress+sync": Spec(pad_to="pow2", ratio=4, every=4),
    "pad-gradients:to=padme": Spec(pad_to="padme"),
    " pad-gradients : to = 1.5 MiB + fuse": Spec(pad_to=1.5 * 2**20, fuse=True),
    "pad-gradients:to=1e+7+step-time:period=500MS": Spec(pad_to=1e7, period_s=0.5),
    "step-time:period=2": Spec(period_s=2),
    "compress:ratio=.01k+sync:every=2.0": Spec(ratio=10, every=2),
}
BAD = {"": "no defense", "fuse+": "no defense", "fuze": "no defense", "fuse:": "no parameter", "sync:evry=2": "every",
       "step-time": "needs period", "sync:every": "write every=", "sync:every=2,every=3": "once",
       "sync:every=2.5": "whole", "compress:ratio=0.5": "from 1", "compress:ratio=nan": "from 1",
       "step-time:period=-1s": "from 1us", "step-time:period=1MB": "from 1us", "pad-gradients:to=pow3": "pow2"}


class Specs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.trace = f"{folder.name}/job.ftap"
        subprocess.run([FABTAP, "reduce", ROOT / "datasets/real/ddp4-phases.pcap.zst", "-q", "-o", cls.trace],
                       stdout=subprocess.DEVNULL, check=True)

    def defend(self, text):
        return subprocess.run([FABTAP, "defend", self.trace, "-d", text, "--json", "-q"], capture_output=True)

    def test_both_take_the_same_text_and_defaults(self):
        for text, expected in GOOD.items():
            spelled_out = json.loads(self.defend(text).stdout)["defense"]
            self.assertEqual((parse(text), parse(spelled_out)), (expected, expected))

    def test_both_refuse_the_same_text(self):
        for text, cause in BAD.items():
            self.assertEqual(self.defend(text).returncode, 2, text)
            with self.assertRaisesRegex(ValueError, cause):
                parse(text)

    def test_the_hooks_refuse_a_repeated_defense(self):
        with self.assertRaisesRegex(ValueError, "twice"):
            parse("compress+compress")

    def test_rounding(self):
        for pad_to, size, padded in ((None, 1001, 1001), ("pow2", 1024, 1024), ("pow2", 1025, 2048),
                                     ("padme", 1025, 1088), ("padme", 1_000_000, 1_015_808), (400.0, 1001, 1200)):
            self.assertEqual(Spec(pad_to).padded(size), padded)
