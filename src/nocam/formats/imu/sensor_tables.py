"""The one reader for every declared layout: the files of a trial in, a stream for each sensor out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.formats.clock import spread
from nocam.formats.imu.imu_columns import stream
from nocam.formats.imu.layout import Layout
from nocam.formats.imu.sheet import Sheet, read_sheets
from nocam.formats.imu.sheet_clock import not_one_trial, sheet_times
from nocam.imu.conventions import UP, Conventions
from nocam.imu.recording import GRAVITY, ImuRecording, ImuStream

_LONGEST_BRIDGE = 3.5
"""In a stream's own periods: how far apart two samples may be for the values between them to be interpolated."""
_Series = tuple[Sheet, np.ndarray, np.ndarray]
"""A quantity's sheet, times and values."""


def read_sensor_tables(
    layout: Layout, paths: Iterable[Path], rate: float | None = None, start_together: bool = False
) -> ImuRecording:
    """`rate` is used only if the files state none and have no stamps."""
    files, sheets = list(paths), []
    notes: list[str] = []
    for path in files:
        found, remarks = read_sheets(layout, path)
        sheets += found
        notes += remarks
    if not sheets:
        raise NocamError(f"{files[0]} ({layout.name}): {_lacking(layout)}")
    times, remarks = sheet_times(layout, sheets, rate, start_together)
    notes += remarks
    sensors: dict[str, dict[str, _Series]] = defaultdict(dict)
    for sheet, stamps in zip(sheets, times, strict=True):
        rows, time = _ascending(sheet, stamps, notes)
        for quantity, values in sheet.values.items():
            first, *_ = sensors[sheet.sensor].setdefault(quantity, (sheet, time, values[rows]))
            if first is not sheet and not {"euler"} & (first.units.keys() ^ sheet.units.keys()):  # one in two forms
                raise not_one_trial(first.path, sheet.path, f"are both from sensor {sheet.sensor}")
    streams = tuple(_stream(layout, sensor, series, notes) for sensor, series in sensors.items())
    return ImuRecording(streams, notes=tuple(dict.fromkeys(notes)))


def _lacking(layout: Layout) -> str:
    if layout.holds == "stream":
        return (
            "no orientation. Give the sensor's whole folder, with orientation or with acceleration and gyroscope, and "
            "leave its files' names as they were. For another program's table, name its [columns] in a rig file."
        )
    return "no orientation. Export it with a quaternion or Euler angles, or with both acceleration and gyroscope."


def _ascending(sheet: Sheet, stamps: np.ndarray, notes: list[str]) -> tuple[np.ndarray | slice, np.ndarray]:
    """The rows to keep, in order, and their strictly ascending times."""
    if (np.diff(stamps) > 0).all():
        return slice(None), stamps
    if late := np.count_nonzero(stamps < np.maximum.accumulate(stamps)):
        notes.append(f"{sheet.path}: sorted {late} rows that were out of order.")
    rows = stamps.argsort(kind="stable")
    values = np.nan_to_num(np.column_stack(list(sheet.values.values()))[rows])
    repeated = np.r_[False, (np.diff(stamps[rows]) == 0) & ~np.diff(values, axis=0).any(1)]
    if repeated.any():
        notes.append(f"{sheet.path}: skipped {repeated.sum()} rows that repeat the packet before them.")
    rows = rows[~repeated]
    if together := np.count_nonzero(np.diff(stamps[rows]) == 0):
        notes.append(f"{sheet.path}: {together} rows are stamped together with the one before; spaced them evenly.")
    return rows, spread(stamps[rows])


def _stream(layout: Layout, sensor: str, series: dict[str, _Series], notes: list[str]) -> ImuStream:
    """On the clock of the orientation, or else of the gyroscope."""
    sheet, time, _ = series.get("wxyz") or series.get("gyroscope") or next(iter(series.values()))
    parts = {quantity: _at(time, own, values) for quantity, (_, own, values) in series.items()}
    units = {quantity: unit for own, *_ in series.values() for quantity, unit in own.units.items()}
    wxyz = parts.get("wxyz")
    if wxyz is not None:
        wxyz = layout.conventions(sheet.path, sheet.header).orientation(wxyz)
    felt = parts["acceleration"] if "acceleration" in parts else _felt(layout, sheet, parts, wxyz)
    if wxyz is not None and felt is not None and layout.down_is_ned(sheet.header) and _upward(wxyz, felt) < -0.5:
        wxyz = Conventions(world="ned").orientation(wxyz)
        notes.append(f"{sheet.path}: states no coordinate system; gravity shows that it is NED.")
    if (
        found := stream(sensor, str(sheet.path), time, wxyz, felt, parts.get("gyroscope"), parts.get("magnetometer"))
    ) is None:
        raise NocamError(f"{sheet.path}, line {sheet.header.line}: {_lacking(layout)}")
    return replace(found, units=units)


def _at(time: np.ndarray, own: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values from another file of the same sensor; NaN where that file has a gap."""
    if np.array_equal(own, time):
        return values
    if len(own) < 2:
        return np.full((len(time), values.shape[1]), np.nan, np.float32)
    found = np.column_stack([np.interp(time, own, column) for column in values.T]).astype(np.float32)
    period, after = np.median(np.diff(own)), np.clip(own.searchsorted(time), 1, len(own) - 1)
    to_before, to_after = np.abs(time - own[after - 1]), np.abs(own[after] - time)
    found[(to_before + to_after > _LONGEST_BRIDGE * period) & (np.minimum(to_before, to_after) > period / 2)] = np.nan
    return found


def _felt(layout: Layout, sheet: Sheet, parts: dict[str, np.ndarray], wxyz: np.ndarray | None) -> np.ndarray | None:
    """What the accelerometer measured, from the parts that its program split that into."""
    if "free" in parts and wxyz is not None:
        return rot.rotate(rot.inverse(wxyz), parts["free"] + UP)
    if "linear" not in parts or (wxyz is None and "gravity" not in parts):
        return None
    gravity, sign = parts.get("gravity"), layout.sign(sheet.path)
    if wxyz is not None and gravity is not None and abs(upward := _upward(wxyz, gravity)) > 0.99:
        sign = round(upward)
    if sign is None:
        raise NocamError(
            f"{sheet.path}: iOS and Android give acceleration opposite signs, and these files do not show which this "
            "is. Give the whole export, with its Metadata.csv."
        )
    if gravity is None:
        assert wxyz is not None
        return sign * parts["linear"] + rot.rotate(rot.inverse(wxyz), UP)
    # The length of gravity shows the unit of both, which a setting of the app changes without saying so.
    return (parts["linear"] + gravity) * (sign * GRAVITY / (_typical(np.linalg.norm(gravity, axis=1)) or GRAVITY))


def _upward(wxyz: np.ndarray, vectors: np.ndarray) -> float:
    """From -1 if the vectors point down to 1 if they point up."""
    return _typical(rot.normalise(rot.rotate(wxyz, vectors))[:, 2])


def _typical(values: np.ndarray) -> float:
    return float(np.median(known)) if len(known := values[~np.isnan(values)]) else 0.0
