"""A declaration of how a program lays out its tables of IMU samples: columns, units, clocks and frames."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nocam.imu.conventions import ACCELERATION_UNITS, TURN_RATE_UNITS, Conventions

if TYPE_CHECKING:
    from nocam.formats.table import Header

SENSOR = "(?P<sensor>.+?)"
"""In a column's pattern: the sensor's name, where one table holds several."""
ANGLE_UNITS = {"rad": 1.0, **dict.fromkeys(("deg", "°", "degrees"), math.pi / 180)}
UNITS: Mapping[str, Mapping[str, float]] = {
    **dict.fromkeys(("acceleration", "free", "linear", "gravity"), ACCELERATION_UNITS),
    "gyroscope": TURN_RATE_UNITS,
    "euler": ANGLE_UNITS,
}
MOST_SENSORS = 100
ORIENTATIONS = ("quaternion", "matrix", "euler")


@dataclass(frozen=True)
class Part:
    """Columns that hold one quantity. Of several parts for a quantity, the first that a sensor has is read."""

    quantity: str
    """One of `ORIENTATIONS`, or acceleration, gyroscope or magnetometer. Acceleration without gravity is "free" in
    world axes, and "linear" in the sensor's, where "gravity" may hold the rest."""
    columns: tuple[str, ...]
    """Patterns for plain names: w x y z; a matrix row by row; Euler angles in the order of `axes`."""
    unit: str = ""
    """Where the header states none."""
    file: str = ""
    """A pattern found in the file's name, for programs whose files differ in nothing else."""
    axes: str = "xyz"
    """For Euler angles: the fixed axes that are turned about, first to last."""
    world: str = ""
    """For free acceleration whose axes are not those of the orientation's world."""

    def find(self, names: Sequence[str]) -> dict[str, list[str | None]]:
        """For each sensor ("" if the columns name none) its columns, with None for one that is missing."""
        found: dict[str, list[str | None]] = {}
        for index, pattern in enumerate(map(re.compile, self.columns)):
            for match in filter(None, map(pattern.fullmatch, names)):
                columns = found.setdefault(match.groupdict().get("sensor") or "", [None] * len(self.columns))
                columns[index] = columns[index] or match[0]
        return found


def part(quantity: str, pattern: str, unit: str = "", each: Iterable[str] = "", **more: str) -> Part:
    """A part whose columns are the pattern with each letter in place of its `{}`."""
    letters = each or ("wxyz" if quantity == "quaternion" else "xyz")
    return Part(quantity, tuple(pattern.replace("{}", letter) for letter in letters), unit, **more)


@dataclass(frozen=True)
class Clock:
    """A column that tells when a row was measured."""

    column: str
    """A pattern for its plain name."""
    ticks: tuple[float, ...] = ()
    """Seconds a count, where the header states no unit: the first that gives a likely rate. Empty for a counter."""
    wraps: tuple[int, ...] = ()
    """The counts at which it may start again from 0: the first that no value reaches."""
    name: str = "time"


class Origin(NamedTuple):
    """Which sensor a file is from, and what sets it apart from that sensor's other recordings."""

    sensor: str
    take: str = ""
    numbered: bool = False
    """The take is certainly the name of a trial."""


@dataclass(frozen=True)
class Layout:
    name: str
    marks: Callable[[Sequence[str]], bool]
    """Whether a row of plain names can be this layout's header."""
    clocks: tuple[Clock, ...]
    """The first that runs in every file of a trial is used."""
    parts: tuple[Part, ...]
    fits: Callable[[Header], object] = lambda _: True
    """A closer look, for layouts that share their column names."""
    origin: Callable[[Path, Header], Origin] = lambda path, _: Origin(path.stem)
    holds: str = "sensor"
    """What one file holds: a whole "trial", a "sensor" or some of its streams, or a "stream" in a sensor's folder."""
    label: str = ""
    """The column that names each row's sensor, in a table that has a row for each."""
    conventions: Callable[[Path, Header], Conventions] = lambda *_: Conventions()
    down_is_ned: Callable[[Header], object] = lambda _: False
    """Whether gravity that points down can only mean a north-east-down world."""
    sign: Callable[[Path], int | None] = lambda _: 1
    """Of linear acceleration and gravity: -1 if a device at rest reports gravity downwards; None if unknown."""
    start: Callable[[Path, Header, float], float | None] = lambda *_: None
    """For sensors on clocks of their own: the time of day of the first row, given its stamp, if the files say."""
    synchronised: Callable[[Header], object] = lambda _: True
    """Whether the sensors of a trial are known to share a clock."""
    rate: Callable[[Header], float | None] = lambda _: None

    def find(self, path: Path, header: Header) -> list[tuple[Part, str, list[str | None]]]:
        """The parts that a file has any column of, with the sensor and the columns."""
        return [
            (one, sensor, columns)
            for one in self.parts
            if re.search(one.file, path.stem, re.IGNORECASE)
            for sensor, columns in one.find(header.names).items()
        ]
