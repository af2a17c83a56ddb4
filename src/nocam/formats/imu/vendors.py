"""The tables that vendors' programs write, each declared for the one reader in `sensor_tables`."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from nocam.errors import NocamError
from nocam.formats.imu.layout import SENSOR, Clock, Layout, Origin, Part, part
from nocam.formats.table import Header, find_header, head_of, read_table
from nocam.formats.text import ENCODING
from nocam.imu.conventions import Conventions
from nocam.imu.site_labels import site_in

_DATE = r"\d{4}-?\d\d-?\d\d[T _]\d\d[-.:_]?\d\d[-.:_]?\d\d"
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)[T _](\d\d:\d\d:\d\d)[._](\d+) ?(Z|[-+]\d\d:?\d\d)?")


def _has(*patterns: str) -> Callable[[Sequence[str]], bool]:
    compiled = [re.compile(pattern) for pattern in patterns]
    return lambda names: all(any(map(pattern.fullmatch, names)) for pattern in compiled)


def _setting(header: Header, name: str, value: str = r"[^,;\t\n\"]+") -> str:
    """What follows `name:` above the header."""
    match = re.search(rf'(?:{name}):[ ",;\t]*({value})', header.preamble, re.IGNORECASE)
    return match[1].strip() if match else ""


def _stated_rate(header: Header) -> float | None:
    return float(_setting(header, "Update Rate|Sample rate", r"[1-9]\d*(?:[.,]\d+)?").replace(",", ".") or 0) or None


def _time_of_day(text: str) -> float | None:
    if match := _STAMP.search(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat("{}T{}.{}{}".format(*match.groups("")))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _undated(name: str) -> str:
    return re.sub(rf"{_DATE}|\((UDP|TCP|USB|Serial|Bluetooth)\)", "", name).strip(" _-") or "sensor"


def _folder(path: Path, _: Header | None = None) -> Origin:
    """For programs that write a folder, or a zip, for each sensor."""
    folder = path.absolute().parent.name.removesuffix(".zip")
    return Origin(_undated(folder), folder)


def _xsens_origin(path: Path, header: Header) -> Origin:
    """MT Manager writes `<trial>_<device id>.txt`, and ends the trial in a number such as `-000`."""
    named = re.fullmatch(r"(?:(.*)[_-])?([0-9a-f]{8})", path.stem, re.IGNORECASE)
    device = (_setting(header, "DeviceId", r"[0-9a-f]+\b") or (named[2] if named else "")).upper()
    take = (named[1] or "") if named else ""
    return Origin(device or path.stem, take, bool(re.search(r"[_-]\d{3}$", take)))


def _xsens_world(header: Header) -> str:
    return _setting(header, "Coordinate system", "ENU|NWU|NED").lower()


def _is_dot(header: Header) -> bool:
    """It shares its column names with MT Manager, whose files have "//" lines, or columns that a DOT lacks."""
    if re.search("DeviceTag", header.preamble, re.IGNORECASE):
        return True
    manager = re.search(r'(?m)^"?//', header.preamble) or {"quat_q0", "mat[1][1]", "roll"} & set(header.names)
    return not manager and "sampletimefine" in header.names


def _dot_origin(path: Path, header: Header) -> Origin:
    """By the tag that its owner gave it, else by its address, else by the file's name."""
    tag = _setting(header, "DeviceTag")
    address = re.search(r"(?i)D4[-:]?22[-:]?CD([-:]?[0-9a-f]{2}){3}", path.stem)
    if not tag or re.fullmatch("(?i)(Xsens|Movella) DOT", tag):
        tag = address[0] if address and not site_in(path.stem) else _undated(path.stem)
    return Origin(tag, date[0] if (date := re.search(_DATE, path.stem)) else "")


def _dot_synchronised(header: Header) -> bool:
    return not _setting(header, "SyncStatus").lower().startswith(("un-synced", "unsynced"))


def _mbientlab_origin(path: Path, _: Header) -> Origin:
    """MetaBase writes `<session>_<device name>_<date>_<address>_<stream>_<rate>_<firmware>.csv`."""
    if not (named := re.match(r"(?i)(.*?)_?([0-9a-f]{12})_", path.stem)):
        return Origin(re.sub(r"(?i)[_ -]*(accel|gyro|magnet|quatern|gravity|linear).*", "", path.stem) or "sensor")
    date = re.search(_DATE, named[1])
    return Origin(named[2].upper(), date[0] if date else named[1])


def _shimmer_origin(path: Path, header: Header) -> Origin:
    """Consensys writes `<trial>_Session<n>_<device>_Calibrated_<SD or PC>.csv`."""
    session = re.match(r"(?i).*session\d+", path.stem)
    device = next(name for name in header.names if "timestamp" in name).partition("_timestamp")[0]
    return Origin(device, session[0] if session else "", bool(session))


def _logger_metadata(path: Path) -> dict[str, str]:
    with suppress(NocamError, csv.Error):
        head = head_of(path.with_name("Metadata.csv"))
        if header := find_header(head, _has("platform")):
            below = head.decode(ENCODING, "replace").splitlines()[header.line :]
            rows = csv.reader(below, delimiter=header.separator)
            return dict(zip(header.names, map(str.strip, next(filter(any, rows), [])), strict=False))
    return {}


