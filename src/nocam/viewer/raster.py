"""Triangles to pixels, in NumPy, so that clips need neither a browser nor a graphics card."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float, Int


def rasterise(
    vertices: Float[np.ndarray, "vertex 4"], faces: Int[np.ndarray, "face 3"], width: int, height: int
) -> tuple[Int[np.ndarray, " fragment"], Float[np.ndarray, " fragment"], Float[np.ndarray, " fragment"]]:
    """The pixel (row by row), nearness and shade wherever a triangle that faces the camera covers a pixel.

    A vertex is x and y in pixels (y down), a nearness and a shade; the last two are interpolated.
    """
    first, second, third = (vertices.take(corners, axis=0) for corners in faces.T)
    one, other = (second - first).T, (third - first).T
    area = one[0] * other[1] - one[1] * other[0]
    front = np.flatnonzero(area < -1e-6)
    corners, one, other, area = (
        np.stack([first, second, third]).take(front, 1),
        one[:, front],
        other[:, front],
        area[front],
    )
    x, y = corners[..., 0], corners[..., 1]

    top, bottom = (np.ceil(edge).clip(0, height).astype(int) for edge in (y.min(0), y.max(0)))
    face, row = _ranges(top, bottom)
    # Each row of a triangle runs between the two edges that cross it.
    x0, y0 = x.take(face, 1), y.take(face, 1) - row.astype(np.float32)
    x1, y1 = np.roll(x0, 1, axis=0), np.roll(y0, 1, axis=0)
    crossed = (y0 > 0) != (y1 > 0)
    crossing = np.where(crossed, (x0 * y1 - x1 * y0) / np.where(crossed, y1 - y0, 1), np.nan)
    left, right = (np.ceil(end.reduce(crossing)).clip(0, width).astype(int) for end in (np.fmin, np.fmax))
    span, column = _ranges(left, right)

    across = ((one[2:] * other[1] - other[2:] * one[1]) / area).take(face, 1)
    down = ((other[2:] * one[0] - one[2:] * other[0]) / area).take(face, 1)
    start = corners[0, :, 2:].T.take(face, 1) - down * y0[0] + across * (left - x0[0]).astype(np.float32)
    nearness, shade = start.take(span, 1) + across.take(span, 1) * (column - left[span]).astype(np.float32)
    return row[span] * width + column, nearness, shade


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members of many ranges, one after the other: which range each is from, and its value."""
    counts = stops - starts
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (stops - counts.cumsum())[owner]


def nearest(pixels: np.ndarray, nearness: np.ndarray, count: int) -> Int[np.ndarray, " seen"]:
    """The fragments that nothing hides, in a picture of `count` pixels."""
    depths = np.zeros(count, np.float32)
    np.maximum.at(depths, pixels, nearness)
    return np.flatnonzero(nearness == depths[pixels])
