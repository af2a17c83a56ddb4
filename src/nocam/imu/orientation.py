"""Orientation from gyroscope and accelerometer, and the magnetometer if there is one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from vqf import VQF, offlineVQF

from nocam.imu.ticks import LONGEST_BRIDGE

if TYPE_CHECKING:
    from jaxtyping import Float


class OrientationFilter:
    """VQF over one sensor's samples, which may come unevenly and in any number at a time. It is causal."""

    def __init__(self, period: float) -> None:
        self._period, self._filter = period, VQF(period)
        self._time: float | None = None

    def update(
        self,
        time: Float[np.ndarray, " sample"],
        gyroscope: Float[np.ndarray, "sample 3"],
        acceleration: Float[np.ndarray, "sample 3"],
        magnetometer: Float[np.ndarray, "sample 3"] | None,
    ) -> Float[np.ndarray, "sample 4"]:
        """Sensor axes to a Z-up world."""
        elapsed = np.diff(time, prepend=time[0] - self._period if self._time is None else self._time)
        self._time = time[-1]
        result = self._filter.updateBatch(*_signals(elapsed, self._period, gyroscope, acceleration, magnetometer))
        return result["quat6D" if magnetometer is None else "quat9D"]


def whole_orientation(
    time: Float[np.ndarray, " sample"],
    period: float,
    gyroscope: Float[np.ndarray, "sample 3"],
    acceleration: Float[np.ndarray, "sample 3"],
    magnetometer: Float[np.ndarray, "sample 3"] | None,
) -> Float[np.ndarray, "sample 4"]:
    """For a whole recording: VQF forwards and backwards, which needs no time to settle, and may start in motion."""
    signals = _signals(np.diff(time, prepend=time[0] - period), period, gyroscope, acceleration, magnetometer)
    return offlineVQF(*signals, period)["quat6D" if magnetometer is None else "quat9D"]


def _signals(
    elapsed: np.ndarray, period: float, gyroscope: np.ndarray, *others: np.ndarray | None
) -> list[np.ndarray | None]:
    # VQF counts in periods, so a sample after a short gap turns for the whole gap. It skips vectors of zeros.
    turning = gyroscope * np.where(elapsed > LONGEST_BRIDGE, 1, elapsed / period)[:, None]
    return [part if part is None else np.nan_to_num(np.ascontiguousarray(part, float)) for part in (turning, *others)]
