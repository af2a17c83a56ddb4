"""Batches from recordings that stay on disk."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.formats.datasets.take import Frame, Take
from nocam.learn.radar.echoes import sightings
from nocam.learn.radar.encoder import SCENE_SIZE
from nocam.learn.recipe import Arrays
from nocam.radar.axes import USUAL_HEIGHT, panning
from nocam.radar.familiarity import TRAITS, Traits, familiar_range
from nocam.radar.labelled import Labelled
from nocam.radar.locator import Locator, pad

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.learn.mmdiff.first_stage import Input

_VALIDATION_LENGTH, _VALIDATION_WINDOWS, _VALIDATION_BATCH = 32, 64, 4
_SURVEYED_TAKES, _SURVEYED_FRAMES, _USUAL_INTERVAL = 32, 100, 0.1
_ATTEMPTS = 100


def arrays(frames: Sequence[Frame], given: Input) -> Arrays:
    """A model file's inputs, but for the state; and the truth. Of too many points, an even choice is kept."""
    points = np.zeros((len(frames), given.points, given.columns), np.float32)
    counts = np.array([min(len(frame.cloud), given.points) for frame in frames])
    for rows, count, (cloud, _) in zip(points, counts, frames, strict=True):
        rows[:count] = cloud[np.arange(count) * len(cloud) // max(count, 1)]
    keypoints = np.array([frame.keypoints for frame in frames], np.float32)
    scene = np.zeros((len(frames), SCENE_SIZE - 1), np.float32)
    if given.centred:
        scene[:, :3] = keypoints[:, 0, [0, 2, 1]] * [1, 1, -1]
    return {"points": points, "mask": np.arange(given.points) < counts[:, None], "scene": scene, "keypoints": keypoints}


def takes_of(labelled: Labelled) -> list[Take]:
    """The stretches of a recording in memory, with the points that the tracker would give the network."""
    mounting, source = labelled.recording.mounting, labelled.recording.source
    if mounting is None or mounting.height is None:
        raise NocamError(f"{source}: training needs labels that lie where the points do.")
    keypoints = (labelled.keypoints - np.array([0, mounting.height, 0], np.float32)) @ panning(mounting.pan)

    def take(frames: list[Frame]) -> Take:
        return Take(source, f"subject {labelled.subject}", len(frames), lambda wanted: [frames[at] for at in wanted])

    return [take([Frame(found.points, keypoints[at]) for at, found in seen]) for seen in sightings(labelled)]


def _familiar(takes: Sequence[Take]) -> Float[np.ndarray, "2 trait"]:
    """What the tracker would measure of some of the recordings."""
    traits = [np.zeros((0, len(TRAITS)))]
    for take in takes[:: -(-len(takes) // _SURVEYED_TAKES)]:
        locator, frames = Locator(), take.read(range(min(take.frames, _SURVEYED_FRAMES)))
        found = [locator.step(at * _USUAL_INTERVAL, frame.cloud) for at, frame in enumerate(frames)]
        if people := [sighting for sighting in found if sighting]:
            clouds, intervals = pad([person.points for person in people]), np.full(len(people), _USUAL_INTERVAL)
            traits.append(Traits().update(people, *clouds, intervals, USUAL_HEIGHT))
    return familiar_range(np.concatenate(traits))


class TakeData:
    def __init__(
        self, training: Sequence[Take], validation: Sequence[Take], given: Input, windows: int, length: int,
        credits: list[str],
    ) -> None:  # fmt: skip
        self.takes, self.given, self.windows, self.length, self.credits = training, given, windows, length, credits
        self.ends = np.cumsum([take.frames for take in training])
        familiar = np.zeros((2, len(TRAITS)), np.float32) if given.centred else _familiar(training)
        length = min(_VALIDATION_LENGTH, max(take.frames for take in validation))
        pieces = [(take, first) for take in validation for first in range(0, take.frames, length)]
        pieces = pieces[:: -(-len(pieces) // _VALIDATION_WINDOWS)]
        self.validation = [
            self._batch(pieces[at : at + _VALIDATION_BATCH], length) | {"familiar": familiar}
            for at in range(0, len(pieces), _VALIDATION_BATCH)
        ]
        if not any(batch["scored"].any() for batch in self.validation):
            raise NocamError(f"{validation[0].name} is there to validate on, and has no points. Take it out.")

    def sample(self, rng: np.random.Generator) -> Arrays:
        """Windows whose last frames are drawn evenly from all frames."""
        for _ in range(_ATTEMPTS):
            lasts = rng.integers(self.ends[-1], size=self.windows)
            chosen = np.searchsorted(self.ends, lasts, side="right")
            stops = lasts + 1 - self.ends[chosen]
            pieces = [(self.takes[at], self.takes[at].frames + stop) for at, stop in zip(chosen, stops, strict=True)]
            batch = self._batch([(take, stop - self.length) for take, stop in pieces], self.length)
            if batch["scored"][-1].any():
                return batch
        raise NocamError(f"{self.takes[0].name} and the other recordings have almost no frames with points.")

    def _batch(self, pieces: Sequence[tuple[Take, int]], length: int) -> Arrays:
        windows = [arrays(self._window(take, first, length), self.given) for take, first in pieces]
        batch = {name: np.stack([window[name] for window in windows], 1) for name in windows[0]}
        return batch | {"points": np.moveaxis(batch["points"], -1, 0), "scored": batch["mask"].sum(-1) > 0}

    def _window(self, take: Take, first: int, length: int) -> list[Frame]:
        """With the `stack` frames before it. Beyond the recording's ends are frames without points."""
        start, stop = first - self.given.stack, first + length
        frames = take.read(range(max(start, 0), min(stop, take.frames)))
        before, after = (Frame(frame.cloud[:0], frame.keypoints) for frame in (frames[0], frames[-1]))
        return [before] * -start + frames + [after] * (stop - take.frames)
