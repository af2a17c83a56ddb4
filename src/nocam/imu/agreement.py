"""Which conventions make a sensor's orientation and acceleration agree.

Nobody accelerates one way for long. So over two seconds, acceleration turned into the world averages to gravity,
upwards, and it does so in every posture only if the conventions are right.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.imu.conventions import (
    ACCELERATION_UNITS,
    AXES,
    OPPOSITE_AXES,
    ORDERS,
    SAME_AXES,
    UP,
    Z_UP_FROM,
    Conventions,
    axes_matrix,
)
from nocam.imu.excerpts import bell, clearly_worse, excerpts, rms
from nocam.imu.recording import GRAVITY, ImuStream

if TYPE_CHECKING:
    from jaxtyping import Float

SECONDS = 2.0
MOST_MISFIT = 3.4
"""m/s²: a tilt of 20°."""
MOST_SCALE_ERROR = 0.15
_STILL_MISFIT, _SEVERAL = 0.5, 3
UNITS = ("m/s^2", "g", "mg")
_USUAL_AXES = SAME_AXES, OPPOSITE_AXES
_QUATERNIONS = [Conventions(order, inverse) for order in ORDERS for inverse in (False, True)]
_IN_SENSOR_AXES = [
    *_QUATERNIONS,
    *(Conventions(order, world=world) for order in ORDERS[:2] for world in ("y-up", "ned")),
    *(Conventions(acceleration_axes=axes) for axes in AXES[1:]),
]
_IN_WORLD_AXES = [Conventions(world=world, acceleration="world") for world in ("z-up", "y-up")]
CANDIDATES = [replace(one, acceleration_unit=unit) for unit in UNITS for one in _IN_SENSOR_AXES + _IN_WORLD_AXES]
"""The first is ours."""
_LIKELY = np.array([one.acceleration_unit == UNITS[0] or one.acceleration_axes in _USUAL_AXES for one in CANDIDATES])
"""Among so many axes, in a unit ten times as large, some would fit the movement of any short recording."""
_ONLY_THE_UNIT = np.array([one.changes().keys() <= {"acceleration_unit"} for one in CANDIDATES])
_FACTORS = np.array([ACCELERATION_UNITS[unit] for unit in UNITS], np.float32)
_AXES = np.array([axes_matrix(one.acceleration_axes) for one in _IN_SENSOR_AXES])
_WORLDS = rot.to_matrix(np.array([Z_UP_FROM[one.world] for one in _IN_SENSOR_AXES + _IN_WORLD_AXES]))
_WHICH = [_QUATERNIONS.index(Conventions(one.quaternion, one.inverse)) for one in _IN_SENSOR_AXES]


@dataclass(frozen=True)
class Agreement:
    means: Float[np.ndarray, "candidate excerpt 3"]
    """The mean acceleration in the world, as each candidate has it."""
    misfits: Float[np.ndarray, "candidate excerpt"]
    """How far that is from gravity."""
    unrest: float
    """How much the acceleration's size varies, as a share of it."""

    @property
    def overall(self) -> Float[np.ndarray, " candidate"]:
        return rms(self.misfits, 1)

    @property
    def possible(self) -> np.ndarray:
        """The candidates that fit, and that no other fits clearly better."""
        scale = np.median(np.linalg.norm(self.means, axis=-1), 1) / GRAVITY
        fitting = (np.median(self.misfits, 1) < MOST_MISFIT) & (np.abs(scale - 1) < MOST_SCALE_ERROR)
        return _LIKELY & fitting & ~np.asarray(clearly_worse(self.overall, self.overall[_LIKELY].min()))

    @property
    def close(self) -> np.ndarray:
        """The candidates that fit about as well as the right one should, for a sensor that moves this much."""
        return np.median(self.misfits, 1) < min(_STILL_MISFIT + self.unrest * GRAVITY / 2, MOST_MISFIT / 2)

    def without_gravity(self, world_axes: bool) -> float:
        """The misfit if the acceleration has no gravity in it."""
        return float(rms(np.linalg.norm(self.means[len(_IN_SENSOR_AXES) if world_axes else 0], axis=-1)))


def agreement(stream: ImuStream) -> Agreement | None:
    """None if the stream lacks either part, or is too short to tell gravity from its movement."""
    if stream.wxyz is None or stream.acceleration is None:
        return None
    if not len(rows := excerpts(stream.time, SECONDS, stream.wxyz, stream.acceleration)):
        return None
    felt = stream.acceleration[rows].astype(float)
    size = np.linalg.norm(felt, axis=-1)
    if np.ptp(stream.time[rows]) < SECONDS / 2 and size.std() > 0.1 * size.mean():
        return None
    weighted = felt * bell(rows.shape[1])[:, None]
    # Means of the products of each matrix entry and each axis give every candidate's mean in a few operations.
    matrices = rot.to_matrix(np.array([one.orientation(stream.wxyz[rows]) for one in _QUATERNIONS]))
    products = matrices.reshape(*matrices.shape[:3], 9).swapaxes(2, 3) @ weighted
    turned = np.einsum("ceijk,cjk->cei", products.reshape(len(_QUATERNIONS), -1, 3, 3, 3)[_WHICH], _AXES)
    unturned = np.repeat(weighted.sum(1)[None], len(_IN_WORLD_AXES), 0)
    means = np.concatenate([turned, unturned]) @ _WORLDS.swapaxes(1, 2)
    means = (_FACTORS[:, None, None, None] * means).reshape(len(CANDIDATES), -1, 3)
    return Agreement(means, np.linalg.norm(means - UP, axis=-1), float(size.std() / (size.mean() + 1e-30)))


def explanations(agreements: Mapping[str, Agreement]) -> list[Conventions]:
    """The candidates that fit all these sensors, best first. With exactly one, it is certain."""
    overall = rms(np.array([one.overall for one in agreements.values()]), 0)
    possible = np.all([one.possible for one in agreements.values()], axis=0)
    if len(agreements) < _SEVERAL:  # among so many candidates, one would fit a sensor or two loosely by chance
        possible &= np.all([one.close for one in agreements.values()], axis=0) | _ONLY_THE_UNIT
    close = overall < 1.5 * overall[possible].min(initial=np.inf) + 0.1
    return [CANDIDATES[index] for index in overall.argsort(kind="stable") if possible[index] and close[index]]
