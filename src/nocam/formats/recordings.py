"""Reading any sensor recording, recognised by its content."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nocam.errors import NocamError
from nocam.formats import imu_table, mars_csv, opensense, radar_table, ros_text, ti_config, ti_json, ti_uart, xsens
from nocam.formats.table import HEAD_BYTES
from nocam.imu.recording import ImuRecording
from nocam.radar.recording import RadarRecording

if TYPE_CHECKING:
    from nocam.files import PathLike

_XSENS, _UART, _CONFIG, _ADC = "Xsens MT Manager export", "TI UART capture", "TI configuration", "raw ADC capture"
_STO = "OpenSense orientations"
# In the order of asking: the visualizer's JSON embeds a configuration, and a capture may begin with its echo.
_RECOGNISERS: dict[str, Callable[[bytes], bool]] = {
    _UART: ti_uart.recognises,
    "TI visualizer JSON": ti_json.recognises,
    _XSENS: xsens.recognises,
    _STO: opensense.recognises,
    "IMU table": imu_table.recognises,
    "MARS CSV": mars_csv.recognises,
    "radar table": radar_table.recognises,
    "ROS text dump": ros_text.recognises,
    _CONFIG: ti_config.recognises,
}
_READERS: dict[str, Callable[[Path, float | None], Any]] = {
    "TI visualizer JSON": ti_json.read_ti_json,
    _STO: opensense.read_orientations,
    "IMU table": imu_table.read_imu_table,
    "MARS CSV": mars_csv.read_mars_csv,
    "radar table": radar_table.read_radar_table,
    "ROS text dump": ros_text.read_ros_text,
}
_OTHER_FILES = {
    b"PK": "a zip archive, such as an .npz or .xlsx file",
    b"\xff\xfe": "UTF-16 text; save it as UTF-8",
    b"<?xml": "XML; an OpenSim model goes after --osim, and OpenSense's mapping after --rig",
    b"Coordinates": "an OpenSim motion",
    b"HIERARCHY": "a BVH motion",
    b"\x93NUMPY": "a NumPy array; for raw ADC samples, give the radar's .cfg as well",
}


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise NocamError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error


def format_of(path: Path) -> str | None:
    head = _head(path)
    return next((name for name, recognises in _RECOGNISERS.items() if recognises(head)), None)


def input_files(paths: Iterable[PathLike]) -> list[Path]:
    """The files meant by these paths. A folder stands for the recordings that lie directly in it."""
    files = []
    for path in map(Path, paths):
        found = (
            [file for file in sorted(path.iterdir()) if file.is_file() and format_of(file)] if path.is_dir() else [path]
        )
        if not found:
            raise NocamError(f"{path} holds no file in a format that nocam reads: {', '.join(_RECOGNISERS)}.")
        files += found
    return list(dict.fromkeys(files))


def read_recording(paths: Iterable[PathLike], rate: float | None = None) -> ImuRecording | RadarRecording:
    """The files of one trial: a table, one Xsens export a sensor, or a radar capture with or without its .cfg."""
    formats = {path: format_of(path) for path in input_files(paths)}
    configs = [path for path, name in formats.items() if name == _CONFIG]
    config = ti_config.read_config(configs[0]) if configs and formats.pop(configs[0]) else None
    if not formats:
        raise NocamError(
            f"{configs[0]} is a TI configuration. Give the capture as well." if configs else "Give a file to read."
        )
    for path, name in formats.items():
        if name is None and not (config and b"\0" in _head(path)):
            raise _unreadable(path)
        formats[path] = name or _ADC
    (path, name), *others = formats.items()
    if set(formats.values()) == {_XSENS} and not config:
        return xsens.read_xsens(formats, rate)
    if others or (config and name in (_XSENS, _STO, "IMU table")):
        other, other_name = others[-1] if others else (configs[0], _CONFIG)
        raise NocamError(f"{path} ({name}) and {other} ({other_name}) are not one recording. Track them one at a time.")
    if name == _UART:
        return ti_uart.read_uart(path, config, rate)
    if name == _ADC and config:
        from nocam.formats.dca1000 import read_adc  # loads SciPy

        return read_adc(path, config, rate)
    recording = _READERS[name or ""](path, rate)
    return replace(recording, mounting=config.mounting) if config and not recording.mounting else recording


def _unreadable(path: Path) -> NocamError:
    head = _head(path)
    found = next((what for start, what in _OTHER_FILES.items() if head.startswith(start)), None)
    if not head.strip():
        found = "empty"
    elif not found and b"\0" in head:
        found = f"binary, starting {head[:12].hex(' ')}, with no TI packet in its first {len(head)} bytes. Check the "
        found += "baud rate (usually 921600) and the port; for raw ADC samples, give the radar's .cfg as well"
    elif not found:
        found = f"text that starts {head.strip().splitlines()[0][:80].decode(errors='replace')!r}"
    return NocamError(f"{path} is not a recording that nocam reads: it is {found}. Formats: {', '.join(_RECOGNISERS)}.")
