"""Opening a text input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nocam.errors import NocamError
from nocam.files import PathLike

ENCODING = "utf-8-sig"


@contextmanager
def open_text(path: PathLike, most_gigabytes: float) -> Iterator[TextIO]:
    """The file as UTF-8 with Unix line ends; a file over the limit is refused unread."""
    try:
        if (gigabytes := Path(path).stat().st_size / 1e9) > most_gigabytes:
            raise NocamError(
                f"{path} is {gigabytes:.1f} GB, and the limit for this format is {most_gigabytes:g} GB. "
                "Split it into shorter recordings."
            )
        with Path(path).open(encoding=ENCODING, errors="replace") as file:
            yield file
    except OSError as error:
        raise NocamError(f"{path}: cannot be read ({error.strerror or error}). Check the path.") from error
