"""Transformer layers over padded sets of tokens, whose heads may be together wider than the tokens."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nocam.learn.radar.encoder import MASKED

if TYPE_CHECKING:
    from jaxtyping import Bool, Float


def perceptron(*widths: int) -> nn.Sequential:
    """Linear layers with a SiLU between each two."""
    return nn.Sequential(*[part for sizes in pairwise(widths) for part in (nn.SiLU(), nn.Linear(*sizes))][1:])


def keep_variance(*networks: nn.Module) -> None:
    """For layers that have batch normalisation in the original. That would take padding for points."""
    for network in networks:
        for name, weights in network.named_parameters():
            if weights.ndim > 1:
                nn.init.kaiming_normal_(weights)
            elif "bias" in name:
                nn.init.zeros_(weights)


def zeroed(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, head_width
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value = (nn.Linear(width, heads * head_width, bias=False) for _ in range(3))
        self.weights = nn.Softmax(-1)
        self.output = nn.Linear(heads * head_width, width)

    def forward(
        self, tokens: Float[Tensor, "frame token width"], present: Bool[Tensor, "frame token"] | None = None,
        first: int | None = None,
    ) -> Tensor:  # fmt: skip
        """The tokens plus what they attend to. With `first`, only that many are worked out."""

        def by_head(features: Tensor) -> Tensor:
            return features.reshape(tokens.shape[0], -1, self.heads, self.head_width).transpose(1, 2)

        normed = self.norm(tokens)
        query = by_head(self.query(normed[:, :first]))
        logits = query @ by_head(self.key(normed)).transpose(2, 3) * self.head_width**-0.5
        if present is not None:
            logits = logits + torch.where(present, 0.0, MASKED)[:, None, None].to(logits.dtype)
        attended = self.weights(logits) @ by_head(self.value(normed))
        return tokens[:, :first] + self.output(attended.transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int, heads: int, head_width: int, feedforward: int) -> None:
        super().__init__()
        self.attention = nn.ModuleList(Attention(width, heads, head_width) for _ in range(layers))
        self.feedforward = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), perceptron(width, feedforward, width)) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, present: Tensor | None = None, first: int | None = None) -> Tensor:
        for attention, feedforward in zip(self.attention, self.feedforward, strict=True):
            tokens = attention(tokens, present, first if attention is self.attention[-1] else None)
            tokens = tokens + feedforward(tokens)
        return self.norm(tokens)
