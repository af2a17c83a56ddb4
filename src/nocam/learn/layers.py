"""Building blocks that networks share."""

from __future__ import annotations

from torch import Tensor, nn


class Residual(nn.Module):
    """A two-layer perceptron added to its own input."""

    def __init__(self, width: int, expansion: int = 2) -> None:
        super().__init__()
        inner = width * expansion
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.SiLU(), nn.Linear(inner, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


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
