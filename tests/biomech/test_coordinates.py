import sys
from dataclasses import replace

import numpy as np
import pytest

import nocam
from nocam import Motion, NocamError
from nocam.biomech import analyse_gait, in_place, load_mot, muscle_tendon_lengths, with_coordinates
from nocam.body import rotations as rot
from nocam.body.editing import chain, resample, retarget, standing
from nocam.body.osim.transfer import GROUND_FROM_WORLD
from nocam.body.skeleton import Skeleton, joints
from nocam.body.synthetic import exercise
from nocam.pipeline.simulate import write_simulated_imu, write_simulated_radar


@pytest.fixture(scope="module")
def fitted(walk, osim):
    return with_coordinates(walk, osim)


def posed(walk, turns, pose="arms-down"):
    still = standing(walk.skeleton, 0.1, 20, pose)
    rotations = still.rotations.copy()
    for joint, (axis, degrees) in turns.items():
        rotations[:, joints(joint)] = rot.multiply(rot.about(axis, np.radians(degrees)), rotations[:, joints(joint)])
    return Motion.from_rotations(still.skeleton, still.time, rotations, still.positions[:, 0])


@pytest.mark.parametrize(
    ("turns", "name", "degrees"),
    [
        ({}, "hip_flexion_r", 0),
        ({"left_hip": (rot.X, -30)}, "hip_flexion_l", 30),
        ({"left_hip": (rot.Z, 20)}, "hip_adduction_l", -20),
        ({"right_hip": (rot.Y, 20)}, "hip_rotation_r", 20),
        ({"right_knee": (rot.X, 50)}, "knee_angle_r", 50),
        ({"right_ankle": (rot.X, -15)}, "ankle_angle_r", 15),
        ({"spine2": (rot.X, 25)}, "lumbar_extension", -25),
        ({"pelvis": (rot.Y, 170)}, "pelvis_rotation", 170),
        ({"right_shoulder": (rot.X, -40)}, "arm_flex_r", 40),
        ({"left_elbow": (rot.Y, -60)}, "elbow_flex_l", 75),
        ({"left_shoulder": (rot.Z, 122)}, "arm_add_l", -130),
    ],
)
def test_angles_have_their_anatomical_meaning(walk, osim, turns, name, degrees):
    found = with_coordinates(posed(walk, turns), osim).coordinates[name]
    assert np.degrees(found) == pytest.approx(degrees, abs=2.5)


@pytest.mark.parametrize("made", ["walk", "exercise"])
def test_the_models_joints_lie_on_ours(walk, osim, model, made):
    motion = walk if made == "walk" else exercise()
    bodies = ["femur_l", "tibia_l", "talus_l", "femur_r", "tibia_r", "talus_r", "hand_l", "hand_r"]
    ours = motion.positions[
        :, joints(*(f"{s}_{j}" for s in ("left", "right") for j in ("hip", "knee", "ankle")), "wrist")
    ]
    theirs = model.segments(with_coordinates(motion, osim).coordinates, bodies).position
    apart = np.linalg.norm(theirs - rot.rotate(GROUND_FROM_WORLD, ours), axis=-1)
    assert apart[:, :6].mean() < 0.02 and apart[:, :6].max() < 0.05 and apart[:, 6:].mean() < 0.08


def test_an_out_and_back_walk_is_never_clamped(cli, walk, osim, tmp_path):
    truth = chain([walk.cut(slice(480)), *[walk.cut(slice(130, 480))] * 3])
    write_simulated_imu(truth, tmp_path / "imu.csv", calibrated=True)
    status, _, said = cli("track", tmp_path / "imu.csv", "--calibrated", "--osim", osim, "-o", tmp_path / "out.mot")
    assert status == 0 and "Height: 1.75 m." in said and "Written in full" in said and "pelvis_rotation is" not in said
    found = load_mot(tmp_path / "out.mot", osim).coordinates
    heading = np.unwrap(rot.heading(rot.continuous(truth.rotations[:, 0])))
    assert heading[-1] > 2 * np.pi and np.abs(found["pelvis_rotation"] - heading).max() < 0.1
    leftmost = truth.positions[:, 0, 0].max()
    assert leftmost > 6 and found["pelvis_tz"].min() == pytest.approx(-leftmost, rel=0.2)


def test_clamped_frames_are_reported(walk, osim):
    motion = Motion.join([posed(walk, {"left_knee": (rot.X, bend)}) for bend in (30, -10, 30)])
    motion = with_coordinates(replace(motion, time=np.arange(9) / 20), osim)
    assert (motion.coordinates["knee_angle_l"][3:6] == 0).all()
    (note,) = (note for note in motion.notes if "knee_angle_l" in note)
    assert "3 of 9 frames" in note and "0.15–0.25 s" in note and not any("hip" in note for note in motion.notes)


