"""Whether the input is like what a model was trained on, judged by a few traits that a user can act on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.radar.locator import Sighting

if TYPE_CHECKING:
    from jaxtyping import Bool, Float


class Trait(NamedTuple):
    name: str
    unit: str
    slack: float
    """So far outside the training range, the input counts as unfamiliar, and the uncertainty has doubled."""


TRAITS = (
    Trait("the person's distance", " m", 0.5),
    Trait("the person's angle off the radar's axis", "°", 20.0),
    Trait("the person's speed over the floor", " m/s", 0.4),
    Trait("the height of the cloud's middle", " m", 0.3),
    Trait("the cloud's vertical spread", " m", 0.07),
    Trait("the cloud's spread in range", " m", 0.1),
    Trait("the mean Doppler speed, with 0 for unknown,", " m/s", 0.3),
    Trait("the number of points a frame", "", 5.0),
)
_SLACK = np.array([trait.slack for trait in TRAITS])
_SECONDS = 3.0
_SETTLED = 1.0
_PLENTY = 32
_MOST = 3.0
_WORTH_SAYING = 0.05


class Traits:
    """Running means of the traits, over the last few seconds."""

    def __init__(self) -> None:
        self._sums = np.zeros(len(TRAITS) + 1)

    def update(
        self,
        sightings: Sequence[Sighting],
        points: Float[np.ndarray, "frame point 5"],
        mask: Bool[np.ndarray, "frame point"],
        interval: Float[np.ndarray, " frame"],
        radar_height: Float[np.ndarray, " frame"] | float,
    ) -> Float[np.ndarray, "frame trait"]:
        """NaN until there is enough to judge by."""
        x, y, z, speed = np.array([(*sighting.centre, sighting.speed) for sighting in sightings]).T
        count = mask.sum(1)
        share = mask / np.maximum(count, 1)[:, None]
        measured = np.stack([points[..., 1], np.linalg.norm(points[..., :3], axis=-1)])
        spreads = (np.abs(measured - (measured * share).sum(-1, keepdims=True)) * share).sum(-1)
        doppler = (np.fmin(np.fmax(np.abs(points[..., 3]), 0), 10) * share).sum(-1)
        now = [np.hypot(x, z), np.degrees(np.abs(np.arctan2(x, -z))), speed, y + radar_height, *spreads, doppler]
        now.append(np.minimum(count, _PLENTY))
        weight = np.minimum(interval, _SETTLED / 2) * (count > 0)
        sums = np.array([*now, np.ones(len(x))]).T * weight[:, None]
        for frame, kept in enumerate(np.exp(-weight / _SECONDS)):
            sums[frame] = self._sums = self._sums * kept + sums[frame]
        return sums[:, :-1] / np.where(sums[:, -1:] > _SETTLED, sums[:, -1:], np.nan)


def familiar_range(traits: Float[np.ndarray, "frame trait"], rare: float = 0.002) -> Float[np.ndarray, "2 trait"]:
    """Without the share `rare` at either end."""
    settled = traits[~np.isnan(traits).any(1)]
    return np.quantile(settled if len(settled) else np.zeros((1, len(TRAITS))), [rare, 1 - rare], axis=0).astype(
        np.float32
    )


class Verdict:
    """What has been unfamiliar so far."""

    def __init__(self) -> None:
        self._frames = 0
        self._counts, self._sums = np.zeros(len(TRAITS)), np.zeros(len(TRAITS))
        self._familiar = np.zeros((2, len(TRAITS)))

    def judge(
        self, traits: Float[np.ndarray, "frame trait"], familiar: Float[np.ndarray, "2 trait"]
    ) -> Float[np.ndarray, " frame"]:
        """How far the worst trait of each frame is outside its range, in units of its slack."""
        outside = np.fmax(np.maximum(familiar[0] - traits, traits - familiar[1]), 0) / _SLACK
        self._frames, self._familiar = self._frames + int(np.isfinite(traits[:, 0]).sum()), familiar
        self._counts += (outside >= 1).sum(0)
        self._sums += np.where(outside >= 1, traits, 0).sum(0)
        return np.minimum(outside.max(1), _MOST)

    @property
    def notes(self) -> tuple[str, ...]:
        findings = [
            f"{trait.name} is about {total / count:.3g}{trait.unit} in {count / self._frames:.0%} of the time "
            f"(training had {low:.2g} to {high:.2g})"
            for trait, count, total, (low, high) in zip(TRAITS, self._counts, self._sums, self._familiar.T, strict=True)
            if count > _WORTH_SAYING * self._frames
        ]
        if not findings:
            return ()
        return (
            f"Warning: the input is unlike what the model was trained on: {'; '.join(findings)}. "
            "Poses there are unreliable, and their uncertainty is raised.",
        )
