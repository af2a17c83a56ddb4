"""Pickles and PyTorch files that hold plain arrays, read without running anything that they name."""

from __future__ import annotations

import pickle
import zipfile
import zlib
from collections import OrderedDict
from functools import cache
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from nocam.errors import NocamError
from nocam.formats.npz import MAX_BYTES

_DEEPEST = 8
_STORAGES = {
    "FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8", "IntStorage": "<i4",
    "BoolStorage": "?",
}  # fmt: skip
_ROLES = {
    ("numpy", "dtype"): "dtype",
    ("numpy", "ndarray"): "class",
    ("numpy.core.multiarray", "_reconstruct"): "array",
    ("numpy.core.multiarray", "scalar"): "scalar",
    ("numpy.core.numeric", "_frombuffer"): "buffer",
    ("_codecs", "encode"): "bytes",
    ("builtins", "bytes"): "bytes",
    ("builtins", "object"): "class",
    ("builtins", "set"): "class",
    ("copyreg", "_reconstructor"): "instance",
    ("torch._utils", "_rebuild_tensor_v2"): "tensor",
    # SMPL's own files
    ("chumpy.ch", "Ch"): "chumpy",
    ("scipy.sparse.csc", "csc_matrix"): "sparse",
}
_SPELLINGS = {"._c": ".c", "__builtin__": "builtins", "copy_reg": "copyreg"}
_DAMAGE = (
    pickle.UnpicklingError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, LookupError,
    AttributeError, MemoryError, OverflowError, NotImplementedError,
)  # fmt: skip


class _Call:
    """What the file asked for, as data. The file never gets hold of NumPy's or anyone's constructors."""

    role = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any) -> Self:
        call = super().__new__(cls)
        call.args = args
        return call

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file, encoding="latin1")
        self._path = path

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        plain = module
        for old, new in _SPELLINGS.items():
            plain = plain.replace(old, new)
        if (plain, name) not in _ROLES:
            raise NocamError(
                f"{self._path} holds a {module[:60]}.{name[:60]}, and loading that could run code. "
                "Save plain arrays, with numpy.savez."
            )
        return type("Call", (_Call,), {"role": _ROLES[plain, name]})


def load_plain(path: Path) -> Any:
    """Dictionaries, lists, text, numbers and NumPy arrays; tensors and sparse matrices come as arrays."""
    try:
        with path.open("rb") as file:
            if file.read(2) == b"PK":
                return _load_torch(path)
            if path.stat().st_size > MAX_BYTES:
                raise NocamError(f"{path} is over {MAX_BYTES >> 30} GB. Split it.")
            file.seek(0)
            loaded = _Unpickler(file, path).load()
        if isinstance(loaded, int):
            raise NocamError(f"{path} is in the format of PyTorch before 1.6. Load it and save it again.")
        return _Builder().build(loaded)
    except NocamError:
        raise
    except OSError as error:
        raise NocamError(f"{path}: {error.strerror or error}. Check the path.") from error
    except _DAMAGE as error:
        raise NocamError(f"{path} is not a whole pickle of plain arrays ({str(error)[:100]}).") from error


def _load_torch(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise NocamError(f"{path} unpacks to more than {MAX_BYTES >> 30} GB. Split it.")
        folder, read = archive.namelist()[0].partition("/")[0], cache(archive.read)

        class Tensors(_Unpickler):
            def persistent_load(self, key: Any) -> _Call:
                return _Call(key[1], read(f"{folder}/data/{key[2]}"))

        with archive.open(f"{folder}/data.pkl") as file:
            return _Builder().build(Tensors(file, path).load())


def _dtype(code: Any) -> np.dtype:
    if not isinstance(code, str) or (dtype := np.dtype(code)).kind not in "biufSU":
        raise ValueError("an array holds neither numbers nor text")
    return dtype


def _bytes(raw: Any) -> bytes:
    if not isinstance(raw, str | bytes | bytearray):
        raise ValueError("an array has no data")
    return raw.encode("latin1") if isinstance(raw, str) else bytes(raw)


class _Builder:
    def __init__(self) -> None:
        self._built: dict[int, Any] = {}

    def build(self, item: Any, depth: int = 0) -> Any:
        if not isinstance(item, dict | list | tuple | _Call):
            return item
        if depth > _DEEPEST:
            raise ValueError(f"it nests deeper than {_DEEPEST} levels")
        if id(item) not in self._built:
            if isinstance(item, _Call):
                self._built[id(item)] = self._array(item, depth + 1)
            elif isinstance(item, dict):
                self._built[id(item)] = {key: self.build(value, depth + 1) for key, value in item.items()}
            else:
                self._built[id(item)] = [self.build(value, depth + 1) for value in item]
        return self._built[id(item)]

    def _array(self, call: _Call, depth: int) -> Any:
        def flat(raw: Any, dtype: _Call) -> np.ndarray:
            return np.frombuffer(_bytes(self.build(raw, depth)), _dtype(dtype.state[1] + dtype.args[0]))

        match call.args[0].role if call.role == "instance" else call.role:
            case "bytes":
                return _bytes(call.args[0]) if call.args else b""
            case "scalar":
                return flat(call.args[1], call.args[0]).item()
            case "buffer":
                return flat(*call.args[:2]).reshape(call.args[2], order=call.args[3])
            case "array":
                *_, shape, dtype, fortran, raw = call.state
                if isinstance(raw, list):  # an array of objects
                    return self.build(raw, depth)
                return flat(raw, dtype).reshape(shape, order="F" if fortran else "C")
            case "tensor":
                storage, start, shape, strides = call.args[:4]
                dtype, raw = _dtype(storage.args[0]), _bytes(storage.args[1])
                if min(start, *strides, 0) < 0 or np.prod(shape, dtype=float) * dtype.itemsize > len(raw):
                    raise ValueError("a tensor is larger than its data")
                return np.ndarray(shape, dtype, raw, start * dtype.itemsize, [n * dtype.itemsize for n in strides])
            case "chumpy":
                return self.build(call.state["x"], depth)
            case "sparse":
                values, rows, starts = (self.build(call.state[name], depth) for name in ("data", "indices", "indptr"))
                if np.prod(shape := call.state["_shape"], dtype=float) > 1e7 or starts[-1] != len(rows):
                    raise ValueError("a sparse matrix is too large")
                dense = np.zeros(shape)
                dense[rows, np.searchsorted(starts, np.arange(len(rows)), "right") - 1] = values
                return dense
        return None
