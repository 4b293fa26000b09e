"""`fabtap deploy`, and the command line of fabtap-shaper. tests/shaper runs both for real, as root."""
import ast
import pathlib
import re
import shlex
import subprocess

from harness import FABTAP, CommandTest

SHAPER = pathlib.Path(FABTAP).with_name("fabtap-shaper")
CHAIN = "constant:rate=1e+9bit+step-time:period=2s+pace:rate=2Gbit+sync"


def settings(script):
    return dict(shlex.split(line)[0].split("=", 1) for line in re.findall(r"^\w+=.*", script, re.M))


class Deploy(CommandTest):
    def deploy(self, spec, *more, code=0):
        return self.run_fabtap("deploy", "-d", spec, *more, code=code)[code != 0]

    def test_each_target_gets_its_part_of_a_chain(self):
        tc, shaper, torch = (self.deploy(CHAIN, "--for", target) for target in ("tc", "shaper", "torch"))
        self.assertEqual((settings(tc)["rate"], settings(tc)["burst_bytes"]), ("2000000000bit", "196608"))
        self.assertEqual(settings(shaper)["spec"], "constant:rate=1e+9bit,size=mtu,per=pair")
        self.assertEqual(ast.parse(torch).body[1].value.value, "step-time:period=2s+sync:every=4")
        self.assertIn("which also takes torch+shaper", tc)
        self.assertIn("FSDP cannot take sync", torch)
        for text in tc, shaper, torch:
            self.assertIn("undo", text)

    def test_scripts_pass_shellcheck_and_keep_a_name_as_text(self):
        for target in "tc", "shaper":
            script = self.deploy(CHAIN, "--for", target, "--dev", "a'b\"c;d")
            self.assertEqual(settings(script)["dev"], "a'b\"c;d")
            done = subprocess.run(["shellcheck", "-"], input=script, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stdout)

    def test_the_catalogue_says_what_deploy_does(self):
        needed = {"rate": "1Gbit", "period": "1s", "classes": "1"}
        for kind in self.json("defend", "--list")["defenses"]:
            given = ",".join(f"{p['name']}={needed.get(p['name'], '1')}" for p in kind["parameters"]
                             if p["default"] is None or p["name"] == "classes")
            spec = kind["name"] + (":" + given if given else "")
            with self.subTest(spec):
                if kind["deploy"]["tcp"]:
                    self.assertEqual(self.json("deploy", "-d", spec)["deploy"], kind["deploy"])
                else:
                    self.assertRegex(self.deploy(spec, code=2), "cannot be deployed|nothing to deploy")

    def test_rdma_bypasses_the_host(self):
        for spec, means in (("pace:rate=1Gbit", []), ("fuse", ["torch"]), ("fuse+pace:rate=1Gbit", []),
                            ("fuse+constant:rate=1Gbit", ["torch", "gateway"])):
            target = "torch" if "fuse" in spec else "tc"
            self.assertEqual(self.json("deploy", "-d", spec, "--for", target)["deploy"]["rdma"], means)

    def test_refusals_name_their_cause(self):
        for arguments, cause in (((CHAIN,), "takes torch+tc+shaper"),
                                 (("fuse", "--for", "tc"), "deployed with torch, not with tc"),
                                 (("fuse+jitter", "--for", "torch"), "jitter cannot be deployed"),
                                 (("fuse+fuse",), "holds it twice"),
                                 (("fuse", "--dev", "eth0"), "leave out --dev"),
                                 (("constant:rate=1Gbit,per=host",), "use per=pair"),
                                 (("slots",), "give the --class"),
                                 (("slots", "--class", 5), "no class 5"),
                                 (("pace:rate=1Gbit", "--class", 1), "--class is for"),
                                 (("pace:rate=1Gbit", "--dev", "a\nb"), "cannot be the name of a device"),
                                 (("pace:rate=1Gbit", "--dev", ""), "cannot be the name of a device")):
            self.assertIn(cause, self.deploy(*arguments, code=2))
        self.assertEqual(settings(self.deploy("slots", "--class", 3))["class"], "3")


class ShaperOptions(CommandTest):
    """With --check nothing is opened and nothing is sent."""

    def check(self, *arguments, spec="constant:rate=1Gbit,size=1000", peers=("127.0.0.2=10.8.0.2",), code=0):
        done = subprocess.run([SHAPER, "--check", "--dev", "lo", "-d", spec, *(f"--peer={peer}" for peer in peers),
                               *arguments], capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stderr

    def test_cleartext_takes_an_option(self):
        self.assertIn("fabtap-shaper: lo is not a WireGuard device", self.check(code=1))
        self.assertIn("would send 1.00 Gbit/s to 1 peer through lo, in frames of 1000 bytes",
                      self.check("--allow-cleartext"))

    def test_bad_peers(self):
        for peers, cause in (((), "give a --peer"), (("127.0.0.2",), "ADDRESS=PREFIX"),
                             (("localhost=10.8.0.2",), "'localhost' is not an IPv4"),
                             (("127.0.0.2=",), "'' is not an IPv4"), (("127.0.0.2=10.8.0.2/33",), "from 0 to 32"),
                             (("127.0.0.2=10.8.0.2/24",), "has bits set"), (("0.0.0.0=10.8.0.2",), "not one host"),
                             (("127.0.0.2=127.0.0.0/8",), "a peer's own address"),
                             (("127.0.0.2=10.8.0.2", "127.0.0.2=10.8.0.3"), "127.0.0.2 is given twice"),
                             (("127.0.0.2=10.8.0.2", "127.0.0.3=10.8.0.2"), "10.8.0.2/32 is given twice"),
                             (("127.0.0.2=10.8.0.2", "::1=10.8.0.3"), "all IPv4 or all IPv6")):
            self.assertIn(cause, self.check(peers=peers, code=2))

    def test_only_timetables_that_ignore_the_load_are_taken(self):
        for spec, cause in (("netshaper", "one of constant"), ("fuse+constant:rate=1Gbit", "one of constant"),
                            ("slots", "give the --class"), ("constant:rate=1Gbit,per=host", "use per=pair")):
            self.assertIn(cause, self.check("--allow-cleartext", spec=spec, code=2,
                                            peers=("127.0.0.2=10.8.0.2", "127.0.0.3=10.8.0.3")))

    def test_numbers_out_of_range(self):
        for option, value in ("--port", "65536"), ("--queue", "1kB"), ("--tick", "1s"), ("--priority", "100"):
            self.assertRegex(self.check(option, value, code=2), rf"{option} .*\(see 'fabtap-shaper --help'\)")
