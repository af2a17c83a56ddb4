"""How the sensors sit, as one Kalman filter over all of them, which `nocam.imu.evidence` feeds.

Each sensor has a heading, which drifts, and a mounting, which doesn't. The evidence also holds the wearer's habits,
which no amount of movement averages out, so they have states of their own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.imu.evidence import ERROR_UNITS, HEADING_SHARES, Evidence, load_network, read_evidence, with_errors
from nocam.imu.posture import BEND_AXES, USUAL_BEND
from nocam.imu.sites import SITE_GROUPS, SITES

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

    from nocam.imu.recording import ImuFrames

_SITES = len(SITES)
_INDEX = np.arange(9 * _SITES).reshape(_SITES, 9)
_ERRORS, _HABITS, _DRIFT, _BEND = _INDEX[:, :4], _INDEX[:, 4:8], _INDEX[:, 8], _INDEX.size
_HEADING, _TWIST = _ERRORS[:, 0], _ERRORS[:, 2]
_MOVING, _SIZE = np.concatenate([_HEADING, _DRIFT]), _BEND + 1

# Standard deviations. Rows: pelvis, torso, head, upper arm, wrist, thigh, shank, foot. Columns: heading, X, Y, Z.
HABITS = np.radians(
    [[3, 6, 4, 3], [3, 6, 4, 3], [4, 8, 5, 4], [5, 6, 8, 6], [5, 8, 12, 8], [4, 4, 6, 4], [3, 4, 6, 4], [3, 5, 6, 5]]
)[SITE_GROUPS]
DRIFT = np.radians(4 / 60)
"""rad/s: how fast a six-axis sensor's heading may turn."""
WANDER, DRIFT_WANDER = np.radians(0.15), np.radians(0.1 / 60)
"""By how much heading and drift change at random in a second."""
BEND = np.radians(6)
_RECENT, _ODD = 0.25, 2.0
_TAILS, _ROUNDS, _CLOSE = 8, 4, np.radians(8)


