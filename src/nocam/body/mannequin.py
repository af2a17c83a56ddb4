"""A solid figure to put on a skeleton: a few smooth tubes, skinned to its joints."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.skeleton import JOINT_NAMES, Skeleton

if TYPE_CHECKING:
    from jaxtyping import Float, Int

COLOUR = (96, 150, 214)
"""Red, green and blue, in sRGB."""
_AROUND = 14


@dataclass(frozen=True)
class _Tube:
    """A closed part of the body. Lengths are thousandths of standing height, for the left side of a T-pose."""

    axes: str
    """The axes of its length, its width and its depth."""
    blend: float
    """How far to either side of a joint the skin follows both bones."""
    outline: tuple[tuple[str, float, float, float, float], ...]
    """Ellipses from end to end: a joint, how far beyond it, half the width, half the depth, and a shift in depth."""


# fmt: off
_TRUNK = (
    _Tube("yxz", 40, (
        ("pelvis", -90, 0, 0, -4), ("pelvis", -88, 45, 38, -4), ("pelvis", -50, 100, 68, -8), ("pelvis", 0, 91, 62, -2),
        ("spine1", 0, 74, 51, 4), ("spine2", 0, 81, 57, 6), ("spine3", 0, 96, 69, 8), ("spine3", 50, 102, 63, 4),
        ("neck", -20, 92, 43, -2), ("neck", 0, 36, 32, -2), ("neck", 22, 26, 28, 2), ("neck", 66, 28, 30, 8),
        ("neck", 70, 0, 0, 8),
    )),
    _Tube("yxz", 1, (
        ("head", -38, 0, 0, 28), ("head", -37, 20, 22, 26), ("head", -14, 38, 46, 12), ("head", 28, 46, 59, 4),
        ("head", 72, 45, 55, 2), ("head", 95, 22, 28, 0), ("head", 96, 0, 0, 0),
    )),
    _Tube("yxz", 1, (("head", 0, 0, 0, 57), ("head", 1, 11, 16, 58), ("head", 34, 4, 6, 55), ("head", 36, 0, 0, 55))),
)
_LIMBS = (
    _Tube("yxz", 28, (
        ("hip", 48, 0, 0, 0), ("hip", 44, 28, 34, 0), ("hip", 0, 51, 57, -2), ("hip", -75, 51, 55, 3),
        ("knee", 55, 35, 38, 3), ("knee", 0, 31, 33, 2), ("knee", -28, 29, 31, 0), ("knee", -75, 36, 40, -7),
        ("knee", -165, 22, 24, -3), ("knee", -230, 16, 19, 0), ("knee", -260, 20, 24, 0), ("knee", -264, 0, 0, 0),
    )),
    _Tube("zxy", 12, (
        ("ankle", -36, 0, 0, -26), ("ankle", -35, 16, 15, -27), ("ankle", -15, 22, 25, -17), ("ankle", 18, 23, 27, -15),
        ("ankle", 45, 27, 17, -25), ("foot", 0, 30, 12, -2), ("foot", 34, 23, 9, -5), ("foot", 38, 0, 0, -6),
    )),
    _Tube("xyz", 1, (
        ("collar", -12, 0, 0, -6), ("collar", -10, 38, 30, -6), ("collar", 40, 30, 40, -5), ("collar", 92, 23, 29, -4),
        ("collar", 102, 0, 0, -4),
    )),
    _Tube("xyz", 18, (
        ("shoulder", -23, 0, 0, 0), ("shoulder", -22, 18, 22, 0), ("shoulder", 8, 34, 37, 0),
        ("shoulder", 50, 28, 30, 0), ("elbow", -60, 25, 28, 0), ("elbow", 0, 20, 21, 0), ("elbow", 38, 24, 25, 0),
        ("wrist", -30, 13, 17, 0), ("wrist", 0, 10, 14, 0), ("wrist", 28, 11, 25, 1), ("hand", 14, 8, 25, 0),
        ("hand", 54, 6, 17, 0), ("hand", 56, 0, 0, 0),
    )),
    _Tube("xyz", 1, (
        ("wrist", 8, 0, 0, 8), ("wrist", 12, 10, 12, 14), ("wrist", 34, 8, 9, 30), ("wrist", 56, 6, 6, 36),
        ("wrist", 58, 0, 0, 36),
    )),
)
# fmt: on


@dataclass(frozen=True, eq=False)
class Mannequin:
    """A triangle mesh in the T-pose, about the pelvis."""

    joints: Float[np.ndarray, "joint 3"]
    vertices: Float[np.ndarray, "vertex 3"]
    faces: Int[np.ndarray, "face 3"]
    """Anticlockwise, seen from outside."""
    weights: Float[np.ndarray, "vertex joint"]
    """How much each vertex follows each joint. Rows sum to 1, and have at most four entries."""

    @staticmethod
    def of(skeleton: Skeleton) -> Mannequin:
        rest, unit = skeleton.chains @ skeleton.offsets, skeleton.height / 1000
        sided = [(tube, "") for tube in _TRUNK] + [(tube, side) for tube in _LIMBS for side in ("left_", "right_")]
        vertices, faces, weights = zip(*(_mesh(tube, side, rest, unit) for tube, side in sided), strict=True)
        starts = np.cumsum([0, *map(len, vertices)])
        return Mannequin(
            rest,
            np.concatenate(vertices, dtype=np.float32),
            np.concatenate([part + start for part, start in zip(faces, starts, strict=False)]),
            np.concatenate(weights, dtype=np.float32),
        )

    @cached_property
    def normals(self) -> Float[np.ndarray, "vertex 3"]:
        first, second, third = self.vertices[self.faces.T]
        normals = np.zeros_like(self.vertices)
        np.add.at(normals, self.faces, np.cross(second - first, third - first)[:, None])
        return rot.normalise(normals)

    def posed(
        self, world: Float[np.ndarray, "joint 4"], positions: Float[np.ndarray, "joint 3"]
    ) -> tuple[Float[np.ndarray, "vertex 3"], Float[np.ndarray, "vertex 3"]]:
        """The vertices and normals when the joints have these world rotations and positions."""
        turns = (self.weights @ rot.to_matrix(world).reshape(-1, 9)).reshape(-1, 3, 3)
        shifts = self.weights @ (positions - rot.rotate(world, self.joints))
        return np.einsum("vij,vj->vi", turns, self.vertices) + shifts, np.einsum("vij,vj->vi", turns, self.normals)


def _mesh(tube: _Tube, side: str, rest: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices, faces and weights of one tube."""
    along, wide, deep = np.eye(3)[["xyz".index(axis) for axis in tube.axes]] * [-1 if side == "right_" else 1, 1, 1]
    anchors = [JOINT_NAMES.index(side + name) for name, *_ in tube.outline]
    beyond, width, depth, shift = np.array([sizes for _, *sizes in tube.outline]).T[..., None] * unit
    outline = np.stack([rest[anchors] + beyond * along + shift * deep, width * wide, depth * deep], 1)
    # Cutting each corner of the outline rounds it.
    rings = np.stack([3 * outline[:-1] + outline[1:], outline[:-1] + 3 * outline[1:]], 1).reshape(-1, 3, 3)[1:-1] / 4
    turn = np.arange(_AROUND) * 2 * np.pi / _AROUND + np.pi / 2
    skin = np.stack([np.ones(_AROUND), np.cos(turn), np.sin(turn)], 1) @ rings
    vertices = np.concatenate([outline[:1, 0], skin.reshape(-1, 3), outline[-1:, 0]])

    grid = np.clip(np.arange(1 - _AROUND, len(vertices) - 1 + _AROUND), 0, len(vertices) - 1).reshape(-1, _AROUND)
    beside = np.roll(grid, -1, axis=1)
    halves = [grid[1:-1], beside[1:-1], beside[2:]], [grid[:-2], beside[1:-1], grid[1:-1]]
    faces = np.concatenate([np.stack(half, -1).reshape(-1, 3) for half in halves])
    direction = along * np.sign((vertices[-1] - vertices[0]) @ along)
    if np.cross(wide, deep) @ direction < 0:
        faces = faces[:, ::-1]

    bones = list(dict.fromkeys(anchors))
    share = np.clip(0.5 + ((vertices[:, None] - rest[bones[1:]]) @ direction) / (2 * tube.blend * unit), 0, 1)
    passed = np.minimum.accumulate(share * share * (3 - 2 * share), axis=1)
    weights = np.zeros((len(vertices), len(rest)))
    weights[:, bones] = 0 - np.diff(passed, axis=1, prepend=1, append=0)
    return vertices, faces, weights
