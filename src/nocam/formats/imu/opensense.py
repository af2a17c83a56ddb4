"""OpenSense's files: the table of sensor orientations (.sto), and the XML that says where each sensor was worn."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.clock import table_time
from nocam.formats.imu.imu_columns import SLOWEST_HZ, quaternions, stream
from nocam.formats.imu.layout import MOST_SENSORS
from nocam.formats.opensim_xml import read_document
from nocam.formats.table import LARGEST, MOST_GIGABYTES, Header, Table
from nocam.formats.text import open_text
from nocam.imu.recording import ImuRecording
from nocam.imu.sites import SITES

_LIMBS = {
    "humerus": "upper_arm", "radius": "wrist", "ulna": "wrist", "femur": "thigh", "tibia": "shank", "calcn": "foot",
}  # fmt: skip
_SITE_OF_BODY = {site: site for site in SITES} | {
    f"{body}_{side[0]}": f"{side}_{site}" for side in ("left", "right") for body, site in _LIMBS.items()
}


def _site(label: str) -> str | None:
    """OpenSense names a sensor after its body, as in `tibia_r_imu`."""
    return _SITE_OF_BODY.get(label.strip().lower().removesuffix("_imu"))


def recognises(head: bytes) -> bool:
    return bool(re.search(rb"(?i)DataType\s*=\s*Quaternion", head.partition(b"endheader")[0][:4096]))


def read_orientations(path: PathLike, rate: float | None = None) -> ImuRecording:
    """A stream for each column. The file holds no acceleration, and does not say which axis is up."""
    labels, table = _read_table(path)
    table, time, notes = table_time(table, rate, SLOWEST_HZ)
    sites = [_site(label) for label in labels]
    streams = []
    for label, site in zip(labels, sites, strict=True):
        wxyz = quaternions(table, [f"{label}_{part}" for part in "wxyz"])
        streams.append(stream(site if site and sites.count(site) == 1 else label, str(path), time, wxyz, *[None] * 3))
    return ImuRecording(tuple(filter(None, streams)), time, notes=notes)


def _cells(line: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.rstrip("\n").split("\t")]


def _read_table(path: PathLike) -> tuple[list[str], Table]:
    """The sensors' labels, and a table with four columns for each."""
    with open_text(path, MOST_GIGABYTES) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        for _, line in lines:
            if _cells(line)[0].lower() == "endheader":
                break
        first, line = next(lines, (0, ""))
        time, *labels = _cells(line.rstrip())
        if time.lower() != "time" or not 0 < len(labels) <= MOST_SENSORS or len(set(labels)) < len(labels):
            raise NocamError(
                f'{path}: expected the line "endheader", then "time" and a name of its own for each sensor '
                f"(at most {MOST_SENSORS}), with tabs between them."
            )
        names = ("time", *(f"{label}_{part}" for label in labels for part in "wxyz"))
        rows = np.fromiter(
            (_row(f"{path}, line {number}", number, line, len(labels)) for number, line in lines),
            np.dtype((float, len(names) + 1)),
        )
    if not len(rows):
        raise NocamError(f"{path} has no rows of numbers under its header (line {first}). Export it again.")
    header = Header(names, ("",) * len(names), "\t", first, first, "")
    table = Table(str(path), header, names, rows[:, 1:], rows[:, 0].astype(int), np.arange(len(rows)), None, ())
    table.refuse((np.abs(table.values) > LARGEST).any(1), lambda _: "a number is too large. Export it again.")
    return labels, table


def _row(place: str, number: int, line: str, sensors: int) -> list[float]:
    """The line's number, then its values. An empty cell is a lost sample."""
    time, *cells = _cells(line)
    try:
        if len(cells) < sensors or any(cells[sensors:]) or any(cell.count(",") != 3 for cell in cells if cell):
            raise ValueError
        numbers = ",".join(cell or "nan,nan,nan,nan" for cell in cells[:sensors])
        return [number, float(time), *map(float, numbers.split(","))]
    except ValueError:
        raise NocamError(
            f"{place}: expected the time and {sensors} quaternions w,x,y,z, with tabs between them and decimal points."
        ) from None


def read_mapping(path: PathLike, recording: ImuRecording) -> dict[str, str]:
    """The site that a mapping file gives each of the recording's sensors that it names."""
    expected = "OpenSense's mapping file, with an <ExperimentalSensor> for each sensor"
    if not (sensors := list(read_document(path, expected).iter("ExperimentalSensor"))):
        raise NocamError(f"{path} maps no sensor. Expected {expected}.")
    labels: dict[str, str] = {}
    for sensor in sensors:
        device, label = (
            sensor.get("name", "").strip().lstrip("_-").upper(),
            sensor.findtext("name_in_model", "").strip(),
        )
        if labels.setdefault(device, label) != label:
            raise NocamError(f"{path} puts {device} on both {labels[device]} and {label}. Keep one.")

    mapping, sources = {}, [one.source for one in recording.streams]
    for one in recording.streams:
        # OpenSense finds a sensor by the end of its file's name.
        stem = Path(one.source).stem.upper() if sources.count(one.source) == 1 else ""
        endings = [one.name.upper(), *(stem[start:] for start in range(len(stem)))]
        if site := _site(next((labels[ending] for ending in endings if ending in labels), "")):
            mapping[one.name] = site
    names = [one.name for one in recording.streams]
    if not mapping and not set(names) & set(SITES):
        raise NocamError(
            f"{path} puts none of the recorded sensors on a body such as pelvis_imu or tibia_r_imu. It names "
            f"{', '.join(list(labels)[:MOST_SENSORS])}; the recording has {', '.join(names)}."
        )
    return mapping
