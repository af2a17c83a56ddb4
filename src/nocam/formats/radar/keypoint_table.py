"""The keypoint table: `time`, then `<name>_x _y _z` in metres for each of the 17 keypoints."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoints import KEYPOINT_NAMES
from nocam.errors import NocamError, NocamWarning
from nocam.files import PathLike
from nocam.formats.clock import table_time
from nocam.formats.radar.radar_columns import SLOWEST_HZ
from nocam.formats.table import METRES, find_header, read_table

if TYPE_CHECKING:
    from jaxtyping import Float

_COLUMNS = {name: [f"{name}_{axis}" for axis in "xyz"] for name in KEYPOINT_NAMES}
_WANTED = {"time"}.union(*_COLUMNS.values())
_LARGEST_BODY = 10.0
"""Metres across; more shows another unit."""


def _is_header(names: Sequence[str]) -> bool:
    # Kinect files also have a neck and a head.
    return len(_WANTED & set(names) - {"time"}) >= 3 and "spinebase_x" not in names


def recognises(head: bytes) -> bool:
    return find_header(head, _is_header) is not None


def read_keypoint_table(
    path: PathLike, rate: float | None = None
) -> tuple[Float[np.ndarray, " time"], Float[np.ndarray, "time 17 3"]]:
    """Times, and keypoints that are NaN where missing. What was skipped or assumed comes as a `NocamWarning`."""
    table = read_table(path, _is_header, _WANTED.__contains__, "time, pelvis_x, pelvis_y, pelvis_z, ...")
    table, time, notes = table_time(table, rate, SLOWEST_HZ)
    keypoints = np.full((len(table), len(KEYPOINT_NAMES), 3), np.nan, np.float32)
    for index, names in enumerate(_COLUMNS.values()):
        keypoints[:, index] = table.group(names, METRES)
    sizes = (np.fmax.reduce(keypoints, axis=1) - np.fmin.reduce(keypoints, axis=1)).max(1)
    if np.isnan(sizes).all():
        raise NocamError(f"{path}: the cells of every keypoint are empty. Export the labels again.")
    if (size := np.nanmedian(sizes)) > _LARGEST_BODY:
        raise NocamError(
            f"{path}: the body is {size:.0f} across, so the keypoints are not in metres. "
            'Convert them, or state the unit in each column\'s name, as in "pelvis_x (mm)".'
        )
    if absent := [name for name, names in _COLUMNS.items() if names[0] not in table.names]:
        notes += (f"{path}: has no columns for {', '.join(absent)}.", *table.ignored())
    for note in notes:
        warnings.warn(note, NocamWarning, stacklevel=2)
    return time, keypoints
