"""What the tests of `fabtap watch` share."""
import json
import re

import harness

REAL = harness.ROOT / "datasets" / "real"
SAMPLE = re.compile(r'(\w+)(?:\{((?:\w+="(?:[^"\\\n]|\\[\\"n])*",?)+)\})? (\S+)')


def events_in(text):
    return [json.loads(line) for line in text.splitlines()]


def named(events, name, **fields):
    return [e for e in events if e["event"] == name and fields.items() <= e.items()]


def samples_in(text):
    """{(name, (label, value)...): value}. It holds the text to the exposition format."""
    assert text.endswith("\n")
    samples, family = {}, None
    for line in text[:-1].split("\n"):
        if line.startswith("# "):
            family = re.fullmatch(r"# (?:HELP (\w+) \S.*|TYPE (\w+) (?:counter|gauge))", line).expand(r"\1\2")
            continue
        name, labels, value = SAMPLE.fullmatch(line).groups()
        pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels or "")
        key = (name, *((label, re.sub(r"\\(.)", r"\1", written)) for label, written in pairs))
        assert name == family and key not in samples, line
        samples[key] = float(value)
    return samples


def check_order(test, events):
    """What holds of every run: each job's steps are numbered in turn and do not overlap, and each phase is a change."""
    test.assertEqual([e["event"] for e in (events[0], events[-1])], ["start", "stop"])
    found = [e["job"] for e in named(events, "job-found")]
    test.assertEqual(found, list(range(1, len(found) + 1)))
    for job in found:
        own = [e for e in events if e.get("job") == job]
        steps, phases = named(own, "step"), named(own, "phase")
        test.assertEqual(own[0]["event"], "job-found")
        test.assertEqual([e["step"] for e in steps], list(range(len(steps))))
        times = [e[edge] for e in steps for edge in ("start_unix_s", "end_unix_s")]
        test.assertEqual(times, sorted(times))
        test.assertEqual([e["previous"] for e in phases], [None, *(e["phase"] for e in phases)][:-1])
        test.assertTrue(all(e["phase"] != e["previous"] for e in phases))
        test.assertEqual([e["start_unix_s"] for e in phases], sorted(e["start_unix_s"] for e in phases))
    raised, cleared = ([e["alert"] for e in named(events, name)] for name in ("alert", "alert-cleared"))
    test.assertEqual(raised, list(range(1, len(raised) + 1)))
    test.assertTrue(len(set(cleared)) == len(cleared) and set(cleared) <= set(raised))


class WatchTest(harness.CommandTest):
    def watch(self, path, *args, **how):
        events = events_in(self.run_fabtap("watch", "-r", path, "--json", *args, **how)[0])
        check_order(self, events)
        return events

    def generate(self, name="job.ftap", **keys):
        self.run_fabtap("synth", "-", "-o", self.tmp / name, stdin=json.dumps(keys).encode())
        self.truth = json.loads((self.tmp / name).with_suffix(".truth.json").read_text())["jobs"]
        return self.tmp / name
