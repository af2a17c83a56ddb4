"""Writing a motion in the format that a file's suffix names."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from nocam.errors import NocamError
from nocam.formats.bvh import write_bvh
from nocam.formats.npz import write_npz

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike


def _write_mot(motion: Motion, path: PathLike) -> None:
    from nocam.formats.mot import write_mot

    write_mot(motion, path)


_WRITERS = {".npz": write_npz, ".bvh": write_bvh, ".mot": _write_mot}


def writer_for(path: PathLike) -> Callable[[Motion, PathLike], None]:
    if (writer := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise NocamError(f"{path}: the suffix picks the format. Use {' or '.join(_WRITERS)}.")
    return writer


def write_motion(motion: Motion, path: PathLike, bone_names: str = "smpl") -> None:
    writer_for(path)(motion, path)
