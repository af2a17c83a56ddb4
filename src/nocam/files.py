"""Paths that users give, and writing files so that no old one is lost."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nocam.errors import NocamError

PathLike = str | os.PathLike[str]


def as_paths(given: PathLike | Iterable[PathLike]) -> list[str]:
    """From one path or several."""
    return [os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given)]


def marked(path: Path, mark: str) -> Path:
    """The path with `mark` before its suffix, of which .smpl.npz is one."""
    cut = len(path.name) - len(".smpl.npz" if path.name.lower().endswith(".smpl.npz") else path.suffix)
    return path.with_name(path.name[:cut] + mark + path.name[cut:])


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NocamError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A file beside `path` that takes its place only if the block ends without an error."""
    target = Path(path).resolve()
    partial = target.with_name(f".nocam-{secrets.token_hex(6)}.part")
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def create(path: PathLike, numbered: bool = False) -> tuple[Path, BinaryIO]:
    """An empty file at `path` if that is free, or else at the first free one of `name-001.ext`, `name-002.ext`, ..."""
    refuse_overwrite(path, [])
    path, number = Path(path), int(numbered)
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        while True:
            free = marked(path, f"-{number:03}") if number else path
            with suppress(FileExistsError):
                return free, free.open("xb")
            number += 1


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Stop before any work is done if `output` is a folder, or one of the inputs under any name."""
    target = Path(output)
    if target.is_dir():
        raise NocamError(f"{output} is a folder. Name a file.")
    if target.exists() and any(Path(path).exists() and target.samefile(path) for path in inputs):
        raise NocamError(f"{output} is one of the inputs, and would be overwritten. Choose another name.")
