"""The `.nocam` file of `nocam live --record`: all that the tracker was given, in the order in which it was given.

A line that names the format, a line of JSON with the settings, then records of 40 bytes. It only ever grows, so a
file that was cut short anywhere still holds everything before the cut.
"""

from __future__ import annotations

import json
import math
import struct
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.formats.archive import open_bytes
from nocam.imu.recording import ImuRecording, ImuSample, ImuStream
from nocam.radar.recording import Mounting, RadarRecording

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.files import PathLike

SUFFIX = ".nocam"
CLOUDS = "the radar of a live recording"
"""The format of that half of a recording of both kinds of sensor."""
NAME_BYTES = 28
MAX_POINTS = 1 << 16
"""In one cloud."""
_MAGIC = b"nocam live recording 1\n"
_RECORD = np.dtype([("kind", "<u2"), ("channel", "<u2"), ("time", "<f8"), ("values", "<f4", 7)])
_NUMBERS, _TEXT = struct.Struct("<HHd7f"), struct.Struct(f"<HHd{NAME_BYTES}s")
_NOTHING = (math.nan,) * 7
_CHANNELS, _BLOCK = 4096, 4096
_STANCE_SECONDS = 0.8  # of standing still before the first pose of a calibration


class Sample(NamedTuple):
    sensor: str
    data: ImuSample


class Placement(NamedTuple):
    """From now on this sensor, and no other, is on this site."""

    sensor: str
    site: str


class Calibration(NamedTuple):
    """The next still stance is a calibration."""

    time: float


class Cloud(NamedTuple):
    time: float
    points: Float[np.ndarray, "point 5"]


class Frame(NamedTuple):
    """A pose was asked for."""

    time: float
    posed: bool = False
    """Whether there was one."""


Event = Sample | Placement | Calibration | Cloud | Frame


@dataclass(frozen=True)
class Settings:
    kind: str
    """ "imu", "radar" or "both"."""
    height: float | None = None
    pose: str = "arms-down"
    calibrated: bool = False
    mounting: Mounting | None = None
    started: str = ""
    """The date and time of time 0."""


class _Kind(IntEnum):
    NAME = 1  # of a channel
    PLACEMENT = 2
    SAMPLE = 3  # quaternion and acceleration
    EXTRAS = 4  # gyroscope and magnetometer of the next sample
    CONTACT = 5
    CALIBRATION = 6
    POINT = 7  # of the next cloud
    CLOUD = 8
    FRAME = 9


def recognises(head: bytes) -> bool:
    return head.startswith(_MAGIC)


def header(settings: Settings) -> bytes:
    return _MAGIC + json.dumps(asdict(settings)).encode() + b"\n"


def as_stored(values: object) -> list[float] | None:
    """Numbers rounded as the file rounds them, so that a replay computes with the very same ones."""
    return None if values is None else array("f", values).tolist()  # type: ignore[call-overload]


class Encoder:
    """Events to records. Those of one file go through one encoder."""

    def __init__(self) -> None:
        self._channels: dict[str, int] = {}

    def encode(self, event: Event) -> bytes:
        if isinstance(event, Sample | Placement):
            if (channel := self._channels.get(event.sensor)) is None:
                if len(self._channels) == _CHANNELS:
                    self._channels.clear()
                channel = self._channels[event.sensor] = len(self._channels)
                return _TEXT.pack(_Kind.NAME, channel, 0, event.sensor.encode()) + self.encode(event)
            if isinstance(event, Placement):
                return _TEXT.pack(_Kind.PLACEMENT, channel, 0, event.site.encode())
            return _sample_records(channel, event.data)
        if isinstance(event, Cloud):
            points = np.zeros(len(event.points), _RECORD)
            points["kind"], points["values"][:, :5] = _Kind.POINT, event.points
            return points.tobytes() + _NUMBERS.pack(_Kind.CLOUD, 0, event.time, *_NOTHING)
        if isinstance(event, Frame):
            return _NUMBERS.pack(_Kind.FRAME, event.posed, event.time, *_NOTHING)
        return _NUMBERS.pack(_Kind.CALIBRATION, 0, event.time, *_NOTHING)


