"""Many numbers as lines of text, several times faster than formatting them one by one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

BLOCK = 1024
"""Rows that fit the processor's cache."""


def decimal_rows(groups: Sequence[tuple[np.ndarray, int]], separator: str) -> bytes:
    """Groups of columns side by side, each with its number of decimals. NaN is an empty cell."""
    text = np.concatenate([_cells(values, decimals, separator) for values, decimals in groups], axis=1)
    text[:, -1] = ord("\n")
    return text.tobytes().translate(None, b"\0")


def _cells(values: np.ndarray, decimals: int, separator: str) -> np.ndarray:
    """A row of characters for each row of values, in cells of one width that are padded with zero bytes."""
    known = np.isfinite(values).ravel()
    scaled = np.rint(np.where(known, values.ravel(), 0).astype(float) * 10**decimals)
    largest = int(np.abs(scaled).max())
    rest = np.abs(scaled).astype(np.min_scalar_type(largest))
    characters = [np.full(len(rest), ord(separator), np.uint8)]
    for place in range(max(len(str(largest)), decimals + 1)):
        if place == decimals > 0:
            characters.append(known * np.uint8(ord(".")))
        higher = rest // 10
        characters.append((rest - higher * 10 + ord("0")).astype(np.uint8) * (known if place <= decimals else rest > 0))
        rest = higher
    characters.append((scaled < 0) * np.uint8(ord("-")))
    return np.stack(characters[::-1], axis=1).reshape(len(values), -1)
