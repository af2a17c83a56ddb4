"""Which sensor is being shaken."""

from __future__ import annotations

import math
from typing import Any

from nocam.formats.journal import Sample
from nocam.live.gravity import with_gravity

_USUAL_SECONDS, _LEVEL_SECONDS = 0.2, 0.6
_LEAST, _LEAD = 4.0, 2.0  # m/s², and times the next sensor's: walking moves two feet alike
_MOST = 15.0  # m/s²: one knock counts no more than shaking does


class Shakes:
    """For each sensor, how far its acceleration has lately strayed from its own mean."""

    def __init__(self) -> None:
        self._states: dict[str, tuple[float, list[float], float]] = {}

    def feel(self, sample: Sample) -> None:
        data: Any = sample.data
        felt = data.acceleration or with_gravity(data.wxyz)
        then, usual, level = self._states.get(sample.sensor, (data.time, felt, 0.0))
        elapsed = min(max(data.time - then, 0), 0.05)
        stray = math.dist(felt, usual)
        level += (min(stray, _MOST) - level) * elapsed / _LEVEL_SECONDS
        share = elapsed / _USUAL_SECONDS * _MOST / max(stray, _MOST)
        usual = [old + (new - old) * share for old, new in zip(usual, felt, strict=True)]
        self._states[sample.sensor] = data.time, usual, level

    def shaken(self, alive: set[str]) -> str | None:
        self._states = {name: state for name, state in self._states.items() if name in alive}
        levels = sorted((level, name) for name, (_, _, level) in self._states.items())
        (second, _), (first, name) = [(0.0, ""), (0.0, ""), *levels][-2:]
        return name if first > max(_LEAST, _LEAD * second) else None
