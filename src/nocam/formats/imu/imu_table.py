"""The IMU table: `time`, then `<site>_qw _qx _qy _qz _ax _ay _az` for each sensor."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.clock import table_time
from nocam.formats.imu.imu_columns import SLOWEST_HZ, quaternions, stream
from nocam.formats.table import Table, find_header, read_table, write_table
from nocam.imu.conventions import ACCELERATION_UNITS, TURN_RATE_UNITS
from nocam.imu.recording import ImuRecording, ImuStream
from nocam.imu.sites import site_index

INSOLES = ("left_heel", "left_toe", "right_heel", "right_toe")
SUFFIXES = {
    "wxyz": ("qw", "qx", "qy", "qz"),
    "acceleration": ("ax", "ay", "az"),
    "gyroscope": ("gx", "gy", "gz"),
    "magnetometer": ("mx", "my", "mz"),
}
_SENSOR_COLUMN = re.compile(r"(.+)_(q[wxyz]|[agm][xyz])")


def _is_header(names: Sequence[str]) -> bool:
    return sum(bool(_SENSOR_COLUMN.fullmatch(name)) for name in names) >= 3


def _is_wanted(name: str) -> bool:
    return name == "time" or name in INSOLES or bool(_SENSOR_COLUMN.fullmatch(name))


def recognises(head: bytes) -> bool:
    return find_header(head, _is_header) is not None


def read_imu_table(path: PathLike, rate: float | None = None) -> ImuRecording:
    """`rate` is used only if the table has no usable clock."""
    table = read_table(path, _is_header, _is_wanted, "time, pelvis_qw, pelvis_qx, ...")
    sites = _sites(table)
    table, time, notes = table_time(table, rate, SLOWEST_HZ)
    streams = {site: _stream(table, site, time) for site in sites}
    if not any(streams.values()):
        raise NocamError(f"{path}: the cells of every sensor are empty. Export the recording again.")
    notes += tuple(f"{path}: {site} has no samples." for site, found in streams.items() if found is None)
    return ImuRecording(tuple(filter(None, streams.values())), time, _insoles(table), notes + table.ignored())


def _sites(table: Table) -> list[str]:
    sites = list(dict.fromkeys(match[1] for name in table.names if (match := _SENSOR_COLUMN.fullmatch(name))))
    for site in sites:
        try:
            site_index(site)
        except NocamError as error:
            raise table.header_error(f"in the columns {site}_*: {error}") from error
    return sites


def _stream(table: Table, site: str, time: np.ndarray) -> ImuStream | None:
    turn, force, spin, field = ([f"{site}_{suffix}" for suffix in suffixes] for suffixes in SUFFIXES.values())
    parts = (
        quaternions(table, turn),
        table.group(force, ACCELERATION_UNITS),
        table.group(spin, TURN_RATE_UNITS),
        table.group(field),
    )
    if turn[0] not in table.names and not {spin[0], force[0]} <= set(table.names):
        raise table.header_error(
            f"{site} has no orientation. Add {', '.join(turn)}; or both {', '.join(spin)} and {', '.join(force)}."
        )
    found = stream(site, table.source, time, *parts)
    stated = dict(zip(table.header.names, table.header.units, strict=True))
    units = {"acceleration": stated.get(force[0]), "gyroscope": stated.get(spin[0])}
    return found and replace(found, units={quantity: unit for quantity, unit in units.items() if unit})


def _insoles(table: Table) -> np.ndarray | None:
    planted = np.full((len(table), len(INSOLES)), np.nan, np.float32)
    for index, name in enumerate(INSOLES):
        if name in table.names:
            planted[:, index] = _contact(table, name)
    return None if np.isnan(planted).all() else planted


def _contact(table: Table, name: str) -> np.ndarray:
    values = table.columns([name])[:, 0]
    table.refuse(
        (values < 0) | (values > 1),
        lambda row: f"{name} is {values[row]:g}. Expected 1 for planted, 0 for lifted, or an empty cell.",
    )
    return values


def write_imu_table(recording: ImuRecording, path: PathLike) -> None:
    """One row for each time at which anything was measured."""
    clocks = [sensor.time for sensor in recording.streams] + ([] if recording.time is None else [recording.time])
    time = np.unique(np.concatenate(clocks))
    columns: dict[str, np.ndarray] = {}

    def add(names: Sequence[str], when: np.ndarray, values: np.ndarray | None) -> None:
        if values is not None:
            filled = np.full((len(time), len(names)), np.nan, np.float32)
            filled[np.searchsorted(time, when)] = values
            columns.update(zip(names, filled.T, strict=True))

    for sensor in recording.streams:
        for part, suffixes in SUFFIXES.items():
            add([f"{sensor.name}_{suffix}" for suffix in suffixes], sensor.time, getattr(sensor, part))
    if recording.time is not None:
        add(INSOLES, recording.time, recording.insoles)
    write_table(path, time, columns)
