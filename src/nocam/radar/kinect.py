"""Where a Kinect would put the 17 keypoints. Real radar labels are a Kinect's, so simulated ones follow them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_shape import named

if TYPE_CHECKING:
    from jaxtyping import Float

_HIPS, _SHOULDERS, _ANCHORS = named("hip"), named("shoulder"), named("knee", "shoulder")
_TRUNK, _NECK = named("spine", "thorax"), named("neck", "head")
# MARS's median proportions over those of our skeleton at the same stature.
_LIMBS = ("hip", "knee", 0.885), ("knee", "ankle", 0.885), ("shoulder", "elbow", 0.82), ("elbow", "wrist", 0.88)
_HIP_WIDTH, _SHOULDER_WIDTH = 0.98, 1.04
# The same, in lengths of the trunk from the hips to the shoulders.
_UP_THE_TRUNK, _UP_THE_NECK = np.array([[[0.65], [1.12]], [[0.15], [0.45]]], np.float32)
_HIPS_AHEAD, _SHOULDERS_UP = 0.08, 1.03


def as_kinect(keypoints: Float[np.ndarray, "*batch 17 3"]) -> Float[np.ndarray, "*batch 17 3"]:
    """From our skeleton's keypoints. Limbs keep their directions, and knees and shoulders their middle."""
    hips, shoulders = keypoints[..., _HIPS, :], keypoints[..., _SHOULDERS, :]
    base, top = hips.mean(-2, keepdims=True), shoulders.mean(-2, keepdims=True)
    trunk = top - base
    length = np.linalg.norm(trunk, axis=-1, keepdims=True)
    ahead = rot.normalise(np.cross(hips[..., :1, :] - base, trunk))
    # Skeletons disagree on the neck's slope, and a Kinect sees little of it.
    neck = rot.normalise(rot.normalise(keypoints[..., _NECK[1:], :] - top) + 2 * rot.normalise(trunk))

    seen = np.zeros_like(keypoints)
    seen[..., _TRUNK, :] = _UP_THE_TRUNK * trunk
    seen[..., _NECK, :] = _UP_THE_TRUNK[1] * trunk + _UP_THE_NECK * length * neck
    seen[..., _HIPS, :] = _HIP_WIDTH * (hips - base) + _HIPS_AHEAD * length * ahead
    seen[..., _SHOULDERS, :] = _SHOULDER_WIDTH * (shoulders - top) + _SHOULDERS_UP * trunk
    for start, end, scale in _LIMBS:
        limb = keypoints[..., named(end), :] - keypoints[..., named(start), :]
        seen[..., named(end), :] = seen[..., named(start), :] + scale * limb
    return seen + (keypoints - seen)[..., _ANCHORS, :].mean(-2, keepdims=True)
