"""The `imu` recipe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from nocam.learn.corpus import VALIDATION_SUBJECTS, split_corpus
from nocam.learn.imu.data import ImuData
from nocam.learn.imu.network import ImuNetwork
from nocam.learn.recipe import Recipe


@dataclass(frozen=True)
class ImuRecipe(Recipe):
    """Autoregressive diffusion over any set of sensors, built for one CPU core."""

    name: ClassVar[str] = "imu"
    kind: ClassVar[str] = "imu"
    fine_tuning: ClassVar[Mapping[str, Any]] = {"learning_rate": 4e-4, "look_ahead_from": 0.0, "validate_every": 200}

    steps: int = 25_000
    validate_every: int = 1000
    weight_decay: float = 0.1
    width: int = 256
    blocks: int = 4
    """Residual blocks: half of them, rounded down, before the recurrent layer, and the rest after it."""
    head_width: int = 128
    denoising_steps: int = 2
    hypotheses: int = 4
    look_ahead_from: float = 0.6
    """The share of the run after which the backward pass trains too."""
    batch_ticks: int = 2304
    """20 Hz frames in a batch."""
    energy_power: float = 0.5
    """Windows are drawn in proportion to this power of their kinetic energy."""
    validation_subjects: tuple[str, ...] = VALIDATION_SUBJECTS

    def __post_init__(self) -> None:
        self.at_least(1, "width", "blocks", "head_width", "denoising_steps", "hypotheses", "batch_ticks")
        self.require("look_ahead_from", 0 <= self.look_ahead_from < 1, "0 or more, and less than 1")

    def data(self, paths: Sequence[Path]) -> ImuData:
        return ImuData(*split_corpus(paths, self.validation_subjects, self.energy_power), self.batch_ticks)

    def network(self) -> ImuNetwork:
        return ImuNetwork(self)
