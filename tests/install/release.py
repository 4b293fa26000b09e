"""Programs that were built against the last release run unchanged with this library. `./dev release-check` runs this.

They are the release's example and its own command, which calls nearly every public function. Both are compiled with
the release's headers, which come from the git history.
"""
import json
import pathlib
import re
import shutil
import subprocess
import tempfile
import unittest

from harness import FABTAP, ROOT

RELEASE = "2a96e1a"
LIBRARY = pathlib.Path(FABTAP).parent / "lib"
WORK = pathlib.Path(tempfile.mkdtemp(prefix="fabtap-release-"))
SAMPLE = ROOT / "datasets/real/ddp4-phases.pcap.zst"


def run(*command, **more):
    done = subprocess.run(list(map(str, command)), cwd=WORK, capture_output=True, text=True, **more)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def build(name, *sources, headers=WORK / "include"):
    run("cc", "-D_GNU_SOURCE", "-Werror=implicit-function-declaration", "-I", headers, *sources, "-o", name,
        f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lfabtap", "-lm", "-pthread")
    return WORK / name


def setUpModule():
    unittest.addModuleCleanup(shutil.rmtree, WORK)
    run("git", "-C", ROOT, "archive", "--output", WORK / "release.tar", RELEASE, "include", "cli", "examples")
    run("tar", "xf", "release.tar")
    (WORK / "all.h").write_text("".join(f"#include <fabtap/{h.name}>\n" for h in sorted(WORK.glob("include/*/*.h"))))


def declarations(headers):
    tree = run("clang", "-fsyntax-only", "-Xclang", "-ast-dump=json", "-I", headers, "all.h")
    return json.loads(tree)["inner"]


def layout_expressions():
    """A constant expression for each enumerator of the release, and for the place and size of each field."""
    nodes = declarations(WORK / "include")
    by_id = {node["id"]: node for node in nodes}
    for node in nodes:
        if node["kind"] == "EnumDecl":
            yield from (item["name"] for item in node["inner"] if re.fullmatch(r"FT_\w+(?<!_COUNT)", item["name"]))
        if node["kind"] == "TypedefDecl" and node["name"].startswith("ft_"):
            record = by_id.get(node["inner"][0].get("ownedTagDecl", {}).get("id"), {})
            for field in record.get("inner", []):
                if field["kind"] == "FieldDecl" and not field["name"].startswith("reserved"):
                    yield f"__builtin_offsetof({node['name']}, {field['name']})"
                    yield f"sizeof((({node['name']} *)0)->{field['name']})"


def signatures(headers):
    return {node["name"]: node["type"]["qualType"].replace("struct ft_", "ft_") for node in declarations(headers)
            if node["kind"] in ("FunctionDecl", "TypedefDecl") and node["name"].startswith("ft_")}


class Release(unittest.TestCase):
    maxDiff = None

    def test_every_field_and_enumerator_is_where_it_was(self):
        lines = [f'printf("{expression} %ld\\n", (long)({expression}));' for expression in layout_expressions()]
        self.assertIn("__builtin_offsetof(ft_job, period_s)", "".join(lines))
        (WORK / "layout.c").write_text('#include "all.h"\n#include <stdio.h>\nint main() {\n' + "\n".join(lines) + "}")
        self.assertEqual(run(build("layout", "layout.c", headers=ROOT / "include")).splitlines(),
                         run(build("layout", "layout.c")).splitlines())

    def test_every_function_has_the_signature_that_it_had(self):
        then, now = signatures(WORK / "include"), signatures(ROOT / "include")
        self.assertIn("ft_analyze", then)
        self.assertEqual({name: now.get(name) for name in then}, then)

    def test_the_example_runs_and_still_compiles(self):
        parameters = json.loads((ROOT / "datasets/real/ddp4-phases.truth.json").read_text())["jobs"][0]["parameters"]
        for headers in (WORK / "include", ROOT / "include"):
            said = run(build("example", "examples/model_size.c", headers=headers), SAMPLE)
            size = re.fullmatch(r"4 hosts, data: a step of [\d.]+ s, (\d+) parameters \(\d+ to \d+\)\n", said)
            self.assertAlmostEqual(int(size[1]), parameters, delta=parameters / 100)

    def test_the_released_command_gives_the_results_of_the_present_one(self):
        released = build("fabtap", *WORK.glob("cli/*.c"))
        self.assertIn(str(LIBRARY), run("ldd", released))
        run(released, "synth", "--model", "resnet-18", "--nodes", 3, "--steps", 8, "-o", "job.ftap")
        run(released, "reduce", SAMPLE, "-o", "sample.ftap")
        for arguments in (["flows", SAMPLE], ["analyze", SAMPLE], ["analyze", "sample.ftap"], ["audit", SAMPLE],
                          ["defend", "job.ftap", "-d", "pace:rate=10Gbit"], ["score", "job.ftap", "-d", "none"]):
            with self.subTest(arguments):
                self.assertEqual(json.loads(run(released, *arguments, "--json")),
                                 json.loads(run(FABTAP, *arguments, "--json")))


if __name__ == "__main__":
    unittest.main(verbosity=2)
