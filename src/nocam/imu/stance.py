"""The stance: a moment in which the segments' orientations are known, from which calibration starts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import standing_world
from nocam.errors import NocamError
from nocam.imu.recording import GRAVITY, ImuFrames
from nocam.imu.sites import SITE_JOINTS, SITES

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

STILL_SECONDS = 0.7
SEARCH_SECONDS = 2.0
"""The still stretch must begin this soon after the start."""
_LATEST_START = 10.0  # seconds within which sensors that are switched on one by one count as starting together
_LEAST_SPAN = 0.6 * STILL_SECONDS  # anyone is still for an instant
_SAME_TILT = np.radians(10)
_STILL_TURN, _STILL_ACCELERATION = np.radians(3), 0.7  # people sway, and sensors are noisy


def pose_segments(pose: str) -> Float[np.ndarray, "site 4"]:
    return standing_world(pose)[SITE_JOINTS]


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


def _measure(frames: ImuFrames) -> tuple[Stance, Float[np.ndarray, " site"]]:
    """The mean of these frames, and how much each sensor moved: up to 1 is still."""
    wxyz, acceleration = np.full((len(SITES), 4), np.nan, np.float32), np.full((len(SITES), 3), np.nan, np.float32)
    movement = np.zeros(len(SITES))
    for site in np.flatnonzero(frames.measured.sum(0) >= 2):
        if np.ptp(frames.time[frames.measured[:, site]]) < _LEAST_SPAN:
            continue
        samples, felt = frames.wxyz[frames.measured[:, site], site], frames.acceleration[:, site]
        wxyz[site] = rot.mean(samples)
        turns = np.sort(rot.angle(rot.between(wxyz[site], samples)))
        movement[site] = turns[int(0.95 * len(turns))] / _STILL_TURN
        if len(felt := felt[~np.isnan(felt[:, 0])]):
            acceleration[site] = felt.mean(0)
            movement[site] = max(movement[site], np.sqrt(felt.var(0).sum()) / _STILL_ACCELERATION)
    return Stance(frames.time[0], frames.time[-1], wxyz, acceleration), movement


def stance_in(frames: ImuFrames) -> Stance | None:
    """The stance, if the wearer stood still throughout these frames."""
    stance, movement = _measure(frames)
    return stance if stance.heard.any() and movement.max() <= 1 else None


def _same_pose(first: Stance, second: Stance) -> bool:
    ups = (rot.rotate(rot.inverse(stance.wxyz), rot.Z) for stance in (first, second))
    return not (rot.dot(*ups) < np.cos(_SAME_TILT)).any()


def find_stance(frames: ImuFrames, source: str) -> Stance:
    """The first still stretch near the start, or a later one in the same pose that more sensors saw."""
    measured = frames.measured
    began = frames.time[measured.argmax(0)][measured.any(0)]
    first = began.min()
    last = began[began <= first + _LATEST_START].max() + SEARCH_SECONDS
    starts = [start for start in np.arange(first, last, 0.1) if start + STILL_SECONDS <= frames.time[-1] + 1e-3]
    if not starts:
        raise NocamError(
            f"{source}: the recording lasts {frames.time[-1] - first:.2f} s, too short to calibrate. "
            "Start it with a second of standing still."
        )
    spans = [slice(*frames.time.searchsorted([start - 1e-3, start + STILL_SECONDS + 1e-3])) for start in starts]
    best = None
    for stance in filter(None, (stance_in(frames.cut(span)) for span in spans)):
        if best is None or (stance.heard.sum() > best.heard.sum() and _same_pose(best, stance)):
            best = stance
        if best.heard.sum() == measured[: spans[-1].stop].any(0).sum():
            break
    if best is None:
        restless = SITES[_measure(frames.cut(spans[0]))[1].argmax()]
        raise NocamError(
            f"{source}: no still start: {restless} keeps moving from {first:g} s to {starts[-1] + STILL_SECONDS:g} s. "
            "Start the recording with a second of standing still, or give --calibration with a trial that does, "
            "or --calibrated if it is calibrated already."
        )
    return best


def mean_stance(frames: ImuFrames) -> Stance:
    """For someone who walks: each sensor at its mean tilt, which is about that of standing. Headings are arbitrary."""
    wxyz, acceleration = np.full((len(SITES), 4), np.nan, np.float32), np.full((len(SITES), 3), np.nan, np.float32)
    for site in np.flatnonzero(frames.measured.any(0)):
        rows = frames.cut(np.flatnonzero(frames.measured[:, site]))
        samples = rows.wxyz[:, site]
        up = rot.rotate(rot.inverse(samples), rot.Z).mean(0)
        wxyz[site] = rot.multiply(rot.shortest_arc(rot.rotate(samples[0], up), rot.Z), samples[0])
        felt = rot.rotate(samples, rows.acceleration[:, site])
        if len(felt := felt[~np.isnan(felt[:, 0])]):
            acceleration[site] = rot.rotate(rot.inverse(wxyz[site]), felt.mean(0))
    return Stance(frames.time[0], frames.time[-1], wxyz, acceleration)


def walks(frames: ImuFrames) -> bool:
    """Whether these frames could be walking: most of the time, the trunk or a leg moves, and the legs take turns."""
    lower = [index for index, site in enumerate(SITES) if not site.endswith(("arm", "wrist"))]
    later = frames.time.searchsorted(frames.time + 0.3).clip(max=len(frames.time) - 1)
    turns = rot.angle(rot.between(frames.wxyz, frames.wxyz[later]))
    left, right = (turns[:, [site.startswith(side) for site in SITES]][:, -3:] for side in ("left", "right"))
    if np.nansum(np.abs(left - right)) < 0.15 * np.nansum(left + right):
        return False
    swung = turns[:, lower] > 2 * _STILL_TURN
    shaken = np.abs(np.linalg.norm(frames.acceleration[:, lower], axis=-1) - GRAVITY) > _STILL_ACCELERATION
    return bool(np.ptp(frames.time) >= 2 and (swung | shaken).any(1).mean() > 0.5)
