"""The IMUs' poses, moved and bent by what the radar sees. Files and live use both go through here."""

from __future__ import annotations

import cmath
import math
from collections import deque
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_shape import ANKLES
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion
from nocam.body.skeleton import JOINT_NAMES
from nocam.fusion.echoes import pelvis_place, support
from nocam.fusion.history import History
from nocam.fusion.limbs import corrections
from nocam.fusion.link import Link, Sighting
from nocam.fusion.movement import on_floor, turned
from nocam.fusion.path import Path

if TYPE_CHECKING:
    from jaxtyping import Float

# Chosen on the validation subjects.
_GLIDE = 0.1
"""Seconds in which the path takes on a radar frame."""
_BENDING, _HOLD, _FADE = 0.2, 0.3, 0.7
"""Seconds in which the limbs take on a radar frame, keep it if no other follows, and then lose it."""
_FASTEST_SHIFT, _FASTEST_TURN = 2.0, 3.0
"""Metres and radians a second at which the body moves to where it was found to be."""
_NEAR, _ALIKE = 0.8, 0.35
"""The wearer is within these metres of where they should be, or moves like the IMUs with this agreement."""
_SUPPORTED, _CLOSER = 0.5, 0.5
"""With less `support`, a pose counts as repeated. And the agreement gained for each metre nearer to that place."""
_WEAKER, _PLENTY, _UNTRACKED = 0.04, 0.7, 3.0
"""So does one with this much less than where the wearer should be. With plenty there, the points alone are followed,
for at most these seconds."""
_STIRRED = 0.15
"""A pose that the radar repeats is dropped once the wearer's keypoints have moved this far."""
_PLACE_SHARE = 0.3
"""The radar's error in position, as a share of its mean uncertainty."""
_TRUST_SECONDS, _USUAL_MISS = 3.0, 0.4
"""The trackers' squared distance should be this share of their squared radii. The excess counts against the radar."""
_STALE, _NO_IDEA = 1.0, 10.0
_BLOCK = 4096
_QUATERNION = np.arange(5) < 4
_NO_ECHOES = np.zeros(0, complex)
_UNBENT = np.tile(np.append(rot.IDENTITY, np.float32(1)), (len(JOINT_NAMES), 1))


@dataclass(frozen=True)
class Registration:
    """The IMUs' world in the radar's. It changes as the IMUs drift."""

    heading: float
    """Radians about Y from the IMUs' axes to the radar's."""
    shift: tuple[float, float]
    """X and Z of the IMUs' origin."""
    delay: float = 0.0
    """Seconds by which the radar's time stamps are later than the IMUs' for the same movement."""


class _Course(NamedTuple):
    """From `time` on, the body follows the IMUs' steps from `place`, and makes up for `miss` and `swing`."""

    time: float
    origin: complex
    """Where the IMUs had the body then."""
    place: complex
    heading: float
    miss: complex = 0j
    swing: float = 0.0

    def at(self, time: np.ndarray | float, origin: np.ndarray | complex) -> tuple[np.ndarray, np.ndarray]:
        """The place and the heading, for floats or for arrays in every field."""
        shifted = np.minimum((time - self.time) / np.maximum(abs(self.miss) / _FASTEST_SHIFT, _GLIDE), 1)
        swung = np.minimum((time - self.time) / np.maximum(abs(self.swing) / _FASTEST_TURN, _GLIDE), 1)
        place = self.place + np.exp(1j * self.heading) * (origin - self.origin) + self.miss * shifted
        return place, self.heading + self.swing * swung


class _Bend(NamedTuple):
    """From `time` on, each joint's turn (4) and share of uncertainty (1) go from `start` to `end`, and then fade."""

    time: float
    start: Float[np.ndarray, "24 5"]
    end: Float[np.ndarray, "24 5"]

    def at(self, time: np.ndarray | float) -> np.ndarray:
        since = np.asarray(time - self.time, np.float32)[..., None, None]
        value = self.start + (self.end - self.start) * np.minimum(since / _BENDING, 1)
        rest = _same_side(_UNBENT, value)
        return rest + (value - rest) * np.exp(np.minimum(_HOLD - since, 0) / _FADE)


def _same_side(bend: Float[np.ndarray, "*batch 5"], other: Float[np.ndarray, "*batch 5"]) -> np.ndarray:
    """`bend`, with its quaternions' signs such that a blend with `other` goes the short way round."""
    return np.where((rot.dot(bend[..., :4], other[..., :4]) < 0) & _QUATERNION, -bend, bend)


