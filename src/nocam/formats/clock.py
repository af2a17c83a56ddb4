"""Strictly ascending seconds from time stamps, frame counters or a given rate. A rate is never assumed."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError

if TYPE_CHECKING:
    from jaxtyping import Float, Int

    from nocam.formats.table import Table

    Timed = tuple[Float[np.ndarray, " row"], tuple[str, ...]]
    """Seconds, and notes on how they were found."""

SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
RESTART_PAUSE = 1.0
"""Seconds left empty where a frame counter starts again."""


class NoClockError(NocamError):
    """The file can be read once it is given a rate."""


def needed_rate(source: str, rate: float | None, reason: str, fix: str = "Give the rate with --rate HZ.") -> float:
    """The user's rate, for a file that has no usable clock for this reason."""
    if rate is None:
        raise NoClockError(f"{source}: {reason}. {fix}")
    if not 0 < rate < math.inf:
        raise NocamError(f"--rate is {rate}. Expected the number of samples a second, above 0.")
    return rate


def unused_rate(source: str, rate: float | None, own_rate: float) -> tuple[str, ...]:
    """A note if the user gave a rate that the file's own clock contradicts."""
    if rate is None or math.isclose(rate, own_rate, rel_tol=0.02):
        return ()
    return (f"{source}: has its own clock, at {own_rate:.4g} Hz, so --rate {rate:g} was not used.",)


def runs(values: np.ndarray) -> Int[np.ndarray, " run"]:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.diff(values, prepend=np.nan) != 0)


def time_column(table: Table, name: str = "time") -> Float[np.ndarray, " row"] | None:
    """Stamps that are all there and never run backwards; None if the column is absent or empty."""
    if (time := table.column(name, SECONDS)) is None:
        return None
    table.refuse(np.isnan(time), lambda _: f"{name} is empty. Fill it in, or remove the row.")
    table.refuse(
        np.diff(time, prepend=time[0]) < 0,
        lambda row: (
            f"{name} runs backwards, from {time[row - 1]:.15g} to {time[row]:.15g}. "
            "Sort the rows by time, or put each recording in a file of its own."
        ),
    )
    return time


def from_stamps(
    source: str, stamps: np.ndarray | None, count: np.ndarray, rate: float | None, slowest: float = 0.0
) -> Timed:
    """From stamps that never run backwards; if they are absent or constant, from a frame `count` and the rate.

    Stamps slower than `slowest` Hz cannot be seconds: they only show where frames are missing.
    """
    if stamps is None or (len(count) > 1 and stamps[0] == stamps[-1]):
        reason = "there is no time column, or it is empty" if stamps is None else "time is the same in every row"
        fix = "Give each row its time in seconds, or give the rate with --rate HZ."
        return from_counter(source, count, 1 / needed_rate(source, rate, reason, fix))
    if len(stamps) == 1:
        return stamps, ()
    time = spread(stamps)
    step = float(np.median(np.diff(time)))
    if step * slowest > 1.001:
        reason = f"time goes up by {step:.4g} a frame, so it seems to be in milliseconds or to count frames"
        rate = needed_rate(source, rate, reason, "Convert it to seconds, or give the rate with --rate HZ.")
        if not math.isclose(step * rate, 1, rel_tol=0.02):
            frames = np.cumsum(np.maximum(np.rint(np.diff(time) / step), 1))
            return np.r_[0, frames] / rate, (f"{source}: time is not in seconds; used {rate:g} Hz.",)
    notes = unused_rate(source, rate, 1 / step)
    if repeats := np.count_nonzero(time != stamps):
        notes += (
            f"{source}: {repeats} frames are stamped together with the one before; spaced them at {1 / step:.4g} Hz.",
        )
    return time, notes


def from_arrivals(source: str, arrivals: Float[np.ndarray, " row"], rate: float | None) -> Timed:
    """From the times at which a computer received frames: in bursts, on a clock that may be set back."""
    count, steps = np.arange(len(arrivals)), np.diff(arrivals)
    if np.isnan(arrivals).any() or not len(steps):
        return from_stamps(source, None if np.isnan(arrivals).any() else arrivals, count, rate)
    back = steps < -RESTART_PAUSE
    arrivals = arrivals + np.r_[0, np.cumsum(np.where(back, RESTART_PAUSE - steps, 0))]
    in_burst = np.r_[False, np.diff(arrivals) <= np.percentile(steps, 90, method="lower") / 4]
    time, notes = from_stamps(source, np.maximum.accumulate(np.where(in_burst, -np.inf, arrivals)), count, rate)
    note = f"{source}: the clock jumps back {back.sum()} time(s); left {RESTART_PAUSE:g} s at each."
    return time, notes + ((note,) if back.any() else ())


def from_counter(source: str, count: np.ndarray, period: float) -> Timed:
    """From 0 s, by frame numbers: a jump forward is a gap, and a jump back a restart."""
    steps = np.diff(count)
    restarts = steps <= 0
    time = np.r_[0, np.cumsum(np.where(restarts, math.ceil(RESTART_PAUSE / period), steps))] * period
    note = (
        f"{source}: the frame number starts again {restarts.sum()} time(s), so the file may hold several recordings; "
        f"left {RESTART_PAUSE:g} s between them."
    )
    return time, (note,) if restarts.any() else ()


def spread(stamps: Float[np.ndarray, " row"]) -> Float[np.ndarray, " row"]:
    """Rows that share a stamp, spaced at the usual period from it on, and closer if the next stamp needs it."""
    starts = runs(stamps)
    if len(starts) == len(stamps):
        return stamps
    sizes = np.diff(starts, append=len(stamps))
    room = np.diff(stamps[starts]) / sizes[:-1]
    usual = np.median(np.repeat(room, sizes[:-1]))
    periods = np.minimum(np.append(room, usual), usual)
    return stamps + (np.arange(len(stamps)) - np.repeat(starts, sizes)) * np.repeat(periods, sizes)


def table_time(table: Table, rate: float | None, slowest: float) -> tuple[Table, np.ndarray, tuple[str, ...]]:
    """A table with one row a frame, its times and notes.

    Rows that share a stamp and agree wherever they overlap (copies, or a row for each sensor) become one.
    """
    stamps = time_column(table)
    merged: tuple[str, ...] = ()
    if stamps is not None and 1 < len(starts := runs(stamps)) < len(stamps):
        highest, lowest = np.fmax.reduceat(table.values, starts), np.fmin.reduceat(table.values, starts)
        if not (highest > lowest).any():
            merged = (f"{table.source}: merged {len(stamps) - len(starts)} rows into others with the same time.",)
            table = replace(table, values=highest, lines=table.lines[starts], places=table.places[starts])
            stamps = stamps[starts]
    time, notes = from_stamps(table.source, stamps, table.places, rate, slowest)
    return table, time, table.notes + merged + notes
