"""From what sensors report to what the model takes, given a recording that starts standing still."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import standing_rotations
from nocam.body.skeleton import Skeleton
from nocam.errors import NocamError, unknown
from nocam.imu.recording import GRAVITY, Z_UP_FROM_Y_UP, ImuFrames
from nocam.imu.sites import SITE_JOINTS, SITES

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

POSES = {"arms-down": "standing upright with the arms down", "t-pose": "standing in a T-pose"}
STILL_SECONDS = 0.7
SEARCH_SECONDS = 2.0
"""The still stretch must begin this soon after the start."""
_STILL_TURN, _STILL_ACCELERATION = np.radians(3), 0.7  # people sway, and sensors are noisy
_Y_UP_FROM_Z_UP = rot.inverse(Z_UP_FROM_Y_UP)
_UP = np.float32(GRAVITY) * rot.Y


def pose_name(pose: str) -> str:
    plain = pose.strip().lower().replace("_", "-").replace(" ", "-")
    if plain not in POSES:
        raise unknown("pose", pose, POSES)
    return plain


@dataclass(frozen=True)
class Calibration:
    """NaN for a site that is not calibrated, whose samples then count as lost."""

    sensor_from_segment: Float[np.ndarray, "site 4"]
    ours_from_theirs: Float[np.ndarray, "site 4"]
    """From each sensor's Z-up world to ours, in which the wearer began by facing +Z."""

    def apply(self, frames: ImuFrames) -> ImuFrames:
        world_from_sensor = rot.multiply(self.ours_from_theirs, frames.wxyz)
        acceleration = rot.rotate(world_from_sensor, frames.acceleration) - _UP
        return ImuFrames(
            frames.time, rot.multiply(world_from_sensor, self.sensor_from_segment), acceleration, frames.insoles
        )


@dataclass(frozen=True)
class Stance:
    """The sensors while their wearer stood still."""

    start: float
    end: float
    wxyz: Float[np.ndarray, "site 4"]
    """As reported; NaN for a sensor that was silent."""
    acceleration: Float[np.ndarray, "site 3"]

    @property
    def heard(self) -> Bool[np.ndarray, " site"]:
        return ~np.isnan(self.wxyz[:, 0])

    def turns(self) -> Calibration:
        """The calibration that gives each sensor's turn since standing, which is what `Facing` reads."""
        return Calibration(rot.inverse(rot.multiply(_Y_UP_FROM_Z_UP, self.wxyz)), _Y_UP_FROM_Z_UP + 0 * self.wxyz)

    def calibration(self, facing: Float[np.ndarray, " site"], pose: str) -> Calibration:
        ours_from_theirs = rot.multiply(rot.about(rot.Y, -facing), _Y_UP_FROM_Z_UP) + 0 * self.wxyz
        segments = Skeleton.from_height().to_world(standing_rotations(pose))[SITE_JOINTS]
        return Calibration(rot.between(rot.multiply(ours_from_theirs, self.wxyz), segments), ours_from_theirs)


def _measure(frames: ImuFrames) -> tuple[Stance, Float[np.ndarray, " site"]]:
    """The mean of these frames, and how much each sensor moved: up to 1 is still."""
    wxyz, acceleration = np.full((len(SITES), 4), np.nan, np.float32), np.full((len(SITES), 3), np.nan, np.float32)
    movement = np.zeros(len(SITES))
    for site in np.flatnonzero(frames.measured.sum(0) >= 2):
        samples, felt = frames.wxyz[frames.measured[:, site], site], frames.acceleration[:, site]
        wxyz[site] = rot.mean(samples)
        movement[site] = np.quantile(rot.angle(rot.between(wxyz[site], samples)), 0.95) / _STILL_TURN
        if len(felt := felt[~np.isnan(felt[:, 0])]):
            acceleration[site] = felt.mean(0)
            movement[site] = max(movement[site], np.sqrt(felt.var(0).sum()) / _STILL_ACCELERATION)
    return Stance(frames.time[0], frames.time[-1], wxyz, acceleration), movement


