"""Holds the library to its layers: a file includes only headers of its own folder or of folders before it.

It also refuses an ft_ type name that is defined twice. `./dev lint` runs it, and test_layers.py tests it.
"""
import collections
import pathlib
import re
import sys

# In order. A folder that is not listed counts as its nearest listed parent.
FOLDERS = ["base",
           "trace", "trace/ftap", "trace/merge", "trace/anonymize",
           "input", "input/pcap", "input/decode", "input/clock", "input/flow", "input/facts", "input/counters",
           "input/table", "input/inventory", "input/exports", "input/live", "input/load",
           "analysis", "audit", "audit/gradients",
           "sim/schedule", "sim/packets", "sim/synth", "sim/defense",
           "leakage", "leakage/score",
           "output", "output/file", "output/page",
           "services", "services/capture", "services/reduce", "services/watch"]

# The folder that implements each public header.
PUBLIC = {"base": "base", "trace": "trace", "ftap": "trace/ftap", "load": "input", "live": "input", "table": "input",
          "flows": "output", "analysis": "analysis", "audit": "audit", "pcap": "sim/packets", "synth": "sim/synth",
          "defend": "sim/defense", "leakage": "leakage", "score": "leakage/score", "outfile": "output/file",
          "gradients": "audit/gradients",
          "page": "output", "capture": "services/capture", "reduce": "services/reduce", "watch": "services/watch"}

# The order would allow these. Analysis must not see inputs, so that it cannot see payload. The loader reads
# files, and has no use for a live source.
FORBIDDEN = [("analysis", "input"), ("input/load", "input/live")]


def folder_of(path):
    """For a path as an #include gives it. None if it is in no layer."""
    if path.startswith("fabtap/"):
        return PUBLIC.get(pathlib.PurePath(path).stem)
    return max((folder for folder in FOLDERS if path.startswith(folder + "/")), key=len, default=None)


def is_forbidden(own, other):
    return any(own == folder and f"{other}/".startswith(f"{banned}/") for folder, banned in FORBIDDEN)


def faults(root):
    definitions = collections.defaultdict(list)
    for base in (root / "include", root / "lib"):
        for file in sorted(base.rglob("*.[ch]")):
            name, text = file.relative_to(base).as_posix(), file.read_text()
            for type_name in set(re.findall(r"^(?:\} |typedef [^;\n]*\b|typedef [^\n]*\} )(ft_\w+);", text, re.M)):
                definitions[type_name].append(name)
            own = folder_of(name)
            if not own:
                yield f"{name}: is in no layer; add it to tests/lint/layers.py"
                continue
            for included in re.findall(r'^#include [<"]([^>"]+)[>"]', text, re.M):
                other = folder_of(included)
                if other and (FOLDERS.index(other) > FOLDERS.index(own) or is_forbidden(own, other)):
                    yield f"{name}: {own} may not include {included}"
    for type_name, names in definitions.items():
        if len(names) > 1:
            yield f"{type_name} is defined in {' and '.join(names)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(pathlib.Path(__file__).resolve().parents[2])) or None)
