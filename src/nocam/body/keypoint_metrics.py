"""How far estimated keypoints are from the true ones, in metres."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoint_shape import limb_lengths

if TYPE_CHECKING:
    from jaxtyping import Float

    Keypoints = Float[np.ndarray, "time 17 3"]
    Distances = Float[np.ndarray, "time 17"]


def best_rotation(
    source: Float[np.ndarray, "*batch n 3"], goal: Float[np.ndarray, "*batch n 3"]
) -> Float[np.ndarray, "*batch 3 3"]:
    """The rotation, never a reflection, that takes centred points closest to others (Kabsch)."""
    left, _, right = np.linalg.svd(goal.swapaxes(-1, -2) @ source)
    left[..., -1] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def absolute(estimate: Keypoints, truth: Keypoints) -> Distances:
    return np.linalg.norm(estimate - truth, axis=-1)


def pelvis_aligned(estimate: Keypoints, truth: Keypoints) -> Distances:
    return absolute(estimate - estimate[:, :1], truth - truth[:, :1])


def procrustes(estimate: Keypoints, truth: Keypoints) -> Distances:
    """After the shift, turn and scaling that fit each frame best."""
    source, goal = estimate - estimate.mean(1, keepdims=True), truth - truth.mean(1, keepdims=True)
    source = source @ best_rotation(source, goal).swapaxes(1, 2)
    scale = (source * goal).sum((1, 2), keepdims=True) / ((source**2).sum((1, 2), keepdims=True) + 1e-12)
    return absolute(scale * source, goal)


def limb_spread(keypoints: Keypoints) -> float:
    """The standard deviation of each limb's length over one recording, averaged over the limbs."""
    return float(limb_lengths(keypoints).std(0).mean())


def jerk(keypoints: Keypoints, time: Float[np.ndarray, " time"]) -> Float[np.ndarray, " time-3"]:
    """The mean size of the third derivative, in m/s³, for any spacing of the frames."""
    change = keypoints.astype(float)
    for order in (1, 2, 3):
        change = np.diff(change, axis=0) * order / (time[order:] - time[:-order])[:, None, None]
    return np.linalg.norm(change, axis=-1).mean(1)
