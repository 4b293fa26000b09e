"""The closed loop against the generator: a job on fast links, paced, must take as long as that job on slow links."""
from generated import SynthTest
from harness import ROOT

JOB = {"model": "gpt-2", "batch": 16, "gpu_flops": "50T", "steps": 10}
JOBS = {"DDP": {}, "DDP without overlap": {"overlap": False}, "ZeRO-1": {"scheme": "zero1"}, "FSDP": {"scheme": "fsdp"},
        "the longest pause in the backward pass": {"model": "resnet-50", "bucket": "200MB", "batch": 128, "nodes": 2},
        "a ring, message by message": {"model": "resnet-50", "batch": 128, "nodes": 3, "transport": "gloo",
                                       "detail": "message"},
        "parameter server": {"scheme": "parameter-server"}, "tensor": {"tp": 4}, "tensor and data": {"tp": 2},
        "GPipe": {"pp": 4, "micro_batches": 8, "schedule": "gpipe"},
        "pipeline and data": {"pp": 2, "micro_batches": 4, "algorithm": "ring", "protocol": "simple"},
        "experts": {"experts": 8, "experts_per_token": 2, "ep": 4},
        "input from storage, and a checkpoint": {"input": "1MB", "plan": "init, train 6, checkpoint, eval 2, train 6"}}


class Slowdown(SynthTest):
    def test_every_parallelism(self):
        for name, keys in JOBS.items():
            job = {key: value for key, value in (JOB | keys).items() if key != "steps" or "plan" not in keys}
            self.generate("fast.ftap", link_rate="400Gbit", **job)
            for rate in "50Gbit", "20Gbit":
                with self.subTest(name, rate=rate):
                    cost = self.json("defend", self.tmp / "fast.ftap", "-d", f"pace:rate={rate},burst=0")["cost"]
                    truth = self.generate("slow.ftap", link_rate=rate, **job)["period_s"]
                    self.assert_near(cost["period_after_s"], truth, 0.1 if "pp" in keys else 0.06)


class RecordedOverGloo(SynthTest):
    def cost(self, job, *options):
        capture = ROOT / "tests" / "fixtures" / "paced" / f"{job}-2000mbit.pcap.zst"
        return self.json("defend", capture, "-d", "pace:rate=16Mbit,burst=0", *options)["cost"]

    def test_fsdp_without_resharding_blocks(self):
        cost, blocking = self.cost("fsdpnr"), self.cost("fsdpnr", "--overlap", "none")
        self.assertEqual(cost["period_after_s"], blocking["period_after_s"])

    def test_zero_broadcasts_in_turn(self):
        """Two hosts each send the model's 2.58 MB at once, and then half of it one after the other."""
        self.assertGreater(self.cost("zero1")["period_after_s"], 2 * 2.58e6 * 8 / 16e6)

    def test_against_deployments(self):
        """The right values are those that each job logged behind the real defense."""
        for job, spec, logged_s in (("zero1", "pace:rate=50Mbit,burst=128KiB", 0.599), ("ddp2", "fuse", 0.221),
                                    ("ddp3", "pad-gradients:to=4MB+fuse+step-time:period=400ms", 0.401)):
            with self.subTest(job):
                capture = ROOT / "tests" / "fixtures" / "paced" / f"{job}-500mbit.pcap.zst"
                cost = self.json("defend", capture, "-d", spec, "--link-rate", "500Mbit")["cost"]
                self.assert_near(cost["period_after_s"], logged_s, 0.05)

    def test_a_notification_queues_behind_half_of_an_all_gather(self):
        capture = ROOT / "tests" / "fixtures" / "paced" / "fsdp-500mbit.pcap.zst"
        cost = self.json("defend", capture, "-d", "constant:rate=25Mbit,size=9014", "--link-rate", "500Mbit")["cost"]
        self.assert_near(cost["period_after_s"], 1.057, 0.05)  # as the job logged it behind the shaper
        cost = self.json("defend", capture, "-d", "none")["cost"]
        self.assertEqual((cost["slowdown"], cost["bandwidth_overhead"]), (0, 0))
        self.assertEqual(cost["duration_after_s"], cost["duration_before_s"])

    def test_data_waits_only_for_its_receivers_notifications(self):
        capture = ROOT / "tests" / "fixtures" / "paced" / "fsdp3-500mbit.pcap.zst"
        cost = self.json("defend", capture, "-d", "constant:rate=30Mbit,size=9014", "--link-rate", "500Mbit")["cost"]
        self.assert_near(cost["period_after_s"], 0.490, 0.08)  # as the job logged it behind the shaper

    def test_a_job_that_sends_in_its_forward_pass_blocks(self):
        """FSDP on ranks that share a core, which can pass for DDP or ZeRO. The steps were logged behind the shaper."""
        for job, logged_s in ("fsdp-like-ddp", 0.815), ("fsdp-like-zero", 0.654):
            capture = ROOT / "tests" / "fixtures" / "paced" / f"{job}-500mbit.pcap.zst"
            report = self.json("defend", capture, "-d", "constant:rate=50Mbit,size=9014", "--link-rate", "500Mbit")
            self.assert_near(report["cost"]["period_after_s"], logged_s, 0.15)

    def test_data_can_use_the_rest_of_a_slot(self):
        capture = ROOT / "tests" / "fixtures" / "paced" / "ddp2-buckets-500mbit.pcap.zst"
        spec = "slots:period=20ms,bytes=128KiB,classes=1,size=9014"
        cost = self.json("defend", capture, "-d", spec, "--link-rate", "500Mbit")["cost"]
        self.assert_near(cost["period_after_s"], 0.315, 0.1)  # as the job logged it behind the shaper
