"""The hooks on real process groups: what they train, what they send and when, and what they refuse."""
import json
import pickle
import time
import unittest
import warnings
from unittest import mock

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel

import ranks
from fabtap_torch import DefendedDDP, defend_fsdp
from fabtap_torch.compression import FADE, Compressor

LOSSLESS = ["none", "pad-gradients", "pad-gradients:to=padme", "fuse", "step-time:period=1ms",
            "pad-gradients:to=1MB+fuse+step-time:period=1ms"]
SMALL_BUCKETS = {"bucket_cap_mb": 0.004}


def network(width=33, depth=2, seed=None):
    torch.manual_seed(dist.get_rank() if seed is None else seed)  # DDP must bring the ranks to the same start
    hidden = [layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.BatchNorm1d(width), nn.Tanh())]
    return nn.Sequential(nn.Linear(8, width), *hidden, nn.Linear(width, 2))


def replicate(module, spec, **options):
    return DistributedDataParallel(module, **options) if spec is None else DefendedDDP(module, spec, **options)


def shard(spec, mesh=None, **shape):
    model, mesh = network(seed=0, **shape), mesh or init_device_mesh("cpu", (dist.get_world_size(),))
    for part in (model[1], model[4], model):
        fully_shard(part, mesh=mesh)
    if spec:
        defend_fsdp(model, spec)
    return model


def train(model, steps=4, micro=1, before_step=lambda step: None, optimizer=None):
    data = torch.Generator().manual_seed(dist.get_rank())
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.05)

    def backward():
        x = torch.randn(16, 8, generator=data)
        loss = (model(x) - x[:, :2]).square().mean()
        loss.backward()
        return loss.item()

    for step in range(steps):
        before_step(step)
        for _ in range(micro - 1):
            with model.no_sync():
                backward()
        loss = backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss


def weights(model):
    return torch.cat([getattr(p, "to_local", p.detach)().detach().flatten() for p in model.parameters()])


def sent_by(action):
    """(time, collective, bytes) of each call on the job's group. PyTorch's own log also has DDP's calls from C++."""
    def log():
        entries = json.loads(torch._C._distributed_c10d._dump_fr_trace_json()).get("entries", [])
        return [entry for entry in entries if entry["process_group"][1] == "default_pg"]

    known = len(log())
    action()
    sizes = {"Float": 4, "BFloat16": 2, "Byte": 1, "Int": 4, "Long": 8}
    return [(entry["time_created_ns"] / 1e9, entry["profiling_name"].split(":")[1],
             torch.Size(entry["input_sizes"][0]).numel() * sizes[entry["input_dtypes"][0]]) for entry in log()[known:]]


def shapes(messages):
    return [message[1:] for message in messages]


def large(messages, name="all_reduce"):
    return [size for _, collective, size in messages if collective == name and size > 32]


class OnRanks(unittest.TestCase):
    """Runs the body of each test on every rank."""
    count = 2

    def _callTestMethod(self, method):
        def quietly():
            warnings.simplefilter("ignore")
            method()
        with mock.patch.dict("os.environ", TORCH_FR_BUFFER_SIZE="10000"):
            ranks.run(self.count, quietly)

    def assertSameOnAllRanks(self, tensor, expected=True):
        everyone = [None] * self.count
        dist.all_gather_object(everyone, pickle.dumps(tensor.tolist()))
        self.assertEqual(len(set(everyone)) == 1, expected)


def trained(spec, micro=1, **options):
    model = replicate(network(), spec, **SMALL_BUCKETS, **options)
    train(model, micro=micro)
    return model


