"""Keeping the raw data as it arrives."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from nocam.errors import NocamError
from nocam.files import PathLike, create
from nocam.formats import journal

_WRITE_SECONDS = 0.25
_MOST_WAITING = 100_000  # frames: five minutes of a disk that doesn't answer


class Recorder:
    """A thread of its own writes to the disk, so that no pose waits for it."""

    def __init__(self, path: PathLike, settings: journal.Settings, say: Callable[[str], None]) -> None:
        if Path(path).suffix.lower() != journal.SUFFIX:
            raise NocamError(f"{path}: a live recording is a {journal.SUFFIX} file. For motion files, use --take.")
        self.path, self._file = create(path)
        self.failure: str | None = None
        self._say, self._encoder, self._waiting = say, journal.Encoder(), deque([journal.header(settings)])
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        say(f"Recording to {self.path}.")

    def add(self, events: Iterable[journal.Event]) -> None:
        if len(self._waiting) > _MOST_WAITING:
            self._fail("the disk is too slow")
        if not self.failure:
            self._waiting.append(b"".join(map(self._encoder.encode, events)))

    def close(self) -> None:
        self._stop.set()
        self._thread.join(10)

    def _fail(self, reason: str | None) -> None:
        if not self.failure:
            self.failure = f"{self.path}: recording stopped ({reason}). What came before is kept."
            self._say(self.failure)

    def _run(self) -> None:
        try:
            last = False
            while not last:
                last = self._stop.is_set()
                self._file.write(b"".join([self._waiting.popleft() for _ in range(len(self._waiting))]))
                self._file.flush()
                os.fsync(self._file.fileno())
                self._stop.wait(_WRITE_SECONDS)
        except OSError as error:
            self._fail(error.strerror)
        finally:
            with suppress(OSError):
                self._file.close()
