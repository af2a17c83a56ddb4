"""How the people in view move against the IMUs: how alike, how late, and how the radar's world is turned."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body.motion import Pose
from nocam.fusion.clock import DELAYS, MEMORY, best_delay
from nocam.fusion.history import History
from nocam.fusion.movement import SPAN, energy, facing, movement, on_floor

if TYPE_CHECKING:
    from jaxtyping import Float

_SHORT_MEMORY = 3.0
_QUIET, _SETTLED = 0.5, 3.0
"""In units of brisk movements: too little to judge by, and enough to trust a heading."""
_PULL, _PULL_IF_MATCHED = 2.0, 30.0
"""Of the delay toward zero; and the same if the recordings have been matched beforehand."""
_CONTRADICTS = 0.05


class Sighting(NamedTuple):
    """A person as the radar's tracker has them."""

    person: int
    keypoints: Float[np.ndarray, "17 3"]
    uncertainty: Float[np.ndarray, " 24"]

    @staticmethod
    def of(pose: Pose) -> Sighting:
        assert pose.keypoints is not None and pose.uncertainty is not None
        return Sighting(pose.person, pose.keypoints, pose.uncertainty)


def _no_sums() -> np.ndarray:
    return np.zeros((5, len(DELAYS)), complex)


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
        """Seconds by which the radar tracker's poses are later than the IMUs'."""
        self.turn = cmath.exp(1j * (heading or 0))
        """From the IMUs' world to the radar's."""
        self.candidates: dict[int, Candidate] = {}
        self._sums, self._time, self._wearer = _no_sums(), -math.inf, -1
        self._sums[4] = 0 if heading is None else 2 * _SETTLED * self.turn
        self._pull = _PULL if heading is None else _PULL_IF_MATCHED
        self._best = int(np.abs(DELAYS).argmin())

    def compare(self, time: float, sightings: list[Sighting], history: History) -> None:
        self._sums *= math.exp(min(self._time - time, 0) / MEMORY) if self._time > -math.inf else 1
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
                products = _products(candidate.marks, history)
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
        fit = np.abs(level) + upright.real - ours.real / 2 - self._pull * DELAYS**2
        self._best, self.delay = best_delay(fit)
        self.turn = cmath.exp(1j * cmath.phase(level[self._best] + posed[self._best]))


def _products(marks: list[tuple[float, np.ndarray]], history: History) -> np.ndarray:
    (start, before), (end, after) = marks
    worn = history.at(np.array([[start], [end]]) - DELAYS)
    theirs, ours = movement(before, after), movement(*worn.keypoints)
    level, upright = on_floor(ours).conj() @ on_floor(theirs), ours[..., 1] @ theirs[:, 1]
    sums = [level, upright, np.full(len(ours), energy(theirs)), energy(ours), facing(after, worn.keypoints[1])]
    return np.array(sums) * worn.sensors.any(-1).all()
