"""Tracking a whole IMU recording."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from nocam.body.motion import Motion
from nocam.body.skeleton import DEFAULT_HEIGHT, Skeleton
from nocam.errors import NocamError
from nocam.imu.align import align, assign_sites
from nocam.imu.estimator import PoseEstimator
from nocam.imu.file_calibration import calibrate
from nocam.imu.gravity import check_calibrated
from nocam.imu.models import DenoisingSteps, load_imu_model
from nocam.imu.recording import ImuRecording
from nocam.imu.stance import pose_name

if TYPE_CHECKING:
    from nocam.files import PathLike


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
    estimator = PoseEstimator(skeleton, load_imu_model(model, denoising_steps))
    if calibrated:
        check_calibrated(frames, source)
    else:
        done = calibrate(frames, source, pose)
        notes += done.notes
        estimator.bend = done.bend
    return replace(estimator.track(frames), notes=tuple(notes))
