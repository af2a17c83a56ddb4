"""The `imu` recipe."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from nocam.learn.corpus import VALIDATION_SUBJECTS, split_corpus
from nocam.learn.imu.data import ImuData
from nocam.learn.imu.network import ImuNetwork
from nocam.learn.recipe import Recipe


@dataclass(frozen=True)
class ImuRecipe(Recipe):
    """Autoregressive diffusion over any set of sensors, built for one CPU core."""

    name: ClassVar[str] = "imu"
    kind: ClassVar[str] = "imu"

    steps: int = 12_000
    weight_decay: float = 0.1
    width: int = 384
    blocks: int = 3
    """Residual blocks: one before the recurrent layer, the rest after it."""
    head_width: int = 160
    denoising_steps: int = 4
    hypotheses: int = 8
    batch_ticks: int = 2304
    """20 Hz frames in a batch."""
    energy_power: float = 0.5
    """Windows are drawn in proportion to this power of their kinetic energy."""
    validation_subjects: tuple[str, ...] = VALIDATION_SUBJECTS

    def data(self, paths: Sequence[Path]) -> ImuData:
        return ImuData(*split_corpus(paths, self.validation_subjects, self.energy_power), self.batch_ticks)

    def network(self) -> ImuNetwork:
        return ImuNetwork(self.width, self.blocks, self.head_width, self.denoising_steps, self.hypotheses)
