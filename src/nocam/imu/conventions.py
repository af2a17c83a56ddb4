"""The ways in which a sensor's values can differ from what `ImuStream` holds, and the way back."""

from __future__ import annotations

import itertools
import json
import math
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.imu.recording import GRAVITY, Z_UP_FROM_Y_UP, ImuStream

if TYPE_CHECKING:
    from jaxtyping import Float

ACCELERATION_UNITS = {
    **dict.fromkeys(("m/s^2", "m/s²", "m/s2", "m/s/s", "m/(s^2)"), 1.0),
    "g": GRAVITY, "mg": GRAVITY / 1000, "cm/s^2": 0.01, "ft/s^2": 0.3048,
}  # fmt: skip
TURN_RATE_UNITS = {"rad/s": 1.0, **dict.fromkeys(("deg/s", "°/s", "dps"), math.pi / 180)}
Z_UP_FROM = {
    "z-up": rot.IDENTITY,
    "y-up": Z_UP_FROM_Y_UP,
    "nwu": rot.about(rot.Z, np.float32(np.pi / 2)),
    "ned": rot.normalise(np.array([0, 1, 1, 0], np.float32)),
}
ORDERS = ("wxyz", "xyzw", "zwxy")
"""The last is what comes of putting w first in a quaternion that had it first already."""
ACCELERATIONS = {
    "sensor": "in sensor axes, with gravity",
    "world": "in world axes, with gravity",
    "free-sensor": "in sensor axes, without gravity",
    "free-world": "in world axes, without gravity",
}
SAME_AXES, OPPOSITE_AXES = "x y z", "-x -y -z"
AXES = tuple(
    " ".join(map(str.__add__, signs, order))
    for order in itertools.permutations("xyz")
    for signs in itertools.product(("", "-"), repeat=3)
)
"""Every way to exchange and negate the axes, starting with none."""
UP = np.float32(GRAVITY) * rot.Z


def axes_matrix(axes: str) -> Float[np.ndarray, "3 3"]:
    """For "y -x z": takes a vector to its y, its negated x and its z."""
    rows = [(-1 if word[0] == "-" else 1) * np.eye(3)["xyz".index(word[-1])] for word in axes.split()]
    return np.array(rows, np.float32)


@dataclass(frozen=True)
class Conventions:
    """What the values are. The defaults are ours, and the names are those of the rig file."""

    quaternion: str = "wxyz"
    """What the four values taken for w, x, y and z really are."""
    inverse: bool = False
    """The orientation takes world axes to the sensor's."""
    world: str = "z-up"
    acceleration: str = "sensor"
    acceleration_unit: str = "m/s^2"
    acceleration_axes: str = SAME_AXES
    gyroscope_unit: str = "rad/s"
    gyroscope_axes: str = SAME_AXES
    raw: bool = False
    """Set the sensor's own orientation aside, where gyroscope and acceleration are there to give one."""

    def changes(self) -> dict[str, str | bool]:
        values = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        return {name: value for name, value, default in values if value != default}

    def orientation(self, wxyz: Float[np.ndarray, "*batch 4"]) -> Float[np.ndarray, "*batch 4"]:
        if self.quaternion != "wxyz":
            wxyz = wxyz[..., [self.quaternion.index(part) for part in "wxyz"]]
        wxyz = rot.inverse(wxyz) if self.inverse else wxyz
        return wxyz if self.world == "z-up" else rot.multiply(Z_UP_FROM[self.world], wxyz)

    def apply(self, stream: ImuStream) -> ImuStream:
        """The stream in our conventions. Without an orientation, only acceleration in sensor axes can be kept."""
        if not self.changes():
            return stream
        wxyz = None if stream.wxyz is None else self.orientation(stream.wxyz)
        spin, felt = stream.gyroscope, stream.acceleration
        if spin is not None:
            spin = spin @ (axes_matrix(self.gyroscope_axes).T * TURN_RATE_UNITS[self.gyroscope_unit])
        if felt is not None:
            felt = felt @ (axes_matrix(self.acceleration_axes).T * ACCELERATION_UNITS[self.acceleration_unit])
            if self.acceleration != "sensor":
                felt = None if wxyz is None else self._as_measured(wxyz, felt)
        if self.raw and spin is not None and felt is not None:
            wxyz = None
        return replace(stream, wxyz=wxyz, acceleration=felt, gyroscope=spin)

    def _as_measured(self, wxyz: np.ndarray, felt: np.ndarray) -> np.ndarray:
        in_world = rot.rotate(Z_UP_FROM[self.world] if self.acceleration.endswith("world") else wxyz, felt)
        return rot.rotate(rot.inverse(wxyz), in_world + UP if self.acceleration.startswith("free") else in_world)

    def __str__(self) -> str:
        """What differs from ours, as a clause."""
        clauses = {
            "quaternion": f"the quaternion is {' '.join(self.quaternion)}, not w x y z",
            "inverse": "the quaternion is inverted: it takes world axes to the sensor's",
            "world": f"the quaternion's world is {self.world.upper()}, not Z-up",
            "acceleration": f"acceleration is {ACCELERATIONS[self.acceleration]}",
            "acceleration_unit": f"acceleration is in {self.acceleration_unit}, not m/s²",
            "acceleration_axes": "acceleration has the opposite sign, as on iOS"
            if self.acceleration_axes == OPPOSITE_AXES
            else f"the acceleration's axes disagree with the orientation's, and match as {self.acceleration_axes}",
            "gyroscope_unit": "the gyroscope is in degrees a second (deg/s), not rad/s",
            "gyroscope_axes": f"the gyroscope's axes match the acceleration's as {self.gyroscope_axes}",
            "raw": "the sensor's own orientation is set aside",
        }
        return ", and ".join(clauses[name] for name in self.changes()) or "the values are as nocam expects"

    @property
    def declaration(self) -> str:
        """The lines of the rig file that say so."""
        return " and ".join(f"{name} = {json.dumps(value)}" for name, value in self.changes().items())