class Straps:
    """Errors are those of `Evidence`, counted from the calibration that the stance and the facing give."""

    def __init__(self) -> None:
        self._state, self._covariance = np.zeros(_SIZE), np.eye(_SIZE)
        self._state[_BEND], self._covariance[_BEND, _BEND] = USUAL_BEND, BEND**2
        self._unexplained, self._network = np.zeros((_SITES, 4)), load_network()

    @property
    def headings(self) -> Float[np.ndarray, " site"]:
        return self._state[_HEADING]

    @property
    def mountings(self) -> Float[np.ndarray, "site 3"]:
        return self._state[_ERRORS[:, 1:]]

    @property
    def bend(self) -> float:
        """See `nocam.imu.posture`."""
        return float(self._state[_BEND])

    def restart(self, site: int, heading: float, covariance: Float[np.ndarray, "4 4"]) -> None:
        """Forget all about one sensor."""
        own = _INDEX[site]
        self._state[own], self._covariance[own], self._covariance[:, own] = 0, 0, 0
        self._state[own[0]], self._unexplained[site] = heading, 0
        self._covariance[own, own] = np.concatenate([np.zeros(4), HABITS[site], [DRIFT]]) ** 2
        self._covariance[np.ix_(own[:4], own[:4])] = covariance

    def set_headings(self, headings: Float[np.ndarray, " site"], deviations: Float[np.ndarray, " site"]) -> None:
        """New headings, found by lining the segments up: each is as wrong as its mounting's twist, and more."""
        change = np.eye(_SIZE)
        change[_HEADING] = -change[_TWIST]
        self._covariance = change @ self._covariance @ change.T
        self.shift(headings - self.headings, deviations)

    def shift(self, angles: Float[np.ndarray, " site"], deviations: Float[np.ndarray, " site"]) -> None:
        """Turn the headings, and be less sure of them."""
        self._state[_HEADING] += angles
        self._covariance[_HEADING, _HEADING] += deviations**2

    def wait(self, seconds: float, jump: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        """Let the headings drift. `jump` is a `shift` that happened meanwhile."""
        self._state[_HEADING] += self._state[_DRIFT] * seconds
        self._covariance[_HEADING] += self._covariance[_DRIFT] * seconds
        self._covariance[:, _HEADING] += self._covariance[:, _DRIFT] * seconds
        self._covariance[_MOVING, _MOVING] += np.repeat([WANDER, DRIFT_WANDER], _SITES) ** 2 * seconds
        if jump:
            self.shift(*jump)

    def deviations(self, sites: Int[np.ndarray, " sensor"]) -> Float[np.ndarray, " sensor"]:
        """How far each of these sensors may still be off, in radians. A turn that they all share doesn't count.

        What the filter has put down to habit, or could not explain, counts as far as it is more than people have.
        """
        rows = _observation(sites, habits=False)
        odd = ((self._state[_HABITS] + self._unexplained) ** 2 - HABITS**2)[sites].sum(1).clip(min=0)
        return np.sqrt(((rows @ self._covariance) * rows).sum(1).reshape(-1, 4).sum(1) + _ODD * odd)

    def read(self, turns: ImuFrames, sites: Int[np.ndarray, " sensor"], weight: float) -> Evidence:
        """Take in a window of ticks, and return what the network said of it once corrected.

        The network is surest of small errors, so it reads again after a large correction.
        """
        rows, count = _observation(sites), len(sites)
        gain_rows = rows @ self._covariance
        spread = gain_rows @ rows.T
        doubts = np.sqrt((spread.diagonal().reshape(-1, 4) / ERROR_UNITS**2).mean(1))
        wxyz, acceleration, state = turns.wxyz[:, sites], turns.acceleration[:, sites], self._state
        for _ in range(_ROUNDS):
            expected = (rows @ state).reshape(-1, 4)
            corrected = with_errors(wxyz, acceleration, -expected.astype(np.float32))
            evidence = read_evidence(self._network, *corrected, sites, doubts)
            surprise = evidence.errors.ravel() + expected.ravel() - rows @ self._state
            sureness = np.zeros((count, 4, count, 4))
            sureness[np.arange(count), :, np.arange(count)] = evidence.sureness
            whiten = sureness.reshape(4 * count, -1)
            # Student's t: a sensor that is far from all that is known counts for less.
            misses = (whiten @ surprise) ** 2 / (1 + ((whiten @ spread) * whiten).sum(1))
            trust = weight * np.minimum((_TAILS + 4) / (_TAILS + misses.reshape(-1, 4).sum(1)), 1)
            whiten *= np.sqrt(trust).repeat(4)[:, None]
            information = whiten.T @ np.linalg.solve(whiten @ spread @ whiten.T + np.eye(4 * count), whiten)
            state = self._state + gain_rows.T @ (information @ surprise)
            if np.abs(rows @ state - expected.ravel()).max() < _CLOSE:
                break
        left = (surprise - rows @ (state - self._state)).reshape(-1, 4, 1)
        sure = evidence.sureness.mT @ evidence.sureness * weight
        left = np.linalg.solve(sure + np.diag(ERROR_UNITS**-2), sure @ left)[..., 0]  # no more than the window shows
        self._unexplained[sites] += _RECENT * (left - self._unexplained[sites])
        covariance = self._covariance - gain_rows.T @ information @ gain_rows
        self._state, self._covariance = state, (covariance + covariance.T) / 2
        return evidence


class SmoothedStraps(Straps):
    """For files: remembers enough to give each moment's headings in the light of the whole recording."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def wait(self, seconds: float, jump: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        before, carried = self._state[_MOVING], self._covariance[:, _MOVING]
        carried[_HEADING] += carried[_DRIFT] * seconds
        super().wait(seconds, jump)
        self._steps.append((before, self._state.copy(), np.linalg.solve(self._covariance, carried).T))

    def smoothed_headings(self, count: int) -> Float[np.ndarray, "count site"]:
        """The headings after each of the last `count` waits, by Rauch, Tung and Striebel's backward pass."""
        state, headings = self._state.copy(), [self.headings]
        for before, foreseen, gain in self._steps[:-count:-1]:
            state[_MOVING] = before + gain @ (state - foreseen)
            headings.append(state[_HEADING])
        return np.array(headings[::-1])


def _observation(sites: Int[np.ndarray, " sensor"], habits: bool = True) -> Float[np.ndarray, "4*sensor state"]:
    """From the state to the errors that the network should find in these sensors."""
    rows = np.zeros((len(sites), 4, _SIZE))
    sensor, part = np.ogrid[: len(sites), :4]
    rows[sensor, part, _ERRORS[sites]] = 1
    if habits:
        rows[sensor, part, _HABITS[sites]] = 1
        rows[:, 1:, _BEND] = -BEND_AXES[sites]
    shares = HEADING_SHARES[sites]
    rows[:, 0] -= shares @ rows[:, 0] / shares.sum()
    return rows.reshape(-1, _SIZE)


def usable(turns: ImuFrames, calibrated: Bool[np.ndarray, " site"]) -> Int[np.ndarray, " sensor"]:
    """The sites that spoke through most of a window."""
    return np.flatnonzero(calibrated & (turns.measured.mean(0) > 0.6))
