"""The command line of `record`."""
import argparse
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import FrameType

from . import Failure, casefile, environment
from .environment import Tools
from .recording import record
from .schema import suggestion
from .spec import Case
from .verify import verify

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> int:
    args = _arguments()
    for number in STOP_SIGNALS:
        signal.signal(number, _unwind)
    try:
        cases = _select(casefile.load(args.cases), args.names)
        if args.defense is not None:
            cases = {name: replace(case, defense=args.defense) for name, case in cases.items()}
        if args.install:
            environment.install()
        if args.list:
            _list(cases)
        elif args.names or args.all:
            return _record_each(cases, args)
        return 0
    except (Failure, OSError) as failure:
        _say(str(failure))
        return 1


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Record real PyTorch jobs on a private network, with their truth.",
                                     epilog="example: record ddp fsdp --out recordings")
    parser.add_argument("names", nargs="*", metavar="CASE", help="the cases to record")
    parser.add_argument("--all", action="store_true", help="record every case of the case file")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where CASE.pcap.zst and CASE.truth.json go")
    parser.add_argument("--cases", type=Path, metavar="FILE", default=casefile.BUILT_IN, help="your own case file")
    parser.add_argument("--list", action="store_true", help="check the case file and list its cases")
    parser.add_argument("--defense", metavar="SPEC", help="run the cases behind this defense")
    parser.add_argument("--verify", action="store_true",
                        help="record each case again behind the defense that `fabtap score` recommends, and score that")
    parser.add_argument("--max-slowdown", metavar="SHARE", default="50%",
                        help="the budget that --verify gives to score (default: %(default)s)")
    parser.add_argument("--fabtap", type=Path, metavar="PATH", default=environment.SOURCE_TREE / "build" / "fabtap",
                        help="for defenses; fabtap-shaper must lie beside it (default: %(default)s)")
    parser.add_argument("--install", action="store_true", help="install PyTorch from conda-forge with micromamba")
    parser.add_argument("--python", metavar="PATH", default=str(environment.prefix() / "bin" / "python"),
                        help="a Python that has PyTorch (default: %(default)s)")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", default=600,
                        help="give up on a case after this long (default: %(default)s)")
    args = parser.parse_intermixed_args()
    if not (args.names or args.all or args.list or args.install):
        parser.error("name a case, or use --all, --list or --install")
    if args.names and args.all:
        parser.error("name cases or use --all, not both")
    if (args.names or args.all) and not (args.out or args.list):
        parser.error("recording needs --out DIR")
    if not args.timeout > 0:
        parser.error("--timeout must be above 0")
    return args


def _select(cases: dict[str, Case], names: list[str]) -> dict[str, Case]:
    for name in names:
        if name not in cases:
            raise Failure(f"no case named '{name}'; {suggestion(name, cases)}")
    return {name: cases[name] for name in names or cases}


def _list(cases: dict[str, Case]) -> None:
    width = max(map(len, cases))
    for name, case in cases.items():
        print(f"{name:{width}}  {case.ranks:2} ranks  {case.about}")


def _record_each(cases: dict[str, Case], args: argparse.Namespace) -> int:
    """A case that fails does not hold up the rest."""
    tools = Tools(args.python, args.fabtap.absolute())
    for case in cases.values():
        environment.check(case, tools)
    if args.verify:
        environment.check_built(tools.fabtap)
    args.out.mkdir(parents=True, exist_ok=True)
    status = 0
    for name, case in cases.items():
        began = time.monotonic()
        try:
            if args.verify:
                for line in verify(name, case, args.out, tools, args.timeout, args.max_slowdown):
                    _say(f"{name}: {line}")
            else:
                packets = record(name, case, args.out, tools, args.timeout)
                _say(f"{name}: {packets} packets, done in {time.monotonic() - began:.0f} s")
        except Failure as failure:
            _say(f"{name}: {failure}")
            status = 1
    return status


def _unwind(number: int, _frame: FrameType | None) -> None:
    """Leaves through every `with` block, deaf to a second signal that would cut the clean-up short."""
    for other in STOP_SIGNALS:
        signal.signal(other, signal.SIG_IGN)
    sys.exit(128 + number)


def _say(message: str) -> None:
    print(f"record: {message}", file=sys.stderr)
