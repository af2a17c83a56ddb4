"""The radar CSV files of the MARS data set."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nocam.files import PathLike
from nocam.formats.clock import from_counter, needed_rate
from nocam.formats.radar.radar_columns import POINT_COLUMNS, table_frames, table_points, whole_frames
from nocam.formats.table import find_header, read_table
from nocam.radar.recording import Mounting, RadarRecording

MOUNTING = Mounting(height=1.0)
_FRAME, _SIZE, _STAMP = "frame_#", "#_obj", "abs_time"


def _is_header(names: Sequence[str]) -> bool:
    return {_FRAME, "x", "y"} <= set(names)


def recognises(head: bytes) -> bool:
    return find_header(head, _is_header) is not None


def read_mars_csv(path: PathLike, rate: float | None = None) -> RadarRecording:
    """Timed by the frame numbers, at `rate` or else at the rate that `Abs Time` shows."""
    wanted = (_FRAME, _SIZE, _STAMP, *POINT_COLUMNS)
    table = read_table(path, _is_header, wanted.__contains__, "Frame #, # Obj, X, Y, Z, Doppler, Intensity")
    firsts, whole = table_frames(table, _FRAME)
    if (promised := table.column(_SIZE)) is not None:
        short = np.diff(firsts, append=len(table)) < promised[firsts]
        if not short[1:-1].any():  # Short frames inside the file show filtered points, not a cut.
            whole = ~short
    points, partial = table_points(table)
    points, starts, skipped = whole_frames(table.source, points, firsts, whole)
    rows = firsts[whole]
    count, stamps = table.columns([_FRAME])[rows, 0], table.column(_STAMP)
    if rate is None and stamps is not None:
        rate = _rate(count, stamps[rows])
    reason = "Abs Time is missing or rounded, so the file has no usable clock"
    rate = needed_rate(table.source, rate, reason, "Give the rate with --rate HZ; the MARS data set's is 10.")
    time, notes = from_counter(table.source, count, 1 / rate)
    return RadarRecording(table.source, time, points, starts, MOUNTING, notes=table.notes + partial + skipped + notes)


def _rate(count: np.ndarray, stamps: np.ndarray) -> float | None:
    """From the steps between consecutive frames, if the stamps are fine enough to tell those apart."""
    steps = np.diff(stamps)[np.diff(count) == 1]
    return 1 / float(steps.mean()) if len(steps) and np.median(steps) > 0 and steps.min() >= 0 else None
