from dataclasses import replace

import numpy as np
import pytest

import nocam
from nocam import SITES, NocamError
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.editing import chain, standing
from nocam.body.skeleton import joints
from nocam.imu.recording import ImuRecording
from nocam.imu.simulate import as_reported, simulate_imu


def track(frames, **options):
    return nocam.track(frames.recording("walk.csv"), height=1.75, **options)


@pytest.fixture(scope="module")
def ideal(sensed):
    return track(sensed, calibrated=True)


@pytest.mark.parametrize("seed", range(2))
def test_any_strapping_and_facing_gives_the_calibrated_result(ga, walk, sensed, ideal, seed):
    motion = track(as_reported(sensed, seed))
    assert ga(motion, walk) < ga(ideal, walk) + 2
    assert np.linalg.norm(motion.positions[-1, 0] - ideal.positions[-1, 0]) < 0.4
    assert "arms down" in motion.notes[-1]


def test_sensors_need_not_share_a_heading(ga, walk, rng):
    sensed = simulate_imu(walk, [site for site in SITES if site.endswith(("pelvis", "thigh", "shank", "foot"))])
    frames = as_reported(sensed)
    frames = replace(frames, wxyz=rot.multiply(rot.about(rot.Z, rng.uniform(-np.pi, np.pi, 13)), frames.wxyz))
    assert ga(track(frames), track(sensed, calibrated=True)) < 3


def test_a_t_pose_of_0_8_seconds_is_enough(ga, walk):
    truth = chain([standing(walk.skeleton, 0.8, 60, "t-pose"), walk.cut(slice(60, 480))])
    frames = as_reported(simulate_imu(truth, "all"))
    motion = track(frames, pose="T-pose")
    assert ga(motion, truth) < 5 < 12 < ga(track(frames), truth)
    assert "T-pose" in motion.notes[-1]


def test_orientation_alone_is_enough(ga, walk, sensed, ideal):
    frames = as_reported(sensed)
    assert ga(track(replace(frames, acceleration=frames.acceleration * np.nan)), walk) < ga(ideal, walk) + 3


def gyroscopes(frames):
    for stream in frames.recording("walk.csv").streams:
        turns = rot.to_rotvec(rot.between(stream.wxyz[:-1], stream.wxyz[1:])) * 60
        yield replace(stream, wxyz=None, gyroscope=np.concatenate([0 * turns[:1], turns]))


def test_gyroscopes_stand_in_for_quaternions(ga, sensed, ideal):
    recording = ImuRecording(tuple(gyroscopes(as_reported(sensed))))
    assert ga(nocam.track(recording, height=1.75), ideal) < 5


def test_a_sensor_that_missed_the_still_start_is_left_out_and_named(sensed):
    frames = as_reported(sensed)
    frames.wxyz[:200, SITES.index("head")] = np.nan
    motion = track(frames)
    assert not motion.sensors[:, SITES.index("head")].any()
    assert "silent during calibration: head" in motion.notes[-1]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: f.cut(slice(180, None)), "no still start"),
        (lambda f: f.cut(slice(20)), "too short"),
    ],
)
def test_what_cannot_be_calibrated_is_named(sensed, spoil, words):
    with pytest.raises(NocamError, match=f"walk.csv: .*{words}"):
        track(spoil(as_reported(sensed)))


def test_reported_values_are_not_taken_for_calibrated_ones(sensed):
    with pytest.raises(NocamError, match="Leave out --calibrated"):
        track(as_reported(sensed), calibrated=True)


NEURA = {
    "00B40B91": "pelvis", "00B40C45": "left_thigh", "00B40C3C": "right_thigh", "00B40BA5": "left_shank",
    "00B40C35": "right_shank", "00B40C55": "left_foot", "00B40C48": "right_foot",
}  # fmt: skip


@pytest.mark.parametrize(("sites", "limit"), [(None, 5.5), ("pelvis,left_shank,right_shank", 8)])
def test_real_sensors_against_vicon(data, sites, limit):
    folder = data / "imu" / "recordings" / "neura_s02_walk"
    walking = nocam.track(folder, height=1.68, map=NEURA, sites=sites).positions[1119:2074]
    vicon = np.genfromtxt(folder / "vicon_segments.csv", delimiter=",", skip_header=5, names=True)
    centres = [
        np.array([[vicon[f"{side}{joint}_{axis}"] for side in "LR"] for axis in "123"]).T
        for joint in ("FEP", "FEO", "TIO")
    ]
    knees = metrics.knee_angles(*(walking[:, joints(joint)] for joint in ("hip", "knee", "ankle")))
    assert metrics.knee_errors(knees, metrics.knee_angles(*centres))["Knee RMS °"] < limit
