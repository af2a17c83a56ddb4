"""Batches for the radar recipe."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nocam.errors import NocamError
from nocam.learn.radar.echoes import Echoes, sightings, take_apart
from nocam.learn.radar.windows import Variety, Windows
from nocam.learn.recipe import Arrays
from nocam.radar.familiarity import Traits, familiar_range
from nocam.radar.labelled import Labelled
from nocam.radar.locator import pad

_VALIDATION_LENGTH, _VALIDATION_WINDOWS, _VALIDATION_BATCHES = 128, 16, 4


class RadarData:
    def __init__(
        self, training: Sequence[Labelled], validation: Sequence[Labelled], variety: Variety, batch_frames: int,
        lengths: Sequence[int], credits: list[str],
    ) -> None:  # fmt: skip
        self.variety, self.batch_frames, self.lengths, self.credits = variety, batch_frames, lengths, credits
        self.echoes, familiar = _prepare(training, "train")
        # Someone with few frames is drawn more often than their share, though not as often as the others.
        _, person = np.unique(self.echoes.subject, return_inverse=True)
        weights = self.echoes.frames / np.sqrt(np.bincount(person, self.echoes.frames))[person]
        self.weights = weights / weights.sum()
        self.validation = [{**batch, "familiar": familiar} for batch in _in_order(_prepare(validation, "validate")[0])]

    def sample(self, rng: np.random.Generator) -> Arrays:
        length = int(min(rng.choice(self.lengths), self.echoes.frames.max()))
        stretch = rng.choice(len(self.weights), max(self.batch_frames // length, 1), p=self.weights)
        return Windows(self.echoes, stretch, length, self.variety, rng).batch()


def _prepare(recordings: Sequence[Labelled], purpose: str) -> tuple[Echoes, np.ndarray]:
    found = [(labelled, seen) for labelled in recordings for seen in sightings(labelled)]
    if not found:
        names = ", ".join(dict.fromkeys(labelled.recording.source for labelled in recordings)) or "The data"
        raise NocamError(
            f"{names}: no frames with a person to {purpose} on. Give longer recordings of someone who moves."
        )
    echoes, traits = take_apart(found), []
    for (labelled, seen), height in zip(found, echoes.height, strict=True):
        frames, people = zip(*seen, strict=True)
        time = labelled.recording.time[list(frames)]
        clouds = pad([sighting.points for sighting in people])
        traits.append(Traits().update(people, *clouds, np.diff(time, prepend=time[0]), height))
    return echoes, familiar_range(np.concatenate(traits))


def _in_order(echoes: Echoes) -> list[Arrays]:
    """The frames unchanged, in windows; of very many, an even choice."""
    pieces = [
        (index, start) for index, frames in enumerate(echoes.frames) for start in range(0, frames, _VALIDATION_LENGTH)
    ]
    chosen = np.array(pieces[:: -(-len(pieces) // (_VALIDATION_WINDOWS * _VALIDATION_BATCHES))])
    length, rng = min(_VALIDATION_LENGTH, echoes.frames.max()), np.random.default_rng(0)
    return [
        Windows(echoes, part[:, 0], length, Variety(), rng, part[:, 1]).batch()
        for part in np.array_split(chosen, -(-len(chosen) // _VALIDATION_WINDOWS))
    ]
