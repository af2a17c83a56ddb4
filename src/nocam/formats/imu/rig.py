"""The rig file (TOML): where each sensor was worn and on whom, and what the files themselves do not say."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any

from nocam.body.skeleton import check_height
from nocam.errors import NocamError, unknown
from nocam.files import PathLike
from nocam.formats.clock import SECONDS
from nocam.formats.imu.layout import ANGLE_UNITS, ORIENTATIONS, SENSOR, Clock, Layout, Part
from nocam.formats.table import plain_name
from nocam.formats.text import read_text
from nocam.imu.conventions import ACCELERATION_UNITS, ACCELERATIONS, ORDERS, TURN_RATE_UNITS, Z_UP_FROM, Conventions
from nocam.imu.poses import POSES, pose_name
from nocam.imu.site_labels import UNUSED, site_or_unused
from nocam.imu.sites import SITES

FORMAT_VERSION = 1
DECLARED = "table declared in the rig file"
_MOST_MEGABYTES = 0.1
_WIDTHS = {"quaternion": 4, "matrix": 9, "euler": 3, "acceleration": 3, "gyroscope": 3, "magnetometer": 3}
_KEYS: dict[str, dict[str, type]] = {
    "": {"format_version": int, "height": float, "pose": str, "rate": float, "start_together": bool}
    | dict.fromkeys(("sensors", "columns", "conventions"), dict),
    "columns": {
        **dict.fromkeys(("sensor", "time", "time_unit", "counter", "euler_axes", "euler_unit"), str),
        "wrap": int,
    }
    | dict.fromkeys(_WIDTHS, list),
    "conventions": {one.name: type(one.default) for one in fields(Conventions)},
}
_TYPES = {int: "a whole number", float: "a number", str: "text in quotes", bool: "true or false", list: "a list"}
_CHOICES: dict[str, Iterable[str]] = {
    "quaternion": ORDERS, "world": Z_UP_FROM, "acceleration": ACCELERATIONS, "acceleration_unit": ACCELERATION_UNITS,
    "gyroscope_unit": TURN_RATE_UNITS, "time_unit": SECONDS, "euler_unit": ANGLE_UNITS,
    "euler_axes": ("xyz", "xzy", "yxz", "yzx", "zxy", "zyx"),
}  # fmt: skip


@dataclass(frozen=True)
class Rig:
    sites: Mapping[str, str] = field(default_factory=dict)
    """The site of each sensor; `UNUSED` for one that is to be left out."""
    height: float | None = None
    pose: str | None = None
    rate: float | None = None
    start_together: bool = False
    """The sensors' clocks are unrelated, and their first samples count as simultaneous."""
    conventions: Conventions = field(default_factory=Conventions)
    clock: Clock | None = None
    parts: tuple[Part, ...] = ()
    label: str = ""

    @property
    def layout(self) -> Layout | None:
        """Of the table whose columns the rig declares."""

        def marks(names: Sequence[str]) -> bool:
            return any(all(columns) for one in self.parts for columns in one.find(names).values())

        if not self.parts:
            return None
        holds = "trial" if self.label or SENSOR in self.parts[0].columns[0] else "sensor"
        return Layout(DECLARED, marks, (self.clock,) if self.clock else (), self.parts, holds=holds, label=self.label)


def read_rig(path: PathLike) -> Rig:
    text = read_text(path, _MOST_MEGABYTES, "a rig file, as `nocam check --draft-rig FILE` writes")
    with _at(str(path)):
        try:
            document = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise NocamError(f"not TOML ({error}). `nocam check --draft-rig FILE` writes a rig file.") from None
        if isinstance(version := document.get("format_version"), int) and version > FORMAT_VERSION:
            raise NocamError(f"format_version is {version!r}; this nocam reads {FORMAT_VERSION}. Upgrade nocam.")
        top = _checked(document, "")
        conventions = Conventions(**_checked(top.get("conventions", {}), "conventions"))
        rig = Rig(
            _sites(top.get("sensors", {})),
            check_height(float(top["height"])) if "height" in top else None,
            pose_name(top["pose"]) if "pose" in top else None,
            top.get("rate"),
            top.get("start_together", False),
            conventions,
        )
        return _with_columns(rig, _checked(top["columns"], "columns")) if "columns" in top else rig


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except NocamError as error:
        raise NocamError(f"{place}: {error}") from None


