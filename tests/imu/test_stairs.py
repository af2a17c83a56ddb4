import numpy as np
import pytest
from numpy.testing import assert_allclose

import nocam
from nocam import Motion
from nocam.body import rotations as rot
from nocam.body.contacts import climbing, foot_contacts
from nocam.body.skeleton import FOLLOWS, MOVING
from nocam.formats.datasets.corpus import read_clips
from nocam.imu.elevation import Elevation
from nocam.imu.estimator import PoseEstimator
from nocam.imu.faults import TYPICAL
from nocam.imu.models import load_imu_model
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SIX_SITES
from nocam.learn.corpus import Windows, moving_levers
from nocam.learn.imu.stairs import on_stairs

LEGS = "pelvis,left_thigh,right_thigh,left_shank,right_shank,left_foot,right_foot"


def heights(motion, sites, faults=None, causal=False):
    recording = simulate_imu(motion, sites, faults).recording("stairs")
    return nocam.track(recording, height=motion.skeleton.height, calibrated=True, causal=causal).positions[:, 0, 1]


def flight(walk, seed):
    """Part of the walk on level ground, on stairs, and the latter as a motion."""
    part = walk.cut(slice(120, 420))
    arrays = part.world_rotations[:, MOVING], part.positions, np.zeros(len(part)), np.zeros(len(part), bool)
    level = Windows(*(array[None] for array in arrays), moving_levers(part.skeleton)[None], np.float32([1.75]))
    sloped = on_stairs(level, np.array([True]), np.random.default_rng(seed))
    rotations = part.skeleton.to_local(sloped.world[0][:, FOLLOWS])
    return level, sloped, Motion.from_rotations(part.skeleton, part.time, rotations, sloped.positions[0, :, 0])


@pytest.mark.parametrize("seed", range(4))
def test_made_up_stairs_keep_the_bones_and_the_planted_feet(walk, seed):
    level, sloped, motion = flight(walk, seed)
    assert_allclose(motion.positions, sloped.positions[0], atol=1e-4)
    assert abs(motion.positions[-1, 0, 1] - motion.positions[0, 0, 1]) > 0.15
    assert (foot_contacts(level.positions, 60) == foot_contacts(sloped.positions, 60)).mean() > 0.95
    assert (climbing(motion) == sloped.climbing[0]).mean() > 0.7
    assert np.degrees(rot.angle(rot.between(sloped.world[0, 1:], sloped.world[0, :-1]))).max() < 12


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_height_gained_or_lost_is_kept(walk, seed, causal):
    motion = flight(walk, seed)[2]
    tracked, true = heights(motion, LEGS, causal=causal), motion.positions[:, 0, 1]
    assert tracked[-1] - tracked[0] == pytest.approx(true[-1] - true[0], rel=0.45)


@pytest.mark.parametrize("sites", [SIX_SITES, LEGS, "head"])
def test_level_walking_stays_on_the_floor(walk, sites):
    assert not climbing(walk).any()
    assert heights(walk, sites, TYPICAL)[-1] == pytest.approx(walk.positions[-1, 0, 1], abs=0.08)


def test_real_stairs_of_someone_unseen(data):
    clips = read_clips([data / "mocap/train_cmu_fbx_c.npz"], ["cmu_113"])
    motion = next(clip.motion for clip in clips if clip.name == "cmu_113_19")
    tracked, true = heights(motion, LEGS), motion.positions[:, 0, 1]
    assert np.abs(tracked - tracked[0] - (true - true[0])).max() < 0.4 * np.ptp(true)


@pytest.mark.parametrize(("rise", "kept"), [(0.5, 0.5), (-0.5, -0.5), (0.05, 0)])
def test_a_climb_that_is_noticed_late_is_caught_up_and_a_small_one_is_levelled(rise, kept):
    time = np.arange(1000) / 100
    rises, noticed = ((time >= 1) & (time < 3)) * rise / 200, (time >= 1.1) & (time < 3)
    ones = np.ones_like(time)
    path = Elevation().advance(ones / 100, rises, ones, 0 * ones, noticed.astype(float))
    assert path[-1] == pytest.approx(1 + kept, abs=0.005)


@pytest.mark.parametrize("ending", ["npz", "bvh"])
def test_converting_keeps_the_stairs(cli, storey, tmp_path, ending):
    storey.save(given := tmp_path / f"stairs.{ending}")
    assert cli("convert", given, tmp_path / "short.npz", "--height", 1.4)[0] == 0
    short = nocam.load_motion(tmp_path / "short.npz")
    assert_allclose(short.skeleton.lowest(short.positions), 0.8 * storey.skeleton.lowest(storey.positions), atol=0.05)


def test_calibrating_again_returns_to_the_floor(walk, sensed):
    motion = flight(walk, 0)[2]
    estimator = PoseEstimator(motion.skeleton, load_imu_model(None))
    assert abs(motion.skeleton.lowest(estimator.track(simulate_imu(motion, LEGS)).positions[-1])) > 0.15
    estimator.restart()
    assert motion.skeleton.lowest(estimator.track(sensed.cut(slice(30))).positions[-1]) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("sites", ["pelvis", "pelvis,left_foot,right_foot", "pelvis,left_shank,right_shank", None])
def test_real_sensors_on_a_level_floor_stay_on_it(data, sites):
    example = data / "opensim" / "opensense"
    motion = nocam.track(example / "IMUData", rig=example / "myIMUMappings.xml", sites=sites)
    assert np.abs(motion.skeleton.lowest(motion.positions)).max() < 0.05
