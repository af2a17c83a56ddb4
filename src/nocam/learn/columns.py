"""Arrays that grow clip by clip on disk, and are then read through the page cache."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack
from typing import IO

import numpy as np

from nocam.errors import NocamError


class Columns:
    """The files have no name, so they go when their arrays do, however the process ends."""

    def __init__(self) -> None:
        self.rows = 0
        self._columns: dict[str, tuple[IO[bytes], np.ndarray]] = {}
        self._files = ExitStack()

    def append(self, **arrays: np.ndarray) -> None:
        """The same names, types and row shapes every time."""
        try:
            for name, array in arrays.items():
                if name not in self._columns:
                    self._columns[name] = self._files.enter_context(tempfile.TemporaryFile()), array[:0].copy()  # noqa: SIM115
                file, like = self._columns[name]
                file.write(np.ascontiguousarray(array, like.dtype).tobytes())
                file.flush()
        except OSError as error:
            raise NocamError(
                f"The prepared data cannot be written to {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with more room."
            ) from error
        self.rows += len(array)

    def finish(self) -> dict[str, np.ndarray]:
        with self._files:
            return {
                name: np.asarray(np.memmap(file, like.dtype, "r+", shape=(self.rows, *like.shape[1:])))
                for name, (file, like) in self._columns.items()
            }
