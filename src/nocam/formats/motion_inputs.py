"""Reading a motion in the format that a file's suffix names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nocam.formats.npz import load_motion

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike


def read_motion(path: PathLike) -> Motion:
    return load_motion(path)
