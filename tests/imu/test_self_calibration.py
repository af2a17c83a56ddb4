"""Calibration against the simulator's own orientations, on sensors that are strapped on anyhow and drift."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam import SITES, ImuTracker, NocamError, NocamWarning
from nocam.body import rotations as rot
from nocam.body.editing import chain, resample, standing
from nocam.evaluate.trials import Trials, joined
from nocam.imu.file_calibration import calibrate, calibrate_trial
from nocam.imu.live_calibration import LiveCalibrator
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SIX_SITES
from nocam.imu.stance import find_stance

LEGS = [site for site in SITES if site.endswith(("pelvis", "thigh", "shank", "foot"))]
WALKING = slice(150, 450)


def strapped_on(frames, seed=0, drift=0.0, headings=None):
    """`drift` is in degrees a minute; `headings` is another seed for them."""
    rng, reported = np.random.default_rng(seed if headings is None else headings), as_reported(frames, seed)
    turns = rng.uniform(-np.pi, np.pi, 13) + np.radians(drift / 60) * rng.choice([-1, 1], 13) * frames.time[:, None]
    return replace(reported, wxyz=rot.multiply(rot.about(rot.Z, turns.astype(np.float32)), reported.wxyz))


def off(calibrated, truth, rows=slice(None)):
    """Each sensor's mean error in degrees, less the turn that they share in each frame."""
    worn = truth.measured[rows][0]
    errors = rot.multiply(calibrated.wxyz[rows][:, worn], rot.inverse(truth.wxyz[rows][:, worn]))
    shared = np.angle(np.exp(1j * rot.heading(errors)).sum(1, keepdims=True))
    return np.degrees(rot.angle(rot.multiply(rot.about(rot.Y, -shared), errors))).mean(0)


def live(frames):
    calibrator, rows = LiveCalibrator("arms-down"), (frames.cut([row]) for row in range(len(frames.time)))
    return ImuFrames.join(calibrator.apply(row) or ImuFrames.empty(row.time) for row in rows), calibrator


@pytest.fixture(scope="module")
def wearer(data):
    """Three minutes of a validation subject's walking, after a second of standing."""
    motion = joined([clip.motion for clip in Trials(sorted(data.glob("mocap/train_*.npz")), ["cmu_08"])], 180, 0)
    return chain([standing(motion.skeleton, 1, motion.fps), motion])


@pytest.mark.parametrize("how", ["file", "live"])
def test_drift_is_followed(wearer, how):
    truth = simulate_imu(wearer, SIX_SITES, rate=20)
    frames = strapped_on(truth, drift=8)
    if how == "file":
        calibrate(frames, "walk.csv")
    else:
        frames, _ = live(frames)
    assert off(frames, truth, slice(-400, None)).mean() < 8  # left alone, each sensor would be 23° off by now


def test_the_result_is_the_same_at_any_mounting_and_heading(walk):
    truth = simulate_imu(walk, LEGS)
    first, second = strapped_on(truth, 1), strapped_on(truth, 2)
    calibrate(first, "walk.csv")
    calibrate(second, "walk.csv")
    assert off(first, truth).max() < 6 and off(first, second).max() < 2


def test_movement_raises_the_quality(walk):
    still = calibrate(strapped_on(simulate_imu(standing(walk.skeleton, 12, 60), LEGS)), "still.csv").quality
    moved = calibrate(strapped_on(simulate_imu(walk, LEGS)), "walk.csv").quality
    assert list(moved.scores) == LEGS and not moved.suggested and not still.suggested
    assert all(moved.scores[site] > max(still.scores[site], 0.7) for site in LEGS)


def mixed_up(wearer, sites, swaps):
    frames = strapped_on(simulate_imu(wearer.cut(slice(2400)), sites, rate=20))
    order = [SITES.index(swaps.get(site, site)) for site in SITES]
    mixed = replace(frames, wxyz=frames.wxyz[:, order], acceleration=frames.acceleration[:, order])
    return calibrate(mixed, "walk.csv").quality


def test_swapped_wrists_score_poorly(wearer):
    scores = mixed_up(wearer, SIX_SITES, {"left_wrist": "right_wrist", "right_wrist": "left_wrist"}).scores
    assert min(scores["left_wrist"], scores["right_wrist"]) < 0.5 < scores["pelvis"]


@pytest.mark.parametrize(
    ("sites", "swaps"),
    [
        (SIX_SITES, {"left_shank": "right_shank"}),
        ("all", {"left_thigh": "left_shank"}),
        ("all", {"pelvis": "left_foot"}),
        (LEGS, {site: site.replace("left", "right") for site in LEGS[1::2]}),
    ],
)
def test_mixed_up_sites_are_noticed(wearer, sites, swaps):
    swaps = swaps | {there: here for here, there in swaps.items()}
    quality = mixed_up(wearer, sites, swaps)
    assert quality.suggested == swaps and max(quality.scores[site] for site in swaps) < 0.5


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("kind", ["static", "walking"])
def test_a_calibration_trial_serves_two_seconds_of_walking(walk, kind, restarted):
    truth = simulate_imu(walk, LEGS)
    rows = slice(60) if kind == "static" else WALKING
    trial = pickle.loads(pickle.dumps(calibrate_trial(strapped_on(truth).cut(rows), "first.csv")))
    assert trial.walking == (kind == "walking")
    frames = strapped_on(truth, headings=7 if restarted else None).cut(slice(240, 361))
    assert "first.csv" in calibrate(frames, "second.csv", trial=trial).notes[0]
    assert off(frames, truth.cut(slice(240, 361))).mean() < 8
    assert np.cos(rot.heading(frames.wxyz[0, 0])) > 0.95


