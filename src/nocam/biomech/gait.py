"""Gait events and strides, from the foot contacts."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.body.contacts import SLOWEST_BELT, belt_velocity, foot_contacts, treadmill
from nocam.body.presence import presence
from nocam.body.skeleton import FOOT_POINTS, joints
from nocam.body.timing import stretches

if TYPE_CHECKING:
    from jaxtyping import Bool

    from nocam.body.motion import Motion

SIDES = ("left", "right")
SHORTEST_SWING, SHORTEST_STANCE = 0.15, 0.04
"""Seconds. Anything shorter is a flicker of the contacts."""
SHORTEST_GAP = 0.1
"""Seconds without any sensor. The tracker bridges less."""
LONGEST_DOUBLE_SUPPORT = 0.8
"""Seconds on both feet. Longer is standing."""
_ROLLING, _LONGEST_ROLL = 0.3, 0.15  # a share of the planted foot's speed under the pelvis, and seconds


class Event(NamedTuple):
    time: float
    side: str
    kind: str
    """Either "strike" or "off"."""


@dataclass(frozen=True)
class Stride:
    """From a foot's strike to its next, with one strike of the other foot in between."""

    side: str
    start: float
    duration: float
    length: float
    """Metres that the ankle moved over the ground, or over a treadmill's belt."""
    stance: float
    """The share of the duration for which the foot was down."""


@dataclass(frozen=True)
class Gait:
    """The figures are means over the strides, and NaN without any."""

    events: tuple[Event, ...]
    strides: tuple[Stride, ...]
    notes: tuple[str, ...]

    @property
    def stride_length(self) -> float:
        return _mean([stride.length for stride in self.strides])

    @property
    def stride_time(self) -> float:
        return _mean([stride.duration for stride in self.strides])

    @property
    def cadence(self) -> float:
        """Steps a minute."""
        return 120 / self.stride_time

    @property
    def speed(self) -> float:
        return self.stride_length / self.stride_time

    def text(self) -> str:
        if not self.strides:
            return "No whole stride was found."
        lines = [
            f"Strides        {len(self.strides)}",
            f"Stride length  {self.stride_length:.2f} m",
            f"Cadence        {self.cadence:.0f} steps/min",
            f"Speed          {self.speed:.2f} m/s",
        ]
        for side in SIDES:
            if own := [stride for stride in self.strides if stride.side == side]:
                length, stance = np.mean([(stride.length, stride.stance) for stride in own], 0)
                lines.append(f"{side.capitalize():15}{len(own)} strides of {length:.2f} m, {stance:.0%} in stance")
        return "\n".join(lines)

    def json(self) -> str:
        figures = {name: getattr(self, name) for name in ("stride_length", "stride_time", "cadence", "speed")}
        return json.dumps(
            {name: figure if self.strides else None for name, figure in figures.items()}
            | {"strides": list(map(asdict, self.strides)), "events": [event._asdict() for event in self.events]},
            indent=2,
        )


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan


def analyse_gait(motion: Motion) -> Gait:
    """No event lies in a gap or at its edge, and no stride spans a gap or a halt."""
    gaps = ~presence(motion)
    if motion.sensors is not None and len(motion) > 1:
        gaps = gaps | _without_short(np.logical_not(motion.sensors.any(1)), SHORTEST_GAP * motion.fps)
    events, strides = [], []
    for first, end in stretches(~gaps):
        if end - first > 2:
            part = motion.cut(slice(first, end))
            down = _down(part)
            events += _events(part, down)
            strides += _strides(part, down)
    notes = [note for note in motion.notes if note.startswith("Warning")]
    if motion.contacts is None:
        notes.append("The motion has no contacts, so they were taken from the speed of the feet.")
    if gaps.any():
        notes.append(f"Skipped {len(stretches(gaps))} gap(s) with no person or no sensor: {gaps.sum()} frames.")
    return Gait(tuple(sorted(events)), tuple(sorted(strides, key=lambda stride: stride.start)), tuple(notes))


def _without_short(mask: Bool[np.ndarray, " time"], frames: float) -> Bool[np.ndarray, " time"]:
    """A run at either end may have gone on outside, and stays."""
    kept = mask.copy()
    for first, end in stretches(mask):
        kept[first:end] = end - first >= frames or first == 0 or end == len(mask)
    return kept


def _down(motion: Motion) -> Bool[np.ndarray, "side time"]:
    if motion.contacts is not None:
        planted = motion.contacts > 0.5
    else:
        belt = treadmill(motion)
        planted = foot_contacts(motion.positions - belt * (motion.time - motion.time[0])[:, None, None], motion.fps)
    down = np.array(
        [
            _without_short(~_without_short(~own, SHORTEST_SWING * motion.fps), SHORTEST_STANCE * motion.fps)
            for own in (planted[:, ::2] | planted[:, 1::2]).T
        ]
    )
    insoles = motion.contacts is not None and np.isin(motion.contacts, (0, 1)).mean() > 0.9
    return down if insoles else _with_rolling(motion, down)


def _with_rolling(motion: Motion, planted: Bool[np.ndarray, "side time"]) -> Bool[np.ndarray, "side time"]:
    """A foot bears weight before and after it is still: for as long as it falls behind the pelvis as it does then."""
    velocity = (
        np.gradient(motion.positions[:, FOOT_POINTS] - motion.positions[:, :1], axis=0) * (1 - rot.Y) * motion.fps
    )
    down = planted.copy()
    for side, (heel, toe) in enumerate(velocity.swapaxes(0, 1).reshape(2, 2, -1, 3)):
        for first, end in stretches(planted[side]):
            most = round(min((end - first) / 4, _LONGEST_ROLL * motion.fps))
            before, after = heel[max(first - most, 0) : first][::-1], toe[end : end + most]
            ground = np.median(toe[first:end], axis=0)
            if np.linalg.norm(ground) > SLOWEST_BELT:
                early, late = ((part @ ground > _ROLLING * ground @ ground).cumprod().sum() for part in (before, after))
                down[side, first - early : end + late] = True
    return down


def _events(motion: Motion, down: Bool[np.ndarray, "side time"]) -> list[Event]:
    return [
        Event(float(motion.time[frame]), side, "strike" if own[frame] else "off")
        for side, own in zip(SIDES, down, strict=True)
        for frame in np.flatnonzero(np.diff(own)) + 1
    ]


def _strides(motion: Motion, down: Bool[np.ndarray, "side time"]) -> list[Stride]:
    strikes = down & ~np.roll(down, 1, 1)
    strikes[:, 0] = False
    both = down.all(0)
    halted = both & _without_short(np.r_[False, both, False], LONGEST_DOUBLE_SUPPORT * motion.fps)[1:-1]
    strides = []
    for side, name in enumerate(SIDES):
        ankle = motion.positions[:, joints("ankle")[side]]
        for first, end in pairwise(np.flatnonzero(strikes[side])):
            rows = slice(first, end)
            if strikes[1 - side, rows].sum() != 1 or halted[rows].any():
                continue
            duration = motion.time[end] - motion.time[first]
            belt = belt_velocity(motion.positions[rows, FOOT_POINTS], down[:, rows].T.repeat(2, 1), motion.fps)
            length = np.linalg.norm((ankle[end] - ankle[first] - belt * duration)[[0, 2]])
            figures = motion.time[first], duration, length, down[side, rows].mean()
            strides.append(Stride(name, *map(float, figures)))
    return strides
