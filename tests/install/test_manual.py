"""--help, and the man pages as a reader sees them."""
import gzip
import os
import pathlib
import re
import shlex
import subprocess

import profiles
import usage
from harness import FABTAP, CommandTest

PAGES = pathlib.Path(FABTAP).parent / "manual" / "man1"


class Manual(CommandTest):
    def render(self, name):
        done = subprocess.run(["groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=300n", PAGES / f"{name}.1"],
                              capture_output=True, encoding="utf-8")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def test_there_is_a_page_for_each_command_and_no_other(self):
        self.assertIn("analyze", usage.commands())
        self.assertEqual({page.stem for page in PAGES.iterdir()},
                         {"fabtap", "fabtap-shaper", *(f"fabtap-{command}" for command in usage.commands())})
        page = self.render("fabtap")
        for command in usage.commands():
            self.assertIn(f"fabtap-{command}(1)", page)

    def test_a_page_has_the_options_examples_and_exit_codes_of_the_help(self):
        for command in usage.commands():
            with self.subTest(command):
                page = self.render(f"fabtap-{command}")
                sections = dict(re.findall(r"^([A-Z][A-Z ]+)\n((?: .*\n|\n)+)", page, re.M))
                self.assertEqual(re.findall(r"^ {5,7}(?:-\w, )?(--[\w-]+)", sections["OPTIONS"], re.M),
                                 usage.options(command))
                self.assertEqual(re.findall(r"^ +(\d) ", sections["EXIT STATUS"], re.M),
                                 re.findall(r"\d", usage.help_text(command).partition("Exit codes:")[2]))
                for line in usage.examples(command):
                    self.assertIn(line, sections["EXAMPLES"])

    def test_the_shapers_page_has_the_options_of_its_help(self):
        shown = subprocess.run([f"{FABTAP}-shaper", "--help"], capture_output=True, text=True, check=True).stdout
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", shown, re.M)
        self.assertIn("--peer", options)
        page = self.render("fabtap-shaper").partition("\nOPTIONS\n")[2]
        self.assertEqual(re.findall(r"^ {5,7}(?:-\w, )?(--[\w-]+)", page, re.M), options)

    def test_exit_codes_are_those_that_a_command_can_give(self):
        self.assertTrue(usage.help_text("synth").endswith("Exit codes: 0 done, 1 failed, 2 usage.\n"))
        self.assertIn("4 --fail-on matched", usage.help_text("audit"))
        self.assertNotIn("--fail-on", usage.help_text("analyze"))

    def test_pages_list_what_is_built_in(self):
        page = self.render("fabtap-defend")
        for defense in self.json("defend", "--list")["defenses"]:
            self.assertIn(defense["summary"], page)
        page, built_in = self.render("fabtap-synth"), self.json("synth", "--list")
        for name in [*built_in["presets"], *built_in["keys"]]:
            self.assertRegex(page, rf"\n +{re.escape(name)}\b")

    def test_no_option_is_listed_twice(self):
        for command in usage.commands():
            names = usage.options(command) + re.findall(r"^  (-\w),", usage.help_text(command), re.M)
            self.assertEqual(len(names), len(set(names)), command)

    def test_help_takes_a_command(self):
        self.assertEqual(self.run_fabtap("help", "score")[0], usage.help_text("score"))
        self.assertIn("there is no command 'scores'", self.run_fabtap("help", "scores", code=2)[1])

    def test_a_forgotten_command_is_explained(self):
        self.assertIn("as in 'fabtap analyze ", self.run_fabtap(self.tmp, code=2)[1])
        self.assertIn("a command must come before -r", self.run_fabtap("-r", "job.pcap", code=2)[1])

    def make_what_examples_name(self):
        """Inputs are known by content, so a small trace stands for each capture."""
        def synth(name, model, seed=1):
            self.run_fabtap("synth", "--model", model, "--nodes", 2, "--steps", 8, "--seed", seed, "--format", "ftap",
                            "-s", "link_rate=1Gbit", "-o", self.tmp / "made", "--truth", self.tmp / "t")
            (self.tmp / "made").rename(self.tmp / name)

        (self.tmp / "rank0.json.gz").write_bytes(gzip.compress(profiles.ddp(world=16).text().encode()))
        (self.tmp / "taps").mkdir()
        for name in ("job.pcap.zst", "before.pcap", "after.pcap", "taps/a"):
            synth(name, "resnet-18")
        runs = [(f"run{seed}", ("resnet-18", "resnet-50")[seed % 2], seed) for seed in range(8)]
        for run in runs:
            synth(*run)
        sizes = {"resnet-18": 11_689_512, "resnet-50": 25_557_032}
        (self.tmp / "runs.csv").write_text(
            "capture,model,parameters\n" + "".join(f"{name},{model},{sizes[model]}\n" for name, model, _ in runs))
        (self.tmp / "table.csv").write_text("label,x\n" + "".join(f"{model},{seed}\n" for _, model, seed in runs))

    def test_the_examples_work(self):
        self.make_what_examples_name()
        path = f"{pathlib.Path(FABTAP).parent}{os.pathsep}{os.environ['PATH']}"
        lines = [line for command in usage.commands() for line in usage.examples(command)]
        self.assertTrue(lines)
        for line in lines:
            with self.subTest(line):
                only_parsed = " --help" if "-i" in shlex.split(line) else ""  # the interface is not ours to open
                done = subprocess.run(line + only_parsed, shell=True, cwd=self.tmp, env={**os.environ, "PATH": path},
                                      stdin=subprocess.DEVNULL, capture_output=True)
                self.assertEqual(done.returncode, 0, done.stderr)
