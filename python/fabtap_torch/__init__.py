"""fabtap's defenses as PyTorch hooks: a SPEC against traffic analysis, or a robust rule against faulty workers."""
from .ddp import DefendedDDP
from .fsdp import defend_fsdp
from .robust import register_rule
from .rules import aggregate

__all__ = ["DefendedDDP", "aggregate", "defend_fsdp", "register_rule"]
