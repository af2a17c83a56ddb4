"""Several people, well apart: a locator for each, and a test that tells a newcomer from somebody's ghost."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from math import hypot, inf
from typing import TYPE_CHECKING

import numpy as np

from nocam.radar.locator import STEADY_POINTS, STEADY_SHARE, STILL, Locator, Sighting, at_edge, in_range

if TYPE_CHECKING:
    from jaxtyping import Float

MOST_PEOPLE = 6
SETTLED_SECONDS = 2.0
"""Whoever has moved for less than this may be a ghost that was found before its source."""
_APART, _SAME = 1.3, 0.55
"""Metres: from everybody to a newcomer; and between two locators that follow one body."""
_TRIAL_SECONDS, _RETURN_SECONDS = 1.5, 0.4
"""A newcomer is watched for so long; less if somebody has just been lost."""
_GHOST_ECHO = 0.4
"""A ghost is farther than its source, and has less than this share of its echo, allowing for the distance."""


class Crowd:
    """A person keeps their number while in view. A newcomer takes that of whoever left nearest, or else a new one."""

    def __init__(self) -> None:
        self.moved: dict[int, float] = {}
        """For how many seconds each number's people have moved."""
        self._here: dict[int, Locator] = {}
        self._last: dict[int, Sighting] = {}
        self._newcomer, self._time = Locator(), -inf
        self._trial: deque[tuple[float, bool, float, float]] = deque()

    def step(self, time: float, points: Float[np.ndarray, "point 5"]) -> dict[int, Sighting]:
        elapsed, self._time = min(time - self._time, 0.5), time
        points, distance = in_range(points)
        seen, free = {}, np.ones(len(points), bool)
        offsets = [locator.offsets(points, distance) for locator in self._here.values()]
        nearest = np.minimum.reduce(offsets, initial=_APART)
        for (number, locator), off in zip(self._here.items(), offsets, strict=True):
            own = free & (off <= nearest)
            free ^= own
            if sighting := locator.take(time, points.compress(own, 0), distance[own]):
                seen[number] = sighting
        for number in self._doubles(seen):
            del seen[number]
        self._here = {number: self._here[number] for number in seen}

        room = len(seen) < MOST_PEOPLE
        newcomer = self._newcomer.take(time, points.compress(free, 0), distance[free]) if room else None
        if not newcomer or newcomer.new:
            self._trial.clear()
        lost = [number for number, locator in self._here.items() if locator.lost]
        if newcomer and (not seen or self._is_real(time, newcomer, seen, lost)):
            gone = lost or [number for number in self._last if number not in seen]
            number = min(gone, key=lambda one: _between(self._last[one], newcomer), default=len(self._last))
            self._here[number], self._newcomer = self._newcomer, Locator()
            seen[number] = replace(newcomer, silence=0.0, new=True)
        for number, sighting in seen.items():
            self.moved[number] = self.moved.get(number, 0) + elapsed * (sighting.silence == 0)
        self._last |= seen
        return seen

    def _doubles(self, seen: dict[int, Sighting]) -> list[int]:
        """Those who have merged with someone better known."""
        return [
            number
            for number, one in seen.items()
            if any(
                _between(one, other) < _SAME
                for known, other in seen.items()
                if (self.moved[known], number) > (self.moved[number], known)
            )
        ]

    def _is_real(self, time: float, newcomer: Sighting, seen: dict[int, Sighting], lost: list[int]) -> bool:
        count, echo = _echo(newcomer)
        sources = [_echo(one)[1] for one in seen.values() if hypot(*one.centre) < hypot(*newcomer.centre)]
        self._trial.append((time, count >= STEADY_POINTS, echo, max(sources, default=0.0)))
        seconds = _RETURN_SECONDS if lost else _TRIAL_SECONDS
        if time - self._trial[0][0] < seconds:
            return False
        while time - self._trial[1][0] >= seconds:
            self._trial.popleft()
        _, steady, own, theirs = (sum(column) / len(self._trial) for column in zip(*self._trial, strict=True))
        apart = all(_between(one, newcomer) > _APART for number, one in seen.items() if number not in lost)
        lively = count >= STEADY_POINTS and steady >= STEADY_SHARE and own >= _GHOST_ECHO * theirs
        return apart and lively and not at_edge(newcomer.centre)


def _between(one: Sighting, other: Sighting) -> float:
    return hypot(one.centre[0] - other.centre[0], one.centre[2] - other.centre[2])


def _echo(sighting: Sighting) -> tuple[int, float]:
    """The number of moving points, and their summed intensity as it would be from a metre."""
    intensity = sighting.points[~(np.abs(sighting.points[:, 3]) < STILL), 4]
    known = (intensity > 0) & (intensity < 1e30)
    return len(intensity), float(np.where(known, intensity, 1).sum()) * hypot(*sighting.centre) ** 1.5
