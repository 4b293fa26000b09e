"""`gradients`: who is named, and what the statistics and the rules come to."""
import math
import random
import statistics

from gradient_test import GradientTest
from tensors import Gloo, Roce, Server, gradients, norm, scaled

FAULTY = "10.0.1.11"


def noise(gradient, rng=random.Random(1)):
    return [rng.gauss(0, norm(gradient) / math.sqrt(len(gradient))) for _ in gradient]


def with_one(value):
    return lambda gradient: [*gradient[:77], value, *gradient[78:]]


def skewed(workers, strengths, steps=12, seed=5):
    """Each worker's data add a part of their own, which stays."""
    own = gradients(workers, steps=1, seed=seed, noise=100)[0]
    return [[[x + strength * y / 100 for x, y in zip(gradient, part)]
             for gradient, part, strength in zip(step, own, strengths)]
            for step in gradients(workers, steps=steps, seed=seed)]


class Verdicts(GradientTest):
    def test_each_fault_is_named_with_its_first_step(self):
        half_turned = lambda g: [x * (-1)**i for i, x in enumerate(g)]  # noqa: E731
        for fault, symptoms in ((scaled(3), "large"), (scaled(1e6), "large"), (scaled(0.1), "small"),
                                (scaled(0), "small"), (scaled(-1), "opposed"), (scaled(-3), "opposed"),
                                (half_turned, "divergent unrelated"), (noise, "divergent unrelated")):
            for job, first in (Gloo(5), 3), (Server(3), 3), (Roce(6), 0):
                steps = gradients(len(job.hosts), steps=8, fault=fault, first_step=first)
                with self.subTest(symptoms, job=type(job).__name__):
                    (host, (symptom, step)), = self.suspects(self.read(job.train(steps).records)).items()
                    self.assertEqual((host, step), (FAULTY, first))
                    self.assertIn(symptom, symptoms)

    def test_the_largest_minority(self):
        for workers, faulty in (5, (1, 2)), (7, (0, 3, 6)):
            job = Gloo(workers).train(gradients(workers, fault=scaled(-1), faulty=faulty))
            self.assertEqual(list(self.suspects(self.read(job.records))), [job.hosts[rank] for rank in faulty])

    def test_two_against_two_names_nobody(self):
        job = Gloo(4).train(gradients(fault=scaled(-1), faulty=(1, 2)))
        self.assertEqual(self.suspects(self.read(job.records)), {})

    def test_skewed_data_name_nobody(self):
        for strengths in [0, 0, 0, 3], [0, 0, 8], [2, 2, 2, 2], [1, 1, 1, 6, 6], [0.5, 3, 9]:
            with self.subTest(strengths):
                report = self.read(Gloo(len(strengths)).train(skewed(len(strengths), strengths)).records)
                self.assertEqual({worker["verdict"] for worker in report["workers"]}, {"consistent"})

    def test_the_evidence_says_where_a_wrong_direction_could_not_show(self):
        for strength, is_blind in (0, False), (3, True):
            worker = self.read(Gloo(4).train(skewed(4, [strength] * 4)).records)["workers"][0]
            self.assertEqual("12 of 12 steps the workers agree too little" in worker["evidence"], is_blind)

    def test_a_jump_shows_through_skewed_data(self):
        steps = skewed(4, [2, 1, 3, 2])
        for step in steps[6:]:
            step[1] = scaled(5)(step[1])
        self.assertEqual(self.suspects(self.read(Gloo(4).train(steps).records)), {FAULTY: ("large", 6)})

    def test_one_step_counts_only_if_it_is_enormous(self):
        for factor, named in (-8, {}), (1e4, {FAULTY: ("large", 2)}):
            steps = gradients()
            steps[2][1] = scaled(factor)(steps[2][1])
            self.assertEqual(self.suspects(self.read(Gloo(4).train(steps).records)), named)

    def test_a_huge_gradient_rounds_the_others_away_and_is_named_alone(self):
        report = self.read(Gloo(4, "bf16").train(gradients(fault=scaled(1e5), first_step=2)).records)
        self.assertEqual(self.suspects(report), {FAULTY: ("large", 2)})
        self.assertEqual([worker["norms"][3] is None for worker in report["workers"]], [True, False, True, True])
        self.assertIn("rounding", report["jobs"][0]["notes"][0])

    def test_nan_is_traced_to_the_worker_that_brought_it_in(self):
        for value, counts in (math.nan, "nans"), (-math.inf, "infinities"):
            for job in Gloo(4), Gloo(4, "fp16"), Roce(4), Server(4):
                steps = gradients(fault=with_one(value), first_step=3)
                steps[4:] = [[[math.nan] * 600] * 4] * 2
                report = self.read(job.train(steps).records)
                self.assertEqual(self.suspects(report), {FAULTY: ("nonfinite", 3)})
                self.assertEqual([worker[counts][3] for worker in report["workers"]], [0, 1, 0, 0])
                self.assertIsNone(report["workers"][1]["norms"][3])

    def test_nan_that_all_share_is_not_blamed_on_the_first_to_add_it(self):
        for job, count, doubted in (Gloo(4), 20, 1), (Gloo(8), 200, 3), (Roce(4), 20, 1):
            steps = gradients(len(job.hosts))
            for gradient in steps[4]:
                gradient[:count] = [math.nan] * count
            report = self.read(job.train(steps).records)
            self.assertEqual(self.suspects(report), {})
            self.assertEqual([worker["verdict"] for worker in report["workers"]].count("unjudged"), doubted)
        self.assertRegex(self.run_fabtap("gradients", self.write(job.records), "--fail-on", "suspect", code=5)[0],
                         r"Unjudged +10.0.1.13: in step 4 it handed in NaN")

    def test_an_overflow_under_a_scaled_loss_is_no_fault(self):
        steps = [[scaled(4096)(gradient) for gradient in step] for step in gradients(steps=8)]
        steps[2][1][5] = math.inf
        report = self.read(Gloo(4, "fp16").train(steps).records, "--dtype", "fp16")
        self.assertEqual((self.suspects(report), report["workers"][1]["infinities"][2]), ({}, 1))

    def test_two_workers_or_two_steps_are_not_judged(self):
        for workers, steps in (2, 6), (4, 2):
            report = self.read(Gloo(workers).train(gradients(workers, steps=steps, fault=scaled(-5))).records)
            self.assertEqual({worker["verdict"] for worker in report["workers"]}, {"unjudged"})


