"""From samples at any rate to the model's 20 Hz ticks, without looking ahead."""

from __future__ import annotations

from dataclasses import dataclass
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
    """Gives the same ticks whether rows come one at a time or all at once. The first tick is at the first row."""

    def __init__(self, first: ImuFrames) -> None:
        self._start = first.time[0]
        self._done = 0
        # The last row, in which each sample has an age; the one before the first is a copy of it.
        self._time = first.time[:1] - TICK
        self._values = _samples(first)[:1]
        self._stamps = np.full(self._values.shape[:2], self._time[0])
        self._insoles = first.insoles[:1]
        # Since the last tick: the integral of acceleration, and for how long it was known.
        self._integral = np.zeros((1, self._values.shape[1], 4))

    def advance(self, frames: ImuFrames) -> Ticked:
        time = np.concatenate([self._time, frames.time])
        values = np.concatenate([self._values, _samples(frames)])
        values[1:] = self._hold(frames.time, values)
        insoles = np.concatenate([self._insoles, frames.insoles])
        elapsed = time[1:] - time[:-1]
        bridged = elapsed <= LONGEST_BRIDGE

        # A sample's acceleration stands for the time since the row before.
        known = ~np.isnan(values[1:, :, 4:5])
        increments = np.concatenate([np.where(known, values[1:, :, 4:], 0), known], -1)
        integral = np.concatenate([self._integral, increments * (elapsed * bridged)[:, None, None]]).cumsum(0)

        position = (frames.time - self._start) / TICK
        newest = (position + _EARLY).astype(int)
        ticks, spent = None, 0
        if newest[-1] >= self._done:
            numbers = np.arange(self._done, newest[-1] + 1)
            before = newest.searchsorted(numbers)
            after, tick_time = before + 1, self._start + numbers * TICK
            weight = np.minimum((tick_time - time[before]) / elapsed[before], 1)[:, None, None]
            at_ticks = integral[before] + (integral[after] - integral[before]) * weight
            spent, within = at_ticks[-1], at_ticks.copy()
            within[1:] -= at_ticks[:-1]
            duration = within[..., 3:]
            acceleration = within[..., :3] / np.where(duration > 1e-4, duration, np.nan)
            start, end = values[before, :, :4], values[after, :, :4]
            wxyz = rot.blend(np.where(np.isnan(start), end, start), end, weight.astype(np.float32))
            if not bridged.all():
                wxyz[~bridged[before] & (time[after] - tick_time > HOLD)] = np.nan
            acceleration = (acceleration + 0 * wxyz[..., :1]).astype(np.float32)
            ticks = ImuFrames(tick_time, wxyz, acceleration, insoles[after])

        rows = ImuFrames(frames.time, values[1:, :, :4], values[1:, :, 4:], frames.insoles)
        ticked = Ticked(rows, ticks, newest + (1 - self._done), position - newest, elapsed)
        self._done = newest[-1] + 1
        self._time, self._values, self._insoles = time[-1:], values[-1:], insoles[-1:]
        self._integral = integral[-1:] - spent
        return ticked

    def _hold(self, time: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The new rows, in which a sample at most `HOLD` old stands in for a lost one."""
        stamps = np.concatenate([self._stamps, np.where(np.isnan(values[1:, :, 0]), -np.inf, time[:, None])])
        newest = np.maximum.accumulate(stamps)
        self._stamps = newest[-1:]
        age = time[:, None] - newest[1:]
        rows, sites = np.nonzero((age > 0) & (age <= HOLD))
        if len(rows):
            source = np.concatenate([self._time, time]).searchsorted(newest[1:][rows, sites])
            values[rows + 1, sites] = values[source, sites]
        return values[1:]


def _samples(frames: ImuFrames) -> Float[np.ndarray, "row site 7"]:
    return np.concatenate([frames.wxyz, frames.acceleration], -1, dtype=np.float32)
