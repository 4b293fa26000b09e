"""The commands, options and examples that the built command's --help shows."""
import functools
import re
import subprocess

from harness import FABTAP


@functools.cache
def help_text(*command):
    return subprocess.run([FABTAP, *command, "--help"], capture_output=True, text=True, check=True).stdout


def commands():
    return re.findall(r"^  (\w+) ", help_text(), re.M)


def options(command):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", help_text(command), re.M)


def examples(command):
    return re.findall(r"^  (fabtap .*)", help_text(command), re.M)
