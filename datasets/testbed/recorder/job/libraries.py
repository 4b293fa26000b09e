# mypy: allow-subclassing-any
"""Models of torchvision and transformers, with random weights. A library is imported only when a case names it."""
from torch import Tensor, nn

from ..spec import Model


class LanguageModel(nn.Module):
    """A model of transformers that maps tokens to logits, as the testbed's own do."""

    def __init__(self, inner: nn.Module, layers: int) -> None:
        super().__init__()
        self.inner, self.layers = inner, layers

    def forward(self, tokens: Tensor) -> Tensor:
        return self.inner(input_ids=tokens).logits

    def blocks(self) -> list[nn.Module]:
        lists = (module for module in self.modules() if isinstance(module, nn.ModuleList))
        return list(next(modules for modules in lists if len(modules) == self.layers))


def build(shape: Model) -> nn.Module:
    return _vision_model(shape) if shape.kind == "torchvision" else _language_model(shape)


def _vision_model(shape: Model) -> nn.Module:
    import torchvision
    return torchvision.models.get_model(shape.name, weights=None, num_classes=shape.vocab)


def _language_model(shape: Model) -> nn.Module:
    import transformers
    config = transformers.AutoConfig.for_model(
        shape.name, vocab_size=shape.vocab, hidden_size=shape.width, num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads, num_key_value_heads=shape.heads, head_dim=shape.width // shape.heads,
        intermediate_size=4 * shape.width, ffn_dim=4 * shape.width, max_position_embeddings=2 * shape.seq,
        pad_token_id=0, bos_token_id=0, eos_token_id=0, use_cache=False)
    masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    model = (transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM).from_config(config)
    if shape.lora_rank:
        import peft
        model = peft.get_peft_model(model, peft.LoraConfig(r=shape.lora_rank, target_modules="all-linear"))
    return LanguageModel(model, shape.layers)
