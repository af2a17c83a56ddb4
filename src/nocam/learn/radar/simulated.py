"""Training windows from motion capture: anyone, anywhere in the room, as some simulated radar sees them."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_shape import KEYPOINTS, named, stature
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion
from nocam.body.timing import bracket, even_times
from nocam.errors import NocamError
from nocam.learn.corpus import VALIDATION_SUBJECTS, credits_for
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.radar.windows import LOG_RATES, Batcher, Variety
from nocam.radar.axes import LEVEL, USUAL_HEIGHT, turned
from nocam.radar.devices import DEVICES, Device
from nocam.radar.kinect import as_kinect
from nocam.radar.labelled import Labelled
from nocam.radar.locator import BODY, FOLLOW_SECONDS, HELD_AFTER, MAX_POINTS, REACH
from nocam.radar.recording import Mounting, RadarRecording
from nocam.radar.scattering import detect, rank_in_frame

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

_FPS, _SHORTEST = 30, 1.5
_ANKLE_HEIGHT = 0.07
_DISTANCES, _AZIMUTH, _HEIGHTS = (1.2, 5.0), 0.7, (0.6, 2.4)
_FACING = 0.5, 0.12
"""The share of windows in which the person roughly faces the radar: if they stay on the spot, and if not."""
_FITTED_DEVICE, _ON_THE_SPOT, _LOW = 0.6, 0.2, 0.38
"""The share in which the device is MARS's; a speed; and a seated pelvis's greatest height, over the stature."""
_SPREADS = {
    "gain": 0.5, "masking": 0.25, "range_blur": 0.15, "azimuth_beam": 0.2, "elevation_beam": 0.25,
    "azimuth_noise": 0.4, "elevation_noise": 0.4, "flutter": 0.3, "multipath": 0.5,
}  # fmt: skip
"""How much boards and rooms differ, as standard deviations of the logarithm."""
_SIDES = named("hip", "shoulder").reshape(2, 2).T


@dataclass(frozen=True, eq=False)
class Clips:
    """Keypoints as a Kinect would give them, at 30 Hz and over a floor at 0, clip after clip."""

    keypoints: Float[np.ndarray, "frame 17 3"]
    frames: Int[np.ndarray, " clip"]
    stature: Float[np.ndarray, " clip"]
    speed: Float[np.ndarray, " clip"]
    """Of the pelvis, on average."""
    low: Float[np.ndarray, " clip"]
    """The share of the time spent sitting, crouching or lying."""

    @staticmethod
    def of(clips: Sequence[Float[np.ndarray, "_ 17 3"]]) -> Clips:
        if not clips:
            raise NocamError(
                f"The motions are too few or too short to simulate. Give some of {_SHORTEST * 5:g} s or more."
            )
        heights = np.array([np.median(stature(clip[::10])) for clip in clips], np.float32)
        speeds = np.array([np.linalg.norm(np.diff(clip[::_FPS, 0], axis=0), axis=-1).mean() for clip in clips])
        low = np.array([np.mean(clip[:, 0, 1] < _LOW * height) for clip, height in zip(clips, heights, strict=True)])
        return Clips(np.concatenate(clips), np.array([len(clip) for clip in clips]), heights, speeds, low)

    def draw(self, count: int, seconds: float, rng: np.random.Generator) -> Int[np.ndarray, " window"]:
        """By their length, travel and time spent low, but seldom those that would leave much of a window empty."""
        odds = self.frames * (1 + 4 * np.minimum(self.speed, 1) + 3 * self.low)
        odds *= np.minimum(self.frames / (_FPS * seconds), 1) ** 3
        return rng.choice(len(odds), count, p=odds / odds.sum())


class Motions(NamedTuple):
    training: Clips
    validation: Clips
    credits: list[str]


def read_motions(files: CorpusFiles) -> Motions:
    """Without the usual validation subjects, each clip's last fifth validates."""
    subjects, clips = files.read()
    by_subject = 0 < len(subjects.intersection(VALIDATION_SUBJECTS)) < len(subjects)
    training, validation = [], []
    for clip in clips:
        places = _keypoints(clip.motion)
        cut = len(places) * (clip.subject not in VALIDATION_SUBJECTS) if by_subject else len(places) * 4 // 5
        training.append(places[:cut])
        validation.append(places[cut:])
    first, second = (Clips.of([one for one in part if len(one) >= _SHORTEST * _FPS]) for part in (training, validation))
    return Motions(first, second, credits_for(subjects))


