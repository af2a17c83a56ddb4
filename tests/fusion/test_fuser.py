"""All but the network, between two made-up trackers whose errors are known."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from nocam.body import rotations as rot
from nocam.body.editing import chain, resample
from nocam.body.keypoints import keypoints
from nocam.body.metrics import joint_distances
from nocam.body.motion import Motion
from nocam.body.skeleton import joints
from nocam.body.synthetic import exercise, stroll
from nocam.fusion import offline
from nocam.fusion.fuser import Fuser
from nocam.fusion.sync import find_match
from nocam.imu.sites import SITES
from nocam.runtime.model import Model

LEGS = np.isin(SITES, ["pelvis", "left_thigh", "right_thigh", "left_shank", "right_shank"])
ARMS = joints("elbow", "wrist", "hand")


class Idle(Model):
    """A network that corrects nothing."""

    def initial(self):
        return None

    def run(self, uncertainty, **_):
        frames = len(uncertainty)
        turns, shift = np.zeros((2, frames, 18, 3), np.float32), np.zeros((2, frames, 3), np.float32)
        return {"turns": turns, "shift": shift, "radius": [uncertainty] * 2, "next_state": None}


IDLE = Idle(Path(), {"kind": "fusion"}, None, ())
fuse = partial(offline.fuse, model=IDLE)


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
    """It stands 1 m up, and has a point on each keypoint."""
    motion, true = resample(truth, 10), keypoints(truth.positions)
    speeds = np.gradient(np.linalg.norm(true - rot.Y, axis=-1), truth.time, axis=0)[::3, :, None]
    points = np.dstack([true[::3], speeds + np.copysign(0.03, speeds), np.ones_like(speeds)]).astype(np.float32)
    places = keypoints(motion.positions) + np.random.default_rng(seed).normal(0, noise, (len(motion), 17, 3))
    uncertainty = np.full((len(motion), 24), 3.5 * noise, np.float32)
    uncertainty[:, 0] = 0
    present = ~((motion.time > unseen[0]) & (motion.time < unseen[1]))
    return replace(
        motion, time=motion.time + offset, keypoints=places.astype(np.float32), uncertainty=uncertainty,
        present=present, person=person, points=points[present].reshape(-1, 5),
        point_frames=np.flatnonzero(present).repeat(17), radar_height=1.0,
    )  # fmt: skip


def streamed(imu, *people):
    """As in live use, with nothing known beforehand."""
    fuser = Fuser(imu.skeleton, IDLE)
    for time, frame in zip(people[0].time, offline.radar_frames(people), strict=True):
        fuser.see(time, *frame)
    poses, names = [fuser.fuse(pose) for pose in imu], ("rotations", "positions")
    return replace(imu, **{name: np.array([getattr(pose, name) for pose in poses]) for name in names}), fuser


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
    assert joint_distances(fuse(imu, [radar]), truth)[300:].mean() < 0.03


def test_live_poses_use_no_later_frame(truth):
    imu = from_imus(truth).cut(slice(200))
    whole, part = (streamed(imu, from_radar(truth, -0.13, unseen=(end, 99)))[0] for end in (99, 199 / 30 + 0.14))
    np.testing.assert_array_equal(part.positions, whole.positions)
    assert astray(whole, truth)[-1] < 0.15


def test_the_points_give_the_clock_when_the_radars_poses_lag(truth):
    radar = from_radar(truth, 5)
    fused = fuse(from_imus(truth), [replace(radar, keypoints=np.roll(radar.keypoints, 1, 0))])
    assert float(fused.notes[-1].split()[2]) == pytest.approx(-5, abs=0.025)


@pytest.mark.parametrize("delay", [-0.15, 0.32])
def test_a_late_radar_is_timed_as_it_streams(truth, delay):
    fused, fuser = streamed(from_imus(truth), from_radar(truth, delay))
    assert fuser.registration.delay == pytest.approx(delay, abs=0.03)
    assert fuser.registration.heading == pytest.approx(2.0, abs=0.06)
    assert astray(fused, truth)[240:].mean() < 0.06
    assert fastest(fused) < fastest(truth) + 2.5


def test_out_of_view_the_imus_carry_on_and_the_way_back_is_smooth(truth):
    imu, radar = from_imus(truth), from_radar(truth, unseen=(27, 35))
    live, from_files = streamed(imu, radar)[0], fuse(imu, [radar])
    assert 0.3 < astray(live, truth)[35 * 30] < 1.3
    assert astray(from_files, truth).max() < 0.6 * astray(live, truth)[35 * 30]
    for fused in live, from_files:
        assert astray(fused, truth)[-15:].max() < 0.1
        assert fastest(fused.cut(slice(600, None))) < fastest(truth) + 2.1
        np.testing.assert_allclose(fused.rotations[31 * 30, 1:], imu.rotations[31 * 30, 1:], atol=3e-3)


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
    people = [from_radar(other, seed=1), from_radar(truth, unseen=(13, 22), person=1)]
    frames = np.concatenate([one.point_frames for one in people])
    points = np.concatenate([one.points for one in people])[frames.argsort(kind="stable")]
    people[0] = replace(people[0], points=points, point_frames=np.sort(frames))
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
    radar.keypoints[265:], radar.points[265 * 17 :, 3] = radar.keypoints[265], 0
    fused = fuse(from_imus(truth), [radar])
    assert astray(fused, truth)[-1] < 0.25 * np.linalg.norm(truth.positions[-1, 0] - truth.positions[795, 0])


def test_the_points_pull_a_misplaced_pose_toward_them_and_clutter_does_not(truth):
    radar = from_radar(truth)
    echoes = radar.points.reshape(-1, 17, 5)
    still, far = (echoes + np.float32([aside, 0, 0, 0, 0]) for aside in (0.3, 2.5))
    still[..., 3] = 0
    points, frames = np.hstack([echoes, far, still]).reshape(-1, 5), radar.point_frames.repeat(3)
    radar = replace(radar, keypoints=radar.keypoints + 0.2 * rot.X, points=points, point_frames=frames)
    assert astray(fuse(from_imus(truth), [radar]), truth).mean() < 0.1


@pytest.mark.parametrize("ground", [-3, 0.6])
def test_heights_are_from_the_radars_floor_wherever_the_imus_began(truth, ground):
    imu = from_imus(truth)
    imu = replace(imu, positions=imu.positions + ground * rot.Y)
    for seen in truth, moved(truth, shift=(0, ground, 0)):
        assert np.abs(fuse(imu, [from_radar(seen)]).positions[:, 0, 1] - seen.positions[:, 0, 1]).max() < 0.03
