"""What the tests of `fabtap reduce` share."""
import csv
import io

import harness
import reading
import wire
from wire import A, B

REAL = harness.ROOT / "datasets" / "real"
KEY = "kq3Zr8Lw1vXe5TbN0uHs7YcJ2mGd9AoP4fWi6xRE+/U="


def timed(rng, messages=60):
    """Records of TCP and RoCE in bursts, so that transfers hold one packet or many. And the payload by host pair."""
    frames, sent = wire.traffic(rng, messages)
    records, microseconds = [], 0
    for frame in frames:
        microseconds += rng.choice([2] * 12 + [30, 400, 5000])
        records.append(wire.at(microseconds, frame))
    return records, sent


def messages_of_1_mib(rng, count, bits_each_s):
    """On four queue pairs at an MTU of 4,096, with jitter and pauses. Each frame is cut where its headers end."""
    records, microseconds = [], 0
    for i in range(count):
        packets = wire.write(256 * (i // 4), 2**20, 4096, qp=17 + i % 4)
        for frame in [*map(wire.roce, packets), wire.roce(wire.rdma_answer(256 * (i // 4) + 255), B, A)]:
            microseconds += len(frame) * 8e6 / bits_each_s * (1 + rng.expovariate(20))
            records.append(wire.at(microseconds, frame, 70 if frame[42] == wire.WRITE_FIRST else 54))
        microseconds += rng.expovariate(1 / 500)
    return records


def later(records, nanoseconds):
    return [record._replace(time_ns=record.time_ns + nanoseconds) for record in records]


def cut(rng, records, count):
    edges = [0, *sorted(rng.sample(range(1, len(records)), count - 1)), len(records)]
    return [records[first:end] for first, end in zip(edges, edges[1:])]


class ReducingTest(reading.ReadingTest):
    def captures(self, pieces):
        return [self.file(wire.pcap(records)) for records in pieces]

    def reduce(self, *args, **how):
        path = self.file(b"", f"out{len(list(self.tmp.iterdir()))}.ftap")
        self.run_fabtap("reduce", *args, "-o", path, **how)
        return path

    def reduce_each(self, pieces, *args):
        return [self.reduce(capture, *args) for capture in self.captures(pieces)]

    def matrix(self, *args, columns=("packets", "wire_bytes", "payload_bytes")):
        rows = csv.DictReader(io.StringIO(self.run_fabtap("flows", "--matrix", *args)[0]))
        return {(row["src"], row["dst"]): tuple(float(row[column] or 0) for column in columns) for row in rows}

    def payload(self, *args):
        return {pair: size for pair, (size,) in self.matrix(*args, columns=["payload_bytes"]).items() if size}

    def verdicts(self, *args):
        """What `analyze` concludes, without any name."""
        return sorted((len(job["hosts"]), job["workload"], job["parallelism"]["strategy"], job["parallelism"]["dp"],
                       len(job["steps"]), round(job["cadence"]["period_s"], 3), job["model"]["parameters"],
                       [phase["phase"] for phase in job["phases"]]) for job in self.json("analyze", *args)["jobs"])
