"""How well each sensor is calibrated, and whether it is worn where it is said to be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nocam.imu.sites import SITES

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_HALF_SCORE = np.radians(25)
_LEAST_WINDOWS, _SURE = 2, 0.5


@dataclass(frozen=True)
class Quality:
    """By site, for the sensors that are calibrated."""

    scores: dict[str, float]
    """From 0 to 1; under 0.5 is poor. It rises as the wearer moves, and is low for a sensor on another site."""
    degrees: dict[str, float]
    """The error that calibration expects to be left in the sensor's heading and mounting."""
    suggested: dict[str, str]
    """For the sensors that seem to be worn elsewhere: where."""


class SiteVotes:
    """What the windows with movement in them said of where each sensor is."""

    def __init__(self) -> None:
        self._sums, self._windows = np.zeros((len(SITES), len(SITES))), np.zeros(len(SITES))

    def add(self, sites: Int[np.ndarray, " sensor"], probabilities: Float[np.ndarray, "sensor site"]) -> None:
        self._sums[sites] += probabilities
        self._windows[sites] += 1

    def quality(self, sites: Int[np.ndarray, " sensor"], deviations: Float[np.ndarray, " sensor"]) -> Quality:
        windows = self._windows[sites, None]
        shares = np.where(
            windows >= _LEAST_WINDOWS, self._sums[sites] / np.maximum(windows, 1), np.eye(len(SITES))[sites]
        )
        right = shares[np.arange(len(sites)), sites]
        scores = 0.5 ** ((deviations / _HALF_SCORE) ** 2) * np.minimum(right / 0.8, 1)
        names = [SITES[site] for site in sites]
        suggested = {}
        if ((shares.max(1) > _SURE) & (shares.argmax(1) != sites)).any():
            from scipy.optimize import linear_sum_assignment

            _, worn = linear_sum_assignment(-np.log(shares + 1e-3))
            suggested = {name: SITES[site] for name, site in zip(names, worn, strict=True) if SITES[site] != name}
        by_name = (dict(zip(names, values.tolist(), strict=True)) for values in (scores, np.degrees(deviations)))
        return Quality(next(by_name), next(by_name), suggested)
