"""What the trainer needs of a recipe: its settings, its data and its network."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from math import inf
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self, get_args

import numpy as np
from torch import Tensor, nn

from nocam.errors import NocamError, unknown

Arrays = dict[str, np.ndarray]
Batch = dict[str, Tensor]
Optimiser = Literal["muon", "adamw"]


class Data(Protocol):
    validation: list[Arrays]
    """Fixed batches that training never draws from."""
    credits: list[str]

    def sample(self, rng: np.random.Generator) -> Arrays:
        """A training batch that depends on nothing but `rng`, so that a resumed run repeats exactly."""


@dataclass(frozen=True)
class Graph:
    """A network as a model file runs it."""

    inputs: Batch
    """Examples of the arguments of `Network.infer`, in order."""
    outputs: tuple[str, ...]
    free_axes: dict[str, dict[int, str]]
    """The axes of each input that may have any length."""
    parts: dict[str, Graph] = field(default_factory=dict)
    """Further graphs for the same file, each under the name of the network's method that it runs."""


class Network(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Weighted losses by name; the trainer minimises their sum. `progress` runs from 0 to 1."""

    @abstractmethod
    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        """Figures by name. The first one chooses the checkpoint, lower being better.

        This is also where a network fits the buffers that must come from unseen data.
        """

    @abstractmethod
    def infer(self, *inputs: Any) -> tuple[Tensor, ...]:
        """What the model file computes."""

    @abstractmethod
    def graph(self) -> Graph: ...


@dataclass(frozen=True)
class Recipe(ABC):
    """A named configuration of network, data and sampler. Every field can be changed with `--set`."""

    name: ClassVar[str]
    kind: ClassVar[str]
    """The interface of the exported graph, which decides the tracker that runs it."""
    fine_tuning: ClassVar[Mapping[str, Any]] = {}
    """The settings that change, unless they are given, in a run that starts from a model."""

    steps: int = 20_000
    """The budget when none is given."""
    optimiser: Optimiser = "muon"
    """Muon takes the hidden weight matrices and leaves the rest to AdamW."""
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    ema: float = 0.998
    """The decay of the running average of the weights, which is what gets validated and exported."""
    validate_every: int = 500

    @abstractmethod
    def data(self, paths: Sequence[Path]) -> Data: ...

    @abstractmethod
    def network(self) -> Network: ...

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """This recipe with other values, given as such or as the text that a user typed."""
        names = [setting.name for setting in fields(self)]
        if wrong := next((name for name in settings if name not in names), None):
            raise unknown("setting", wrong, names)
        recipe = replace(self, **{name: _like(getattr(self, name), value, name) for name, value in settings.items()})
        recipe.check_training()
        return recipe

    def check_training(self) -> None:
        """Refuse values of the settings that all recipes share, with which the trainer can't work."""
        if self.optimiser not in get_args(Optimiser):
            raise unknown("optimiser", self.optimiser, get_args(Optimiser))
        self.at_least(1, "steps", "validate_every")
        self.at_least(0, "weight_decay")
        self.require("learning_rate", 0 < self.learning_rate < inf, "a number above 0")
        self.require("ema", 0 <= self.ema < 1, "0 or more, and less than 1")

    def at_least(self, least: int, *names: str) -> None:
        for name in names:
            self.require(name, least <= getattr(self, name) < inf, f"{least} or more")

    def require(self, name: str, fits: bool, expected: str) -> None:
        if not fits:
            raise NocamError(f"The setting {name} is {getattr(self, name)}. Expected {expected}.")


def _like(default: Any, value: Any, name: str) -> Any:
    if isinstance(default, tuple):
        parts = [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        return tuple(_like(default[0], part, name) if default else part for part in parts)
    try:
        parsed = json.loads(value.lower()) if isinstance(value, str) and not isinstance(default, str) else value
    except ValueError:
        parsed = value
    if type(parsed) is type(default) or (type(default), type(parsed)) == (float, int):
        return type(default)(parsed)
    raise NocamError(f'The setting {name} is "{value}". Expected something like {json.dumps(default)}.')
