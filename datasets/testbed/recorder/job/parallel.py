"""Spreads a model, or one pipeline stage of it, over the tensor and data dimensions of the job's mesh."""
from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import bf16_compress_hook, fp16_compress_hook
from torch.distributed.algorithms.ddp_comm_hooks.powerSGD_hook import PowerSGDState, powerSGD_hook
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

from fabtap_torch import DefendedDDP, defend_fsdp

from ..spec import Job
from .models import blocks_of

ONE_BUCKET_MIB = 65_536


def make_mesh(job: Job) -> DeviceMesh:
    """Ranks count through tp fastest, then dp, then pp, as in Megatron."""
    sizes = {"pp": job.pp, "replica": job.replicas, "dp": job.dp // job.replicas, "tp": job.tp}
    used = {name: size for name, size in sizes.items() if size > 1}
    return init_device_mesh("cpu", tuple(used.values()), mesh_dim_names=tuple(used))


def spread(job: Job, model: nn.Sequential, mesh: DeviceMesh, hooks: str | None = None) -> nn.Module:
    if job.tp > 1:
        _split_tensors(model, mesh["tp"])
    if job.scheme == "fsdp":
        sharded = _shard(job, model, mesh["replica", "dp"] if job.replicas > 1 else mesh["dp"])
        if hooks:
            defend_fsdp(sharded, hooks)
        return sharded
    if hooks:
        return DefendedDDP(model, hooks, process_group=mesh.get_group("dp"), bucket_cap_mb=job.bucket_mib)
    if job.dp > 1 and job.tp == 1:
        return _replicate(job, model, mesh.get_group("dp"))
    return model


def finish_gradients(job: Job, parameters: Iterable[Tensor], mesh: DeviceMesh) -> None:
    """DistributedDataParallel does not take split tensors, so dp x tp averages one flat buffer, as Megatron does."""
    if job.scheme == "ddp" and job.dp > 1 and job.tp > 1:
        average([local(parameter.grad) for parameter in parameters], mesh.get_group("dp"))


def average(tensors: list[Tensor], group: dist.ProcessGroup | None = None) -> None:
    flat = flatten(tensors)
    dist.all_reduce(flat, group=group)
    unflatten(flat / dist.get_world_size(group), tensors)


def flatten(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def unflatten(flat: Tensor, into: list[Tensor]) -> None:
    for tensor, piece in zip(into, flat.split([tensor.numel() for tensor in into])):
        tensor.detach().copy_(piece.view_as(tensor))


def buckets(tensors: Iterable[Tensor], mib: float) -> list[list[Tensor]]:
    """Runs of tensors, each closed as soon as it holds `mib`."""
    runs: list[list[Tensor]] = []
    for tensor in tensors:
        if not runs or sum(member.nbytes for member in runs[-1]) >= mib * 2**20:
            runs.append([])
        runs[-1].append(tensor)
    return runs


def local(tensor: Tensor) -> Tensor:
    """This rank's part of a tensor."""
    return (tensor.to_local() if isinstance(tensor, DTensor) else tensor).detach()


def _split_tensors(model: nn.Sequential, mesh: DeviceMesh) -> None:
    plan = {"attention.qkv": ColwiseParallel(), "attention.out": RowwiseParallel(),
            "mlp.0": ColwiseParallel(), "mlp.2": RowwiseParallel()}
    for block in blocks_of(model):
        parallelize_module(block, mesh, plan)


def _shard(job: Job, model: nn.Sequential, mesh: DeviceMesh) -> nn.Module:
    for block in blocks_of(model):
        fully_shard(block, mesh=mesh, reshard_after_forward=job.reshard != "none")
    return fully_shard(model, mesh=mesh, reshard_after_forward=job.reshard == "all")


def _replicate(job: Job, model: nn.Module, group: dist.ProcessGroup) -> nn.Module:
    # PowerSGD starts collectives from callbacks, which Gloo's threads would order differently on each rank.
    bucket_mib = ONE_BUCKET_MIB if job.powersgd_rank else job.bucket_mib
    # Where all forward passes come first, PyTorch 2.13 fails as it rebuilds its buckets. Looking for unused weights
    # stops that.
    forward_first = job.schedule == "gpipe" or (job.schedule == "1f1b" and job.pp > 1 and job.micro <= job.pp)
    replica = DistributedDataParallel(model, process_group=group, bucket_cap_mb=bucket_mib,
                                      find_unused_parameters=forward_first)
    if job.powersgd_rank:
        replica.register_comm_hook(PowerSGDState(group, job.powersgd_rank, start_powerSGD_iter=2), powerSGD_hook)
    if job.gradients != "fp32":
        replica.register_comm_hook(group, fp16_compress_hook if job.gradients == "fp16" else bf16_compress_hook)
    return replica
