"""The mmBody data set, under mmDiff's protocol: each cloud is cropped around the true pelvis."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from nocam.errors import NocamError
from nocam.formats.datasets.take import Frame, Split, Take, check_upright, from_body, load_array, numbered, sample
from nocam.formats.npz import load_arrays
from nocam.radar.axes import LEVEL

SCENES = ("lab1", "lab2", "furnished", "rain", "smoke", "poor_lighting", "occlusion")
COLUMNS = 6
_FROM_SMPL_X = [0, 2, 5, 8, 1, 4, 7, 6, 12, 15, 24, 16, 18, 20, 17, 19, 21]
"""mmDiff's 17 joints, with the right leg first as in Human3.6M. The head is an eye."""
_SCALES = np.array([1e38, 10, 0.01])
"""The first of the three columns after the place is too small for 32 bits."""
_LARGEST_SCALED = 1e4
_CROP = 1.6
_ON_BODY, _FEWEST = 0.2, 3


def recognises(root: Path) -> bool:
    return any((root / part).is_dir() for part in ("train", "test"))


def read_mmbody(root: Path, check: bool = True) -> Split:
    """The recordings that are there. One whose frame numbers have a gap is taken as two."""
    training = _takes(root / "train")
    test = [take for scene in SCENES for take in _takes(root / "test" / scene)]
    if not training + test:
        raise NocamError(f"{root} has no recordings. Expected train/sequence_0 or test/lab1/sequence_0, and so on.")
    if check:
        frames = sample(training + test)
        check_upright(frames, root)
        if np.median([np.sum(from_body(cloud[:, :3], body) < _ON_BODY) for cloud, body in frames]) < _FEWEST:
            raise NocamError(
                f"{root}: the points don't lie on the body: most frames have fewer than {_FEWEST} within {_ON_BODY} m "
                "of it. Expected points and joints in metres, in the radar's frame. To go on, give --set check=false."
            )
    scenes = len({take.group for take in test})
    return Split(training, test, f"mmBody, {scenes} of its {len(SCENES)} test scenes, cropped around the true pelvis")


def _takes(scene: Path) -> list[Take]:
    takes = []
    for folder in numbered(scene, r"sequence_(\d+)").values() if scene.is_dir() else ():
        clouds, meshes = numbered(folder / "radar", r"frame_(\d+)\.npy"), numbered(folder / "mesh", r"frame_(\d+)\.npz")
        numbers = np.array(sorted(clouds.keys() & meshes.keys()))
        if not len(numbers):
            raise NocamError(
                f"{folder} has no frame with both radar/frame_N.npy and mesh/frame_N.npz. Unpack it again."
            )
        for run in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1):
            files = [(clouds[number], meshes[number]) for number in run.tolist()]
            takes.append(Take(str(folder), scene.name, len(files), partial(_read, files)))
    return takes


def _read(files: Sequence[tuple[Path, Path]], frames: range) -> list[Frame]:
    return [_frame(*files[frame]) for frame in frames]


def _frame(radar: Path, mesh: Path) -> Frame:
    joints = load_arrays(mesh).get("joints", np.zeros(0))
    usable = joints.shape[1:] == (3,) and len(joints) > max(_FROM_SMPL_X) and joints.dtype.kind == "f"
    if not usable or not np.isfinite(joints).all():
        raise NocamError(f"{mesh} lacks finite SMPL-X joints in the shape (55, 3). Unpack it again.")
    cloud = load_array(radar, COLUMNS)
    cloud = cloud[(np.abs(cloud[:, :3] - joints[0]) <= _CROP).all(1) & np.isfinite(cloud).all(1)]
    if (np.abs(cloud[:, 3:]) > _LARGEST_SCALED / _SCALES).any():
        largest = ", ".join(f"{most:.2g}" for most in np.abs(cloud[:, 3:]).max(0))
        raise NocamError(
            f"{radar}: the last three columns reach {largest}. "
            "Expected the original files, where they reach about 1e-38, 0.1 and 150."
        )
    scaled = np.hstack([cloud[:, :3] @ LEVEL.T, cloud[:, 3:] * _SCALES])
    return Frame(scaled.astype(np.float32), (joints[_FROM_SMPL_X] @ LEVEL.T).astype(np.float32))
