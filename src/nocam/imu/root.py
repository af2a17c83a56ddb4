"""Where the body is: the model's velocity, corrected by the feet and the floor.

DiffusionPoser takes the slip of the planted feet out of each step of the pelvis, which shakes the whole body with the
feet's noise. Here the pelvis takes only its slow part. Each leg takes up the rest, by leaning a little at the hip.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.skeleton import FOOT_POINTS, Skeleton, joints
from nocam.imu.elevation import Elevation

if TYPE_CHECKING:
    from jaxtyping import Complex, Float

# Chosen on the validation subjects.
TRUST = (0.3, 0.8)
"""The contact probabilities between which a foot point goes from free to held."""
ROLL = 0.09
"""The share of the pelvis's speed at which a planted foot rolls on."""
BY_FEET = 0.45
"""How far the pelvis goes by the feet, against the model's velocity. Their errors differ."""
SMOOTH, RELAX = 0.08, 0.45
"""Seconds in which the pelvis follows the slip, and a leg gives up its lean."""

# Matrices pick and add up, since a live frame's time goes to NumPy's calls. Sides are left, right and neither.
_SIDE_OF_JOINT = np.full(24, 2)
_SIDE_OF_JOINT[joints("hip", "knee", "ankle", "foot")] = [0, 1] * 4
_LEGS = np.zeros((3, 24), np.float32)
_LEGS[[0, 1], joints("ankle")], _LEGS[[0, 1], joints("hip")] = 1, -1
_PURE_LEGS = np.kron(_LEGS.T, rot.pure(np.eye(3, dtype=np.float32)))
_PURE_REACHES = np.kron(np.eye(3, k=-1), rot.pure(np.array([rot.X, rot.Z]))).astype(np.float32)
_FEET_OF_POINTS = np.eye(2).repeat(2, 0)
_MOST_LEAN = 0.05  # metres at the foot
# The last centimetre of travel is slowly taken back: sway is kept, and someone who stands doesn't creep away.
_PLAY, _PLAY_SECONDS = 0.01, 1.5


class RootPath:
    """Carries the pelvis's position from frame to frame. It starts above the origin. Places on the floor are X + iZ."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton, self._place, self._elevation = skeleton, 0j, Elevation()
        self.lift()

    def lift(self) -> None:
        """The next pose doesn't follow on from the last, so its feet say nothing of travel."""
        self._feet: np.ndarray | None = None
        self._elevation.restart()
        self._carried = 0j, 0j, 0j, 0j

    def to_floor(self) -> None:
        """The ground is at Y = 0 again, whatever was climbed."""
        self._elevation = Elevation()

    def advance(
        self,
        elapsed: Float[np.ndarray, " frame"],
        world: Float[np.ndarray, "frame 24 4"],
        velocity: Float[np.ndarray, "frame 3"],
        clearance: Float[np.ndarray, " frame"],
        contacts: Float[np.ndarray, "frame 4"],
        climbing: Float[np.ndarray, " frame"] | None = None,
    ) -> tuple[Float[np.ndarray, "frame 24 4"], Float[np.ndarray, "frame 24 3"]]:
        """The joints' orientations, with the legs leaning, and their positions. No `climbing` means level ground."""
        relative = self._skeleton.positions(world)
        steps = velocity * elapsed[:, None]
        if self._feet is None:
            steps[0] = 0
        places = self._travel(elapsed, _on_floor(relative.take(FOOT_POINTS, 1)), _on_floor(steps), contacts)
        root = np.empty((len(steps), 3), np.float32)
        root[:, ::2] = places[:, :2]

        # Half the cross product of leg and reach, over the leg's length squared, is the vector part of the turn.
        legs = relative.reshape(len(steps), -1).dot(_PURE_LEGS).reshape(-1, 3, 4)
        lean = rot.multiply(legs, places.dot(_PURE_REACHES).reshape(-1, 3, 4))
        lean[..., 0] = 2 * np.vecdot(legs, legs) + 0.05
        world = rot.multiply(rot.normalise(lean).take(_SIDE_OF_JOINT, 1), world)
        relative = self._skeleton.positions(world)

        root[:, 1] = self._elevation.advance(
            elapsed, steps[:, 1], -self._skeleton.lowest(relative), clearance, climbing
        )
        return world, relative + root[:, None]

    def _travel(
        self,
        elapsed: Float[np.ndarray, " frame"],
        feet: Complex[np.ndarray, "frame 4"],
        steps: Complex[np.ndarray, " frame"],
        contacts: Float[np.ndarray, "frame 4"],
    ) -> Float[np.ndarray, "frame 6"]:
        """X and Z of the pelvis's place, and of how far the left and the right foot are moved by leaning."""
        before = np.concatenate([feet[:1] if self._feet is None else self._feet, feet[:-1]])
        held = np.minimum(np.maximum(contacts - TRUST[0], 0) / (TRUST[1] - TRUST[0]), 1)
        slips = (held * (feet - before + steps[:, None])).dot(_FEET_OF_POINTS)
        weights = held.dot(_FEET_OF_POINTS)
        place, (speed, play, left, right), rows = self._place, self._carried, list[complex]()
        for seconds, step, (slip_left, slip_right), (on_left, on_right) in zip(
            elapsed.tolist(), steps.tolist(), slips.tolist(), weights.tolist(), strict=True
        ):
            both = on_left + on_right
            slip = BY_FEET * (slip_left + slip_right - ROLL * both * step) / (both if both > 1 else 1)
            speed += (slip - speed * seconds) / (SMOOTH + seconds)
            correction, kept = speed * seconds, RELAX / (RELAX + seconds)
            move = step - correction - play * seconds / (_PLAY_SECONDS + seconds)
            place, play = place + move, _within(play + move, _PLAY)
            left = kept * (left - (slip_left - on_left * correction) / (on_left if on_left > 1 else 1))
            right = kept * (right - (slip_right - on_right * correction) / (on_right if on_right > 1 else 1))
            left, right = _within(left, _MOST_LEAN), _within(right, _MOST_LEAN)
            rows += place, left, right
        self._place, self._carried, self._feet = place, (speed, play, left, right), feet[-1:]
        return np.array(rows, np.complex64).view(np.float32).reshape(-1, 6)


def _within(place: complex, radius: float) -> complex:
    return place if abs(place) <= radius else place * (radius / abs(place))


def _on_floor(vectors: Float[np.ndarray, "*batch 3"]) -> Complex[np.ndarray, "*batch"]:
    return np.ascontiguousarray(vectors[..., ::2], float).view(complex)[..., 0]
