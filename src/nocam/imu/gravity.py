"""Whether accelerations and orientations follow our conventions, judged by gravity."""

from __future__ import annotations

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import NocamError
from nocam.imu.recording import GRAVITY
from nocam.imu.sites import SITES
from nocam.imu.stance import Stance


def check_gravity(stance: Stance, source: str) -> None:
    """A still sensor feels gravity, upwards. If it doesn't, its values follow other conventions than ours."""
    for index, site in enumerate(SITES):
        felt = stance.acceleration[index]
        size = float(np.linalg.norm(felt))
        tilt = np.degrees(rot.angle(rot.shortest_arc(rot.rotate(stance.wxyz[index], felt), rot.Z)))
        if size < 0.6:
            problem = "so gravity has been taken out. Give it with gravity, or give --calibrated for research data"
        elif abs(size - 1) < 0.2:
            problem = "so it seems to be in g. Multiply it by 9.81"
        elif abs(size - GRAVITY) > 1.5:
            problem = f"where gravity alone is {GRAVITY}. Give it in m/s², with gravity"
        elif tilt > 20:
            problem = (
                f"and by the quaternion it points {tilt:.0f}° away from up. The quaternion must be w x y z and take "
                "sensor axes to a Z-up world, and acceleration must be in sensor axes"
            )
        else:
            continue
        raise NocamError(
            f"{source}: standing still at {stance.start:g} s, the acceleration of {site} is {size:.2f}, {problem}."
        )
