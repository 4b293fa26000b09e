"""An aggregation rule as DDP's communication hook."""
from dataclasses import dataclass, field

import torch.distributed as dist
from torch import Tensor
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel

from .ddp import DefendedDDP
from .rules import aggregate, check
from .wire import finished, flatten, unflatten


@dataclass
class RuleState:
    rule: str
    faulty: int
    group: dist.ProcessGroup
    held: list[Tensor] = field(default_factory=list)  # this step's buckets so far


def register_rule(model: DistributedDataParallel, rule: str, *, faulty: int) -> None:
    """Replaces DDP's average with a rule that tolerates `faulty` workers. Call it on every rank, before training."""
    if not isinstance(model, DistributedDataParallel) or isinstance(model, DefendedDDP):
        raise ValueError(f"a rule needs a plain DistributedDataParallel, not {type(model).__name__}")
    if model.skip_all_reduce_unused_params:
        raise ValueError("a rule needs every bucket; turn skip_all_reduce_unused_params off")
    check(rule, model.process_group.size(), faulty)
    model.register_comm_hook(RuleState(rule, faulty, model.process_group), rule_hook)


def rule_hook(state: RuleState, bucket: dist.GradBucket) -> Future[Tensor]:
    """Holds the buckets until the last, because a rule judges a worker by its whole gradient.

    DDP reads its buckets only after the last hook has returned. Every rank gathers all the gradients and applies the
    rule itself, so that no rank computes the result for another.
    """
    if bucket.buffer().is_sparse:
        raise ValueError("a rule needs dense gradients; set sparse=False on the embeddings")
    if bucket.index() == 0:
        state.held.clear()
    state.held.append(bucket.buffer())
    if bucket.is_last():
        own = flatten(state.held)
        gathered = own.new_empty(state.group.size(), len(own))
        dist.all_gather_single(gathered.view(-1), own, group=state.group)
        unflatten(aggregate(gathered, state.rule, faulty=state.faulty), state.held)
    return finished(bucket.buffer())
