"""OpenSim's motion file: one column a coordinate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike, atomic_write

if TYPE_CHECKING:
    from nocam.body.motion import Motion

_ROWS_A_CHUNK = 4096


def _per_radian(name: str) -> float:
    """In a file in degrees, OpenSim leaves translations and the patella's coupled coordinate as they are."""
    return 1.0 if name.endswith(("_tx", "_ty", "_tz", "_beta")) else 180 / np.pi


def write_mot(motion: Motion, path: PathLike) -> None:
    """The motion's coordinates in degrees and metres. Frames with no person are left out."""
    if not motion.coordinates:
        raise NocamError(f"{path}: a .mot file holds an OpenSim model's joint angles. Give your model with --osim.")
    rows = np.arange(len(motion)) if motion.present is None else np.flatnonzero(motion.present)
    if not len(rows):
        raise NocamError(f"{path}: there is no person in any frame, so there are no joint angles to write.")
    names = ["time", *motion.coordinates]
    header = f"Coordinates\nversion=1\nnRows={len(rows)}\nnColumns={len(names)}\ninDegrees=yes\nendheader\n"
    row = "%.6f" + "\t%.5f" * len(motion.coordinates) + "\n"
    with atomic_write(path) as file:
        file.write((header + "\t".join(names) + "\n").encode())
        for start in range(0, len(rows), _ROWS_A_CHUNK):
            chunk = rows[start : start + _ROWS_A_CHUNK]
            columns = [values[chunk] * _per_radian(name) for name, values in motion.coordinates.items()]
            file.write((row * len(chunk) % tuple(np.column_stack([motion.time[chunk], *columns]).flat)).encode())
