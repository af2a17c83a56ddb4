"""A motion, and one frame of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body.skeleton import Skeleton

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

    from nocam.files import PathLike


@dataclass(frozen=True, eq=False)
class Pose:
    """One person at one instant. The fields are those of `Motion`, without the time axis."""

    skeleton: Skeleton
    time: float
    rotations: Float[np.ndarray, "joint 4"]
    positions: Float[np.ndarray, "joint 3"]
    contacts: Float[np.ndarray, " 4"] | None = None
    uncertainty: Float[np.ndarray, " joint"] | None = None
    keypoints: Float[np.ndarray, "17 3"] | None = None
    sensors: Bool[np.ndarray, " site"] | None = None
    present: bool = True
    person: int = 0


@dataclass(frozen=True, eq=False)
class Motion:
    """One person over time, in metres, in a right-handed world with Y up and the starting floor at Y = 0."""

    skeleton: Skeleton
    time: Float[np.ndarray, " time"]
    """Seconds on the input's clock, evenly spaced."""
    rotations: Float[np.ndarray, "time joint 4"]
    """Parent-relative quaternions, w x y z."""
    positions: Float[np.ndarray, "time joint 3"]
    """Joint positions in the world."""
    contacts: Float[np.ndarray, "time 4"] | None = None
    """The probability that the left heel, left toe, right heel and right toe are planted."""
    uncertainty: Float[np.ndarray, "time joint"] | None = None
    """The radius that holds the true pelvis-relative joint 90% of the time."""
    keypoints: Float[np.ndarray, "time 17 3"] | None = None
    """From radar: world positions in Human3.6M's order."""
    sensors: Bool[np.ndarray, "time site"] | None = None
    """From IMUs: which of the 13 sites measured when."""
    present: Bool[np.ndarray, " time"] | None = None
    """False where there is no person. None: always there."""
    points: Float[np.ndarray, "point 5"] | None = None
    """From radar: x y z in the world, Doppler and intensity."""
    point_frames: Int[np.ndarray, " point"] | None = None
    """The frame that each of `points` belongs to, in ascending order."""
    person: int = 0
    notes: tuple[str, ...] = ()
    """What was assumed or found on the way, in sentences for the user."""
    coordinates: Mapping[str, Float[np.ndarray, " time"]] | None = None
    """The motion on an OpenSim model: each coordinate by its name, in radians or metres, in OpenSim's ground frame."""
    radar_height: float | None = None
    """From the radar's tracker: how far above the origin the radar is, which gives each of `points` its range."""

    @staticmethod
    def from_rotations(
        skeleton: Skeleton,
        time: Float[np.ndarray, " time"],
        rotations: Float[np.ndarray, "time joint 4"],
        root: Float[np.ndarray, "time 3"],
        **optional: Any,
    ) -> Motion:
        """The motion with these parent-relative rotations and this path of the pelvis."""
        positions = skeleton.positions(skeleton.to_world(rotations)) + root[:, None]
        return Motion(skeleton, time, rotations, positions, **optional)

    @staticmethod
    def join(parts: Iterable[Motion], frames: int | None = None) -> Motion:
        """Consecutive stretches of one motion as a whole, without their radar points and coordinates.

        Given how many `frames` they hold, the parts are taken one at a time, which halves the memory.
        """
        if frames is None:
            parts = list(parts)
            frames = sum(map(len, parts))
        first, start = next(parts := iter(parts)), 0
        whole: dict[str, Any] = {
            name: np.empty((frames, *array.shape[1:]), array.dtype) for name, array in first.per_frame().items()
        }
        for part in chain([first], parts):
            for name, array in whole.items():
                array[start : start + len(part)] = getattr(part, name)
            start += len(part)
        assert start == frames
        return replace(first, points=None, point_frames=None, coordinates=None, **whole)

    def per_frame(self) -> dict[str, Any]:
        """The arrays whose first axis is time, by name."""
        return {name: value for name in _PER_FRAME if (value := getattr(self, name)) is not None}

    @property
    def fps(self) -> float:
        """Frames a second; NaN for a single frame."""
        return float((len(self) - 1) / (self.time[-1] - self.time[0])) if len(self) > 1 else float("nan")

    @property
    def world_rotations(self) -> Float[np.ndarray, "time joint 4"]:
        return self.skeleton.to_world(self.rotations)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, frame: int) -> Pose:
        values: list[Any] = [None if array is None else array[frame] for array in _per_frame(self)]
        values[0], values[-1] = float(values[0]), self.present is None or bool(values[-1])  # time, present
        return Pose(self.skeleton, *values, person=self.person)  # type: ignore[misc]

    def __iter__(self) -> Iterator[Pose]:
        return (self[frame] for frame in range(len(self)))

    def cut(self, frames: slice) -> Motion:
        """A stretch of the motion, without its radar points."""
        arrays: dict[str, Any] = {name: array[frames] for name, array in self.per_frame().items()}
        coordinates = self.coordinates and {name: values[frames] for name, values in self.coordinates.items()}
        return replace(self, points=None, point_frames=None, coordinates=coordinates, **arrays)

    def save(self, path: PathLike, bone_names: str = "smpl") -> None:
        """Write the motion in the format that the suffix names. BVH and glTF can take "mixamo" bone names."""
        from nocam.formats.motions import write_motion  # formats builds on this module

        write_motion(self, path, bone_names)


_PER_FRAME = tuple(field.name for field in fields(Pose) if field.name not in ("skeleton", "person"))
_per_frame = attrgetter(*_PER_FRAME)
