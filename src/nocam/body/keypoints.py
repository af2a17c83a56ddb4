"""The 17 keypoints of Human3.6M's order, and where they lie on our skeleton."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body.skeleton import JOINT_NAMES, joints

if TYPE_CHECKING:
    from jaxtyping import Float

KEYPOINT_NAMES = (
    "pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle",
    "spine", "thorax", "neck", "head",
    "left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist",
)  # fmt: skip
KEYPOINT_PARENTS = np.array([-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15])

_OUR_NAMES = {"spine": "spine2", "thorax": "shoulder"}
_FROM_JOINTS = np.array(
    [np.eye(len(JOINT_NAMES))[joints(_OUR_NAMES.get(name, name))].mean(0) for name in KEYPOINT_NAMES], np.float32
)


def keypoints(positions: Float[np.ndarray, "*batch 24 3"]) -> Float[np.ndarray, "*batch 17 3"]:
    """The keypoints of our joints. The thorax is the midpoint of the shoulders."""
    return _FROM_JOINTS @ positions
