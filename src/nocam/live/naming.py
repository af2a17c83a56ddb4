"""New files that never take the place of old ones."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import BinaryIO

from nocam.errors import NocamError
from nocam.files import PathLike


def create(path: PathLike, numbered: bool = False) -> tuple[Path, BinaryIO]:
    """An empty file at `path` if that is free, or else at the first free one of `name-001.ext`, `name-002.ext`, ..."""
    path = Path(path)
    suffix = ".smpl.npz" if path.name.lower().endswith(".smpl.npz") else path.suffix
    if path.is_dir():
        raise NocamError(f"{path} is a folder. Name a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for number in count(numbered):
            free = (
                path.with_name(f"{path.name[: len(path.name) - len(suffix)]}-{number:03}{suffix}") if number else path
            )
            try:
                return free, free.open("xb")
            except FileExistsError:
                continue
    except OSError as error:
        raise NocamError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error
    raise AssertionError("count() never ends")
