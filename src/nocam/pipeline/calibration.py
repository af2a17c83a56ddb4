"""From `--calibration TRIAL` to what that trial tells the others."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.osim.model import HEADING
from nocam.body.osim.transfer import to_motion
from nocam.errors import NocamError, unknown
from nocam.formats.archive import zip_around
from nocam.formats.motion.mot import read_mot
from nocam.formats.motion.osim import read_osim
from nocam.formats.trials import Trial
from nocam.imu.file_calibration import CalibrationTrial, calibrate_trial
from nocam.imu.offline import prepare
from nocam.imu.recording import ImuRecording
from nocam.imu.sites import SITE_JOINTS
from nocam.pipeline.options import Options

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.files import PathLike

_MOST_SWAY = np.radians(10)


def calibration_files(options: Options, among: Sequence[Trial]) -> Trial | None:
    """`--calibration` is the name of one of these trials, or a path. One sensor's file stands for its whole trial."""
    if (given := options.calibration) is None:
        return None
    if not isinstance(given, str | os.PathLike):
        return options.find(given).only()
    path = Path(given)
    if named := next((trial for trial in among if trial.name.lower() == str(given).lower()), None):
        return named
    if not path.exists() and not zip_around(path):
        raise NocamError(f"--calibration names no file. {unknown('trial', str(given), (one.name for one in among))}")
    own = options.find(path).only()
    if own.files != (path,) or not own.one_of_several:
        return own
    return next((trial for trial in options.find(path.parent).trials if path in trial.files), own)


def calibration_from(options: Options, trial: Trial | None) -> tuple[CalibrationTrial | None, list[str]]:
    """The calibration, and what the checks on its trial found."""
    if trial is None:
        return None, []
    recording = options.read(trial)
    assert isinstance(recording, ImuRecording)  # `read` refuses --calibration for a radar
    prepared = prepare(recording, options.mapping(recording)[0], options.sites)
    angles, osim = options.calibration_angles, options.osim
    segments = static_segments(angles, osim) if angles and osim else None
    notes = [f"In the calibration trial: {note}" for note in prepared.notes if note.startswith("Warning")]
    return calibrate_trial(prepared.frames, prepared.source, options.pose_in(recording), segments), notes


def static_segments(angles: PathLike, osim: PathLike) -> Float[np.ndarray, "site 4"]:
    """How each site's segment stood in the first second of a .mot file, with the pelvis facing +Z."""
    model = read_osim(osim)
    time, coordinates = read_mot(angles, model)
    start = {name: values[time <= time[0] + 1] for name, values in coordinates.items()}
    if restless := [name for name in start if name in model.angles - {HEADING} and np.ptp(start[name]) > _MOST_SWAY]:
        raise NocamError(
            f"{angles}: {restless[0]} changes by over 10° in the first second. Give a static trial's angles."
        )
    still = {name: np.median(values, keepdims=True) for name, values in start.items()}
    world = to_motion(model, time[:1], still).world_rotations[0]
    return rot.multiply(rot.about(rot.Y, -rot.heading(world[0])), world[SITE_JOINTS])
