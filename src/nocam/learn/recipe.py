"""What the trainer needs of a recipe: its settings, its data and its network."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
from torch import Tensor, nn

from nocam.errors import NocamError, unknown

Arrays = dict[str, np.ndarray]
Batch = dict[str, Tensor]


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

    steps: int = 20_000
    """The budget when none is given."""
    optimiser: Literal["muon", "adamw"] = "muon"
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
        names = [field.name for field in fields(self)]
        if wrong := next((name for name in settings if name not in names), None):
            raise unknown("setting", wrong, names)
        return replace(self, **{name: _like(getattr(self, name), value, name) for name, value in settings.items()})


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
