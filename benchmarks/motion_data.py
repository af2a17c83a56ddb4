"""How fast motions are read, and how much memory training data take. Usage: python benchmarks/motion_data.py"""

import pickle
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import chain
from nocam.body.motion import Motion
from nocam.body.synthetic import stroll
from nocam.evaluate.report import Report
from nocam.formats.motion_inputs import read_motion
from nocam.learn.corpus import split_corpus


def write_amass(motion: Motion, path: Path) -> None:
    z_up = rot.about(rot.X, np.pi / 2)
    poses = np.zeros((len(motion), 52, 3))
    poses[:, :22] = rot.to_rotvec(motion.rotations[:, :22])
    poses[:, 0] = rot.to_rotvec(rot.multiply(z_up, motion.rotations[:, 0]))
    trans = rot.rotate(z_up, motion.positions[:, 0])
    np.savez(path, poses=poses.reshape(len(motion), -1), trans=trans, mocap_framerate=motion.fps)


def write_dip(motion: Motion, path: Path) -> None:
    axes = rot.to_matrix(motion.world_rotations[:, [15, 9, 0, 13, 14, 16, 17, 18, 19, 1, 2, 4, 5, 20, 21, 7, 8]])
    poses = rot.to_rotvec(motion.rotations).reshape(len(motion), -1)
    path.write_bytes(pickle.dumps({"imu_ori": axes, "imu_acc": np.zeros(axes.shape[:-1]), "gt": poses}))


def reading(folder: Path) -> dict[str, dict[str, float]]:
    motions = {"12 s": stroll(), "20 min": chain([stroll()] * 92)}
    writers = {"BVH": ("a.bvh", Motion.save), "AMASS": ("a.npz", write_amass), "DIP-IMU": ("a.pkl", write_dip)}
    table: dict[str, dict[str, float]] = {}
    for kind, (name, write) in writers.items():
        for length, motion in motions.items():
            write(motion, folder / name)
            began = time.process_time()
            read_motion(folder / name)
            table.setdefault(kind, {})[f"{length}, ms"] = 1000 * (time.process_time() - began)
    return table


def preparing(folder: Path, hours: float) -> dict[str, float]:
    """From AMASS files at 120 Hz to the first window."""
    motion, paths = chain([stroll(fps=120)] * 5), []
    write_amass(motion, folder / "one.npz")
    for index in range(round(hours * 3600 / motion.time[-1])):
        paths.append(folder / f"{hours}-{index}.npz")
        paths[-1].hardlink_to(folder / "one.npz")
    tracemalloc.start()
    began = time.process_time()
    training, validation = split_corpus(paths, [], 1.0)
    training.windows(np.random.default_rng(0), 1, 185)
    seconds, (_, peak) = time.process_time() - began, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    on_disk = training.world.nbytes + validation.world.nbytes
    return {"Seconds": seconds, "Peak of allocated MB": peak / 1e6, "Poses on disk, MB": on_disk / 1e6}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sizes = {f"{hours} h": preparing(Path(name), hours) for hours in (1, 4)}
        tables = {"Reading at 60 Hz": reading(Path(name)), "Preparing AMASS": sizes}
    print(Report("Motion data", "Processor time on one core.", tables).markdown())
