import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_fit import fit_rotations, fit_skeleton
from nocam.body.keypoint_shape import MIRRORED, TO_LIMBS, limb_lengths, named, stature
from nocam.body.keypoints import keypoints
from nocam.body.skeleton import joints
from nocam.body.synthetic import exercise

MOTION = exercise(1.8, 10)
KEYPOINTS = keypoints(MOTION.positions)


def test_our_own_skeleton_comes_back_at_any_heading():
    turn = rot.about(rot.Y, np.linspace(0, 6, len(MOTION)))[:, None]
    positions = rot.rotate(turn, MOTION.positions)
    rotations, fitted = fit_skeleton(keypoints(positions), 1.8)
    assert np.linalg.norm(fitted - positions, axis=-1).mean() < 0.015
    bent = joints("hip", "knee")
    assert np.degrees(rot.angle(rot.between(rotations, MOTION.rotations)))[:, bent].mean() < 3


def test_limbs_point_where_noisy_keypoints_do_without_flipping(rng):
    noisy = KEYPOINTS + rng.normal(0, 0.015, KEYPOINTS.shape)
    limbs = TO_LIMBS[named("knee", "ankle", "elbow", "wrist") - 1]
    fitted = keypoints(fit_skeleton(noisy, 1.6)[1])
    assert rot.dot(rot.normalise(limbs @ fitted), rot.normalise(limbs @ noisy)).min() > 0.9999
    assert (
        np.degrees(rot.angle(rot.between(fit_rotations(noisy), fit_rotations(KEYPOINTS))))[:, joints("hip")].max() < 30
    )


def test_collapsed_keypoints_still_give_rotations():
    rotations, positions = fit_skeleton(np.zeros((1, 17, 3)), 1.7)
    assert np.allclose(np.linalg.norm(rotations, axis=-1), 1, atol=1e-3) and np.isfinite(positions).all()


def test_stature_holds_in_any_pose_and_mirrored():
    assert np.allclose(stature(KEYPOINTS), 1.8, atol=0.05)
    assert np.allclose(limb_lengths(KEYPOINTS[:, MIRRORED] * [-1, 1, 1]), limb_lengths(KEYPOINTS), atol=1e-3)
