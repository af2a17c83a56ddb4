"""The measured errors of some sensor sets, and estimates for all the others.

A set is a number with a bit for each of `SITES`.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.files import PathLike, atomic_write
from nocam.imu.sites import MIRRORED, SITES
from nocam.runtime.model import SHIPPED

if TYPE_CHECKING:
    from jaxtyping import Float, Int

GOALS = {"all": "all °", "legs": "legs °", "arms": "arms °", "back": "back °", "travel": "travel cm"}
"""What a set can be chosen for, and the name of its error."""
SHIPPED_TABLE = SHIPPED / "imu-advice.json"
_SETS = np.arange(1 << len(SITES))
MIRROR_IMAGE = (_SETS[:, None] >> np.arange(len(SITES)) & 1) @ (1 << MIRRORED)
# The covariance of two sets' log errors, by the number of sites in which they differ, and a measurement's own variance.
_KINSHIP, _NOISE = 0.9 ** np.arange(len(SITES) + 1), 1e-3
_SMALLEST = 1e-3


def as_set(sites: Iterable[str]) -> int:
    return sum(1 << SITES.index(site) for site in sites)


def sites_of(chosen: int) -> tuple[str, ...]:
    return tuple(site for index, site in enumerate(SITES) if chosen >> index & 1)


def subsets(allowed: int) -> Int[np.ndarray, " set"]:
    return _SETS[(_SETS & ~allowed) == 0][1:]


@dataclass
class SetScores:
    about: str
    """What was measured, on which data."""
    model: str
    """The SHA-256 of the model file."""
    symmetric: bool
    """A set's mirror image is taken to be as good as the set."""
    errors: dict[int, list[float]] = field(default_factory=dict)
    """By set, in the order of `GOALS`."""

    def add(self, chosen: int, errors: list[float]) -> None:
        self.errors[chosen] = errors
        if self.symmetric:
            self.errors[int(MIRROR_IMAGE[chosen])] = errors

    def estimate(self, sets: Int[np.ndarray, " set"]) -> Float[np.ndarray, "set goal"]:
        """The measured errors where there are any; elsewhere a Gaussian process's, from the sets most alike."""
        known = np.array([*self.errors])
        logs = np.log(np.maximum([*self.errors.values()], _SMALLEST))

        def covariance(of: np.ndarray) -> np.ndarray:
            return _KINSHIP[np.bitwise_count(of[:, None] ^ known)]

        weights = np.linalg.solve(covariance(known) + _NOISE * np.eye(len(known)), logs - logs.mean(0))
        guessed = np.exp(covariance(sets) @ weights + logs.mean(0))
        return np.array([self.errors.get(one, guess) for one, guess in zip(sets.tolist(), guessed, strict=True)])

    def save(self, path: PathLike) -> None:
        """JSON, with a line for each set."""
        head = {"about": self.about, "model": self.model, "symmetric": self.symmetric, "columns": [*GOALS.values()]}
        rows = (
            f'"{",".join(sites_of(one))}": {json.dumps([round(error, 2) for error in self.errors[one]])}'
            for one in sorted(self.errors, key=lambda one: (one.bit_count(), one))
            if not self.symmetric or one <= MIRROR_IMAGE[one]
        )
        with atomic_write(path) as file:
            file.write((json.dumps(head)[:-1] + ', "errors": {\n' + ",\n".join(rows) + "\n}}\n").encode())

    @staticmethod
    def load(path: Path = SHIPPED_TABLE) -> SetScores:
        stored = json.loads(path.read_bytes())
        scores = SetScores(stored["about"], stored["model"], stored["symmetric"])
        for sites, errors in stored["errors"].items():
            scores.add(as_set(sites.split(",")), errors)
        return scores
