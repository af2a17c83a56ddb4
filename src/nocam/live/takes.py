"""Numbered motion files of what happened between two key presses."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion, Pose
from nocam.body.timing import check_fps
from nocam.errors import NocamError
from nocam.files import PathLike, create
from nocam.formats.motion.mot import is_mot
from nocam.formats.motions import writer_for

MAX_TAKE_FRAMES = 216_000
"""An hour at 60 Hz. A longer take goes on in the next file."""
_GAP_SECONDS, _ROUNDING = 0.25, 1e-6


class _Take:
    """One person's poses at any times, kept as frames at even ones."""

    def __init__(self, path: Path, first: Pose, fps: float) -> None:
        self.path, self.frames, self._fps, self._start, self._last = path, 0, fps, first.time, first
        self.person = first.person
        self._shapes = {
            name: (value.dtype, value.shape)
            for name in ("contacts", "uncertainty", "keypoints", "sensors")
            if (value := getattr(first, name)) is not None
        }
        self._copied = tuple(self._shapes)
        self._shapes |= {"rotations": ("f4", first.rotations.shape), "root": ("f4", (3,)), "present": ("?", ())}
        self._bytes = {name: bytearray() for name in self._shapes}

    def add(self, pose: Pose) -> None:
        last, span = self._last, pose.time - self._last.time
        while (time := self._start + self.frames / self._fps) <= pose.time + _ROUNDING and not self.full:
            share = min((time - last.time) / span, 1) if span > 0 else 1.0
            frame = {name: getattr(pose, name) for name in self._copied}
            frame["rotations"] = rot.blend(last.rotations, pose.rotations, np.array(share, np.float32))
            frame["root"] = last.positions[0] + (pose.positions[0] - last.positions[0]) * share
            frame["present"] = span < _GAP_SECONDS
            for name, value in frame.items():
                self._bytes[name] += np.asarray(value, self._shapes[name][0]).tobytes()
            self.frames += 1
        self._last = pose

    @property
    def full(self) -> bool:
        return self.frames >= MAX_TAKE_FRAMES

    def motion(self) -> Motion:
        arrays: dict[str, Any] = {
            name: np.frombuffer(self._bytes[name], dtype).reshape(-1, *shape)
            for name, (dtype, shape) in self._shapes.items()
        }
        arrays["rotations"] = rot.continuous(arrays["rotations"])
        return Motion.from_rotations(self._last.skeleton, self._start + np.arange(self.frames) / self._fps, **arrays)


class Takes:
    def __init__(self, path: PathLike, fps: float, bone_names: str, say: Callable[[str], None]) -> None:
        check_fps(fps)
        if is_mot(path):
            raise NocamError(f"{path}: takes cannot be .mot files. Take .npz, then use nocam convert with --osim.")
        self._write, self._path, self._fps, self._say = writer_for(path, bone_names), path, fps, say
        self.rolling = False
        """Set it from any thread. The take begins with the next pose."""
        self.saved: list[Path] = []
        self.failure: str | None = None
        self._take: _Take | None = None
        self._savers: list[threading.Thread] = []

    @property
    def current(self) -> str | None:
        take = self._take
        return f"{take.path.name}, {take.frames / self._fps:.0f} s" if take else None

    def follow(self, poses: Sequence[Pose]) -> None:
        """Call it at every frame, with or without a pose."""
        if self._take and (self._take.full or not self.rolling):
            self._cut(self._take)
        if poses and self.rolling and (take := self._take or self._begin(poses[0])):
            for pose in poses:
                if pose.person == take.person:
                    take.add(pose)

    def close(self) -> None:
        if self._take:
            self._cut(self._take)
        for saver in self._savers:
            saver.join()

    def _begin(self, pose: Pose) -> _Take | None:
        try:
            path, file = create(self._path, numbered=True)
        except NocamError as error:
            self.rolling = False
            self._fail(error)
            return None
        file.close()  # the name is now ours
        self._take = _Take(path, pose, self._fps)
        self._say(f"Taking {path}.")
        return self._take

    def _cut(self, take: _Take) -> None:
        self._take, saver = None, threading.Thread(target=self._save, args=(take,))
        self._savers = [*filter(threading.Thread.is_alive, self._savers), saver]
        saver.start()

    def _save(self, take: _Take) -> None:
        try:
            self._write(take.motion(), take.path)
        except NocamError as error:
            take.path.unlink(missing_ok=True)
            return self._fail(error)
        self.saved.append(take.path)
        self._say(f"Wrote {take.path}: {take.frames} frames at {self._fps:g} Hz.")

    def _fail(self, error: NocamError) -> None:
        self.failure = str(error)
        self._say(self.failure)
