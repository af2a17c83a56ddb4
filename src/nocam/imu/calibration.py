"""From what sensors report to what the model takes. Files and live use share this.

The stance gives each sensor's tilt on its segment. `Facing` adds which way is forward. From that rough calibration,
`Straps` refines mounting and heading with all sensors together, and follows the headings as they drift.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.imu.evidence import HANGING, HEADING_SHARES, with_errors
from nocam.imu.facing import Facing, SecondOpinion
from nocam.imu.faults import lose
from nocam.imu.lining_up import LINED_UP, Returns, line_up, pointing
from nocam.imu.quality import Quality, SiteVotes
from nocam.imu.recording import GRAVITY, Z_UP_FROM_Y_UP, ImuFrames
from nocam.imu.sites import SITE_GROUPS, SITES
from nocam.imu.stance import Stance, pose_segments
from nocam.imu.straps import Straps, usable

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

WINDOW, FIRST_WINDOWS = 78, (39,) * 6
"""Ticks that `Straps` reads at once. The first windows are short, so that the result is good soon."""
_Y_UP_FROM_Z_UP = rot.inverse(Z_UP_FROM_Y_UP)
_UP = np.float32(GRAVITY) * rot.Y
# How far people stand from the pose that they were asked for: standard deviations about X, Y and Z, for the pelvis,
# torso, head, upper arm, wrist, thigh, shank and foot.
LOOSENESS = np.radians([[3, 2, 2], [3, 3, 2], [5, 4, 3], [5, 8, 5], [8, 12, 6], [2, 5, 2], [2, 5, 2], [2, 7, 2]])[
    SITE_GROUPS
]
WALKING_LOOSENESS = LOOSENESS + np.radians([10, 3, 3])
_FACING_DEVIATIONS, _NEW_FACING = np.radians([12, 60]), np.radians(30)
_LEAST_TURN, _WEIGHT_IF_STILL = np.radians(10), 0.1


@dataclass(frozen=True)
class Calibration:
    """NaN for a site that is not calibrated, whose samples then count as lost."""

    sensor_from_segment: Float[np.ndarray, "site 4"]
    ours_from_theirs: Float[np.ndarray, "*time site 4"]
    """From each sensor's Z-up world to ours, in which the wearer began by facing +Z."""

    def apply(self, frames: ImuFrames) -> ImuFrames:
        world_from_sensor = rot.multiply(self.ours_from_theirs, frames.wxyz)
        acceleration = rot.rotate(world_from_sensor, frames.acceleration) - _UP
        return ImuFrames(
            frames.time, rot.multiply(world_from_sensor, self.sensor_from_segment), acceleration, frames.insoles
        )


def since(stance: Stance) -> Calibration:
    """Gives what `Calibrator` reads: each sensor's turn since the stance and free acceleration, in its own world."""
    return Calibration(rot.inverse(rot.multiply(_Y_UP_FROM_Z_UP, stance.wxyz)), _Y_UP_FROM_Z_UP + 0 * stance.wxyz)


class Jump(NamedTuple):
    """A sensor came back at `time` with its heading turned. `Straps` has the new one from `noticed` on."""

    site: int
    time: float
    noticed: float
    angle: float


