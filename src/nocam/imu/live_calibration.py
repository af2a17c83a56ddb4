"""Calibration from the samples so far."""

from __future__ import annotations

import warnings

import numpy as np

from nocam.errors import NocamWarning
from nocam.imu.calibration import SEARCH_SECONDS, STILL_SECONDS, Stance, check_gravity, stance_in
from nocam.imu.facing import Facing
from nocam.imu.recording import ImuFrames
from nocam.imu.sites import SITES

_LOOK_SECONDS, _READ_SECONDS, _ROUNDING = 0.1, 0.5, 1e-3


class LiveCalibrator:
    """Waits for the wearer to stand still, then learns their facing as they move."""

    def __init__(self, pose: str) -> None:
        self._pose, self._facing = pose, Facing(pose)
        self._rows: list[ImuFrames] = []
        self._stance: Stance | None = None
        self._began: float | None = None
        self._warned: set[str] = set()

    def apply(self, row: ImuFrames) -> ImuFrames | None:
        """The calibrated row, or None while waiting."""
        if self._stance is None:
            self._wait(row)
        else:
            self._learn(row, self._stance)
        return self._calibration.apply(row) if self._stance else None

    def _wait(self, row: ImuFrames) -> None:
        time = row.time[0]
        if self._began is None:
            if not row.measured.any():
                return
            self._began, self._look_at = time, time + STILL_SECONDS
        self._rows.append(row)
        if time < self._look_at - _ROUNDING:
            return
        self._look_at = time + _LOOK_SECONDS
        self._rows = [kept for kept in self._rows if kept.time[0] >= time - STILL_SECONDS - _ROUNDING]
        stance = stance_in(ImuFrames.join(self._rows))
        if stance and stance.end - stance.start > STILL_SECONDS / 2:
            check_gravity(stance, "ImuTracker")
            self._stance, self._calibration = stance, stance.calibration(self._facing.angles(), self._pose)
        elif time > self._began + SEARCH_SECONDS + STILL_SECONDS:
            self._warn("Not calibrated yet: stand still for a second, or give calibrated=True for calibrated samples.")

    def _learn(self, row: ImuFrames, stance: Stance) -> None:
        if row.time[0] - self._rows[0].time[0] >= _READ_SECONDS:
            frames, self._rows = ImuFrames.join(self._rows), []
            if self._facing.wants(stance.heard) and self._facing.read(stance.turns().apply(frames)):
                self._calibration = stance.calibration(self._facing.angles(), self._pose)
            for site in np.flatnonzero(frames.measured.any(0) & ~stance.heard):
                self._warn(f"{SITES[site]} is not used, as it was silent during calibration. Start a new tracker.")
        self._rows.append(row)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, NocamWarning, stacklevel=5)
