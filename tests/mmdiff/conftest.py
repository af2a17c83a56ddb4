"""Files in the layouts of MM-Fi and mmBody, made from a simulated exercise."""

import numpy as np
import pytest

from nocam.body.editing import resample
from nocam.body.keypoint_shape import SPOTS
from nocam.body.keypoints import keypoints
from nocam.body.synthetic import exercise
from nocam.radar.simulate import facing_radar

FRAMES = [16, 43, 70, 101, 12, 38, 65, 95, 20, 48, 76, 106]
"""Of the exercise: with one arm raised, the other, both, and squatting."""


@pytest.fixture(scope="session")
def motion():
    return resample(facing_radar(exercise(fps=10)), 10)


@pytest.fixture(scope="session")
def poses(motion):
    """Joints in the world's axes, from a radar 1 m up."""
    return motion.positions[FRAMES].astype(float) - [0, 1, 0]


def echoes(joints, count, rng):
    spots = SPOTS @ keypoints(joints)
    return spots[rng.choice(len(spots), count, replace=False)] + rng.normal(0, 0.02, (count, 3))


@pytest.fixture(scope="session")
def write_mmfi(poses):
    def write(root, takes=("E01/S01/A02", "E01/S02/A02", "E01/S05/A02"), cloud=lambda x: x, labels=lambda x: x):
        """Labels have x right, y down and z away. A point is z, x, y, Doppler and intensity."""
        rng = np.random.default_rng(0)
        for take in takes:
            (root / take / "mmwave").mkdir(parents=True)
            np.save(root / take / "ground_truth.npy", labels(keypoints(poses) * [1, -1, -1]))
            for number, joints in enumerate(poses, 1):
                x, y, z = (echoes(joints, 24, rng) * [1, -1, -1]).T
                points = np.column_stack([z, x, y, rng.normal(0, 0.5, 24), rng.uniform(5, 50, 24)])
                cloud(points[: 0 if number == 4 else None]).tofile(root / take / "mmwave" / f"frame{number:03}.bin")
        return root

    return write


@pytest.fixture(scope="session")
def write_mmbody(poses):
    def write(root, takes=("train/sequence_0", "train/sequence_1", "test/lab1/sequence_0"), cloud=lambda x: x):
        """Both have x right, y away and z up. SMPL-X's first 22 joints are ours; the eyes are put at the head."""
        rng = np.random.default_rng(0)
        for take in takes:
            for part in "radar", "mesh":
                (root / take / part).mkdir(parents=True)
            for number, joints in enumerate(poses):
                wall = rng.uniform([-3, -1, -9], [3, 2, -8], (20, 3))
                places = np.vstack([wall, echoes(joints, 40, rng)])[:, [0, 2, 1]] * [1, -1, 1]
                measured = rng.uniform([1e-42, -0.07, 90], [2e-38, 0.07, 140], (60, 3))
                np.save(root / take / "radar" / f"frame_{number}.npy", cloud(np.hstack([places, measured])))
                whole = joints[[*range(22), *[15] * 33]][:, [0, 2, 1]] * [1, -1, 1]
                np.savez(root / take / "mesh" / f"frame_{number}.npz", joints=whole, shape=np.zeros(16))
        return root

    return write


@pytest.fixture(scope="session")
def roots(write_mmfi, write_mmbody, tmp_path_factory):
    scenes = "train/sequence_0", "train/sequence_1", "test/lab1/sequence_0", "test/smoke/sequence_0"
    return {
        "mmdiff-mmfi": write_mmfi(tmp_path_factory.mktemp("mmfi")),
        "mmdiff-mmbody": write_mmbody(tmp_path_factory.mktemp("mmbody"), scenes),
    }


@pytest.fixture(scope="session")
def tiny():
    """Settings that scale either recipe down."""
    return {
        "learning_rate": 0.01, "ema": 0.5, "batch_size": 8, "window": 3, "points": 24, "stack": 2, "width": 32,
        "layers": 1, "heads": 2, "head_width": 8, "feedforward": 32, "joint_width": 16, "point_blocks": 1,
        "point_width": 8, "neighbours": 4, "spatial_stride": 2, "radius": 0.3, "samples": 3, "denoiser_width": 16,
        "denoiser_blocks": 1, "denoiser_heads": 1, "dropout": 0, "history": 2, "limb_width": 16, "local_layers": 1,
        "local_neighbours": 4, "denoising_steps": 2, "poseformer_width": 8, "poseformer_layers": 1,
    }  # fmt: skip
