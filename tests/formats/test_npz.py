from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nocam import NocamError, load_motion
from nocam.biomech import analyse_gait
from nocam.body.editing import resample


def minimal(motion):
    """The arrays that the documentation requires, as another program would write them."""
    skeleton = motion.skeleton
    return {
        "format_version": 1, "time": motion.time, "joint_names": skeleton.joint_names, "parents": skeleton.parents,
        "offsets": skeleton.offsets, "rotations": motion.rotations, "positions": motion.positions,
    }  # fmt: skip


def test_everything_survives_a_round_trip(walk, rng, tmp_path):
    frames = len(walk)
    motion = replace(
        walk, contacts=rng.random((frames, 4)), uncertainty=rng.random((frames, 24)), present=walk.time < 9,
        keypoints=rng.random((frames, 17, 3)), sensors=rng.random((frames, 13)) < 0.5, points=rng.random((7, 5)),
        point_frames=np.arange(7), person=2, notes=("Height: 1.75 m.",),
    )  # fmt: skip
    motion.save(tmp_path / "walk.NPZ")
    loaded = load_motion(tmp_path / "walk.NPZ")
    for name, value in vars(motion).items():
        assert_array_equal(
            *((m.skeleton.offsets for m in (loaded, motion)) if name == "skeleton" else (vars(loaded)[name], value))
        )
    with np.load(tmp_path / "walk.NPZ", allow_pickle=False) as arrays:
        assert set(minimal(walk)) <= set(arrays) and arrays["format_version"] == 1


def test_the_optional_arrays_are_optional(walk, tmp_path):
    np.savez(tmp_path / "walk.npz", **minimal(walk))
    loaded = load_motion(tmp_path / "walk.npz")
    assert loaded.contacts is None and loaded[3].present
    assert_array_equal(loaded[3].positions, walk.positions[3])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 2}, "Upgrade nocam"),
        ({"positions": np.zeros((3, 24, 3))}, "positions has the shape"),
        ({"rotations": np.zeros((721, 24, 4))}, "unit quaternions"),
        ({"time": np.full(721, np.nan)}, "finite"),
        ({"time": np.zeros(721)}, "ascend"),
        ({"time": np.arange(721) ** 1.2}, "evenly"),
        ({"points": np.zeros((2, 5))}, "point_frames"),
        ({"points": np.zeros((2, 5)), "point_frames": [0, 721]}, "point_frames"),
        ({"points": np.zeros((2, 3)), "point_frames": [0, 1]}, "5 numbers"),
        ({"person": "me"}, "whole number"),
        ({"joint_names": ["a"] * 24}, "SMPL"),
        ({"notes": np.array([print], object)}, "plain arrays"),
    ],
)
def test_a_broken_file_is_named(walk, tmp_path, change, words):
    np.savez(tmp_path / "walk.npz", **minimal(walk) | change)
    with pytest.raises(NocamError, match=rf"walk\.npz.*{words}"):
        load_motion(tmp_path / "walk.npz")


@pytest.mark.parametrize("dtype", [int, float])
def test_zeros_and_ones_are_flags(walk, tmp_path, dtype):
    flags = replace(walk, present=walk.time < 9, sensors=np.tile(walk.time[:, None] > 1, 13))
    np.savez(
        tmp_path / "a.npz", **minimal(walk), present=flags.present.astype(dtype), sensors=flags.sensors.astype(dtype)
    )
    loaded = load_motion(tmp_path / "a.npz")
    assert analyse_gait(loaded) == analyse_gait(flags) and analyse_gait(flags).strides
    assert_array_equal(resample(loaded, 47).present, resample(flags, 47).present)
