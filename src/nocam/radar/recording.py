"""What a radar recorded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Complex, Float, Int

    from nocam.radar.chirp import Antennas, Chirp


@dataclass(frozen=True)
class Mounting:
    """Where the radar is."""

    height: float | None = None
    """Metres above the floor, if known."""
    tilt: float = 0.0
    """Radians by which it looks down."""
    pan: float = 0.0
    """Radians by which it is turned about the vertical, to its left."""


@dataclass(frozen=True, eq=False)
class RadarRecording:
    """Point clouds, frame after frame. A frame may hold no points."""

    source: str
    """The file that it came from, for messages."""
    time: Float[np.ndarray, " frame"]
    """Seconds, strictly ascending."""
    points: Float[np.ndarray, "point 5"]
    """x (right), y (forward), z (up) in metres; Doppler in m/s, positive moving away; intensity on any linear scale.

    Doppler and intensity are NaN where the device does not give them.
    """
    starts: Int[np.ndarray, " frame+1"]
    """Frame i owns `points[starts[i]:starts[i + 1]]`."""
    mounting: Mounting | None = None
    """What the device's configuration says, if anything."""
    floor_referenced: bool = False
    """True if the mounting has been applied to the points already, so that z is the height above the floor."""
    notes: tuple[str, ...] = ()
    """What the reader assumed or skipped, in sentences for the user."""

    def __len__(self) -> int:
        return len(self.time)

    def frame(self, index: int) -> Float[np.ndarray, "point 5"]:
        return self.points[self.starts[index] : self.starts[index + 1]]


@dataclass(frozen=True, eq=False)
class RawCapture:
    """ADC samples that are not yet points. They stay in their file until a frame is asked for."""

    source: str
    time: Float[np.ndarray, " frame"]
    frame: Callable[[int], Complex[np.ndarray, "loop antenna sample"] | None]
    """By its index. None for one in which lost data was filled in with zeros."""
    chirp: Chirp
    antennas: Antennas
    mounting: Mounting | None = None
    notes: tuple[str, ...] = ()
