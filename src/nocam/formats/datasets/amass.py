"""AMASS, and SMPL poses as research code stores them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import on_floor
from nocam.body.motion import Motion
from nocam.body.skeleton import DEFAULT_HEIGHT, HEIGHT_RANGE, JOINT_NAMES, Skeleton
from nocam.body.timing import MAX_FPS
from nocam.errors import NocamError
from nocam.formats.datasets.arrays import checked, load_named
from nocam.formats.datasets.body_model import BODY_JOINTS, Body, BodyModel
from nocam.formats.datasets.clip import Clip
from nocam.imu.recording import Z_UP_FROM_Y_UP

if TYPE_CHECKING:
    from jaxtyping import Float

_RATES = "mocap_framerate", "mocap_frame_rate"
# SMPL's body alone, SMPL, SMPL+H and SMPL-X
_POSE_SHAPES = [shape for n in (22, 24, 52, 55) for shape in ((-1, 3 * n), (-1, n, 3), (-1, n, 3, 3))]


def smpl_rotations(arrays: Mapping[str, Any], name: str, source: object) -> Float[np.ndarray, "time 24 4"]:
    """Parent-relative quaternions from rotation vectors or matrices."""
    poses = checked(arrays, name, source, *_POSE_SHAPES).astype(np.float32)
    if poses.ndim == 4:
        given = rot.from_matrix(poses[:, :BODY_JOINTS])
    else:
        given = rot.from_rotvec(poses.reshape(len(poses), -1, 3)[:, :BODY_JOINTS])
    rotations = np.tile(rot.IDENTITY, (len(poses), len(JOINT_NAMES), 1))
    rotations[:, :BODY_JOINTS] = given
    return rot.continuous(rotations)


def smpl_motion(skeleton: Skeleton, rotations: np.ndarray, path: np.ndarray | None, fps: float) -> Motion:
    """SMPL's translation is the pelvis's path but for a constant, which the floor settles. With none: on the spot."""
    relative = skeleton.positions(skeleton.to_world(rotations))
    root = -skeleton.lowest(relative)[:, None] * rot.Y if path is None else path.astype(np.float32)
    return on_floor(Motion(skeleton, np.arange(len(root)) / fps, rotations, relative + root[:, None]))


def read_amass(path: Path, rate: float | None = None, body_model: BodyModel | None = None) -> Clip:
    arrays = load_named(path, ("poses", "trans", "betas", "height", "present", *_RATES))
    rotations = smpl_rotations(arrays, "poses", path)
    travel = checked(arrays, "trans", path, (len(rotations), 3))
    stated = (float(checked(arrays, name, path, (), (1,)).item()) for name in _RATES if name in arrays)
    if not 1 <= (fps := rate or next(stated, 0)) <= MAX_FPS:
        raise NocamError(f"{path} states no usable frame rate in {_RATES[0]}. Give it with --rate.")

    notes = []
    if body_model:
        body = body_model.body(checked(arrays, "betas", path, (-1,), (1, -1)).ravel() if "betas" in arrays else None)
    elif "height" in arrays:  # as nocam writes it
        body = Body(Skeleton.from_height(float(checked(arrays, "height", path, ()).clip(*HEIGHT_RANGE))))
    else:
        body = Body(Skeleton.from_height())
        notes.append(
            f"The body's shape takes a body model, so the motion is on our skeleton, {DEFAULT_HEIGHT:.2f} m tall."
        )
    to_y_up = rot.inverse(Z_UP_FROM_Y_UP)
    rotations[:, 0] = rot.multiply(to_y_up, rotations[:, 0])
    motion = smpl_motion(body.skeleton, rotations, rot.rotate(to_y_up, travel.astype(np.float32)), fps)
    present = checked(arrays, "present", path, (len(motion),)).astype(bool) if "present" in arrays else None
    subject = amass_subject(path)
    return Clip(f"{subject}/{path.stem}", subject, replace(motion, present=present, notes=tuple(notes)), skin=body.skin)


def amass_subject(path: Path) -> str:
    """AMASS and DIP-IMU have a folder for each person."""
    return path.absolute().parent.name
