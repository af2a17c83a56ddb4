"""Measured OpenSim motion for training and evaluation: each .mot file, with the scaled model that lies near it."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from nocam.body.contacts import treadmill
from nocam.body.osim.model import FREEDOMS, OsimModel
from nocam.body.osim.transfer import hips, to_motion
from nocam.body.skeleton import joints
from nocam.errors import NocamError
from nocam.formats.datasets.clip import Clip
from nocam.formats.motion.mot import read_mot
from nocam.formats.motion.osim import read_osim
from nocam.formats.text import open_text

# AddBiomechanics's names, the best first. It also keeps the unscaled model beside them.
_SCALED = "match_markers_and_physics.osim", "match_markers_but_ignore_physics.osim"
_NOT_A_PERSON = {"models", "model", "osim_results", "opensimdata"}
_HEADER_CHARACTERS, _LONGEST_STEP = 1 << 16, 1.5


def holds_coordinates(path: Path) -> bool:
    """Ground forces come in .mot files too."""
    with open_text(path, np.inf) as file:
        return FREEDOMS[0] in file.read(_HEADER_CHARACTERS).lower()


def model_file(path: Path) -> Path:
    """In the motion's folder, in a `Models` or `Model` folder beside that, or in the folder above."""
    if not path.is_file():
        raise NocamError(f"{path}: no such file. Check the path.")
    own = path.absolute().parent
    for folder in own, own.parent / "Models", own.parent / "Model", own.parent:
        found = sorted(folder.glob("[!.]*.[oO][sS][iI][mM]"))
        if len(found) == 1:
            return found[0]
        if scaled := next((folder / name for name in _SCALED if folder / name in found), None):
            return scaled
        if found:
            raise NocamError(
                f"{path} could belong to {found[0].name} or to {found[1].name}. "
                f"Keep only the person's scaled model in {folder}."
            )
    raise NocamError(f"{path} has no model. Put the person's scaled .osim in its folder.")


def mot_subject(path: Path) -> str:
    return next(folder.name for folder in model_file(path).parents if folder.name.lower() not in _NOT_A_PERSON)


@lru_cache(maxsize=1)
def _model(path: Path, _modified: int) -> OsimModel:
    return read_osim(path)


def read_trial(path: Path) -> Clip:
    """The hips keep their measured path. Someone on a treadmill is taken off it, and travels."""
    osim = model_file(path)
    model = _model(osim, osim.stat().st_mtime_ns)
    time, coordinates = read_mot(path, model)
    motion = to_motion(model, np.linspace(time[0], time[-1], len(time)), coordinates)
    shift = hips(model, coordinates) - motion.positions[:, joints("hip")].mean(1)
    shift[:, 1] -= np.median(shift[:, 1])
    if len(steps := np.diff(time)) > 1:
        if steps.max() > _LONGEST_STEP * np.median(steps):
            raise NocamError(f"{path}: rows are missing after {time[steps.argmax()]:g} s. Split the file there.")
        belt, way = treadmill(motion), motion.positions[-1, 0] - motion.positions[0, 0]
        if np.linalg.norm(way) < np.linalg.norm(belt) * np.ptp(time) / 2:
            shift -= belt * (motion.time - time[0])[:, None]
    subject, positions = mot_subject(path), (motion.positions + shift[:, None]).astype(np.float32)
    return Clip(f"{subject}/{path.stem}", subject, replace(motion, positions=positions), osim=model)