class Fuser:
    """Causal: a pose depends on what both trackers said up to its time, however that is split into calls.

    Poses are in the radar's world. Without a `start`, they stay in the IMUs' until the radar has found the wearer.
    """

    def __init__(self, start: Registration | None = None, most_waiting: int | None = None) -> None:
        """Past `most_waiting` radar frames that no pose has taken, the oldest are dropped."""
        self.frames_used = 0
        """How many of the radar's frames have shown the wearer."""
        self.last_seen = -math.inf
        """The time of the last of them."""
        self._link, self._history = Link(start.heading if start else None), History()
        self._waiting: deque[tuple[float, list[Sighting], np.ndarray]] = deque(maxlen=most_waiting)
        shift = complex(*start.shift[::-1]) if start else 0j
        self._course = _Course(-math.inf, 0j, shift, start.heading if start else 0.0)
        self._bend = _Bend(-1e30, _UNBENT, _UNBENT)
        self._path = Path(shift, _NEAR) if start else None
        self._origin, self._tracked = 0j, -math.inf
        self._fresh = np.zeros((17, 3), np.float32)
        self._distrust = 1.0
        self._last = np.tile(rot.IDENTITY, (1, len(JOINT_NAMES), 1))

    @property
    def registration(self) -> Registration | None:
        """As it stands now. None until the radar has found the wearer."""
        if self._path is None:
            return None
        shift = self._path.place - self._link.turn * self._origin
        return Registration(cmath.phase(self._link.turn), (shift.imag, shift.real), self._link.delay)

    def restart(self) -> None:
        """The IMUs were calibrated anew, so their world has another heading."""
        self._link, self._history, self._path = Link(), History(), None

    def see(self, time: float, sightings: list[Sighting], echoes: np.ndarray = _NO_ECHOES) -> None:
        """Queue a radar frame, with the places of its `moving` points. Times ascend, on the IMUs' clock."""
        self._waiting.append((time, sightings, echoes))

    def fuse(self, imu: Motion) -> Motion:
        """The IMU tracker's next frames, with the radar's frames up to their times."""
        return Motion.join([self._advance(imu.cut(slice(at, at + _BLOCK))) for at in range(0, len(imu), _BLOCK)])

    def _advance(self, imu: Motion) -> Motion:
        first, origins = self._history.extend(imu), on_floor(imu.positions[:, 0]).astype(complex)
        courses, pairs, frame = [self._course], [], 0
        while self._waiting:
            time, sightings, echoes = self._waiting[0]
            frame = max(frame, int(imu.time.searchsorted(time - min(self._link.delay, 0) - 1e-6)))
            if frame == len(imu):
                break
            self._waiting.popleft()
            now = float(imu.time[frame])
            if time >= now - _STALE and (pair := self._observe(time, sightings, echoes, first + frame)):
                courses.append(self._steer(now, complex(origins[frame])))
                pairs.append(pair)
        bends = [self._bend]
        if pairs:
            ends = np.dstack(corrections(*map(np.array, zip(*pairs, strict=True)))).astype(np.float32)
            for course, end in zip(courses[1:], ends, strict=True):
                start = bends[-1].at(course.time)
                bends.append(_Bend(course.time, start, _same_side(end, start)))
        self._bend = bends[-1]

        course, bend = courses[0], bends[0]
        if pairs:
            latest = np.searchsorted([one.time for one in courses], imu.time, "right") - 1
            course = _Course(*(np.array(column)[latest] for column in zip(*courses, strict=True)))  # type: ignore[arg-type]
            bend = _Bend(*(np.array(column)[latest] for column in zip(*bends, strict=True)))  # type: ignore[arg-type]
        return self._posed(imu, *course.at(imu.time, origins), bend.at(imu.time))

    def _observe(
        self, time: float, sightings: list[Sighting], echoes: np.ndarray, now: int
    ) -> tuple[np.ndarray, ...] | None:
        """Follow the wearer, if they are among the sightings. Gives the arguments of `corrections`."""
        link = self._link
        link.compare(time, sightings, self._history, now)
        imu, imu_uncertainty, sensors = self._history.nearest(time - link.delay, now).item()
        origin, blind = complex(on_floor(imu[0])), not sensors.any()
        expected = self._path.place + link.turn * (origin - self._origin) if self._path else None
        # The radar's tracker can lose someone whose points are still there, and stay behind on a few false ones.
        there = support(expected, echoes) if expected is not None and len(echoes) else 0.0
        stale = {
            one.person
            for one in sightings
            if link.candidates[one.person].held
            or support(complex(on_floor(one.keypoints[0])), echoes) < max(_SUPPORTED, there - _WEAKER)
        }
        if stale and not blind and np.linalg.norm(imu - self._fresh, axis=-1).mean() > _STIRRED:
            sightings = [one for one in sightings if one.person not in stale]
        wearer, near = self._wearer(sightings, expected, blind)
        if wearer and wearer.person in stale and not near:
            wearer = None
        link.follow(wearer and wearer.person)
        if wearer is None:
            if (
                expected is None
                or there < _PLENTY
                or time - self.last_seen > _HOLD
                or time - self._tracked > _UNTRACKED
            ):
                return None
            wearer, near = Sighting(-1, turned(imu - imu[0], link.turn), imu_uncertainty), True
            wearer.keypoints[:, ::2] += np.array([expected.imag, expected.real], np.float32)
        else:
            self._tracked = time

        held = wearer.person in stale
        radar, ours = turned(wearer.keypoints - wearer.keypoints[0], link.turn.conjugate()), imu - imu[0]
        seconds = min(time - self.last_seen, 60)
        excess = ((radar - ours) ** 2).sum() / _USUAL_MISS - imu_uncertainty @ imu_uncertainty
        excess /= wearer.uncertainty @ wearer.uncertainty + 1e-6
        if wearer.person >= 0:
            self._distrust += (float(excess) - self._distrust) * min(seconds, _HOLD) / _TRUST_SECONDS
        uncertainty = wearer.uncertainty * math.sqrt(max(self._distrust, 1))

        middle = link.turn * complex(on_floor(ours.mean(0)))
        seen = pelvis_place(complex(on_floor(wearer.keypoints[0])), middle, echoes)
        spread = _PLACE_SHARE * float(wearer.uncertainty.mean()) + 1e-3
        if self._path is None or not near:
            self._path = Path(seen, 2 * spread)
        else:
            self._path.predict(
                seconds, link.turn * (origin - self._origin), float(imu_uncertainty[ANKLES].mean()), blind
            )
            if not held:
                self._path.correct(seen, spread, seconds)
        self._origin, self.last_seen, self._fresh = origin, time, self._fresh if held else imu
        self.frames_used += 1
        return ours, imu_uncertainty, sensors, radar, uncertainty + _NO_IDEA * (wearer.person < 0)

    def _wearer(self, sightings: list[Sighting], expected: complex | None, blind: bool) -> tuple[Sighting | None, bool]:
        """Whoever is nearest and moves most alike, if anybody is either; and whether they are near."""
        best: tuple[float, Sighting | None, bool] = (_ALIKE, None, False)
        for sighting in sightings:
            if (agreement := self._link.agreement(sighting.person)) is not None:
                distance = math.inf if expected is None else abs(on_floor(sighting.keypoints[0]) - expected)
                reach = _NEAR * (1 + blind)
                score = agreement + (_ALIKE + _CLOSER * (reach - distance) if distance < reach else 0)
                best = (score, sighting, distance < reach) if score > best[0] else best
        return best[1:]

    def _steer(self, time: float, origin: complex) -> _Course:
        assert self._path
        place, heading = self._course.at(time, origin)
        ahead = min(time + _GLIDE - self.last_seen + self._link.delay, _HOLD)
        wanted = self._path.place + self._link.turn * (origin - self._origin) + self._path.slip * ahead
        swing = cmath.phase(self._link.turn * cmath.exp(-1j * heading))
        self._course = _Course(time, origin, complex(place), float(heading), complex(wanted - place), swing)
        return self._course

    def _posed(self, imu: Motion, place: np.ndarray, heading: np.ndarray, bend: np.ndarray) -> Motion:
        skeleton = imu.skeleton
        turns = rot.multiply(rot.about(rot.Y, heading.astype(np.float32))[:, None], rot.normalise(bend[..., :4]))
        world = rot.multiply(turns, imu.world_rotations)
        positions = skeleton.positions(world)
        height = skeleton.lowest(imu.positions) - skeleton.lowest(positions)
        positions += np.column_stack([place.imag, height, place.real]).astype(np.float32)[:, None]
        rotations = rot.continuous(np.concatenate([self._last, skeleton.to_local(world)]))[1:]
        self._last = rotations[-1:].copy()
        uncertainty = None if imu.uncertainty is None else imu.uncertainty * bend[..., 4]
        return replace(
            imu, rotations=rotations, positions=positions, uncertainty=uncertainty, keypoints=keypoints_of(positions)
        )
