"""MATLAB files as the qmt toolbox lays them out: `t`, and for each sensor a struct of `acc`, `gyr`, `quat`, `mag`."""

from __future__ import annotations

import io
import struct
import zlib
from typing import Any

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.archive import MOST_RATIO, most_unpacked, open_bytes
from nocam.formats.clock import from_stamps
from nocam.formats.imu.imu_columns import SLOWEST_HZ, off_unit, stream
from nocam.formats.table import LARGEST
from nocam.imu.recording import ImuRecording, ImuStream

MOST_GIGABYTES = 2
_HEADER_BYTES, _COMPRESSED = 128, 15
_FIELDS = {"quat": 4, "acc": 3, "gyr": 3, "mag": 3}
_EXPECTED = "t in seconds, and a struct for each sensor with quat (w x y z), or acc (m/s²) and gyr (rad/s)"


def recognises(head: bytes) -> bool:
    return head.startswith(b"MATLAB 5.0 MAT-file")


def read_matlab(path: PathLike, rate: float | None = None) -> ImuRecording:
    variables = _load(path)
    sensors = {name: one for name, one in variables.items() if isinstance(one, dict) and one.keys() & _FIELDS}
    found = [_stream(path, name, one, one.get("t", variables.get("t")), rate) for name, one in sensors.items()]
    if not found:
        names = ", ".join(name for name in variables if not name.startswith("__"))
        raise NocamError(f"{path} holds no sensor, only: {names[:200]}. Expected {_EXPECTED}.")
    notes = dict.fromkeys(note for _, notes in found for note in notes)
    return ImuRecording(tuple(one for one, _ in found), notes=tuple(notes))


def _load(path: PathLike) -> dict[str, Any]:
    from scipy.io import loadmat

    with open_bytes(path, MOST_GIGABYTES) as file:
        content = file.read()
    try:
        _check_size(memoryview(content), path)
        return loadmat(io.BytesIO(content), simplify_cells=True)
    except NocamError:
        raise
    except Exception as error:  # SciPy answers damage with errors of every kind
        raise NocamError(f"{path} is a damaged MATLAB file ({error}). Save it again with -v7.") from error


def _check_size(content: memoryview, path: PathLike) -> None:
    """SciPy would unpack a variable whatever its size."""
    order, at, total = "<" if content[126:128] == b"IM" else ">", _HEADER_BYTES, 0
    while at + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        body, at = content[at + 8 : at + 8 + size], at + 8 + size
        unpacker, piece = zlib.decompressobj(), 1 << 12
        for start in range(0, len(body) if kind == _COMPRESSED else 0, piece):
            total += len(unpacker.decompress(body[start : start + piece]))
            if total > most_unpacked(len(content), MOST_GIGABYTES):
                raise NocamError(
                    f"{path} would unpack to over {MOST_GIGABYTES} GB, or {MOST_RATIO} times its size. "
                    "Save the sensors alone, or a shorter recording."
                )


def _stream(
    path: PathLike, name: str, sensor: dict[str, Any], stamps: Any, rate: float | None
) -> tuple[ImuStream, tuple[str, ...]]:
    def numbers(value: Any, label: str, *shape: int) -> np.ndarray:
        array = np.asarray(value)
        if array.dtype.kind not in "iuf" or array.shape != shape or (np.abs(array) > LARGEST).any():
            raise NocamError(f"{path}: {label} is not {' × '.join(map(str, shape))} numbers. Expected {_EXPECTED}.")
        return array.astype(float)

    count = max(np.size(sensor[key]) // width for key, width in _FIELDS.items() if key in sensor)
    wxyz, *others = (
        numbers(sensor[key], f"{name}.{key}", count, width) if key in sensor else None for key, width in _FIELDS.items()
    )
    if stamps is not None and not (np.diff(stamps := numbers(stamps, "t", count)) >= 0).all():
        raise NocamError(f"{path}: t runs backwards, or has gaps of NaN. Sort the samples by time.")
    time, notes = from_stamps(str(path), stamps, np.arange(count), rate, SLOWEST_HZ)
    if wxyz is not None and off_unit(wxyz):
        raise NocamError(f"{path}: {name}.quat is not of length 1 throughout. Make a lost sample NaN.")
    found = stream(name, str(path), time, None if wxyz is None else rot.normalise(wxyz), *others)
    if found is None or not len(found.time):
        raise NocamError(f"{path}: {name} has no orientation. Expected {_EXPECTED}.")
    return found, notes
