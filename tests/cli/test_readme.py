"""The README's commands work, and print what it says. Its links, and those of the manual, lead somewhere."""
import os
import re
import shlex
import signal
import subprocess

import veth
from harness import FABTAP, ROOT, CommandTest


def shown_commands():
    """(words, the output shown) for each `$` line. In the output, ... stands for lines left out."""
    blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    return [(shlex.split(line, comments=True), output)
            for block in blocks for line, output in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)]


class Readme(CommandTest):
    def test_commands_on_files(self):
        (self.tmp / "build").mkdir()
        (self.tmp / "build" / "fabtap").symlink_to(os.path.abspath(FABTAP))
        (self.tmp / "datasets").symlink_to(ROOT / "datasets")
        demo = shlex.split(re.search(r"set -x && (build/fabtap .*)\)", (ROOT / "dev").read_text())[1])
        commands = [(demo if words == ["./dev", "demo"] else words, output) for words, output in shown_commands()
                    if words[0] != "sudo" and words != ["./dev", "test"]]
        self.assertIn(demo, [words for words, _ in commands])
        for words, output in commands:
            with self.subTest(shlex.join(words)):
                done = subprocess.run(words, cwd=self.tmp, stdin=subprocess.DEVNULL, capture_output=True, text=True)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertTrue(done.stdout)
                for part in output.split("...\n"):
                    self.assertIn(part, done.stdout)

    def test_links(self):
        patterns = "*.md", "docs/*.md", "datasets/**/*.md", "schemas/*.md", "notebooks/*.md"
        for page in (page for pattern in patterns for page in ROOT.glob(pattern)):
            for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, target=target, anchor=anchor):
                    path = page.parent / target if target else page
                    self.assertTrue(path.exists())
                    if anchor:
                        titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles])

    def test_every_page_of_the_manual_is_listed(self):
        for page in ROOT.glob("docs/*.md"):
            self.assertIn(f"(docs/{page.name})", (ROOT / "README.md").read_text())

    def test_every_page_of_the_manual_is_in_its_index(self):
        index = ROOT / "docs" / "README.md"
        for page in set(ROOT.glob("docs/*.md")) - {index}:
            self.assertIn(f"({page.name})", index.read_text())


class ReadmeAsRoot(veth.VethTest):
    def test_commands_on_an_interface(self):
        commands = [words for words, _ in shown_commands() if words[0] == "sudo"]
        self.assertTrue(commands)
        for words in commands:
            with self.subTest(shlex.join(words)):
                self.assertEqual(words[1], "build/fabtap")
                process = self.launch(*("tap0" if word == "eth1" else word for word in words[2:]))
                if "-i" in words:
                    process.await_line("listening on")
                    process.signal(signal.SIGINT)
                self.assertIn("tap0", "".join(process.finish()))
