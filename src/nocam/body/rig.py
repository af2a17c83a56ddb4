"""Someone else's skeleton in motion, as a file holds it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot

if TYPE_CHECKING:
    from jaxtyping import Float

MAX_JOINTS = 1000


@dataclass(frozen=True, eq=False)
class Rig:
    """Any tree of joints, in any unit and with any axis up. The tip of a last bone is a joint named ""."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    """Each joint's parent, which comes before it; -1 for the first."""
    rotations: Float[np.ndarray, "time joint 4"]
    """In the world."""
    positions: Float[np.ndarray, "time joint 3"]
    fps: float

    @staticmethod
    def from_local(
        names: list[str],
        parents: list[int],
        turns: list[np.ndarray],
        offsets: list[np.ndarray],
        frames: int,
        fps: float,
    ) -> Rig:
        """From each joint's turn and offset in its parent's axes, given once or for every frame."""
        rotations, positions = (np.empty((len(names), frames, size), np.float32) for size in (4, 3))
        rotations[0], positions[0] = turns[0], offsets[0]
        for joint, parent in enumerate(parents[1:], 1):
            rotations[joint] = rot.multiply(rotations[parent], turns[joint])
            positions[joint] = positions[parent] + rot.rotate(rotations[parent], offsets[joint])
        return Rig(tuple(names), tuple(parents), rotations.swapaxes(0, 1), positions.swapaxes(0, 1), fps)

    def cut(self, frames: slice | np.ndarray) -> Rig:
        return replace(self, rotations=self.rotations[frames], positions=self.positions[frames])

    def bone(self, start: int, end: int) -> Float[np.ndarray, "time 3"]:
        return self.positions[:, end] - self.positions[:, start]

    def seen_from(self, joint: int, vectors: Float[np.ndarray, "time 3"]) -> Float[np.ndarray, "time 3"]:
        return rot.rotate(rot.inverse(self.rotations[:, joint]), vectors)

    def path(self, joint: int) -> list[int]:
        """The joints from the root down to this one."""
        path = [joint]
        while path[-1]:
            path.append(self.parents[path[-1]])
        return path[::-1]

    @cached_property
    def rest(self) -> Rig:
        """One frame in which no joint is turned."""
        offsets = [
            self.seen_from(parent, self.bone(parent, joint)).mean(0) for joint, parent in enumerate(self.parents)
        ]
        return Rig.from_local([*self.names], [*self.parents], [rot.IDENTITY] * len(offsets), offsets, 1, self.fps)

    @cached_property
    def reach(self) -> Float[np.ndarray, " joint"]:
        """How far each joint is from the root, along the bones."""
        reach = np.zeros(len(self.parents))
        for joint, parent in enumerate(self.parents[1:], 1):
            reach[joint] = reach[parent] + np.linalg.norm(self.rest.bone(parent, joint))
        return reach
