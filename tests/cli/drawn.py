"""Inputs for the tests of --html, and the document inside a page."""
import json
import re

from rings import write_ring

MARKUP = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>", "<!--&amp;\u202e"]


def document(page):
    return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', page.read_text())[1])


def write_manifest(folder, secret="size", values=("small", "large")):
    lines = [f"capture,{secret}"]
    for run in range(12):
        write_ring(folder / f"run{run}.csv", link_bytes=4e6 if run % 2 else 2e6, seed=run)
        lines.append(f"run{run}.csv,{values[run % 2]}")
    (folder / "runs.csv").write_text("\n".join(lines) + "\n")
    return folder / "runs.csv"


def write_rings(path, count):
    """So many jobs side by side, each at its own pace."""
    lines = []
    for job in range(count):
        write_ring(path, compute_s=0.05 + 0.007 * job, seed=job, names=[f"job{job}-{host}" for host in range(3)])
        lines += path.read_text().splitlines()[1 if lines else 0:]
    path.write_text("\n".join(lines) + "\n")
    return path
