"""`fabtap synth`: descriptions, files, timing and the truth."""
import ipaddress
import json
import os
import resource
import subprocess
import unittest

from generated import PARAMETERS, SMALL, SynthTest, by_link, total
from harness import FABTAP, ROOT


class Descriptions(SynthTest):
    def test_every_preset_runs(self):
        presets = self.json("synth", "--list")["presets"]
        self.assertEqual(presets, {f.stem: json.loads(f.read_text()) for f in (ROOT / "datasets/presets").iterdir()})
        for name in presets:
            with self.subTest(name):
                truth = self.json("synth", "--preset", name, "--steps", 1, "-o", os.devnull, "--format", "ftap")
                self.assertEqual(len(truth["jobs"][0]["steps"]), 1)

    def test_the_seed_decides_everything(self):
        def made(seed):
            self.run_fabtap("synth", "--preset", "noisy-fabric", "--seed", seed, "-o", self.tmp / "a.ftap")
            return (self.tmp / "a.ftap").read_bytes(), (self.tmp / "a.truth.json").read_bytes()
        self.assertEqual(made(1), made(1))
        self.assertNotEqual(made(1)[0], made(2)[0])

    def test_the_truth_holds_what_made_it(self):
        self.run_fabtap("synth", "--preset", "noisy-fabric", "--steps", 3, "-s", "jitter=9%", "-o", self.tmp / "a.csv")
        self.generate("b.csv", **json.loads((self.tmp / "a.truth.json").read_text())["description"])
        self.assertEqual((self.tmp / "a.csv").read_text(), (self.tmp / "b.csv").read_text())

    def test_however_the_file_was_saved(self):
        text = json.dumps(SMALL | {"about": "naïve"}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
        tables = {self.run_fabtap("synth", "-", "-o", "-", "--format", "csv", stdin=text.encode(encoding))[0]
                  for encoding in ("utf-8", "utf-8-sig", "utf-16")}
        self.assertEqual(len(tables), 1)
        for encoding in "utf-16-be", "cp1252":
            self.assertIn("neither UTF-8, nor UTF-16 with a byte-order mark", self.run_fabtap(
                "synth", "-", "-o", "-", "--format", "csv", stdin=text.encode(encoding), code=1)[1])

    def test_impossible_descriptions(self):
        for keys, cause in [
            ({"node": 4}, "no key 'node'"), ({"nodes": 1}, "from 2 to"), ({"nodes": 2.5}, "whole number"),
            ({"nodes": [2]}, "single value"), ({"link_rate": "fast"}, "link_rate: 'fast'"),
            ({"scheme": "zero9"}, "ddp|zero1"), ({"model": "gpt-9"}, "no model 'gpt-9'"),
            ({"tp": 3}, "does not divide the job's 4 GPUs"), ({"nodes": 5, "tp": 5}, "12 attention heads"),
            ({"nodes": 16, "pp": 16}, "12 layers are too few"), ({"ep": 2}, "needs a model with experts"),
            ({"model": "resnet-50", "pp": 2}, "not a language model"), ({"scheme": "diloco"}, "2 sites"),
            ({"pp": 4, "schedule": "interleaved", "micro_batches": 6}, "multiple"), ({"rails": 2}, "gpus_per_node"),
            ({"scheme": "hsdp"}, "needs a shard"), ({"plan": "train 2, nap"}, "'nap'"), ({"plan": "train"}, "a count"),
            ({"plan": "serve 3"}, "one replica"), ({"plan": "train 2", "steps": 2}, "not both"),
            ({"jobs": []}, "list of 1 to"), ({"jobs": [{}, {"seed": 2}]}, "job 2: seed belongs outside"),
            ({"view_node": 4}, "below the first job's 4"), ({"plan": "idle 1e12"}, "70 years"),
            ({"transport": "gloo", "algorithm": "tree"}, "Gloo has no"),
            ({"transport": "gloo", "protocol": "ll"}, "Gloo has no"), ({"no_sync": True}, "fsdp or hsdp"),
            ({"algorithm": "pat", "protocol": "ll128"}, "simple or auto"), ({"overlap_gather": True}, "zero1"),
        ]:
            with self.subTest(keys):
                text = json.dumps(keys).encode()
                err = self.run_fabtap("synth", "-", "-o", self.tmp / "a.ftap", stdin=text, code=2)[1]
                self.assertIn(cause, err)
                self.assertEqual(list(self.tmp.iterdir()), [])

    def test_files_that_are_no_description(self):
        for content, cause in [(b"", "empty"), (b'{"nodes": 4,', "line 1"), (b"[]", "one JSON object"),
                               (b'{"tp": 1, "tp": 2}', "duplicate"), (b" " * 2**21, "at most 1 MiB")]:
            (self.tmp / "job.json").write_bytes(content)
            self.assertIn(cause, self.run_fabtap("synth", self.tmp / "job.json", "-o", self.tmp / "a.csv", code=1)[1])

    def test_a_step_past_the_limit(self):
        args = "--model llama-405b --nodes 1024 -s detail=message".split()
        self.assertIn("by collective", self.run_fabtap("synth", *args, "-o", self.tmp / "a.ftap", code=1)[1])


class Files(SynthTest):
    def test_a_failed_write_keeps_the_old_files(self):
        self.generate("a.csv", **SMALL, steps=1)
        before = {path: path.read_bytes() for path in self.tmp.iterdir()}
        done = subprocess.run([FABTAP, "synth", "-o", self.tmp / "a.csv"], capture_output=True, text=True,
                              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)))
        self.assertEqual(done.returncode, 1)
        self.assertIn("too large", done.stderr)
        self.assertEqual({path: path.read_bytes() for path in self.tmp.iterdir()}, before)

    def test_a_replaced_file_keeps_its_link_and_mode(self):
        real = self.tmp / "real"
        real.touch(0o600)
        (self.tmp / "a.csv").symlink_to(real)
        self.generate("a.csv", **SMALL)
        self.assertEqual((real.read_text()[:7], real.stat().st_mode & 0o777), ("start_s", 0o600))

    def test_bad_destinations(self):
        job = self.tmp / "a.truth.json"
        job.write_text("{}")
        self.assertIn("different files", self.run_fabtap("synth", job, "-o", self.tmp / "a.csv", code=2)[1])
        self.assertIn("--format", self.run_fabtap("synth", "-o", self.tmp / "a.bin", code=2)[1])
        self.assertIn("No such file", self.run_fabtap("synth", "-o", self.tmp / "no" / "a.csv", code=1)[1])
        self.assertEqual(job.read_text(), "{}")


