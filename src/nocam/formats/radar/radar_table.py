"""The radar table: one row a point, `time,x,y,z,doppler,intensity`, in TI's axes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nocam.files import PathLike
from nocam.formats.clock import NoClockError, from_stamps, time_column
from nocam.formats.radar.radar_columns import POINT_COLUMNS, SLOWEST_HZ, table_frames, table_points, whole_frames
from nocam.formats.table import find_header, read_table, write_table
from nocam.radar.recording import RadarRecording

_COLUMNS = ("time", "frame", *POINT_COLUMNS)


def _is_header(names: Sequence[str]) -> bool:
    return {"x", "y"} <= set(names) and len(set(_COLUMNS) & set(names)) >= 3 and "frame_#" not in names


def recognises(head: bytes) -> bool:
    # Accelerometer logs have time, x, y and z too, so other columns are allowed only beside a radar's own.
    header = find_header(head, _is_header)
    names = set(header.names) - {""} if header else set()
    return bool(names) and (names <= set(_COLUMNS) or not names.isdisjoint(["doppler", "intensity"]))


def read_radar_table(path: PathLike, rate: float | None = None) -> RadarRecording:
    """Points with the same `frame`, or else the same `time`, are a frame. `rate` stands in for a missing clock."""
    table = read_table(path, _is_header, _COLUMNS.__contains__, ", ".join(("time", *POINT_COLUMNS)))
    stamps = time_column(table)
    key = "time" if table.column("frame") is None else "frame"
    if key == "time" and stamps is None:
        raise table.header_error(
            "there is no time column, or it is empty. Give each point its frame's time in seconds; "
            "or its frame's number, in a column named frame, and the rate with --rate HZ."
        )
    firsts, whole = table_frames(table, key)
    points, partial = table_points(table)
    points, starts, skipped = whole_frames(table.source, points, firsts, whole)
    if key == "time" and len(firsts) == 1 < len(table):
        if rate is None:
            raise NoClockError(
                f"{path}: time is the same in every row, so frames cannot be told apart. Write it with all its "
                "digits, or add a column named frame and give --rate HZ. If this is one frame, --rate is enough."
            )
        skipped += (f"{path}: time is the same in every row, so all points are one frame.",)
    rows = firsts[whole]
    count = table.columns([key])[rows, 0]
    time, notes = from_stamps(table.source, None if stamps is None else stamps[rows], count, rate, SLOWEST_HZ)
    notes = table.notes + partial + skipped + notes + table.ignored()
    return RadarRecording(table.source, time, points, starts, notes=notes)


def write_radar_table(recording: RadarRecording, path: PathLike) -> None:
    """The points as they are: the table has no place for the mounting. An empty frame is a row of empty cells."""
    sizes = np.diff(recording.starts)
    rows = np.insert(recording.points, recording.starts[:-1][sizes == 0], np.nan, axis=0)
    write_table(path, np.repeat(recording.time, np.maximum(sizes, 1)), dict(zip(POINT_COLUMNS, rows.T, strict=True)))
