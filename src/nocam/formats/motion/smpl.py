"""SMPL-H parameters out, in the layout and the Z-up world of AMASS."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.presence import last_seen, presence
from nocam.body.timing import frame_rate
from nocam.files import atomic_write
from nocam.formats.motion.sources import Source, sources
from nocam.imu.recording import Z_UP_FROM_Y_UP

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike

_BODY_JOINTS, _FINGER_JOINTS, _SHAPES, _SOFT_TISSUE = 22, 30, 16, 8


def write_smpl(motion: Motion, path: PathLike) -> None:
    """The body has the mean shape and flat hands. Where nobody is present, the last pose stays."""
    shown, rate = last_seen(motion), frame_rate(motion)
    rotations = motion.rotations[shown, :_BODY_JOINTS]
    rotations[:, 0] = rot.multiply(Z_UP_FROM_Y_UP, rotations[:, 0])
    poses = np.zeros((len(motion), 3 * (_BODY_JOINTS + _FINGER_JOINTS)), np.float32)
    poses[:, : 3 * _BODY_JOINTS] = rot.to_rotvec(rotations).reshape(len(motion), -1)
    with atomic_write(path) as file:
        np.savez(
            file,
            poses=poses,
            trans=rot.rotate(Z_UP_FROM_Y_UP, motion.positions[shown, 0]).astype(np.float32),
            betas=np.zeros(_SHAPES, np.float32),
            dmpls=np.zeros((len(motion), _SOFT_TISSUE), np.float32),
            gender="neutral",
            mocap_framerate=rate,
            mocap_frame_rate=rate,  # as the later releases of AMASS spell it
            height=motion.skeleton.height,
            present=presence(motion),
            sources=sources(motion),
            source_names=[source.name.lower() for source in Source],
        )
