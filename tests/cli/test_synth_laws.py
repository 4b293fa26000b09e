"""The bytes that each scheme sends in a step, against formulas and against figures from real jobs."""
import collections
import unittest

from generated import ACTIVATION, LAYER, PARAMETERS, ROOT, SMALL, SynthTest, by_link, total

P = PARAMETERS
MIXED = {"dtype": "fp32", "parameter_dtype": "bf16", "micro_batches": 3}


def ring(nodes, size, turn=1):
    nodes = list(nodes)
    return {(node, nodes[(i + turn) % len(nodes)]): size for i, node in enumerate(nodes)}


def both_ways(*links):
    return {pair: size for a, b, size in links for pair in ((a, b), (b, a))}


class OnRings(SynthTest):
    """The laws are those of a ring with no flags, unless a test sets another algorithm or protocol."""

    def generate(self, name, **keys):
        return super().generate(name, **{"algorithm": "ring", "protocol": "simple"} | keys)


class Laws(OnRings):
    def assert_step(self, expected, share=0.001, **keys):
        """By collective and by message, these links carry these bytes, and no others carry any."""
        for detail in ("collective", "message"):
            with self.subTest(detail=detail, **keys):
                links = self.second_step(**SMALL | keys, detail=detail)
                self.assertEqual(links.keys(), expected.keys())
                for link, rows in links.items():
                    self.assert_near(total(rows), expected[link], share)

    def test_data_parallel_rings(self):
        r, m, bg, bp = 3 / 4, 3, 4, 2
        for scheme, size in {"ddp": 2 * P * bg, "zero1": P * (bg + bp), "deepspeed-zero1": P * (2 * bg + bp),
                             "torch-zero1": P * (2 * bg + bp), "zero2": P * (2 * m * bg + bp),
                             "local-sgd": 2 * P * bp}.items():
            self.assert_step(ring(range(4), r * size), scheme=scheme, **MIXED)

    def test_sharded_parameters(self):
        r, m, bg, bp = 3 / 4, 3, 4, 2
        self.assert_step(ring(range(4), m * r * P * (bp + bg)), scheme="fsdp", reshard=False, **MIXED)
        kept = ROOT + LAYER
        self.assert_step(ring(range(4), m * r * (P * (2 * bp + bg) - kept * bp)), scheme="fsdp", **MIXED)
        self.assert_step(ring(range(4), m * r * P * (bp + bg)), scheme="zero3", **MIXED)

    def test_narrow_gathers_with_fp32_reductions(self):
        for dtype, bp in (("bf16", 2), ("fp8", 1)):
            self.assert_step(ring(range(4), 3 / 4 * (P * (2 * bp + 4) - (ROOT + LAYER) * bp)),
                             scheme="fsdp", parameter_dtype=dtype)

    def test_fsdp_accumulates_without_reducing(self):
        r, m, bg, bp = 3 / 4, 3, 4, 2
        gathered = m * (2 * P - ROOT - LAYER) * bp
        self.assert_step(ring(range(4), r * (gathered + P * bg)), scheme="fsdp", no_sync=True, **MIXED)
        sizes = [row.bytes for row in self.second_step(**SMALL | MIXED, scheme="fsdp", no_sync=True)[0, 1]]
        self.assertEqual(sizes.count(r * LAYER * bg), 4)
        self.assertGreater(sizes.index(r * LAYER * bg), (m - 1) * 8)
        inside, across = (gathered + P * bg) / 2, P * bg / 2
        self.assert_step(both_ways((0, 1, inside), (2, 3, inside), (0, 2, across), (1, 3, across)),
                         scheme="hsdp", shard=2, no_sync=True, **MIXED)

    def test_megatron_gathers_its_buckets_in_reverse(self):
        job = SMALL | MIXED | {"scheme": "zero1", "bucket": "300kB"}
        sizes = [row.bytes for row in self.second_step(**job)[0, 1]]
        scatters, gathers = sizes[:len(sizes) // 2], sizes[len(sizes) // 2:]
        self.assertGreater(len(scatters), 2)
        self.assertEqual([2 * size for size in reversed(gathers)], scatters)
        overlapped = self.second_step(**job, overlap_gather=True)[0, 1]
        self.assertEqual([row.bytes for row in overlapped], gathers + scatters)

    def test_overlapped_gathers_hide_behind_the_forward_pass(self):
        job = MIXED | {"scheme": "zero1", "bucket": "300kB"}
        self.assert_step(ring(range(4), 3 / 4 * P * 6), overlap_gather=True, **job)
        after, during = (self.generate("a.csv", **SMALL | job, link_rate="100Mbit", jitter=0,
                                       overlap_gather=overlap)["period_s"] for overlap in (False, True))
        self.assertGreater(after - during, 0.4 * 3 / 4 * P * 2 * 8 / 1e8)

    def test_zero3_gathers_a_large_model_twice(self):
        links = self.second_step(model="llama-405b", scheme="zero3", dtype="bf16")
        self.assert_near(total(links[0, 1]), 3 / 4 * self.job["parameters"] * 3 * 2, 0.003)

    def test_hsdp(self):
        inside, across = 2 / 3 * P * 8, 2 * (1 / 2) * P * 4 / 3
        expected = ring(range(3), inside) | ring(range(3, 6), inside)
        expected |= both_ways(*((i, i + 3, across) for i in range(3)))
        self.assert_step(expected, scheme="hsdp", nodes=6, shard=3, reshard=False)
        self.assert_step(ring(range(4), 2 * 3 / 4 * P * 4), scheme="hsdp", gpus_per_node=8, rails=8)
        self.assertEqual(self.job["strategy"], "data")

    def test_parameter_servers(self):
        pushes = {(worker, server): P * 4 / 2 for worker in range(3) for server in (3, 4)}
        pulls = {(server, worker): P * 2 / 2 for worker, server in pushes}
        self.assert_step(pushes | pulls, scheme="parameter-server", nodes=3, servers=2, **MIXED)

    def test_gossip(self):
        self.assert_step(ring(range(8), P * 4, turn=2), scheme="gossip", nodes=8)

    def test_diloco(self):
        self.assert_step(ring(range(3), 2 * 2 / 3 * P * 4), scheme="diloco", nodes=3, sites=3, gpus_per_node=4)
        links = by_link(self.table(**SMALL, scheme="diloco", nodes=4, sites=2, sync_every=5, plan="train 10"))
        self.assertEqual([row.bytes for row in links[0, 2]], [P * 4 // 2] * 2)
        self.assertEqual(total(links[0, 1]), 10 * P * 4 + 2 * P * 4 // 2)

    def test_lora(self):
        self.assert_step(ring(range(4), 2 * 3 / 4 * (4 * 4 * 64 * 8) * 4), lora_rank=8)

    def test_tensor_parallel(self):
        """Per layer 8 or 10 A(t-1)/t. The embedding, the output layer and the loss add a little."""
        unit, loss = ACTIVATION * 3 / 4, 3 * 2 * 64 * 4 * 3 / 4
        self.assert_step(ring(range(4), (4 * 8 + 4) * unit + loss), tp=4)
        self.assert_step(ring(range(4), (4 * 10 + 5) * unit + loss), tp=4, sequence_parallel=True)
        self.assert_step(ring(range(4), (4 * 12 + 4) * unit + loss), tp=4, recompute=True)

    def test_pipelines(self):
        size = 8 * ACTIVATION
        for schedule in ("gpipe", "1f1b"):
            self.assert_step(both_ways((0, 1, size), (1, 2, size), (2, 3, size)),
                             pp=4, micro_batches=8, schedule=schedule)
        self.assert_step(both_ways(*((i, i + 1, 3 * size) for i in range(3)), (3, 0, 2 * size)),
                         pp=4, micro_batches=8, schedule="interleaved", chunks=3, layers=12)
        self.assert_step(both_ways((0, 1, size), (1, 2, size), (0, 2, 64000 * 4)),
                         model="gpt-2", nodes=3, pp=3, micro_batches=8)

    def test_order_of_micro_batches(self):
        for schedule, expected in {"gpipe": "FFFFFFBBBBBB", "1f1b": "FFFFBFBFBBBB"}.items():
            links = self.second_step(**SMALL, pp=4, micro_batches=6, schedule=schedule, jitter=0)
            order = sorted([(row.start, "F") for row in links[0, 1]] + [(row.start, "B") for row in links[1, 0]])
            self.assertEqual("".join(letter for _, letter in order), expected)

    def test_pipeline_bubble(self):
        """Idle over busy time is (p-1)/(vm)."""
        job = {"model": "llama-7b", "vocabulary": 1, "micro_batches": 8, "batch": 64, "jitter": 0, "nodes": 4,
               "link_rate": "100Tbit"}
        busy = self.generate("a.csv", **job)["period_s"] / 4
        for chunks, schedule in ((1, "gpipe"), (1, "1f1b"), (2, "interleaved"), (4, "interleaved")):
            period = self.generate("a.csv", **job, pp=4, schedule=schedule, chunks=max(2, chunks))["period_s"]
            self.assert_near(period / busy - 1, 3 / (chunks * 8), 0.02)

    def test_hybrid(self):
        """Tensor parallelism fills each node, so the rails together carry a stage's gradients."""
        half = P / 2 * 4
        expected = both_ways((0, 1, half), (2, 3, half), (0, 2, 2 * ACTIVATION), (1, 3, 2 * ACTIVATION))
        self.assert_step(expected, 0.01, tp=4, pp=2, gpus_per_node=4, rails=4, micro_batches=2, sequence_parallel=True)
        self.assertEqual((self.job["strategy"], self.job["degrees"]), ("hybrid", {"dp": 2, "tp": 1, "pp": 2}))

    def test_expert_parallel(self):
        each_pair, dense = 4 * 4 * 2 * ACTIVATION / 4, ROOT + 4 * (4 * 64 * 64 + 128 + 8 * 64)
        expected = {(a, b): each_pair for a in range(4) for b in range(4) if a != b}
        expected |= ring(range(4), each_pair + 2 * 3 / 4 * dense * 4)
        self.assert_step(expected, experts=8, ep=4, routing_skew=0)
        uneven = self.second_step(**SMALL, experts=8, ep=4, routing_skew=0.5)
        self.assert_near(sum(map(total, uneven.values())), sum(expected.values()), 0.01)
        self.assertGreater(len({row.bytes for row in uneven[0, 2]}), 3)

    def test_context_parallel(self):
        keys_and_values = 2 * ACTIVATION / 4
        self.assert_step(ring(range(4), 4 * 3 * 3 * keys_and_values + 2 * 3 / 4 * P * 4), cp=4)

    def test_gpus_inside_nodes_lengthen_the_ring(self):
        self.assert_step(ring(range(2), 1.875 * P * 4), nodes=2, gpus_per_node=8, rails=4)
        self.assertEqual(len(self.job["hosts"]), 8)

    def test_double_tree(self):
        self.assert_step(both_ways((0, 1, P * 4)), nodes=2, gpus_per_node=8, algorithm="tree")
        for nodes in (5, 12, 16):
            links = self.second_step(**SMALL, nodes=nodes, algorithm="tree", bucket="1GB")
            sent = collections.Counter()
            for (src, dst), rows in links.items():
                sent[src] += total(rows)
                self.assertEqual(total(rows), total(links[dst, src]))
            self.assert_near(sum(sent.values()), 2 * P * 4 * (nodes - 1), 0.001)
            self.assertLess(max(sent.values()), 2.001 * P * 4)

    def test_pat(self):
        """Shards on the links of each length: gathers go down the ranks, and reduce-scatters up."""
        for nodes, shards in ((8, {1: 4, 2: 2, 4: 1}), (7, {1: 3, 2: 2, 4: 1}), (5, {1: 2, 2: 1, 4: 1}), (2, {1: 1})):
            expected = collections.Counter()
            for distance, count in shards.items():
                expected.update(ring(range(nodes), count * P * 2 / nodes, -distance))
                expected.update(ring(range(nodes), count * P * 4 / nodes, distance))
            self.assert_step(expected, scheme="zero1", algorithm="pat", nodes=nodes, **MIXED)

    def test_a_ring_does_what_the_set_algorithm_cannot(self):
        self.assert_step(ring(range(4), 7 / 8 * P * 8), scheme="zero1", algorithm="pat", gpus_per_node=2)
        self.assert_step(ring(range(4), 3 / 4 * P * 8), scheme="zero1", algorithm="tree")
        self.assert_step(ring(range(4), 3 / 4 * P * 8), scheme="ddp", algorithm="pat")

    def test_protocols_inflate(self):
        self.assert_step(ring(range(4), 2 * 1.5 * P * 4), protocol="ll")
        self.assert_step(ring(range(4), 16 / 15 * 1.5 * P * 4), 0.002, protocol="ll128")

    def test_gloo(self):
        """Its all-reduce goes round the other way, and stands in for reduce-scatter."""
        self.assert_step(ring(range(4), 1.5 * P * 4, -1) | ring(range(4), 0.75 * P * 4), 0.015,
                         transport="gloo", scheme="fsdp", reshard=False)

    def test_checkpoints_and_the_first_broadcast(self):
        for scheme, writers in (("ddp", 1), ("fsdp", 4)):
            rows = [row for row in self.table(**SMALL, scheme=scheme, plan="checkpoint") if row.bytes > 256]
            self.assertEqual((total(rows), len(rows), rows[0].dst), (14 * P, writers, self.truth["storage"]))
        rows = [row for row in self.table(**SMALL, plan="init, idle 1s, train 1") if row.bytes > 256]
        self.assertEqual([row[2:] for row in rows[:3]], [(0, 1, 4 * P), (1, 2, 4 * P), (2, 3, 4 * P)])


class RealJobs(OnRings):
    """Figures from real PyTorch jobs. On two nodes, an all-reduce sends each way just its buffer."""

    def test_resnet_50_buckets(self):
        sizes = [row.bytes for row in self.second_step(model="resnet-50", nodes=2)[0, 1]]
        self.assertEqual(sizes[:2], [212480, 424])
        self.assertEqual([size // 4 for size in sizes[2:]], [2049000, 7875584, 6563840, 6637568, 2431040])

    def test_resnet_18_over_gloo(self):
        """TCP payload on each link of a recording of PyTorch 2.13: start-up and 16 steps of DDP on four hosts."""
        recorded = {(1, 0): 1122314434, (3, 2): 1122313496, (0, 3): 1122314292, (2, 1): 1122311960,
                    (0, 1): 47480468, (0, 2): 47420300, (1, 3): 47419496}
        links = by_link(self.table(model="resnet-18", transport="gloo", steps=16, scalars=0, detail="message"))
        self.assertEqual({link for link, rows in links.items() if total(rows) > 1e6}, recorded.keys())
        for link, size in recorded.items():
            self.assert_near(total(links[link]), size, 0.0001)

    def test_llama_70b_under_fsdp(self):
        rows = self.second_step(model="llama-70b", nodes=2, scheme="fsdp", parameter_dtype="bf16")[0, 1]
        layer, root = 855654400, 2 * 32000 * 8192 + 8192
        self.assertEqual(collections.Counter(2 * row.bytes for row in rows),
                         {2 * layer: 159, 4 * layer: 80, 2 * root: 1, 4 * root: 1})


if __name__ == "__main__":
    unittest.main()
