"""How well each sensor is calibrated, and whether it is worn where it is said to be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nocam.imu.sites import MIRRORED, SITES

if TYPE_CHECKING:
    from jaxtyping import Float, Int

POOR = 0.5
_HALF_SCORE, _NEVER_MOVED = np.radians([25, 30])
_GIVEN = np.eye(len(SITES), dtype=bool)
_TRAINED_ODDS = np.where(_GIVEN, 0.86, np.where(_GIVEN[MIRRORED], 0.075, 0.005))
_INDEPENDENT_WINDOWS = 3
# The log odds against a mix-up of two sensors, for each; and more against a site that was given no sensor at all.
_MIX_UP, _UNUSED = 2.0, 8.0
_ODD = 2.5  # the log odds for another site that make a sensor's score poor, even if no exchange explains them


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
        self._sums[sites] += np.log((probabilities + 1e-3) / _TRAINED_ODDS[sites])
        self._windows[sites] += 1

    def quality(self, sites: Int[np.ndarray, " sensor"], deviations: Float[np.ndarray, " sensor"]) -> Quality:
        if not self._windows.any():  # a pose alone can mislead
            deviations = np.maximum(deviations, _NEVER_MOVED)
        fit = self._sums[sites] / np.maximum(self._windows[sites, None] / _INDEPENDENT_WINDOWS, 1)
        against = _MIX_UP * ~_GIVEN[sites] + _UNUSED * ~_GIVEN[sites].any(0)
        gain = fit - fit[_GIVEN[sites]][:, None] - against
        scores = 0.5 ** ((deviations / _HALF_SCORE) ** 2) / (1 + np.exp(2 * (gain.max(1) - _ODD)))
        names = [SITES[site] for site in sites]
        suggested = {}
        in_return = np.zeros_like(gain)
        in_return[:, sites] = gain[:, sites].T
        if (gain + in_return).max() > 0:  # rare, and the import is slow
            from scipy.optimize import linear_sum_assignment

            _, worn = linear_sum_assignment(gain, maximize=True)
            suggested = {name: SITES[site] for name, site in zip(names, worn, strict=True) if SITES[site] != name}
            scores[worn != sites] = scores[worn != sites].clip(max=POOR / 2)
        degrees = dict(zip(names, np.degrees(deviations).tolist(), strict=True))
        return Quality(dict(zip(names, scores.tolist(), strict=True)), degrees, suggested)