def stance_in(frames: ImuFrames) -> Stance | None:
    """The stance, if the wearer stood still throughout these frames."""
    stance, movement = _measure(frames)
    return stance if stance.heard.any() and movement.max() <= 1 else None


def find_stance(frames: ImuFrames, source: str) -> Stance:
    """The first still stretch near the start, of those that the most sensors saw."""
    first = frames.time[frames.measured.any(1).argmax()]
    starts = [
        start for start in first + np.arange(0, SEARCH_SECONDS, 0.1) if start + STILL_SECONDS <= frames.time[-1] + 1e-3
    ]
    if not starts:
        raise NocamError(
            f"{source}: the recording lasts {frames.time[-1] - first:.2f} s, too short to calibrate. "
            "Start it with a second of standing still."
        )
    spans = [slice(*frames.time.searchsorted([start - 1e-3, start + STILL_SECONDS + 1e-3])) for start in starts]
    best = None
    for stance in filter(None, (stance_in(frames.cut(span)) for span in spans)):
        if best is None or stance.heard.sum() > best.heard.sum():
            best = stance
        if best.heard.sum() == frames.measured[: spans[-1].stop].any(0).sum():
            break
    if best is None:
        restless = SITES[_measure(frames.cut(spans[0]))[1].argmax()]
        raise NocamError(
            f"{source}: no still start: {restless} keeps moving from {first:g} s to {starts[-1] + STILL_SECONDS:g} s. "
            "Start the recording with a second of standing still, or give --calibrated if it is calibrated already."
        )
    return best


def check_gravity(stance: Stance, source: str) -> None:
    """A still sensor feels gravity, upwards. If it doesn't, its values follow other conventions than ours."""
    for index, site in enumerate(SITES):
        felt = stance.acceleration[index]
        size = float(np.linalg.norm(felt))
        tilt = np.degrees(rot.angle(rot.shortest_arc(rot.rotate(stance.wxyz[index], felt), rot.Z)))
        if size < 0.6:
            problem = "so gravity has been taken out. Give it with gravity, or give --calibrated for research data"
        elif abs(size - 1) < 0.2:
            problem = "so it seems to be in g. Multiply it by 9.81"
        elif abs(size - GRAVITY) > 1.5:
            problem = f"where gravity alone is {GRAVITY}. Give it in m/s², with gravity"
        elif tilt > 20:
            problem = (
                f"and by the quaternion it points {tilt:.0f}° away from up. The quaternion must be w x y z and take "
                "sensor axes to a Z-up world, and acceleration must be in sensor axes"
            )
        else:
            continue
        raise NocamError(
            f"{source}: standing still at {stance.start:g} s, the acceleration of {site} is {size:.2f}, {problem}."
        )


def check_calibrated(frames: ImuFrames, source: str) -> None:
    """Nobody keeps accelerating at 1 g; data that seem to have gravity in them are not calibrated."""
    if frames.time[-1] - frames.time[0] < 1:
        return
    for index, site in enumerate(SITES):
        rows = ~np.isnan(frames.acceleration[:, index, 0])
        if rows.sum() < 10 or np.ptp(frames.time[rows]) < 1:
            continue
        felt = frames.acceleration[rows, index]
        every = slice(None, None, len(felt) // 2000 + 1)
        if_reported = rot.rotate(frames.wxyz[rows, index][every], felt[every]).mean(0)
        if (
            np.linalg.norm(felt.mean(0)) > 0.8 * GRAVITY
            or np.linalg.norm(if_reported - GRAVITY * rot.Z) < 0.15 * GRAVITY
        ):
            raise NocamError(
                f"{source}: the acceleration of {site} has gravity in it, which calibrated data have not. "
                "Leave out --calibrated for values as sensors report them."
            )
