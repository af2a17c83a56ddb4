"""Writing a view in the format that a file's suffix names."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from nocam.errors import NocamError

if TYPE_CHECKING:
    from nocam.files import PathLike
    from nocam.viewer.stage import Stage

_WRITERS = {".html": ("report", "write_report"), ".gif": ("clip", "write_gif"), ".mp4": ("clip", "write_mp4")}


def view_writer_for(path: PathLike) -> Callable[[Stage, PathLike], None]:
    if (found := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise NocamError(f"{path}: the suffix picks the format. Use one of {', '.join(_WRITERS)}.")
    return getattr(import_module(f"nocam.viewer.{found[0]}"), found[1])