class Weights(OnRanks):
    def test_padding_and_waiting_change_no_bit(self):
        for options in ({}, {"micro": 2, "gradient_as_bucket_view": True}):
            plain = weights(trained(None, **options))
            for spec in LOSSLESS:
                self.assertTrue(torch.equal(weights(trained(spec, **options)), plain), (spec, options))

    def test_nor_do_they_under_fsdp(self):
        models = [shard(spec) for spec in (None, "pad-gradients+step-time:period=1ms")]
        for model in models:
            train(model)
        self.assertTrue(torch.equal(*map(weights, models)))

    def test_fuse_keeps_the_layout_of_channels_last_weights(self):
        def gradient(spec):
            torch.manual_seed(0)
            module = nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last)
            model = replicate(module, spec)
            model(torch.randn(2, 3, 5, 5) + dist.get_rank()).square().sum().backward()
            return module.weight.grad
        self.assertTrue(torch.equal(gradient("fuse"), gradient(None)))

    def test_synchronize_gives_every_rank_the_buffers_that_ddp_would(self):
        plain, defended = trained(None), trained("fuse")
        plain.eval()(torch.zeros(2, 8))
        defended.synchronize()
        for ours, theirs in zip(defended.buffers(), plain.buffers(), strict=True):
            self.assertTrue(torch.equal(ours, theirs))

    def test_lossy_defenses_learn_and_keep_the_replicas_together(self):
        for spec in ("compress:ratio=1.5", "compress:ratio=8", "sync:every=4", "sync:every=2+compress+pad-gradients"):
            model = replicate(network(), spec, **SMALL_BUCKETS)
            self.assertLess(train(model, 81), 0.25, spec)  # it starts near 1
            self.assertSameOnAllRanks(weights(model), "sync" not in spec)
            model.synchronize()
            self.assertSameOnAllRanks(weights(model))

    def test_sync_averages_what_the_ranks_learnt_alone(self):
        alone, model = network(seed=0), replicate(network(seed=0), "sync:every=4")
        train(alone)
        train(model)
        model.synchronize()
        mean = weights(alone) / self.count
        dist.all_reduce(mean)
        torch.testing.assert_close(weights(model), mean)

    def test_a_compressed_average_keeps_a_checkpoint_that_was_loaded(self):
        saved, model = network(seed=7), replicate(network(), "sync:every=2+compress:ratio=16")
        model.module.load_state_dict(saved.state_dict())
        train(model, optimizer=torch.optim.SGD(model.parameters(), lr=0))
        self.assertTrue(torch.equal(weights(model), weights(saved)))


class WeightsOnThreeRanks(OnRanks):
    count = 3

    def test_only_the_order_of_summation_changes(self):
        """A ring adds in an order that depends on a value's place in the message. Padding and fusing move values."""
        plain = weights(trained(None))
        self.assertTrue(torch.equal(weights(trained("step-time:period=1ms")), plain))
        for spec in LOSSLESS:
            torch.testing.assert_close(weights(trained(spec)), plain, rtol=0, atol=1e-6)


class Traffic(OnRanks):
    def sent(self, spec, steps=4, **shape):
        return sent_by(lambda: train(replicate(network(**shape), spec, **SMALL_BUCKETS), steps))

    def test_two_models_send_the_same_from_start_up_on(self):
        for spec in ("pad-gradients+fuse", "pad-gradients+fuse+compress", "pad-gradients+sync:every=2"):
            wide, deep = self.sent(spec, width=36, depth=2), self.sent(spec, width=20, depth=6)
            self.assertEqual(shapes(wide), shapes(deep))
            self.assertEqual(large(wide, "broadcast"), [16384])
        self.assertNotEqual(shapes(self.sent("fuse", width=36, depth=2)), shapes(self.sent("fuse", width=20, depth=6)))

    def test_bytes_of_four_steps(self):
        size = 4 * weights(network()).numel()
        for spec, total in {"fuse": 4 * size, "pad-gradients": 4 * 16384, "pad-gradients:to=5000": 4 * 15000,
                            "pad-gradients+compress:ratio=8": 4 * 2048, "sync:every=3": size}.items():
            self.assertEqual(sum(large(self.sent(spec))), total, spec)
        self.assertAlmostEqual(sum(large(self.sent("compress:ratio=3"))), 4 * size / 3, delta=4)

    def test_only_fuse_joins_the_buckets(self):
        self.assertEqual(len(large(self.sent("fuse"))), 4)
        self.assertGreater(len(large(self.sent("pad-gradients"))), 4)

    def test_fsdp_pads_every_collective(self):
        def sizes(spec):
            model = shard(spec, width=32)
            return [size for _, _, size in sent_by(lambda: train(model, 1))]
        factor = 16384 / (4 * weights(network(width=32)).numel())
        for padded, plain in zip(sizes("pad-gradients"), sizes(None), strict=True):
            self.assertAlmostEqual(padded, plain * factor, delta=8)
        self.assertGreater(len(sizes(None)), 3)

    def test_a_model_larger_than_the_pad_is_reported(self):
        with self.assertWarnsRegex(RuntimeWarning, "padded to a multiple"):
            DefendedDDP(network(), "pad-gradients:to=5000")


