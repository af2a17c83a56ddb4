"""How keypoints move, in a form in which two trackers can be compared before their worlds and clocks are known.

Places on the floor are complex numbers, Z + iX, so that a turn about Y by an angle is a product with exp(i angle).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Complex, Float

SPAN = 0.3
"""Seconds over which a movement is taken."""
_BRISK = 0.15  # metres in a span; faster movements count no more than this one
_STANCE = 0.15


def on_floor(places: Float[np.ndarray, "*batch 3"]) -> Complex[np.ndarray, "*batch"]:
    return places[..., 2] + 1j * places[..., 0]


def turned(places: Float[np.ndarray, "*batch 3"], turn: complex | np.ndarray) -> Float[np.ndarray, "*batch 3"]:
    floor, result = on_floor(places) * turn, places.copy()
    result[..., 0], result[..., 2] = floor.imag, floor.real
    return result


def movement(
    before: Float[np.ndarray, "*batch 17 3"], after: Float[np.ndarray, "*batch 17 3"]
) -> Float[np.ndarray, "*batch 17 3"]:
    """The keypoints' steps, scaled so that their squares sum to at most 1."""
    steps = after - before
    return steps / np.sqrt(energy(steps) + steps.shape[-2] * _BRISK**2)[..., None, None]


def energy(steps: Float[np.ndarray, "*batch 17 3"]) -> Float[np.ndarray, "*batch"]:
    return np.einsum("...ki,...ki->...", steps, steps)


def facing(
    radar: Float[np.ndarray, "*batch 17 3"], imu: Float[np.ndarray, "*batch 17 3"]
) -> Complex[np.ndarray, "*batch"]:
    """What two poses say of the turn from the IMUs' world to the radar's, on the scale of a product of movements."""
    theirs, ours = (floor - floor.mean(-1, keepdims=True) for floor in (on_floor(radar), on_floor(imu)))
    return _STANCE * (theirs * ours.conj()).sum(-1)
