"""The limbs between the 17 keypoints."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoints import KEYPOINT_NAMES, KEYPOINT_PARENTS
from nocam.body.skeleton import places_of

if TYPE_CHECKING:
    from jaxtyping import Float, Int

KEYPOINTS = len(KEYPOINT_NAMES)


def named(*names: str) -> Int[np.ndarray, " keypoint"]:
    return places_of(names, KEYPOINT_NAMES)


TO_LIMBS = np.eye(KEYPOINTS, dtype=np.float32)[1:] - np.eye(KEYPOINTS, dtype=np.float32)[KEYPOINT_PARENTS[1:]]
"""Limb i is the vector to keypoint i + 1 from its parent."""
FROM_LIMBS = np.vstack([np.zeros(KEYPOINTS - 1), np.linalg.inv(TO_LIMBS[:, 1:])]).astype(np.float32)
"""Pelvis-relative keypoints from limbs."""
_ALONG = np.array([0.2, 0.6, 1.0], np.float32)[:, None, None]
SPOTS = (np.eye(KEYPOINTS, dtype=np.float32)[KEYPOINT_PARENTS[1:]] + _ALONG * TO_LIMBS).reshape(-1, KEYPOINTS)
"""Three places on each limb, as weights of the keypoints."""
ANKLES = named("ankle")
MIRRORED = np.arange(KEYPOINTS)
_PAIRS = named("hip", "knee", "ankle", "shoulder", "elbow", "wrist").reshape(-1, 2)
MIRRORED[_PAIRS] = _PAIRS[:, ::-1]

_UPRIGHT = np.zeros(KEYPOINTS, np.float32)
_UPRIGHT[named("knee", "ankle")], _UPRIGHT[named("spine", "thorax", "neck", "head")] = 0.5, 1
_STATURE_OVER_CHAIN = 1.135
"""From MARS's shortest and tallest subjects, 1.60 and 1.92 m."""
_FROM_HIPS = TO_LIMBS.copy()  # the spine starts there, wherever a skeleton puts its pelvis
_FROM_HIPS[named("spine")[0] - 1, [0, *named("hip")]] = 0, -0.5, -0.5


def limb_lengths(keypoints: Float[np.ndarray, "*batch 17 3"]) -> Float[np.ndarray, "*batch 16"]:
    return np.linalg.norm(TO_LIMBS @ keypoints, axis=-1)


def stature(keypoints: Float[np.ndarray, "*batch 17 3"]) -> Float[np.ndarray, "*batch"]:
    """Standing height in any pose, from the chain of limbs between ankles and head."""
    limbs = _FROM_HIPS @ keypoints
    return _STATURE_OVER_CHAIN * np.sqrt(np.vecdot(limbs, limbs)) @ _UPRIGHT[1:]