def cosine(a, b):
    return sum(x * y for x, y in zip(a, b)) / norm(a) / norm(b)


def mean(vectors, weights=None):
    weights = weights or [1] * len(vectors)
    return [sum(w * x for w, x in zip(weights, column)) / sum(weights) for column in zip(*vectors)]


class Statistics(GradientTest):
    def test_they_are_what_the_gradients_themselves_give(self):
        steps = gradients(7, steps=5, fault=scaled(-4), faulty=(1, 4))
        report, step = self.read(Gloo(7).train(steps, [400, 200]).records), steps[2]
        scores = [sum(sorted(math.dist(a, b)**2 for b in step)[1:4]) for a in step]
        by_score = [step[scores.index(score)] for score in sorted(scores)]
        geometric = mean(step)
        for _ in range(60):
            geometric = mean(step, [1 / math.dist(geometric, gradient) for gradient in step])
        results = {"mean": (0, mean(step)), "median": (3, [statistics.median(column) for column in zip(*step)]),
                   "trimmed-mean": (2, [sum(sorted(column)[2:5]) / 3 for column in zip(*step)]),
                   "krum": (2, by_score[0]), "multi-krum": (2, mean(by_score[:5])), "geometric-median": (3, geometric)}
        for worker, gradient, score in zip(report["workers"], step, scores):
            self.assert_near(worker["cosines"][2], cosine(gradient, results["median"][1]), 1e-4)
            self.assert_near(worker["krum_scores"][2], score, 1e-4)
        honest = mean([step[rank] for rank in (0, 2, 3, 5, 6)])
        self.assertEqual([rule["rule"] for rule in report["jobs"][0]["rules"]], list(results))
        for rule in report["jobs"][0]["rules"]:
            tolerated, result = results[rule["rule"]]
            self.assertEqual(rule["tolerates"], tolerated)
            self.assertAlmostEqual(rule["distances"][2], math.dist(result, honest) / norm(honest), 3)
            self.assertAlmostEqual(rule["cosines"][2], cosine(result, honest), 3)

    def test_the_text_names_the_suspect_and_gives_no_long_line(self):
        text = self.run_fabtap("gradients", self.write(Gloo(4).train(gradients(fault=scaled(-1))).records))[0]
        self.assertRegex(text, rf"Suspect +{FAULTY}: in 6 steps from step 0 on, it points against")
        self.assertLessEqual(max(map(len, text.splitlines())), 100)

    def test_audit_points_here_if_the_capture_has_payload(self):
        for job in Gloo(4, mss=9000), Roce(4, mtu=4096):
            records = job.train(gradients(size=16000, steps=1) * 10).records
            for snap, points in (None, True), (128, False):
                path = self.write([record._replace(data=record.data[:snap]) for record in records])
                finding, = (f for f in self.json("audit", path)["findings"] if f["id"] == "cleartext-collectives")
                self.assertEqual("fabtap gradients" in finding["remedy"], points)
