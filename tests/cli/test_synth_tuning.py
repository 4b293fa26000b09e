"""The algorithm and protocol that `fabtap synth` picks for each of NCCL's calls."""
import unittest

from generated import PARAMETERS, SMALL, SynthTest, total

EIGHT_RAILS = {"gpus_per_node": 8, "rails": 8, "link_rate": "400Gbit"}
LLAMA_FSDP = {"model": "llama-8b", "scheme": "fsdp", "parameter_dtype": "bf16"}


class Tuning(SynthTest):
    def methods(self, collective, **keys):
        """Each "algorithm protocol" that two steps use for the collective, with the most bytes first."""
        calls = self.generate("a.ftap", **{"scalars": 0, "plan": "train 2"} | keys)["nccl_calls"]
        calls.sort(key=lambda call: -call["bytes"])
        return [f"{call['algorithm']} {call['protocol']}" for call in calls if call["collective"] == collective]

    def test_larger_buffers_take_fewer_flags(self):
        job = SMALL | EIGHT_RAILS | {"nodes": 8, "layers": 1, "plan": "train 1"}
        for vocabulary, hidden, method in ((1, 8, "tree ll"), (40000, 64, "tree ll128"), (10**6, 1024, "ring simple")):
            self.assertEqual(self.methods("all-reduce", **job | {"vocabulary": vocabulary, "hidden": hidden}), [method])

    def test_more_nodes_favour_the_tree(self):
        for nodes, algorithm in ((4, "ring"), (256, "tree")):
            self.assertEqual(self.methods("all-reduce", model="resnet-50", nodes=nodes)[0].split()[0], algorithm)

    def test_one_step_mixes_ring_and_tree(self):
        """DDP's first bucket is its smallest."""
        links = self.second_step(model="gpt-2", nodes=32)
        self.assertEqual(len([link for link in links if link[1] == (link[0] + 1) % 32]), 32)
        self.assertEqual({call["algorithm"] for call in self.job["nccl_calls"]}, {"ring", "tree"})
        self.assertIn((16, 0), links)

    def test_a_gather_and_its_reduction_differ_in_protocol(self):
        job = LLAMA_FSDP | EIGHT_RAILS | {"nodes": 16, "link_rate": "200Gbit"}
        self.assertEqual(self.methods("all-gather", **job)[0], "ring ll128")
        self.assertEqual(self.methods("reduce-scatter", **job)[0], "ring simple")

    def test_two_nodes_reduce_by_tree_and_gather_by_ring(self):
        links = self.second_step(model="llama-1b", nodes=2, gpus_per_node=8, bucket="10GB")
        for link in ((0, 1), (1, 0)):
            self.assert_near(total(links[link]), 4 * self.job["parameters"], 0.001)
        self.assertEqual({call["algorithm"] for call in self.job["nccl_calls"]}, {"tree"})
        self.assertEqual(self.methods("all-gather", **LLAMA_FSDP | EIGHT_RAILS, nodes=2), ["ring simple"])

    def test_pat_needs_one_gpu_a_node_and_the_simple_protocol(self):
        job = LLAMA_FSDP | EIGHT_RAILS | {"nodes": 64, "layers": 4, "hidden": 1024, "vocabulary": 8000}
        for collective in ("all-gather", "reduce-scatter"):
            self.assertEqual(self.methods(collective, **job, tp=8), ["pat simple"])
            for keys in ({"tp": 4}, {"tp": 8, "algorithm": "ring"}, {"tp": 8, "protocol": "ll128"}):
                self.assertNotIn("pat simple", self.methods(collective, **job | keys))

    def test_large_gathers_keep_the_ring(self):
        self.assertEqual(self.methods("all-gather", **LLAMA_FSDP, nodes=8), ["ring simple"])

    def test_one_setting_leaves_the_other_free(self):
        job = {"model": "gpt-2", "nodes": 16, "scalars": 1}
        self.assertEqual(set(self.methods("all-reduce", **job, protocol="simple")), {"ring simple", "tree simple"})
        self.assertEqual(set(self.methods("all-reduce", **job, algorithm="ring")),
                         {"ring simple", "ring ll128", "ring ll"})

    def test_sockets_do_without_ll128(self):
        methods = self.methods("all-reduce", model="gpt-2", nodes=16, transport="sockets")
        self.assertNotIn("ll128", {method.split()[1] for method in methods})

    def test_gloo_has_no_choice(self):
        job = SMALL | {"transport": "gloo", "nodes": 2, "scheme": "fsdp", "steps": 2}
        self.assertEqual(self.table(**job), self.table(**job, algorithm="ring", protocol="simple"))
        self.assertNotIn("nccl_calls", self.job)

    def test_the_truth_counts_the_calls_of_training(self):
        job = self.generate("a.ftap", **SMALL, scalars=0, plan="init, train 3, eval 2")
        self.assertEqual(sum(call["bytes"] for call in job["nccl_calls"]), 3 * 4 * PARAMETERS)
        self.assertIn("flags", job["size_hidden_by"])
        self.assertTrue(self.generate("a.ftap", model="llama-7b", steps=2)["size_identifiable"])


if __name__ == "__main__":
    unittest.main()
