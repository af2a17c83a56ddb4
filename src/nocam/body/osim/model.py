"""An OpenSim skeleton and its kinematics. OpenSim's ground has X forward, Y up and Z to the right."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.body.osim.functions import Function
from nocam.body.skeleton import LEG_SHARE

if TYPE_CHECKING:
    from jaxtyping import Float

Coordinates = Mapping[str, np.ndarray]
"""Values over time by the coordinate's name, in radians or metres."""
GROUND = "ground"
TRAVEL = ("pelvis_tx", "pelvis_ty", "pelvis_tz")
HEADING = "pelvis_rotation"


def sided(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}_{side}" for side in "rl" for name in names)


SEGMENTS = ("pelvis", "torso", *sided("femur", "tibia", "talus", "calcn"), *sided("humerus", "ulna", "radius"))
"""The 16 bodies that the 31 degrees of freedom move apart. Toes, hands and kneecaps follow them."""
FREEDOMS = (
    "pelvis_tilt", "pelvis_list", HEADING, *TRAVEL,
    *sided("hip_flexion", "hip_adduction", "hip_rotation", "knee_angle", "ankle_angle", "subtalar_angle"),
    "lumbar_extension", "lumbar_bending", "lumbar_rotation",
    *sided("arm_flex", "arm_add", "arm_rot", "elbow_flex", "pro_sup"),
)  # fmt: skip


@dataclass(frozen=True)
class Coordinate:
    default: float
    limits: tuple[float, float]
    """Infinite unless the model clamps it."""
    locked: bool


@dataclass(frozen=True, eq=False)
class Axis:
    """A turn about a direction, or a shift along it, by a function of one coordinate or of none."""

    direction: Float[np.ndarray, " 3"]
    coordinate: str | None
    function: Function


class Frame(NamedTuple):
    """An orientation and a place."""

    wxyz: Float[np.ndarray, "*batch 4"]
    position: Float[np.ndarray, "*batch 3"]


@dataclass(frozen=True, eq=False)
class Joint:
    name: str
    parent: str
    body: str
    in_parent: Frame
    in_body: Frame
    turns: tuple[Axis, ...]
    """Each about its direction as the turns before it have left it."""
    shifts: tuple[Axis, ...]
    """Along the axes of `in_parent`."""


@dataclass(frozen=True, eq=False)
class OsimModel:
    source: str
    joints: Mapping[str, Joint]
    """By the body that each one moves."""
    coordinates: Mapping[str, Coordinate]
    coupled: Mapping[str, tuple[str, Function]]
    """The coordinates that follow another. The joints' axes refer to that other one."""

    def path(self, body: str) -> list[Joint]:
        """The joints from the ground to a body."""
        path = []
        while body != GROUND:
            path.append(self.joints[body])
            body = path[-1].parent
        return path[::-1]

    def amount(self, axis: Axis, coordinates: Coordinates) -> np.ndarray:
        """How far an axis turns or shifts. A coordinate that is not given has its default value."""
        if axis.coordinate is None:
            return np.asarray(axis.function(np.zeros(())))
        value = coordinates.get(axis.coordinate, self.coordinates[axis.coordinate].default)
        return np.asarray(axis.function(np.asarray(value, float)))

    def segments(self, coordinates: Coordinates, bodies: Sequence[str] = SEGMENTS) -> Frame:
        """The orientations (time, body, 4) and origins (time, body, 3) of these bodies in the ground."""
        batch = np.broadcast_shapes(*map(np.shape, coordinates.values()))
        frames = {GROUND: Frame(rot.IDENTITY, np.zeros((*batch, 3)))}
        for joint in dict.fromkeys(joint for body in bodies for joint in self.path(body)):
            wxyz, position = frames[joint.parent]
            shift = sum(
                (self.amount(axis, coordinates)[..., None] * axis.direction for axis in joint.shifts), 0 * rot.X
            )
            position = position + rot.rotate(wxyz, joint.in_parent.position + rot.rotate(joint.in_parent.wxyz, shift))
            turn = joint.in_parent.wxyz
            for axis in joint.turns:
                turn = rot.multiply(turn, rot.about(axis.direction, self.amount(axis, coordinates)))
            wxyz = rot.multiply(wxyz, rot.multiply(turn, rot.inverse(joint.in_body.wxyz)))
            frames[joint.body] = Frame(wxyz, position - rot.rotate(wxyz, joint.in_body.position))
        return Frame(
            np.stack([np.broadcast_to(frames[body].wxyz, (*batch, 4)) for body in bodies], -2),
            np.stack([frames[body].position for body in bodies], -2),
        )

    def complete(self, coordinates: Coordinates, names: Iterable[str]) -> dict[str, np.ndarray]:
        """These coordinates: as given, from the one that each follows, or at the default."""
        batch = np.broadcast_shapes(*map(np.shape, coordinates.values()))

        def given(name: str) -> np.ndarray:
            return coordinates[name] if name in coordinates else np.full(batch, self.coordinates[name].default)

        return {
            name: self.coupled[name][1](given(self.coupled[name][0])) if name in self.coupled else given(name)
            for name in names
        }

    @cached_property
    def angles(self) -> set[str]:
        """The coordinates that turn a joint."""
        return {axis.coordinate for joint in self.joints.values() for axis in joint.turns if axis.coordinate}

    @cached_property
    def height(self) -> float:
        """The standing height that goes with these legs, by the proportions of our own skeleton."""
        straight = dict.fromkeys(sided("knee_angle"), np.zeros(()))
        legs = self.segments(straight, sided("femur", "tibia", "talus")).position.reshape(2, 3, 3)
        length = np.linalg.norm(np.diff(legs, axis=1), axis=-1).sum()
        return float(length / (2 * LEG_SHARE))
