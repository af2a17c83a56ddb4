"""Vectors and rotations in PyTorch, laid out for speed: many items side by side in the last axis.

Vectors are (..., xyz, item). Rotations are their three axes, (..., xyz, axis, item).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nocam.body.rotations import MATRIX_FROM_PRODUCTS

if TYPE_CHECKING:
    from jaxtyping import Float

    Vectors = Float[Tensor, "*batch 3 item"]
    Axes = Float[Tensor, "*batch 3 3 item"]


def cross(a: Vectors, b: Vectors) -> Vectors:
    (ax, ay, az), (bx, by, bz) = a.split(1, -2), b.split(1, -2)
    return torch.cat([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -2)


def dot(a: Vectors, b: Vectors) -> Float[Tensor, "*batch 1 item"]:
    return (a * b).sum(-2, keepdim=True)


def length(vectors: Vectors, floor: float = 1e-6) -> Float[Tensor, "*batch 1 item"]:
    """Never below `floor`, and smooth there."""
    return (dot(vectors, vectors) + floor**2).sqrt()


def from_quaternions(wxyz: Float[Tensor, "time batch item 4"]) -> Axes:
    products = (wxyz.unsqueeze(-1) * wxyz.unsqueeze(-2)).flatten(-2)
    matrices = products @ torch.as_tensor(MATRIX_FROM_PRODUCTS, device=wxyz.device)
    return matrices.transpose(2, 3).reshape(-1, wxyz.shape[1], 3, 3, wxyz.shape[2])


def from_two_axes(x: Vectors, y: Vectors) -> Axes:
    """The rotation whose X and Y axes are closest to these two vectors, trusting both alike."""
    x, y = x / length(x), y / length(y)
    middle, apart = x + y, x - y
    middle, apart = middle / (length(middle) * 2**0.5), apart / (length(apart) * 2**0.5)
    x, y = middle + apart, middle - apart
    return torch.stack([x, y, cross(x, y)], -2)


def turn_between(start: Axes, end: Axes) -> Vectors:
    """The turn in the world from `start` to `end`: its axis times 2 sin(angle / 2), which is the angle when small."""
    twice_sine = cross(start.flatten(-2), end.flatten(-2)).reshape(start.shape).sum(-2)
    trace = (start * end).sum((-3, -2)).unsqueeze(-2)
    return twice_sine / (1 + trace).clamp(min=1e-2).sqrt()


def turned(vectors: Vectors, turn: Vectors) -> Vectors:
    """`vectors` after a turn in the form that `turn_between` gives."""
    sideways = cross(turn, vectors)
    return vectors + (1 - dot(turn, turn) / 4).clamp(min=0).sqrt() * sideways + cross(turn, sideways) / 2


def apply(matrix: Float[Tensor, "*batch 3 3"], vectors: Vectors) -> Vectors:
    """`matrix @ vectors`, which for many small matrices is several times slower on a CPU."""
    return (matrix.unsqueeze(-1) * vectors.unsqueeze(-3)).sum(-2)


def in_own_axes(axes: Axes, vectors: Vectors) -> Vectors:
    return (axes * vectors.unsqueeze(-2)).sum(-3)
