"""Where an echo comes from, by its phases across the virtual antennas."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nocam.radar.chirp import Antennas

if TYPE_CHECKING:
    from jaxtyping import Complex, Float

_REFINEMENTS = 3


def directions(echoes: Complex[np.ndarray, "point antenna"], antennas: Antennas) -> Float[np.ndarray, "point 3"]:
    """Unit vectors (x right, y forward, z up) of the beams that receive most. z is 0 if the antennas are in one row.

    Searches x = cos(elevation) sin(azimuth) and z = sin(elevation) together, on ever finer grids.
    """
    echoes = echoes * np.array(antennas.gains, np.complex64)
    xz = np.zeros((len(echoes), 2))
    for grid, weights in _grids(antennas.positions):
        best = np.abs(echoes @ weights.T).argmax(axis=1)
        xz += grid[best]
        echoes = echoes * weights[best]  # steered there, so that the next grid is relative to it
    xz /= np.maximum(np.hypot(*xz.T), 1)[:, None]
    return np.column_stack([xz[:, 0], np.sqrt(np.maximum(1 - (xz**2).sum(axis=1), 0)), xz[:, 1]])


@lru_cache(maxsize=8)
def _grids(positions: tuple[tuple[float, float], ...]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each stage's (x, z) candidates, and the weights that form a beam toward each."""
    aperture = np.ptp(positions, axis=0)
    reach = np.where(aperture > 0, np.ceil(2 * aperture).clip(min=8), 0)  # steps to either side
    step = 1 / (reach + 0.5)
    stages = []
    for _ in range(1 + _REFINEMENTS):
        grid = np.stack(np.meshgrid(*(np.arange(-n, n + 1) for n in reach)), axis=-1).reshape(-1, 2) * step
        stages.append((grid, np.exp(1j * np.pi * grid @ np.transpose(positions)).astype(np.complex64)))
        reach, step = np.minimum(reach, 3), step / 3
    return stages
