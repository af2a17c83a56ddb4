"""The wearer's place from the radar's points themselves, now that the IMUs say how the body lies about its pelvis."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.fusion.movement import on_floor

if TYPE_CHECKING:
    from jaxtyping import Complex, Float

# Chosen on the validation subjects.
_REACH, _SKIN = 0.6, 0.07
"""Metres from the body's middle to its farthest echo, and by which echoes are nearer to the radar than it."""
_SHARE, _FEW = 0.55, 5
"""The weight of many points against the tracker's pelvis, and the number that gets half of it."""


def moving(points: Float[np.ndarray, "point 5"]) -> tuple[Complex[np.ndarray, " moving"], np.ndarray]:
    """Of points in the world: the places of those with a Doppler speed, and their rows."""
    rows = np.flatnonzero((np.abs(points[:, 3]) > 0) & np.isfinite(points[:, :3]).all(1))
    return on_floor(points[rows]), rows


def support(place: complex, echoes: Complex[np.ndarray, " point"]) -> float:
    """From 0 to 1, how many points there are at a place; 1 if the frame has none with a Doppler speed."""
    count = np.count_nonzero(np.abs(echoes - place) < _REACH)
    return float(count / (count + _FEW)) if len(echoes) else 1.0


def pelvis_place(tracked: complex, middle: complex, echoes: Complex[np.ndarray, " point"]) -> complex:
    """`middle` leads from the pelvis to the middle of the body. The radar is above the origin."""
    expected = tracked + middle
    offsets = echoes - expected * (1 - _SKIN / max(abs(expected), _SKIN))
    own = offsets[np.abs(offsets) < _REACH]
    return tracked + _SHARE * complex(own.sum()) / (len(own) + _FEW)
