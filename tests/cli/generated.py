"""Runs `fabtap synth` and reads what it wrote, with no help from fabtap's own readers."""
import collections
import csv
import json

from harness import CommandTest

Row = collections.namedtuple("Row", "start end src dst bytes")

# 2 x 64,000 in the embeddings, 4 layers of 3 x 64 x 172 + 4 x 64 x 64 + 128, and the last norm
SMALL = {"model": "llama-7b", "layers": 4, "hidden": 64, "heads": 4, "vocabulary": 1000, "sequence": 32, "batch": 2,
         "gpu_flops": "1G"}
LAYER, ROOT = 49536, 128064
PARAMETERS = 4 * LAYER + ROOT
ACTIVATION = 2 * 32 * 64 * 2


class SynthTest(CommandTest):
    def generate(self, name, code=0, **keys):
        """The first job's truth. The whole truth is left in self.truth."""
        self.run_fabtap("synth", "-", "-o", self.tmp / name, "--overwrite", stdin=json.dumps(keys).encode(), code=code)
        self.truth = json.loads((self.tmp / name).with_suffix(".truth.json").read_text())
        return self.truth["jobs"][0]

    def table(self, **keys):
        """Rows whose hosts are the numbers of the first job's nodes, where they are its own."""
        self.job = self.generate("job.csv", **keys)
        node = {host: number for number, hosts in enumerate(self.job["nodes"]) for host in hosts}
        with open(self.tmp / "job.csv") as file:
            return [Row(float(r["start_s"]), float(r["end_s"]), node.get(r["src"], r["src"]),
                        node.get(r["dst"], r["dst"]), int(r["bytes"])) for r in csv.DictReader(file)]

    def second_step(self, **keys):
        """The rows of the second step on each link, in order. The first step is unlike the rest under DDP."""
        keys = {"scalars": 0} | keys
        first = by_link(self.table(plan="train 1", **keys))
        both = by_link(self.table(plan="train 2", **keys))
        return {link: rows[len(first[link]):] for link, rows in both.items() if len(rows) > len(first[link])}


def by_link(rows):
    links = collections.defaultdict(list)
    for row in rows:
        links[row.src, row.dst].append(row)
    return links


def total(rows):
    return sum(row.bytes for row in rows)
