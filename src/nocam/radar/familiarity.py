"""Whether the input is like what a model was trained on, judged by a few traits that a user can act on."""

from __future__ import annotations

from collections.abc import Sequence
from math import atan2, degrees, exp, hypot, nan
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
    slack_below: float | None = None
    """In its place below the range, if it differs."""


TRAITS = (
    Trait("the person's distance", " m", 0.5, 0.1),  # close up, a small step takes much of the body out of the beam
    Trait("the person's angle off the radar's axis", "°", 20.0),
    Trait("the person's speed over the floor", " m/s", 0.4),
    Trait("the height of the cloud's middle", " m", 0.3),
    Trait("the cloud's vertical spread", " m", 0.07),
    Trait("the cloud's spread in range", " m", 0.1),
    Trait("the mean Doppler speed, with 0 for unknown,", " m/s", 0.3),
    Trait("the number of points a frame", "", 5.0),
)
_SLACK = np.array([trait.slack for trait in TRAITS])
_SLACK_BELOW = np.array([trait.slack_below or trait.slack for trait in TRAITS])
_SECONDS = 3.0
_SETTLED = 1.0
_PLENTY, _WIDEST = 32, 10
_UNKNOWN = [nan] * len(TRAITS)
_MOST = 3.0
_WORTH_SAYING = 0.05


class Traits:
    """Running means of the traits, over the last few seconds."""

    def __init__(self) -> None:
        self._means, self._weight = [0.0] * len(TRAITS), 0.0

    def update(
        self,
        sightings: Sequence[Sighting],
        points: Float[np.ndarray, "frame point 5"],
        mask: Bool[np.ndarray, "frame point"],
        interval: Float[np.ndarray, " frame"],
        radar_height: Float[np.ndarray, " frame"] | float,
    ) -> Float[np.ndarray, "frame trait"]:
        """NaN until there is enough to judge by."""
        count = mask.sum(1, keepdims=True)
        share = (mask / np.maximum(count, 1).astype(np.float32))[:, None]
        measured = points[..., 1:4].transpose(0, 2, 1).copy()  # height, range and Doppler
        measured[:, 1] = np.sqrt(np.vecdot(points[..., :3], points[..., :3]))
        measured[:, :2] -= np.vecdot(measured[:, :2], share)[..., None]
        spreads = np.vecdot(np.fmin(np.fmax(np.abs(measured), 0), _WIDEST), share)
        heights, rows = (radar_height + np.zeros(len(mask))).tolist(), []
        for sighting, height, spread, (number,), seconds in zip(
            sightings, heights, spreads.tolist(), count.tolist(), interval.tolist(), strict=True
        ):
            x, y, z = sighting.centre
            now = hypot(x, z), degrees(abs(atan2(x, -z))), sighting.speed, y + height, *spread, min(number, _PLENTY)
            weight = min(seconds, _SETTLED / 2) * (number > 0)
            self._weight = self._weight * exp(-weight / _SECONDS) + weight
            gain = weight / max(self._weight, 1e-9)
            self._means = [mean + gain * (value - mean) for mean, value in zip(self._means, now, strict=True)]
            rows.append(self._means if self._weight > _SETTLED else _UNKNOWN)
        return np.array(rows)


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
        outside = np.fmax(np.maximum((familiar[0] - traits) / _SLACK_BELOW, (traits - familiar[1]) / _SLACK), 0)
        self._frames, self._familiar = self._frames + int(np.count_nonzero(np.isfinite(traits[:, 0]))), familiar
        if np.count_nonzero(far := outside >= 1):
            self._counts += far.sum(0)
            self._sums += np.where(far, traits, 0).sum(0)
        return np.minimum(outside.max(1), _MOST)

    @property
    def notes(self) -> tuple[str, ...]:
        if not np.count_nonzero(self._counts):
            return ()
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
