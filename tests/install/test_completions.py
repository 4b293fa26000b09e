"""Presses Tab in a real bash and a real zsh."""
import pathlib

import usage
from harness import FABTAP, CommandTest
from shells import Shell

LINES = [
    ("fabtap ana", "fabtap analyze "),
    ("fabtap --v", "fabtap --version "),
    ("fabtap help sy", "fabtap help synth "),
    ("fabtap analyze --expl", "fabtap analyze --explain "),
    ("fabtap analyze --dtype b", "fabtap analyze --dtype bf16 "),
    ("fabtap analyze --table=sp", "fabtap analyze --table=spectrum "),
    ("fabtap analyze my", r"fabtap analyze my\ job.pcap "),
    (r"fabtap analyze my\ j", r"fabtap analyze my\ job.pcap "),
    ("fabtap analyze --json -q ta", "fabtap analyze --json -q taps/"),
    ("fabtap analyze --rails 2 ta", "fabtap analyze --rails 2 taps/"),
    ("fabtap analyze --hosts=ta", "fabtap analyze --hosts=taps/"),
    ("fabtap flows -r ta", "fabtap flows -r taps/"),
    ("fabtap flows -r a --read ta", "fabtap flows -r a --read taps/"),
    ("fabtap leakage ta", "fabtap leakage taps/"),
    ("fabtap capture -i lo -w ta", "fabtap capture -i lo -w taps/"),
    ("fabtap watch --json > ta", "fabtap watch --json > taps/"),
    ("fabtap capture -Z roo", "fabtap capture -Z root "),
    ("fabtap defend -d jit", "fabtap defend -d jitter"),
    ("fabtap defend -d pace:b", "fabtap defend -d pace:burst="),
    ("fabtap score -d pad+pace:rate=1Gbit,b", "fabtap score -d pad+pace:rate=1Gbit,burst="),
    ("fabtap leakage --defense=pad:size=mtu+tam", "fabtap leakage --defense=pad:size=mtu+tamaraw"),
    ("fabtap synth --preset mix", "fabtap synth --preset mixtral-experts "),
    ("fabtap synth --scheme gos", "fabtap synth --scheme gossip "),
    ("fabtap synth -s link_r", "fabtap synth -s link_rate="),
]
NOTHING_TO_OFFER = ["fabtap analyze --rails ta", "fabtap flows -f ta", "fabtap capture ta", "fabtap synth --expl",
                    "fabtap nonsense ta"]


class Bash(CommandTest):
    name = "bash"

    def setUp(self):
        super().setUp()
        (self.tmp / "my job.pcap").touch()
        (self.tmp / "taps").mkdir()
        self.shell = Shell(self.name, pathlib.Path(FABTAP).parent / "manual" / self.name, self.tmp)
        self.addCleanup(self.shell.close)

    def test_lines(self):
        for typed, completed in LINES + [(line, line) for line in NOTHING_TO_OFFER]:
            with self.subTest(typed):
                self.assertEqual(self.shell.complete(typed), completed)

    def test_every_command_and_option_is_offered(self):
        self.assertEqual(self.shell.offers("fabtap "), set(usage.commands()))
        for command in usage.commands():
            with self.subTest(command):
                offered = {word.rstrip("=") for word in self.shell.offers(f"fabtap {command} --")}
                self.assertEqual(offered, set(usage.options(command)))

    def test_what_is_built_in_or_on_the_machine_is_offered(self):
        self.assertEqual(self.shell.offers("fabtap defend -d "),
                         {defense["name"] for defense in self.json("defend", "--list")["defenses"]})
        self.assertEqual(self.shell.offers("fabtap synth --model "), set(self.json("synth", "--list")["models"]))
        self.assertIn("lo", self.shell.offers("fabtap watch -i "))


class Zsh(Bash):
    name = "zsh"
