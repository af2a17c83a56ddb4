"""Tracking people in a whole radar recording."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.editing import standing
from nocam.body.keypoint_fit import NEAREST_KEYPOINT, fit_skeleton
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion
from nocam.body.rotations import continuous
from nocam.body.skeleton import Skeleton
from nocam.body.timing import bracket, even_times, usual_step
from nocam.errors import NocamError
from nocam.radar.axes import MAX_HEIGHT, in_world, measured
from nocam.radar.crowd import SETTLED_SECONDS
from nocam.radar.estimator import Estimates, Estimator, People
from nocam.radar.recording import Mounting, RadarRecording
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from jaxtyping import Float, Int

    from nocam.files import PathLike

_BLOCK = 4096
_LONG_GAP = 1.0
_NO_IDEA = 1.0
"""The uncertainty where nobody is present."""


def track_radar(
    recording: RadarRecording,
    height: float | None = None,
    mounting: Mounting | None = None,
    model: Model | PathLike | None = None,
) -> Motion:
    """The motion of whoever moves the longest, at the recording's rate. Where they are absent, the last pose stays."""
    return track_and_mount(recording, height, mounting, model)[0]


def track_everyone(
    recording: RadarRecording,
    height: float | None = None,
    mounting: Mounting | None = None,
    model: Model | PathLike | None = None,
) -> list[Motion]:
    """That motion, and then one for each other person who moves for a few seconds."""
    return [motion for motion, _ in _tracked(recording, height, mounting, model)]


def track_and_mount(
    recording: RadarRecording, height: float | None, mounting: Mounting | None, model: Model | PathLike | None
) -> tuple[Motion, Mounting]:
    """The motion, and the mounting that was applied, with its height filled in."""
    return next(_tracked(recording, height, mounting, model))


def _tracked(
    recording: RadarRecording, height: float | None, mounting: Mounting | None, model: Model | PathLike | None
) -> Iterator[tuple[Motion, Mounting]]:
    if len(recording) == 0:
        raise NocamError(f"{recording.source} holds no frames. Record again.")
    points, mounting = measured(recording, mounting)
    people = People(load_model(model, "radar"), height, mounting)
    even = _even(recording.time)
    time, starts = _with_silent_frames(recording, even)
    parts = []
    for first in range(0, len(time), _BLOCK):
        edges = starts[first : first + _BLOCK + 1]
        clouds = np.split(points[edges[0] : edges[-1]], edges[1:-1] - edges[0])
        parts.append((people.advance(time[first : first + _BLOCK], clouds), len(clouds)))
    moved = people.crowd.moved
    main, *others = sorted(moved, key=lambda number: -moved[number]) or [0]
    for number in [main, *(number for number in others if moved[number] >= SETTLED_SECONDS)]:
        own = [vars(part.get(number) or Estimates.nobody(frames)).values() for part, frames in parts]
        estimator, whole = people.estimators[number], Estimates(*map(np.concatenate, zip(*own, strict=True)))
        found = _resampled(whole, time, even, Skeleton.from_height(estimator.height))
        notes = (*recording.notes, *_notes(recording, estimator, found, height))
        motion = replace(_motion(recording, points, even, found, estimator), person=number, notes=notes)
        yield motion, replace(mounting, height=min(max(estimator.radar_height, 0), MAX_HEIGHT))


def _motion(
    recording: RadarRecording, points: np.ndarray, even: np.ndarray, found: Estimates, estimator: Estimator
) -> Motion:
    fitted = [fit_skeleton(found.keypoints[at : at + _BLOCK], estimator.height) for at in range(0, len(even), _BLOCK)]
    rotations, positions = map(np.concatenate, zip(*fitted, strict=True))

    world = in_world(points, estimator.mounting, estimator.radar_height)
    finite = np.isfinite(world[:, :3]).all(1)
    frames = np.interp(recording.time, even, np.arange(len(even))).round().astype(int)
    return Motion(
        Skeleton.from_height(estimator.height),
        even,
        continuous(rotations),
        positions,
        uncertainty=found.uncertainty[:, NEAREST_KEYPOINT],
        keypoints=found.keypoints,
        present=found.present,
        points=np.nan_to_num(world[finite], copy=False, posinf=0, neginf=0),
        point_frames=np.repeat(frames, np.diff(recording.starts))[finite],
        radar_height=estimator.radar_height,
    )


def _even(time: Float[np.ndarray, " frame"]) -> Float[np.ndarray, " time"]:
    """From the first time to the last, at the rate of the frames that follow one another without a gap."""
    if len(time) == 1:
        return time
    span = time[-1] - time[0]
    return even_times(time[0], time[-1], round(span / usual_step(np.diff(time))) / span)


def _with_silent_frames(
    recording: RadarRecording, even: Float[np.ndarray, " time"]
) -> tuple[Float[np.ndarray, " frame"], Int[np.ndarray, " frame+1"]]:
    """Times and starts, with empty frames in the long gaps, which some devices leave when nothing moves."""
    before, after, weight = bracket(recording.time, even)
    inside = (recording.time[after] - recording.time[before] > _LONG_GAP) & (weight > 0)
    places = after[inside]
    return np.insert(recording.time, places, even[inside]), np.insert(
        recording.starts, places, recording.starts[places]
    )


def _resampled(found: Estimates, time: np.ndarray, even: np.ndarray, skeleton: Skeleton) -> Estimates:
    before, after, weight = bracket(time, even)
    present = found.present[np.where(weight < 0.5, before, after)]
    keypoints, uncertainty = found.keypoints, found.uncertainty
    if found.present.any():
        last_seen = np.maximum.accumulate(np.where(found.present, np.arange(len(time)), found.present.argmax()))
        before, after = last_seen[before], last_seen[after]
    else:
        keypoints = keypoints + keypoints_of(standing(skeleton, 0, 1).positions)
    keypoints = keypoints[before] + weight[:, None, None] * (keypoints[after] - keypoints[before])
    uncertainty = np.maximum(uncertainty[before], uncertainty[after])
    uncertainty[~present] = _NO_IDEA
    return Estimates(present, keypoints, uncertainty)


def _notes(recording: RadarRecording, estimator: Estimator, found: Estimates, height: float | None) -> list[str]:
    if not found.present.any():
        reason = "no cluster of points moves as a body does"
        if not recording.points[:, 3].any():
            reason = "every point has a Doppler speed of 0" if len(recording.points) else "it holds no points"
        return [f"{recording.source}: nobody was found, since {reason}."]
    notes = list(estimator.verdict.notes)
    if estimator.mounting.height is None:
        notes.append(
            f"The radar's height is not known. From the person it was estimated at {estimator.radar_height:.2f} m, "
            f"taking the tilt as {np.degrees(estimator.mounting.tilt):.0f}°. Measuring it gives better poses."
        )
    if height is None:
        notes.append(f"The person's height was estimated at {estimator.height:.2f} m. Giving it gives better poses.")
    if absent := np.count_nonzero(~found.present):
        notes.append(f"Nobody is there in {absent} of {len(found.present)} frames.")
    return notes
