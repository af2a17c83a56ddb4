"""Calibration of a whole recording, in which every moment gains from all the others."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.imu.calibration import FIRST_WINDOWS, LOOSENESS, WALKING_LOOSENESS, WINDOW, Calibrator, since
from nocam.imu.gravity import check_gravity
from nocam.imu.poses import POSES
from nocam.imu.quality import Quality
from nocam.imu.recording import TICK, ImuFrames
from nocam.imu.sites import SITES
from nocam.imu.stance import Stance, find_stance, mean_stance, pose_segments, walks
from nocam.imu.straps import SmoothedStraps
from nocam.imu.ticks import Ticker

if TYPE_CHECKING:
    from jaxtyping import Float

_BLOCK, _TILTED = 2048, np.radians(6)
_TRIAL_TICKS, _LINING_UP_TICKS = round(120 / TICK), round(20 / TICK)


@dataclass(frozen=True)
class Calibrated:
    notes: list[str]
    quality: Quality
    bend: float
    """For `PoseEstimator`."""


@dataclass(frozen=True)
class CalibrationTrial:
    """What one trial tells the others about how the sensors sit."""

    stance: Stance
    pose: str
    segments: Float[np.ndarray, "site 4"] | None
    walking: bool
    """The wearer never stood still, and the stance is the mean of walking."""
    ticks: ImuFrames | None
    note: str


def calibrate_trial(
    frames: ImuFrames, source: str, pose: str = "arms-down", segments: Float[np.ndarray, "site 4"] | None = None
) -> CalibrationTrial:
    """From a trial that starts standing still, or is all walking. `segments` were measured in that stance."""
    frames = frames.cut(slice(frames.time.searchsorted(frames.time[0] + _TRIAL_TICKS * TICK)))
    try:
        stance, walking = find_stance(frames, source), False
    except NocamError:
        if segments is not None or pose != "arms-down" or not walks(frames):
            raise
        stance, walking = mean_stance(frames), True
    check_gravity(stance, source)
    how = "walking" if walking else POSES[pose] if segments is None else "standing at the angles given"
    note = f"Calibrated from {source}, {stance.start:.2f} s to {stance.end:.2f} s, assuming the wearer was {how}."
    return CalibrationTrial(stance, pose, segments, walking, _ticks(frames, stance), note)


def calibrate(
    frames: ImuFrames, source: str, pose: str = "arms-down", trial: CalibrationTrial | None = None
) -> Calibrated:
    """Calibrate the frames in place. Without a `trial`, they must start with the stance."""
    if trial is None:
        stance = find_stance(frames, source)
        check_gravity(stance, source)
        note = f"Calibrated from {stance.start:.2f} s to {stance.end:.2f} s, assuming the wearer was {POSES[pose]}."
        trial = CalibrationTrial(stance, pose, None, False, None, note)
    stance, notes = trial.stance, [trial.note]
    worn = frames.measured.any(0)
    if not (worn & stance.heard).any():
        raise NocamError(f"{source} has none of the sensors of the calibration trial. Give a trial with the same ones.")
    if (silent := worn & ~stance.heard).any():
        notes.append(f"Not used, as they were silent during calibration: {', '.join(np.array(SITES)[silent])}.")

    calibrator = Calibrator(stance, trial.pose, trial.segments, WALKING_LOOSENESS if trial.walking else LOOSENESS)
    ticks = _ticks(frames, stance)
    for part in filter(None, (trial.ticks, ticks)):
        for block in _blocks(part if trial.segments is None else _levelled(part, trial.segments, trial.pose), 512):
            if calibrator.facing.wants(stance.heard):
                calibrator.facing.read(block)
        calibrator.facing.pause()
    calibrator.settle(every=True)
    _read(calibrator, trial, ticks.cut(slice(_TRIAL_TICKS)))  # a first look, which mends facings that are far off
    calibrator.rewind(straps := SmoothedStraps())
    middles = _read(calibrator, trial, ticks)

    # Headings drift between the windows' middles, but a jump happens at once.
    jumps = sorted(calibrator.jumps, key=lambda jump: jump.time)
    steps, noticed = np.zeros((len(jumps) + 1, len(SITES))), np.zeros((len(middles), len(SITES)))
    for index, jump in enumerate(jumps, 1):
        steps[index, jump.site] = noticed[bisect_left(middles, jump.noticed), jump.site] = jump.angle
    drifts, steps = straps.smoothed_headings(len(middles)) - noticed.cumsum(0), steps.cumsum(0)
    jump_times, knots = np.array([jump.time - 2 * TICK for jump in jumps]), np.array(middles)
    for block in _blocks(frames):
        turned = np.column_stack([np.interp(block.time, knots, drift) for drift in drifts.T])
        turned += steps[jump_times.searchsorted(block.time)]
        done = calibrator.calibration(turned).apply(block)
        block.wxyz[:], block.acceleration[:] = done.wxyz, done.acceleration
    return Calibrated(notes, calibrator.quality(), straps.bend)


def _read(calibrator: Calibrator, trial: CalibrationTrial, ticks: ImuFrames) -> list[float]:
    """Go through the calibration trial and then these ticks. Returns the middle of each of their windows."""
    if trial.ticks:
        if trial.walking:
            calibrator.begin_trial(trial.ticks.cut(slice(_LINING_UP_TICKS)), may_persist=False)
        for window in _windows(trial.ticks):
            calibrator.read(window)
        calibrator.begin_trial(ticks.cut(slice(_LINING_UP_TICKS)), may_persist=True)
    # Past the first minutes only the headings still change, and every other window tells them as well.
    windows = enumerate(_windows(ticks))
    return [calibrator.read(window, skim=n * WINDOW > _TRIAL_TICKS and n % 2 == 1) for n, window in windows]


def _levelled(ticks: ImuFrames, segments: Float[np.ndarray, "site 4"], pose: str) -> ImuFrames:
    """`Facing` takes a lasting tilt for a lean. A segment that stood tilted has its turns counted from their mean."""
    tilted = rot.rotate(rot.multiply(segments, rot.inverse(pose_segments(pose))), rot.Y)[:, 1:2] < np.cos(_TILTED)
    up = np.nansum(rot.rotate(rot.inverse(ticks.wxyz), rot.Y), 0) * tilted + rot.Y
    return replace(ticks, wxyz=rot.multiply(ticks.wxyz, rot.shortest_arc(rot.Y, up)))


def _blocks(frames: ImuFrames, size: int = _BLOCK) -> Iterator[ImuFrames]:
    return (frames.cut(slice(start, start + size)) for start in range(0, len(frames.time), size))


def _ticks(frames: ImuFrames, stance: Stance) -> ImuFrames:
    turns = since(stance)
    ticker = Ticker(turns.apply(frames.cut(slice(1))))
    return ImuFrames.join(filter(None, (ticker.advance(turns.apply(block)).ticks for block in _blocks(frames))))


def _windows(ticks: ImuFrames) -> Iterator[ImuFrames]:
    start = 0
    for size in chain(FIRST_WINDOWS, repeat(WINDOW)):
        if start >= len(ticks.time):
            return
        yield ticks.cut(slice(start, start + size))
        start += size
