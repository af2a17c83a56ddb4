import re

import numpy as np
import pytest

from nocam import NocamError
from nocam.body import rotations as rot
from nocam.body.osim.fit import fit_orientations
from nocam.body.osim.model import FREEDOMS, SEGMENTS, TRAVEL
from nocam.formats.motion.mot import read_mot
from nocam.formats.motion.osim import read_osim


def random_coordinates(model, rng, frames):
    return {name: rng.uniform(*model.coordinates[name].limits, frames) for name in FREEDOMS}


def disagreement(opensim, path, coordinates):
    """Metres and radians, at worst, over every body."""
    ours, theirs = read_osim(path), opensim.Model(str(path))
    state, frames, worst = theirs.initSystem(), ours.segments(coordinates, list(ours.joints)), []
    for frame, (wxyz, positions) in enumerate(zip(*frames, strict=True)):
        for name, values in coordinates.items():
            theirs.getCoordinateSet().get(name).setValue(state, float(values[frame]), False)
        for name in ("knee_angle_r", "knee_angle_l"):
            theirs.getCoordinateSet().get(f"{name}_beta").setValue(state, float(coordinates[name][frame]), False)
        theirs.realizePosition(state)
        for body, turn, place in zip(ours.joints, wxyz, positions, strict=True):
            found = theirs.getBodySet().get(body).getTransformInGround(state)
            quaternion = found.R().convertRotationToQuaternion()
            angle = rot.angle(rot.between(np.array([quaternion.get(part) for part in range(4)]), turn))
            worst.append((np.linalg.norm(found.p().to_numpy() - place), angle))
    return np.max(worst, 0)


def test_kinematics_are_opensims(opensim, osim, model, rng):
    assert len(FREEDOMS) == 31 and len(SEGMENTS) == 16 and len(model.joints) == 22
    assert (disagreement(opensim, osim, random_coordinates(model, rng, 20)) < 1e-5).all()


@pytest.mark.parametrize(
    "trial", ["lab_subject4/DJ1_ik.mot", "sprint/run0900cms.mot", "squat/DLS01_ik.mot", "treadmill_s01/S01DN603_ik.mot"]
)
def test_kinematics_are_opensims_on_measured_motions(opensim, unpacked, trial):
    path = unpacked(f"motions/{trial.partition('/')[0]}/model.osim")
    model = read_osim(path)
    time, coordinates = read_mot(unpacked(f"motions/{trial}"), model)
    allowed = {
        name: values[:: len(time) // 10].clip(*model.coordinates[name].limits)
        for name, values in coordinates.items()
        if not model.coordinates[name].locked
    }
    assert (disagreement(opensim, path, allowed) < 1e-5).all()


def test_height_goes_with_the_legs(model):
    assert model.height == pytest.approx(0.845 / 0.483, abs=1e-3)


@pytest.mark.parametrize("left_out", [(), ("talus", "ulna")])
def test_fit_finds_the_orientations_again(model, rng, left_out):
    truth = random_coordinates(model, rng, 500)
    wxyz = model.segments(truth).wxyz
    given = {body: wxyz[:, index] for index, body in enumerate(SEGMENTS) if not body.startswith(left_out)}
    fit = fit_orientations(model, given)
    assert fit.angles.keys() == set(FREEDOMS) - set(TRAVEL)
    assert np.degrees(rot.angle(rot.between(model.segments(fit.angles).wxyz, wxyz))).max() < 0.5
    for name in ("hip_flexion_l", "hip_rotation_r", "knee_angle_l", "subtalar_angle_l", "elbow_flex_r"):
        np.testing.assert_allclose(fit.angles[name], truth[name], atol=2e-3)


def test_fit_of_some_segments_leaves_the_others(model):
    bent = model.segments({"knee_angle_r": np.array([0.5, 1.0])}, ["femur_r", "tibia_r"]).wxyz
    fit = fit_orientations(
        model, {"pelvis": np.tile(rot.IDENTITY, (2, 1)), "femur_r": bent[:, 0], "tibia_r": bent[:, 1]}
    )
    np.testing.assert_allclose(fit.angles["knee_angle_r"], [0.5, 1.0], atol=1e-3)
    assert "ankle_angle_r" not in fit.angles and "knee_angle_l" not in fit.angles
    with pytest.raises(NocamError, match='Did you mean "tibia_r"'):
        fit_orientations(model, {"tibia_right": bent[:, 1]})


def test_a_locked_coordinate_stays(osim, tmp_path, rng):
    text = re.sub('(name="subtalar_angle_r".*?<locked>)false', r"\1true", osim.read_text())
    (tmp_path / "locked.osim").write_text(text)
    model = read_osim(tmp_path / "locked.osim")
    wxyz = model.segments(random_coordinates(model, rng, 5)).wxyz
    fit = fit_orientations(model, dict(zip(SEGMENTS, wxyz.swapaxes(0, 1), strict=True)))
    assert "subtalar_angle_r" not in fit.angles and "subtalar_angle_l" in fit.angles


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("walker_knee", "knee", "lacks the joints walker_knee_r, walker_knee_l. Give a Lai"),
        ('<PinJoint name="elbow_l".*', "", "lacks the joint elbow_l"),
        ("hip_rotation_r", "hip_twist_r", "lacks the coordinate hip_rotation_r"),
        ("tibia_l", "shank_l", "lacks the segment tibia_l"),
        ('<Body name="femur_r">.*?</Body>', "", '"femur_r", which is not a body'),
        ("/ground", "/bodyset/torso", "no joints lead from the ground"),
        ("/ground", "near", 'leads to "near"'),
        ("40000", "30000", "before OpenSim 4"),
        (r"\bModel\b", "IMUPlacer", "holds no OpenSim <Model>"),
        ("SimmSpline", "GCVSpline", 'walker_knee_r": has a GCVSpline'),
        ("PinJoint", "SliderJoint", 'SliderJoint "ankle_r": expected'),
        ("0 -0.42 0", "0 -0,42 0", 'translation is "0 -0,42 0"'),
        ("0 -0.42 0", "0 nan 0", "finite"),
        ("0 -0.42 0", "0 -420 0", "scaling and units"),
        ("</Model>", "", "not whole XML"),
        ("<OpenSimDocument", '<!DOCTYPE a [<!ENTITY b "c">]><OpenSimDocument', "DOCTYPE"),
        ("<BodySet", "<a>" * 100 + "<BodySet", "nested more than 64"),
    ],
)
def test_what_is_wrong_with_a_model_is_named(osim, tmp_path, old, new, message):
    (tmp_path / "bad.osim").write_text(re.sub(old, new, osim.read_text()))
    with pytest.raises(NocamError, match=re.escape(message)):
        read_osim(tmp_path / "bad.osim")


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.osim").open("wb") as file:
        file.truncate(1 << 26)
    with pytest.raises(NocamError, match="limit of 32 MB"):
        read_osim(tmp_path / "huge.osim")


def test_contact_models_with_colons_in_their_tags_load(osim, model, tmp_path):
    text = osim.read_text().replace("</Model>", "<HuntCrossleyForce::ContactParametersSet /></Model>")
    (tmp_path / "contacts.osim").write_text(text)
    assert read_osim(tmp_path / "contacts.osim").height == model.height
