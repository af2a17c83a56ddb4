"""Short stretches from all over a stream, so that checks cost the same whatever its length."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_MOST, _CLOSEST_SECONDS = 40, 0.5
_FEWEST_SAMPLES = 4


def excerpts(time: Float[np.ndarray, " sample"], seconds: float, *parts: np.ndarray) -> Int[np.ndarray, "excerpt row"]:
    """Rows in which all the parts were measured, avoiding gaps; one shorter excerpt of a shorter stream, or none."""
    rows = np.flatnonzero(~np.any([np.isnan(part[:, 0]) for part in parts], axis=0))
    if len(rows) < _FEWEST_SAMPLES:
        return np.zeros((0, _FEWEST_SAMPLES), int)
    steps = np.diff(time[rows])
    period = np.median(steps)
    length = int(np.clip(seconds / period, _FEWEST_SAMPLES, len(rows)))
    starts = np.arange(0, len(rows) - length + 1, max(round(_CLOSEST_SECONDS / period), 1))
    gaps = np.r_[0, np.cumsum(steps > max(3 * period, 0.1))]
    whole = starts[gaps[starts + length - 1] == gaps[starts]]
    starts = whole if len(whole) else starts
    return rows[starts[np.linspace(0, len(starts) - 1, min(len(starts), _MOST)).astype(int), None] + np.arange(length)]


def bell(length: int) -> Float[np.ndarray, " length"]:
    """Weights for a mean in which movement cancels: what is left of an acceleration is gravity."""
    weights = np.hanning(length + 2)[1:-1]
    return (weights / weights.sum()).astype(np.float32)


def rms(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    return np.sqrt(np.mean(np.square(values), axis))


def clearly_worse(worse: np.ndarray | float, better: np.ndarray | float) -> np.ndarray | bool:
    """For misfits in m/s²: by more than movement and noise explain."""
    return worse > 2 * better + 0.4
