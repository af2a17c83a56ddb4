"""The `fusion` recipe, and its batches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import radians
from pathlib import Path
from typing import ClassVar

import numpy as np

from nocam.body import rotations as rot
from nocam.body.keypoint_shape import MIRRORED as OTHER_KEYPOINT
from nocam.body.motion import Motion
from nocam.body.skeleton import FOLLOWS, MOVING
from nocam.errors import NocamError
from nocam.imu.models import load_imu_model
from nocam.imu.sites import MIRRORED as OTHER_SITE
from nocam.learn.corpus import MIRROR_QUAT, MIRROR_VECTOR, OTHER_SIDE, VALIDATION_SUBJECTS, credits_for, training_frames
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.fusion.network import FusionNetwork
from nocam.learn.fusion.scenes import SECONDS, Scenes
from nocam.learn.recipe import Arrays, Recipe

_SHORTEST, _VALIDATION_SHARE, _VALIDATION_FRAMES = 1.5, 0.06, 200
_HABIT = radians(2)


@dataclass(frozen=True)
class FusionRecipe(Recipe):
    """The network that corrects the IMU tracker's pose by a radar's points. All its sensors are simulated."""

    name: ClassVar[str] = "fusion"
    kind: ClassVar[str] = "fusion"

    steps: int = 3500
    learning_rate: float = 4e-3
    weight_decay: float = 0.1
    ema: float = 0.995

    width: int = 160
    dropout: float = 0.05
    hours: float = 8.0
    """Of scenes to simulate before the first step."""
    windows: int = 32
    window_frames: int = 48
    imu_model: str = ""
    """The model whose errors it learns to mend, if not the shipped one."""

    def __post_init__(self) -> None:
        self.at_least(1, "width", "windows")
        self.require("window_frames", 2 <= self.window_frames <= _VALIDATION_FRAMES, f"2 to {_VALIDATION_FRAMES}")
        self.require("hours", 0 < self.hours <= 100, "more than 0, and at most 100")
        self.require("dropout", 0 <= self.dropout < 1, "0 or more, and less than 1")

    def data(self, paths: Sequence[Path]) -> FusionData:
        """Without the usual validation subjects, each clip's last fifth validates."""
        subjects, clips = CorpusFiles.of(paths).read()
        training, validation = [], []
        for clip in clips:
            cut = training_frames(clip, subjects, VALIDATION_SUBJECTS)
            training.append(clip.motion.cut(slice(cut)))
            validation.append(clip.motion.cut(slice(cut, None)))
        scenes = self.scenes(training, self.hours, 0), self.scenes(validation, self.hours * _VALIDATION_SHARE, 1)
        return FusionData(self, *scenes, credits_for(subjects))

    def scenes(self, motions: Sequence[Motion], hours: float, seed: int) -> list[Arrays]:
        motions = [one for one in motions if len(one) > 2 and len(one) >= _SHORTEST * one.fps]
        if not motions:
            raise NocamError(f"The motions are too few or too short. Give some of {_SHORTEST * 5:g} s or more.")
        scenes = Scenes(motions, load_imu_model(self.imu_model or None))
        return [scenes.draw(np.random.default_rng([seed, at])) for at in range(int(hours * 3600 / SECONDS) + 1)]

    def network(self) -> FusionNetwork:
        return FusionNetwork(self.width, self.dropout)


class FusionData:
    def __init__(
        self, recipe: FusionRecipe, training: list[Arrays], validation: list[Arrays], credits: list[str]
    ) -> None:
        self._recipe, self._scenes, self.credits = recipe, training, credits
        self.validation = [_stacked(validation, [slice(-_VALIDATION_FRAMES, None)] * len(validation))]

    def sample(self, rng: np.random.Generator) -> Arrays:
        count, length = self._recipe.windows, self._recipe.window_frames
        scenes = [self._scenes[at] for at in rng.integers(len(self._scenes), size=count)]
        starts = [rng.integers(len(scene["scene"]) - length + 1) for scene in scenes]
        batch = _stacked(scenes, [slice(start, start + length) for start in starts])
        mirror({name: values[:, count // 2 :] for name, values in batch.items()})
        # Scenes come round many times. These changes keep the network from knowing them by heart.
        habits = rng.standard_normal((count, len(MOVING), 3), np.float32) * _HABIT
        batch["wxyz"] = rot.multiply(batch["wxyz"], rot.from_rotvec(habits))
        batch["mask"] &= rng.random(batch["mask"].shape, np.float32) < rng.uniform(0.6, 1.2, (count, 1))
        return batch


def _stacked(scenes: Sequence[Arrays], parts: Sequence[slice]) -> Arrays:
    """(time, window, ...)."""
    return {name: np.stack([one[name][part] for one, part in zip(scenes, parts, strict=True)], 1) for name in scenes[0]}


def mirror(batch: Arrays) -> None:
    """Left for right, in place."""
    for name in "wxyz", "true_wxyz":
        batch[name][:] = batch[name][:, :, FOLLOWS[OTHER_SIDE[MOVING]]] * MIRROR_QUAT
    batch["velocity"][:] = batch["velocity"][:, :, OTHER_KEYPOINT] * MIRROR_VECTOR
    batch["uncertainty"][:] = batch["uncertainty"][:, :, OTHER_SIDE]
    batch["sensors"][:] = batch["sensors"][:, :, OTHER_SITE]
    batch["points"][..., 0] *= -1
    batch["true_place"][..., 0] *= -1
    batch["scene"][..., [0, 3]] *= -1
