"""Motions to and from the coordinates of the user's OpenSim model."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from nocam.body.editing import resample
from nocam.body.motion import Motion
from nocam.body.osim.transfer import fit_motion, to_motion
from nocam.body.timing import bracket
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.motion.mot import read_mot
from nocam.formats.motion.osim import read_osim
from nocam.formats.motion_inputs import read_motion
from nocam.imu.align import period_of

_LONGEST_STEP = 1.5
"""In periods. Rows further apart have a gap between them."""


def with_coordinates(motion: Motion, osim: PathLike) -> Motion:
    """The same motion with the `coordinates` of this model. Its notes say which frames were clamped."""
    return fit_motion(motion, read_osim(osim))


def load_mot(path: PathLike, osim: PathLike) -> Motion:
    """The motion in a .mot file, at the file's rate, with its coordinates. Missing rows are not `present`."""
    model = read_osim(osim)
    time, coordinates = read_mot(path, model)
    motion = to_motion(model, time, coordinates)
    if len(time) < 2:
        return motion
    period = period_of(time)
    motion = resample(motion, 1 / period)
    before, after, _ = bracket(time, motion.time)
    near_a_row = np.minimum(motion.time - time[before], time[after] - motion.time) < period / 2
    return replace(motion, present=near_a_row | (time[after] - time[before] <= _LONGEST_STEP * period))


def load_any(path: PathLike, osim: PathLike | None, fit: bool) -> Motion:
    """A .mot file with its model, or any other motion. With `fit`, that one gets the model's coordinates."""
    if Path(path).suffix.lower() in (".mot", ".sto"):
        if osim is None:
            raise NocamError(f"{path} holds an OpenSim model's joint angles. Give that model with --osim.")
        return load_mot(path, osim)
    motion = replace(read_motion(path), notes=())
    return with_coordinates(motion, osim) if fit and osim is not None else motion
