import numpy as np
import pytest

from nocam.body import keypoint_metrics as metrics
from nocam.body import rotations as rot


def test_each_alignment_forgives_only_its_own_transform(rng):
    truth = rng.normal(size=(5, 17, 3))
    shifted, similar = truth + np.array([0.3, 0, 0.4]), 1.3 * rot.rotate(rot.about(rot.X, 1.0), truth) + 2
    assert np.allclose(metrics.absolute(shifted, truth), 0.5)
    assert np.allclose(metrics.pelvis_aligned(shifted, truth), 0)
    assert metrics.pelvis_aligned(similar, truth).mean() > 0.5
    assert np.allclose(metrics.procrustes(similar, truth), 0, atol=1e-5)
    assert metrics.procrustes(truth * [-1, 1, 1], truth).mean() > 0.5


def test_limb_spread_counts_stretching_and_not_moving():
    poses = np.zeros((2, 17, 3))
    poses[1] += 4
    poses[1, 16, 0] += 0.32
    assert metrics.limb_spread(poses) == pytest.approx(0.16 / 16)


def test_jerk_of_a_cubic_on_uneven_frames():
    time = np.array([0, 0.1, 0.3, 0.4, 0.5, 0.8])
    assert np.allclose(metrics.jerk(time[:, None, None] ** 3 * np.ones((17, 1)) * rot.X, time), 6)
