"""What the IMUs said, for the radar's frames to be held against."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion, Pose
from nocam.body.skeleton import MOVING, Skeleton

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

_SECONDS, _SPARE = 2.0, 256
_UNSTATED = 0.15  # metres, for the models that give no uncertainty
_KEYPOINTS, _WXYZ, _UNCERTAINTY, _SENSORS = slice(51), slice(51, 123), slice(123, 147), slice(147, 160)


class Worn(NamedTuple):
    """In the IMUs' world."""

    keypoints: Float[np.ndarray, "*batch 17 3"]
    wxyz: Float[np.ndarray, "*batch moving 4"]
    """World rotations, not quite of unit length."""
    uncertainty: Float[np.ndarray, "*batch 24"]
    sensors: Bool[np.ndarray, "*batch site"]


class History:
    """It holds the frames last added, and a few seconds before them."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self._time, self._rows = np.zeros(0), np.zeros((0, _SENSORS.stop), np.float32)
        self._end = 0

    def extend(self, imu: Motion | Pose, world: Float[np.ndarray, "*time 24 4"]) -> None:
        """`world` are its world rotations, with signs that never flip."""
        time = np.atleast_1d(imu.time)
        if self._end + len(time) > len(self._time):
            kept = slice(max(self._time[: self._end].searchsorted(time[0] - _SECONDS) - 1, 0), self._end)
            self._end -= kept.start
            self._time = np.pad(self._time[kept], (0, len(time) + _SPARE))
            self._rows = np.pad(self._rows[kept], [(0, len(time) + _SPARE), (0, 0)])
        new, self._end = slice(self._end, self._end + len(time)), self._end + len(time)
        self._time[new], rows = time, self._rows[new]
        rows[:, _KEYPOINTS] = keypoints_of(imu.positions).reshape(len(time), -1)
        rows[:, _WXYZ] = world.take(MOVING, -2).reshape(len(time), -1)
        rows[:, _UNCERTAINTY] = _UNSTATED if imu.uncertainty is None else imu.uncertainty
        rows[:, _SENSORS] = imu.sensors

    def at(self, time: float | Float[np.ndarray, "*batch"]) -> Worn:
        """Between two frames it is their blend; beyond those held, the nearest."""
        rows = self._between(time, slice(None))
        batch = rows.shape[:-1]
        return Worn(
            rows[..., _KEYPOINTS].reshape(*batch, -1, 3), rows[..., _WXYZ].reshape(*batch, -1, 4),
            rows[..., _UNCERTAINTY], rows[..., _SENSORS] > 0,
        )  # fmt: skip

    def keypoints(self, time: Float[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch 17 3"]:
        return self._between(time, _KEYPOINTS).reshape(*time.shape, -1, 3)

    def _between(self, time: float | np.ndarray, columns: slice) -> np.ndarray:
        after = self._time[: self._end - 1].searchsorted(time)
        before = np.maximum(after - 1, 0)
        start = self._time[before]
        share = np.minimum(np.maximum(time - start, 0) / (self._time[after] - start + 1e-9), 1)
        early = self._rows[before, columns]
        return early + (self._rows[after, columns] - early) * share.astype(np.float32)[..., None]
