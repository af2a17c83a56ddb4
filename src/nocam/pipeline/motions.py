"""Motions that are tracked already: reading any of them, and putting them on another body, rate or model."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from nocam.body import editing
from nocam.body.editing import resample
from nocam.body.motion import Motion
from nocam.body.osim.model import FREEDOMS
from nocam.body.osim.transfer import fit_motion, to_motion
from nocam.body.skeleton import Skeleton
from nocam.body.timing import bracket, period_of
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.motion.mot import read_mot
from nocam.formats.motion.osim import read_osim
from nocam.formats.motion_inputs import read_motion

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
    free = [name for name, one in model.coordinates.items() if name in FREEDOMS and not one.locked]
    if absent := ", ".join(name for name in free if name not in coordinates):
        motion = replace(motion, notes=(f"Warning: {path} lacks {absent}. They stay at the model's defaults.",))
    if len(time) < 2:
        return motion
    period = period_of(time)
    motion = resample(motion, 1 / period)
    before, after, _ = bracket(time, motion.time)
    near_a_row = np.minimum(motion.time - time[before], time[after] - motion.time) < period / 2
    return replace(motion, present=near_a_row | (time[after] - time[before] <= _LONGEST_STEP * period))


def _is_mot(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".mot", ".sto")


def load_any(path: PathLike, osim: PathLike | None = None, rate: float | None = None) -> Motion:
    """A .mot file with its model, or any other motion."""
    if not _is_mot(path):
        return read_motion(path, rate)
    if osim is None:
        raise NocamError(f"{path} holds an OpenSim model's joint angles. Give that model with --osim.")
    return load_mot(path, osim)


def converted(
    path: PathLike,
    osim: PathLike | None = None,
    height: float | None = None,
    rate: float | None = None,
    fps: float | None = None,
    in_place: bool = False,
) -> Motion:
    """The motion in a file, with the options of `nocam convert`. A .mot file keeps its own angles on its own body."""
    motion = load_any(path, osim, rate)
    motion = motion if height is None else editing.retarget(motion, Skeleton.from_height(height), level=False)
    motion = motion if fps is None else resample(motion, fps)
    motion = motion if osim is None or (_is_mot(path) and motion.coordinates) else with_coordinates(motion, osim)
    return editing.in_place(motion) if in_place else motion
