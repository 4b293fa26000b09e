"""Transfer tables of a data-parallel ring, written without fabtap's own generator."""
import random


def write_ring(path, link_bytes=2e6, compute_s=0.08, steps=20, seed=0, names="abc", rate=100e6, start_s=0.0):
    """Each step computes for about compute_s, and then every host sends link_bytes to the next at `rate` bytes/s."""
    rng, now, lines = random.Random(seed), start_s, ["start_s,end_s,src,dst,bytes"]
    chunks = 2 * (len(names) - 1)
    took = link_bytes / chunks / rate
    for _ in range(steps):
        now += compute_s * rng.uniform(0.97, 1.03)
        for _ in range(chunks):
            for src, dst in zip(names, names[1:] + names[:1]):
                lines.append(f"{now:.6f},{now + took:.6f},{src},{dst},{link_bytes / chunks:.0f}")
            now += took + 1e-5
    path.write_text("\n".join(lines) + "\n")
    return path


def write_halves(path):
    """Each step has two equal bursts: the buckets of DDP, or the reduce-scatter and the all-gather of ZeRO."""
    rng, now, lines = random.Random(0), 0, ["start_s,end_s,src,dst,bytes"]
    for _ in range(20):
        for wait_s in 0.3, 0.05:
            now += wait_s * rng.uniform(0.97, 1.03)
            lines += [f"{now:.6f},{now + 0.075:.6f},{src},{dst},75000000" for src, dst in zip("abcd", "bcda")]
            now += 0.075
    path.write_text("\n".join(lines) + "\n")
    return path