def _logger_origin(path: Path, header: Header) -> Origin:
    folder, metadata = _folder(path), _logger_metadata(path)
    if "rotationratex" in header.names:
        return folder._replace(sensor="headphone" if "headphone" in path.stem.lower() else "watch")
    device = f"{metadata.get('device_name', '')} {metadata.get('device_id', '')[:8]}".strip()
    return folder if site_in(folder.sensor) or not device else folder._replace(sensor=device)


def _logger_sign(path: Path) -> int | None:
    metadata = _logger_metadata(path)
    if "platform" not in metadata:
        return None
    return -1 if metadata["platform"].lower() == "ios" and metadata.get("standardisation", "").lower() != "true" else 1


def _phyphox_start(path: Path, _: Header, first: float) -> float | None:
    columns = ("experiment_time", "system_time")
    with suppress(NocamError):
        events = read_table(path.parent / "meta" / "time.csv", _has(*columns), columns.__contains__, "")
        experiment, system = events.columns(columns)[0]
        return first - experiment + system if system > experiment else None
    return None


def _unit(header: Header, pattern: str) -> str:
    columns = zip(header.names, header.units, strict=True)
    return next((unit for name, unit in columns if re.fullmatch(pattern, name)), "")


def _is_phyphox(header: Header) -> bool:
    return _unit(header, "time") == "s" and (
        _unit(header, r"((linear_)?acceleration_|gravity_|gyroscope_|magnetic_field_)?x") in ("m/s^2", "rad/s", "µt")
        or _unit(header, "yaw") == "°"
    )


_XSENS_COLUMNS = _has(r"(acc|gyr|freeacc)_[xen]|quat_(q0|w)|euler_x|mat\[1]\[1]|roll")
_XSENS_SHARED = (part("acceleration", "acc_{}", "m/s^2"), part("magnetometer", "mag_{}"))
_ACCELEROMETER = r"^(?!.*(linear|uncalibrated|high|earth)).*accel"
_XIO = (
    Part("quaternion", tuple("wxyz")),
    part("acceleration", "accelerometer_{}", "g"),
    part("gyroscope", "gyroscope_{}", "deg/s"),
    part("magnetometer", "magnetometer_{}"),
    part("magnetometer", "{}", file="magnetometer"),
)

