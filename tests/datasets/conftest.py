"""Files in the layouts of the public data sets, made from formulas with SciPy's rotations."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nocam.body.skeleton import PARENTS, Skeleton

# SMPL's joint numbers, as the data sets' own loaders list them.
DIP_JOINTS = [15, 9, 0, 13, 14, 16, 17, 18, 19, 1, 2, 4, 5, 20, 21, 7, 8]
SIX_JOINTS = [18, 19, 4, 5, 15, 0]
Z_UP = Rotation.from_euler("x", 90, degrees=True)


def rotations(wxyz):
    return Rotation.from_quat(wxyz.reshape(-1, 4), scalar_first=True)


def poses(motion):
    return rotations(motion.rotations).as_rotvec().reshape(len(motion), 24, 3)


def sensed(motion, joints):
    ori = rotations(motion.world_rotations[:, joints]).as_matrix().reshape(len(motion), -1, 3, 3)
    ends = [{18: 20, 19: 21}.get(joint, joint) for joint in joints]
    return ori, np.gradient(np.gradient(motion.positions[:, ends].astype(float), axis=0), axis=0) * 60**2


def dump(path, content, protocol=2):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content, protocol))
    return path


def amass(path, motion, width=156, **changes):
    vectors = np.zeros((len(motion), width))
    vectors[:, :66] = poses(motion)[:, :22].reshape(-1, 66)
    vectors[:, :3] = (Z_UP * rotations(motion.rotations[:, 0])).as_rotvec()
    arrays = {
        "poses": vectors, "trans": Z_UP.apply(motion.positions[:, 0]) - [0, -0.24, 0.03], "betas": np.zeros(16),
        "gender": b"male", "mocap_framerate": motion.fps, "dmpls": np.zeros((len(motion), 8)),
    } | changes  # fmt: skip
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **{name: value for name, value in arrays.items() if value is not None})
    return path


def dip(path, motion):
    ori, acc = sensed(motion, DIP_JOINTS)
    ori[40:43, 7] = acc[40:43, 7] = np.nan
    return dump(path, {"imu_ori": ori, "imu_acc": acc, "gt": poses(motion).reshape(-1, 72)})


def totalcapture(folder, name, motion, vicon=True):
    ori, acc = sensed(motion, [4, 5, 18, 19, 15, 0])
    if vicon:
        text = folder / "vicon" / name.replace("s", "S", 1).replace("_", "/") / "gt_skel_gbl_pos.txt"
        text.parent.mkdir(parents=True)
        rows = motion.positions[:, [0, 3]] * [-1, 1, -1] / 0.0254
        lines = ["".join("{:.4f} {:.4f} {:.4f}\t".format(*joint) for joint in row) for row in rows]
        text.write_text("\n".join(["Hips\tSpine\t", *lines, ""]))
    return dump(folder / "imu" / f"{name}.pkl", {"ori": ori[:-1], "acc": acc[:-1], "gt": poses(motion).reshape(-1, 72)})


def smpl_arrays(height=1.75):
    """Six vertices 5 cm around each joint and each bone's middle. The first beta adds a tenth to the size."""
    skeleton = Skeleton.from_height(height)
    rest = skeleton.chains @ skeleton.offsets.astype(float)
    centres = np.concatenate([rest, (rest + rest[PARENTS.clip(0)]) / 2])
    template = (centres[:, None] + 0.05 * np.concatenate([np.eye(3), -np.eye(3)])).reshape(-1, 3)
    template += [0, -0.24, 0.03]
    shapes = np.zeros((len(template), 3, 10))
    shapes[..., 0] = template / 10
    return {"v_template": template, "shapedirs": shapes, "J_regressor": np.kron(np.eye(24, 48), np.full(6, 1 / 6))}


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(
        poses=poses, six=lambda motion: sensed(motion, SIX_JOINTS), dump=dump, amass=amass, dip=dip,
        totalcapture=totalcapture, smpl_arrays=smpl_arrays,
    )  # fmt: skip


@pytest.fixture(scope="session")
def smpl(tmp_path_factory):
    path = tmp_path_factory.mktemp("smpl") / "model.npz"
    np.savez(path, **smpl_arrays())
    return path


@pytest.fixture(scope="session")
def steps(walk):
    """4 s of walking."""
    return walk.cut(slice(120, 360))
