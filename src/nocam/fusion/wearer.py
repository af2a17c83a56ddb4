"""Which of the people in the radar's view wears the IMUs, frame by frame."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.fusion.clock import Clock
from nocam.fusion.echoes import Echoes, echoes_about
from nocam.fusion.history import History
from nocam.fusion.link import Link, Sighting
from nocam.fusion.movement import on_floor

if TYPE_CHECKING:
    from jaxtyping import Float

# Chosen on the validation subjects.
_NEAR, _ALIKE = 0.8, 0.35
"""The wearer is within these metres of where they should be, or moves like the IMUs with this agreement."""
_CLOSER = 0.5
"""The agreement gained for each metre nearer to that place."""
_BREAK, _UNHEARD = 1.0, 0.3
"""Seconds unseen after which the wearer is taken up afresh, and unheard after which the IMUs count as lost."""


@dataclass(frozen=True)
class Registration:
    """The IMUs' world in the radar's. It changes as the IMUs drift."""

    heading: float
    """Radians about Y from the IMUs' axes to the radar's."""
    shift: tuple[float, float]
    """X and Z of the IMUs' origin."""
    delay: float = 0.0
    """Seconds by which the radar's time stamps are later than the IMUs' for the same movement."""


class Fix(NamedTuple):
    """The wearer in one radar frame."""

    time: float
    delay: float
    """Of the radar's points against the IMUs."""
    pose_delay: float
    """Of its tracker's pose."""
    turn: complex
    """From the IMUs' world to the radar's."""
    sighting: Sighting
    echoes: Echoes
    radar_height: float
    held: bool
    """The tracker has only repeated its last pose."""
    blind: bool
    """No IMU is heard."""
    fresh: bool
    """It doesn't follow on from the last."""


class Wearer:
    def __init__(self, history: History, start: Registration | None = None) -> None:
        self._history, self._link, self._clock = history, Link(start.heading if start else None), Clock()
        self._place = complex(*start.shift[::-1]) if start else None
        self._origin, self._heard = 0j, -math.inf
        self.delay = 0.0
        """Seconds by which the radar's time stamps are later than the IMUs' for the same movement."""
        self._last: Fix | None = None

    @property
    def registration(self) -> Registration | None:
        """As it stands now. None until the radar has found the wearer."""
        if self._place is None:
            return None
        shift = self._place - self._link.turn * self._origin
        return Registration(cmath.phase(self._link.turn), (shift.imag, shift.real), self.delay)

    def find(
        self, time: float, sightings: list[Sighting], cloud: Float[np.ndarray, "point 5"], radar_height: float
    ) -> Fix | None:
        """Times ascend, on the IMUs' clock. The cloud is in the world's axes, with the radar at the origin."""
        link = self._link
        link.compare(time, sightings, self._history)
        if not sightings:
            return None
        worn = self._history.at(time - link.delay)
        self._heard = time if worn.sensors.any() else self._heard
        origin, blind = complex(on_floor(worn.keypoints[0])), time - self._heard > _UNHEARD
        expected = None if self._place is None else self._place + link.turn * (origin - self._origin)
        sighting, near = self._choose(sightings, expected, blind)
        link.follow(sighting and sighting.person)
        if sighting is None:
            return None
        held = link.candidates[sighting.person].held
        self._place, self._origin = expected if held else complex(on_floor(sighting.keypoints[0])), origin

        x, y, z = (sighting.keypoints.sum(0) / len(sighting.keypoints)).tolist()
        echoes = echoes_about((x, y - radar_height, z), cloud)
        if not blind and not math.isnan(echoes.stir):
            self._clock.hear(time, echoes.stir, cmath.rect(1, math.atan2(x, z)) / link.turn, self._history)
        self.delay, last = self._clock.delay(link.delay), self._last
        fresh = not (near and last and time - last.time < _BREAK and blind == last.blind)
        self._last = Fix(time, self.delay, link.delay, link.turn, sighting, echoes, radar_height, held, blind, fresh)
        return self._last

    def _choose(self, sightings: list[Sighting], expected: complex | None, blind: bool) -> tuple[Sighting | None, bool]:
        """Whoever is nearest and moves most alike, if anybody is either; and whether they are near."""
        best: tuple[float, Sighting | None, bool] = (_ALIKE, None, False)
        reach = _NEAR * (1 + blind)
        for sighting in sightings:
            distance = math.inf if expected is None else abs(complex(on_floor(sighting.keypoints[0])) - expected)
            near, agreement = distance < reach, self._link.agreement(sighting.person)
            if agreement is not None and (near or not self._link.candidates[sighting.person].held):
                score = agreement + (_ALIKE + _CLOSER * (reach - distance) if near else 0)
                best = (score, sighting, near) if score > best[0] else best
        return best[1:]