def _checked(table: Mapping[str, Any], section: str) -> dict[str, Any]:
    checked, kinds = {}, _KEYS[section]
    for given, value in table.items():
        with _at(f"[{section}] {given}" if section else given):
            if (key := given.lower()) not in kinds:
                raise unknown("key", given, kinds)
            if type(value) is not kinds[key] and not (kinds[key] is float and type(value) is int):
                raise NocamError(f"{value!r:.40} is not {_TYPES.get(kinds[key], 'a [table]')}.")
            if kinds[key] in (int, float) and not 0 < table[given] < 2**63:
                raise NocamError(f"is {value!r:.40}. Expected a number above 0.")
            if isinstance(value, str) and key in _CHOICES:
                if (value := value.strip().lower()) not in _CHOICES[key]:
                    raise unknown("value", value, _CHOICES[key])
            elif isinstance(value, str) and key.endswith("_axes"):
                value = " ".join(words := re.findall(r"-?[^\s,+-]", value.lower()))
                if sorted(word[-1] for word in words) != ["x", "y", "z"]:
                    raise NocamError(f'is "{value:.40}". Expected each axis once, as in "y -x z".')
            checked[key] = value
    return checked


def _sites(sensors: Mapping[str, Any]) -> dict[str, str]:
    sites: dict[str, str] = {}
    for sensor, site in sensors.items():
        with _at(f"[sensors] {sensor}"):
            if not isinstance(site, str):
                raise NocamError('expected a site in quotes, as in "00B40B91" = "pelvis". Put a name in quotes, too.')
            sites[sensor] = site_or_unused(site)
    return sites


def _with_columns(rig: Rig, columns: Mapping[str, Any]) -> Rig:
    """The rig with its table. The reader converts the declared units, so that a header's are not applied as well."""
    units = {
        "acceleration": rig.conventions.acceleration_unit,
        "gyroscope": rig.conventions.gyroscope_unit,
        "euler": columns.get("euler_unit", "deg"),
    }
    parts = []
    for quantity in filter(columns.__contains__, _WIDTHS):
        names, width = columns[quantity], _WIDTHS[quantity]
        if not all(isinstance(name, str) for name in names) or not len(names) == len(set(names)) == width:
            raise NocamError(f"[columns] {quantity}: expected the names of {width} different columns, in quotes.")
        patterns = tuple(map(_pattern, names))
        parts.append(Part(quantity, patterns, units.get(quantity, ""), axes=columns.get("euler_axes", "xyz")))
    if not (columns.keys() & ORIENTATIONS or columns.keys() >= {"gyroscope", "acceleration"}):
        raise NocamError(
            f"[columns] gives no orientation. Add {', '.join(ORIENTATIONS)}; or gyroscope and acceleration."
        )
    if len({SENSOR in pattern for one in parts for pattern in one.columns}) > 1:
        raise NocamError("[columns]: write {sensor} in the name of every measured column, or of none.")
    if "sensor" in columns and SENSOR in parts[0].columns[0]:
        raise NocamError("[columns]: the sensor is named both by a column and by {sensor}. Keep one.")
    wraps, clock = (columns["wrap"],) if "wrap" in columns else (), None
    if "time" in columns:
        clock = Clock(_pattern(columns["time"]), (SECONDS[columns.get("time_unit", "s")],), wraps, columns["time"])
    elif "counter" in columns:
        clock = Clock(_pattern(columns["counter"]), (), wraps, columns["counter"])
    rest = replace(rig.conventions, acceleration_unit="m/s^2", gyroscope_unit="rad/s")
    return replace(rig, conventions=rest, clock=clock, parts=tuple(parts), label=plain_name(columns.get("sensor", "")))


def _pattern(column: str) -> str:
    return SENSOR.join(map(re.escape, plain_name(column).split("{sensor}", 1)))


def draft_rig(sites: Mapping[str, str | None], height: float | None = None, pose: str | None = None) -> str:
    """A rig file for these sensors, to be completed by the user."""
    lines = [
        f"format_version = {FORMAT_VERSION}",
        f"height = {height:g}  # metres" if height else "# height = 1.75  # metres",
        f'pose = "{pose or next(iter(POSES))}"  # how the wearer stands at the start: {" or ".join(POSES)}',
        "",
        f"# Sites: {', '.join(SITES[:3])}, and left_ or right_ with {', '.join(site[5:] for site in SITES[3::2])}.",
        f'# "{UNUSED}" leaves a sensor out.',
        "[sensors]",
        *(f'{_quoted(sensor)} = "{site or UNUSED}"' for sensor, site in sites.items()),
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps("".join(char if char.isprintable() else "?" for char in text), ensure_ascii=False)
