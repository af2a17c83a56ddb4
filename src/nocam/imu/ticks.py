"""From samples at any rate to the model's 20 Hz ticks, without looking ahead."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.imu.recording import TICK, ImuFrames

if TYPE_CHECKING:
    from jaxtyping import Float, Int

HOLD = 0.035
"""Seconds for which a sample stands in for the lost ones after it."""
LONGEST_BRIDGE = 0.25
"""Ticks between rows further apart than this, in seconds, see no sensor."""
LONGEST_GAP = 5.0
"""After this many seconds without a row, start a new `Ticker` and not count the ticks in between."""
_EARLY = 0.02  # a row this share of a tick before it counts as on it, since time stamps are rounded
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Ticked:
    rows: ImuFrames
    """The rows given, with short losses filled."""
    ticks: ImuFrames | None
    """The ticks that these rows completed. Acceleration is the mean over the tick before."""
    latest: Int[np.ndarray, " row"]
    """For each row, how many of `ticks` lie at or before it."""
    phase: Float[np.ndarray, " row"]
    """For each row, the share of a tick that has passed since the last one."""
    elapsed: Float[np.ndarray, " row"]
    """For each row, seconds since the row before."""


class Ticker:
    """Gives the same ticks whether rows come one at a time or all at once. The first tick is at the first row.

    It keeps the newest rows that it is given, so don't alter them.
    """

    def __init__(self, first: ImuFrames) -> None:
        self._start, self._done = float(first.time[0]), 0
        # The rows from the one before the last tick on. The one before the first row is a copy of it.
        self._rows = [replace(first.cut(slice(1)), time=first.time[:1] - TICK)]
        self._lost = np.isnan(first.wxyz[:1, :, 0])
        self._ages: np.ndarray | float = 0.0  # of the last row's samples

    def advance(self, frames: ImuFrames) -> Ticked:
        last = self._rows[-1]
        elapsed = frames.time - np.concatenate([last.time[-1:], frames.time[:-1]])
        if np.count_nonzero(np.isnan(frames.wxyz[:, :, 0]) != self._lost):
            frames = self._held(last.cut(slice(-1, None)), frames)
        else:
            self._ages = 0.0
        self._rows.append(frames)
        position, done = (frames.time - self._start) / TICK, self._done
        newest = (position + _EARLY).astype(int)
        self._done = int(newest[-1]) + 1
        ticks = self._ticks(np.arange(done - 1, self._done)) if self._done > done else None
        return Ticked(frames, ticks, newest - (done - 1), position - newest, elapsed)

    def _held(self, last: ImuFrames, frames: ImuFrames) -> ImuFrames:
        """The frames, in which a sample at most `HOLD` old stands in for a lost one."""
        rows = ImuFrames.join([last, frames])
        stamps = np.where(np.isnan(rows.wxyz[:, :, 0]), -np.inf, rows.time[:, None])
        stamps[0] -= self._ages
        stamps = np.maximum.accumulate(stamps)
        ages = rows.time[:, None] - stamps
        lost, sites = np.nonzero((ages > 0) & (ages <= HOLD))
        sources = rows.time.searchsorted(stamps[lost, sites])
        for array in (rows.wxyz, rows.acceleration):
            array[lost, sites] = array[sources, sites]
        self._ages, self._lost = ages[-1], ages[-1:] > HOLD
        return rows.cut(slice(1, None))

    def _ticks(self, numbers: Int[np.ndarray, " tick"]) -> ImuFrames:
        """These ticks but the first, which has been given before."""
        rows = ImuFrames.join(self._rows)
        elapsed = rows.time[1:] - rows.time[:-1]
        before = ((rows.time[1:] - self._start) / TICK + _EARLY).searchsorted(numbers)
        self._rows = [rows.cut(slice(before[-1], None))]
        time = self._start + numbers * TICK
        to_go = np.maximum(rows.time[1:].take(before) - time, 0)  # from each tick to the row that completed it

        # A sample's acceleration stands for the time since the row before. A fourth number counts that time.
        felt = np.ones((len(elapsed), rows.wxyz.shape[1], 4))
        felt[:, :, :3] = rows.acceleration[1:]
        felt[np.isnan(felt[:, :, 0])] = 0
        if gaps := np.count_nonzero(unbridged := elapsed > LONGEST_BRIDGE):
            felt[unbridged] = 0
        integral = np.add.accumulate(felt * elapsed[:, None, None]).take(before, 0)
        integral -= felt.take(before, 0) * to_go[:, None, None]
        within = integral[1:] - integral[:-1]

        before, to_go = before[1:], to_go[1:]
        wxyz = rows.wxyz[1:].take(before, 0)
        if np.count_nonzero(to_go > _ROUNDING):
            start, back = rows.wxyz.take(before, 0), (to_go / elapsed.take(before)).astype(np.float32)
            wxyz = rot.blend(np.where(np.isnan(start), wxyz, start), wxyz, 1 - back[:, None, None])
        if gaps:
            wxyz[unbridged[before] & (to_go > HOLD)] = np.nan
        duration = np.where(within[:, :, 3:] > 1e-4, within[:, :, 3:], np.nan) + 0 * wxyz[:, :, :1]
        acceleration = (within[:, :, :3] / duration).astype(np.float32)
        return ImuFrames(time[1:], wxyz.astype(np.float32, copy=False), acceleration, rows.insoles[1:].take(before, 0))
