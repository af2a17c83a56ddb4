from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nocam
from nocam import SITES, ImuSample, ImuTracker, Motion, NocamError, NocamWarning
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.editing import resample, standing
from nocam.body.skeleton import CONTACT_NAMES, joints
from nocam.imu.faults import TYPICAL, Faults, lose
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SIX_SITES

STILL = {"pelvis": ([1, 0, 0, 0], [0, 0, 0])}


def track(frames):
    return nocam.track(frames.recording("walk.csv"), height=1.75, calibrated=True, causal=True)


def as_motion(poses):
    arrays = (
        np.array([getattr(pose, name) for pose in poses])
        for name in ("time", "rotations", "positions", "contacts", "uncertainty")
    )
    return Motion(poses[0].skeleton, *arrays)


def step_through(frames, tracker):
    for time, wxyz, acceleration, insoles, measured in zip(*vars(frames).values(), frames.measured, strict=True):
        samples = {SITES[site]: (wxyz[site], acceleration[site]) for site in np.flatnonzero(measured)}
        yield tracker.step(time, samples | dict(zip(CONTACT_NAMES, insoles, strict=True)))


@pytest.fixture(scope="module")
def usual(sensed):
    return track(sensed)


def test_six_sensors_follow_a_walk(walk, usual):
    errors = metrics.motion_errors(usual, walk)
    assert errors["GA °"] < 7 and errors["RE2 m"] < 0.2 and errors["Contact F1"] > 0.85 and errors["Sink cm"] < 0.01
    assert_allclose(usual.time, walk.time)
    rebuilt = Motion.from_rotations(usual.skeleton, usual.time, usual.rotations, usual.positions[:, 0])
    assert_allclose(usual.positions, rebuilt.positions, atol=1e-4)


@pytest.mark.parametrize("rate", [12, 20, 60, 128])
def test_stepping_equals_the_file_path(walk, rate):
    faults = replace(TYPICAL, lost_samples=0.1, outages=0.1)
    frames = simulate_imu(walk.cut(slice(480)), SIX_SITES, faults, insoles=rate == 60, rate=rate)
    frames = replace(frames, time=frames.time + 1000)
    stepped, whole = as_motion(list(step_through(frames, ImuTracker(1.75, calibrated=True)))), track(frames)
    for name, array in stepped.per_frame().items():
        assert_allclose(array, getattr(whole, name), atol=2e-3, err_msg=name)


def test_later_samples_change_nothing(sensed, usual):
    assert_allclose(track(sensed.cut(slice(302))).positions, usual.positions[:302], atol=1e-4)


@pytest.mark.parametrize("rate", [20, 50, 240])
def test_the_rate_hardly_matters(ga, walk, usual, rate):
    motion = track(simulate_imu(walk, SIX_SITES, rate=rate))
    assert motion.fps == pytest.approx(rate)
    assert ga(resample(motion, 20), resample(usual, 20)) < 1.5


def test_the_heading_does_not_matter(sensed, usual):
    turn = rot.about(rot.Y, 2.5)
    turned = track(
        replace(sensed, wxyz=rot.multiply(turn, sensed.wxyz), acceleration=rot.rotate(turn, sensed.acceleration))
    )
    assert_allclose(turned.positions, rot.rotate(turn, usual.positions), atol=5e-3)


def test_a_measured_segment_keeps_a_tremor_of_17_hz(walk):
    frames = simulate_imu(walk, SIX_SITES, rate=200)
    wrist, wave = SITES.index("left_wrist"), np.sin(2 * np.pi * 17 * frames.time)
    frames.wxyz[:, wrist] = rot.multiply(frames.wxyz[:, wrist], rot.about(rot.Z, 0.03 * wave))
    forearm = track(frames).world_rotations[:, joints("left_elbow")[0]]
    without = track(simulate_imu(walk, SIX_SITES, rate=200)).world_rotations[:, joints("left_elbow")[0]]
    assert 2 * (rot.to_rotvec(rot.between(without, forearm))[:, 2] * wave).mean() == pytest.approx(0.03, rel=0.1)


def test_more_sensors_give_less_error_and_less_uncertainty(ga, walk, usual):
    one, everything = track(simulate_imu(walk, "head")), track(simulate_imu(walk, "all"))
    assert ga(everything, walk) < ga(usual, walk) < ga(one, walk)
    assert everything.uncertainty.mean() < usual.uncertainty.mean() < one.uncertainty.mean()


