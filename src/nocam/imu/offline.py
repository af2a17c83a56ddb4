"""Tracking a whole IMU recording."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.motion import Motion
from nocam.body.skeleton import DEFAULT_HEIGHT, Skeleton
from nocam.errors import NocamError
from nocam.imu.align import align, assign_sites
from nocam.imu.calibration import POSES, check_calibrated, check_gravity, find_stance, pose_name
from nocam.imu.estimator import PoseEstimator
from nocam.imu.facing import Facing
from nocam.imu.models import DenoisingSteps, load_imu_model
from nocam.imu.recording import ImuFrames, ImuRecording
from nocam.imu.sites import SITES

if TYPE_CHECKING:
    from nocam.files import PathLike

_BLOCK = 2048


def track_imu(
    recording: ImuRecording,
    height: float | None = None,
    mapping: Mapping[str, str] | None = None,
    sites: str | Iterable[str] | None = None,
    calibrated: bool = False,
    pose: str = "arms-down",
    model: PathLike | None = None,
    denoising_steps: DenoisingSteps = None,
) -> Motion:
    skeleton, pose = Skeleton.from_height(DEFAULT_HEIGHT if height is None else height), pose_name(pose)
    sources = list(dict.fromkeys(stream.source for stream in recording.streams))
    if not sources:
        raise NocamError("The recording holds no sensor.")
    source = sources[0] + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")
    streams, unmapped = assign_sites(recording, mapping, sites, source)
    frames = align(recording, streams, source)

    notes = [*recording.notes, f"Sensors: {', '.join(streams)}."]
    if unmapped:
        notes.append(f"Not used, as --map gives them no site: {', '.join(unmapped)}.")
    notes.append(
        f"Height: {skeleton.height:.2f} m" + (", assumed. Give yours with --height." if height is None else ".")
    )
    if calibrated:
        check_calibrated(frames, source)
    else:
        notes += _calibrate(frames, pose, source)
    return replace(PoseEstimator(skeleton, load_imu_model(model, denoising_steps)).track(frames), notes=tuple(notes))


def _blocks(frames: ImuFrames) -> Iterator[ImuFrames]:
    return (frames.cut(slice(start, start + _BLOCK)) for start in range(0, len(frames.time), _BLOCK))


def _calibrate(frames: ImuFrames, pose: str, source: str) -> list[str]:
    """Calibrate the frames in place, and say what was assumed. The facing is read from the whole recording."""
    stance = find_stance(frames, source)
    check_gravity(stance, source)
    notes = [f"Calibrated from {stance.start:.2f} s to {stance.end:.2f} s, assuming the wearer was {POSES[pose]}."]
    if (silent := frames.measured.any(0) & ~stance.heard).any():
        notes.append(f"Not used, as they were silent during calibration: {', '.join(np.array(SITES)[silent])}.")
    facing, turns = Facing(pose), stance.turns()
    for block in _blocks(frames):
        if facing.wants(stance.heard):
            facing.read(turns.apply(block))
    calibration = stance.calibration(facing.angles(), pose)
    for block in _blocks(frames):
        done = calibration.apply(block)
        block.wxyz[:], block.acceleration[:] = done.wxyz, done.acceleration
    return notes
