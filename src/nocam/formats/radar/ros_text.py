"""`rostopic echo` dumps of TI's ROS driver: a block of fields for each point."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Iterable
from itertools import chain

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.clock import from_arrivals
from nocam.formats.radar.radar_columns import from_decibels, whole_frames
from nocam.formats.table import LARGEST
from nocam.formats.text import open_text
from nocam.radar.recording import RadarRecording

MOST_GIGABYTES = 4
_FIELDS = ("seq", "secs", "nsecs", "point_id", "x", "y", "z", "velocity", "intensity")
_PLACES = {name: place for place, name in enumerate(_FIELDS)} | {"sec": 1, "nanosec": 2}  # ROS 2's names


def recognises(head: bytes) -> bool:
    return re.search(rb"point_id: *\d+\s+x: *\S+\s+y:", head) is not None


def read_ros_text(path: PathLike, rate: float | None = None) -> RadarRecording:
    """`rate` is used only if the stamps are absent or constant."""
    with open_text(path, MOST_GIGABYTES) as file:
        blocks = _blocks(file)
    blocks[np.abs(blocks) > LARGEST] = np.nan
    known = np.isfinite(blocks)
    if not known[:, _PLACES["point_id"]].any():
        raise NocamError(f"{path} has no point_id lines. Expected the output of `rostopic echo` for radar_scan.")
    # A field that the driver never sends is not damage.
    needed = known.any(0) | np.isin(_FIELDS, ["x", "y", "z"])
    intact = np.asarray(known[:, needed].all(1))
    sequence, seconds, nanoseconds, point_id, forward, left, up, velocity, decibels = blocks.T
    firsts, whole = _frames(point_id, sequence, intact)
    rows = np.stack([-left, forward, up, velocity, from_decibels(decibels)], axis=1)
    points, starts, notes = whole_frames(str(path), rows, firsts, whole)
    if lost := int(np.nansum(np.maximum(np.diff(sequence[intact]) - np.diff(np.flatnonzero(intact)), 0))):
        notes += (f"{path}: ROS dropped {lost} point(s), going by seq.",)
    time, timing = from_arrivals(str(path), (seconds + nanoseconds * 1e-9)[firsts[whole]], rate)
    return RadarRecording(str(path), time, points, starts, notes=notes + timing)


def _blocks(lines: Iterable[str]) -> np.ndarray:
    """A row of `_FIELDS` for each block, NaN where one is missing or unreadable."""
    rows, block = array("d"), dict[int, float]()
    for line in chain(lines, ["---"]):
        name, _, text = line.strip().partition(":")
        place = _PLACES.get(name)
        if block and (name == "---" or place in block):
            rows.extend([block.get(field, math.nan) for field in range(len(_FIELDS))])
            block = {}
        if place is not None:
            try:
                block[place] = float(text) if line.endswith("\n") else math.nan
            except ValueError:
                block[place] = math.nan
    return np.array(rows).reshape(-1, len(_FIELDS))


def _frames(point_id: np.ndarray, sequence: np.ndarray, intact: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's first block, and whether the frame is whole.

    The driver filters points, so ids may skip; a frame starts where they fall, or after dropped messages.
    """
    numbered = np.flatnonzero(np.isfinite(point_id))
    rise = np.diff(point_id[numbered], prepend=np.inf)
    after_loss = np.diff(sequence[numbered], prepend=np.nan) > np.diff(numbered, prepend=0)
    opens = (rise <= 0) | after_loss
    firsts = numbered[opens]
    whole = np.logical_and.reduceat(intact, firsts)
    after_damage = after_loss | (np.diff(numbered, prepend=-np.inf) > 1)
    joined_late = after_damage[opens] & (point_id[firsts] > 0)
    whole &= ~joined_late
    whole[:-1] &= ~(joined_late & (rise[opens] > 0))[1:]
    return firsts, whole
