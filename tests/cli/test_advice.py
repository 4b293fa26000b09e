"""What `fabtap score` recommends: for which observer, on which links, and with which parameters."""
import re

from harness import CommandTest
from rings import write_ring

BUDGET = "--max-slowdown", "40%", "--runs", 25


class Advice(CommandTest):
    def setUp(self):
        super().setUp()
        self.ring = write_ring(self.tmp / "ring.csv", steps=12)  # 160 Mbit/s on each link, in bursts of 800 Mbit/s

    def test_a_rate_that_the_trace_does_not_show_needs_the_users_word(self):
        args = "score", self.ring, "-d", "constant:rate=2Gbit", *BUDGET
        self.assertIn("give --link-rate", self.json(*args)["recommended_reason"])
        self.assertIsNone(self.json(*args, "--link-rate", "1Gbit")["recommended"])
        self.assertEqual(self.json(*args, "--link-rate", "2Gbit")["recommended"]["defense"], "constant:rate=2Gbit")

    def test_only_what_can_be_deployed_is_recommended(self):
        args = "score", self.ring, "-d", "tunnel+constant:rate=400Mbit", *BUDGET, "--link-rate", "1Gbit"
        answer = self.json(*args)
        self.assertIsNone(answer["recommended"])
        self.assertEqual(answer["results"][1]["deployable_reason"], "tunnel: fabtap only simulates it")
        self.assertIn("give --any-defense", answer["alternatives"][0]["advice"])
        self.assertEqual(self.json(*args, "--any-defense")["recommended"]["defense"], args[3])

    def test_a_shaper_serves_rdma_only_at_a_gateway(self):
        def score(transport, *more):
            job = self.tmp / f"{transport}.ftap"
            self.run_fabtap("synth", "--model", "resnet-18", "--nodes", 2, "--steps", 8, "-s", "link_rate=1Gbit",
                            "-s", f"transport={transport}", "-o", job)
            return self.json("score", job, "-d", "constant:rate=1Gbit", "-d", "fuse", "-d", "pace:rate=1Gbit",
                             "--link-rate", "1Gbit", *BUDGET, *more)
        tcp, rdma = score("gloo"), score("roce")
        self.assertEqual([row["deploy"] for row in rdma["results"][1:]],
                         [{"tcp": ["shaper"], "rdma": ["gateway"]}, {"tcp": ["torch"], "rdma": ["torch"]},
                          {"tcp": ["tc"], "rdma": []}])
        self.assertEqual([row["deployable"] for row in tcp["results"][1:]], [True, True, True])
        self.assertEqual([row["deployable"] for row in rdma["results"][1:]], [False, True, False])
        self.assertEqual((tcp["recommended"]["defense"], rdma["recommended"]), ("constant:rate=1Gbit", None))
        self.assertIn("bypasses a host's shaper", rdma["alternatives"][0]["advice"])
        host = self.json("analyze", self.tmp / "roce.ftap")["jobs"][0]["hosts"][0]
        sites = score("roce", "--site", host, "--site-rate", "1Gbit")["recommended"]
        self.assertIn("only the traffic between sites", " ".join(sites["notes"]))

    def test_what_shows_receivers_is_only_offered_against_a_weaker_observer(self):
        with self.ring.open("a") as table:
            table.write("0.1,0.1001,a,c,1000\n0.1,0.1001,b,a,1000\n0.1,0.1001,c,b,1000\n")
        args = "score", self.ring, "-d", "constant:rate=400Mbit,per=host", *BUDGET, "--link-rate", "1Gbit"
        offer = "observer of senders alone, who sees no receivers, constant:rate=400Mbit,per=host"
        alone = self.json(*args)
        self.assertIsNone(alone["recommended"])
        weaker = alone["alternatives"][-1]
        self.assertEqual((weaker["defense"], weaker["observer"]), ("constant:rate=400Mbit,per=host", "senders"))
        self.assertIn(offer, " ".join(self.run_fabtap(*args)[0].split()))
        self.assertEqual(alone["results"][1]["period"], "recovered")
        both = self.json(*args, "-d", "constant:rate=400Mbit")
        self.assertEqual(both["recommended"]["defense"], "constant:rate=400Mbit")
        self.assertEqual(both["alternatives"], [weaker])

    def test_the_links_are_filled_where_no_rung_fits(self):
        """Two tunnels share a port. The rung of 200 Mbit/s slows the job too much, and that of 400 does not fit."""
        ring = write_ring(self.tmp / "both.csv", steps=12, rate=90e6)
        with ring.open("a") as table:
            table.write("0.1,0.1001,a,c,1000\n")
        best = self.json("score", ring, "--max-slowdown", "35%", "--runs", 25, "--link-rate", "750Mbit")["recommended"]
        self.assertRegex(best["defense"], "rate=370Mbit")
        self.assertEqual((best["needed_bits_per_s"], best["carried"]), (740e6, True))

    def test_without_advice_it_names_the_options_that_give_some(self):
        args = "score", self.ring, "--runs", 25, "--max-slowdown", "1%"
        answer = self.json(*args)
        self.assertIsNone(answer["recommended"])
        self.assertEqual([(a["carried"], a["within_budget"]) for a in answer["alternatives"]],
                         [(False, True), (True, False)])
        for alternative in answer["alternatives"]:
            options = alternative["advice"].rsplit(" give ", 1)[1].split()
            self.assertIsNotNone(self.json(*args, *options)["recommended"], options)

    def test_a_round_is_charged_only_to_the_observer_that_sees_the_end(self):
        answer = self.json("score", self.ring, "--max-slowdown", "10%", "--runs", 25, "--link-rate", "10Gbit")
        best = answer["recommended"]
        self.assertRegex(best["defense"], "^tamaraw")
        self.assertGreater(best["choice"]["step_time_bits"], 1)
        self.assertLess(best["run"]["step_time_bits"], 0.1)

    def test_parameters_are_rungs_of_the_ladder_and_their_choice_is_charged(self):
        near = write_ring(self.tmp / "near.csv", 2.1e6, 0.083, steps=12)
        first, second = (self.json("score", ring, *BUDGET, "--max-overhead", "200%") for ring in (self.ring, near))
        self.assertEqual(first["recommended"]["defense"], second["recommended"]["defense"])
        numbers = re.findall(r"=(\d+)(?:[kMG]?(?:bit|B)|[um]?s)\b", " ".join(r["defense"] for r in first["results"]))
        self.assertGreater(len(numbers), 12)
        self.assertLessEqual({number.rstrip("0") for number in numbers}, {"1", "2", "4"})
        charge = re.search(r"tell (\S+) bits of size and (\S+) of step time", " ".join(first["recommended"]["notes"]))
        self.assertTrue(all(0.2 < float(bits) < 1 for bits in charge.groups()), charge[0])
        self.assertEqual(charge.groups(), tuple(f"{bits:.2f}" for bits in first["recommended"]["choice"].values()))

    def test_one_spec_fits_every_job_of_the_input(self):
        """The lighter job takes short steps, so the rate that would do for the heavier one slows it too much."""
        quick = write_ring(self.tmp / "quick.csv", 1e6, 0.006, steps=12, names="xyz")
        args = "score", self.ring, quick, *BUDGET, "--link-rate", "2Gbit"
        shared, own = (self.json(*args, *more)["recommended"] for more in ([], ["--job", 1]))
        self.assertIn("fits all 2 jobs", " ".join(shared["notes"]))
        slowdowns = [self.json("defend", self.ring, quick, "--job", 2, "--link-rate", "2Gbit", "-d",
                               best["defense"])["cost"]["slowdown"] for best in (shared, own)]
        self.assertTrue(slowdowns[0] <= 0.4 < slowdowns[1], slowdowns)

    def test_it_fits_the_jobs_of_other_captures(self):
        large = write_ring(self.tmp / "large.csv", 8e6, steps=12)
        slow, fast = "tamaraw:rate=400Mbit,round=10s", "tamaraw:rate=1Gbit,round=10s"  # they leak alike
        args = "score", self.ring, "-d", slow, "-d", fast, "--link-rate", "1Gbit", "--max-overhead", "5500%"
        picks = [self.json(*args, *BUDGET, *more)["recommended"]["defense"] for more in ([], ["--with", large])]
        self.assertEqual(picks, [slow, fast])
        large.write_text("start_s,end_s,src,dst,bytes\n1,2,a,b,9000\n")
        self.assertIn("no job with training steps", self.run_fabtap(*args, *BUDGET, "--with", large, code=1)[1])
        self.assertIn("needs --max-slowdown", self.run_fabtap(*args[:-2], "--with", large, code=2)[1])

    def test_it_fits_the_link_between_sites(self):
        args = "score", self.ring, "-d", "constant:rate=600Mbit", *BUDGET, "--site", "a", "--site-rate"
        self.assertIsNotNone(self.json(*args, "600Mbit")["recommended"])
        self.assertIsNone(self.json(*args, "500Mbit")["recommended"])
