"""Batches for the radar recipe."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.learn.radar.echoes import Echoes, sightings, take_apart
from nocam.learn.radar.simulated import Clips, Motions, SimulatedWindows
from nocam.learn.radar.windows import Variety, Windows
from nocam.learn.recipe import Arrays
from nocam.radar.familiarity import Traits, familiar_range
from nocam.radar.labelled import Labelled
from nocam.radar.locator import pad

if TYPE_CHECKING:
    from nocam.learn.radar.recipe import RadarRecipe

_VALIDATION_LENGTH, _VALIDATION_WINDOWS, _VALIDATION_BATCHES = 128, 16, 8
_SIMULATED_WINDOWS, _SIMULATED_LENGTH = 128, 40
_RARE_SIMULATED = 0.005
"""The share of frames at either end of a trait that doesn't make it familiar."""
_LEFT = {"place": 0.3, "device": 0.5, "style": 0.5, "body": 0.7}


class RadarData:
    """Real windows, simulated ones, or in each batch some of both."""

    def __init__(
        self, recipe: RadarRecipe, training: Sequence[Labelled], validation: Sequence[Labelled], motions: Motions | None
    ) -> None:
        self.recipe, self.motions, self.echoes = recipe, motions, None
        self._kept: dict[tuple[int, int, int], SimulatedWindows] = {}
        self.credits = [*(motions.credits if motions else []), *filter(None, [recipe.credit])]
        ranges, batches = [], []
        if training or not motions:
            self.echoes, traits = _prepare(training, "train")
            # Someone with few frames is drawn more often than their share, though not as often as the others.
            _, person = np.unique(self.echoes.subject, return_inverse=True)
            weights = self.echoes.frames / np.sqrt(np.bincount(person, self.echoes.frames))[person]
            self.weights = weights / weights.sum()
            ranges.append(familiar_range(traits))
            batches += _in_order(_prepare(validation, "validate")[0], simulated=False)
        if motions:
            rng = np.random.default_rng(0)
            made = (
                self._simulate(clips, _SIMULATED_WINDOWS, _SIMULATED_LENGTH, rng)
                for clips in (motions.training, motions.validation)
            )
            (_, traits), (echoes, _) = (_prepare(windows.recordings(), "validate") for windows in made)
            ranges.append(familiar_range(traits, _RARE_SIMULATED))
            batches += _in_order(echoes, simulated=True)
        familiar = np.stack([np.min(ranges, 0)[0], np.max(ranges, 0)[1]])
        self.validation = [{**batch, "familiar": familiar} for batch in batches]

    def _simulate(self, clips: Clips, count: int, length: int, rng: np.random.Generator) -> SimulatedWindows:
        return SimulatedWindows(clips, count, length, self.recipe.variety, rng)

    def _recall(self, clips: Clips, count: int, length: int, rng: np.random.Generator) -> SimulatedWindows:
        """One of a fixed set of simulations, which are made as they are first needed."""
        size = self.recipe.simulated_frames // (count * length * len(self.recipe.window_lengths))
        key = count, length, int(rng.integers(size + 1))
        if key not in self._kept:
            self._kept[key] = self._simulate(clips, count, length, np.random.default_rng(key))
        return self._kept[key].copy(rng)

    def sample(self, rng: np.random.Generator) -> Arrays:
        recipe, parts = self.recipe, []
        length = int(min(rng.choice(recipe.window_lengths), self.echoes.frames.max() if self.echoes else np.inf))
        count, simulated = max(recipe.batch_frames // length, 1), 0
        if self.motions:
            simulated = round(count * recipe.simulated) if self.echoes else count
        if self.motions and simulated:
            parts.append(self._recall(self.motions.training, simulated, length, rng).batch())
        if self.echoes and simulated < count:
            stretch = rng.choice(len(self.weights), count - simulated, p=self.weights)
            variety = recipe.variety
            if self.motions:  # the simulation brings much of the variety
                variety = replace(variety, **{name: getattr(variety, name) * left for name, left in _LEFT.items()})
            parts.append(Windows(self.echoes, stretch, length, variety, rng).batch())
        return {name: np.concatenate([part[name] for part in parts], 1 + (name == "points")) for name in parts[0]}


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
    return echoes, np.concatenate(traits)


def _in_order(echoes: Echoes, simulated: bool) -> list[Arrays]:
    """The frames unchanged, in windows; of very many, an even choice."""
    pieces = [
        (index, start) for index, frames in enumerate(echoes.frames) for start in range(0, frames, _VALIDATION_LENGTH)
    ]
    chosen = np.array(pieces[:: -(-len(pieces) // (_VALIDATION_WINDOWS * _VALIDATION_BATCHES))])
    length, rng = min(_VALIDATION_LENGTH, echoes.frames.max()), np.random.default_rng(0)
    return [
        Windows(echoes, part[:, 0], length, Variety(), rng, part[:, 1]).batch()
        | {"simulated": np.full(len(part), simulated), "unplaced": echoes.unplaced[part[:, 0]]}
        for part in np.array_split(chosen, -(-len(chosen) // _VALIDATION_WINDOWS))
    ]
