"""What IMUs recorded: a sample, what a file holds, and all sensors on one clock."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.imu.sites import SITES

if TYPE_CHECKING:
    from jaxtyping import Bool, Float
    from numpy.typing import ArrayLike

GRAVITY = 9.81
MOST_ACCELERATION = 4000.0
"""m/s²: twice what a high-g accelerometer can measure."""
MOST_SPIN = 72.0
"""rad/s: just past the widest range that wearable gyroscopes have."""
Z_UP_FROM_Y_UP = rot.about(rot.X, np.float32(np.pi / 2))
TICK = 0.05
"""Seconds from one run of an IMU model to the next."""


@dataclass(frozen=True)
class ImuSample:
    """What one sensor reported at one instant, in the units of the IMU table."""

    time: float
    wxyz: ArrayLike | None = None
    acceleration: ArrayLike | None = None
    gyroscope: ArrayLike | None = None
    """Used, with `acceleration` and any `magnetometer`, where there is no `wxyz`."""
    magnetometer: ArrayLike | None = None
    contact: float | None = None
    """For an insole: 1 planted, 0 not."""


@dataclass(frozen=True, eq=False)
class ImuStream:
    """One sensor on its own clock. A lost sample is left out; a part missing from a sample is NaN."""

    name: str
    """A site, or the device's id until it is mapped to one."""
    source: str
    """The file that it came from, for messages."""
    time: Float[np.ndarray, " sample"]
    """Seconds, strictly ascending."""
    wxyz: Float[np.ndarray, "sample 4"] | None = None
    """Unit quaternions that take sensor axes to a Z-up world."""
    acceleration: Float[np.ndarray, "sample 3"] | None = None
    """m/s², in sensor axes, with gravity."""
    gyroscope: Float[np.ndarray, "sample 3"] | None = None
    """rad/s, in sensor axes."""
    magnetometer: Float[np.ndarray, "sample 3"] | None = None
    """Any unit, in sensor axes."""
    units: Mapping[str, str] = field(default_factory=dict)
    """What the file held, by quantity, where that was something else."""


@dataclass(frozen=True, eq=False)
class ImuRecording:
    """The sensors of one trial. In a calibrated recording they hold what `ImuFrames` holds."""

    streams: tuple[ImuStream, ...]
    time: Float[np.ndarray, " row"] | None = None
    """The rows of a table that holds all sensors, those where every sensor is lost included."""
    insoles: Float[np.ndarray, "row 4"] | None = None
    """At `time`: left heel, left toe, right heel, right toe; 1 planted, 0 not, NaN unknown."""
    notes: tuple[str, ...] = ()
    """What the reader assumed or skipped, in sentences for the user."""
    calibrated: bool = False
    """The format is one that holds calibrated values."""
    height: float | None = None
    pose: str | None = None
    """The wearer's height, and how they stood to calibrate, where the file says."""
    stretches: tuple[tuple[ImuStream, ...], ...] = ()
    """If they calibrated several times: the streams from each time on. `streams` are then the longest of these."""

    @property
    def source(self) -> str:
        """Its files, for messages."""
        first, *others = dict.fromkeys(stream.source for stream in self.streams) or ["The recording"]
        return first + (f" and {len(others)} more" if others else "")


@dataclass(frozen=True, eq=False)
class ImuFrames:
    """All 13 sites on one clock, with NaN for whatever was not measured.

    Once calibrated: each segment's orientation in our world, and acceleration in our world without gravity.
    """

    time: Float[np.ndarray, " time"]
    wxyz: Float[np.ndarray, "*batch time site 4"]
    acceleration: Float[np.ndarray, "*batch time site 3"]
    insoles: Float[np.ndarray, "*batch time 4"]

    @staticmethod
    def empty(time: Float[np.ndarray, " time"]) -> ImuFrames:
        shapes = (len(SITES), 4), (len(SITES), 3), (4,)
        return ImuFrames(time, *(np.full((len(time), *shape), np.nan, np.float32) for shape in shapes))

    @staticmethod
    def join(parts: Iterable[ImuFrames]) -> ImuFrames:
        return ImuFrames(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def measured(self) -> Bool[np.ndarray, "*batch time site"]:
        return ~np.isnan(self.wxyz[..., 0])

    def cut(self, rows: slice | np.ndarray) -> ImuFrames:
        return ImuFrames(self.time[rows], self.wxyz[rows], self.acceleration[rows], self.insoles[rows])

    def recording(self, source: str) -> ImuRecording:
        """The same values as a recording, with a stream for each site that measured anything."""
        streams = tuple(
            ImuStream(site, source, self.time[rows], self.wxyz[rows, index], self.acceleration[rows, index])
            for index, (site, rows) in enumerate(zip(SITES, self.measured.T, strict=True))
            if rows.any()
        )
        return ImuRecording(streams, self.time, None if np.isnan(self.insoles).all() else self.insoles)
