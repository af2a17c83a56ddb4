"""Opening a text input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from typing import TextIO

from nocam.files import PathLike
from nocam.formats.archive import open_bytes, read_small

ENCODING = "utf-8-sig"


@contextmanager
def open_text(path: PathLike, most_gigabytes: float) -> Iterator[TextIO]:
    """The file as UTF-8 with Unix line ends; a file over the limit is refused unread."""
    with open_bytes(path, most_gigabytes) as file, TextIOWrapper(file, ENCODING, errors="replace") as text:
        yield text


def read_text(path: PathLike, most_megabytes: float, expected: str) -> str:
    """`read_small` as `open_text` would give it."""
    return TextIOWrapper(BytesIO(read_small(path, most_megabytes, expected)), ENCODING, errors="replace").read()
