"""How coarse the polling of port counters must be, in `score` and `leakage`."""
import random

from harness import CommandTest
from rings import write_ring


class Polling(CommandTest):
    def polling(self, job):
        answer = self.json("score", job, "-d", "none", "--runs", 25)["polling"]
        return answer["hidden_from_s"], {poll["interval_s"]: poll for poll in answer["intervals"]}

    def test_exact_counters_show_equal_steps_however_slowly_they_are_polled(self):
        job = write_ring(self.tmp / "ring.csv", compute_s=0.41)
        hidden_from, polls = self.polling(job)
        self.assertIsNone(hidden_from)
        self.assertEqual({poll["steps"] for poll in polls.values()}, {"recovered"})
        self.assertIn("rhythm", polls[0.1]["attacker"])
        self.assertIn("multiples", polls[300]["attacker"])
        self.assertIn("show the steps even if polled", self.run_fabtap("score", job, "-d", "none", "--runs", 25)[0])

    def test_steps_whose_bytes_vary_are_hidden_once_a_poll_holds_enough_of_them(self):
        """The bytes of n steps stray by 2% of a step times the root of n, which blurs the multiples from about 200."""
        rng, lines = random.Random(0), ["start_s,end_s,src,dst,bytes"]
        for step in range(60):
            start, size = 0.13 * step + rng.uniform(0, 0.01), rng.gauss(2e6, 4e4)
            lines += [f"{start:.6f},{start + 0.02:.6f},{a},{b},{size:.0f}" for a, b in ("ab", "bc", "ca")]
        (job := self.tmp / "uneven.csv").write_text("\n".join(lines) + "\n")
        hidden_from, polls = self.polling(job)
        self.assertIn(hidden_from, (15, 30, 60))
        self.assertEqual(polls[0.01]["steps"], "recovered")

    def test_polls_that_are_a_little_too_slow_show_an_alias(self):
        """The job hardly pauses, so few polls see a whole number of steps."""
        rng, now, lines = random.Random(0), 0, ["start_s,end_s,src,dst,bytes"]
        for _ in range(60):
            length, size = 0.7 * rng.uniform(0.99, 1.01), rng.gauss(2e7, 1e6)
            lines += [f"{now:.6f},{now + 0.8 * length:.6f},{a},{b},{size:.0f}" for a, b in ("ab", "bc", "ca")]
            now += length
        (job := self.tmp / "busy.csv").write_text("\n".join(lines) + "\n")
        poll = self.polling(job)[1][1]
        self.assertEqual((poll["steps"], poll["attacker"]), ("blurred", "an alias of the rhythm"))

    def manifest(self, job):
        for run in range(24):
            job(self.tmp / f"{run}.csv", run % 2, run)
        (manifest := self.tmp / "runs.csv").write_text("capture,s\n" + "".join(f"{i}.csv,{i % 2}\n" for i in range(24)))
        return "leakage", manifest, "--secret", "s", "--permutations", 20, "--window", "1s", "--observer"

    def test_a_port_does_not_show_its_peers(self):
        """Every port sends and receives the same bytes, in one ring of four or in two rings of two."""
        def job(path, split, seed):
            text = write_ring(path, names="abcd", seed=seed).read_text()
            path.write_text(text.replace("b,c", "b,a").replace("d,a", "d,c") if split else text)
        args = self.manifest(job)
        pairs, ports = (self.json(*args, who, "--brief") for who in ("counters:10ms", "ports:10ms"))
        self.assertEqual(ports["observer"], "ports")
        self.assertGreater(pairs["results"][0]["bits"], 0.8)
        self.assertEqual(ports["results"][0]["bits_low"], 0)

    def test_leakage_names_the_interval_from_which_it_finds_nothing(self):
        """Both kinds of job have the same mean rate, and one takes steps that are twice as long."""
        def job(path, slow, seed):
            factor = (1 + slow) * random.Random(seed).uniform(0.9, 1.1)
            write_ring(path, 2e5 * factor, 0.008 * factor, 300 // (1 + slow), seed)
        args = self.manifest(job)
        result = self.json(*args, "ports:1ms")["results"][0]
        self.assertGreater(result["bits_low"], 0)
        self.assertIn(result["no_leak_from_interval_s"], (0.1, 1))
        self.assertIn("no leak is established at polls every", self.run_fabtap(*args, "ports:1ms")[0])
        self.assertIn("ports:1s", self.run_fabtap(*args, "ports", code=2)[1])
