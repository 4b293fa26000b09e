"""Builds the last commit from a git URL, then installs, packages and uses it, all in a temporary folder.

`./dev install-check` runs this. It changes the system only in a test that needs CI to be set and root.
"""
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest

from shells import Shell

ROOT = pathlib.Path(__file__).resolve().parents[2]
SAMPLE = "share/doc/fabtap/examples/ddp4-phases.pcap.zst"
PARAMETERS = json.loads((ROOT / "datasets/real/ddp4-phases.truth.json").read_text())["jobs"][0]["parameters"]
WORK = pathlib.Path(tempfile.mkdtemp(prefix="fabtap-install-"))
SOURCE, BUILD, UNPACKED = WORK / "source", WORK / "build", WORK / "unpacked"
BUILT, MOVED, STAGED = WORK / "built", WORK / "moved here", WORK / "staged"


def run(*command, cwd=WORK, **variables):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True,
                          env={**os.environ, **{name: str(value) for name, value in variables.items()}})
    assert done.returncode == 0, f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}"
    return done.stdout


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def package():
    (path,) = WORK.glob("fabtap_*.deb")
    return path


def setUpModule():
    unittest.addModuleCleanup(shutil.rmtree, WORK)
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), SOURCE)
    run("cmake", "-S", SOURCE, "-B", BUILD, "-DFABTAP_TESTS=OFF")
    run("cmake", "--build", BUILD, "--parallel", os.cpu_count())
    shutil.copy(BUILD / "fabtap", BUILT)
    run("cmake", "--install", BUILD, "--prefix", WORK / "first")
    (WORK / "first").rename(MOVED)
    run("cpack", "--config", BUILD / "CPackConfig.cmake")
    run("dpkg-deb", "--extract", package(), UNPACKED)

    # As a distribution does it. Nothing is compiled again.
    machine = run("cc", "-dumpmachine").strip()
    run("cmake", BUILD, "-DCMAKE_INSTALL_PREFIX=/usr", f"-DCMAKE_INSTALL_LIBDIR=lib/{machine}")
    run("cmake", "--install", BUILD, DESTDIR=STAGED)
    for folder in (SOURCE, BUILD):  # so that nothing can lean on them
        shutil.rmtree(folder)


