"""Runs the tests of a module on several ranks at once, over loopback."""
import multiprocessing
import os
import tempfile
import traceback
from datetime import timedelta

import torch
import torch.distributed as dist

torch.set_num_threads(1)  # a pool of threads does not survive a fork
torch.optim.SGD([torch.zeros(1, requires_grad=True)])  # imports much of PyTorch once, before any rank is forked


def run(count, function, *arguments):
    """Calls `function` in `count` processes that share a process group, and returns their results by rank."""
    with tempfile.TemporaryDirectory() as folder:
        context = multiprocessing.get_context("fork")
        ranks = [context.Process(target=_rank, args=(folder, rank, count, function, arguments))
                 for rank in range(count)]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
        assert not any(rank.exitcode for rank in ranks), "a rank failed; its traceback is above"
        return [torch.load(f"{folder}/{rank}", weights_only=False) for rank in range(count)]


def _rank(folder, rank, count, function, arguments):
    try:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        dist.init_process_group("gloo", f"file://{folder}/store", timedelta(seconds=120), count, rank)
        torch.save(function(*arguments), f"{folder}/{rank}")
        dist.barrier()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
