"""Xsens MVN's XML export, read as a stream: an hour of it is gigabytes."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from xml.parsers import expat

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.archive import open_bytes
from nocam.formats.clock import from_counter, needed_rate, unused_rate
from nocam.formats.imu.imu_columns import off_unit, stream
from nocam.formats.table import LARGEST, MOST_GIGABYTES
from nocam.imu.conventions import Conventions
from nocam.imu.recording import ImuRecording, ImuStream

_MOST_LEVELS, _MOST_PARTS, _MOST_CHARACTERS = 16, 200, 1 << 16
_CHUNK_BYTES = 1 << 20
_ELEMENTS = {
    "orientation": ("segment", 4), "acceleration": ("segment", 3), "sensorOrientation": ("sensor", 4),
    "sensorFreeAcceleration": ("sensor", 3), "sensorAcceleration": ("sensor", 3),
}  # fmt: skip
_OURS = [1, 2, 0]
"""MVN's axes are forward, left, up, and ours left, up, forward. In both, identity rotations are a T-pose."""


def recognises(head: bytes) -> bool:
    return bool(re.search(rb"<mvnx[\s>]", head[:4096]))


class _Document:
    def __init__(self, path: PathLike) -> None:
        self.path, self.rate = path, 0.0
        self.labels: dict[str, list[str]] = {"segment": [], "sensor": []}
        self.indices: list[float] = []
        self.values: dict[str, array[float]] = defaultdict(lambda: array("f"))
        self._depth, self._measured, self._text = 0, False, ""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._data, self._doctype
        with open_bytes(path, MOST_GIGABYTES) as file:
            try:
                while chunk := file.read(_CHUNK_BYTES):
                    parser.Parse(chunk)
                    if file.tell() - parser.CurrentByteIndex > 2 * _CHUNK_BYTES:
                        raise ValueError("a tag has no end")
                parser.Parse(b"", True)
            except (expat.ExpatError, LookupError, ValueError) as error:
                line = parser.CurrentLineNumber
                raise NocamError(f"{path}, line {line}: not whole MVNX ({error}). Export it again.") from error

    def _doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth, self._text = self._depth + 1, ""
        if tag == "frame":
            self._measured = attributes.get("type", "normal") == "normal"
            if self._measured:
                self.indices.append(int(attributes.get("index") or len(self.indices)))
        elif tag == "subject":
            self.rate = float(attributes.get("frameRate") or 0)
        elif tag in self.labels:
            self.labels[tag].append(attributes["label"])
        if self._depth > _MOST_LEVELS or len(self.labels.get(tag, ())) > _MOST_PARTS:
            raise ValueError(f"it is over {_MOST_LEVELS} levels deep, or has over {_MOST_PARTS} segments or sensors")

    def _data(self, text: str) -> None:
        self._text = self._text[-_MOST_CHARACTERS:] + text

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._measured and tag in _ELEMENTS:
            owner, width = _ELEMENTS[tag]
            self.values[tag].extend(map(float, self._text.split()))
            if len(self.values[tag]) != len(self.indices) * len(self.labels[owner]) * width:
                raise ValueError(f"expected {width} numbers for each {owner} in the <{tag}> of every frame")

    def part(self, tag: str, label: str) -> np.ndarray | None:
        owner, width = _ELEMENTS[tag]
        if not self.values.get(tag) or label not in self.labels[owner]:
            return None
        values = np.frombuffer(self.values[tag], np.float32).reshape(-1, len(self.labels[owner]), width)
        values = values[:, self.labels[owner].index(label)]
        if len(values) < len(self.indices) or (np.abs(values) > LARGEST).any() or (width == 4 and off_unit(values)):
            raise NocamError(f"{self.path}: the <{tag}> of {label} is missing or damaged in a frame. Export it again.")
        return rot.normalise(values) if width == 4 else values


def read_mvnx(path: PathLike, rate: float | None = None) -> ImuRecording:
    """The segments that wore a sensor, as MVN calibrated them; if those were not exported, the sensors themselves."""
    document, source = _Document(path), str(path)
    if not (document.indices and (document.values.get("orientation") or document.values.get("sensorOrientation"))):
        raise NocamError(f"{path} has no frames with an orientation. Export it with segment or sensor orientation.")
    own = document.rate if 0 < document.rate < np.inf else needed_rate(source, rate, "it states no frameRate")
    time, notes = from_counter(source, np.array(document.indices), 1 / own)
    calibrated = bool(document.values.get("orientation"))
    labels = dict.fromkeys(document.labels["sensor"] or document.labels["segment"])
    streams = ((_segment if calibrated else _sensor)(document, label, time) for label in labels)
    if calibrated:
        notes += (f"{path}: uses MVN's own calibration, so the recording needs no still start.",)
    return ImuRecording(
        tuple(filter(None, streams)), notes=notes + unused_rate(source, rate, own), calibrated=calibrated
    )


def _segment(document: _Document, label: str, time: np.ndarray) -> ImuStream | None:
    if (wxyz := document.part("orientation", label)) is None:
        return None
    free = document.part("sensorFreeAcceleration", label)
    free = document.part("acceleration", label) if free is None else free
    ours = np.column_stack([wxyz[:, 0], wxyz[:, 1:][:, _OURS]])
    return _heard(ImuStream(label, str(document.path), time, ours, None if free is None else free[:, _OURS]))


def _sensor(document: _Document, label: str, time: np.ndarray) -> ImuStream | None:
    free = document.part("sensorFreeAcceleration", label)
    felt = document.part("sensorAcceleration", label) if free is None else free
    found = ImuStream(label, str(document.path), time, document.part("sensorOrientation", label), felt)
    return _heard(Conventions(acceleration="sensor" if free is None else "free-world").apply(found))


def _heard(found: ImuStream) -> ImuStream | None:
    return stream(found.name, found.source, found.time, found.wxyz, found.acceleration, None, None)
