"""Constant-false-alarm-rate detection in a range-Doppler map, in decibels. Both axes wrap around, as FFTs do."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from nocam.body.timing import peak_offset

if TYPE_CHECKING:
    from jaxtyping import Bool, Float


def noise_floor(
    decibels: Float[np.ndarray, "doppler range"], axis: int, guard: int, training: int
) -> Float[np.ndarray, "doppler range"]:
    """The mean level of `training` cells either side of each cell, beyond `guard` cells; fewer on a short axis.

    Averaging decibels, not power, keeps a strong echo from masking a weak one nearby.
    """
    size = decibels.shape[axis]
    guard = min(guard, size // 4)
    training = min(training, size // 2 - guard)
    weights = np.repeat([0.5 / training, 0, 0.5 / training], [training, 2 * guard + 1, training])
    return ndimage.correlate1d(decibels, weights, axis, mode="wrap")


def ridges(decibels: Float[np.ndarray, "doppler range"], slack: float) -> Bool[np.ndarray, "doppler range"]:
    """The cells that peak along range and are within `slack` of their eight neighbours: with 0, the peaks."""

    def highest(values: np.ndarray, axis: int) -> np.ndarray:
        return np.maximum(values, np.maximum(np.roll(values, 1, axis), np.roll(values, -1, axis)))

    along_range = highest(decibels, 1)
    return (decibels == along_range) & (decibels >= highest(along_range, 0) - slack)


def between_cells(before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`peak_offset` of three neighbouring cells; 0 on a slope."""
    on_top = (at >= before) & (at >= after)
    return on_top * peak_offset(before, at, after)
