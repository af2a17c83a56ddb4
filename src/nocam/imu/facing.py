"""Which way the wearer faced while standing, in each sensor's own world.

Standing still shows where down is, but not where forward is. Moving does: knees bend backwards, arms swing fore and
aft. A small network reads that from two seconds of one sensor, and the evidence adds up.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.imu.recording import ImuFrames
from nocam.imu.sites import SITES
from nocam.runtime.model import load_model

if TYPE_CHECKING:
    from jaxtyping import Float, Int

WINDOW = 40
"""Ticks that the network reads at once."""
_ARMS = np.array([site.endswith(("arm", "wrist")) for site in SITES])
ROLES = {"arms-down": np.arange(len(SITES)), "t-pose": np.arange(len(SITES)) + _ARMS * len(SITES)}
"""What the network is told of each sensor: its site and, on an arm, the pose that its turns are counted from."""
_HOP, _EARLY_WINDOWS, _STRIDE = 10, 12, 4
"""Windows overlap, for a quick answer. Past a sensor's early ones, one in `_STRIDE` is read and counts for all."""
_LEAST_TURN = np.radians(5)  # a window with less movement says nothing
_ENOUGH_WINDOWS = 240
_INDEPENDENT_WINDOWS = 4  # one person's habits colour every window, so many count as no more than these
# Sensors with a magnetometer share a heading to within about 10°; other sensors, or one near steel, share none.
# The two cases are equally likely, and in the first most sensors take part.
_SHARED_ODDS, _SHARED_CONCENTRATION = 0.8, np.radians(10) ** -2
_EVEN_ODDS, _SURE = 0.3, 4.0  # the odds at which a window says nothing, and the log odds that overrule a facing
_ANGLES = np.radians(np.arange(0, 360, 2))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_NEAR = np.exp(_SHARED_CONCENTRATION * (_DIRECTIONS.T @ _DIRECTIONS - 1))
_OWN_GIVEN_SHARED = _SHARED_ODDS * _NEAR / _NEAR.sum(0) + (1 - _SHARED_ODDS) / len(_ANGLES)


class Facing:
    def __init__(self, pose: str) -> None:
        self._model, self._roles = load_model(None, "imu-facing"), ROLES[pose]
        self._ticks = np.empty((0, len(SITES), 7), np.float32)
        # For each site, over its windows: the sum of the evidence, of its length, of its squared length, and of 1.
        self._sums, self._windows = np.zeros((len(SITES), 5)), 0

    def wants(self, sites: np.ndarray) -> bool:
        """Whether more movement of these sites would still be read."""
        return bool((self._sums[sites, 4] < _ENOUGH_WINDOWS).any())

    def read(self, ticks: ImuFrames) -> bool:
        """Take in each sensor's turn since standing, and its free acceleration. True if there is new evidence."""
        self._ticks = np.concatenate([self._ticks, np.concatenate([ticks.wxyz, ticks.acceleration], -1)])
        if len(self._ticks) < WINDOW:
            return False
        windows = np.lib.stride_tricks.sliding_window_view(self._ticks, WINDOW, 0)[::_HOP].swapaxes(2, 3)
        self._ticks = self._ticks[len(windows) * _HOP :]
        counts, self._windows = self._sums[:, 4], self._windows + len(windows)
        on_stride = np.arange(self._windows - len(windows), self._windows)[:, None] % _STRIDE == 0
        if not (wanted := counts < np.where(on_stride, _ENOUGH_WINDOWS, _EARLY_WINDOWS)).any():
            return False
        seen = ~np.isnan(windows[..., 0])
        first = np.take_along_axis(windows[..., :4], seen.argmax(-1)[..., None, None], 2)
        moved = (rot.angle(rot.between(first, windows[..., :4])) > _LEAST_TURN).any(-1)
        chosen, sites = np.nonzero(moved & (seen.mean(-1) > 0.6) & wanted)
        if not len(sites):
            return False
        picked = windows[chosen, sites]
        out = self._model.run(wxyz=picked[..., :4], acceleration=picked[..., 4:], role=self._roles[sites])
        evidence = out["evidence"]
        strength = np.linalg.norm(evidence, axis=-1)
        parts = np.column_stack([evidence, strength, strength**2, np.ones_like(strength)])
        np.add.at(self._sums, sites, parts * np.where(counts[sites, None] < _EARLY_WINDOWS, 1, _STRIDE))
        return True

    def pause(self) -> None:
        """The next ticks don't follow on from the last."""
        self._ticks = self._ticks[:0]

    def angles(self) -> tuple[Float[np.ndarray, " site"], Float[np.ndarray, " site"]]:
        """For each sensor, the turn about Y from +Z to the wearer's front, and its standard deviation.

        One that has not moved takes the others' angle.
        """
        windows = self._sums[:, 2] ** 2 / np.maximum(self._sums[:, 3], 1e-9)
        evidence = self._sums[:, :2] / np.maximum(windows / _INDEPENDENT_WINDOWS, 1)[:, None]
        fit = evidence @ _DIRECTIONS
        own = np.exp(fit - fit.max(-1, keepdims=True))
        own /= own.mean(-1, keepdims=True)
        votes = np.log(own @ _OWN_GIVEN_SHARED)
        belief = own * (np.exp(votes.sum(0) - votes) @ _OWN_GIVEN_SHARED + 1)
        cos, sin = _DIRECTIONS @ (belief / belief.sum(-1, keepdims=True)).T
        return np.arctan2(sin, cos + 1e-6).astype(np.float32), np.sqrt(-np.log((cos**2 + sin**2).clip(1e-3, 1)))


class SecondOpinion:
    """One sensor alone can mislead: a head that looks up is like one that looks down, worn back to front.

    `nocam.imu.evidence` sees all sensors together, and notices. This adds up what it says.
    """

    def __init__(self) -> None:
        self._odds, self._turns = np.zeros(len(SITES)), np.zeros((len(SITES), 2))

    def forget(self, site: int) -> None:
        self._odds[site], self._turns[site] = 0, 0

    def add(
        self,
        sites: Int[np.ndarray, " sensor"],
        astray: Float[np.ndarray, " sensor"],
        turn: Float[np.ndarray, "sensor 2"],
    ) -> list[tuple[int, float]]:
        """The sites whose facing is now known to be wrong, and by what angle."""
        astray = astray.clip(0.01, 0.99)
        self._odds[sites] = np.maximum(self._odds[sites] + np.log(astray / (1 - astray) / _EVEN_ODDS), -2 * _SURE)
        self._turns[sites] += astray[:, None] * turn
        return [(site, np.arctan2(*self._turns[site, ::-1])) for site in sites[self._odds[sites] > _SURE].tolist()]