def _sample_records(channel: int, sample: ImuSample) -> bytes:
    def record(kind: _Kind, *parts: tuple[object, int]) -> bytes:
        numbers: list[float] = []
        for part, size in parts:
            numbers += _NOTHING[:size] if part is None else part  # type: ignore[arg-type]
        return _NUMBERS.pack(kind, channel, sample.time, *numbers)

    if sample.contact is not None:
        return record(_Kind.CONTACT, ([sample.contact], 1), (None, 6))
    main = record(_Kind.SAMPLE, (sample.wxyz, 4), (sample.acceleration, 3))
    if sample.gyroscope is None:
        return main
    return record(_Kind.EXTRAS, (sample.gyroscope, 3), (sample.magnetometer, 3), (None, 1)) + main


def _mounting(height: float | None, tilt: float, pan: float) -> Mounting:
    return Mounting(None if height is None else float(height), float(tilt), float(pan))


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Settings, IO[bytes]]]:
    with open_bytes(path) as file:
        try:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ValueError
            given = json.loads(file.readline(1024))
            height, mounting = given["height"], given["mounting"]
            settings = Settings(
                {"imu": "imu", "radar": "radar", "both": "both"}[given["kind"]],
                height and float(height),
                str(given["pose"]),
                bool(given["calibrated"]),
                mounting and _mounting(**mounting),
                str(given["started"]),
            )
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise NocamError(f"{path}: its first two lines are damaged. Copy the recording again.") from error
        yield settings, file


def read_settings(path: PathLike) -> Settings:
    with _opened(path) as (settings, _):
        return settings


