"""Building blocks that networks share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn


def add_constants(module: nn.Module, constants: Mapping[str, Any]) -> None:
    """As 32-bit tensors that move with the module, but stay out of its checkpoints."""
    for name, value in constants.items():
        module.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)


class Residual(nn.Module):
    """A two-layer perceptron added to its own input."""

    def __init__(self, width: int, expansion: int = 2) -> None:
        super().__init__()
        inner = width * expansion
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.SiLU(), nn.Linear(inner, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


class Gated(nn.Module):
    """`Residual` with products of features in the hidden layer, as composing rotations takes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner = width * 3 // 2
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 2 * self.inner), nn.Linear(self.inner, width)

    def forward(self, features: Tensor) -> Tensor:
        gate, value = self.up(self.norm(features)).split(self.inner, -1)
        return features + self.down(nn.functional.silu(gate) * value)


class Recurrent(nn.Module):
    """A GRU added to its own input, over (time, batch, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gru = nn.GRU(width, width)

    def forward(self, features: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The new features, and the (batch, width) state after the last frame."""
        remembered, last = self.gru(self.norm(features), hidden[None].to(features.dtype))
        return features + remembered, last[0].float()
