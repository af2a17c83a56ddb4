"""Opening a text input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import TextIO

from nocam.files import PathLike
from nocam.formats.archive import open_bytes

ENCODING = "utf-8-sig"


@contextmanager
def open_text(path: PathLike, most_gigabytes: float) -> Iterator[TextIO]:
    """The file as UTF-8 with Unix line ends; a file over the limit is refused unread."""
    with open_bytes(path, most_gigabytes) as file, TextIOWrapper(file, ENCODING, errors="replace") as text:
        yield text
