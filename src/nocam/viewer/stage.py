"""What there is to see of a motion, frame by frame, for the browser and for clips alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.contacts import LOWEST_STEP
from nocam.body.mannequin import Mannequin
from nocam.body.motion import Motion
from nocam.body.presence import last_seen, presence
from nocam.body.skeleton import FOOT_POINTS, joints
from nocam.body.timing import bracket, frame_rate
from nocam.errors import NocamError
from nocam.imu.simulate import places_on_skin
from nocam.imu.sites import SITE_JOINTS

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

SENSOR, LOST, CONTACT, REFERENCE = (245, 132, 31), (44, 48, 62), (38, 176, 118), (128, 136, 150)
"""Colours. Radar points have that of the sensors."""
UNCERTAIN_JOINTS = joints("head", "shoulder", "elbow", "wrist", "knee", "ankle")
_FOLLOW_SECONDS, _ALIGN_SECONDS = 0.6, 1.0
_VIEW_TURN, _VIEW_TILT = np.radians(-28), np.radians(13)


@dataclass(frozen=True, eq=False)
class Figure:
    """A body at one instant."""

    world: Float[np.ndarray, "joint 4"]
    positions: Float[np.ndarray, "joint 3"]


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame, in the world. What is not there is None or empty."""

    centre: Float[np.ndarray, " 3"]
    """The spot on the floor that a following camera stays above. On stairs, the floor is drawn at its height."""
    body: Figure | None
    reference: Figure | None
    sensors: Figure
    """The sensors that are worn, in place of joints."""
    heard: Bool[np.ndarray, " sensor"]
    contacts: Float[np.ndarray, "planted 3"]
    points: Float[np.ndarray, "point 3"]


