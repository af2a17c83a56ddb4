"""What one file holds of one sensor, read by its layout and converted to our units."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.formats.clock import SECONDS
from nocam.formats.imu.imu_columns import quaternions
from nocam.formats.imu.layout import MOST_SENSORS, ORIENTATIONS, UNITS, Clock, Layout, Part
from nocam.formats.table import Header, Table, find_header, head_of, read_table
from nocam.imu.conventions import Z_UP_FROM

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_MATRIX_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    header: Header
    sensor: str
    values: dict[str, Float[np.ndarray, "row value"]]
    """By quantity; "wxyz" for any form of orientation."""
    units: dict[str, str]
    clocks: list[tuple[Float[np.ndarray, " row"], tuple[float, ...]] | None]
    """For each of the layout's clocks that the file has: the counts, and the seconds that one may stand for."""
    lines: Int[np.ndarray, " row"]
    places: Int[np.ndarray, " row"]

    def refuse(self, row: int, problem: str) -> NocamError:
        return NocamError(f"{self.path}, line {self.lines[row]}: {problem}")


def read_sheets(layout: Layout, path: Path) -> tuple[list[Sheet], tuple[str, ...]]:
    """A sheet for each sensor that has values in the file, and notes."""
    if (header := find_header(head_of(path), layout.marks)) is None:
        raise NocamError(f"{path} has no header row of {layout.name}. Export it again.")
    found = layout.find(path, header)
    whole = [(one, sensor, list(filter(None, columns))) for one, sensor, columns in found if all(columns)]
    wanted = {name for _, _, columns in whole for name in columns}
    for one, _, columns in found:
        # Columns named x, y and z alone belong to a part only if all of it is there.
        if stray := [name for name in columns if name and len(name) > 1 and name not in wanted]:
            raise NocamError(
                f"{path}, line {header.line}: {', '.join(stray)} is not all of the {one.quantity}, which takes "
                f"{len(columns)} columns. Export all of them, or none."
            )
    if not whole:
        return [], ()
    wanted |= {name for name in header.names for clock in layout.clocks if re.fullmatch(clock.column, name)}
    wanted |= {layout.label} - {""}
    table = read_table(path, layout.marks, wanted.__contains__, f"of {layout.name}", layout.label)
    by_sensor = defaultdict(list)
    for one, sensor, names in whole:
        by_sensor[sensor].append((one, names))
    sheets = (
        _sheet(layout, path, rows, label or sensor, parts)
        for label, rows in (_by_label(table, layout.label) if layout.label else [("", table)])
        for sensor, parts in by_sensor.items()
    )
    return list(filter(None, sheets)), table.notes


def _by_label(table: Table, column: str) -> Iterator[tuple[str, Table]]:
    places = table.columns([column])[:, 0]
    if len(table.labels) > MOST_SENSORS:
        raise table.header_error(f"{column} has over {MOST_SENSORS} different values. Expected the sensors' names.")
    table.refuse(np.isnan(places), lambda _: f"{column} is empty. Name the row's sensor, or remove the row.")
    for place, label in enumerate(table.labels):
        rows = np.flatnonzero(places == place)
        yield label, replace(table, values=table.values[rows], lines=table.lines[rows], places=np.arange(len(rows)))


def _sheet(
    layout: Layout, path: Path, table: Table, sensor: str, parts: Sequence[tuple[Part, list[str]]]
) -> Sheet | None:
    values, units = {}, {}
    for one, columns in parts:
        key = "wxyz" if one.quantity in ORIENTATIONS else one.quantity
        if key not in values and (read := _read(table, one, columns)) is not None:
            if one.quantity == "free":
                read = rot.rotate(Z_UP_FROM[one.world or layout.conventions(path, table.header).world], read)
            values[key] = read.astype(np.float32)
            if one.quantity in UNITS:
                units[one.quantity] = table.unit(columns[0]) or one.unit
    if not values:
        return None
    rows = np.any([~np.isnan(part[:, 0]) for part in values.values()], axis=0)
    clocks = [_clock(table, clock, sensor) for clock in layout.clocks]
    return Sheet(
        path,
        table.header,
        sensor or layout.origin(path, table.header).sensor,
        {key: part[rows] for key, part in values.items()},
        units,
        [clock and (clock[0][rows], clock[1]) for clock in clocks],
        table.lines[rows],
        table.places[rows],
    )


def _read(table: Table, one: Part, columns: list[str]) -> np.ndarray | None:
    if one.quantity == "quaternion":
        return quaternions(table, columns, zero_is_lost=True)
    if one.quantity in UNITS:
        units = tuple(unit or one.unit for unit in table.header.units)
        table = replace(table, header=replace(table.header, units=units))
    if (values := table.group(columns, UNITS.get(one.quantity))) is None:
        return None
    if one.quantity == "euler":
        return rot.from_euler(one.axes[::-1], values[:, ::-1])  # about fixed axes, so the last turn leads
    if one.quantity == "matrix":
        if "mat[0][0]" in table.header.names:
            return None  # old exports count from 0, in an order that they do not state
        wxyz = rot.from_matrix(values.reshape(-1, 3, 3))
        table.refuse(
            np.abs(rot.to_matrix(wxyz).reshape(-1, 9) - values).max(1) > _MATRIX_TOLERANCE,
            lambda _: f"{columns[0]} to {columns[-1]} are not a rotation. Leave the cells of a lost sample empty.",
        )
        return wxyz
    return values


def _clock(table: Table, clock: Clock, sensor: str) -> tuple[np.ndarray, tuple[float, ...]] | None:
    """The sensor's own column, or else the first."""
    matches = filter(None, (re.fullmatch(clock.column, name) for name in table.names))
    match = min(matches, key=lambda match: match.groupdict().get("sensor") != sensor, default=None)
    if match is None or (counts := table.column(match[0])) is None:
        return None
    if not (clock.ticks and (unit := table.unit(match[0]))):
        return counts, clock.ticks
    if unit not in SECONDS:
        raise table.header_error(f'{match[0]} is in "{unit}". Expected one of {", ".join(SECONDS)}.')
    return counts, (SECONDS[unit],)
