"""From the radius that holds the people in the training data to one that holds someone new."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from nocam.body.skeleton import JOINT_NAMES

if TYPE_CHECKING:
    from jaxtyping import Float

    Logarithms = Float[Tensor, "frame 24"]

COVERAGE = 0.9
"""The share of the time in which `uncertainty` holds a joint."""
_SLOPES = [tenth / 10 for tenth in range(8)]


def quantile_loss(beyond: Tensor) -> Tensor:
    """Least when `COVERAGE` of the values lie below zero."""
    return torch.maximum(COVERAGE * beyond, (COVERAGE - 1) * beyond).mean()


class Widening(nn.Module):
    """A factor for each joint, and more of it in doubtful frames: what is learnt by heart helps most in those."""

    offsets: Tensor
    slope: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("offsets", torch.zeros(len(JOINT_NAMES)))
        self.register_buffer("slope", torch.zeros(1))

    def forward(self, radii: Logarithms) -> Logarithms:
        return _steeper(radii, self.slope) + self.offsets

    def fit(self, radii: Logarithms, distances: Logarithms) -> None:
        """To the errors of people whom training has not seen."""
        excesses = {slope: distances - _steeper(radii, slope) for slope in _SLOPES}
        offsets = {slope: excess.quantile(COVERAGE, dim=0) for slope, excess in excesses.items()}
        best = min(_SLOPES, key=lambda slope: float(quantile_loss((excesses[slope] - offsets[slope])[:, 1:])))
        self.slope.fill_(best)
        self.offsets.copy_(offsets[best])


def _steeper(radii: Logarithms, slope: Tensor | float) -> Logarithms:
    return radii + slope * radii[:, 1:].mean(1, keepdim=True)
