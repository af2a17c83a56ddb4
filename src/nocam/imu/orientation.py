"""Orientation from gyroscope and accelerometer, and the magnetometer if there is one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from vqf import VQF, offlineVQF

from nocam.imu.ticks import LONGEST_BRIDGE

if TYPE_CHECKING:
    from jaxtyping import Float

Seconds = TypeVar("Seconds", float, np.ndarray)
_ZEROS = np.zeros(3)  # which VQF skips


class OrientationFilter:
    """VQF over one sensor's samples as they come, evenly or not. It is causal."""

    def __init__(self, period: float) -> None:
        self._period, self._filter = period, VQF(period)
        self._time = -math.inf

    def update(
        self, time: float, gyroscope: Sequence[float], acceleration: Sequence[float], magnetometer: Sequence[float]
    ) -> list[float]:
        """The quaternion from sensor axes to a Z-up world. What was not measured is NaN."""
        periods, self._time = _periods(time - self._time, self._period), time
        turning = [part * periods for part in gyroscope]
        self._filter.update(
            *[_ZEROS if math.isnan(v[0]) else np.array(v, float) for v in (turning, acceleration, magnetometer)]
        )
        return self._filter.getQuat9D().tolist()


def whole_orientation(
    time: Float[np.ndarray, " sample"],
    period: float,
    gyroscope: Float[np.ndarray, "sample 3"],
    acceleration: Float[np.ndarray, "sample 3"],
    magnetometer: Float[np.ndarray, "sample 3"] | None,
) -> Float[np.ndarray, "sample 4"]:
    """For a whole recording: VQF forwards and backwards, which needs no time to settle, and may start in motion."""
    turning = gyroscope * _periods(np.diff(time, prepend=-np.inf), period)[:, None]
    signals = [
        v if v is None else np.nan_to_num(np.ascontiguousarray(v, float)) for v in (turning, acceleration, magnetometer)
    ]
    return offlineVQF(*signals, period)["quat6D" if magnetometer is None else "quat9D"]


def _periods(elapsed: Seconds, period: float) -> Seconds:
    """VQF counts in periods, so a sample after a short gap turns for the whole gap; after a long one, for one."""
    return (elapsed / period) ** (elapsed <= LONGEST_BRIDGE)
