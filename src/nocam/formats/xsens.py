"""Text exports of Xsens MT Manager: one file a sensor."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from nocam.body import rotations
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.clock import needed_rate, unused_rate
from nocam.formats.imu_columns import quaternions, stream
from nocam.formats.table import Table, find_header, read_table
from nocam.imu.recording import GRAVITY, ImuRecording, ImuStream

_MEASUREMENT = re.compile(r"(acc|gyr|mag|freeacc)_[xyzenuwd]|quat_(q\d|[wxyz])|mat\[\d]\[\d]|roll|pitch|yaw")
_CLOCKS = ("sampletimefine", "packetcounter", "counter")
_MATRIX = [f"mat[{row}][{column}]" for row in "123" for column in "123"]
_FILE_NAME = re.compile(r"(?:(.*)[_-])?([0-9a-f]{8})", re.IGNORECASE)
_ENU_FROM = {
    "enu": np.array([1.0, 0, 0, 0]),
    "nwu": np.array([1.0, 0, 0, 1]) / np.sqrt(2),
    "ned": np.array([0.0, 1, 1, 0]) / np.sqrt(2),
}
_TICKS_A_SECOND = 10_000
_TICKS_A_DAY = 86_400 * _TICKS_A_SECOND


def _is_header(names: Sequence[str]) -> bool:
    return sum(bool(_MEASUREMENT.fullmatch(name)) for name in names) >= 3


def _is_wanted(name: str) -> bool:
    return name in _CLOCKS or bool(_MEASUREMENT.fullmatch(name))


def recognises(head: bytes) -> bool:
    # Movella DOT files share most column names, in other units, but have no "//" lines and none of these columns.
    header = find_header(head, _is_header)
    return header is not None and bool(
        re.search(r'^"?//', header.preamble, re.MULTILINE) or {"quat_q0", _MATRIX[0]} & set(header.names)
    )


def group_trials(paths: Iterable[PathLike]) -> dict[str, list[Path]]:
    """The files of each trial, by a name that can serve as a file name.

    MT Manager writes `<trial>_<device id>.txt`, and ends the trial in a number such as `-000`. Files with other
    names are one trial for each folder, unless a device occurs twice among them.
    """
    files = [(path, _FILE_NAME.fullmatch(path.stem)) for path in sorted(map(Path, paths))]
    folders = {path: path.absolute().parent for path, _ in files}
    devices = Counter((folders[path], match[2].upper()) for path, match in files if match)
    repeating = {folder for (folder, _), count in devices.items() if count > 1}
    trials: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path, match in files:
        prefix = (match and match[1]) or ""
        is_trial = re.search(r"[_-]\d{3}$", prefix) or folders[path] in repeating
        trials[folders[path], (is_trial and prefix) or folders[path].name].append(path)
    names = Counter(name for _, name in trials)
    clashing = [folder for folder, name in trials if names[name] > 1]
    shared = len(Path(os.path.commonpath(clashing)).parts) if clashing else 0
    return {
        "_".join([*folder.parts[shared:], name]) if names[name] > 1 else name: members
        for (folder, name), members in trials.items()
    }


def read_xsens(paths: PathLike | Iterable[PathLike], rate: float | None = None) -> ImuRecording:
    """The files of one trial on one clock, from 0 s. `rate` is used only if they state none and have no stamps."""
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise NocamError("No Xsens files were given. Give the exported text file of each sensor.")
    if len(trials := group_trials(files)) > 1:
        first, second, *_ = trials.values()
        raise _mixed(first[0], second[0], "are named as different trials")
    tables: dict[str, Table] = {}
    for path in files:
        table = read_table(path, _is_header, _is_wanted, "PacketCounter, Acc_X, ..., Quat_q0, ...")
        if (device := _device(table)) in tables:
            raise _mixed(tables[device].source, path, f"are both from sensor {device}")
        tables[device] = table
    times, notes = _times(list(tables.values()), rate)
    streams = []
    for (device, table), time in zip(tables.items(), times, strict=True):
        sensor, remarks = _stream(device, table, time)
        streams.append(sensor)
        notes += table.notes + remarks
    return ImuRecording(tuple(streams), notes=notes)


def _mixed(first: PathLike, second: PathLike, reason: str) -> NocamError:
    return NocamError(f"{first} and {second} {reason}. Give the files of one trial at a time.")


def _setting(table: Table, name: str, value: str) -> str | None:
    match = re.search(rf"(?:{name}):\s*({value})", table.header.preamble, re.IGNORECASE)
    return match[1] if match else None


def _device(table: Table) -> str:
    stem = Path(table.source).stem
    named = _FILE_NAME.fullmatch(stem)
    return (_setting(table, "DeviceId", r"[0-9a-f]+\b") or (named[2] if named else "")).upper() or stem


def _times(tables: list[Table], rate: float | None) -> tuple[list[np.ndarray], tuple[str, ...]]:
    source = tables[0].source
    if stamps := _in_every(tables, "sampletimefine"):
        # The MTi 10 and 100 series wrap after a day, the others when 32 bits are full.
        ticks, per_second = _aligned(tables, stamps, "SampleTimeFine", _TICKS_A_DAY), float(_TICKS_A_SECOND)
        steps = np.diff(np.unique(ticks[0]))
        notes = unused_rate(source, rate, per_second / np.median(steps))
    else:
        per_second, notes = _rate(tables, rate)
        if counters := _in_every(tables, "packetcounter", "counter"):
            ticks = _aligned(tables, counters, "PacketCounter", 2**16)
        elif len({len(table) for table in tables}) == 1:
            ticks = [table.places for table in tables]
            notes += (f"{source}: without PacketCounter, the rows are taken as simultaneous and without gaps.",)
        else:
            raise NocamError(
                f"{source} and the files with it differ in length, and not all have a full PacketCounter or "
                "SampleTimeFine column to align them by. Export them again with the packet counter."
            )
    start = min(tick[0] for tick in ticks)
    return [(tick - start) / per_second for tick in ticks], notes


def _in_every(tables: list[Table], *names: str) -> list[np.ndarray] | None:
    """A clock from each file, if each has one that is complete and runs."""
    found = [
        next((column for name in names if (column := table.column(name)) is not None and np.ptp(column) > 0), None)
        for table in tables
    ]
    clocks = [column for column in found if column is not None]
    return clocks if len(clocks) == len(tables) else None


def _rate(tables: list[Table], rate: float | None) -> tuple[float, tuple[str, ...]]:
    texts = {table.source: _setting(table, "Update Rate|Sample rate", r"[1-9]\d*(?:[.,]\d+)?") for table in tables}
    stated = {float(text.replace(",", ".")): source for source, text in texts.items() if text}
    if len(stated) > 1:
        first, second, *_ = stated.values()
        raise _mixed(first, second, "were recorded at different rates")
    for own_rate, source in stated.items():
        return own_rate, unused_rate(source, rate, own_rate)
    return needed_rate(tables[0].source, rate, "the header states no rate, and there is no SampleTimeFine"), ()


def _aligned(tables: list[Table], counts: list[np.ndarray], name: str, wrap: int) -> list[np.ndarray]:
    """Counters that wrap around, unwrapped onto the count of the longest file."""
    if max(count.max() for count in counts) >= wrap:
        wrap = 2**32
    counts = [_unwrapped(table, count, name, wrap) for table, count in zip(tables, counts, strict=True)]
    longest = int(np.argmax([np.ptp(count) for count in counts]))
    first, last = counts[longest][[0, -1]]
    for table, count in zip(tables, counts, strict=True):
        # Of the shifts by whole wraps, the one with the most overlap; of equal ones, that with the closest starts.
        shifts = (np.rint((first - count[0]) / wrap) + np.array([0, 1, -1])) * wrap
        overlaps = np.minimum(count[-1] + shifts, last) - np.maximum(count[0] + shifts, first)
        if overlaps.max() < 0:
            raise _mixed(tables[longest].source, table.source, f"do not overlap in time, going by {name}")
        count += shifts[overlaps.argmax()]
    return counts


def _unwrapped(table: Table, count: np.ndarray, name: str, wrap: int) -> np.ndarray:
    steps = np.diff(count, prepend=count[0])
    longest_gap = min(wrap // 8, 600 * _TICKS_A_SECOND)
    table.refuse(
        (steps < 0) & (steps + wrap > longest_gap),
        lambda row: (
            f"{name} runs backwards, from {count[row - 1]:.0f} to {count[row]:.0f}. "
            "Export each recording to files of its own."
        ),
    )
    return count + wrap * np.cumsum(steps < 0)


def _stream(device: str, table: Table, time: np.ndarray) -> tuple[ImuStream, tuple[str, ...]]:
    acceleration, gyroscope, magnetometer = (table.group(_axes(name)) for name in ("acc", "gyr", "mag"))
    notes: tuple[str, ...] = ()
    if (wxyz := _orientation(table)) is not None:
        world = (_setting(table, "Coordinate system", "|".join(_ENU_FROM)) or "").lower()
        if not world and acceleration is not None and _upward(wxyz, acceleration) < -GRAVITY / 2:
            world = "ned"
            notes += (f"{table.source}: states no coordinate system; gravity shows that it is NED.",)
        wxyz = rotations.multiply(_ENU_FROM[world or "enu"], wxyz)
        if acceleration is None:
            acceleration = _from_free_acceleration(table, wxyz, world or "enu")
    repeated = np.diff(time, prepend=-1) == 0
    if repeated.any():
        notes += (f"{table.source}: skipped {repeated.sum()} rows that repeat the packet before them.",)
    parts = [None if part is None else part[~repeated] for part in (wxyz, acceleration, gyroscope, magnetometer)]
    if (sensor := stream(device, table.source, time[~repeated], *parts)) is None:
        raise table.header_error(
            "no orientation. Export again with a quaternion, matrix or Euler angles, or with both Acc and Gyr."
        )
    return sensor, notes


def _axes(name: str, letters: Iterable[str] = "xyz") -> list[str]:
    return [f"{name}_{letter}" for letter in letters]


def _upward(wxyz: np.ndarray, acceleration: np.ndarray) -> float:
    upward = rotations.rotate(wxyz, acceleration)[:, 2]
    return float(np.nansum(upward) / max(np.isfinite(upward).sum(), 1))


def _orientation(table: Table) -> np.ndarray | None:
    for names in (_axes("quat", ("q0", "q1", "q2", "q3")), _axes("quat", "wxyz")):
        if (wxyz := quaternions(table, names)) is not None:
            return wxyz
    # Old exports number the matrix from 0, which is not read.
    if "mat[0][0]" not in table.names and (cells := table.group(_MATRIX)) is not None:
        wxyz = rotations.from_matrix(cells.reshape(-1, 3, 3))
        table.refuse(
            np.abs(rotations.to_matrix(wxyz).reshape(-1, 9) - cells).max(1) > 0.05,
            lambda _: "Mat[1][1] to Mat[3][3] are not a rotation. Leave the cells of a lost sample empty.",
        )
        return wxyz
    if (degrees := table.group(["roll", "pitch", "yaw"])) is not None:
        roll, pitch, yaw = map(rotations.about, (rotations.X, rotations.Y, rotations.Z), np.radians(degrees).T)
        return rotations.multiply(yaw, rotations.multiply(pitch, roll))
    return None


def _from_free_acceleration(table: Table, enu_from_sensor: np.ndarray, world: str) -> np.ndarray | None:
    """What the accelerometer measured, from FreeAcc, which is in world axes and without gravity."""
    letters = next((axes for axes in _ENU_FROM if set(_axes("freeacc", axes)) <= set(table.names)), "xyz")
    if (free := table.group(_axes("freeacc", letters))) is None:
        return None
    in_enu = rotations.rotate(_ENU_FROM.get(letters, _ENU_FROM[world]), free)
    return rotations.rotate(rotations.inverse(enu_from_sensor), in_enu + GRAVITY * rotations.Z)
