"""Writing a plot in the format that a file's suffix names."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from nocam.errors import NocamError
from nocam.extras import need
from nocam.files import PathLike, atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURES = (".png", ".svg", ".pdf")


def check_picture(path: PathLike) -> None:
    """Refuse a plot that can't be drawn, before its figures have been measured."""
    if Path(path).suffix.lower() not in _PICTURES:
        raise NocamError(f"{path}: the suffix picks the format. Use {', '.join(_PICTURES)}.")
    need("plots")


def save_picture(figure: Figure, path: PathLike, dpi: int = 150) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=dpi)
