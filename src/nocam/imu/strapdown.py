"""What a gyroscope says of the other values: turned back by it, gravity and the magnetic field stand still."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.imu.excerpts import bell, excerpts, rms
from nocam.imu.recording import GRAVITY, ImuStream

if TYPE_CHECKING:
    from jaxtyping import Float

SECONDS = 4.0
_MOST_STEPS, _MOST_EXCERPTS = 200, 16
_LEAST_TURNING = 0.15


class Strapdown:
    """Excerpts of a stream that has a gyroscope and acceleration."""

    def __init__(self, stream: ImuStream, rows: np.ndarray) -> None:
        assert stream.gyroscope is not None and stream.acceleration is not None
        size = -(-rows.shape[1] // _MOST_STEPS)
        rows = rows[:: -(-len(rows) // _MOST_EXCERPTS), : rows.shape[1] // (2 * size) * 2 * size]
        rows = rows.reshape(len(rows), -1, size)
        self.spin, self.felt = stream.gyroscope[rows].mean(2), stream.acceleration[rows].mean(2)
        self.field = None if stream.magnetometer is None else stream.magnetometer[rows].mean(2)
        self._steps = np.diff(stream.time[rows].mean(2))[..., None].astype(np.float32)

    def _turns(self, matrices: Float[np.ndarray, "way 3 3"]) -> Float[np.ndarray, "way excerpt step 4"]:
        """From the sensor's axes to those that it had at the start, for each way of reading the gyroscope."""
        angles = (self.spin[:, 1:] + self.spin[:, :-1]) / 2 * self._steps
        steps = rot.from_rotvec(np.einsum("wij,esj->swei", matrices, angles).astype(np.float32))
        turns = [np.broadcast_to(rot.IDENTITY, steps.shape[1:])]
        for step in steps:
            turns.append(rot.multiply(turns[-1], step))
        return np.stack(turns, 2)

    def gravity(self, matrices: Float[np.ndarray, "way 3 3"]) -> Float[np.ndarray, "way excerpt half 3"]:
        """The mean acceleration in each half of each excerpt."""
        felt = rot.rotate(self._turns(matrices), self.felt)
        halves = felt.reshape(*felt.shape[:2], 2, -1, 3)
        return bell(halves.shape[3]) @ halves

    def field_change(self, matrix: Float[np.ndarray, "3 3"]) -> float | None:
        """How much the magnetic field seems to change, as a share of its size, in the excerpts with most change."""
        if self.field is None or (np.isnan(self.field[..., 0]).mean() > 0.5):
            return None
        known = ~np.isnan(self.field[..., :1])
        field = rot.rotate(self._turns(matrix[None])[0], np.nan_to_num(self.field).astype(float))
        mean = field.sum(1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
        return float(np.quantile(rms((field - mean) * known, (1, 2)) / (rms(field, (1, 2)) + 1e-30), 0.75))


def strapdown(stream: ImuStream) -> Strapdown | None:
    if stream.gyroscope is None or stream.acceleration is None:
        return None
    rows = excerpts(stream.time, SECONDS, stream.gyroscope, stream.acceleration)
    return Strapdown(stream, rows) if len(rows) else None


def misfit(gravity: Float[np.ndarray, "way excerpt half 3"]) -> Float[np.ndarray, " way"]:
    """How far the means are from one vector the size of gravity, in m/s²."""
    return rms(np.linalg.norm(gravity - GRAVITY * rot.normalise(gravity.sum(2, keepdims=True)), axis=-1), (1, 2))


def gyroscope_fit(stream: ImuStream) -> tuple[float, float] | None:
    """The gyroscope against the turning of the orientation: correlation and ratio. None if the sensor hardly turns."""
    if stream.wxyz is None or stream.gyroscope is None:
        return None
    if not len(rows := excerpts(stream.time, SECONDS, stream.wxyz, stream.gyroscope)):
        return None
    turning = rot.to_rotvec(rot.between(stream.wxyz[rows[:, :-1]], stream.wxyz[rows[:, 1:]]))
    spin = stream.gyroscope[rows].astype(float)
    spun = (spin[:, 1:] + spin[:, :-1]) / 2 * np.diff(stream.time[rows])[..., None]
    # Sums over a fifth of a second, in which noise and a filter's lag matter little.
    period = float(np.median(np.diff(stream.time[rows])))
    size = min(max(round(0.2 / period), 1), turning.shape[1])
    turning, spun = (np.add.reduceat(part, np.arange(0, part.shape[1], size), 1) for part in (turning, spun))
    if rms(turning) < _LEAST_TURNING * size * period:
        return None
    return float(np.mean(turning * spun) / (rms(turning) * rms(spun) + 1e-30)), float(rms(spun) / rms(turning))
