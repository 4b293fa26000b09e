"""What a program that links the library can rely on: its soname, its symbols and its headers."""
import pathlib
import re
import subprocess
import unittest

from harness import FABTAP, ROOT

LIBRARY = pathlib.Path(FABTAP).parent / "lib" / "libfabtap.so"
HEADERS = sorted((ROOT / "include" / "fabtap").glob("*.h"))
LISTED = [line for line in (ROOT / "lib" / "exported.txt").read_text().splitlines() if not line.startswith("#")]


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exported():
    return {line.split()[-1] for line in output("nm", "--dynamic", "--defined-only", LIBRARY).splitlines()}


class Interface(unittest.TestCase):
    def test_the_soname(self):
        self.assertRegex(output("objdump", "-p", LIBRARY), r"SONAME +libfabtap\.so\.0\n")

    def test_only_ft_symbols_are_exported(self):
        self.assertEqual([name for name in exported() if not name.startswith("ft_")], [])

    def test_no_symbol_has_vanished(self):
        self.assertEqual(sorted(set(LISTED) - exported()), [], "programs that use these would no longer start")

    def test_every_symbol_is_listed(self):
        self.assertEqual(sorted(exported() - set(LISTED)), [], "add these to lib/exported.txt")
        self.assertEqual(LISTED, sorted(set(LISTED)), "keep lib/exported.txt sorted")

    def test_the_headers_declare_exactly_what_is_exported(self):
        text = "".join(header.read_text() for header in HEADERS)
        self.assertEqual(set(re.findall(r"^FT_API [^(]*?(\w+)\(", text, re.M)), exported())

    def compile(self, source, *command):
        done = subprocess.run([*command, "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", ROOT / "include", "-"],
                              input=source, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_each_header_compiles_alone_and_twice_as_c_and_cpp(self):
        self.assertTrue(HEADERS)
        for header in HEADERS:
            for compiler in (["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]):
                with self.subTest(header=header.name, compiler=compiler[0]):
                    self.compile(f"#include <fabtap/{header.name}>\n" * 2, *compiler, "-fsyntax-only")

    def test_cpp_sees_every_function_with_c_linkage(self):
        source = "".join(f"#include <fabtap/{header.name}>\n" for header in HEADERS)
        source += "".join(f"auto use_{i} = &{name};\n" for i, name in enumerate(LISTED))
        assembly = self.compile(source, "c++", "-xc++", "-S", "-o", "-")
        self.assertEqual(set(re.findall(r"\bft_\w+", assembly)), set(LISTED))
