"""Frames in time: their rate, their times, and runs of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

    from nocam.body.motion import Motion

MAX_FRAMES = 10_000_000
"""The longest motion: 27 hours at 100 Hz."""
MAX_FPS = 10_000
_ROUNDED = 0.15  # periods by which a whole rate may miss the last stamp


def check_fps(fps: float) -> None:
    if not 0 < fps <= MAX_FPS:
        raise NocamError(f"The frame rate is {fps:g}. Expected more than 0 and at most {MAX_FPS} frames a second.")


def frame_rate(motion: Motion) -> float:
    """The rate that a file states, free of rounding noise; 1 for a single frame."""
    return float(f"{motion.fps:.10g}") if len(motion) > 1 else 1.0


def usual_step(steps: Float[np.ndarray, " step"], quantile: float = 0.5) -> float:
    """The mean of the steps in which no frame was lost, if those up to that quantile are among them."""
    return float(steps[steps < 1.5 * np.quantile(steps, quantile, method="lower")].mean())


def period_of(time: Float[np.ndarray, " sample"]) -> float:
    """The time between samples, lost ones counted; infinite for a single sample."""
    if len(time) < 2:
        return np.inf
    steps, span = np.diff(time), time[-1] - time[0]
    period = span / np.maximum((steps / usual_step(steps, 0.3)).round(), 1).sum()
    whole = round(1 / period)  # stamps are rounded, and most rates are whole numbers
    return 1 / whole if abs(span * whole - span / period) < _ROUNDED else float(period)


def even_times(start: float, end: float, fps: float) -> Float[np.ndarray, " time"]:
    """Times `1 / fps` apart, from `start` up to `end`."""
    check_fps(fps)
    count = int((end - start) * fps + 0.01) + 1
    if count > MAX_FRAMES:
        raise NocamError(
            f"{end - start:g} s at {fps:g} Hz are {count} frames, and the limit is {MAX_FRAMES}. "
            "Check the time stamps for a jump, or split the recording."
        )
    return start + np.arange(count) / fps


def bracket(
    known: Float[np.ndarray, " known"], wanted: Float[np.ndarray, " wanted"]
) -> tuple[Int[np.ndarray, " wanted"], Int[np.ndarray, " wanted"], Float[np.ndarray, " wanted"]]:
    """For each wanted time: the known ones at or before and at or after it, and the weight of the second."""
    place = np.interp(wanted, known, np.arange(len(known))).round(3)
    before = place.astype(int)
    return before, np.ceil(place).astype(int), (place - before).astype(np.float32)


def stretches(mask: Bool[np.ndarray, " time"]) -> Int[np.ndarray, "stretch 2"]:
    """The first frame of each run of true frames, and the frame after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def peak_offset(before: np.ndarray | float, at: np.ndarray | float, after: np.ndarray | float) -> np.ndarray:
    """Where the parabola through three evenly spaced values peaks, in steps from the middle one; at most one."""
    return np.minimum(np.maximum((after - before) / np.maximum(2 * (2 * at - before - after), 1e-12), -1), 1)
