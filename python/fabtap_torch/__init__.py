"""fabtap's application defenses as PyTorch hooks, configured by the SPEC that `fabtap score` recommends."""
from .ddp import DefendedDDP
from .fsdp import defend_fsdp

__all__ = ["DefendedDDP", "defend_fsdp"]
