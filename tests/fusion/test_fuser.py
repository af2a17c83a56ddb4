"""The fuser alone, between two made-up trackers whose errors are known."""

from dataclasses import replace

import numpy as np
import pytest

from nocam.body import rotations as rot
from nocam.body.editing import chain, resample
from nocam.body.keypoints import keypoints
from nocam.body.metrics import joint_distances
from nocam.body.motion import Motion
from nocam.body.skeleton import joints
from nocam.body.synthetic import exercise, stroll
from nocam.fusion.fuser import Fuser
from nocam.fusion.link import Sighting
from nocam.fusion.offline import fuse
from nocam.fusion.sync import find_match
from nocam.imu.sites import SITES

LEGS = np.isin(SITES, ["pelvis", "left_thigh", "right_thigh", "left_shank", "right_shank"])
ARMS = joints("elbow", "wrist", "hand")


def moved(motion, heading=0.0, shift=(0, 0, 0), stride=1.0):
    """Turned about the origin by a heading for each frame, in steps that are `stride` times as long."""
    turn, root = rot.about(rot.Y, heading + np.zeros(len(motion))), motion.positions[:, 0]
    rotations, steps = motion.rotations.copy(), np.diff(root, axis=0, prepend=root[:1] * 0)
    rotations[:, 0] = rot.multiply(turn, rotations[:, 0])
    root = (rot.rotate(turn, steps) * [stride, 1, stride]).cumsum(0) + shift
    return Motion.from_rotations(motion.skeleton, motion.time, rotations, root.astype(np.float32))


@pytest.fixture(scope="module")
def truth():
    return moved(chain([stroll(fps=30), exercise(fps=30), stroll(fps=30)]), 0.5, (1, 0, -4))


def from_imus(truth, heading=2.0, lost=(0, 0)):
    """Right about the legs, wrong about the arms, 15% short in its steps, and drifting in heading."""
    rotations, time = truth.rotations.copy(), truth.time
    rotations[:, joints("shoulder")] = rot.multiply(rot.about(rot.X, np.float32(0.6)), rotations[:, joints("shoulder")])
    gone = (time > lost[0]) & (time < lost[1])
    rotations[gone] = rotations[gone.argmax()]
    steps = np.diff(truth.positions[:, 0], axis=0, prepend=truth.positions[:1, 0])
    root = (steps * ~gone[:, None]).cumsum(0) * (1 - rot.Y) + truth.positions[:, 0] * rot.Y
    motion = moved(Motion.from_rotations(truth.skeleton, time, rotations, root), -heading + 0.001 * time, stride=0.85)
    uncertainty = np.full((len(truth), 24), 0.03, np.float32)
    uncertainty[:, ARMS], uncertainty[gone], uncertainty[:, 0] = [0.3, 0.3, 0.5, 0.5, 0.5, 0.5], 0.6, 0
    return replace(motion, uncertainty=uncertainty, sensors=LEGS & ~gone[:, None])


def from_radar(truth, offset=0.0, noise=0.025, unseen=(0, 0), person=0, seed=0):
    motion = resample(truth, 10)
    places = keypoints(motion.positions) + np.random.default_rng(seed).normal(0, noise, (len(motion), 17, 3))
    uncertainty = np.full((len(motion), 24), 3.5 * noise, np.float32)
    uncertainty[:, 0] = 0
    present = ~((motion.time > unseen[0]) & (motion.time < unseen[1]))
    return replace(
        motion, time=motion.time + offset, keypoints=places.astype(np.float32), uncertainty=uncertainty,
        present=present, person=person,
    )  # fmt: skip


def streamed(imu, *people, size=10_000):
    """As in live use: with nothing known beforehand, and each radar frame given when its time has come."""
    fuser, parts, frame, time = Fuser(), [], 0, people[0].time
    for start in range(0, len(imu), size):
        part = imu.cut(slice(start, start + size))
        while frame < len(time) and time[frame] <= part.time[-1] + 1e-6:
            seen = [one[frame] for one in people if one.present[frame]]
            fuser.see(time[frame], [Sighting(one.person, one.keypoints, one.uncertainty[:17]) for one in seen])
            frame += 1
        parts.append(fuser.fuse(part))
    return Motion.join(parts), fuser


def astray(motion, truth):
    return np.linalg.norm((motion.positions[:, 0] - truth.positions[: len(motion), 0])[:, ::2], axis=-1)


def fastest(motion):
    return np.linalg.norm(np.diff(motion.positions[:, 0], axis=0), axis=-1).max() * motion.fps


@pytest.mark.parametrize(("offset", "heading"), [(0, 0), (-7.43, 3.1), (1.7e9 + 0.06, -1.2)])
def test_clock_heading_and_place_are_found(truth, offset, heading):
    radar = from_radar(truth, offset).cut(slice(4, -50))
    match = find_match(from_imus(truth, heading), [radar])
    assert match.offset == pytest.approx(-offset, abs=0.03)
    assert abs(np.angle(np.exp(1j * (match.start.heading - heading)))) < np.radians(3)
    assert match.start.shift == pytest.approx(truth.positions[0, 0, ::2], abs=0.08)


