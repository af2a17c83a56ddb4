from dataclasses import replace

import numpy as np
import pytest

from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.editing import standing
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton, joints

SKELETON = Skeleton.from_height(1.8)


def still(seconds=1.0, fps=60):
    return standing(SKELETON, seconds, fps, "t-pose")


def turned(motion, joint, axis, degrees, skeleton=SKELETON):
    rotations = motion.rotations.copy()
    rotations[:, joints(joint)] = rot.multiply(rot.about(axis, np.radians(degrees)), rotations[:, joints(joint)])
    return Motion.from_rotations(skeleton, motion.time, rotations, motion.positions[:, 0])


def moved(motion, axis, path):
    return replace(motion, positions=motion.positions + path(motion.time)[:, None, None] * axis)


def test_a_motion_has_no_error_against_itself(walk):
    ones = {"Jitter", "Slide", "Contact F1"}
    for name, value in metrics.motion_errors(walk, walk).items():
        assert value == pytest.approx(float(name in ones), abs=1 if name == "Sink cm" else 1e-3), name


def test_one_bent_knee():
    chord = 2 * 0.248 * 1.8 * np.sin(np.radians(15))  # of the ankle; the toe is not scored
    expected = {"GA °": 2 * 30 / 17, "LA °": 30 / 17, "legsLA °": 30 / 6, "backLA °": 0, "JPE cm": 100 * chord / 17}
    assert metrics.pose_errors(turned(still(), "left_knee", rot.X, 30), still()) == pytest.approx(expected, abs=1e-3)


def test_one_raised_collar():
    errors = metrics.pose_errors(turned(still(), "left_collar", rot.Z, 18), still())
    assert [errors[name] for name in ("GA °", "legsLA °", "backLA °")] == pytest.approx([3 * 18 / 17, 0, 2], abs=1e-3)


@pytest.mark.parametrize("joint", ["pelvis", "wrist", "hand", "foot"])
def test_the_pelvis_is_aligned_and_hands_and_toes_are_not_scored(walk, joint):
    assert max(metrics.pose_errors(turned(walk, joint, rot.Z, 40), walk).values()) < 1e-3


def test_jpe_is_on_the_true_skeleton():
    shorter = turned(still(), "pelvis", rot.Y, 0, Skeleton.from_height(1.5))
    assert metrics.pose_errors(shorter, still())["JPE cm"] == pytest.approx(0, abs=1e-4)


def test_the_distance_that_uncertainty_is_about_counts_a_turned_pelvis():
    distances = metrics.joint_distances(turned(still(), "pelvis", rot.Y, 60), still())
    assert distances[0, joints("left_knee")] == pytest.approx(0.051 * 1.8)


@pytest.mark.parametrize("fps", [20, 30, 60, 100])
def test_jitter_is_a_ratio_of_jerks_at_20_hz(fps):
    slow, fast = (moved(still(20, fps), rot.X, lambda t, hz=hz: np.sin(2 * np.pi * hz * t)) for hz in (0.7, 1.4))
    # A third difference scales a sine by the cube of 2 sin(π f / 20).
    expected = (np.sin(np.pi * 1.4 / 20) / np.sin(np.pi * 0.7 / 20)) ** 3
    assert metrics.jitter(fast, slow) == pytest.approx(expected, rel=0.02)


def test_root_error_is_horizontal_drift_over_each_window():
    truth = still(7)
    errors = metrics.motion_errors(moved(truth, np.array([0.3, 5, 0.4]), lambda t: 1 + t / 10), truth)
    assert [errors["RE2 m"], errors["RE5 m"]] == pytest.approx([0.1, 0.25]) and np.isnan(errors["RE10 m"])


def test_slide_counts_only_while_the_true_foot_is_planted():
    truth = moved(still(10), rot.X, lambda t: np.where(t < 5, 0.1 * t, 2 * t - 9.5))
    errors = metrics.foot_errors(moved(still(10), rot.Z, lambda t: 0.25 * t), truth)
    assert errors["Slide"] == pytest.approx(2.5)
    assert errors["Contact F1"] == pytest.approx(2 / 3, abs=0.01)  # always claimed, true half of the time


def test_sink_is_the_deepest_point_under_the_floor():
    assert metrics.foot_errors(moved(still(), rot.Y, lambda t: -0.03 * t), still())["Sink cm"] == pytest.approx(
        3, abs=1e-3
    )


def test_knee_error_keeps_its_offset():
    bent = turned(turned(still(), "left_knee", rot.X, 40), "right_knee", rot.X, 10)
    angles = metrics.knee_angles(*(bent.positions[:, joints(name)] for name in ("hip", "knee", "ankle")))
    assert metrics.knee_errors(angles, np.full(2, 20)) == pytest.approx(
        {"Knee RMS °": 250**0.5, "Knee bias °": 5}, abs=1e-3
    )