class Calibrator:
    def __init__(
        self,
        stance: Stance,
        pose: str,
        segments: Float[np.ndarray, "site 4"] | None = None,
        looseness: Float[np.ndarray, "site 3"] = LOOSENESS,
    ) -> None:
        """`segments` are the orientations in the stance, where they are known better than `pose` tells."""
        self.stance, self.facing, self.straps = stance, Facing(pose), Straps()
        self._raised = rot.multiply(pose_segments(pose) if segments is None else segments, rot.inverse(HANGING))
        self._looseness, self._votes, self._time = looseness, SiteVotes(), stance.end
        self._angles, self._deviations = np.zeros(len(SITES), np.float32), np.full(len(SITES), np.inf)
        self._told, self._second_opinion = self._angles.copy(), SecondOpinion()
        self._may_turn = rot.rotate(self._raised, rot.Y)[:, 1] > np.cos(_NEW_FACING)
        self._overruled = np.zeros(len(SITES), bool)
        self._returns, self.jumps = Returns(), list[Jump]()
        self.settle()

    def settle(self, every: bool = False) -> None:
        """Take up what `facing` has learnt. A sensor whose facing is much surer or far from the last starts afresh."""
        angles, deviations = self.facing.angles()
        deviations = deviations.clip(*_FACING_DEVIATIONS)
        news = every | (np.cos(angles - self._told) < np.cos(_NEW_FACING)) | (deviations < self._deviations / 2)
        for site in np.flatnonzero(news & ~self._overruled).tolist():
            self._angles[site] = self._told[site] = angles[site]
            self._deviations[site] = deviations[site]
            self._restart(site)

    def rewind(self, straps: Straps) -> None:
        """Start again from the stance, with the facings as they are now, for good."""
        self.straps, self._votes, self._time = straps, SiteVotes(), self.stance.end
        self._may_turn[:], self._returns, self.jumps = False, Returns(), []
        for site in range(len(SITES)):
            self._restart(site)

    def _restart(self, site: int, heading: float | None = None) -> None:
        # A wrong facing turns the sensor's world one way and its mounting the other, which leaves the stance as it was.
        up = rot.rotate(rot.inverse(self._raised[site]), rot.Y)
        heading = self.straps.headings[site] + self.straps.mountings[site] @ up if heading is None else heading
        facing = np.array([1, *-up]) * self._deviations[site]
        covariance = np.outer(facing, facing) + np.diag([np.radians(2), *self._looseness[site]]) ** 2
        self.straps.restart(site, heading, covariance)
        self._second_opinion.forget(site)

    def join(self, stance: Stance) -> bool:
        """Take in the sensors that this stance adds, if the others say that the wearer stands in the pose again."""
        known, new = self.stance.heard & stance.heard, stance.heard & ~self.stance.heard
        calibration = self.calibration()
        segments = rot.multiply(
            rot.multiply(calibration.ours_from_theirs, stance.wxyz), calibration.sensor_from_segment
        )
        turns = rot.multiply(segments, rot.inverse(rot.multiply(self._raised, HANGING)))[known]
        if (rot.rotate(turns, rot.Y)[:, 1] < np.cos(np.radians(25))).any():
            return False
        heading = -np.angle(HEADING_SHARES[known] @ pointing(turns))
        self.stance = replace(self.stance, wxyz=np.where(new[:, None], stance.wxyz, self.stance.wxyz))
        for site in np.flatnonzero(new).tolist():
            self._restart(site, heading)
        return True

    def begin_trial(self, ticks: ImuFrames, may_persist: bool) -> None:
        """Find the headings of a trial that starts in motion: on average, all segments point the same way.

        Sensors that ran on since calibration have kept their headings, which are more exact. That shows as agreement.
        """
        self._time, self._returns, self.jumps = ticks.time[0], Returns(), []
        turns, shared = line_up(self._pointings(ticks))
        heard = ticks.measured.any(0)
        apart = np.angle(np.exp(1j * (turns - shared))) * heard
        if may_persist and (np.abs(apart) < 3 * LINED_UP).all():
            self.straps.shift(np.full(len(SITES), shared), np.hypot(apart, np.radians(3)))
        else:
            self.straps.set_headings(self.straps.headings + turns * heard, LINED_UP)

    def _pointings(self, ticks: ImuFrames) -> np.ndarray:
        turns = self._turns(ticks)
        errors = np.column_stack([self.straps.headings, self.straps.mountings]).astype(np.float32)
        return pointing(with_errors(turns.wxyz, turns.acceleration, -errors)[0])

    def _turns(self, ticks: ImuFrames) -> ImuFrames:
        """The segments' turns from `HANGING`, by the stance and the facing alone."""
        turned = rot.about(rot.Y, -self._angles)
        wxyz = rot.multiply(rot.multiply(turned, ticks.wxyz), rot.between(turned, self._raised))
        return replace(ticks, wxyz=wxyz, acceleration=rot.rotate(turned, ticks.acceleration))

    def read(self, ticks: ImuFrames, skim: bool = False) -> float:
        """Learn from one window. The result is for the time returned, its middle.

        With `skim`, the network reads it only if a sensor has come back.
        """
        middle, jump = ticks.time.mean(), None
        if (before := self._returns.notice(ticks)) is not None:
            ticks, skim = lose(ticks, before), False
            jump = self._returns.check(self._pointings(ticks))
            jumped = np.flatnonzero(jump[0]).tolist()
            self.jumps += [Jump(site, self._returns.at[site], middle, jump[0][site]) for site in jumped]
        self.straps.wait(max(middle - self._time, 1e-3), jump)
        self._time = middle
        skim = skim or len(ticks.time) < min(FIRST_WINDOWS) // 2
        if not skim and len(sites := usable(ticks, self.stance.heard)):
            moved = _moved(ticks.wxyz[:, sites])
            evidence = self.straps.read(self._turns(ticks), sites, 1 if moved.any() else _WEIGHT_IF_STILL)
            self._votes.add(sites[moved], evidence.sites[moved])
            asked = moved & self._may_turn[sites]
            for site, turn in self._second_opinion.add(sites[asked], evidence.astray[asked], evidence.turn[asked]):
                self._angles[site] += turn - self.straps.mountings[site, 1]
                self._deviations[site], self._overruled[site] = _NEW_FACING, True
                self._restart(site)
        return middle

    def calibration(self, headings: Float[np.ndarray, "*time site"] | None = None) -> Calibration:
        headings = self.straps.headings if headings is None else headings
        mountings = rot.from_rotvec(-self.straps.mountings.astype(np.float32))
        standing = rot.multiply(rot.multiply(rot.about(rot.Y, self._angles), self._raised), mountings)
        return Calibration(
            rot.multiply(since(self.stance).sensor_from_segment, rot.multiply(standing, HANGING)),
            rot.multiply(rot.about(rot.Y, -(self._angles + headings).astype(np.float32)), _Y_UP_FROM_Z_UP),
        )

    def quality(self) -> Quality:
        sites = np.flatnonzero(self.stance.heard)
        return self._votes.quality(sites, self.straps.deviations(sites))


def _moved(wxyz: Float[np.ndarray, "tick sensor 4"]) -> Bool[np.ndarray, " sensor"]:
    return (rot.angle(rot.between(wxyz[:-6:3], wxyz[6::3])) > _LEAST_TURN / 2).mean(0) > 0.15
