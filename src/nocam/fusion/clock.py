"""How late the radar is, from its Doppler speeds.

Both trackers' poses lag or lead by amounts that depend on the sensors and the models. The points don't: their speeds
spread most at the very moments at which the limbs' speeds along the beam do.
"""

from __future__ import annotations

import math

import numpy as np

from nocam.body.timing import peak_offset
from nocam.fusion.history import History
from nocam.fusion.movement import SPAN, on_floor

_STEP = 0.025
DELAYS = _STEP * np.arange(-10, 21)
MEMORY = 40.0
"""Seconds over which the delay and the heading are learnt."""
_AROUND = _STEP * np.arange(-11, 22)
_PULL = 10.0
"""Toward the delay of the poses, in seconds of perfect correlation for a squared second."""


def best_delay(fit: np.ndarray) -> tuple[int, float]:
    """From a figure for each of `DELAYS`: the index of the best, and the delay at its peak."""
    best = min(max(int(fit.argmax()), 1), len(DELAYS) - 2)
    return best, float(DELAYS[best] + _STEP * peak_offset(*fit[best - 1 : best + 2].tolist()))


class Clock:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, float, complex]] = []
        self._sums, self._time = np.zeros((6, len(DELAYS))), -math.inf
        self._fit = np.zeros(len(DELAYS))

    def delay(self, of_poses: float) -> float:
        return best_delay(self._fit - _PULL * (DELAYS - of_poses) ** 2)[1]

    def hear(self, time: float, stir: float, beam: complex, history: History) -> None:
        """`stir` is that of the wearer's `Echoes`, and `beam` the direction to them in the IMUs' world."""
        if self._waiting and time - self._waiting[-1][0] > SPAN:
            self._waiting.clear()
        self._waiting.append((time, stir, beam))
        if time - self._waiting[0][0] < 3 * SPAN:
            return
        # The newest wait a span, until the IMUs have got past them at every delay.
        ripe = sum(then < time - SPAN for then, *_ in self._waiting)
        times, theirs, beams = (np.array(column)[:, None] for column in zip(*self._waiting[:ripe], strict=True))
        seconds, self._waiting = self._waiting[ripe][0] - times[0, 0], self._waiting[ripe:]
        along = (on_floor(history.keypoints(times - _AROUND)) * beams[..., None].conj()).real
        ours = (along[:, 2:] - along[:, :-2]).std(-1) / (2 * _STEP)
        terms = np.broadcast_arrays(1, ours, theirs, ours * ours, theirs * theirs, ours * theirs)
        self._sums = self._sums * math.exp((self._time - time) / MEMORY) + seconds * np.mean(terms, 1)
        self._time, heard = time, self._sums[0]
        _, ours, theirs, our_square, their_square, product = self._sums / heard
        spreads = np.abs((our_square - ours**2) * (their_square - theirs**2))
        self._fit = heard * (product - ours * theirs) / np.sqrt(spreads + 1e-6)
