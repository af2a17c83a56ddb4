"""Joint angles as anatomists name them: zero when standing upright, arms hanging, palms to the thighs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.skeleton import JOINT_NAMES

if TYPE_CHECKING:
    from jaxtyping import Float

    Angles = tuple[np.ndarray, np.ndarray, np.ndarray]

# The joints that turn the segments on either side, then the name and sign of the turns about X, Z and Y.
_SPINE = {"flexion": 1, "bending": -1, "rotation": 1}
_MIDLINE = {"trunk": ("pelvis", "spine3", _SPINE), "neck": ("spine3", "head", _SPINE)}
_LIMBS = {
    "hip": ("pelvis", "hip", {"flexion": -1, "adduction": -1, "rotation": -1}),
    "knee": ("hip", "knee", {"flexion": 1, "adduction": -1, "rotation": -1}),
    "ankle": ("knee", "ankle", {"dorsiflexion": -1, "inversion": -1, "rotation": -1}),
    "shoulder": ("spine3", "shoulder", {"flexion": -1, "abduction": 1, "rotation": -1}),
    "elbow": ("shoulder", "elbow", {"flexion": -1, "adduction": -1, "rotation": -1}),
}
_MIRROR = np.array([1, 1, -1, -1], np.float32)
_ARM_UP = rot.about(rot.Z, np.float32(np.pi / 2))


def joint_angles(world: Float[np.ndarray, "time joint 4"]) -> dict[str, Float[np.ndarray, " time"]]:
    """Radians by name, such as `left_knee_flexion`, from world rotations. Both sides have the same signs."""

    def segment(name: str, side: str = "") -> np.ndarray:
        """A segment's rotation from the anatomical pose; the right side is seen in a mirror."""
        wxyz = world[:, JOINT_NAMES.index(name if name in JOINT_NAMES else side + name)]
        wxyz = wxyz * _MIRROR if side == "right_" else wxyz
        return rot.multiply(wxyz, _ARM_UP) if name in ("shoulder", "elbow") else wxyz

    pelvis = rot.to_matrix(segment("pelvis"))
    angles = {
        "pelvis_heading": np.arctan2(pelvis[:, 0, 2], pelvis[:, 2, 2]),
        "pelvis_tilt": -np.arcsin(pelvis[:, 1, 2].clip(-1, 1)),
        "pelvis_obliquity": np.arctan2(pelvis[:, 1, 0], pelvis[:, 1, 1]),
    }
    for side, table in (("", _MIDLINE), ("left_", _LIMBS), ("right_", _LIMBS)):
        for joint, (near, far, signs) in table.items():
            split = _swing_and_twist if joint == "shoulder" else _cardan
            turns = split(rot.between(segment(near, side), segment(far, side)))
            angles |= {f"{side}{joint}_{name}": signs[name] * turn for name, turn in zip(signs, turns, strict=True)}
    return angles


def _cardan(wxyz: Float[np.ndarray, "time 4"]) -> Angles:
    """The angles of Rx Rz Ry: the joint coordinate system of gait analysis."""
    matrix = rot.to_matrix(wxyz)
    about_z = -np.arcsin(matrix[:, 0, 1].clip(-1, 1))
    return np.arctan2(matrix[:, 2, 1], matrix[:, 1, 1]), about_z, np.arctan2(matrix[:, 0, 2], matrix[:, 0, 0])


def _swing_and_twist(wxyz: Float[np.ndarray, "time 4"]) -> Angles:
    """The shortest swing of the bone, as a rotation vector, and the turn about the bone.

    Cardan angles have no meaning with an arm held out to the side; these have none only with it straight up.
    """
    twist = rot.heading(wxyz * np.copysign(1, wxyz[:, :1]))
    swing = rot.to_rotvec(rot.multiply(wxyz, rot.about(rot.Y, -twist)))
    return swing[:, 0], swing[:, 2], twist