LAYOUTS = (
    Layout(
        "Movella DOT",
        _XSENS_COLUMNS,
        (Clock("sampletimefine", (1e-6, 1e-4), (2**32,), "SampleTimeFine"),),  # the app's unit, and the PC SDK's
        (
            part("quaternion", "quat_{}"),
            part("euler", "euler_{}", "deg"),
            part("gyroscope", "gyr_{}", "deg/s"),
            part("free", "freeacc_{}", "m/s^2"),
            *_XSENS_SHARED,
        ),
        fits=_is_dot,
        origin=_dot_origin,
        start=lambda _, header, __: None if _dot_synchronised(header) else _time_of_day(header.preamble),
        synchronised=_dot_synchronised,
    ),
    Layout(
        "Xsens MT Manager",
        _XSENS_COLUMNS,
        (
            # The MTi 10 and 100 series wrap after a day, the others when 32 bits are full.
            Clock("sampletimefine", (1e-4,), (86_400 * 10_000, 2**32), "SampleTimeFine"),
            Clock("(packet)?counter", (), (2**16, 2**32), "PacketCounter"),
        ),
        (
            part("quaternion", "quat_q{}", each="0123"),
            part("quaternion", "quat_{}"),
            part("matrix", "mat{}", each=[rf"\[{row}]\[{column}]" for row in "123" for column in "123"]),
            Part("euler", ("roll", "pitch", "yaw"), "deg"),
            part("gyroscope", "gyr_{}", "rad/s"),
            part("free", "freeacc_{}", "m/s^2"),
            part("free", "freeacc_{}", "m/s^2", "enu", world="z-up"),
            *(part("free", "freeacc_{}", "m/s^2", world, world=world) for world in ("nwu", "ned")),
            *_XSENS_SHARED,
        ),
        fits=lambda header: (
            re.search(r'(?m)^"?//', header.preamble) or {"packetcounter", "quat_q0", "mat[1][1]"} & set(header.names)
        ),
        origin=_xsens_origin,
        conventions=lambda _, header: Conventions(world=_xsens_world(header).replace("enu", "") or "z-up"),
        down_is_ned=lambda header: not _xsens_world(header),
        rate=_stated_rate,
    ),
    Layout(
        "APDM",
        _has(".+/(acceleration|orientation)/x"),
        (Clock("time", (1.0,)),),
        (
            part("quaternion", SENSOR + "/orientation/{}", each=("scalar", "x", "y", "z")),
            part("acceleration", SENSOR + "/acceleration/{}", "m/s^2"),
            part("gyroscope", SENSOR + "/angular_velocity/{}", "rad/s"),
            part("magnetometer", SENSOR + "/magnetic_field/{}"),
        ),
        holds="trial",
        rate=_stated_rate,
    ),
    Layout(
        "Shimmer",
        _has(".+_timestamp.*_cal", ".+_(accel|gyro|quat)_.*_cal"),
        (Clock(SENSOR + "_timestampsync(_unix)?_cal", (1e-3,)), Clock(SENSOR + "_timestamp(_unix)?_cal", (1e-3,))),
        (
            part("quaternion", SENSOR + "_quat_madge_[69]dof_{}(_wr|_ln)?_cal"),
            part("acceleration", SENSOR + "_accel_wr_{}_cal", "m/s^2"),  # the low-noise one clips at 2 g
            part("acceleration", SENSOR + "_accel_(ln_)?{}_cal", "m/s^2"),
            part("gyroscope", SENSOR + "_gyro_{}_cal", "deg/s"),
            part("magnetometer", SENSOR + "_mag_{}_cal"),
        ),
        origin=_shimmer_origin,
    ),
    Layout(
        "MbientLab",
        _has("epoch?", "elapsed"),
        (Clock("epoch?", (1e-3,), name="epoch"),),
        (
            part("quaternion", "{}(_axis)?", file="quaternion"),
            part("acceleration", "{}_axis", "g", file=_ACCELEROMETER),
            part("linear", "{}_axis", "g", file="linear.?acc"),
            part("gravity", "{}_axis", "g", file="gravity"),
            part("gyroscope", "{}_axis", "deg/s", file="gyroscope"),
            part("magnetometer", "{}_axis", file="magnetometer"),
        ),
        origin=_mbientlab_origin,
    ),
    Layout(
        "Sensor Logger",
        _has("seconds_elapsed"),
        (Clock("time", (1e-9,)), Clock("seconds_elapsed", (1.0,))),
        (
            part("quaternion", "(q|quaternion){}"),
            part("acceleration", "{}", "m/s^2", file="^totalacceleration"),
            part("linear", "{}", "m/s^2", file="^accelerometer(?!uncal)"),
            part("gravity", "{}", "m/s^2", file="^gravity"),
            part("gyroscope", "{}", "rad/s", file="^gyroscope(?!uncal)"),
            part("magnetometer", "{}", file="^magnetometer(?!uncal)"),
            part("linear", "acceleration{}", "g"),
            part("gravity", "gravity{}", "g"),
            part("gyroscope", "rotationrate{}", "rad/s"),
        ),
        origin=_logger_origin,
        holds="stream",
        sign=_logger_sign,
    ),
    Layout(
        "SensorLog",
        _has("motiontimestamp_sincereboot"),
        (Clock("motiontimestamp_sincereboot", (1.0,), name="motionTimestamp_sinceReboot"),),
        (
            part("quaternion", "motionquaternion{}"),
            part("linear", "motionuseracceleration{}", "g"),
            part("gravity", "motiongravity{}", "g"),
            part("gyroscope", "motionrotationrate{}", "rad/s"),
        ),
        origin=lambda path, _: Origin(_undated(path.stem), path.stem),
        sign=lambda _: -1,
        start=lambda path, *_: _time_of_day(head_of(path).decode(ENCODING, "replace")),
        synchronised=lambda _: False,
    ),
    Layout(
        "x-IMU3",
        _has("timestamp", "w|x|(gyroscope|accelerometer)_x|roll"),
        (Clock("timestamp", (1e-6,), name="Timestamp"),),
        (*_XIO, Part("euler", ("roll", "pitch", "yaw"), "deg", file="^eulerangles")),
        fits=lambda header: _unit(header, "timestamp") == "us",
        origin=_folder,
        holds="stream",
    ),
    Layout(
        "phyphox",
        _has("time", "(.+_)?x|yaw"),
        (Clock("time", (1.0,)),),
        (
            Part("quaternion", tuple("wxyz")),
            # Its "yaw" turns about x, and its "roll" about z, so another program's angles must not pass for them.
            Part("euler", ("yaw", "pitch", "roll"), "deg", file="^orientation"),
            part("acceleration", "acceleration_{}", "m/s^2"),
            part("acceleration", "{}", "m/s^2", file=_ACCELEROMETER),
            part("linear", "linear_acceleration_{}", "m/s^2"),
            part("linear", "{}", "m/s^2", file="linear"),
            part("gyroscope", "gyroscope_{}", "rad/s"),
            part("gyroscope", "{}", "rad/s", file="gyroscope"),
            part("magnetometer", "magnetic_field_{}"),
            part("magnetometer", "{}", file="magnetometer"),
        ),
        fits=_is_phyphox,
        origin=_folder,
        holds="stream",
        start=_phyphox_start,
        synchronised=lambda _: False,
    ),
    Layout(
        "NGIMU",
        _has("time", "w|accelerometer_x"),
        (Clock("time", (1.0,)),),
        _XIO,
        fits=lambda header: _unit(header, "time") == "s" and {"w", "gyroscope_x"} & set(header.names),
        origin=_folder,
        holds="stream",
        conventions=lambda *_: Conventions(inverse=True),
        synchronised=lambda _: False,
    ),
)
