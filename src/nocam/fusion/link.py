"""Which of the people in view wears the IMUs, how late the radar is, and how its world is turned against theirs."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.fusion.history import History
from nocam.fusion.movement import SPAN, energy, facing, movement, on_floor

if TYPE_CHECKING:
    from jaxtyping import Float

_DELAYS = np.linspace(-0.25, 0.5, 31)
_STEP = _DELAYS[1] - _DELAYS[0]
_SHORT_MEMORY, _LONG_MEMORY = 3.0, 40.0
_QUIET, _SETTLED = 0.5, 3.0
"""In units of brisk movements: too little to judge by, and enough to trust a heading."""
_PULL, _PULL_IF_MATCHED = 2.0, 30.0
"""Of the delay toward zero; and the same if the recordings have been matched beforehand."""
_CONTRADICTS = 0.05


class Sighting(NamedTuple):
    """A person as the radar's tracker has them."""

    person: int
    keypoints: Float[np.ndarray, "17 3"]
    uncertainty: Float[np.ndarray, " 17"]


def _no_sums() -> np.ndarray:
    return np.zeros((5, len(_DELAYS)), complex)


@dataclass
class Candidate:
    """Someone in view, and how their recent movements compare with the IMUs' at each delay."""

    marks: list[tuple[float, np.ndarray]]
    """Times and keypoints, a span apart."""
    keypoints: np.ndarray | None = None
    held: bool = False
    """The radar has only repeated its last pose, as it does for someone who returns no points."""
    sums: np.ndarray = field(default_factory=_no_sums)
    """Of the level and the upright products of the movements, the radar's and the IMUs' energy, and `facing`."""


class Link:
    def __init__(self, heading: float | None = None) -> None:
        self.delay = 0.0
        """Seconds by which the radar's time stamps are later than the IMUs' for the same movement."""
        self.turn = cmath.exp(1j * (heading or 0))
        """From the IMUs' world to the radar's."""
        self.candidates: dict[int, Candidate] = {}
        self._sums, self._time, self._wearer = _no_sums(), -math.inf, -1
        self._sums[4] = 0 if heading is None else 2 * _SETTLED * self.turn
        self._pull = _PULL if heading is None else _PULL_IF_MATCHED
        self._best = int(np.abs(_DELAYS).argmin())

    def compare(self, time: float, sightings: list[Sighting], history: History, now: int) -> None:
        self._sums *= math.exp(min(self._time - time, 0) / _LONG_MEMORY) if self._time > -math.inf else 1
        self._time, known = time, self.candidates
        self.candidates = {one.person: known.get(one.person) or Candidate([(time, one.keypoints)]) for one in sightings}
        for person, keypoints, _ in sightings:
            candidate = self.candidates[person]
            candidate.held = candidate.keypoints is not None and np.array_equal(keypoints, candidate.keypoints)
            candidate.keypoints, elapsed = keypoints, time - candidate.marks[-1][0]
            if elapsed < 0.95 * SPAN:
                continue
            # The newest mark waits a span, until the IMUs have got past it at every delay.
            if len(candidate.marks) == 2 and time - candidate.marks[0][0] < 4 * SPAN:
                products = _products(candidate.marks, history, now)
                candidate.sums = candidate.sums * math.exp(-elapsed / _SHORT_MEMORY) + products
                if person == self._wearer:
                    self._learn(products)
            candidate.marks = [candidate.marks[-1], (time, keypoints)]

    def agreement(self, person: int) -> float | None:
        """From 0 for unrelated movements to 1 for the same; None if the wearer moves, and this person otherwise."""
        level, upright, theirs, ours, _ = self.candidates[person].sums[:, self._best].tolist()
        settled = abs(self._sums[0, self._best] + self._sums[4, self._best]) > _SETTLED
        shared = ((level / self.turn).real if settled else abs(level)) + upright.real
        agreement = 2 * shared / (theirs.real + ours.real + 2 * _QUIET)
        return None if agreement < _CONTRADICTS and ours.real > _SETTLED else max(agreement, 0)

    def follow(self, person: int | None) -> None:
        """Learn from this person's movements, or from nobody's."""
        if person is not None and not self._sums.any():
            self._learn(self.candidates[person].sums)
        self._wearer = -1 if person is None else person

    def _learn(self, products: np.ndarray) -> None:
        self._sums += products
        level, upright, _, ours, posed = self._sums
        fit = np.abs(level) + upright.real - ours.real / 2 - self._pull * _DELAYS**2
        self._best = best = min(max(int(fit.argmax()), 1), len(_DELAYS) - 2)
        self.delay = float(_DELAYS[best] + _STEP * peak_offset(*fit[best - 1 : best + 2]))
        self.turn = cmath.exp(1j * cmath.phase(level[best] + posed[best]))


def peak_offset(before: float, at: float, after: float) -> float:
    """Where the parabola through three evenly spaced values peaks, in steps from the middle one."""
    return min(max((after - before) / max(2 * (2 * at - before - after), 1e-12), -1), 1)


def _products(marks: list[tuple[float, np.ndarray]], history: History, now: int) -> np.ndarray:
    (start, before), (end, after) = marks
    rows = history.nearest(np.array([[start], [end]]) - _DELAYS, now)
    theirs, ours = movement(before, after), movement(*rows["keypoints"])
    level, upright = on_floor(ours).conj() @ on_floor(theirs), ours[..., 1] @ theirs[:, 1]
    sums = [level, upright, np.full(len(ours), energy(theirs)), energy(ours), facing(after, rows["keypoints"][1])]
    return np.array(sums) * rows["sensors"].any(-1).all()
