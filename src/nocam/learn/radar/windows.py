"""Training windows: real frames replayed on other bodies, in other places, by other devices."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_shape import ANKLES, FROM_LIMBS, KEYPOINTS, MIRRORED, SPOTS, TO_LIMBS, named, stature
from nocam.learn.radar.echoes import Echoes
from nocam.learn.recipe import Arrays
from nocam.radar.beams import from_beams, to_beams
from nocam.radar.locator import MAX_POINTS, USUAL_SPOT, drag, guess_height

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

_STATURES = (1.5, 2.0)
_LOG_DISTANCES, _AZIMUTH, _HEIGHTS = (log(1.3), log(4.5)), 0.6, (0.6, 2.2)
LOG_RATES = (log(5), log(30))
_GROUPS = np.zeros(KEYPOINTS, int)
for _group, _names in enumerate([("hip",), ("knee",), ("ankle",), ("shoulder",), ("elbow", "wrist")], 1):
    _GROUPS[named(*_names)] = _group
_GROWTH = np.array([0.75, 0.75, 1.25, 1.25, 0.75, 1], np.float32)
"""The power of stature that each group grows with: tall people have most of their extra height in the legs."""
_SWAY = np.array([0.03, 0.02, 0.08, 0.08, 0.05, 0.16], np.float32)
"""Radians by which people differ in how they hold each group."""
_FLIP = np.array([-1, 1, 1], np.float32)


@dataclass(frozen=True)
class Variety:
    """The share of windows that get each change."""

    mirror: float = 0.0
    """Left for right; and, apart from that, in time."""
    body: float = 0.0
    pace: float = 0.0
    place: float = 0.0
    device: float = 0.0
    hints: float = 0.0
    """The person's height given; and, apart from that, the radar's withheld."""
    style: float = 0.0


class Batcher(ABC):
    """One batch in the making. Arrays are (time, window, ...), and places are relative to the radar."""

    keypoints: Float[np.ndarray, "time window 17 3"]
    centre: Float[np.ndarray, "time window 3"]
    """Of the cloud, as the locator gives it."""
    interval: Float[np.ndarray, "time window"]
    scored: Bool[np.ndarray, "time window"]
    height: Float[np.ndarray, " window"]
    """The radar's."""

    def __init__(self, count: int, variety: Variety, rng: np.random.Generator) -> None:
        self.count, self.variety, self.rng = count, variety, rng
        self.label_shift, self.unplaced = np.zeros(count, np.float32), np.zeros(count, bool)

    @abstractmethod
    def _points(self) -> tuple[Float[np.ndarray, "5 time window point"], Bool[np.ndarray, "time window point"]]: ...

    def _some(self, share: float) -> Bool[np.ndarray, " window"]:
        return self.rng.random(self.count) < share

    def _draw(self, share: float | np.ndarray, low: float, high: float, otherwise: float | np.ndarray) -> np.ndarray:
        chosen = share if isinstance(share, np.ndarray) else self._some(share)
        return np.where(chosen, self.rng.uniform(low, high, self.count), otherwise).astype(np.float32)

    def _starts(self, last: np.ndarray, stride: np.ndarray, length: int) -> Float[np.ndarray, " window"]:
        """Drawn a little beyond both ends, so that the frames there come as often as the others."""
        room = np.maximum(last - stride * (length - 1), 0)
        return np.clip(self.rng.uniform(-length / 4, room + length / 4).round(), 0, room.astype(int))

    def _reshape(self, own: Float[np.ndarray, " window"]) -> Float[np.ndarray, " window"]:
        """Another stature and other proportions, with the feet where they were. Returns the change of size."""
        chosen = self._some(self.variety.body)
        scale = self._draw(chosen, *_STATURES, own) / own
        groups = 1 + 0.05 * self.rng.standard_normal((len(own), _GROUPS.max() + 1), np.float32) * chosen[:, None]
        factors = scale[:, None] ** _GROWTH[_GROUPS[1:]] * groups[:, _GROUPS[1:]]
        relative = FROM_LIMBS @ (factors[..., None] * TO_LIMBS) @ self.keypoints
        feet = self.keypoints[:, :, ANKLES].mean(2)
        feet = feet.mean(0) + (feet - feet.mean(0)) * scale[:, None]
        self.keypoints = relative + (feet - relative[:, :, ANKLES].mean(2))[:, :, None]
        self.stature = stature(self.keypoints[:: max(len(feet) // 4, 1)]).mean(0)
        return scale

    def _spoiled(self, points: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As other devices would give them."""
        device = self.variety.device
        points[3][:, self._some(device)] = np.nan
        points[4] = np.abs(points[4]) ** self._draw(device, 0.4, 1.6, 1)[:, None]
        points[4][:, self._some(device)] = np.nan
        kept = self._draw(device, 0.1, 0.7, self._draw(self.variety.pace, 0.6, 1, 1))
        mask = mask & (self.rng.random(mask.shape, np.float32) < kept[:, None])
        for window in np.flatnonzero(self._some(device)):
            self._clutter(points[:, :, window], mask[:, window])
        return points, mask

    def _clutter(self, points: Float[np.ndarray, "5 time point"], mask: Bool[np.ndarray, "time point"]) -> None:
        """Write furniture and passing ghosts over the last few points of each frame."""
        rng, count = self.rng, self.rng.integers(1, MAX_POINTS // 8)
        if not mask.any():
            return
        real = points[:, mask]
        clutter = real[:, rng.integers(real.shape[1], size=(len(mask), count))]
        fixed = rng.random(count) < 0.5
        scatter = np.where(fixed, rng.uniform(-1, 1, (3, 1, count)), rng.uniform(-1, 1, (3, len(mask), count)))
        clutter[:3] = real[:3].mean(1)[:, None, None] + scatter
        clutter[3] *= ~fixed
        points[:, :, -count:], mask[:, -count:] = clutter, rng.random((len(mask), count)) < 0.7

    def batch(self) -> Arrays:
        points, mask = self._spoiled(*self._points())
        keypoints, centre = self.keypoints, self.centre
        mirrored = self._some(self.variety.mirror)
        points[0][:, mirrored] *= -1
        centre[:, mirrored] *= _FLIP
        keypoints[:, mirrored] = keypoints[:, mirrored][:, :, MIRRORED] * _FLIP
        keypoints[..., 0] += self.label_shift[:, None]

        anchor, anchors = USUAL_SPOT, []
        for now in centre[..., ::2]:
            anchors.append(anchor := drag(anchor, now))
        withheld = self._some(self.variety.hints) | self.unplaced
        cloud_y = np.cumsum(centre[..., 1], 0) / np.arange(1, len(centre) + 1)[:, None]
        height = np.where(withheld, guess_height(cloud_y), self.height)
        told = np.where(self._some(self.variety.hints), self.stature, 0)
        scene = [*np.moveaxis(np.array(anchors), -1, 0), height, ~withheld, self.interval, told, mirrored]
        return {
            "points": points,
            "mask": mask,
            "scene": np.stack(np.broadcast_arrays(*scene), -1).astype(np.float32),
            "keypoints": keypoints,
            "scored": self.scored,
        }


class Windows(Batcher):
    """Real frames, replayed."""

    def __init__(
        self, echoes: Echoes, stretch: Int[np.ndarray, " window"], length: int, variety: Variety,
        rng: np.random.Generator, start: Float[np.ndarray, " window"] | None = None,
    ) -> None:  # fmt: skip
        super().__init__(len(stretch), variety, rng)
        self.echoes, self.stretch, self.height = echoes, stretch, echoes.height[stretch]
        self.label_shift, self.unplaced = echoes.label_shift[stretch], echoes.unplaced[stretch]
        self._replay(length, start)
        self._restyle()
        scale = self._reshape(echoes.stature[stretch])
        self._place()
        self.centre = self.keypoints[:, :, 0] + self.lean * scale[:, None]

    def _replay(self, length: int, start: Float[np.ndarray, " window"] | None) -> None:
        """Choose frames, at another pace and rate, or backward. A window is not scored beyond its stretch."""
        echoes, variety = self.echoes, self.variety
        last = echoes.frames[self.stretch] - 1
        first = np.cumsum(echoes.frames)[self.stretch] - 1 - last
        period = echoes.time[first + last] / last
        self.pace = np.exp(self._draw(variety.pace, -0.3, 0.3, 0))
        stride = np.exp(-self._draw(variety.device, *LOG_RATES, -np.log(period))) / period * self.pace
        start = self._starts(last, stride, length) if start is None else start
        place = (start + stride * np.arange(length)[:, None]).round(3)
        self.scored = place <= last
        backward = self._some(self.variety.mirror)
        place = np.where(backward, np.maximum(last - place, 0), place)
        self.pace = np.where(backward, -self.pace, self.pace)
        place = np.minimum(place, last)
        before, after, share = (
            first + place.astype(int),
            first + np.ceil(place).astype(int),
            (place % 1).astype(np.float32),
        )
        self.frame = np.where(share < 0.5, before, after)
        time = echoes.time[before] + share * (echoes.time[after] - echoes.time[before])
        self.interval = np.abs(np.diff(time, axis=0, prepend=time[:1]) / self.pace)
        earlier = echoes.keypoints[before]
        self.keypoints = earlier + share[..., None, None] * (echoes.keypoints[after] - earlier)
        self.lean = echoes.centre[self.frame] - self.keypoints[:, :, 0]

    def _restyle(self) -> None:
        """Limbs held a little differently, in larger or smaller movements, from the same place on the floor."""
        chosen = self._some(self.variety.style)
        if not chosen.any():
            return
        keypoints = self.keypoints[:, chosen]
        limbs = TO_LIMBS @ keypoints
        lengths = np.linalg.norm(limbs, axis=-1, keepdims=True)
        sway = self.rng.standard_normal(limbs.shape[1:], np.float32) * _SWAY[_GROUPS[1:], None]
        more = self._draw(chosen, -0.3, 0.3, 0)[chosen, None, None]
        relative = FROM_LIMBS @ (lengths * rot.normalise(limbs + sway * lengths + more * (limbs - limbs.mean(0))))
        feet = keypoints[:, :, ANKLES].mean(2, keepdims=True)
        feet += more * (feet - feet.mean(0))
        self.keypoints[:, chosen] = relative + feet - relative[:, :, ANKLES].mean(2, keepdims=True)

    def _place(self) -> None:
        """Elsewhere in the room, roughly facing a radar at another height; some drift, to teach following."""
        rng, moved = self.rng, self._some(self.variety.place)
        home = self.keypoints[:, :, 0].mean(0) * (1 - rot.Y)
        azimuth = self._draw(moved, -_AZIMUTH, _AZIMUTH, 0) * rng.random(len(moved), np.float32)
        distance = np.linalg.norm(home, axis=-1)
        farther = np.exp(self._draw(moved, *_LOG_DISTANCES, np.log(distance))) / distance
        goal = rot.rotate(rot.about(rot.Y, azimuth), home * farther[:, None])
        goal += (rng.standard_normal(home.shape, np.float32) * 0.05 * self._some(self.variety.pace)[:, None]) * (
            1 - rot.Y
        )
        height = self._draw(moved & self._some(0.5), *_HEIGHTS, self.height)
        goal[:, 1], self.height = self.height - height, height
        drifting = moved & self._some(0.25)
        seconds = np.cumsum(self.interval, 0, np.float32)[..., None]
        swing, turning = rng.uniform([[[-0.3]], [[0.4]]], [[[0.3]], [[1.2]]], (2, *home.shape)).astype(np.float32)
        swing *= (drifting * distance * farther)[:, None] * (1 - rot.Y)
        path = goal + swing * np.sin(turning * seconds)
        self.receding = rot.dot(swing * turning * np.cos(turning * seconds), rot.normalise(path * (1 - rot.Y)))
        turn = rot.to_matrix(
            rot.about(rot.Y, azimuth * rng.random(len(moved), np.float32) + self._draw(moved, -0.2, 0.2, 0))
        )
        self.keypoints = (self.keypoints - home[:, None]) @ turn.swapaxes(1, 2) + path[:, :, None]

    def _points(self) -> tuple[Float[np.ndarray, "5 time window point"], Bool[np.ndarray, "time window point"]]:
        echoes, device = self.echoes, self.variety.device
        values, mask = np.moveaxis(echoes.values[self.frame], 2, 0), echoes.mask[self.frame]
        flat = np.ascontiguousarray(np.moveaxis(self.keypoints, -1, 0)).reshape(-1, KEYPOINTS)
        spots = to_beams((flat @ SPOTS.T).reshape(3, -1))
        index = echoes.spot[self.frame] + len(SPOTS) * np.arange(self.frame.size).reshape(*self.frame.shape, 1)
        beams = spots.take(index, axis=1) + values[:3]
        beams[1] += self._draw(device, -0.08, 0.03, 0)[:, None]  # boards differ in their elevation bias
        doppler = values[3] * self.pace[:, None] + self.receding
        return np.concatenate([from_beams(beams), doppler[None], values[4:]]), mask