def test_the_pose_outlasts_the_loss_of_every_sensor(ga, walk, sensed, usual):
    lost = (walk.time >= 3) & (walk.time < 5)
    motion = track(lose(sensed, lost[:, None]))
    assert all(np.isfinite(array).all() for array in motion.per_frame().values())
    assert not motion.sensors[lost].any()
    assert 0.85 < motion.positions[lost, 0, 1].min() < motion.positions[lost, 0, 1].max() < 1.05
    assert motion.uncertainty[lost].mean() > 1.5 * usual.uncertainty[lost].mean()
    after = slice(330, 360)
    assert ga(motion.cut(after), walk.cut(after)) < ga(usual.cut(after), walk.cut(after)) + 2


@pytest.mark.parametrize("sites", [SIX_SITES, "pelvis,left_shank,right_shank", "all", "head"])
def test_standing_still_for_a_minute_goes_nowhere(walk, sites):
    motion = track(simulate_imu(standing(walk.skeleton, 60, 50), sites, Faults(noise=0.05, bias=0.05, mounting=0.05)))
    assert np.linalg.norm(motion.positions[-1, 0, ::2] - motion.positions[0, 0, ::2]) < 0.02


def test_insoles_are_believed(walk):
    frames = simulate_imu(walk, "pelvis", insoles=True)
    with_them, without = track(frames), track(replace(frames, insoles=frames.insoles * np.nan))
    assert_allclose(with_them.contacts, frames.insoles)
    assert metrics.pose_errors(with_them, walk)["legsLA °"] < metrics.pose_errors(without, walk)["legsLA °"]


def test_sensors_may_push_on_their_own_clocks(ga, walk, usual, rng):
    fine, tracker = simulate_imu(walk, SIX_SITES, rate=1000), ImuTracker(1.75, calibrated=True)
    for site, stride in zip(SIX_SITES, (5, 10, 17, 20, 8, 11), strict=True):
        for row in range(rng.integers(stride), len(fine.time), stride):
            index = SITES.index(site)
            tracker.push(site, ImuSample(fine.time[row], fine.wxyz[row, index], fine.acceleration[row, index]))
    poses = [tracker.pose(time) for time in walk.time]
    assert ga(as_motion(poses), usual) < 1.5
    assert all(pose.sensors.sum() == 6 for pose in poses[5:])


@pytest.mark.parametrize("gyroscopes", [False, True])
def test_live_calibration_waits_for_stillness_then_learns_the_facing(ga, walk, sensed, usual, gyroscopes):
    frames, tracker = as_reported(sensed, seed=4), ImuTracker(1.75)
    spins = rot.to_rotvec(rot.between(frames.wxyz[np.r_[0, : len(walk) - 1]], frames.wxyz)) * 60
    poses = []
    for row, time in enumerate(frames.time):
        for index in map(SITES.index, SIX_SITES):
            turn = {"gyroscope": spins[row, index]} if gyroscopes else {"wxyz": frames.wxyz[row, index]}
            tracker.push(SITES[index], ImuSample(time, acceleration=frames.acceleration[row, index], **turn))
        poses.append(tracker.pose(time))
    assert not poses[30].present and all(pose.present for pose in poses[50:])
    assert ga(as_motion(poses[300:]), usual.cut(slice(300, None))) < (6 if gyroscopes else 3)


def test_live_calibration_says_what_it_waits_for(sensed):
    with pytest.warns(NocamWarning, match="stand still"):
        poses = list(step_through(as_reported(sensed).cut(slice(150, 350)), ImuTracker()))
    assert not any(pose.present for pose in poses)


def test_a_long_pause_and_an_empty_start_are_harmless():
    tracker = ImuTracker(calibrated=True)
    poses = [tracker.step(0, {}), tracker.step(0.01, STILL), tracker.step(1e9, STILL), tracker.step(1e9 + 3, {})]
    assert all(np.abs(pose.positions).max() < 3 for pose in poses)


@pytest.mark.parametrize(
    ("time", "samples", "words"),
    [
        (0.5, STILL, "ascend"),
        (np.nan, STILL, "ascend"),
        (2, {"left_ankle": STILL["pelvis"]}, 'Did you mean "left_shank"'),
        (2, {"head": ([0, 0, 0, 0], [0, 0, 0])}, "quaternion of head has the length 0"),
        (2, {"head": ([1, 0, 0], [0, 0, 0])}, "Expected 4 numbers"),
        (2, {"head": ([1, 0, 0, 0], [0, np.inf, 0])}, "acceleration of head"),
        (2, {"head": [1, 0, 0, 0]}, r"Expected \(wxyz, acceleration\)"),
        (2, {"left_heel": "yes"}, "left_heel"),
    ],
)
def test_bad_samples_are_named_and_leave_the_tracker_usable(time, samples, words):
    tracker = ImuTracker(calibrated=True)
    tracker.step(1, STILL)
    with pytest.raises(NocamError, match=words):
        tracker.step(time, samples)
    assert np.isfinite(tracker.step(2, STILL).positions).all()
