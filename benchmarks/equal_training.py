"""Training for a stated processor time, so that other work on the machine takes none of it away."""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from nocam.learn.recipe import Arrays, Data, Recipe
from nocam.learn.trainer import Budget, train
from nocam.runtime.model import Model


class Clocked:
    """Notes the processor time at the start of each training step."""

    def __init__(self, data: Data) -> None:
        self.data, self.credits, self.starts = data, data.credits, []
        self.validation = data.validation[:1]  # which chooses nothing, as the last weights are kept

    @property
    def seconds(self) -> float:
        return self.starts[-1] - self.starts[0] if self.starts else 0.0

    def sample(self, rng: np.random.Generator) -> Arrays:
        self.starts.append(time.process_time())
        return self.data.sample(rng)


def train_for(
    recipe: Recipe, read: Callable[[], Data], folder: Path, minutes: float, start: Model | None = None
) -> dict[str, float]:
    """Leave a model file in `folder`, unless one is there, and say what it cost."""
    cost = folder / "cost.json"
    if not cost.exists():
        data = Clocked(read())

        class ProcessorBudget(Budget):
            def progress(self, step: int, seconds: float) -> float:
                return super().progress(step, data.seconds)

        with tempfile.TemporaryDirectory() as scratch:
            budget = ProcessorBudget(minutes=minutes)
            model = train(replace(recipe, validate_every=10**9), [], scratch, budget, start_from=start, data=data)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / model.name).write_bytes(model.read_bytes())
        cost.write_text(json.dumps({"Steps": len(data.starts), "CPU s": data.seconds}))
    weights = sum(parameter.numel() for parameter in recipe.network().parameters())
    return {"Weights, 1000s": weights / 1000, **json.loads(cost.read_text())}
