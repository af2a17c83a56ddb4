from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from nocam import SITES, Motion, Skeleton
from nocam.body import rotations as rot
from nocam.body.editing import standing
from nocam.imu.faults import FAULTS, TYPICAL, Faults, disturb
from nocam.imu.recording import GRAVITY, ImuFrames
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SITE_JOINTS


@pytest.fixture(scope="module")
def still():
    return standing(Skeleton.from_height(), 60, 20)


def test_a_falling_body_accelerates_at_g_and_its_sensors_feel_nothing(still):
    motion = still.cut(slice(20))
    falling = replace(motion, positions=motion.positions - 9.81 / 2 * motion.time[:, None, None] ** 2 * rot.Y)
    frames = simulate_imu(falling)
    assert_allclose(frames.acceleration, np.broadcast_to([0, -9.81, 0], (20, 13, 3)), atol=1e-3)
    assert_allclose(as_reported(frames).acceleration, 0, atol=1e-3)


def test_a_spinning_t_pose_feels_centripetal_acceleration():
    time, speed = np.arange(100) / 100, 4.0
    rotations = np.tile(rot.IDENTITY, (100, 24, 1)).astype(float)
    rotations[:, 0] = rot.about(rot.Y, speed * time)
    motion = Motion.from_rotations(Skeleton.from_height(2), time, rotations, np.zeros((100, 3)))
    wrist = 0.1 * motion.positions[:, 18] + 0.9 * motion.positions[:, 20]
    felt = simulate_imu(motion).acceleration[1:-1, SITES.index("left_wrist")]
    assert_allclose(felt, -(speed**2) * wrist[1:-1] * [1, 0, 1], atol=0.02)


def test_reported_values_follow_the_imu_table(still):
    frames = as_reported(simulate_imu(still.cut(slice(5))))
    world = Rotation.from_quat(frames.wxyz[0], scalar_first=True).apply(frames.acceleration[0])
    assert_allclose(world, np.broadcast_to([0, 0, 9.81], (13, 3)), atol=1e-3)


def test_off_bone_sensors_are_nine_degrees_off_on_average(still):
    short = still.cut(slice(3))
    sensed = np.stack([simulate_imu(short, faults=FAULTS["off-bone"], seed=seed).wxyz[0] for seed in range(100)])
    assert np.degrees(rot.angle(rot.between(short.world_rotations[0, SITE_JOINTS], sensed))).mean() == pytest.approx(
        9, abs=0.3
    )


def test_drift_turns_about_the_vertical_at_a_steady_rate(still):
    frames = simulate_imu(still, faults=Faults(drift=0.005))
    turned = rot.to_rotvec(rot.multiply(frames.wxyz, rot.inverse(frames.wxyz[0])))
    assert_allclose(turned[..., ::2], 0, atol=1e-5)
    assert_allclose(turned[-1], 2 * turned[600], atol=1e-5)
    assert 0.15 < turned[-1, :, 1].std() < 0.6


@pytest.mark.parametrize("fault", ["mounting", "placement", "heading", "drift", "noise", "bias", "wobble"])
def test_each_fault_shows_and_repeats_with_its_seed(walk, fault):
    faults = Faults(**{fault: getattr(TYPICAL, fault)})
    clean, once, again = simulate_imu(walk), simulate_imu(walk, faults=faults), simulate_imu(walk, faults=faults)
    assert np.abs(once.wxyz - clean.wxyz).max() + np.abs(once.acceleration - clean.acceleration).max() > 1e-3
    assert_array_equal(once.acceleration, again.acceleration)


def test_samples_and_whole_stretches_get_lost(still):
    assert simulate_imu(still, faults=Faults(lost_samples=0.2)).measured.mean() == pytest.approx(0.8, abs=0.02)
    lost = ~simulate_imu(still, faults=Faults(outages=0.05)).measured
    assert 0.03 < lost.mean() < 0.15
    assert (lost[1:] & lost[:-1]).sum() > 0.9 * lost.sum()


def test_sites_rate_and_insoles(walk):
    frames = simulate_imu(walk, "Head, left foot", insoles=True, rate=100)
    assert np.array(SITES)[frames.measured.any(0)].tolist() == ["head", "left_foot"]
    assert_allclose(np.diff(frames.time), 0.01)
    assert frames.insoles[:50].all() and 0.3 < frames.insoles[300:700].mean() < 0.7


def test_skew_turns_acceleration_by_what_the_sensor_turns_meanwhile():
    time = np.arange(50) / 100
    wxyz = rot.about(rot.X, 2 * time)[:, None].repeat(4000, 1).astype(np.float32)
    still = ImuFrames(time, wxyz, np.zeros((50, 4000, 3), np.float32), np.zeros((50, 4)))
    leaked = disturb(still, Faults(skew=0.01), np.random.default_rng(0)).acceleration
    assert leaked.std(1).mean(0) == pytest.approx([0, 0, 2 * 0.01 * GRAVITY], abs=0.01)
