# mypy: allow-subclassing-any
"""The models, and random data for them. The testbed's own are a Sequential of a stem, equal blocks and a head."""
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..spec import LIBRARIES, Model
from . import libraries

PIXELS, DIGITS = 64, 10  # of scikit-learn's digits


class Embedding(nn.Module):
    def __init__(self, shape: Model) -> None:
        super().__init__()
        self.tokens = nn.Embedding(shape.vocab, shape.width)
        self.positions = nn.Embedding(shape.seq, shape.width)

    def forward(self, tokens: Tensor, first_position: int = 0) -> Tensor:
        return self.tokens(tokens) + self.positions(first_position + torch.arange(tokens.size(1)))


class Attention(nn.Module):
    def __init__(self, shape: Model) -> None:
        super().__init__()
        self.head_width = shape.width // shape.heads
        self.qkv = nn.Linear(shape.width, 3 * shape.width)  # head by head, so that a column split keeps heads whole
        self.out = nn.Linear(shape.width, shape.width)

    def forward(self, x: Tensor, cache: list[Tensor] | None) -> Tensor:
        """A cache, if given, holds the keys and values so far. Once it is filled, x is a single token."""
        query, key, value = self.qkv(x).unflatten(-1, (-1, 3 * self.head_width)).transpose(1, 2).chunk(3, dim=-1)
        if cache:
            key, value = torch.cat([cache[0], key], dim=2), torch.cat([cache[1], value], dim=2)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=not cache)
        if cache is not None:
            cache[:] = key, value
        return self.out(mixed.transpose(1, 2).flatten(2))


class TransformerBlock(nn.Module):
    def __init__(self, shape: Model) -> None:
        super().__init__()
        width = shape.width
        self.attention_norm, self.attention = nn.LayerNorm(width), Attention(shape)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: Tensor, cache: list[Tensor] | None = None) -> Tensor:
        x = x + self.attention(self.attention_norm(x), cache)
        return x + self.mlp(self.mlp_norm(x))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Wait(torch.autograd.Function):
    """Passes a tensor on after a wait, and its gradient back after twice that."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, x: Tensor, seconds: float) -> Tensor:
        context.seconds = seconds
        time.sleep(seconds)
        return x.clone()

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, None]:
        time.sleep(2 * context.seconds)
        return gradient, None


def build(shape: Model) -> nn.Sequential:
    model = nn.Sequential(libraries.build(shape)) if shape.kind in LIBRARIES else _build_own(shape)
    if shape.block_s:
        for block in blocks_of(model):
            block.register_forward_hook(lambda _block, _inputs, output: Wait.apply(output, shape.block_s))
    parameters = list(model.parameters())
    for parameter in parameters[:int(shape.frozen * len(parameters))]:
        parameter.requires_grad_(False)
    return model


def _build_own(shape: Model) -> nn.Sequential:
    width, layers = shape.width, range(shape.layers)
    if shape.kind == "gpt":
        stem, blocks = Embedding(shape), [TransformerBlock(shape) for _ in layers]
        head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, shape.vocab, bias=False))
    elif shape.kind == "convnet":
        stem = _convolution(3, width, stride=4)
        blocks = [Residual(_convolution(width, width), _convolution(width, width)) for _ in layers]
        head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, shape.vocab))
    elif shape.kind == "digits":
        stem = _dense(PIXELS, width, shape.batch_norm)
        blocks = [Residual(_dense(width, width, shape.batch_norm)) for _ in layers[1:]]
        head = nn.Linear(width, DIGITS)
    else:
        stem, blocks = nn.Linear(width, width), [Residual(nn.Linear(width, width), nn.GELU()) for _ in layers]
        head = nn.Linear(width, shape.vocab)
    return nn.Sequential(stem, *blocks, head)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs),
                         nn.ReLU())


def _dense(inputs: int, outputs: int, batch_norm: bool) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs) if batch_norm else nn.Identity(),
                         nn.ReLU())


def blocks_of(model: nn.Sequential) -> list[nn.Module]:
    """The blocks of a model, or of a slice of one."""
    if isinstance(model[0], libraries.LanguageModel):
        return model[0].blocks()
    return [layer for layer in model if isinstance(layer, (TransformerBlock, Residual))]


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def batch(shape: Model, size: int) -> tuple[Tensor, Tensor]:
    """Inputs and their targets."""
    if shape.reads_tokens:
        return torch.randint(shape.vocab, (size, shape.seq)), torch.randint(shape.vocab, (size, shape.seq))
    features = (shape.width,) if shape.kind == "mlp" else (3, shape.seq, shape.seq)
    return torch.randn(size, *features), torch.randint(shape.vocab, (size,))


def loss(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, -2), targets.flatten())