class Stage:
    """A motion, with a reference laid over it, from `start` to `end` seconds after its first frame."""

    def __init__(
        self,
        motion: Motion,
        name: str = "motion",
        reference: Motion | None = None,
        start: float = 0,
        end: float | None = None,
    ) -> None:
        self.motion, self.name, self.reference = motion, name, reference
        self.fps, self.present = frame_rate(motion), presence(motion)
        duration = (len(motion) - 1) / self.fps
        if not (0 <= start <= duration and (end is None or start < end)):
            raise NocamError(f"{name} lasts {duration:g} s. Give a --start within that, and an --end after it.")
        self.frames = range(round(start * self.fps), round(min(duration, end or duration) * self.fps) + 1)
        self.mannequin = Mannequin.of(motion.skeleton)
        self.worn = np.flatnonzero([] if motion.sensors is None else motion.sensors.any(0))
        self._places = places_on_skin(motion.skeleton, self.mannequin.vertices)[self.worn]
        seen, reach = last_seen(motion), round(_FOLLOW_SECONDS * self.fps)
        path = motion.positions[seen, 0]
        path[:, 1] = _least_around(floor_under(motion)[seen], reach)  # a jump is too short to lift the floor
        self._path = _smoothed(path, reach)
        if reference is not None:
            self.reference_mannequin = Mannequin.of(reference.skeleton)
            self.matches = _matches(motion, reference)
            """The reference's frame for each of ours; -1 where it has none."""
            self._turn, self._shift = self._placement(reference)

    @property
    def seconds(self) -> float:
        return (len(self.frames) - 1) / self.fps

    @property
    def view(self) -> Float[np.ndarray, " 4"]:
        """The rotation of a camera that looks along its -Z at the person's front, from a little above and aside."""
        forward = rot.rotate(self.motion.rotations[self.frames.start : self.frames.stop, 0], rot.Z).mean(0)
        return rot.multiply(rot.about(rot.Y, np.arctan2(*forward[::2]) + _VIEW_TURN), rot.about(rot.X, -_VIEW_TILT))

    def sampled(self, fps: float, seconds: float) -> list[int]:
        """The frames that are showing at `fps` over the first `seconds`."""
        times = np.arange(int(min(seconds, self.seconds) * fps) + 1) / fps
        return (self.frames.start + np.rint(times * self.fps).astype(int)).tolist()

    def shot(self, frame: int) -> Shot:
        motion, there = self.motion, self.present[frame]
        world, positions = motion.skeleton.to_world(motion.rotations[frame]), motion.positions[frame]
        worn = self.worn if there else self.worn[:0]
        turns = world[SITE_JOINTS[worn]]
        sensors = Figure(turns, positions[SITE_JOINTS[worn]] + rot.rotate(turns, self._places[: len(worn)]))
        heard = np.zeros(0, bool) if motion.sensors is None else motion.sensors[frame, worn]
        planted = (
            FOOT_POINTS[motion.contacts[frame] > 0.5] if there and motion.contacts is not None else FOOT_POINTS[:0]
        )
        contacts = positions[planted] - np.outer(motion.skeleton.depths[planted], rot.Y)
        points = np.empty((0, 3), np.float32)
        if motion.points is not None and motion.point_frames is not None:
            # A motion at a higher rate than its radar's has frames without points: the last cloud stays for 0.1 s.
            recent = motion.point_frames[
                slice(*motion.point_frames.searchsorted([frame - int(self.fps / 10), frame + 1]))
            ]
            if len(recent):
                points = motion.points[slice(*motion.point_frames.searchsorted([recent[-1], recent[-1] + 1])), :3]
        body = Figure(world, positions) if there else None
        return Shot(self._path[frame], body, self._reference_at(frame), sensors, heard, contacts, points)

    def _reference_at(self, frame: int) -> Figure | None:
        if self.reference is None or (match := self.matches[frame]) < 0:
            return None
        world = rot.multiply(self._turn, self.reference.skeleton.to_world(self.reference.rotations[match]))
        return Figure(world, rot.rotate(self._turn, self.reference.positions[match]) + self._shift)

    def _placement(self, reference: Motion) -> tuple[np.ndarray, np.ndarray]:
        """The turn about Y and the shift along the floor that bring the reference onto the motion.

        They are fitted at the start, which lets drift show. A radar has no drift, and is fitted throughout.
        """
        shared = np.flatnonzero((self.matches >= 0) & self.present)
        if not len(shared):
            raise NocamError(f"{self.name} and its reference never have a person at the same time.")
        ours = shared[shared >= min(self.frames.start, shared[-1])]
        if self.motion.points is None:
            ours = ours[: int(_ALIGN_SECONDS * self.fps) + 1]
        theirs = self.matches[ours]
        turns = rot.multiply(self.motion.rotations[ours, 0], rot.inverse(reference.rotations[theirs, 0]))
        turn = rot.about(rot.Y, rot.heading(rot.mean(turns)))
        shift = self.motion.positions[ours, 0] - rot.rotate(turn, reference.positions[theirs, 0])
        return turn, shift.mean(0) * (1 - rot.Y)


def _matches(motion: Motion, reference: Motion) -> Int[np.ndarray, " time"]:
    """By the clock; if the two clocks never meet, the motions start together."""
    known = reference.time
    if known[0] > motion.time[-1] or known[-1] < motion.time[0]:
        known = known - known[0] + motion.time[0]
    before, after, weight = bracket(known, motion.time)
    nearest = np.where(weight < 0.5, before, after)
    covered = np.abs(known[nearest] - motion.time) < 0.51 / frame_rate(reference)
    return np.where(covered & presence(reference)[nearest], nearest, -1)


def floor_under(motion: Motion) -> Float[np.ndarray, " time"]:
    """The height at which to draw the floor: it goes along on stairs. A radar alone knows only its own floor."""
    lowest = motion.skeleton.lowest(motion.positions)
    climbs = motion.points is None or motion.sensors is not None
    return climbs * lowest * (np.abs(lowest) / LOWEST_STEP - 1).clip(0, 1)


def _least_around(values: Float[np.ndarray, " time"], reach: int) -> Float[np.ndarray, " time"]:
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1).min(1)


def _smoothed(path: Float[np.ndarray, "time 3"], reach: int) -> Float[np.ndarray, "time 3"]:
    sums = np.pad(path, [(reach + 1, reach), (0, 0)], mode="edge").cumsum(0, dtype=float)
    return (sums[2 * reach + 1 :] - sums[: len(path)]) / (2 * reach + 1)
