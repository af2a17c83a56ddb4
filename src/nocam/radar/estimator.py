"""From point clouds to keypoints: what stepping and tracking a file share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from math import isfinite
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.keypoint_shape import ANKLES, KEYPOINTS, stature
from nocam.body.skeleton import DEFAULT_HEIGHT, HEIGHT_RANGE, check_height
from nocam.errors import NocamError
from nocam.radar.axes import USUAL_HEIGHT, check_mounting, panning, turned, world_from_radar
from nocam.radar.crowd import Crowd
from nocam.radar.familiarity import Traits, Verdict
from nocam.radar.locator import USUAL_SPOT, Sighting, drag, guess_height, pad
from nocam.radar.recording import Mounting
from nocam.runtime.model import Model

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

_BLOCK = 128
ANKLE_HEIGHT = 0.13
_HELD_GROWTH = 0.02
"""Metres of uncertainty that a held pose gains, times the root of the seconds held."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """Keypoints and uncertainty are zero where nobody is present."""

    present: Bool[np.ndarray, " time"]
    keypoints: Float[np.ndarray, "time 17 3"]
    uncertainty: Float[np.ndarray, "time 17"]

    @staticmethod
    def nobody(frames: int) -> Estimates:
        shape = frames, KEYPOINTS
        return Estimates(np.zeros(frames, bool), np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32))


class _Mean:
    """Of all the values so far."""

    def __init__(self, value: float) -> None:
        self.value, self._count = value, 0

    def add(self, values: Iterable[float]) -> Float[np.ndarray, " time"]:
        means = []
        for value in values:
            self._count += 1
            self.value += (value - self.value) / self._count
            means.append(self.value)
        return np.array(means)


class _Person:
    """What is carried from frame to frame, and starts afresh when someone is found."""

    def __init__(self, model: Model, time: float) -> None:
        self.state, self.time, self.anchor = model.initial(), time, USUAL_SPOT
        self.traits, self.cloud_y, self.stature = Traits(), _Mean(0), _Mean(DEFAULT_HEIGHT)
        self.keypoints, self.uncertainty = np.zeros((KEYPOINTS, 3)), np.zeros(KEYPOINTS)


class People:
    """An estimator for each of the crowd's numbers."""

    def __init__(self, model: Model, height: float | None, mounting: Mounting) -> None:
        self.crowd, self._another = Crowd(), lambda: Estimator(model, height, mounting)
        self.estimators = {0: self._another()}
        self._level = world_from_radar(mounting.tilt)

    def advance(
        self, time: Float[np.ndarray, " time"], clouds: Sequence[Float[np.ndarray, "_ 5"]]
    ) -> dict[int, Estimates]:
        """The next frames, with points in the radar's own axes. How they are split into calls makes no difference."""
        seen = [
            self.crowd.step(now, turned(cloud, self._level)) for now, cloud in zip(time.tolist(), clouds, strict=True)
        ]
        found = {}
        for number in sorted(set().union(*seen)):
            if number not in self.estimators:
                self.estimators[number] = self._another()
            found[number] = self.estimators[number].advance(time, [frame.get(number) for frame in seen])
        return found


class Estimator:
    """One person's keypoints, from their sightings."""

    def __init__(self, model: Model, height: float | None, mounting: Mounting) -> None:
        self.model, self.mounting = model, check_mounting(mounting)
        self.verdict = Verdict()
        self._height = None if height is None else check_height(height)
        self._person = _Person(model, 0)
        self._radar_height = _Mean(USUAL_HEIGHT)

    @property
    def height(self) -> float:
        """The person's: given, or estimated to the centimetre."""
        return self._height or round(min(max(self._person.stature.value, HEIGHT_RANGE[0]), HEIGHT_RANGE[1]), 2)

    @property
    def radar_height(self) -> float:
        """Given, or estimated from where the person's feet are."""
        return self._radar_height.value if self.mounting.height is None else self.mounting.height

    def advance(self, time: Float[np.ndarray, " time"], sightings: Sequence[Sighting | None]) -> Estimates:
        present, keypoints, uncertainty = vars(Estimates.nobody(len(time))).values()
        seen = [(frame, sighting) for frame, sighting in enumerate(sightings) if sighting]
        visit = [*accumulate(bool(sighting and sighting.new) for sighting in sightings)]
        for (_, _, held), group in groupby(seen, lambda item: (visit[item[0]], item[0] // _BLOCK, item[1].held)):
            numbers, run = zip(*group, strict=True)
            frames = slice(numbers[0], numbers[-1] + 1)
            if run[0].new:
                self._person = _Person(self.model, float(time[numbers[0]]))
            person, present[frames] = self._person, True
            if held:
                keypoints[frames] = person.keypoints
                uncertainty[frames] = person.uncertainty + _HELD_GROWTH * np.sqrt(time[frames, None] - person.time)
            else:
                keypoints[frames], uncertainty[frames] = self._run(person, time[frames], run)
                person.keypoints, person.uncertainty = keypoints[numbers[-1]].copy(), uncertainty[numbers[-1]].copy()
        uncertainty[:, 0] = 0  # it is relative to the pelvis
        return Estimates(present, keypoints, uncertainty)

    def _run(self, person: _Person, time: np.ndarray, sightings: Sequence[Sighting]) -> tuple[np.ndarray, np.ndarray]:
        points, mask = pad([sighting.points for sighting in sightings])
        known, rows = self.mounting.height is not None, []
        for sighting, now in zip(sightings, time.tolist(), strict=True):
            person.anchor = drag(person.anchor, np.array(sighting.centre[::2]))
            rows.append(
                (*person.anchor.tolist(), self.mounting.height or 0, known, now - person.time, self._height or 0)
            )
            person.time = now
        scene = np.array(rows, np.float32)
        if not known:
            scene[:, 2] = guess_height(person.cloud_y.add(sighting.centre[1] for sighting in sightings))

        out = self.model.run(points=points, mask=mask, scene=scene, state=person.state)
        keypoints, person.state = out["keypoints"], out["next_state"]
        if not isfinite(keypoints.sum()):
            raise NocamError(f"{self.model.path} gave no finite pose at {time[0]:g} s. Train it again.")
        if self._height is None:
            person.stature.add(stature(keypoints).tolist())
        ankles = keypoints[..., 1].take(ANKLES, 1).tolist()
        height = scene[:, 2] if known else self._radar_height.add(ANKLE_HEIGHT - min(pair) for pair in ankles)
        keypoints[..., 1] += height[:, None]
        traits = person.traits.update(sightings, points, mask, scene[:, 4], height)
        widening = 1 + self.verdict.judge(traits, out["familiar"])
        if self.mounting.pan:
            keypoints = keypoints @ panning(self.mounting.pan).T
        return keypoints, out["uncertainty"] * widening[:, None]
