"""Our skeleton's rotations from the 17 keypoints, in closed form, frame by frame.

Limbs point where the keypoints' do. Keypoints say nothing of twist: the plane in which a knee or elbow bends gives
the upper bone's, and a straight limb has as little as it can.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_shape import ANKLES, KEYPOINTS, named
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.skeleton import FOLLOWS, JOINT_NAMES, Skeleton, joints

if TYPE_CHECKING:
    from jaxtyping import Float

_SKELETON = Skeleton.from_height()
_DIRECTIONS = np.concatenate([
    np.eye(KEYPOINTS, dtype=np.float32)[named(*ends)] - np.eye(KEYPOINTS, dtype=np.float32)[named(*starts)]
    for starts, ends in [
        (("right_hip", "right_shoulder", "right_shoulder"), ("left_hip", "left_shoulder", "left_shoulder")),
        (("pelvis", "spine", "thorax"), ("spine", "thorax", "head")),
        (("hip", "shoulder"), ("knee", "elbow")),
        (("knee", "elbow"), ("ankle", "wrist")),
    ]
])  # fmt: skip
"""Across and along the pelvis, the chest and the head; then along the upper and the lower limbs."""
_UPPER, _LOWER = joints("hip", "shoulder"), joints("knee", "elbow")
_FITTED = [
    *joints("pelvis", "spine1", "spine2", "spine3", "collar", "neck", "head"),
    *_UPPER,
    *_LOWER,
    *joints("ankle"),
]
_IN_ORDER = np.argsort(_FITTED)[FOLLOWS]
_BASE_OF_LIMB = np.array([0, 0, 1, 1])
_CHEST_SHARE = np.array([0, 1 / 3, 2 / 3, 1, 1, 1], np.float32)[:, None]
_REST = rot.normalise(_SKELETON.offsets[_LOWER])
_HINGES = np.array([rot.X, rot.X, -rot.Y, rot.Y])
_REST_AXES = np.stack([_HINGES, _REST, np.cross(_HINGES, _REST)], axis=1)
_LEVEL = np.array([1, 0, 1, 0], np.float32)
"""The parts of a quaternion that make its heading."""
_STRAIGHT = np.array([[0.6], [0.6], [0.25], [0.25]], np.float32)
"""The sine of the bend at which its plane counts as much as the untwisted one."""
_LIFTED = 0.15
_AIRBORNE = 0.2
"""The lowest keypoint is this high before the body counts as off the floor. Kinect puts ankles at 0.13 m."""


def fit_rotations(keypoints: Float[np.ndarray, "time 17 3"]) -> Float[np.ndarray, "time 24 4"]:
    """World rotations."""
    directions = rot.normalise(_DIRECTIONS @ keypoints.astype(np.float32, copy=False))
    axes, upper, lower = (
        rot.two_axes_matrix(directions[:, :3], directions[:, 3:6]),
        directions[:, 6:10],
        directions[:, 10:],
    )
    trunk = rot.from_matrix(axes)
    spine, head = rot.blend(trunk[:, :1], trunk[:, 1:2], _CHEST_SHARE), trunk[:, 2:]

    rest_axes = _REST_AXES @ axes.take(_BASE_OF_LIMB, 1).swapaxes(-1, -2)
    hinge, rest = rest_axes[:, :, 0], rest_axes[:, :, 1]
    untwisted = hinge - (rest + upper) * rot.dot(hinge, upper) / (1.001 + rot.dot(rest, upper))
    bend = rot.cross(upper, lower)
    knees = bend[:, :2]
    knees *= np.maximum(rot.dot(rot.normalise(knees), untwisted[:, :2]), 0)  # they don't bend backward
    uppers = rot.from_matrix(rot.two_axes_matrix(bend + _STRAIGHT * untwisted, upper) @ _REST_AXES)
    lowers = rot.multiply(rot.shortest_arc(upper, lower), uppers)

    # A foot lies flat while it is the lower one and its shank is upright; otherwise it goes with the shank.
    ankles, shanks = keypoints[..., 1:2].take(ANKLES, 1), lowers[:, :2]
    free = np.maximum(np.maximum(ankles - ankles[:, ::-1], 0) / _LIFTED, 2 + 4 * lower[:, :2, 1:2])
    feet = rot.blend(rot.normalise(shanks * _LEVEL), shanks, np.minimum(free, 1))
    return np.concatenate([spine, head, head, uppers, lowers, feet], 1, dtype=np.float32).take(_IN_ORDER, 1)


def fit_skeleton(
    keypoints: Float[np.ndarray, "time 17 3"], height: float
) -> tuple[Float[np.ndarray, "time 24 4"], Float[np.ndarray, "time 24 3"]]:
    """Parent-relative rotations and positions of our skeleton at that height, over the keypoints, on the floor."""
    world = fit_rotations(keypoints)
    positions, scale = _SKELETON.positions(world), height / _SKELETON.height
    root = (keypoints - scale * keypoints_of(positions)).sum(1) / KEYPOINTS
    root[:, 1] = np.maximum(keypoints[..., 1].min(1) - _AIRBORNE, 0) - scale * _SKELETON.lowest(positions)
    return _SKELETON.to_local(world), scale * positions + root[:, None]


_NAMESAKES = {
    "spine1": "spine",
    "spine2": "spine",
    "spine3": "spine",
    "collar": "thorax",
    "foot": "ankle",
    "hand": "wrist",
}
NEAREST_KEYPOINT = np.zeros(len(JOINT_NAMES), int)
"""For each of our joints, the keypoint that stands for it."""
for _name in {name.removeprefix("left_").removeprefix("right_") for name in JOINT_NAMES}:
    NEAREST_KEYPOINT[joints(_name)] = named(_NAMESAKES.get(_name, _name))
