"""Our skeleton's rotations from the 17 keypoints, in closed form, frame by frame.

Limbs point where the keypoints' do. Keypoints say nothing of twist: the plane in which a knee or elbow bends gives
the upper bone's, and a straight limb has as little as it can.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_shape import ANKLES, named
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.skeleton import FOLLOWS, JOINT_NAMES, MOVING, Skeleton, joints

if TYPE_CHECKING:
    from jaxtyping import Float

_SKELETON = Skeleton.from_height()
_LEFT, _RIGHT = named("left_hip", "left_shoulder"), named("right_hip", "right_shoulder")
_BELOW, _ABOVE = named("pelvis", "spine"), named("spine", "thorax")
_THORAX, _HEAD = named("thorax", "head")
_BASES, _MIDDLES, _ENDS = named("hip", "shoulder"), named("knee", "elbow"), named("ankle", "wrist")
_UPPER, _LOWER = joints("hip", "shoulder"), joints("knee", "elbow")
_TRUNK = joints("pelvis", "spine1", "spine2", "spine3", "collar")
_CHEST_SHARE = np.array([0, 1 / 3, 2 / 3, 1, 1, 1], np.float32)[:, None]
_NECK, _FEET = joints("neck", "head"), joints("ankle")
_REST = rot.normalise(_SKELETON.offsets[_LOWER])
_HINGES = np.array([rot.X, rot.X, -rot.Y, rot.Y])
_REST_AXES = np.stack([_HINGES, _REST, np.cross(_HINGES, _REST)], axis=1)
_IS_LEG = np.array([True, True, False, False])[:, None]
_STRAIGHT = np.where(_IS_LEG, 0.6, 0.25).astype(np.float32)
"""The sine of the bend at which its plane counts as much as the untwisted one."""
_LIFTED = 0.15
_AIRBORNE = 0.2
"""The lowest keypoint is this high before the body counts as off the floor. Kinect puts ankles at 0.13 m."""


def fit_rotations(keypoints: Float[np.ndarray, "time 17 3"]) -> Float[np.ndarray, "time 24 4"]:
    """World rotations."""
    world = np.empty((len(keypoints), len(JOINT_NAMES), 4), np.float32)
    across, up = keypoints[:, _LEFT] - keypoints[:, _RIGHT], keypoints[:, _ABOVE] - keypoints[:, _BELOW]
    neck = keypoints[:, _HEAD, None] - keypoints[:, _THORAX, None]
    trunk = rot.from_matrix(rot.two_axes_matrix(across[:, [0, 1, 1]], np.concatenate([up, neck], axis=1)))
    world[:, _TRUNK] = rot.blend(trunk[:, :1], trunk[:, 1:2], _CHEST_SHARE)
    world[:, _NECK] = trunk[:, 2:]

    upper = rot.normalise(keypoints[:, _MIDDLES] - keypoints[:, _BASES])
    lower = rot.normalise(keypoints[:, _ENDS] - keypoints[:, _MIDDLES])
    rest_axes = _REST_AXES @ rot.to_matrix(trunk[:, [0, 0, 1, 1]]).swapaxes(-1, -2)
    hinge, rest = rest_axes[:, :, 0], rest_axes[:, :, 1]
    untwisted = hinge - (rest + upper) * rot.dot(hinge, upper) / (1.001 + rot.dot(rest, upper))
    bend = rot.cross(upper, lower)
    bend *= np.where(_IS_LEG, np.maximum(rot.dot(rot.normalise(bend), untwisted), 0), 1)  # knees don't bend backward
    world[:, _UPPER] = turn = rot.from_matrix(rot.two_axes_matrix(bend + _STRAIGHT * untwisted, upper) @ _REST_AXES)
    world[:, _LOWER] = turn = rot.multiply(rot.shortest_arc(upper, lower), turn)

    # A foot lies flat while it is the lower one and its shank is upright; otherwise it goes with the shank.
    ankles = keypoints[:, ANKLES, 1:2]
    free = np.maximum((ankles - ankles.min(1, keepdims=True)) / _LIFTED, 2 + 4 * lower[:, :2, 1:2])
    world[:, _FEET] = rot.blend(rot.about(rot.Y, rot.heading(turn[:, :2])), turn[:, :2], np.clip(free, 0, 1))
    return world[:, MOVING[FOLLOWS]]


def fit_skeleton(
    keypoints: Float[np.ndarray, "time 17 3"], height: float
) -> tuple[Float[np.ndarray, "time 24 4"], Float[np.ndarray, "time 24 3"]]:
    """Parent-relative rotations and positions of our skeleton at that height, over the keypoints, on the floor."""
    world = fit_rotations(keypoints)
    positions, scale = _SKELETON.positions(world), height / _SKELETON.height
    root = keypoints.mean(1) - scale * keypoints_of(positions).mean(1)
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
