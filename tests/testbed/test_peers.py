"""Who talks to whom, and how messages are framed."""
import socket
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "datasets" / "testbed"))

from recorder import messages, peers  # noqa: E402


class Gossip(unittest.TestCase):
    def test_every_send_has_its_receive(self):
        for graph in ("exponential", "ring"):
            for ranks in range(2, 10):
                for step in range(5):
                    plans = list(enumerate(peers.gossip(graph, rank, ranks, step) for rank in range(ranks)))
                    sent = {(rank, target) for rank, (targets, _) in plans for target in targets}
                    self.assertEqual(sent, {(source, rank) for rank, (_, sources) in plans for source in sources})
                    self.assertTrue(all(source != target for source, target in sent))

    def test_hops_double_and_start_over(self):
        self.assertEqual([peers.gossip("exponential", 0, 6, step)[0] for step in range(4)], [[1], [2], [4], [1]])


class Cohorts(unittest.TestCase):
    def test_rounds_are_full_and_every_client_shows_early(self):
        rounds = peers.cohorts(7, 3, 20, "seed")
        self.assertEqual([len(set(cohort)) for cohort in rounds], [3] * 20)
        self.assertEqual(set().union(*rounds[:3]), set(range(7)))
        self.assertGreater(len(set(map(frozenset, rounds))), 7)


class Grid(unittest.TestCase):
    def test_edges_end_or_join(self):
        self.assertEqual(peers.grid(0, 2, 3, periodic=False), [1, 3])
        self.assertEqual(peers.grid(4, 2, 3, periodic=False), [1, 3, 5])
        self.assertEqual(peers.grid(0, 2, 3, periodic=True), [1, 2, 3])
        self.assertEqual(peers.grid(0, 1, 5, periodic=True), [1, 4])


class Messages(unittest.TestCase):
    def test_boundaries_are_kept_and_a_cut_is_noticed(self):
        near, far = socket.socketpair()
        with far:
            with near:
                messages.send(near, b"one")
                messages.send(near, b"")
                near.sendall(messages.LENGTH.pack(9) + b"cut")
            self.assertEqual([messages.receive(far), messages.receive(far)], [b"one", b""])
            self.assertRaises(ConnectionError, messages.receive, far)