def test_the_result_beats_both_trackers(truth):
    imu, radar = from_imus(truth), from_radar(truth, 50)
    fused = fuse(imu, [radar])
    assert astray(fused, truth).mean() < 0.05
    errors, alone = joint_distances(fused, truth), joint_distances(moved(imu, 2.0), truth)
    assert errors[:, ARMS].mean() < 0.45 * alone[:, ARMS].mean()
    assert errors[:, joints("ankle")].mean() < 0.035  # the radar alone: 0.056
    assert (fused.uncertainty[60:, ARMS] < 0.6 * imu.uncertainty[60:, ARMS]).all()
    assert np.abs(fused.skeleton.lowest(fused.positions) - imu.skeleton.lowest(imu.positions)).max() < 1e-4


@pytest.mark.parametrize("stated", [True, False])
def test_a_poor_radar_leaves_the_limbs_alone_even_if_it_is_sure_of_itself(truth, stated):
    radar = from_radar(truth, noise=0.15)
    radar = radar if stated else replace(radar, uncertainty=radar.uncertainty / 10)
    imu = replace(moved(truth, -2.0), uncertainty=np.full((len(truth), 24), 0.04), sensors=from_imus(truth).sensors)
    imu.uncertainty[:, 0] = 0
    assert joint_distances(streamed(imu, radar)[0], truth)[300:].mean() < 0.03


def test_splitting_changes_nothing_and_the_future_is_not_used(truth):
    imu, radar = from_imus(truth).cut(slice(240)), from_radar(truth, -0.13)
    whole = streamed(imu, radar)[0]
    for size in 1, 37:
        part = streamed(imu.cut(slice(200)), radar, size=size)[0]
        np.testing.assert_allclose(part.positions, whole.positions[:200], atol=1e-4)
    assert astray(whole, truth)[200] < 0.15


@pytest.mark.parametrize("delay", [-0.15, 0.32])
def test_a_late_radar_is_timed_as_it_streams(truth, delay):
    fused, fuser = streamed(from_imus(truth), from_radar(truth, delay))
    assert fuser.registration.delay == pytest.approx(delay, abs=0.03)
    assert fuser.registration.heading == pytest.approx(2.0, abs=0.06)
    assert astray(fused, truth)[240:].mean() < 0.06
    assert fastest(fused) < fastest(truth) + 2.5


def test_out_of_view_the_imus_carry_on_and_the_way_back_is_smooth(truth):
    imu = from_imus(truth)
    fused = fuse(imu, [from_radar(truth, unseen=(27, 35))])
    errors = astray(fused, truth)
    assert 0.3 < errors[35 * 30] < 1.3
    assert errors[-15:].max() < 0.1
    assert fastest(fused) < fastest(truth) + 2.1
    np.testing.assert_allclose(fused.rotations[34 * 30, 1:], imu.rotations[34 * 30, 1:], atol=1e-3)


def test_without_imus_the_radar_carries_on(truth):
    fused = fuse(from_imus(truth, lost=(28, 34)), [from_radar(truth)])
    during = slice(29 * 30, 34 * 30)
    assert astray(fused, truth)[during].mean() < 0.15
    assert joint_distances(fused, truth)[during].mean() < 0.12
    assert astray(fused, truth)[-30:].max() < 0.1


def test_the_radar_outlasts_the_imus(truth):
    fused = fuse(from_imus(truth).cut(slice(25 * 30)), [from_radar(truth)])
    assert fused.time[-1] == pytest.approx(truth.time[-1], abs=0.15)
    assert not fused.sensors[-1].any()
    assert astray(fused, truth)[25 * 30 :].mean() < 0.15


def test_a_bystander_is_not_taken_for_the_wearer(truth):
    other = moved(chain([exercise(fps=30), stroll(fps=30), exercise(fps=30)]), -1.0, (-3, 0, -2))
    people = from_radar(other, seed=1), from_radar(truth, unseen=(13, 22), person=1)
    for fused in fuse(from_imus(truth), people), streamed(from_imus(truth), *people)[0]:
        assert astray(fused, truth)[240:].max() < 0.25


def test_a_radar_that_saw_nobody_or_another_scene_is_not_used(truth):
    imu, other = from_imus(truth).cut(slice(250)), from_radar(exercise(fps=30))
    for radar in other, from_radar(truth, unseen=(-1, 99)), other.cut(slice(1)):
        fused = fuse(imu, [radar])
        assert "the radar is not used" in fused.notes[-1]
        assert fused.positions is imu.positions


def test_a_repeated_pose_does_not_pin_someone_who_walks_off(truth):
    radar = from_radar(truth)
    radar.keypoints[265:] = radar.keypoints[265]
    fused = fuse(from_imus(truth), [radar])
    assert astray(fused, truth)[-1] < 0.25 * np.linalg.norm(truth.positions[-1, 0] - truth.positions[795, 0])


def test_the_points_pull_a_misplaced_pose_toward_them_and_clutter_does_not(truth):
    radar = from_radar(truth)
    echoes = radar.keypoints * (1 - 0.07 / np.linalg.norm(radar.keypoints[..., ::2], axis=-1, keepdims=True))
    still, far = echoes + 0.3 * rot.X, echoes + 1.5 * rot.X
    points = np.concatenate([np.pad(one, [(0, 0), (0, 0), (0, 2)]) for one in (echoes, far, still)], 1)
    points[:, :34, 3] = 0.4
    radar = replace(radar, keypoints=radar.keypoints + np.float32([0.2, 0, 0]))
    with_points = replace(radar, points=points.reshape(-1, 5), point_frames=np.arange(len(radar)).repeat(51))
    errors = [astray(fuse(from_imus(truth), [one]), truth).mean() for one in (radar, with_points)]
    assert errors[1] < 0.7 * errors[0]
