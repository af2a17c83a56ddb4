"""Telling a recording's format by its content."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nocam.errors import NocamError
from nocam.formats import journal
from nocam.formats.archive import files_in, is_zip
from nocam.formats.imu import imu_table, matlab, mvnx, opensense
from nocam.formats.imu.layout import Layout, Origin
from nocam.formats.imu.vendors import LAYOUTS
from nocam.formats.radar import mars_csv, radar_table, ros_text, ti_config, ti_json, ti_uart
from nocam.formats.table import find_header, head_of

UART, JSON, CONFIG, ADC = "TI UART capture", "TI visualizer JSON", "TI configuration", "raw ADC capture"
STO, IMU_TABLE, MVNX, MATLAB = "OpenSense orientations", "IMU table", "Xsens MVNX", "MATLAB structs"
LIVE = "nocam live recording"
MARS, RADAR_TABLE, ROS = "MARS CSV", "radar table", "ROS text dump"
RADARS = (UART, JSON, ADC, MARS, RADAR_TABLE, ROS)
# In the order of asking: the visualizer's JSON embeds a configuration, and a capture may begin with its echo.
# Vendors' tables come in between, as many of them have a radar table's time, x, y and z.
_FIRST: dict[str, Callable[[bytes], bool]] = {
    LIVE: journal.recognises,
    MATLAB: matlab.recognises, UART: ti_uart.recognises, JSON: ti_json.recognises, MVNX: mvnx.recognises,
    STO: opensense.recognises,
}  # fmt: skip
_LAST: dict[str, Callable[[bytes], bool]] = {
    IMU_TABLE: imu_table.recognises, MARS: mars_csv.recognises, RADAR_TABLE: radar_table.recognises,
    ROS: ros_text.recognises, CONFIG: ti_config.recognises,
}  # fmt: skip
FORMATS = (*(layout.name for layout in LAYOUTS), *_FIRST, *_LAST)
_OTHER_FILES = {
    b"PK": "a zip archive, such as an .npz or .xlsx file; save a spreadsheet as CSV, and name a zip of tables .zip",
    b"\xff\xfe": "UTF-16 text; save it as UTF-8",
    b"<?xml": "XML; an OpenSim model goes after --osim, and OpenSense's mapping after --rig",
    b"Coordinates": "an OpenSim motion",
    b"HIERARCHY": "a BVH motion",
    b"\x93NUMPY": "a NumPy array; for raw ADC samples, give the radar's .cfg as well",
    b"\x89HDF": "HDF5; export it as CSV",
    b"MATLAB 7.3": "a MATLAB 7.3 file; save it with -v7",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; export or save it as CSV",
}


@dataclass(frozen=True)
class Recognised:
    path: Path
    format: str | None
    layout: Layout | None = None
    origin: Origin | None = None
    """For a vendor's table that holds something to read."""


def recognise(path: Path, declared: Layout | None = None) -> Recognised:
    """`declared`, the rig file's own table, is asked first."""
    head = head_of(path)
    if name := next((name for name, recognises in _FIRST.items() if recognises(head)), None):
        return Recognised(path, name)
    layouts = (declared, *LAYOUTS) if declared else LAYOUTS
    if header := find_header(head, lambda names: len(names) > 2 and any(layout.marks(names) for layout in layouts)):
        for layout in layouts:
            if layout.marks(header.names) and layout.fits(header):
                useful = any(all(columns) or layout.holds != "stream" for *_, columns in layout.find(path, header))
                return Recognised(path, layout.name, layout, layout.origin(path, header) if useful else None)
    return Recognised(path, next((name for name, recognises in _LAST.items() if recognises(head)), None))


def unreadable(path: Path) -> NocamError:
    """The error for a file that has none of our formats, which says what it is."""
    if is_zip(path):
        files_in(path)  # which says what is wrong with it
    head = head_of(path)
    found = next((what for start, what in _OTHER_FILES.items() if head.startswith(start)), None)
    if not head.strip():
        found = "empty"
    elif not found and b"\0" in head:
        found = f"binary, starting {head[:12].hex(' ')}, with no TI packet in its first {len(head)} bytes. Check the "
        found += "baud rate (usually 921600) and the port; for raw ADC samples, give the radar's .cfg as well"
    elif not found:
        found = f"text that starts {head.strip().splitlines()[0][:80].decode(errors='replace')!r}. For another table "
        found += "of IMU samples, name its columns under [columns] in a rig file, and give that with --rig"
    return NocamError(f"{path} is not a recording that nocam reads: it is {found}. Formats: {', '.join(FORMATS)}.")
