"""Who talks to whom, where no library decides it."""
import random


def gossip(graph: str, rank: int, ranks: int, step: int) -> tuple[list[int], list[int]]:
    """The ranks to send to, and those to receive from."""
    if graph == "ring":
        both = sorted({(rank - 1) % ranks, (rank + 1) % ranks})
        return both, both
    hop = 1 << step % (ranks - 1).bit_length()
    return [(rank + hop) % ranks], [(rank - hop) % ranks]


def cohorts(clients: int, sampled: int, rounds: int, seed: str) -> list[list[int]]:
    """The clients of each round, drawn at random. The first rounds leave nobody out, so that all of them show."""
    rng = random.Random(seed)
    order = rng.sample(range(clients), clients) * 2
    first = [order[start:start + sampled] for start in range(0, clients, sampled)]
    return (first + [rng.sample(range(clients), sampled) for _ in range(rounds)])[:rounds]


def grid(rank: int, rows: int, columns: int, periodic: bool) -> list[int]:
    """The ranks whose cells share a side with this one."""
    row, column = divmod(rank, columns)
    cells = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
    inside = [(r, c) for r, c in cells if periodic or (0 <= r < rows and 0 <= c < columns)]
    return sorted({r % rows * columns + c % columns for r, c in inside} - {rank})
