"""The difference between a calibrated wearer's knees and those of the motion corpus.

Calibration calls standing straight 0°. The skeletons that were fitted to the corpus's markers have their knees bent
even then, and the networks expect that. So calibrated legs are bent on their way into a network, and straightened on
their way out.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.skeleton import JOINT_NAMES, joints
from nocam.imu.sites import SITE_JOINTS

if TYPE_CHECKING:
    from jaxtyping import Float

USUAL_BEND = np.radians(13)
"""The corpus's mean knee flexion in walking, less that of marker-based gait analyses. Calibration refines it."""
_JOINT_AXES = np.zeros((len(JOINT_NAMES), 3), np.float32)
_JOINT_AXES[joints("hip")], _JOINT_AXES[joints("knee")] = -rot.X / 2, rot.X / 2
BEND_AXES = _JOINT_AXES[SITE_JOINTS]
"""Each site's rotation vector for a bend of one radian: thigh and shank share it."""


@lru_cache(maxsize=1)
def bent(bend: float) -> Float[np.ndarray, "joint 4"]:
    """What to multiply each joint's world orientation by, from the right."""
    return rot.from_rotvec(_JOINT_AXES * np.float32(bend))
