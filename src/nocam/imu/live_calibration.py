"""Calibration from the samples so far."""

from __future__ import annotations

import warnings
from itertools import chain, repeat

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamWarning
from nocam.imu.calibration import FIRST_WINDOWS, WINDOW, Calibration, Calibrator, since
from nocam.imu.gravity import check_gravity
from nocam.imu.quality import Quality
from nocam.imu.recording import ImuFrames
from nocam.imu.sites import SITES
from nocam.imu.stance import SEARCH_SECONDS, STILL_SECONDS, Stance, stance_in
from nocam.imu.ticks import LONGEST_GAP, Ticker
from nocam.runtime.model import load_model
from nocam.runtime.threads import one_thread

_LOOK_SECONDS, _READ_SECONDS, _EASE_SECONDS, _ROUNDING = 0.1, 0.5, 0.4, 1e-3


def load_networks() -> None:
    """Ahead of time, and not in the middle of a frame."""
    for kind in ("imu-facing", "imu-mounting"):
        load_model(None, kind)


class _Watch:
    """Looks out for a stance, a row at a time."""

    def __init__(self, time: float) -> None:
        self.began, self._look_at = time, time + STILL_SECONDS
        self._rows: list[ImuFrames] = []

    def stance(self, row: ImuFrames) -> Stance | None:
        time = row.time[0]
        self._rows.append(row)
        if time < self._look_at - _ROUNDING:
            return None
        self._look_at = time + _LOOK_SECONDS
        self._rows = [kept for kept in self._rows if kept.time[0] >= time - STILL_SECONDS - _ROUNDING]
        stance = stance_in(ImuFrames.join(self._rows))
        if stance is None or stance.end - stance.start <= STILL_SECONDS / 2:
            return None
        check_gravity(stance, "ImuTracker")
        return stance


class LiveCalibrator:
    """Waits for the wearer to stand still, then learns how the sensors sit as they move."""

    def __init__(self, pose: str) -> None:
        self._pose, self._warned = pose, set[str]()
        load_networks()
        self._watch: _Watch | None = None
        self._calibrator: Calibrator | None = None
        self._rows: list[ImuFrames] = []
        self._ticks: list[ImuFrames] = []
        self._sizes = chain(FIRST_WINDOWS, repeat(WINDOW))
        self._size, self._read_at, self._eased_at = next(self._sizes), -np.inf, -np.inf

    @property
    def quality(self) -> Quality | None:
        return self._calibrator.quality() if self._calibrator else None

    @property
    def bend(self) -> float:
        return self._calibrator.straps.bend if self._calibrator else 0.0

    def apply(self, row: ImuFrames) -> ImuFrames | None:
        """The calibrated row, or None while waiting."""
        time = row.time[0]
        if self._calibrator is None:
            self._wait(row)
        else:
            self._learn(row, self._calibrator)
        if self._calibrator is None:
            return None
        if self._time < self._eased_at:  # a new result comes in gradually, so that the pose doesn't jump
            share = np.array(min((time - self._time) / (self._eased_at - self._time), 1), np.float32)
            pairs = zip(vars(self._now).values(), vars(self._goal).values(), strict=True)
            self._now: Calibration = Calibration(*(rot.blend(now, goal, share) for now, goal in pairs))
        self._time: float = time
        return self._now.apply(row)

    def _wait(self, row: ImuFrames) -> None:
        if self._watch is None and not row.measured.any():
            return
        self._watch = self._watch or _Watch(row.time[0])
        if stance := self._watch.stance(row):
            self._calibrator, self._watch, self._time = Calibrator(stance, self._pose), None, row.time[0]
            self._now = self._goal = self._calibrator.calibration()
        elif row.time[0] > self._watch.began + SEARCH_SECONDS + STILL_SECONDS:
            self._warn("Not calibrated yet: stand still for a second, or give calibrated=True for calibrated samples.")

    def _learn(self, row: ImuFrames, calibrator: Calibrator) -> None:
        if self._rows and row.time[0] - self._rows[0].time[0] >= _READ_SECONDS:
            frames, self._rows = ImuFrames.join(self._rows), []
            if self._read(frames, calibrator):
                self._goal, self._eased_at = calibrator.calibration(), row.time[0] + _EASE_SECONDS
            if not len(new := np.flatnonzero(frames.measured.any(0) & ~calibrator.stance.heard)):
                self._watch = None
            elif self._watch is None:
                self._watch = _Watch(row.time[0])
                self._warn(f"{SITES[new[0]]} was silent during calibration. Stand still as then, and it will be used.")
        self._rows.append(row)
        if self._watch and (stance := self._watch.stance(row)) and calibrator.join(stance):
            self._now = self._goal = calibrator.calibration()
            self._watch = None

    @one_thread()
    def _read(self, frames: ImuFrames, calibrator: Calibrator) -> bool:
        """True if the calibration has changed."""
        turns = since(calibrator.stance).apply(frames)
        if frames.time[0] - self._read_at > LONGEST_GAP:
            self._ticker, self._ticks = Ticker(turns), []
            calibrator.facing.pause()
        self._read_at = frames.time[-1]
        if (ticks := self._ticker.advance(turns).ticks) is None:
            return False
        if changed := calibrator.facing.wants(calibrator.stance.heard) and calibrator.facing.read(ticks):
            calibrator.settle()
        self._ticks.append(ticks)
        if sum(len(part.time) for part in self._ticks) < self._size:
            return changed
        calibrator.read(ImuFrames.join(self._ticks))
        self._ticks, self._size = [], next(self._sizes)
        return True

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, NocamWarning, stacklevel=5)
