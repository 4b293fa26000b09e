"""The bits of a whole run in `score`, against `leakage` on labelled runs."""
import collections
import itertools
import math
import random

from harness import CommandTest
from rings import write_ring

FACTORS = [2 ** (level / 2 - 1) for level in range(5)]
TAMARAW = "tamaraw:rate=800Mbit,round=10s"
LINK = "--link-rate", "10Gbit"


def flags(specs):
    return [word for spec in specs for word in ("-d", spec)]


class WholeRunTest(CommandTest):
    def job(self, name, steps, size=1.0, time=1.0, seed=0):
        return write_ring(self.tmp / name, 1e6 * size, 0.09 * time, steps, seed, "ab", 100e6 * size / time)

    def run_bits(self, job, specs, *more):
        answer = self.json("score", job, *LINK, *flags(specs), *more)
        return answer["prior"]["run_steps"], [row["run"] for row in answer["results"][1:]]

    def assert_agreement(self, specs, secrets, runs_in_a_cell):
        rng, lines = random.Random(1), ["capture,size,step_time"]
        for n, (_, size, time) in enumerate(itertools.product(range(runs_in_a_cell), FACTORS, FACTORS)):
            self.job(f"{n}.csv", 1000, size * rng.uniform(0.97, 1.03), time * rng.uniform(0.97, 1.03), n)
            lines.append(f"{n}.csv,s{size:.2f},t{time:.2f}")
        manifest = self.tmp / "manifest.csv"
        manifest.write_text("\n".join(lines) + "\n")
        _, scored = self.run_bits(self.job("short.csv", 20), specs, "--steps", 1000)
        for secret in secrets:
            measured = self.json("leakage", manifest, "--secret", secret, "--window", "run", "--brief", *LINK,
                                 "--permutations", 20, *flags(specs))["results"]
            for spec, ours, theirs in zip(specs, scored, measured, strict=True):
                with self.subTest(spec=spec, secret=secret):
                    self.assertAlmostEqual(ours[secret + "_bits"], theirs["bits"], delta=0.35)

    def test_they_agree_with_leakage_on_runs_of_1000_steps(self):
        specs = TAMARAW, "tamaraw:rate=800Mbit,round=300s", "pad+dummies:rate=80Mbit,size=2MB"
        self.assert_agreement(specs, ["size", "step_time"], 2)

    def test_they_agree_where_the_length_mixes_size_and_step_time(self):
        """`leakage` needs hundreds of runs to tell the two apart."""
        self.assert_agreement(["constant:rate=100Mbit"], ["size"], 12)

    def test_the_default_runs_find_what_the_length_tells(self):
        """The ring's defended step is its computing and its bytes over the rate, so the truth can be counted."""
        rng, counts = random.Random(0), collections.Counter()
        for _, size, time in itertools.product(range(1000), FACTORS, FACTORS):
            compute_s, link_bytes = 0.09 * time * rng.uniform(0.97, 1.03), 1e6 * size * rng.uniform(0.97, 1.03)
            counts[size, time, math.ceil(1000 * (compute_s + link_bytes * 1514 / 1456 / 12.5e6) / 4)] += 1 / 25000

        def entropy(*columns):
            shares = collections.Counter()
            for key, share in counts.items():
                shares[tuple(key[column] for column in columns)] += share
            return -sum(share * math.log2(share) for share in shares.values())

        _, (bits,) = self.run_bits(self.job("short.csv", 20), ["tamaraw:rate=100Mbit,round=4s"], "--steps", 1000)
        for column, secret in enumerate(("size_bits", "step_time_bits")):
            truth = entropy(column) + entropy(2) - entropy(column, 2)
            self.assertTrue(truth - 0.25 < bits[secret] < truth + 0.1, (secret, bits[secret], truth))

    def test_the_length_does_not_tell_a_size_that_hardly_changes_it(self):
        job = write_ring(self.tmp / "light.csv", 2e5, names="ab")
        _, (bits,) = self.run_bits(job, ["constant:rate=4Gbit"], "--steps", 1000)
        self.assertLess(bits["size_bits"], 0.1)
        self.assertGreater(bits["step_time_bits"], 2.2)

    def test_the_run_is_as_long_as_the_capture(self):
        steps, (short,) = self.run_bits(self.job("short.csv", 20), [TAMARAW])
        self.assertAlmostEqual(steps, 20, delta=1)
        self.assertLess(short["step_time_bits"], 0.05)  # every neighbour ends in the first round
        steps, (long,) = self.run_bits(self.job("long.csv", 1000), [TAMARAW])
        self.assertAlmostEqual(steps, 1000, delta=1)
        self.assertGreater(long["step_time_bits"], 2)

    def test_the_proven_cap_grows_with_the_run_and_stays_above_the_attackers(self):
        job = self.job("short.csv", 20)
        for steps, rounds in (20, 1), (100, 3), (1000, 21):  # the slowest neighbour takes 206 ms a step
            bare, shaped = self.json("score", job, *LINK, "-d", TAMARAW, "--steps", steps, "--runs", 25)["results"]
            self.assertIsNone(bare["cap"])
            self.assertEqual(shaped["cap"]["window_bits"], 0)
            self.assertAlmostEqual(2 ** shaped["cap"]["run_bits"], rounds, delta=0.01 + rounds // 20)
            self.assertLessEqual(shaped["run"]["step_time_bits"], shaped["cap"]["run_bits"] + 1e-6)

    def test_a_length_that_no_run_has_is_refused(self):
        job = self.job("short.csv", 20)
        for steps in 0, 1, 2_000_000_000:
            self.assertIn("steps", self.run_fabtap("score", job, "--steps", steps, code=2)[1])
