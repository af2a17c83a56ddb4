import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from nocam import NocamError, Skeleton
from nocam.body import rotations as rot
from nocam.body.keypoints import KEYPOINT_NAMES, keypoints
from nocam.body.skeleton import JOINT_NAMES, PARENTS, joints


def t_pose(skeleton):
    return skeleton.positions(np.tile(rot.IDENTITY, (24, 1)))


def test_kinematics_match_a_scipy_chain(rng):
    skeleton = Skeleton.from_offsets(rng.normal(0, 0.2, (24, 3)))
    local = [Rotation.random(5, random_state=joint) for joint in range(24)]
    world, positions = [local[0]], [np.zeros((5, 3))]
    for joint, parent in list(enumerate(PARENTS))[1:]:
        world.append(world[parent] * local[joint])
        positions.append(positions[parent] + world[parent].apply(skeleton.offsets[joint]))
    wxyz = np.stack([rotation.as_quat(scalar_first=True) for rotation in local], 1)
    assert_allclose(skeleton.positions(skeleton.to_world(wxyz)), np.stack(positions, 1), atol=1e-6)
    assert_allclose(skeleton.to_local(skeleton.to_world(wxyz)), wxyz, atol=1e-9)


@pytest.mark.parametrize("height", [1.2, 1.7, 2.05])
def test_the_t_pose_has_adult_proportions_and_our_axes(height):
    skeleton = Skeleton.from_height(height)
    at = dict(zip(JOINT_NAMES, t_pose(skeleton) - [0, skeleton.lowest(t_pose(skeleton)), 0], strict=True))
    assert skeleton.height == pytest.approx(height)
    # Drillis and Contini: knee at 0.285, hip at 0.530 and shoulder at 0.818 of standing height.
    levels = [at[name][1] / height for name in ("left_knee", "left_hip", "left_shoulder")]
    assert_allclose(levels, [0.285, 0.530, 0.818], atol=0.01)
    assert at["left_wrist"][0] > 0 > at["right_wrist"][0]
    assert at["left_foot"][2] > at["left_ankle"][2]


def test_the_tree_is_that_of_the_corpus(data):
    with np.load(data / "mocap" / "test.npz") as corpus:
        assert corpus["joint_names"].tolist() == list(JOINT_NAMES)
        assert corpus["parents"].tolist() == PARENTS.tolist()


@pytest.mark.parametrize(("height", "words"), [(175, "give 1.75"), (0, "metres"), (5.9, "metres"), (np.nan, "metres")])
def test_heights_in_other_units_are_refused(height, words):
    with pytest.raises(NocamError, match=words):
        Skeleton.from_height(height)


def test_keypoints_lie_on_their_joints():
    positions = t_pose(Skeleton.from_height())
    at = dict(zip(KEYPOINT_NAMES, keypoints(positions), strict=True))
    assert_allclose(at["thorax"], positions[joints("shoulder")].mean(0))
    assert_allclose([at["right_knee"], at["spine"]], positions[joints("right_knee", "spine2")])
