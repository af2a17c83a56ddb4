"""The 24-joint skeleton and its kinematics."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError

if TYPE_CHECKING:
    from jaxtyping import Float, Int

# Each joint's parent, and its offset from it in the T-pose as a share of standing height. The proportions
# are our own, rounded from adult anthropometry.
_JOINTS: dict[str, tuple[str | None, tuple[float, float, float]]] = {
    "pelvis": (None, (0, 0, 0)),
    "left_hip": ("pelvis", (0.051, -0.040, 0)),
    "right_hip": ("pelvis", (-0.051, -0.040, 0)),
    "spine1": ("pelvis", (0, 0.050, -0.004)),
    "left_knee": ("left_hip", (0, -0.235, 0)),
    "right_knee": ("right_hip", (0, -0.235, 0)),
    "spine2": ("spine1", (0, 0.065, -0.002)),
    "left_ankle": ("left_knee", (0, -0.248, 0)),
    "right_ankle": ("right_knee", (0, -0.248, 0)),
    "spine3": ("spine2", (0, 0.060, 0)),
    "left_foot": ("left_ankle", (0, -0.028, 0.072)),
    "right_foot": ("right_ankle", (0, -0.028, 0.072)),
    "neck": ("spine3", (0, 0.105, -0.002)),
    "left_collar": ("spine3", (0.020, 0.075, 0.004)),
    "right_collar": ("spine3", (-0.020, 0.075, 0.004)),
    "head": ("neck", (0, 0.060, 0.008)),
    "left_shoulder": ("left_collar", (0.080, 0, -0.004)),
    "right_shoulder": ("right_collar", (-0.080, 0, -0.004)),
    "left_elbow": ("left_shoulder", (0.165, 0, 0)),
    "right_elbow": ("right_shoulder", (-0.165, 0, 0)),
    "left_wrist": ("left_elbow", (0.148, 0, 0)),
    "right_wrist": ("right_elbow", (-0.148, 0, 0)),
    "left_hand": ("left_wrist", (0.046, 0, 0)),
    "right_hand": ("right_wrist", (-0.046, 0, 0)),
}
JOINT_NAMES = tuple(_JOINTS)


def places_of(names: Iterable[str], among: tuple[str, ...]) -> Int[np.ndarray, " name"]:
    """A name without a side, such as "knee", gives the left one and the right one."""
    sided = [full for name in names for full in ([name] if name in among else [f"left_{name}", f"right_{name}"])]
    return np.array([among.index(name) for name in sided])


def joints(*names: str) -> Int[np.ndarray, " joint"]:
    return places_of(names, JOINT_NAMES)


PARENTS = np.array([-1 if parent is None else JOINT_NAMES.index(parent) for parent, _ in _JOINTS.values()])
PROPORTIONS = np.array([offset for _, offset in _JOINTS.values()], np.float32)
FOOT_POINTS = joints("left_ankle", "left_foot", "right_ankle", "right_foot")
"""The joints that stand for the four contacts."""
CONTACT_NAMES = ("left_heel", "left_toe", "right_heel", "right_toe")
MOVING = np.setdiff1d(np.arange(len(JOINT_NAMES)), joints("foot", "wrist", "hand"))
"""The 18 joints whose rotation is estimated. Toes, wrists and hands follow their parents."""
FOLLOWS = np.searchsorted(MOVING, np.arange(len(JOINT_NAMES)))
"""For each joint, the place in `MOVING` of the joint whose world rotation it has."""
for _joint in np.setdiff1d(np.arange(len(JOINT_NAMES)), MOVING):
    FOLLOWS[_joint] = FOLLOWS[PARENTS[_joint]]

LEG_SHARE = float(np.abs(PROPORTIONS[joints("knee", "ankle")]).sum()) / 2
"""From hip to ankle, as a share of standing height."""
DEFAULT_HEIGHT = 1.70
HEIGHT_RANGE = (0.9, 2.4)
_TOE_DEPTH, _FLESH_DEPTH = 0.014, 0.025


def check_height(height: float) -> float:
    """`height` if a person can be that tall in metres."""
    low, high = HEIGHT_RANGE
    if low <= height <= high:
        return height
    fix = f" For {height:g} cm, give {height / 100:g}." if low <= height / 100 <= high else ""
    raise NocamError(f"The height is {height:g}. Expected metres, from {low} to {high}.{fix}")


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A tree of ball joints. With identity rotations it stands in a T-pose, facing +Z."""

    joint_names: tuple[str, ...]
    parents: Int[np.ndarray, " joint"]
    """Each joint's parent, which comes before it; -1 for the first."""
    offsets: Float[np.ndarray, "joint 3"]
    """Each joint's place relative to its parent in the T-pose, in metres."""

    @staticmethod
    def from_height(height: float = DEFAULT_HEIGHT) -> Skeleton:
        return Skeleton.from_offsets(PROPORTIONS * check_height(height))

    @staticmethod
    def from_offsets(offsets: Float[np.ndarray, "24 3"]) -> Skeleton:
        """Our joints with someone's own bones."""
        return Skeleton(JOINT_NAMES, PARENTS, np.asarray(offsets, np.float32))

    @cached_property
    def height(self) -> float:
        """The standing height that goes with these legs."""
        return float(np.linalg.norm(self.offsets[joints("knee", "ankle")], axis=-1).sum() / (2 * LEG_SHARE))

    @cached_property
    def depths(self) -> Float[np.ndarray, " joint"]:
        """How far above the floor each joint is when the body rests on it."""
        depths = np.full(len(self.parents), _FLESH_DEPTH * self.height, np.float32)
        depths[joints("foot")] = _TOE_DEPTH * self.height
        depths[joints("ankle")] = _TOE_DEPTH * self.height - self.offsets[joints("foot"), 1]
        return depths

    @cached_property
    def chains(self) -> Float[np.ndarray, "joint bone"]:
        """1 where the bone that ends at a joint (column) lies on the way from the root to another (row)."""
        chains = np.zeros((len(self.parents),) * 2, np.float32)
        for joint, parent in enumerate(self.parents[1:], 1):
            chains[joint] = chains[parent]
            chains[joint, joint] = 1
        return chains

    @cached_property
    def levers(self) -> Float[np.ndarray, "joint turning 3"]:
        """Forward kinematics as a linear map: joint j lies at the sum over k of world_rotation[k] @ levers[j, k]."""
        turns = self.parents[:, None] == np.arange(len(self.parents))
        return np.einsum("jb,bk,bi->jki", self.chains, turns, self.offsets)

    @cached_property
    def _position_map(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions are linear in products of two parts of a quaternion: the parts that count, and their weights."""
        count, (first, second) = len(self.parents), np.triu_indices(4)
        matrices = rot.MATRIX_FROM_PRODUCTS.reshape(4, 4, 3, 3)[first, second]
        matrices[first != second] *= 2
        weights = np.einsum("jkc,prc->kpjr", self.levers, matrices).reshape(-1, count * 3)
        used, starts = weights.any(1), 4 * np.arange(count)[:, None]
        return (starts + first).ravel()[used], (starts + second).ravel()[used], weights[used]

    def to_world(self, local: Float[np.ndarray, "*batch joint 4"]) -> Float[np.ndarray, "*batch joint 4"]:
        """World rotations from parent-relative ones."""
        world = local.copy()
        for joint, parent in enumerate(self.parents[1:], 1):
            world[..., joint, :] = rot.multiply(world[..., parent, :], local[..., joint, :])
        return world

    def to_local(self, world: Float[np.ndarray, "*batch joint 4"]) -> Float[np.ndarray, "*batch joint 4"]:
        """Parent-relative rotations from world ones."""
        local = rot.between(world.take(self.parents, -2), world)
        local[..., 0, :] = world[..., 0, :]
        return local

    def positions(self, world: Float[np.ndarray, "*batch joint 4"]) -> Float[np.ndarray, "*batch joint 3"]:
        """Joint positions relative to the root, from world rotations."""
        first, second, weights = self._position_map
        parts = np.ascontiguousarray(world.reshape(-1, 4 * len(self.parents)).T)
        return (parts.take(first, 0) * parts.take(second, 0)).T.dot(weights).reshape(*world.shape[:-1], 3)

    def lowest(self, positions: Float[np.ndarray, "*batch joint 3"]) -> Float[np.ndarray, "*batch"]:
        """The height of the body's lowest point: 0 when it rests on the floor."""
        return (positions[..., 1] - self.depths).min(-1)
