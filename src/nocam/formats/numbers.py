"""Numbers between white space, as motion capture's text formats hold them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.files import PathLike

_LARGEST = 1e9


def numbers(words: Sequence[str], count: int, place: str, dtype: type = np.float32) -> Float[np.ndarray, " count"]:
    if len(words) != count:
        raise NocamError(f"{place}: there are {len(words)} values. Expected {count}, with spaces between them.")
    for word in words:
        with suppress(ValueError):
            if abs(float(word)) < _LARGEST:
                continue
        raise NocamError(f'{place}: "{word[:40]}" is not a usable number. Expected one like -1.25.')
    return np.array([float(word) for word in words], dtype)


def number_rows(lines: Sequence[tuple[int, str]], count: int, path: PathLike) -> Float[np.ndarray, "line count"]:
    """`count` numbers from each of these numbered lines."""
    if lines and lines[0][1].strip():
        with suppress(ValueError):
            rows = np.loadtxt([text for _, text in lines], np.float32, comments=None, ndmin=2)
            if rows.shape == (len(lines), count) and np.abs(rows).max() < _LARGEST:
                return rows
    rows = np.array([numbers(text.split(), count, f"{path}, line {number}") for number, text in lines], np.float32)
    return rows.reshape(len(lines), count)
