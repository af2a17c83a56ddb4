"""From rows of points, in any text format, to frames."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.formats.clock import runs
from nocam.formats.table import METRES

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

    from nocam.formats.table import Table

POINT_COLUMNS = ("x", "y", "z", "doppler", "intensity")
SLOWEST_HZ = 1.5
"""A time column slower than this counts frames or milliseconds."""


def from_decibels(decibels: np.ndarray) -> np.ndarray:
    return 10 ** (np.minimum(decibels, 300) / 10)


def table_points(table: Table) -> tuple[Float[np.ndarray, "row 5"], tuple[str, ...]]:
    """A point for each row, with no position where the row has none, and a note on points that lack a coordinate."""
    points = np.full((len(table), 5), np.nan, np.float32)
    position = table.columns(POINT_COLUMNS[:3], METRES)
    empty = np.isnan(position)
    partial = empty.any(1) != empty.all(1)
    table.refuse(
        partial & empty.any(1).all(),
        lambda row: f"{POINT_COLUMNS[empty[row].argmax()]} is empty. Give x, y and z (0 for a 2D radar), or none.",
    )
    points[~partial, :3] = position[~partial]
    points[:, 3] = table.column("doppler", {"m/s": 1.0})
    points[:, 4] = table.column("intensity")
    if ("intensity", "db") in zip(table.header.names, table.header.units, strict=True):
        points[:, 4] = from_decibels(points[:, 4])
    first = table.lines[partial.argmax()]
    note = f"{table.source}: skipped {partial.sum()} point(s) that lack x, y or z, the first on line {first}."
    return points, (note,) if partial.any() else ()


def table_frames(table: Table, key: str) -> tuple[Int[np.ndarray, " frame"], Bool[np.ndarray, " frame"]]:
    """The first row of each run of one value in the column `key`, and whether no cut line belongs to it."""
    values = table.columns([key])[:, 0]
    table.refuse(np.isnan(values), lambda _: f"{key} is empty. Fill it in for every point of a frame.")
    firsts = runs(values)
    whole = np.ones(len(firsts), bool)
    whole[-1] = table.cut is None or table.cut.get(key, values[-1]) != values[-1]
    return firsts, whole


def whole_frames(
    source: str, rows: Float[np.ndarray, "row 5"], firsts: Int[np.ndarray, " frame"], whole: Bool[np.ndarray, " frame"]
) -> tuple[Float[np.ndarray, "point 5"], Int[np.ndarray, " kept+1"], tuple[str, ...]]:
    """The `points` and `starts` of a recording of the whole frames, and a note that counts the others."""
    if not whole.any():
        raise NocamError(f"{source} holds no whole frame. Record again, and let the recorder close the file.")
    kept = np.repeat(np.r_[False, whole], np.diff(firsts, prepend=0, append=len(rows))) & ~np.isnan(rows[:, 0])
    starts = np.r_[0, np.cumsum(kept)][np.append(firsts[whole], len(rows))]
    notes = () if whole.all() else (f"{source}: skipped {np.count_nonzero(~whole)} cut or corrupt frame(s).",)
    return rows[kept].astype(np.float32, copy=False), starts, notes
