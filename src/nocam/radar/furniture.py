"""Telling furniture from a limb that moves across the beam. Neither has a Doppler speed, but only one stays."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

_SECONDS, _LOOKS, _ENOUGH = 0.4, 5, 3
_SAME_PLACE = 0.08
_MOST_POINTS = 256


class Furniture:
    """Remembers the points of a few frames in the last two seconds."""

    def __init__(self) -> None:
        self._looks: deque[np.ndarray] = deque(maxlen=_LOOKS)
        self._time = -np.inf
        self._fixed = np.zeros((0, 3), np.float32)

    def among(self, time: float, places: Float[np.ndarray, "point 3"]) -> Bool[np.ndarray, " point"]:
        """Which of a frame's points without Doppler speed lie where others have kept lying."""
        if time - self._time >= _SECONDS and (len(places) or any(map(len, self._looks))):
            self._looks.append(places[:: len(places) // _MOST_POINTS + 1])
            self._time, recent = time, np.concatenate(self._looks)
            self._fixed = recent[np.sum([_beside(recent, look) for look in self._looks], axis=0) >= _ENOUGH]
        return _beside(places, self._fixed) if len(self._fixed) else np.zeros(len(places), bool)


def _beside(places: Float[np.ndarray, "point 3"], others: Float[np.ndarray, "other 3"]) -> Bool[np.ndarray, " point"]:
    margins = 2 * places @ others.T - (others * others).sum(1)
    return margins.max(1, initial=-np.inf) > (places * places).sum(1) - _SAME_PLACE**2
