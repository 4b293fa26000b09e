"""Checks what `fabtap analyze` says of copies of one recording, played in turn, against that recording's truth."""
import json
import pathlib
import statistics
import struct
import subprocess

PCAP_HEADER_BYTES = 24
RECORD_HEADER = struct.Struct("=4I")  # seconds, nanoseconds, captured bytes, wire bytes: as `tile` writes them
PERIOD_TOLERANCE, SIZE_TOLERANCE = 0.05, 0.02


def first_copy_span(tiled: pathlib.Path, packets: int) -> tuple[float, float]:
    """In Unix seconds. The first copy keeps the times of the recording."""
    times = []
    with tiled.open("rb") as file:
        file.seek(PCAP_HEADER_BYTES)
        for _ in range(packets):
            seconds, nanoseconds, captured_bytes, _ = RECORD_HEADER.unpack(file.read(RECORD_HEADER.size))
            file.read(captured_bytes)
            times.append(seconds + nanoseconds / 1e9)
    return times[0], times[-1]


def mistakes(fabtap: pathlib.Path, tiled: pathlib.Path, recording: pathlib.Path, packets: int,
             copies: int) -> list[str]:
    """`tiled` holds `copies` of the recording's first `packets`."""
    truth = json.loads(recording.with_name(recording.name.split(".")[0] + ".truth.json").read_text())["jobs"][0]
    command = [str(fabtap), "analyze", str(tiled), "--json", "--quiet", "--dtype", truth["dtype"]]
    jobs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["jobs"]
    if len(jobs) != 1:
        return [f"{len(jobs)} jobs, not 1"]

    first_s, last_s = first_copy_span(tiled, packets)
    ends = [end for _, end in truth["steps"] if first_s <= end <= last_s]
    low, middle, high = statistics.quantiles([b - a for a, b in zip(ends, ends[1:])])
    ranges = {
        "period": (jobs[0]["cadence"]["period_s"],
                   min(low, (1 - PERIOD_TOLERANCE) * middle), max(high, (1 + PERIOD_TOLERANCE) * middle)),
        # Each copy is cut within a step, which may count or not, or run into the next copy's first.
        "step count": (len(jobs[0]["steps"]), copies * (len(ends) - 1), copies * (len(ends) + 1)),
        "size": (jobs[0]["model"]["parameters"],
                 (1 - SIZE_TOLERANCE) * truth["parameters"], (1 + SIZE_TOLERANCE) * truth["parameters"])}
    wrong = [f"{name} {said}, not {least:.7g} to {most:.7g}" for name, (said, least, most) in ranges.items()
             if said is None or not least <= said <= most]
    if (strategy := jobs[0]["parallelism"]["strategy"]) != truth["strategy"]:
        wrong.append(f"strategy {strategy}, not {truth['strategy']}")
    return wrong
