"""From the columns of any IMU file to a stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.rotations import dot
from nocam.imu.recording import ImuStream

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.formats.table import Table

SLOWEST_HZ = 5.0
"""A time column slower than this counts frames or milliseconds."""
_LENGTH_TOLERANCE = 0.1


def off_unit(wxyz: Float[np.ndarray, "row 4"]) -> bool:
    """Whether some quaternion is further from length 1 than rounding explains."""
    return bool((np.abs(np.linalg.norm(wxyz.clip(-2, 2), axis=1) - 1) > _LENGTH_TOLERANCE).any())


def quaternions(table: Table, names: Sequence[str], zero_is_lost: bool = False) -> Float[np.ndarray, "row 4"] | None:
    """Four columns as unit quaternions; one that rounding cannot explain is an error."""
    if (wxyz := table.group(names)) is None:
        return None
    length = np.sqrt(dot(wxyz, wxyz))
    if zero_is_lost:
        length[length == 0] = np.nan
    table.refuse(
        np.abs(length[:, 0] - 1) > _LENGTH_TOLERANCE,
        lambda row: (
            f"the quaternion {names[0]} to {names[-1]} "
            f"{f'has length {length[row, 0]:.4g}' if length[row, 0] else 'is zero'}. "
            "Expected length 1; leave the cells of a lost sample empty."
        ),
    )
    return None if np.isnan(length).all() else wxyz / length


def stream(
    name: str,
    source: str,
    time: np.ndarray,
    wxyz: np.ndarray | None,
    acceleration: np.ndarray | None,
    gyroscope: np.ndarray | None,
    magnetometer: np.ndarray | None,
) -> ImuStream | None:
    """The rows that hold an orientation or a rate of turn; None if no orientation can be had from these parts."""
    if wxyz is None and (gyroscope is None or acceleration is None):
        return None
    rows = np.any([~np.isnan(part[:, 0]) for part in (wxyz, gyroscope) if part is not None], axis=0)
    parts = (wxyz, acceleration, gyroscope, magnetometer)
    turn, felt, spin, field = [
        None if part is None else part.astype(np.float32).compress(rows, axis=0) for part in parts
    ]
    return ImuStream(name, source, time[rows], turn, felt, spin, field)
