"""The model's estimate at any moment: the last two run on at their own pace, and the newer one takes over smoothly."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_ONE = np.array(1, np.float32)  # NumPy is slower with plain numbers
_HEAD_START = np.array(1 / 3, np.float32)
"""The weight that a new tick has at once. It takes over wholly within the tick."""


class BetweenTicks:
    """An estimate is one row of numbers, so that a frame takes few calls. It starts with `quaternions` of those.

    Where the older estimate has NaN, the newer one counts alone.
    """

    def __init__(self, quaternions: int) -> None:
        self._quaternions = quaternions
        self._last_two: np.ndarray | None = None

    def add(self, values: Float[np.ndarray, "tick number"], changes: Float[np.ndarray, "tick first"]) -> None:
        """New estimates, and how their first numbers change over the coming tick."""
        fresh = np.zeros((2, *values.shape), np.float32)
        fresh[0], fresh[1, :, : changes.shape[1]] = values, changes
        if self._last_two is None:  # as if the first estimate had been foreseen
            self._last_two = fresh[:, [0, 0]]
            self._last_two[0] -= self._last_two[1]
        estimates = np.concatenate([self._last_two, fresh], 1)
        self._last_two, old, new = estimates[:, -2:], estimates[:, :-1].copy(), estimates[:, 1:]
        old[0] += old[1]
        np.copyto(old, new, where=np.isnan(old))
        turns = self._turns(old)
        turns *= np.copysign(_ONE, rot.dot(turns[0], self._turns(new)[0]))
        # By value and change; by the older estimate and the way from it to the newer; by tick.
        self._spans = np.concatenate([old[:, None], (new - old)[:, None]], 1)

    def _turns(self, estimates: Float[np.ndarray, "2 tick number"]) -> Float[np.ndarray, "2 tick quaternion 4"]:
        return estimates[..., : 4 * self._quaternions].reshape(2, -1, self._quaternions, 4)

    def at(self, latest: Int[np.ndarray, " row"], phase: Float[np.ndarray, " row"]) -> Float[np.ndarray, "row number"]:
        """For the rows of a `Ticked` whose ticks have been added. The quaternions are not quite of unit length."""
        spans, self._spans = self._spans.take(latest, 2), self._spans[:, :, -1:]
        phase = phase.astype(np.float32)[:, None]
        both = spans[0] + spans[1] * phase
        return both[0] + both[1] * np.minimum(phase + _HEAD_START, _ONE)