def _keypoints(motion: Motion) -> Float[np.ndarray, "time 17 3"]:
    before, after, weight = bracket(motion.time, even_times(motion.time[0], motion.time[-1], _FPS))
    earlier, later = (keypoints_of(motion.positions[frames]) for frames in (before, after))
    places = (earlier + weight[:, None, None] * (later - earlier)).astype(np.float32)
    places[..., 1] += _ANKLE_HEIGHT - np.quantile(places[..., 1].min(1), 0.1)
    return as_kinect(places)


class SimulatedWindows(Batcher):
    def __init__(self, clips: Clips, count: int, length: int, variety: Variety, rng: np.random.Generator) -> None:
        clip = clips.draw(count, length / 10, rng)
        super().__init__(count, variety, rng)
        self._replay(clips, clip, length)
        self._reshape(clips.stature[clip])
        self._place(clips.speed[clip] < _ON_THE_SPOT)
        later, self.keypoints = np.split(self.keypoints, 2)
        self._follow(self._observe((later - self.keypoints) * (_FPS * self.pace)[:, None, None]))

    def copy(self, rng: np.random.Generator) -> SimulatedWindows:
        """To make another batch of, since that alters the arrays."""
        other = copy(self)
        other.rng = rng
        other.points, other.keypoints, other.centre = map(np.copy, (self.points, self.keypoints, self.centre))
        return other

    def _replay(self, clips: Clips, clip: np.ndarray, length: int) -> None:
        """Until they give the velocity, the keypoints one frame of the clip later come first."""
        last = clips.frames[clip] - 2
        self.pace = np.exp(self._draw(self.variety.pace, -0.25, 0.15, 0))
        period = np.exp(-self._draw(2.5 * self.variety.device, *LOG_RATES, np.log(10)))
        stride = _FPS * period * self.pace
        place = self._starts(last, stride, length) + stride * np.arange(length)[:, None]
        self.scored = place <= last
        frame = np.cumsum(clips.frames)[clip] - clips.frames[clip] + np.minimum(place, last).round().astype(int)
        self.keypoints = clips.keypoints[np.concatenate([frame + 1, frame])]
        self.time = period * np.arange(length)[:, None]

    def _place(self, stays: Bool[np.ndarray, " window"]) -> None:
        rng, count = self.rng, self.count
        left, right = np.moveaxis(self.keypoints[:, :, _SIDES].mean((0, 3)), 1, 0)
        heading = np.arctan2((right - left)[:, 2], (left - right)[:, 0])
        azimuth = _AZIMUTH * rng.uniform(-1, 1, count) * rng.random(count)
        faces = rng.random(count) < np.where(stays, *_FACING)
        facing = azimuth + self._draw(faces, -0.3, 0.3, rng.uniform(-np.pi, np.pi, count))
        distance = np.minimum(*rng.uniform(*_DISTANCES, (2, count)))
        distance = np.where(self._some(0.5), distance, rng.uniform(*_DISTANCES, count))
        self.height = self._draw(0.5, *_HEIGHTS, USUAL_HEIGHT)
        self.tilt = np.arctan2(self.height - USUAL_HEIGHT, distance) * rng.uniform(0.4, 1.2, count)
        goal = rot.rotate(rot.about(rot.Y, azimuth), -distance[:, None] * rot.Z) - self.height[:, None] * rot.Y
        home = self.keypoints[:, :, 0].mean(0) * (1 - rot.Y)
        turn = rot.to_matrix(rot.about(rot.Y, facing - heading)).astype(np.float32)
        self.keypoints = (self.keypoints - home[:, None]) @ turn.swapaxes(1, 2) + goal[:, None].astype(np.float32)

    def _device(self, length: int) -> Device:
        rng, boards = self.rng, list(DEVICES.values())
        board = np.where(self._some(_FITTED_DEVICE), 0, rng.integers(1, len(boards), self.count))
        values = {field.name: np.array([getattr(one, field.name) for one in boards])[board] for field in fields(Device)}
        values |= {name: values[name] * rng.lognormal(0, spread, self.count) for name, spread in _SPREADS.items()}
        values["elevation_bias"] = values["elevation_bias"] * rng.uniform(0.6, 1.2, self.count)
        device = Device(**{name: np.tile(value, length) for name, value in values.items()})
        return replace(device, most_points=np.minimum(device.most_points, MAX_POINTS))

    def _observe(self, velocity: Float[np.ndarray, "time window 17 3"]) -> Bool[np.ndarray, "time window point"]:
        """The points within the person's reach, levelled, as the tracker passes them on. Returns those it follows."""
        level = rot.to_matrix(rot.about(rot.X, -self.tilt)).astype(np.float32)
        place, velocity = ((series @ level).reshape(-1, KEYPOINTS, 3) for series in (self.keypoints, velocity))
        frame, points = detect(place, velocity, self._device(len(self.time)), self.rng)
        padded = np.zeros((5, len(place), MAX_POINTS), np.float32)
        padded[:, frame, rank_in_frame(frame)] = points
        self.points = padded.reshape(5, *self.time.shape, MAX_POINTS)
        x, y, z = self.points[:3]
        cos, sin = level[:, 1, 1:2], level[:, 1, 2:3]
        self.points[1:3] = cos * y + sin * z, cos * z - sin * y
        middle = np.moveaxis(self.keypoints[:, :, named("spine")], -1, 0)
        distance = np.sqrt((middle * middle).sum(0))
        sideways = (x * middle[2] - z * middle[0]) / distance
        off = np.hypot(np.sqrt(x * x + y * y + z * z) - distance, sideways)
        self.mask = (self.points[4] > 0) & (off < REACH)
        return self.mask & (off < BODY) & (self.points[3] != 0)

    def _follow(self, own: Bool[np.ndarray, "time window point"]) -> None:
        """Smooth the cloud's centre as the locator does, and skip the frames in which it holds the pose."""
        counts, sums = own.sum(-1, keepdims=True), np.einsum("ctwp,twp->twc", self.points[:3], own.astype(np.float32))
        centre, weight = self.keypoints[0, :, named("spine")[0]], np.zeros((self.count, 1))
        kept, centres = np.exp(-self.time[-1] / max(len(self.time) - 1, 1) / FOLLOW_SECONDS)[:, None], []
        for count, total in zip(counts, sums, strict=True):
            weight = weight * kept + count
            centres.append(centre := centre + (total - count * centre) / (weight + 2))
        heard = np.maximum.accumulate(np.where(counts[..., 0] > 0, self.time, -np.inf))
        self.scored &= self.time - heard <= HELD_AFTER
        order = np.argsort(~self.scored, 0, kind="stable"), np.arange(self.count)
        self.points = np.ascontiguousarray(self.points[:, *order])
        self.keypoints, self.mask, self.scored, self.time, self.centre = (
            series[order] for series in (self.keypoints, self.mask, self.scored, self.time, np.array(centres))
        )
        self.interval = np.diff(self.time, axis=0, prepend=self.time[:1]) * self.scored

    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points, self.mask

    def recordings(self) -> list[Labelled]:
        """Each window as a level radar's recording."""
        made = []
        for window, frames in enumerate(self.scored.sum(0)):
            mask, height = self.mask[:frames, window], float(self.height[window])
            points, starts = turned(self.points[:, :frames, window][:, mask].T, LEVEL.T), np.cumsum([0, *mask.sum(1)])
            recording = RadarRecording("simulated", self.time[:frames, window], points, starts, Mounting(height))
            made.append(Labelled(recording, self.keypoints[:frames, window] + height * rot.Y))
        return made
