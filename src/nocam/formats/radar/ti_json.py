"""The JSON recordings of TI's Industrial Visualizer."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.clock import from_arrivals, from_counter, unused_rate
from nocam.formats.radar.radar_columns import from_decibels, whole_frames
from nocam.formats.radar.ti_config import TiConfig, parse_config
from nocam.formats.radar.ti_config import recognises as is_config
from nocam.formats.table import LARGEST
from nocam.formats.text import open_text
from nocam.radar.recording import RadarRecording

MOST_GIGABYTES = 1
# Frames are found and decoded one by one, so that damage costs only the frames that it touches.
_FRAME_START = re.compile(r'\{\s*"(?:frameData|timestamp)"\s*:')
_DECODER = json.JSONDecoder()


class _Frame(NamedTuple):
    number: float
    stamp: float
    cloud: np.ndarray
    """x, y, z, Doppler, SNR, noise."""


def recognises(head: bytes) -> bool:
    return re.search(rb'"frameData"\s*:\s*\{|"cfg"\s*:\s*\[\s*"', head) is not None


def read_ti_json(path: PathLike, rate: float | None = None) -> RadarRecording:
    """The visualizer applies the configuration's `sensorPosition` before it saves the points."""
    with open_text(path, MOST_GIGABYTES) as file:
        text = file.read()
    bounds = [*(match.start() for match in _FRAME_START.finditer(text)), len(text)]
    found = [_frame(text[start:end]) for start, end in pairwise(bounds)]
    if not found:
        raise NocamError(f"{path} has no frameData. Expected a replay file saved by TI's Industrial Visualizer.")
    clouds = [np.empty((0, 6)) if frame is None else frame.cloud for frame in found]
    rows, firsts = np.concatenate(clouds), np.cumsum([0, *map(len, clouds[:-1])])
    # Firmware that reports noise gives it and the SNR in dB; people tracking gives a linear SNR alone.
    if rows[:, 5].any():
        rows[:, 4] = from_decibels(rows[:, 4])
    elif not rows[:, 4].any():
        rows[:, 4] = np.nan
    whole = np.array([frame is not None for frame in found])
    points, starts, notes = whole_frames(str(path), rows[:, :5], firsts, whole)
    config = _config(text, str(path))
    numbers, stamps = np.array([frame[:2] for frame in found if frame is not None]).T
    time, timing = _time(str(path), numbers, stamps, config.frame_period, rate)
    # Without a height, any tilt is in the points already and must not be applied again.
    mounting = config.mounting if config.mounting and config.mounting.height else None
    if mounting is None:
        notes += (f"{path}: its cfg gives no sensorPosition height, so the points are relative to the radar.",)
    return RadarRecording(str(path), time, points, starts, mounting, mounting is not None, notes + timing)


def _frame(text: str) -> _Frame | None:
    with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        entry, _ = _DECODER.raw_decode(text)
        data = entry["frameData"]
        given = np.array(data.get("pointCloud") or np.empty((0, 6)), float)
        if data and not data.get("error") and given.ndim == 2 and given.shape[1] >= 4 and (abs(given) < LARGEST).all():
            cloud = np.zeros((len(given), 6))
            cloud[:, : given.shape[1]] = given[:, :6]
            return _Frame(float(data.get("frameNum", "nan")), float(entry.get("timestamp", "nan")) / 1000, cloud)
    return None


def _config(text: str, source: str) -> TiConfig:
    if (match := re.search(r'"cfg"\s*:\s*(?=\[)', text)) is None:
        return TiConfig(source)
    try:
        lines = [str(line) for line in _DECODER.raw_decode(text, match.end())[0]]
    except json.JSONDecodeError as error:
        raise NocamError(
            f"{source}, line {error.lineno}: the cfg list is damaged ({error.msg}). "
            "Copy it from another file of the same recording."
        ) from error
    return parse_config(lines, f"{source}, cfg") if is_config("\n".join(lines).encode()) else TiConfig(source)


def _time(
    source: str, numbers: np.ndarray, stamps: np.ndarray, period: float | None, rate: float | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The radar's own frame count is steadier than the computer's stamps, if its period agrees with them."""
    stamped = bool(np.isfinite(stamps).all() and np.ptp(stamps) > 0)
    if not stamped and not period and rate is not None and 0 < rate < np.inf:
        period = 1 / rate
    if period and np.isfinite(numbers).all():
        steps = np.diff(stamps)[np.diff(numbers) == 1]
        if not stamped or len(steps) < 10 or abs(steps.mean() / period - 1) < 0.2:
            time, notes = from_counter(source, numbers, period)
            return time + np.nan_to_num(stamps[0]), notes + unused_rate(source, rate, 1 / period)
    return from_arrivals(source, stamps, rate)
