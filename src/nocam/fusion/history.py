"""What the IMUs said in the last seconds, for the radar's frames to be held against."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion
from nocam.imu.sites import SITES

if TYPE_CHECKING:
    from jaxtyping import Float

_SECONDS = 2.0
_UNSTATED = 0.15  # metres, for the models that give no uncertainty
_ROW = np.dtype([("keypoints", "f4", (17, 3)), ("uncertainty", "f4", 17), ("sensors", "?", len(SITES))])


def of_keypoints(uncertainty: Float[np.ndarray, "*batch 24"]) -> Float[np.ndarray, "*batch 17"]:
    return keypoints_of(uncertainty[..., None])[..., 0]


class History:
    def __init__(self) -> None:
        self.time, self.rows = np.zeros(0), np.zeros(0, _ROW)
        self._end = 0

    def extend(self, motion: Motion) -> int:
        """The row of the motion's first frame."""
        if self._end + len(motion) > len(self.time):
            kept = slice(max(self.time[: self._end].searchsorted(motion.time[0] - _SECONDS) - 1, 0), self._end)
            spare = len(motion) + 256
            self._end -= kept.start
            self.time = np.concatenate([self.time[kept], np.full(spare, np.inf)])
            self.rows = np.concatenate([self.rows[kept], np.zeros(spare, _ROW)])
        first, self._end = self._end, self._end + len(motion)
        self.time[first : self._end], rows = motion.time, self.rows[first : self._end]
        rows["keypoints"], rows["sensors"] = keypoints_of(motion.positions), motion.sensors
        rows["uncertainty"] = _UNSTATED if motion.uncertainty is None else of_keypoints(motion.uncertainty)
        return first

    def nearest(self, time: float | np.ndarray, now: int) -> np.ndarray:
        """The rows nearest these times, among those from the last seconds up to the row `now`."""
        time = np.maximum(time, self.time[now] - _SECONDS)
        after = np.minimum(self.time.searchsorted(time), now)
        before = np.maximum(after - 1, 0)
        return self.rows[np.where(time - self.time[before] < self.time[after] - time, before, after)]
