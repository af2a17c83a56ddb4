"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nocam.errors import NocamError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A file beside `path` that takes its place only if the block ends without an error."""
    target = Path(path).resolve()
    partial = target.with_name(f".nocam-{secrets.token_hex(6)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise NocamError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Stop before any work is done if `output` is a folder, or one of the inputs under any name."""
    target = Path(output)
    if target.is_dir():
        raise NocamError(f"{output} is a folder. Name a file.")
    if target.exists() and any(Path(path).exists() and target.samefile(path) for path in inputs):
        raise NocamError(f"{output} is one of the inputs, and would be overwritten. Choose another name.")
