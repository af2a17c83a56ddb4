"""Poses as JSON lines, to a file, a named pipe or standard output."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nocam.body.motion import Pose
from nocam.files import create
from nocam.imu.sites import SITES
from nocam.live.mailbox import Worker

_WAITING = 64  # frames
_LAST_SECONDS = 2.0


@lru_cache
def _pattern(shape: tuple[int, ...]) -> str:
    return f"[{','.join([_pattern(shape[1:])] * shape[0])}]" if shape else "%.5f"


def pose_line(pose: Pose) -> bytes:
    fields = [f'"time":{pose.time:.6f}', f'"person":{pose.person}']
    for name in ("rotations", "positions", "contacts", "uncertainty", "keypoints"):
        if (array := getattr(pose, name)) is not None:
            fields.append(f'"{name}":{_pattern(array.shape) % tuple(array.ravel().tolist())}'.replace("nan", "null"))
    if pose.sensors is not None:
        fields.append(f'"sensors":{json.dumps([SITES[index] for index in np.flatnonzero(pose.sensors)])}')
    return f"{{{','.join(fields)}}}\n".encode()


class JsonLines:
    def __init__(self, target: str, patient: bool, say: Callable[[str], None], gone: Callable[[], None]) -> None:
        """`target` is a path, or "-". `gone` is called when nothing more can be written."""
        self._target, self._patient, self._say, self._gone = target, patient, say, gone
        self._file: BinaryIO | None = None
        self.failure: str | None = None
        if target != "-" and not Path(target).is_fifo():
            path, self._file = create(target)
            say(f"Writing poses to {path}.")
        self._worker = Worker[Sequence[Pose]](self._write, _WAITING, patient)

    @property
    def dropped(self) -> int:
        return self._worker.dropped

    def send(self, poses: Sequence[Pose], instant: float) -> None:
        self._worker.put(poses)

    def close(self) -> None:
        self._worker.finish(None if self._patient else _LAST_SECONDS)

    def _open(self) -> BinaryIO:
        """Not `sys.stdout`: a write that is stuck in it would keep Python from exiting. A pipe waits for its reader."""
        return os.fdopen(os.dup(sys.stdout.fileno()), "wb") if self._target == "-" else Path(self._target).open("wb")

    def _write(self, frames: Iterator[Sequence[Pose]]) -> None:
        try:
            with self._file or self._open() as file:
                for poses in frames:
                    file.write(b"".join(map(pose_line, poses)))
                    file.flush()
        except BrokenPipeError:
            self._say("The reader of the JSON lines has gone.")
            self._gone()
        except OSError as error:
            self.failure = f"{self._target}: poses cannot be written ({error.strerror})."
            self._say(self.failure)
            self._gone()
