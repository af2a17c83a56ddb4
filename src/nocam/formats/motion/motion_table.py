"""A motion as a CSV table: joint angles, joint positions and foot contacts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body.angles import joint_angles
from nocam.body.presence import presence
from nocam.body.skeleton import CONTACT_NAMES
from nocam.body.timing import blocks
from nocam.files import atomic_write
from nocam.formats.motion.decimals import BLOCK, decimal_rows

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike


def write_motion_table(motion: Motion, path: PathLike) -> None:
    """Where nobody is present, every cell after `present` is empty."""
    joints, present = motion.skeleton.joint_names, presence(motion)
    angles = joint_angles(motion.world_rotations)
    angles["pelvis_heading"] = np.unwrap(angles["pelvis_heading"].astype(float))
    groups = [
        ([f"{name}_deg" for name in angles], np.degrees(np.stack(list(angles.values()), 1)), 2),
        ([f"{joint}_{axis}_m" for joint in joints for axis in "xyz"], motion.positions.reshape(len(motion), -1), 4),
    ]
    if motion.contacts is not None:
        groups.append(([f"{name}_contact" for name in CONTACT_NAMES], motion.contacts, 2))
    if motion.uncertainty is not None:
        groups.append(([f"{joint}_uncertainty_m" for joint in joints], motion.uncertainty, 3))
    header = ["time", "present", *(name for names, _, _ in groups for name in names)]
    with atomic_write(path) as file:
        file.write(f"{','.join(header)}\n".encode())
        for block in blocks(len(motion), BLOCK):
            cells = [(np.where(present[block, None], values[block], np.nan), places) for _, values, places in groups]
            file.write(decimal_rows([(motion.time[block], 6), (present[block], 0), *cells], ","))
