"""How far the radar tracker's keypoints turn each of the IMUs' segments.

The IMUs err bone by bone, and the errors add up toward the hands and feet. The radar also errs keypoint by keypoint.
Both trackers' `uncertainty` gives the variances, and the turns are the least-squares answer. So a wrist that the radar
sees moves the upper arm, if the forearm carries a sensor.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_fit import NEAREST_KEYPOINT, fit_rotations
from nocam.body.keypoint_shape import FROM_LIMBS, TO_LIMBS, named
from nocam.body.keypoints import KEYPOINT_PARENTS
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.skeleton import FOLLOWS, JOINT_NAMES, MOVING, joints
from nocam.fusion.movement import energy
from nocam.imu.sites import SITE_JOINTS

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

# Chosen on the validation subjects.
_OFF_BONE = 0.2
"""The uncertainty of a bone that carries a sensor, as a share of its length."""
_OWN_SHARE = 0.35
"""At least this share of a keypoint's variance is its own bone's."""
_UNCHAINED = 0.05
"""The share of the radar's variance that a keypoint does not pass on."""
_WARY, _ALONE = 2.0, 0.4
"""Factors on the radar's uncertainty. Both trackers fall back on the same usual pose, so the radar adds less than it
claims; and with no sensor heard, the IMUs' pose adds nothing."""
_TRUST_SECONDS, _USUAL_MISS = 3.0, 0.4
"""The trackers' squared distance should be this share of their squared radii. The excess counts against the radar."""
_LEAST, _NO_IDEA = 0.01, 100.0

_PARENTS = KEYPOINT_PARENTS[1:]
_CHAINS = FROM_LIMBS[1:]

_UPPER, _LOWER, _FEET = joints("hip", "shoulder"), joints("knee", "elbow"), joints("ankle")
_LIMBS, _LIMB_BONES = np.concatenate([_UPPER, _LOWER]), named("knee", "elbow", "ankle", "wrist") - 1
_TRUNK_OF_LIMB = np.tile(joints("pelvis", "pelvis", "spine3", "spine3"), 2)
_CARRIES = SITE_JOINTS[:, None] == np.arange(len(JOINT_NAMES))
_SURE = np.setdiff1d(SITE_JOINTS[1:], _LIMBS)
_ON_BONE = np.zeros((len(SITE_JOINTS), len(_PARENTS)), bool)
_ON_BONE[:, _LIMB_BONES], _ON_BONE[:, named("hip") - 1] = _CARRIES[:, _LIMBS], _CARRIES[:, :1]


def _bone_variances(uncertainty: Float[np.ndarray, "time 17"]) -> Float[np.ndarray, "time 16"]:
    total = uncertainty**2
    return np.maximum(total[:, 1:] - total[:, _PARENTS], _OWN_SHARE * total[:, 1:]) + _LEAST**2


def _chained(variances: Float[np.ndarray, "time 16"]) -> Float[np.ndarray, "time 16 16"]:
    return (_CHAINS * variances[:, None]) @ _CHAINS.T


class Limbs:
    """It keeps count of whether the radar is as good as it claims."""

    def __init__(self) -> None:
        self._distrust, self._time = 1.0, -np.inf

    def turns(
        self,
        time: Float[np.ndarray, " time"],
        imu: Float[np.ndarray, "time 17 3"],
        imu_uncertainty: Float[np.ndarray, "time 24"],
        sensors: Bool[np.ndarray, "time site"],
        radar: Float[np.ndarray, "time 17 3"],
        radar_uncertainty: Float[np.ndarray, "time 24"],
        held: Bool[np.ndarray, " time"],
    ) -> tuple[Float[np.ndarray, "time 24 4"], Float[np.ndarray, "time 24"]]:
        """The turn to give each joint in the world, and the share of its uncertainty that is left.

        Both sets of keypoints are relative to the pelvis, in one world. A `held` pose counts only without sensors.
        """
        ours, theirs = (keypoints_of(radii[..., None])[..., 0] for radii in (imu_uncertainty, radar_uncertainty))
        excess = (energy(radar - imu) / _USUAL_MISS - np.vecdot(ours, ours)) / (np.vecdot(theirs, theirs) + 1e-6)
        factors = []
        for now, seen, repeated, heard in zip(*(a.tolist() for a in (time, excess, held, sensors.any(1))), strict=True):
            share, self._time = min(abs(now - self._time) / _TRUST_SECONDS, 0.1), now
            self._distrust += (seen - self._distrust) * share * (not repeated)
            factors.append([max(self._distrust, 1) ** 0.5 * ((_NO_IDEA if repeated else _WARY) if heard else _ALONE)])
        return _least_squares(imu, ours, sensors, radar, theirs * np.array(factors, np.float32))


def _least_squares(
    imu: Float[np.ndarray, "time 17 3"],
    imu_uncertainty: Float[np.ndarray, "time 17"],
    sensors: Bool[np.ndarray, "time site"],
    radar: Float[np.ndarray, "time 17 3"],
    radar_uncertainty: Float[np.ndarray, "time 17"],
) -> tuple[Float[np.ndarray, "time 24 4"], Float[np.ndarray, "time 24"]]:
    bones, variances = TO_LIMBS @ imu, _bone_variances(imu_uncertainty)
    worn = np.minimum(variances, _OFF_BONE**2 * rot.dot(bones, bones)[..., 0])
    variances = np.where(sensors @ _ON_BONE, worn, variances)
    ours = _chained(variances)
    theirs = (1 - _UNCHAINED) * _chained(_bone_variances(radar_uncertainty))
    theirs += _UNCHAINED * radar_uncertainty[:, 1:, None] ** 2 * np.eye(len(_PARENTS), dtype=np.float32)
    gain = np.linalg.solve(ours + theirs, ours).swapaxes(1, 2)
    fused = imu.copy()
    fused[:, 1:] += gain @ (radar - imu)[:, 1:]
    left = np.ones(imu_uncertainty.shape, np.float32)
    left[:, 1:] -= (gain * ours).sum(-1) / ours.diagonal(0, 1, 2)

    before, after = np.split(fit_rotations(np.concatenate([imu, fused])), 2)
    turns, measured = rot.multiply(after, rot.inverse(before)), (sensors @ _CARRIES)[..., None]
    # Keypoints say nothing of twist: a limb takes its sensor's, or else turns with the trunk. Then it is aimed.
    carried = np.where(measured[:, _LIMBS], rot.IDENTITY, turns[:, _TRUNK_OF_LIMB])
    aim = rot.shortest_arc(rot.rotate(carried, bones[:, _LIMB_BONES]), (TO_LIMBS @ fused)[:, _LIMB_BONES])
    turns[:, _LIMBS] = rot.multiply(aim, carried)
    turns[:, _FEET] = turns[:, _LOWER[:2]]
    turns[:, _SURE] = np.where(measured[:, _SURE], rot.IDENTITY, turns[:, _SURE])
    return turns[:, MOVING[FOLLOWS]], np.sqrt(np.maximum(left, 0))[:, NEAREST_KEYPOINT]
