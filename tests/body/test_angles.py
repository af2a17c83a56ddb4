import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from nocam import Skeleton
from nocam.body import rotations as rot
from nocam.body.angles import joint_angles
from nocam.body.skeleton import joints

SKELETON = Skeleton.from_height()


def anatomical():
    local = np.tile(rot.IDENTITY, (1, 24, 1))
    local[0, joints("shoulder")] = rot.about(rot.Z, np.radians([-90, 90]))
    return local


# The body faces +Z with its left toward +X. Each turn is about an axis of the world.
@pytest.mark.parametrize(
    ("joint", "axis", "degrees", "name"),
    [
        ("pelvis", "y", 30, "pelvis_heading"), ("pelvis", "x", 30, "pelvis_tilt"),
        ("pelvis", "z", 30, "pelvis_obliquity"),
        ("spine2", "x", 30, "trunk_flexion"), ("spine2", "z", -30, "trunk_bending"), ("head", "y", 30, "neck_rotation"),
        ("left_hip", "x", -30, "left_hip_flexion"), ("right_hip", "x", -30, "right_hip_flexion"),
        ("left_hip", "z", -30, "left_hip_adduction"), ("right_hip", "z", 30, "right_hip_adduction"),
        ("right_hip", "y", 30, "right_hip_rotation"), ("right_knee", "x", 140, "right_knee_flexion"),
        ("left_ankle", "x", -30, "left_ankle_dorsiflexion"), ("left_ankle", "z", -30, "left_ankle_inversion"),
        ("left_shoulder", "z", 90, "left_shoulder_abduction"),
        ("right_shoulder", "z", -150, "right_shoulder_abduction"),
        ("right_shoulder", "x", -120, "right_shoulder_flexion"), ("left_shoulder", "y", -30, "left_shoulder_rotation"),
        ("left_elbow", "x", -120, "left_elbow_flexion"), ("right_elbow", "y", 30, "right_elbow_rotation"),
    ],
)  # fmt: skip
def test_one_movement_changes_one_angle(joint, axis, degrees, name):
    world = SKELETON.to_world(anatomical())
    below = SKELETON.chains[:, joints(joint)[0]] > 0 if joint != "pelvis" else slice(None)
    world[:, below] = rot.multiply(Rotation.from_euler(axis, degrees, True).as_quat(scalar_first=True), world[:, below])
    found = {key: np.degrees(value[0]) for key, value in joint_angles(world).items()}
    assert found == pytest.approx(dict.fromkeys(found, 0) | {name: abs(degrees)}, abs=0.01)


def test_leg_angles_are_scipys_cardan_angles(rng):
    local = rot.normalise(rng.normal(size=(50, 24, 4)))
    angles = joint_angles(SKELETON.to_world(local))
    expected = Rotation.from_quat(local[:, joints("left_knee")[0]], scalar_first=True).as_euler("XZY") * [1, -1, -1]
    found = np.stack([angles[f"left_knee_{name}"] for name in ("flexion", "adduction", "rotation")], 1)
    assert_allclose(found, expected, atol=1e-5)
