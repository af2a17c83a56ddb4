"""The motion file: a NumPy archive without pickles."""

from __future__ import annotations

import zipfile
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body.motion import Motion
from nocam.body.skeleton import JOINT_NAMES, PARENTS, Skeleton
from nocam.errors import NocamError
from nocam.files import atomic_write

if TYPE_CHECKING:
    from nocam.files import PathLike

FORMAT_VERSION = 1
MAX_BYTES = 8 << 30
"""The most that an archive may unpack to: about a day of motion at 100 Hz."""
_REQUIRED = ("format_version", "time", "joint_names", "parents", "offsets", "rotations", "positions")
_JOINTS = len(JOINT_NAMES)
_FRAME_SHAPES = {
    "time": (), "rotations": (_JOINTS, 4), "positions": (_JOINTS, 3), "contacts": (4,), "uncertainty": (_JOINTS,),
    "keypoints": (17, 3), "sensors": (13,), "present": (),
}  # fmt: skip


def load_arrays(path: PathLike) -> dict[str, np.ndarray]:
    """Every array of an .npz file."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise NocamError(f"{path} unpacks to more than {MAX_BYTES >> 30} GB. Split it.")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except NocamError:
        raise
    except OSError as error:
        raise NocamError(f"{path}: {error.strerror or error}. Check the path.") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise NocamError(f"{path} is not a whole .npz file of plain arrays ({error}).") from error


def load_motion(path: PathLike) -> Motion:
    """The motion in a motion file."""
    return motion_from_arrays(load_arrays(path), path)


def motion_from_arrays(arrays: dict[str, np.ndarray], path: PathLike) -> Motion:
    def refuse(problem: str) -> NocamError:
        return NocamError(f"{path} is not a usable motion file: {problem}. See docs/output.md for the layout.")

    if missing := [name for name in _REQUIRED if name not in arrays]:
        raise refuse(f"it lacks {', '.join(missing)}")
    if (version := arrays["format_version"].tolist()) != FORMAT_VERSION:
        raise NocamError(f"{path} has format version {version}; this nocam reads {FORMAT_VERSION}. Upgrade nocam.")
    if arrays["joint_names"].tolist() != list(JOINT_NAMES) or arrays["parents"].tolist()[1:] != PARENTS[1:].tolist():
        raise refuse("its joints are not SMPL's 24, in SMPL's order")
    frames = arrays["time"].size
    shapes = {name: (frames, *shape) for name, shape in _FRAME_SHAPES.items() if name in arrays}
    names = [str(name) for name in np.ravel(arrays.get("coordinate_names", []))]
    others = {"offsets": (_JOINTS, 3)} | ({"coordinates": (frames, len(names))} if "coordinates" in arrays else {})
    if "points" in arrays or "point_frames" in arrays:
        owners = np.ravel(arrays.get("point_frames", [0.5]))
        if owners.dtype.kind not in "iu" or (np.diff(owners.astype(int), prepend=0, append=frames - 1) < 0).any():
            raise refuse("point_frames does not hold frame numbers in ascending order")
        points = arrays.get("points", np.zeros(0))
        if points.shape != (*arrays["point_frames"].shape, 5) or points.ndim != 2 or points.dtype.kind != "f":
            raise refuse("points does not hold 5 numbers for each of point_frames")
        if not np.isfinite(points[:, :3]).all():
            raise refuse("points holds places that are not finite")
    if np.shape(person := arrays.get("person", np.array(0))) or person.dtype.kind not in "iu":
        raise refuse("person is not a whole number")
    if "coordinates" in arrays and (len(set(names)) < max(len(names), 1) or not all(map(str.isidentifier, names))):
        raise refuse("coordinate_names does not give each of its coordinates a plain name of its own")
    for name, shape in (shapes | others).items():
        if arrays[name].shape != shape:
            raise refuse(f"{name} has the shape {arrays[name].shape}, not {shape}")
        if arrays[name].dtype.kind not in "biuf" or not np.isfinite(arrays[name]).all():
            raise refuse(f"{name} holds something other than finite numbers")
    if frames == 0 or (np.diff(arrays["time"]) <= 0).any():
        raise refuse("its time is empty or does not ascend")
    if frames > 2 and np.ptp(steps := np.diff(arrays["time"])) > 0.25 * steps.mean():
        raise refuse("its frames are not evenly spaced")
    if not np.allclose(np.sqrt(np.einsum("tjq,tjq->tj", *[arrays["rotations"]] * 2)), 1, atol=0.01):
        raise refuse("its rotations are not unit quaternions")
    stored: dict[str, Any] = {name: arrays[name] for name in (*shapes, "points", "point_frames") if name in arrays}
    stored |= {name: stored[name].astype(bool) for name in ("present", "sensors") if name in stored}
    return Motion(
        Skeleton.from_offsets(arrays["offsets"]),
        person=int(person),
        notes=tuple(map(str, np.atleast_1d(arrays.get("notes", [])))),
        coordinates=dict(zip(names, arrays["coordinates"].T, strict=True)) if "coordinates" in arrays else None,
        **stored,
    )


def write_npz(motion: Motion, path: PathLike) -> None:
    arrays = {
        "format_version": FORMAT_VERSION,
        "joint_names": motion.skeleton.joint_names,
        "parents": motion.skeleton.parents,
        "offsets": motion.skeleton.offsets,
        "present": np.ones(len(motion), bool),
        "person": motion.person,
        "notes": np.array(motion.notes, str),
        **motion.per_frame(),
    }
    if motion.points is not None:
        arrays.update(points=motion.points, point_frames=motion.point_frames)
    if motion.coordinates:
        values = np.column_stack(list(motion.coordinates.values()))
        arrays.update(coordinates=values, coordinate_names=list(motion.coordinates))
    with atomic_write(path) as file:
        np.savez(file, **arrays)
