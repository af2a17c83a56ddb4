"""What a radar measures of a place: the sines of two angles, and the range."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float


def to_beams(xyz: Float[np.ndarray, "3 *batch"]) -> Float[np.ndarray, "3 *batch"]:
    """X over range, Y over range and range, for a radar at the origin that looks along -Z."""
    x, y, z = xyz
    distance = np.sqrt(x * x + y * y + z * z + 1e-9)
    return np.stack([x / distance, y / distance, distance])


def from_beams(beams: Float[np.ndarray, "3 *batch"]) -> Float[np.ndarray, "3 *batch"]:
    """Sines that no direction has give a point in the radar's own plane, at the same range."""
    across, up, distance = beams
    off_axis = across * across + up * up
    scale = distance / np.sqrt(np.maximum(off_axis, 1))
    return np.stack([across * scale, up * scale, -np.sqrt(np.maximum(1 - off_axis, 0)) * distance])
