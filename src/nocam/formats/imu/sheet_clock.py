"""One clock for the files of a trial, from time stamps or packet counters that may wrap around."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.formats.clock import needed_rate, unused_rate
from nocam.formats.imu.layout import Clock, Layout
from nocam.formats.imu.sheet import Sheet

if TYPE_CHECKING:
    from nocam.files import PathLike

_FASTEST_HZ = 500
_LATEST_PACKET = 0.5
"""Seconds by which a packet may arrive out of order."""
_LONGEST_WRAPPED_GAP = 6_000_000


def not_one_trial(first: PathLike, second: PathLike, reason: str, fix: str = "") -> NocamError:
    return NocamError(f"{first} and {second} {reason}. Give the files of one trial at a time{fix}.")


def sheet_times(
    layout: Layout, sheets: Sequence[Sheet], rate: float | None, start_together: bool
) -> tuple[list[np.ndarray], tuple[str, ...]]:
    """The seconds of each row of each sheet, which may repeat or be slightly out of order, and notes."""
    clock, counts, tick, notes = _counts(layout, sheets, rate)
    wrap = next((wrap for wrap in clock.wraps if max(count.max() for count in counts) < wrap), 0)
    counts = [_unwrapped(sheet, count, clock, wrap, tick) for sheet, count in zip(sheets, counts, strict=True)]
    several = len({sheet.sensor for sheet in sheets}) > 1
    starts = [
        layout.start(sheet.path, sheet.header, count[0] * tick) if several else None
        for sheet, count in zip(sheets, counts, strict=True)
    ]
    if start_together:
        first = dict(sorted(zip((s.sensor for s in sheets), map(np.min, counts), strict=True), key=lambda x: -x[1]))
        times = [(count - first[sheet.sensor]) * tick for sheet, count in zip(sheets, counts, strict=True)]
        notes += ("The sensors are taken to have started together, as the rig file says.",)
    elif len(known := [start for start in starts if start is not None]) == len(sheets):
        times = [(count - count[0]) * tick + start for count, start in zip(counts, known, strict=True)]
        notes += ("The sensors have clocks of their own, and are aligned by the time of day at which each started.",)
    else:
        if wrap:
            counts = _on_one_count(counts, wrap)
        origin = min(count.min() for count in counts) if wrap or not clock.ticks else 0
        times = [(count - origin) * tick for count in counts]
        if several and not all(layout.synchronised(sheet.header) for sheet in sheets):
            notes += ("The files do not say that the sensors share a clock; their stamps are taken as if they did.",)
    _check_overlap(sheets, times, clock.name)
    return times, notes


def _counts(
    layout: Layout, sheets: Sequence[Sheet], rate: float | None
) -> tuple[Clock, list[np.ndarray], float, tuple[str, ...]]:
    """The first clock that runs in every sheet, its counts, the seconds of one count, and notes."""
    source = str(sheets[0].path)
    for index, clock in enumerate(layout.clocks):
        found = [column for sheet in sheets if (column := sheet.clocks[index]) and _runs(column[0])]
        if len(found) < len(sheets):
            continue
        if not clock.ticks:
            per_second, notes = _rate(layout, sheets, rate)
            return clock, [counts for counts, _ in found], 1 / per_second, notes
        steps = [float(np.median(np.diff(np.unique(counts)))) if len(counts) > 1 else np.inf for counts, _ in found]
        ticks = [
            next((tick for tick in ticks if step * tick * _FASTEST_HZ > 1), ticks[-1])
            for step, (_, ticks) in zip(steps, found, strict=True)
        ]
        counts = [column * (tick / ticks[0]) for (column, _), tick in zip(found, ticks, strict=True)]
        return clock, counts, ticks[0], unused_rate(source, rate, 1 / (steps[0] * ticks[0]))
    for sheet in sheets:
        for clock, column in zip(layout.clocks, sheet.clocks, strict=True):
            if column and (empty := np.isnan(column[0])).any():
                raise sheet.refuse(int(empty.argmax()), f"{clock.name} is empty. Fill it in, or remove the row.")
    if len({sheet.places[-1] for sheet in sheets}) > 1 and len({sheet.path for sheet in sheets}) > 1:
        raise NocamError(
            f"{source} and the files with it differ in length, and not all have a running {_names(layout)} to align "
            "them by. Export them again with one, and do not let a spreadsheet round it."
        )
    per_second, notes = _rate(layout, sheets, rate)
    note = f"{source}: without a running {_names(layout)}, the rows are taken as simultaneous and without gaps."
    return Clock("", name="row"), [sheet.places.astype(float) for sheet in sheets], 1 / per_second, (*notes, note)


def _runs(counts: np.ndarray) -> bool:
    """A spreadsheet rounds long stamps until they hardly ever change."""
    return bool(not np.isnan(counts).any() and np.count_nonzero(np.diff(counts)) * 200 >= len(counts) - 1)


def _names(layout: Layout) -> str:
    return " or ".join(dict.fromkeys(clock.name for clock in layout.clocks)) or "time"


def _rate(layout: Layout, sheets: Sequence[Sheet], rate: float | None) -> tuple[float, tuple[str, ...]]:
    stated = {own: str(sheet.path) for sheet in sheets if (own := layout.rate(sheet.header))}
    if len(stated) > 1:
        first, second, *_ = stated.values()
        raise not_one_trial(first, second, "were recorded at different rates")
    for own, source in stated.items():
        return own, unused_rate(source, rate, own)
    return needed_rate(str(sheets[0].path), rate, "it states no rate, and has no time stamps that run"), ()


def _unwrapped(sheet: Sheet, count: np.ndarray, clock: Clock, wrap: int, tick: float) -> np.ndarray:
    steps = np.diff(count, prepend=count[0])
    longest_gap = min(wrap // 8, max(_LONGEST_WRAPPED_GAP, 600 / tick))
    wraps = (steps < 0) & (steps + wrap <= longest_gap) if wrap else np.zeros(len(count), bool)
    late_across_a_wrap = (wrap - steps) * tick <= _LATEST_PACKET if wrap else False
    unwrapped = count + wrap * np.cumsum(wraps.astype(int) - late_across_a_wrap)
    behind = (np.maximum.accumulate(unwrapped) - unwrapped) * tick
    # A few late packets are sorted in. Many are a table that was sorted by something else, or reversed.
    if (back := behind > (_LATEST_PACKET if np.mean(behind > 0) < 0.34 else 0)).any():
        row = int(back.argmax())
        raise sheet.refuse(
            row,
            f"{clock.name} runs backwards, from {count[row - 1]:.15g} to {count[row]:.15g}. "
            "Export each recording to files of its own, with the rows in the order of time.",
        )
    return unwrapped


def _on_one_count(counts: list[np.ndarray], wrap: int) -> list[np.ndarray]:
    """Each shifted by the whole wraps that overlap it most with the longest; of equal ones, by the closest starts."""
    first, last = max(counts, key=np.ptp)[[0, -1]]

    def shifted(count: np.ndarray) -> np.ndarray:
        shifts = (np.rint((first - count[0]) / wrap) + np.array([0, 1, -1])) * wrap
        return count + shifts[(np.minimum(count[-1] + shifts, last) - np.maximum(count[0] + shifts, first)).argmax()]

    return list(map(shifted, counts))


def _check_overlap(sheets: Sequence[Sheet], times: list[np.ndarray], name: str) -> None:
    longest = int(np.argmax([np.ptp(time) for time in times]))
    first, last = times[longest].min(), times[longest].max()
    for sheet, time in zip(sheets, times, strict=True):
        if time.min() > last or time.max() < first:
            fix = "; if their clocks were never synchronised, put start_together = true in the rig file"
            raise not_one_trial(sheets[longest].path, sheet.path, f"do not overlap in time, going by {name}", fix)