def test_measured_static_angles_replace_the_assumed_pose(walk):
    truth = simulate_imu(walk, LEGS)
    tilted = truth.cut(np.arange(60))
    tilted.wxyz[:, SITES.index("pelvis")] = rot.about(rot.X, np.float32(0.3))
    errors = []
    for segments in (None, np.nan_to_num(tilted.wxyz[0]) + rot.IDENTITY * ~tilted.measured[0, :, None]):
        frames = strapped_on(truth).cut(WALKING)
        calibrate(frames, "walk.csv", trial=calibrate_trial(strapped_on(tilted), "static.csv", segments=segments))
        errors.append(off(frames, truth.cut(WALKING))[0])
    assert errors[1] < 5 < 10 < errors[0]


def test_a_calibration_trial_with_other_sensors_is_refused(walk):
    trial = calibrate_trial(strapped_on(simulate_imu(walk, "head")), "static.csv")
    with pytest.raises(NocamError, match="none of the sensors"):
        calibrate(strapped_on(simulate_imu(walk, "pelvis")), "walk.csv", trial=trial)


def test_a_late_sensor_joins_at_the_next_stance(walk):
    motion = resample(chain([walk.cut(slice(400)), standing(walk.skeleton, 2, 60), walk.cut(slice(60, 480))]), 30)
    truth, late = simulate_imu(motion, LEGS), SITES.index("left_shank")
    frames = strapped_on(truth)
    frames.wxyz[:90, late] = np.nan
    with pytest.warns(NocamWarning, match="left_shank was silent"):
        done, calibrator = live(frames)
    assert not done.measured[:200, late].any() and "left_shank" in calibrator.quality.scores
    assert off(done, truth, slice(-30, None)).max() < 10


@pytest.mark.parametrize("how", ["file", "live"])
def test_a_sensor_that_restarts_with_another_heading_is_lined_up_again(walk, how):
    truth = simulate_imu(chain([walk.cut(slice(480)), walk.cut(slice(60, 480))]), LEGS, rate=20)
    frames, shank = strapped_on(truth), SITES.index("left_shank")
    frames.wxyz[130:170, shank] = np.nan
    frames.wxyz[170:, shank] = rot.multiply(rot.about(rot.Z, np.float32(3)), frames.wxyz[170:, shank])
    if how == "file":
        calibrate(frames, "walk.csv")
        assert off(frames, truth, slice(130)).max() < 8
    else:
        frames, _ = live(frames)
    assert off(frames, truth, slice(170 if how == "file" else 260, None)).max() < 12


def test_a_late_sensor_does_not_move_the_stance_to_another_pose(walk):
    poses = [standing(walk.skeleton, 2, 60, pose) for pose in ("arms-down", "t-pose")]
    frames = strapped_on(simulate_imu(chain(poses), SIX_SITES))
    frames.wxyz[:200, SITES.index("head")] = np.nan
    stance = find_stance(frames, "walk.csv")
    assert stance.start == 0 and stance.heard.sum() == 5


def test_a_dropout_is_not_standing_still(walk):
    frames = strapped_on(simulate_imu(walk, LEGS)).cut(np.arange(200, 450))
    frames.wxyz[3:50], frames.acceleration[:] = np.nan, np.nan
    with pytest.raises(NocamError, match="no still start"):
        find_stance(frames, "walk.csv")


def test_squats_are_not_a_walking_trial(walk):
    squat = strapped_on(simulate_imu(walk, LEGS)).cut(np.tile(np.arange(575, 685), 3))
    with pytest.raises(NocamError, match="no still start"):
        calibrate_trial(replace(squat, time=np.arange(330) / 60), "squats.csv")


def test_a_wrong_pose_scores_poorly(walk):
    scores = calibrate(strapped_on(simulate_imu(walk, SIX_SITES)), "walk.csv", "t-pose").quality.scores
    assert scores["left_wrist"] < 0.5 < scores["left_shank"]


def test_recalibrating_mends_a_slipped_sensor_and_keeps_the_place(walk):
    motion = resample(chain([walk.cut(slice(400)), standing(walk.skeleton, 2, 60)]), 20)
    frames, tracker, poses = strapped_on(simulate_imu(motion, LEGS)), ImuTracker(1.75), []
    shank, slipped = SITES.index("left_shank"), len(motion) - 30
    slip = rot.about(rot.normalise(np.cross(frames.acceleration[-1, shank], rot.X)), np.float32(0.7))
    frames.wxyz[slipped:, shank] = rot.multiply(frames.wxyz[slipped:, shank], slip)
    frames.acceleration[slipped:, shank] = rot.rotate(rot.inverse(slip), frames.acceleration[slipped:, shank])
    for row, time in enumerate(frames.time):
        if row == slipped:
            tracker.recalibrate()
            assert tracker.quality is None
        samples = {site: (frames.wxyz[row, i], frames.acceleration[row, i]) for i, site in enumerate(SITES)}
        poses.append(tracker.step(time, samples))
    assert not poses[slipped].present and poses[-1].present
    assert np.degrees(rot.angle(poses[-1].rotations[4])) < 8
    assert_allclose(poses[-1].positions[0], poses[slipped - 1].positions[0], atol=0.1)
    assert np.linalg.norm(poses[-1].positions[0, ::2]) > 1
