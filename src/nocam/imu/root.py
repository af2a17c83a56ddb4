"""Where the pelvis is: the model's velocity, corrected by the feet and the floor."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nocam.body.skeleton import FOOT_POINTS, Skeleton

if TYPE_CHECKING:
    from jaxtyping import Float

# Chosen on the validation subjects.
TRUST = (0.5, 0.95)
"""The contact probabilities between which a foot point goes from free to held."""
SETTLE = 0.1
"""Seconds in which the height follows the gap under the body, in place of the vertical velocity."""


class RootPath:
    """Carries the pelvis's position from frame to frame. It starts above the origin."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._position = np.zeros(3)
        self._feet: np.ndarray | None = None

    def lift(self) -> None:
        """The next pose doesn't follow on from the last, so its feet say nothing of travel."""
        self._feet = None

    def advance(
        self,
        elapsed: Float[np.ndarray, " frame"],
        relative: Float[np.ndarray, "frame 24 3"],
        velocity: Float[np.ndarray, "frame 3"],
        clearance: Float[np.ndarray, " frame"],
        contacts: Float[np.ndarray, "frame 4"],
    ) -> Float[np.ndarray, "frame 3"]:
        """The next positions, from the joints relative to the pelvis and the model's estimates."""
        feet = relative.take(FOOT_POINTS, 1)
        floor = -self._skeleton.lowest(relative)
        wanted = floor + np.maximum(clearance, 0)
        steps = velocity * elapsed[:, None]
        if self._feet is None:
            self._feet, self._position[1], steps[0] = feet[:1], wanted[0], 0

        # DiffusionPoser's correction: take from each step the mean displacement of the foot points in contact.
        slips = feet - np.concatenate([self._feet, feet[:-1]]) + steps[:, None]
        held = np.minimum(np.maximum(contacts - TRUST[0], 0) / (TRUST[1] - TRUST[0]), 1)[:, None]
        path = self._position + (steps - (held @ slips)[:, 0] / np.maximum(held.sum(-1), 1)).cumsum(0)

        height, heights = self._position[1], []
        pull = -np.expm1(elapsed / -SETTLE)
        for rise, share, target, lowest in zip(*(a.tolist() for a in (steps[:, 1], pull, wanted, floor)), strict=True):
            height = max((height + rise) * (1 - share) + target * share, lowest)
            heights.append(height)
        path[:, 1] = heights
        self._position, self._feet = path[-1], feet[-1:]
        return path.astype(np.float32)
