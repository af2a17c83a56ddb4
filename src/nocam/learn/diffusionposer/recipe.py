"""The recipes `diffusionposer` and `conditional-transformer`, and their variants."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from nocam.errors import NocamError
from nocam.imu.denoiser import CONDITIONAL, PRIOR
from nocam.imu.recording import TICK
from nocam.imu.window import BODY, LAI, Layout
from nocam.learn.corpus import VALIDATION_SUBJECTS, Corpus, corpus_credits, split_corpus, split_into
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.diffusionposer.data import Examples, WindowData, body_examples, corpus_frames, masks, noise
from nocam.learn.diffusionposer.lai_data import LaiCorpus
from nocam.learn.diffusionposer.network import ConditionalTransformer, Prior
from nocam.learn.diffusionposer.transformer import WindowTransformer
from nocam.learn.recipe import Arrays, Optimiser, Recipe

Draw = Callable[[np.random.Generator, int], Examples]


@dataclass(frozen=True)
class WindowRecipe(Recipe):
    """The paper's transformer and its table 8."""

    layout: ClassVar[Layout] = BODY

    steps: int = 200_000
    optimiser: Optimiser = "adamw"
    learning_rate: float = 1e-4
    weight_decay: float = 0.01
    validate_every: int = 2000
    batch_size: int = 256
    """Windows in a step, in each process."""
    frames: int = 61
    """20 Hz frames in a window."""
    width: int = 512
    layers: int = 8
    heads: int = 8
    feedforward: int = 2048
    heading_spread: float = 0.25
    """The standard deviation of the newest frame's heading in training, in radians."""
    energy_power: float = 1.0
    """Windows are drawn in proportion to this power of their kinetic energy."""
    augment: bool = False
    """Vary pace, build, side and posture as the `imu` recipe does. The paper tells of no augmentation."""
    validation_subjects: tuple[str, ...] = VALIDATION_SUBJECTS

    def __post_init__(self) -> None:
        self.at_least(2, "frames", "width")
        self.at_least(1, "batch_size", "layers", "heads", "feedforward")
        self.at_least(0, "heading_spread", "energy_power")
        self.require("width", self.width % self.heads == self.width % 2 == 0, f"an even multiple of {self.heads} heads")

    @abstractmethod
    def corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> Arrays:
        """What the network starts from, for these clean windows."""

    def data(self, paths: Sequence[Path]) -> WindowData:
        training, validation = split_corpus(paths, self.validation_subjects, self.energy_power)
        return self._windows(
            training,
            validation,
            partial(body_examples, training, ticks=self.frames, augment=self.augment),
            partial(body_examples, validation, ticks=self.frames, augment=False),
        )

    def _windows(self, training: Corpus, validation: Corpus, train: Draw, validate: Draw) -> WindowData:
        if training.holds(corpus_frames(self.frames)) and not validation.holds(corpus_frames(self.frames)):
            raise NocamError(
                f"The part of the data that validates is too short for windows of {self.frames * TICK:.1f} s. "
                "Give longer motions, or name people with --set validation_subjects=A,B."
            )
        credits = corpus_credits(training)
        return WindowData(self.layout, train, validate, self.corrupt, self.batch_size, self.heading_spread, credits)

    def _transformer(self, inputs: int) -> WindowTransformer:
        sizes = self.frames, self.width, self.layers, self.heads, self.feedforward
        return WindowTransformer(inputs, self.layout.size, *sizes)


@dataclass(frozen=True)
class DiffusionPoserRecipe(WindowRecipe):
    """A diffusion prior over windows of motion, which tracks by inpainting."""

    name: ClassVar[str] = "diffusionposer"
    kind: ClassVar[str] = PRIOR

    noise_levels: int = 1000
    denoising_steps: int = 30
    """What the model file runs with, unless told otherwise."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.at_least(1, "noise_levels")
        self.require("denoising_steps", 1 <= self.denoising_steps <= self.noise_levels, "1 to noise_levels")

    def corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> Arrays:
        return noise(clean, rng, self.noise_levels)

    def network(self) -> Prior:
        return Prior(self.layout, self._transformer(self.layout.size), self.noise_levels)


@dataclass(frozen=True)
class SmallRecipe(DiffusionPoserRecipe):
    name: ClassVar[str] = "diffusionposer-small"

    width: int = 256
    layers: int = 4
    heads: int = 4
    feedforward: int = 1024


@dataclass(frozen=True)
class ConditionalRecipe(WindowRecipe):
    """The paper's ablation A.4: the same transformer as a regression, told which sensors are worn."""

    name: ClassVar[str] = "conditional-transformer"
    kind: ClassVar[str] = CONDITIONAL

    history_dropout: float = 0.8
    """The share of the history's unmeasured features that training hides."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("history_dropout", 0 <= self.history_dropout < 1, "0 or more, and less than 1")

    def corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> Arrays:
        return masks(clean, rng, self.layout, self.history_dropout)

    def network(self) -> ConditionalTransformer:
        return ConditionalTransformer(self.layout, self._transformer(2 * self.layout.size))


@dataclass(frozen=True)
class OnOpenSim(WindowRecipe):
    """Appendix A: a recipe on OpenSim's Lai skeleton."""

    layout: ClassVar[Layout] = LAI

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("augment", not self.augment, "false, as a varied posture may be one that the model can't take")

    def data(self, paths: Sequence[Path]) -> WindowData:
        return self.windows(*self.corpora(paths))

    def corpora(self, paths: Sequence[Path]) -> tuple[LaiCorpus, LaiCorpus]:
        """For training and validation. Fitting them takes a while, so recipes may share them."""
        files = CorpusFiles.of(paths)
        training, validation = (LaiCorpus(self.energy_power, files.osim) for _ in range(2))
        return split_into(training, validation, files, self.validation_subjects)

    def windows(self, training: LaiCorpus, validation: LaiCorpus) -> WindowData:
        train, validate = (partial(corpus.examples, ticks=self.frames) for corpus in (training, validation))
        return self._windows(training, validation, train, validate)


@dataclass(frozen=True)
class OpenSimRecipe(OnOpenSim, DiffusionPoserRecipe):
    name: ClassVar[str] = "diffusionposer-opensim"


@dataclass(frozen=True)
class ConditionalOpenSimRecipe(OnOpenSim, ConditionalRecipe):
    name: ClassVar[str] = "conditional-transformer-opensim"


RECIPES = DiffusionPoserRecipe(), SmallRecipe(), ConditionalRecipe(), OpenSimRecipe(), ConditionalOpenSimRecipe()
