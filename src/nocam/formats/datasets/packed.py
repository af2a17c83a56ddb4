"""The corpus file: many clips packed into one NumPy archive."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.skeleton import JOINT_NAMES, Skeleton
from nocam.body.timing import check_fps
from nocam.errors import NocamError
from nocam.formats.datasets.arrays import checked
from nocam.formats.datasets.clip import Clip
from nocam.formats.npz import load_arrays


def read_packed(path: Path) -> Iterator[Clip]:
    arrays = load_arrays(path)
    quat = checked(arrays, "quat", path, (-1, len(JOINT_NAMES), 4))
    root = checked(arrays, "root", path, (len(quat), 3))
    offsets = checked(arrays, "offsets", path, (-1, len(JOINT_NAMES), 3))
    starts = checked(arrays, "start", path, (len(offsets) + 1,)).astype(int)
    check_fps(fps := float(checked(arrays, "fps", path, ())))
    glitches = checked(arrays, "glitch", path, (len(quat),)).astype(bool) if "glitch" in arrays else None
    labels = {"skeleton": np.full(len(offsets), "")} | arrays
    if any(np.shape(labels.get(key, [])) != (len(offsets),) for key in ("name", "subject", "skeleton")):
        raise NocamError(
            f"{path}: expected a name and a subject for each clip. See docs/motion-data.md for the layout."
        )
    if starts[0] < 0 or starts[-1] > len(quat) or (np.diff(starts) <= 0).any():
        raise NocamError(f"{path}: start does not ascend within the {len(quat)} frames.")
    for index, bones in enumerate(offsets):
        frames = slice(*starts[index : index + 2])
        rotations = rot.normalise(np.ascontiguousarray(quat[frames], np.float32))
        time = np.arange(len(rotations)) / fps
        motion = Motion.from_rotations(Skeleton.from_offsets(bones), time, rotations, root[frames].astype(np.float32))
        name, subject, solver = (str(labels[key][index]) for key in ("name", "subject", "skeleton"))
        yield Clip(name, subject, motion, solver, None if glitches is None else glitches[frames])