class Behaviour(SynthTest):
    def generate(self, name, **keys):
        """On a ring with no flags, where the bytes of each link are plain."""
        return super().generate(name, **{"algorithm": "ring", "protocol": "simple"} | keys)

    def period(self, **keys):
        return self.generate("a.csv", **SMALL | {"jitter": 0, "steps": 6} | keys)["period_s"]

    def test_a_step_is_compute_plus_bytes_over_rate(self):
        compute, wire = self.period(link_rate="100Tbit"), 1.5 * PARAMETERS * 4 * 8 / 1e8 * (4096 + 58 + 24) / 4096
        for detail in ("collective", "message"):
            self.assert_near(self.period(link_rate="100Mbit", overlap=False, detail=detail) - compute, wire, 0.02)
            self.assertLess(self.period(link_rate="100Mbit", bucket="50kB", detail=detail) - compute, 0.7 * wire)

    def test_faults_and_distance_cost_time(self):
        slow = {"link_rate": "100Mbit", "overlap": False, "latency": "1ms", "gpu_flops": "10G"}
        for fault in ({"loss": "3%"}, {"congestion_every": "1s", "congestion_lasts": "1s"},
                      {"sites": 2, "wan_rate": "50Mbit"}, {"straggler": "50%"}, {"drift": "100%"}):
            for detail in ("collective", "message"):
                with self.subTest(detail=detail, **fault):
                    before = self.period(**slow, detail=detail)
                    self.assertGreater(self.period(**slow | fault, detail=detail), 1.05 * before)

    def test_a_straggler_holds_up_both_its_links(self):
        for detail in ("collective", "message"):
            links = self.second_step(**SMALL, nodes=6, straggler=1, straggler_node=2, detail=detail)
            late = sorted(links, key=lambda link: links[link][0].start)[-2:]
            self.assertEqual(set(late), {(1, 2), (2, 3)})
            self.assertEqual(self.job["straggler"], self.job["hosts"][2])

    def test_phases_hold_their_traffic(self):
        rows = self.table(**SMALL, plan="init, train 3, eval 4, checkpoint, restart 2s, train 2")
        phases = self.job["phases"]
        self.assertEqual([p["phase"] for p in phases], "init train eval checkpoint idle init train".split())
        step, start = 6 * 4 * PARAMETERS, 3 * 4 * PARAMETERS
        for phase, size in zip(phases, (start, 3 * step, 0, 14 * PARAMETERS, 0, start + 14 * PARAMETERS, 2 * step)):
            inside = [row for row in rows if phase["start"] - 1e-6 <= row.start < phase["end"] - 1e-6]
            self.assertAlmostEqual(total(inside), size, delta=200)
        self.assertEqual(len(self.job["steps"]), 5)

    def test_vantage_points(self):
        job = SMALL | {"gpus_per_node": 4, "rails": 4, "plan": "train 1", "scalars": 0}
        everything = self.table(**job)
        self.assert_near(total(self.table(**job, view="rail", view_rail=2)), total(everything) / 4, 0.001)
        seen = self.table(**job, view="host", view_node=1, view_rail=3)
        self.assertEqual(by_link(seen).keys(), {(0, 1), (1, 2)})
        self.assertLess(set(seen), set(everything))
        self.assertEqual(self.truth["view"], "one host: " + self.job["nodes"][1][3])

    def test_several_jobs_and_background_come_in_order_of_time(self):
        rows = self.table(**SMALL, jobs=[{}, {"pp": 2, "nodes": 2, "start": 1}], background_hosts=3, backup_every=1)
        self.assertEqual([row.start for row in rows], sorted(row.start for row in rows))
        others = {row.src for row in rows} - set(range(4)) - set(self.truth["jobs"][1]["hosts"])
        self.assertEqual(len(others), 3)
        self.assertIn(self.truth["storage"], {row.dst for row in rows})

    def test_serving_sends_prompts_and_then_single_tokens(self):
        sizes = [row.bytes for row in by_link(self.table(**SMALL, nodes=2, pp=2, plan="serve 10"))[0, 1]]
        self.assertEqual((self.job["workload"], self.job["period_s"]), ("inference", None))
        self.assertGreater(sizes.count(2 * 64 * 2), 50)
        self.assertGreater(len(set(sizes)), 5)

    def test_analyze_finds_the_size_of_llama_7b(self):
        self.generate("a.ftap", model="llama-7b", nodes=16)
        job, = self.json("analyze", self.tmp / "a.ftap", "--dtype", "fp32")["jobs"]
        self.assert_near(job["model"]["parameters"], 6738415616, 0.02)

    def test_addresses_say_nothing_about_the_ring(self):
        hosts = [ipaddress.ip_address(host) for host in self.generate("a.ftap", nodes=1000, steps=1)["hosts"]]
        self.assertEqual(len(set(hosts)), 1000)
        self.assertAlmostEqual(sum(a < b for a, b in zip(hosts, hosts[1:])), 500, delta=50)


if __name__ == "__main__":
    unittest.main()