def _blocks(path: PathLike) -> Iterator[np.ndarray]:
    """Whole records. Zeros, which a power cut can leave at the end, are passed over."""
    with _opened(path) as (_, file):
        while len(data := file.read(_BLOCK * _RECORD.itemsize)) >= _RECORD.itemsize:
            records = np.frombuffer(data, _RECORD, len(data) // _RECORD.itemsize)
            if (bad := (records["kind"] > max(_Kind)) | ~(np.abs(records["time"]) < 1e12)).any():
                place = file.tell() - len(data) + int(bad.argmax()) * _RECORD.itemsize
                raise NocamError(f"{path}: is damaged at byte {place}. Cut it there to keep what came before.")
            yield records


def _text(record: np.ndarray) -> str:
    return record["values"].tobytes().rstrip(b"\0").decode(errors="replace")


def read_events(path: PathLike) -> Iterator[Event]:
    """A block at a time, whatever the file's size."""
    names: dict[int, str] = {}
    extras: list[list[float] | None] = []
    points: list[list[float]] = []

    def part(values: list[float]) -> list[float] | None:
        return None if math.isnan(values[0]) else values

    for block in _blocks(path):
        columns = (block[name].tolist() for name in ("kind", "channel", "time", "values"))
        for row, (kind, channel, time, values) in enumerate(zip(*columns, strict=True)):
            if kind == _Kind.SAMPLE:
                yield Sample(names.get(channel, ""), ImuSample(time, part(values[:4]), part(values[4:]), *extras[:2]))  # type: ignore[arg-type]
                extras = []
            elif kind == _Kind.FRAME:
                yield Frame(time, bool(channel))
            elif kind == _Kind.POINT and len(points) < MAX_POINTS:
                points.append(values[:5])
            elif kind == _Kind.CLOUD:
                yield Cloud(time, np.array(points, np.float32).reshape(-1, 5))
                points = []
            elif kind == _Kind.EXTRAS:
                extras = [part(values[:3]), part(values[3:6])]
            elif kind == _Kind.CONTACT:
                yield Sample(names.get(channel, ""), ImuSample(time, contact=values[0]))
            elif kind == _Kind.CALIBRATION:
                yield Calibration(time)
            elif kind == _Kind.PLACEMENT:
                yield Placement(names.get(channel, ""), _text(block[row]))
            elif kind == _Kind.NAME:
                names[channel] = _text(block[row])


def read_journal(path: PathLike, radar: bool = False) -> ImuRecording | RadarRecording:
    """The raw data. Of both kinds of sensor, it is the IMUs' unless `radar`."""
    settings = read_settings(path)
    if settings.kind != "radar" and not radar:
        stretches = tuple(_stretches(path))
        longest = max(stretches, key=lambda streams: sum(len(stream.time) for stream in streams))
        recording = ImuRecording(longest, calibrated=settings.calibrated, height=settings.height, pose=settings.pose)
        note = f"{path} has {len(stretches)} calibrations. Each is tracked by itself; `nocam check` takes the longest."
        return replace(recording, stretches=stretches, notes=(note,)) if len(stretches) > 1 else recording
    clouds = [event for event in read_events(path) if isinstance(event, Cloud)]
    time = np.array([cloud.time for cloud in clouds])
    if not clouds or (np.diff(time) <= 0).any():
        raise NocamError(f"{path}: holds no radar frames, or their times are damaged. Record again.")
    starts = np.cumsum([0, *(len(cloud.points) for cloud in clouds)])
    return RadarRecording(
        str(path), time, np.concatenate([cloud.points for cloud in clouds]), starts, settings.mounting
    )


def _stretches(path: PathLike) -> list[tuple[ImuStream, ...]]:
    """The streams of each calibration, from its stance up to the next one. Insoles are left out."""
    records = np.concatenate([np.zeros(0, _RECORD), *_blocks(path)])
    kind, time = records["kind"], records["time"]
    named = {int(records["channel"][row]): _text(records[row]) for row in np.flatnonzero(kind == _Kind.NAME)}
    sampled, posed = (
        np.flatnonzero(kind == _Kind.SAMPLE),
        np.flatnonzero((kind == _Kind.FRAME) & (records["channel"] > 0)),
    )
    placements = np.flatnonzero(kind == _Kind.PLACEMENT)
    stretches = []
    for first, last in pairwise([*np.flatnonzero(kind == _Kind.CALIBRATION), len(records)]):
        if not len(frames := posed[slice(*posed.searchsorted([first, last]))]):
            continue
        start, end = time[frames[0]] - _STANCE_SECONDS, time[frames[-1]]
        within = sampled[(time[sampled] >= start) & (time[sampled] <= end)]
        # A sensor that replaces another belongs to the next calibration.
        joined, worn = (
            placements[(placements > frames[0]) & (placements < frames[-1])],
            placements[placements < frames[0]],
        )
        channels = {_text(records[row]): int(records["channel"][row]) for row in (*joined[::-1], *worn)}
        found = (
            _stream(site, f"{path}, {named.get(channel)}", records, within[records["channel"][within] == channel])
            for site, channel in channels.items()
        )
        if streams := tuple(filter(None, found)):
            stretches.append(streams)
    if not stretches:
        raise NocamError(f"{path}: ends before its sensors were calibrated. Record again, through the countdown.")
    return stretches


def _stream(site: str, source: str, records: np.ndarray, rows: np.ndarray) -> ImuStream | None:
    time = records["time"][rows]
    rows = rows[time > np.maximum.accumulate(np.append(-np.inf, time[:-1]))]
    if len(rows) < 2:
        return None
    time, values = records["time"][rows], records["values"][rows]
    felt = None if np.isnan(values[:, 4]).all() else values[:, 4:]
    if not np.isnan(values[:, 0]).all():
        return ImuStream(site, source, time, rot.normalise(values[:, :4]), felt)
    extras = records["values"][rows - 1]
    return ImuStream(
        site, source, time, None, felt, extras[:, :3], None if np.isnan(extras[:, 3]).all() else extras[:, 3:6]
    )