def test_the_file_loads_in_opensim(opensim, fitted, osim, tmp_path):
    present = (fitted.time < 3) | (fitted.time > 4)
    replace(fitted, present=present).save(tmp_path / "walk.mot")
    theirs, table = opensim.Model(str(osim)), opensim.TimeSeriesTable(str(tmp_path / "walk.mot"))
    theirs.initSystem()
    theirs.getSimbodyEngine().convertDegreesToRadians(table)
    assert list(table.getColumnLabels()) == [coordinate.getName() for coordinate in theirs.getCoordinateSet()]
    assert opensim.Storage(str(tmp_path / "walk.mot")).getSize() == present.sum()
    np.testing.assert_allclose(table.getIndependentColumn(), fitted.time[present], atol=1e-6)
    for name, values in fitted.coordinates.items():
        np.testing.assert_allclose(table.getDependentColumn(name).to_numpy(), values[present], atol=1e-5)
    np.testing.assert_array_equal(load_mot(tmp_path / "walk.mot", osim).present, present)


def test_a_mot_file_gives_the_motion_back(walk, fitted, osim, tmp_path):
    fitted.save(tmp_path / "walk.mot")
    apart = np.linalg.norm(load_mot(tmp_path / "walk.mot", osim).positions - walk.positions, axis=-1)
    assert apart.mean() < 0.01 and apart.max() < 0.05


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("inDegrees=yes", "", "unit of angle"),
        ("pelvis_", "root_", "no column pelvis_tilt"),
        ("0.016667", "0", "line 9"),
    ],
)
def test_a_bad_mot_file_is_refused(fitted, osim, tmp_path, old, new, message):
    fitted.cut(slice(5)).save(path := tmp_path / "walk.mot")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(NocamError, match=message):
        load_mot(path, osim)


def test_angles_that_a_mot_file_lacks_are_named(fitted, osim, tmp_path):
    fitted.cut(slice(5)).save(path := tmp_path / "walk.mot")
    assert not load_mot(path, osim).notes
    path.write_text(path.read_text().replace("knee_angle_l\t", "knee_flexion_l\t"))
    assert "lacks knee_angle_l." in analyse_gait(load_mot(path, osim)).notes[0]


def test_coordinates_follow_the_motion(fitted, tmp_path):
    fitted.save(tmp_path / "walk.npz")
    loaded, knee = nocam.load_motion(tmp_path / "walk.npz"), fitted.coordinates["knee_angle_r"]
    assert np.load(tmp_path / "walk.npz")["coordinates"].shape == (len(fitted), 35)
    np.testing.assert_array_equal(loaded.cut(slice(5, 50)).coordinates["knee_angle_r"], knee[5:50])
    np.testing.assert_allclose(resample(loaded, 120).coordinates["knee_angle_r"][1::2], (knee[1:] + knee[:-1]) / 2)
    with pytest.raises(NocamError, match="--osim"):
        retarget(loaded, Skeleton.from_height(1.5)).save(tmp_path / "other.mot")


def test_in_place_removes_only_the_travel(fitted):
    held = in_place(fitted)
    assert not held.positions[:, 0, [0, 2]].any() and not held.coordinates["pelvis_tx"].any()
    np.testing.assert_allclose(np.diff(held.positions, axis=1), np.diff(fitted.positions, axis=1), atol=1e-5)
    np.testing.assert_array_equal(held.positions[..., 1], fitted.positions[..., 1])
    np.testing.assert_array_equal(held.coordinates["pelvis_ty"], fitted.coordinates["pelvis_ty"])


def test_radar_to_mot_without_the_opensim_package(cli, osim, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "opensim", None)
    write_simulated_radar(exercise().cut(slice(480, None)), tmp_path / "radar.csv")
    arguments = "track", tmp_path / "radar.csv", "--radar-height", 1, "-o", tmp_path / "out.mot"
    status, _, said = cli(*arguments)
    assert status == 2 and "--osim" in said
    assert cli(*arguments, "--osim", osim, "--in-place")[0] == 0
    motion = load_mot(tmp_path / "out.mot", osim)
    assert not motion.coordinates["pelvis_tz"].any() and 0.8 < motion.coordinates["pelvis_ty"].max() < 1.2
    assert np.ptp(motion.coordinates["knee_angle_r"]) > np.radians(20)
    with pytest.raises(NocamError, match=r"\[opensim\]"):
        muscle_tendon_lengths(motion, osim)


def test_a_straight_muscle_is_as_long_as_its_points_are_apart(opensim, walk, fitted, osim, model):
    present = walk.time < 11
    lengths = muscle_tendon_lengths(replace(walk, present=present), osim)["cord"]
    points = model.segments(fitted.coordinates, ["pelvis", "patella_r", "calcn_r"]).position[present]
    np.testing.assert_allclose(lengths[present], np.linalg.norm(np.diff(points, axis=1), axis=-1).sum(1), atol=1e-5)
    assert np.isnan(lengths[~present]).all()


def test_muscles_of_a_measured_walk(opensim, unpacked, tmp_path):
    from nocam.cli.biomech import muscles

    trial = unpacked("motions/opencap_examples/walking1_videoAndMocap.mot")
    muscles(trial, unpacked("models/LaiUhlrich2022.osim"), tmp_path / "lengths.csv")
    ours, expected = (
        np.genfromtxt(path, delimiter=",", names=True)
        for path in (tmp_path / "lengths.csv", unpacked("models/expected/walking1_muscle_tendon_lengths.csv"))
    )
    assert len(ours.dtype.names) == 81
    for name in expected.dtype.names:
        np.testing.assert_allclose(ours[name], expected[name], atol=1e-5)
