"""Outputs of the commands that try defenses."""
from outputs import PIPELINE, OutputTest

LARGE = {"nodes": 24, "algorithm": "ring"}


class Defenses(OutputTest):
    def test_defend(self):
        self.check("defend", "--list")
        for path in self.odd_inputs():
            self.check("defend", path, "-d", "jitter")
        self.check("defend", PIPELINE, "-d", "netshaper", "--gpus", 4, "--gpu-hour-cost", 2)
        pair = self.file("pair.csv", b"start_s,end_s,src,dst,bytes\n1,2,a,b,9000000\n")
        self.check("defend", pair, "-d", "none", "--site", "a", "--site-rate", "10Mbit")
        for spec in "netshaper:window=10s", "tamaraw:rate=100Mbit":
            self.check("defend", PIPELINE, "-d", spec)
        self.check("defend", self.generate(), "-d", "compress", "--overlap", "none", "--link-rate", "1Gbit")
        self.check("defend", self.generate("large.ftap", **LARGE), "-d", "pad", "--sample-hosts", "always")
        self.assert_every_field_was_seen("defend")

    def test_deploy(self):
        for target in "tc", "shaper", "torch":
            self.check("deploy", "-d", "fuse+pace:rate=1Gbit+constant:rate=1Gbit", "--for", target)
        self.check("deploy", "-d", "tamaraw:rate=1Gbit")
        self.assert_every_field_was_seen("deploy")

    def test_leakage(self):
        models = ["resnet-18", "resnet-34"] * 4
        runs = [self.generate(f"{i}.ftap", model=model, seed=i, steps=4) for i, model in enumerate(models)]
        rows = [f"{run},{model}\n" for run, model in zip(runs, models)]
        manifest = self.file("runs.csv", "".join(["capture,model\n", *rows]).encode())
        quick = ("--secret", "model", "--permutations", 20)
        self.check("leakage", manifest, *quick, "-d", "none", "-d", "pad")
        self.check("leakage", manifest, *quick, "--brief", "--window", "1s", "--observer", "counters:0.1", "-d", "pad")
        for values in (range(8), [0] * 8):
            table = "".join(["model,x\n", *(f"{model},{x}\n" for model, x in zip(models, values))]).encode()
            self.check("leakage", "--features", self.file("a.csv", table), *quick)
            self.check("leakage", "--features", self.tmp / "a.csv", "--test", self.file("b.csv", table), *quick)
        table = "".join(["model,x\n", *(f"{1 + i // 4},{i + 0.5}\n" for i in range(20))]).encode()
        self.check("leakage", "--features", self.file("c.csv", table), *quick, "--numeric")
        self.check("leakage", "--features", self.tmp / "c.csv", *quick, "--monitored", 1)
        self.assert_every_field_was_seen("leakage")

    def test_score(self):
        job, quick = self.generate(), ("--runs", 25)
        self.check("score", job, *quick, "-d", "constant:rate=1Gbit", "--max-slowdown", "500%",
                   "--link-rate", "400Gbit", "--any-defense")
        self.check("score", self.generate("small.ftap", steps=4), *quick, "--max-overhead", "0%")
        self.check("score", PIPELINE, *quick, "-d", "compress", "-d", "pad", "--observer", "counters:100ms")
        self.run_fabtap("defend", job, "-d", "constant:rate=1Gbit", "-w", self.tmp / "after.ftap")
        self.check("score", job, "--defended", self.tmp / "after.ftap", "--defended", job)
        self.check("score", self.generate("large.ftap", **LARGE), *quick, "-d", "pad", "--sample-hosts", "always")
        self.assert_every_field_was_seen("score")