class Timing(OnRanks):
    def departures(self, build, computing_s):
        """When each step's first collective starts, on a clock that only sleeping and `computing_s` advance."""
        now, times = [0.0], []

        def sleep(seconds):
            now[0] += seconds

        def noted(collective):
            return lambda *arguments, **keywords: times.append(now[0]) or collective(*arguments, **keywords)

        with mock.patch.multiple(time, monotonic=lambda: now[0], sleep=sleep):
            model = build()
            with mock.patch.multiple(dist, all_reduce=noted(dist.all_reduce), all_gather=noted(dist.all_gather),
                                     all_gather_single=noted(dist.all_gather_single)):
                train(model, len(computing_s), before_step=lambda step: sleep(computing_s[step]))
        return sorted(set(times)), model

    def test_steps_leave_on_ticks_even_when_late(self):
        for chain, expected in {"": [2, 4, 8, 10], "+fuse": [2, 4, 8, 10], "+sync:every=3": [10]}.items():
            with self.assertWarnsRegex(RuntimeWarning, "more than the period"):
                times, model = self.departures(
                    lambda: DefendedDDP(network(), "step-time:period=2s" + chain, **SMALL_BUCKETS), [0.5, 1.5, 2.5, 1])
            self.assertEqual((times, model.clock.missed_ticks), (expected, 1))

    def test_under_fsdp_too(self):
        self.assertEqual(self.departures(lambda: shard("step-time:period=2s"), [0.5, 1.5, 2.5, 1])[0], [2, 4, 8, 10])


class TwoOrders(nn.Module):
    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList(nn.Linear(8, 2) for _ in range(2))

    def forward(self, x):
        return self.branches[dist.get_rank()](x) + 2 * self.branches[1 - dist.get_rank()](x)


class Refusals(OnRanks):
    def test_what_would_be_sent_undefended(self):
        def with_zero():
            model = DefendedDDP(network(), "pad-gradients")
            train(model, optimizer=ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1))

        for cause, action in {
            "no defense 'constant'": lambda: DefendedDDP(network(), "fuse+constant:rate=1Gbit"),
            "find_unused_parameters": lambda: DefendedDDP(network(), "fuse", find_unused_parameters=True),
            "already sent": lambda: DefendedDDP(DistributedDataParallel(network()), "fuse"),
            "SyncBatchNorm": lambda: DefendedDDP(nn.SyncBatchNorm.convert_sync_batchnorm(network()), "fuse"),
            "sparse": lambda: DefendedDDP(nn.Embedding(4, 4, sparse=True), "fuse"),
            "one real type": lambda: DefendedDDP(nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1).double()), "fuse"),
            "ranks differ in their SPEC": lambda: DefendedDDP(network(), ["fuse", "sync"][dist.get_rank()]),
            "shapes": lambda: DefendedDDP(network(width=8 + dist.get_rank()), "pad-gradients:to=1MB"),
            "uneven inputs": lambda: DefendedDDP(network(), "fuse").join(),
            "ZeroRedundancyOptimizer": with_zero,
            "fully_shard": lambda: defend_fsdp(network(), "pad-gradients"),
            "whole replicas": lambda: shard("sync"),
            "MixedPrecisionPolicy": lambda: shard("compress"),
            "HSDP": lambda: shard("pad-gradients", init_device_mesh("cpu", (1, 2), mesh_dim_names=("copy", "shard"))),
        }.items():
            with self.assertRaisesRegex(ValueError, cause):
                action()

    def test_buckets_that_differ_between_ranks_need_fuse(self):
        model = DefendedDDP(TwoOrders(), "fuse")
        train(model)
        self.assertSameOnAllRanks(weights(model))
        with self.assertRaisesRegex(RuntimeError, "different orders"):
            train(DefendedDDP(TwoOrders(), "pad-gradients"))


class Compression(unittest.TestCase):
    def test_unsent_values_arrive_later_and_faded(self):
        compressor, parameters = Compressor(), [torch.empty(4), torch.empty(6)]
        values, arrived = torch.linspace(0.1, 1, 10), torch.zeros(10)
        for step in range(20):
            message = torch.empty(3, dtype=torch.bfloat16)
            start = compressor.select(values * (step == 0), parameters, into=message)
            arrived += compressor.expand(message, start, into=torch.empty(10))
        torch.testing.assert_close(arrived, values * FADE ** (torch.arange(10) // 3), rtol=0.002, atol=0)

    def test_an_overflow_does_not_last(self):
        compressor, parameters, message = Compressor(), [torch.empty(4)], torch.empty(2)
        compressor.select(torch.full((4,), torch.inf), parameters, into=message)
        self.assertTrue(message.isinf().all())
        compressor.select(torch.ones(4), parameters, into=message)
        self.assertEqual(message.tolist(), [1, 1])