class Installed(unittest.TestCase):
    prefixes = (MOVED, STAGED / "usr", UNPACKED / "usr")

    def assert_analyses(self, fabtap, capture):
        (job,) = json.loads(run(fabtap, "analyze", capture, "--json"))["jobs"]
        self.assertAlmostEqual(job["model"]["parameters"], PARAMETERS, delta=PARAMETERS / 100)

    def assert_example_works(self, program, prefix, **variables):
        said = run(program, prefix / SAMPLE, **variables)
        size = re.fullmatch(r"4 hosts, data: a step of [\d.]+ s, (\d+) parameters \(\d+ to \d+\)\n", said)
        self.assertTrue(size, said)
        self.assertAlmostEqual(int(size[1]), PARAMETERS, delta=PARAMETERS / 100)
        loaded = re.search(r"libfabtap\.so\.0 => (.*) \(", run("ldd", program, **variables))
        self.assertIn(prefix.resolve(), pathlib.Path(loaded[1]).resolve().parents)

    def test_the_build_from_git_analyses_a_capture(self):
        self.assert_analyses(BUILT, MOVED / SAMPLE)

    def test_each_installation_analyses_a_capture_and_has_its_presets(self):
        for prefix in self.prefixes:
            with self.subTest(prefix):
                self.assert_analyses(prefix / "bin/fabtap", prefix / SAMPLE)
                self.assertIn("--peer", run(prefix / "bin/fabtap-shaper", "--help"))
                run(prefix / "bin/fabtap", "synth", "--preset", "gpt-2-gloo", "-o", "job.ftap")

    def test_the_example_builds_through_pkg_config(self):
        for prefix in self.prefixes:
            with self.subTest(prefix):
                (found,) = prefix.rglob("fabtap.pc")
                flags = run("pkg-config", "--cflags", "--libs", "fabtap", PKG_CONFIG_LIBDIR=found.parent)
                run("cc", "-Wall", "-Wextra", "-Werror", prefix / "share/doc/fabtap/examples/model_size.c",
                    *shlex.split(flags), "-o", "example")
                self.assert_example_works(WORK / "example", prefix, LD_LIBRARY_PATH=found.parents[1])

    def test_the_example_builds_through_find_package(self):
        for index, prefix in enumerate(self.prefixes):
            with self.subTest(prefix):
                build = WORK / f"example-{index}"
                run("cmake", "-S", prefix / "share/doc/fabtap/examples", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
                run("cmake", "--build", build)
                self.assert_example_works(build / "model_size", prefix)

    def test_man_finds_the_pages(self):
        for prefix in self.prefixes:
            self.assertIn("--dtype", run("man", "-M", prefix / "share/man", "fabtap", "analyze"))

    def test_the_installed_completions_complete(self):
        for name, folder in (("bash", UNPACKED / "usr/share/bash-completion/completions"),
                             ("zsh", UNPACKED / "usr/share/zsh/vendor-completions"),
                             ("zsh", MOVED / "share/zsh/site-functions")):
            shell = Shell(name, folder, WORK)
            self.addCleanup(shell.close)
            self.assertEqual(shell.complete("fabtap analyze --dtype b"), "fabtap analyze --dtype bf16 ")

    def test_headers_schemas_and_documents_are_installed(self):
        homes = {"include": "", "schemas": "share/fabtap/", "monitoring": "share/fabtap/", "docs": "share/doc/fabtap/",
                 "examples": "share/doc/fabtap/", "LICENSE": "share/doc/fabtap/", "README.md": "share/doc/fabtap/"}
        wanted = {home + path for part, home in homes.items()
                  for path in run("git", "ls-tree", "-r", "--name-only", "HEAD", part, cwd=ROOT).splitlines()}
        for prefix in self.prefixes:
            self.assertEqual(wanted - files(prefix), set())
        self.assertEqual([path.name for path in STAGED.iterdir()], ["usr"])

    def test_the_links_of_installed_documents_lead_to_installed_files(self):
        for prefix in self.prefixes:
            links = [page.parent / target for page in prefix.rglob("*.md")
                     for target in re.findall(r"\]\(([^):#]+)[#)]", page.read_text())]
            self.assertIn((prefix / "include/fabtap/base.h").resolve(), [link.resolve() for link in links])
            self.assertEqual([link for link in links if not link.exists()], [])

    def test_the_package_names_no_folder_of_the_build(self):
        self.assertEqual([name for name in files(UNPACKED) if bytes(WORK) in (UNPACKED / name).read_bytes()], [])

    def test_the_package_depends_on_the_owner_of_each_library_that_it_links_and_not_on_mpi(self):
        depends = {item.split()[0] for item in run("dpkg-deb", "--field", package(), "Depends").split(",")}
        owners = set()
        for binary in ("bin/fabtap", "lib/libfabtap.so.0"):
            for library in re.findall(r"NEEDED +(\S+)", run("objdump", "-p", UNPACKED / "usr" / binary)):
                found = set(re.findall(r"^[^:]+", run("dpkg-query", "--search", f"*/{library}"), re.M))
                self.assertTrue(found & depends, library)  # the others are for other architectures
                owners |= found & depends
        self.assertEqual(depends, owners)
        self.assertEqual([name for name in depends if "mpi" in name], [])

    def test_the_package_belongs_to_root_and_anyone_can_read_it(self):
        for line in run("dpkg-deb", "--contents", package()).splitlines():
            self.assertRegex(line, r"^(drwxr-xr-x|-rw-r--r--|-rwxr-xr-x|lrwxrwxrwx) root/root ")

    @unittest.skipUnless(os.environ.get("CI") and os.geteuid() == 0, "this changes the system, so it needs CI and root")
    def test_the_package_installs_works_and_is_removed(self):
        if shutil.which("fabtap"):
            self.skipTest("a fabtap is installed already")
        try:
            run("dpkg", "--path-include=*", "--install", package())  # containers leave out documents
            self.assert_analyses("fabtap", f"/usr/{SAMPLE}")
            flags = run("pkg-config", "--cflags", "--libs", "fabtap")
            run("cc", "/usr/share/doc/fabtap/examples/model_size.c", *shlex.split(flags), "-o", "example")
            self.assert_example_works(WORK / "example", pathlib.Path("/usr"))
        finally:
            run("dpkg", "--purge", "fabtap")
        self.assertEqual([name for name in files(UNPACKED) if os.path.lexists(f"/{name}")], [])


if __name__ == "__main__":
    unittest.main(verbosity=2)
