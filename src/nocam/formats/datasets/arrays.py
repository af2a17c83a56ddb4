"""Named arrays from the files that research code writes: .npz, pickles and PyTorch files."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nocam.errors import NocamError
from nocam.formats.datasets.plain_pickle import load_plain
from nocam.formats.npz import MAX_BYTES, load_arrays

PICKLES = (".pkl", ".pickle", ".pt", ".pth")


def array_names(path: Path) -> set[str]:
    """What an .npz file holds, without reading it."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) <= MAX_BYTES:
            return {name.removesuffix(".npy") for name in archive.namelist()}
    return set(load_arrays(path))  # which says what is wrong


def load_named(path: Path, names: Collection[str]) -> dict[str, Any]:
    """Those of `names` that the file has. The rest of an .npz stays unread: AMASS keeps pickled objects there."""
    if path.suffix.lower() in PICKLES:
        loaded = load_plain(path)
        return {name: loaded[name] for name in names if name in loaded} if isinstance(loaded, dict) else {}
    found = array_names(path).intersection(names)
    with suppress(OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error), np.load(path) as arrays:
        return {name: arrays[name] for name in found}
    return load_arrays(path)  # which says what is wrong


def checked(
    arrays: Mapping[str, Any], name: str, source: object, *shapes: tuple[int, ...], gaps: bool = False
) -> np.ndarray:
    """An array of numbers in one of these shapes, in which -1 is any length above 0. `gaps` admits NaN."""
    if name not in arrays:
        raise NocamError(f"{source} lacks {name}. See docs/motion-data.md for the layouts.")
    array = np.asarray(arrays[name]) if isinstance(arrays[name], np.ndarray | int | float) else np.array("")
    if array.dtype.kind not in "biuf":
        raise NocamError(f"{source}: {name} is not an array of numbers.")
    if not array.size or not any(
        array.ndim == len(shape) and all(want in (-1, size) for size, want in zip(array.shape, shape, strict=True))
        for shape in shapes
    ):
        expected = " or ".join(str(shape).replace("-1", "N") for shape in shapes)
        raise NocamError(f"{source}: {name} has the shape {array.shape}. Expected {expected}.")
    if array.dtype.kind == "f" and (bad := np.abs(array) >= 1e9 if gaps else ~(np.abs(array) < 1e9)).any():
        raise NocamError(f"{source}: {name} is not a usable number in row {np.argwhere(np.atleast_1d(bad))[0, 0]}.")
    return array
