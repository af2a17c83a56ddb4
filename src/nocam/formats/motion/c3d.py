"""C3D out: the joint centres as points, in millimetres with Z up."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.presence import presence
from nocam.body.timing import frame_rate
from nocam.files import atomic_write

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike

    Value = str | Sequence[str] | np.ndarray | np.generic

_BLOCK, _KEY, _INTEL = 512, 0x50, 84
_PARAMETER_BLOCKS = 3
_DATA_START = 2 + _PARAMETER_BLOCKS  # blocks count from 1, and the first is the header
_MOST_FRAMES = 0xFFFF
"""The most that the header can count. The parameters of Vicon and of C-Motion hold the true number."""
_FLOATS = -1.0
"""A negative scale says that points are stored as floats."""
_NO_POINT = (0, 0, 0, -1)


def write_c3d(motion: Motion, path: PathLike) -> None:
    """Where nobody is present, the points are marked invalid. The others have the residual of a computed point, 0."""
    names, rate, counted = motion.skeleton.joint_names, frame_rate(motion), min(len(motion), _MOST_FRAMES)
    groups: dict[str, dict[str, Value]] = {
        "POINT": {
            "USED": np.uint16(len(names)),
            "FRAMES": np.uint16(counted),
            "LONG_FRAMES": np.float32(len(motion)),
            "DATA_START": np.uint16(_DATA_START),
            "SCALE": np.float32(_FLOATS),
            "RATE": np.float32(rate),
            "UNITS": "mm",
            "X_SCREEN": "+X",
            "Y_SCREEN": "+Z",
            "LABELS": names,
            "DESCRIPTIONS": ["joint"] * len(names),
        },
        "ANALOG": {"USED": np.uint16(0), "RATE": np.float32(0), "GEN_SCALE": np.float32(1)},
        "FORCE_PLATFORM": {"USED": np.uint16(0)},
        "TRIAL": {
            "ACTUAL_START_FIELD": np.array([1, 0], np.uint16),
            "ACTUAL_END_FIELD": np.array(divmod(len(motion), 1 << 16)[::-1], np.uint16),
        },
        "MANUFACTURER": {"SOFTWARE": "nocam"},
    }
    header = struct.pack("<BBHHHHHfHHf", 2, _KEY, len(names), 0, 1, counted, 0, _FLOATS, _DATA_START, 0, rate)
    parameters = bytes([1, _KEY, _PARAMETER_BLOCKS, _INTEL])
    for number, (group, values) in enumerate(groups.items(), 1):
        parameters += _record(group, -number, b"")
        parameters += b"".join(_record(name, number, _typed(value)) for name, value in values.items())

    points = np.zeros((len(motion), len(names), 4), "<f4")
    points[..., :3] = np.roll(motion.positions, 1, axis=-1) * 1000  # X forward, Y left, Z up
    points[~presence(motion)] = _NO_POINT
    with atomic_write(path) as file:
        file.write(header.ljust(_BLOCK, b"\0") + parameters.ljust(_PARAMETER_BLOCKS * _BLOCK, b"\0"))
        file.write(points.data)
        file.write(bytes(-points.nbytes % _BLOCK))


def _record(name: str, group: int, body: bytes) -> bytes:
    """A group (its number negated) or a parameter, with the distance to the next one and an empty description."""
    return struct.pack(f"<bb{len(name)}sH", len(name), group, name.encode(), len(body) + 3) + body + b"\0"


def _typed(value: Value) -> bytes:
    """The size of an element (-1 for text), the dimensions with the fastest first, and the elements."""
    if isinstance(value, np.ndarray | np.generic):
        size, shape, data = value.itemsize, value.shape, value.astype(value.dtype.newbyteorder("<")).tobytes()
    else:
        text = np.array(value, bytes)
        size, shape, data = -1, (text.itemsize, *text.shape), text.tobytes().replace(b"\0", b" ")
    return struct.pack(f"<bB{len(shape)}B", size, len(shape), *shape) + data
