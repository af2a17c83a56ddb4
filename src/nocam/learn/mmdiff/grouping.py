"""Choosing points from padded clouds, in plain PyTorch. Padding is never taken for a point."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

FAR = 1e6
"""The squared distance of padding."""
PER_METRE = 4.0
"""The scale at which places enter a network, so that a body's spread is about 1."""


def pick(rows: Float[Tensor, "frame point width"], index: Int[Tensor, "frame *chosen"]) -> Tensor:
    """Each frame's own rows, as (frame, *chosen, width)."""
    first = torch.arange(rows.shape[0], device=rows.device) * rows.shape[1]
    flat = index + first.reshape(-1, *[1] * (index.ndim - 1))
    return rows.flatten(0, 1).index_select(0, flat.flatten()).reshape(*index.shape, int(rows.shape[-1]))


def nearest(
    anchors: Float[Tensor, "frame anchor 3"],
    places: Float[Tensor, "frame point 3"],
    present: Bool[Tensor, "frame point"],
    count: int,
) -> tuple[Float[Tensor, "frame anchor count"], Int[Tensor, "frame anchor count"]]:
    """Squared distances, rising, and the points that have them."""
    with torch.autocast(places.device.type, enabled=False):
        anchors = anchors.detach().float()
        own = torch.where(present, places.square().sum(-1), 2 * FAR).unsqueeze(1)
        squares = anchors.square().sum(-1, keepdim=True) + own - 2 * anchors @ places.transpose(1, 2)
    return squares.topk(count, largest=False)


def farthest_points(
    places: Float[Tensor, "frame point 3"], present: Bool[Tensor, "frame point"], count: int
) -> tuple[Int[Tensor, "frame count"], Bool[Tensor, "frame count"]]:
    """From the first point on, each time the one farthest from those before; and False once they have run out."""
    gaps, chosen, real = torch.where(present, FAR, -1.0), [], []
    for _ in range(count):
        gap, index = gaps.max(1, keepdim=True)
        chosen.append(index)
        real.append(gap > 0)
        gaps = torch.minimum(gaps, (places - pick(places, index)).square().sum(-1))
    return torch.cat(chosen, 1), torch.cat(real, 1)


def ball_query(
    anchors: Tensor, places: Tensor, present: Tensor, radius: float, count: int
) -> tuple[Int[Tensor, "frame anchor count"], Bool[Tensor, "frame anchor count"]]:
    """The nearest points, and which of them lie within the radius."""
    squares, index = nearest(anchors, places, present, count)
    return index, squares <= radius**2


def compact(
    points: Float[Tensor, "frame point column"], present: Bool[Tensor, "frame point"], least: int
) -> tuple[Tensor, Tensor]:
    """The same clouds, with no more padding than the fullest one needs."""
    kept = present.long().sum(1).max().clamp(min=least)
    rank = torch.arange(present.shape[1], device=present.device) - present.long() * present.shape[1]
    rank, index = rank.sort(1)
    return pick(points, index[:, :kept]), rank[:, :kept] < 0
