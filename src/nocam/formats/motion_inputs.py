"""Reading a motion, whatever its format."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from nocam.body.editing import retarget
from nocam.body.rig_motion import rig_motion
from nocam.body.timing import check_fps
from nocam.errors import NocamError
from nocam.formats.datasets.amass import amass_subject, read_amass
from nocam.formats.datasets.arrays import PICKLES, array_names, load_named
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.imu_datasets import read_recorded, recorded_subject
from nocam.formats.datasets.packed import read_packed
from nocam.formats.motion.acclaim import read_amc
from nocam.formats.motion.bvh_reader import read_bvh
from nocam.formats.npz import load_motion

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike
    from nocam.formats.datasets.body_model import BodyModel

Kind = Literal["motion", "packed", "amass", "recorded", "bvh", "amc"]
_BY_SUFFIX: dict[str, Kind] = {".bvh": "bvh", ".amc": "amc", **dict.fromkeys(PICKLES, "recorded")}
_BY_ARRAY: dict[str, Kind] = {
    "rotations": "motion", "quat": "packed", "ori": "recorded", "imu_ori": "recorded", "poses": "amass",
}  # fmt: skip
SUFFIXES = (".npz", *_BY_SUFFIX)


def read_motion(path: PathLike, rate: float | None = None) -> Motion:
    """The motion in a motion file, a BVH or AMC file, or a trial of AMASS, DIP-IMU or TotalCapture.

    `rate` is the frame rate of a BVH, AMC or AMASS file that states none, or a wrong one. The motion's notes say
    what was inferred.
    """
    return read_clip(path, rate).motion


def read_clip(path: PathLike, rate: float | None = None, body_model: BodyModel | None = None) -> Clip:
    clips = [*islice(file_clips(Path(path), rate, body_model), 2)]
    if len(clips) != 1:
        raise NocamError(f"{path} holds {'several motions' if clips else 'no motion'}. Give a file of one.")
    return clips[0]


def kind_of(path: Path) -> Kind | None:
    """None for an .npz file of something else."""
    if (suffix := path.suffix.lower()) == ".npz":
        names = array_names(path)
        return next((kind for name, kind in _BY_ARRAY.items() if name in names), None)
    if suffix == ".asf":
        raise NocamError(f"{path} is a skeleton. Give the .amc file of its motion, with this file beside it.")
    if suffix not in _BY_SUFFIX:
        raise NocamError(f"{path}: motions are read from {', '.join(SUFFIXES)} files, not from sensors' recordings.")
    if not path.is_file():
        raise NocamError(f"{path}: no such file. Check the path.")
    return _BY_SUFFIX[suffix]


def file_subjects(path: Path) -> set[str]:
    """Whose motion the file holds, without reading the motion."""
    match kind_of(path):
        case "packed":
            return set(map(str, load_named(path, ["subject"]).get("subject", [])))
        case "amass":
            return {amass_subject(path)}
        case "recorded":
            return {recorded_subject(path)}
    return {path.stem}


def file_clips(path: Path, rate: float | None = None, body_model: BodyModel | None = None) -> Iterator[Clip]:
    """With a body model, SMPL poses are on the body that they belong to, and other motions on its mean body."""
    if rate is not None:
        check_fps(rate)
    match kind := kind_of(path):
        case "amass":
            yield read_amass(path, rate, body_model)
        case "recorded":
            yield from read_recorded(path, body_model)
        case _:
            body = body_model.body() if body_model else None
            for clip in read_packed(path) if kind == "packed" else [Clip(path.stem, path.stem, _own(path, kind, rate))]:
                yield replace(clip, motion=retarget(clip.motion, body.skeleton), skin=body.skin) if body else clip


def _own(path: Path, kind: Kind | None, rate: float | None) -> Motion:
    """From a file that brings its own skeleton."""
    if kind not in ("bvh", "amc"):
        return load_motion(path)
    rig, notes = read_amc(path, rate) if kind == "amc" else (read_bvh(path, rate), [])
    check_fps(rig.fps)
    motion = rig_motion(rig, str(path))
    return replace(motion, notes=(*notes, *motion.notes))
