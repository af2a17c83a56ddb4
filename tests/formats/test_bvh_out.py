import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from nocam import Motion, Skeleton
from nocam.body import rotations as rot
from nocam.body.skeleton import JOINT_NAMES, joints


def play(path):
    """A BVH player that shares no code with nocam: joint positions by name, the channels, and the frame time."""
    hierarchy, motion = path.read_text().split("MOTION")
    _, frames, frame_time, *rows = motion.splitlines()
    values = np.loadtxt(rows, ndmin=2)
    assert int(frames.split()[-1]) == len(values)
    columns, stack, positions = iter(values.T), [(Rotation.identity(len(values)), 0)], {}
    for word, *rest in map(str.split, hierarchy.splitlines()):
        if word in ("ROOT", "JOINT", "End"):
            name = rest[0]
        elif word == "OFFSET":
            stack.append((stack[-1][0], stack[-1][1] + stack[-1][0].apply(np.array(rest, float))))
        elif word == "CHANNELS":
            turn, place = stack.pop()
            for channel in rest[1:]:
                if channel.endswith("position"):
                    place = place + np.outer(next(columns), np.eye(3)["XYZ".index(channel[0])])
                else:
                    turn = turn * Rotation.from_euler(channel[0], next(columns)[:, None], degrees=True)
            stack.append((turn, place))
            positions[name] = place
        elif word == "}":
            stack.pop()
    return np.stack([positions[name] for name in JOINT_NAMES], 1), values, float(frame_time.split()[-1])


def motion_of(rotations):
    time = np.arange(len(rotations)) / 50
    return Motion.from_rotations(Skeleton.from_height(1.8), time, rotations, np.outer(time, [1, 0.1, -2]))


def test_any_pose_plays_back_in_centimetres(rng, tmp_path):
    rotations = rot.normalise(rng.normal(size=(40, 24, 4))).astype(np.float32)
    rotations[:4] = Rotation.from_euler("ZXY", [[20, 90, 40], [0, -90, 10], [0, 180, 0], [0, 0, 0]], True).as_quat(
        scalar_first=True
    )[:, None]
    motion = motion_of(rotations)
    motion.save(tmp_path / "any.bvh")
    positions, values, frame_time = play(tmp_path / "any.bvh")
    assert_allclose(positions, motion.positions * 100, atol=0.02)
    assert frame_time == pytest.approx(0.02)
    assert values.shape == (40, 75)


def test_zero_rotation_is_the_t_pose(tmp_path):
    motion_of(np.tile(rot.IDENTITY, (2, 24, 1))).save(tmp_path / "rest.bvh")
    assert not play(tmp_path / "rest.bvh")[1][:, 3:].any()


def test_channels_do_not_jump_in_a_long_spin_with_deep_knee_bends(tmp_path):
    turn = np.arange(5000) / 50
    rotations = np.tile(rot.IDENTITY, (len(turn), 24, 1))
    rotations[:, 0] = rot.about(rot.Y, turn)
    rotations[:, joints("knee")] = rot.about(rot.X, 1.2 - 1.2 * np.cos(turn))[:, None]
    motion = motion_of(rotations)
    motion.save(tmp_path / "spin.bvh")
    positions, values, _ = play(tmp_path / "spin.bvh")
    assert np.abs(np.diff(values[:, 3:], axis=0)).max() < 2
    assert_allclose(positions, motion.positions * 100, atol=0.05)
