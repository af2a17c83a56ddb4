"""The one trainer, for every recipe."""

from __future__ import annotations

import atexit
import copy
import os
import pickle
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast, gather_object
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from torch.utils.tensorboard import SummaryWriter

from nocam.errors import NocamError
from nocam.files import PathLike, atomic_write
from nocam.learn.export import export, load_weights
from nocam.learn.optimiser import optimisers, schedule
from nocam.learn.recipe import Arrays, Batch, Data, Recipe
from nocam.runtime.model import Model

CHECKPOINT_SECONDS = 120
_LOG_EVERY = 25


@dataclass(frozen=True)
class Budget:
    """How long to train. Only a budget in steps repeats exactly, as the schedule follows the budget."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None) or not 0 < (self.steps or self.minutes or 0) < np.inf:
            raise NocamError("Give either --steps or --minutes, greater than zero.")

    def progress(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps else seconds / (60 * (self.minutes or 0))


@dataclass
class _Run:
    """All that a checkpoint holds, beside the networks and optimisers."""

    identity: dict[str, Any]
    step: int = 0
    seconds: float = 0.0
    best: dict[str, Any] = field(default_factory=dict)
    """The step and validation figures of the weights in the model file."""


def train(
    recipe: Recipe,
    paths: Sequence[PathLike],
    folder: PathLike,
    budget: Budget | None = None,
    seed: int = 0,
    start_from: Model | None = None,
    data: Data | None = None,
) -> Path:
    """Train, or go on with the run in `folder`, and return the model file with the best validation figure.

    `data` stands in for reading `paths`, for a caller that has prepared them already. Under torchrun or
    `accelerate launch`, each process draws a batch of its own, and their gradients are averaged.
    """
    recipe.check_training()
    budget = budget or Budget(steps=recipe.steps)
    identity = {
        "recipe": recipe.name, **asdict(recipe), "budget": asdict(budget), "seed": seed,
        "data": [Path(path).name for path in paths], "start": start_from.path.name if start_from else None,
    }  # fmt: skip
    trainer = _Trainer(recipe, Path(folder), _Run(identity), seed, start_from)
    trainer.resume()
    if len(set(gather_object([trainer.run.step]))) > 1:
        raise NocamError(f"{trainer.checkpoint} is not the same for all processes. Use a folder that they share.")
    trainer.fit(data or recipe.data([Path(path) for path in paths]), budget)
    return trainer.model_file


def _has_fast_bfloat16() -> bool:
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _accelerator() -> Accelerator:
    several = int(os.environ.get("WORLD_SIZE", 1)) > 1
    accelerator = Accelerator(
        mixed_precision="bf16" if _has_fast_bfloat16() else "no",
        # Unless told that they are on CPUs, torchrun's processes would each train alone.
        cpu=several and not torch.cuda.is_available(),
        # A recipe that trains in stages leaves some weights out of a step.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if several:
        atexit.register(accelerator.state.destroy_process_group)
    return accelerator


class _Trainer:
    def __init__(self, recipe: Recipe, folder: Path, run: _Run, seed: int, start_from: Model | None) -> None:
        self.recipe, self.folder, self.run, self.seed = recipe, folder, run, seed
        self.model_file, self.checkpoint = folder / "model.onnx", folder / "checkpoint.pt"
        self.accelerator = _accelerator()
        torch.manual_seed(seed)
        self.network = recipe.network()
        if start_from:
            load_weights(self.network, start_from)
        self.average = copy.deepcopy(self.network).to(self.accelerator.device).eval().requires_grad_(False)
        self.prepared = self.accelerator.prepare(self.network)
        self.optimisers = optimisers(self.network, recipe)

    def _parts(self) -> list[Any]:
        return [self.network, self.average, *self.optimisers]

    def resume(self) -> None:
        if not self.checkpoint.exists():
            if self.model_file.exists():
                raise NocamError(
                    f"{self.model_file} exists, without a checkpoint to go on from. Choose another folder."
                )
            return
        try:
            saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            run = _Run(**saved["run"])
        except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, TypeError) as error:
            raise NocamError(f"{self.checkpoint} is not a checkpoint of nocam's. Choose another folder.") from error
        if run.step == 0 and not self.model_file.exists():
            return  # nothing was learnt, so there is nothing to protect
        if changed := [name for name, value in self.run.identity.items() if run.identity.get(name) != value]:
            raise NocamError(
                f"{self.folder} holds a run with {changed[0]} = {run.identity.get(changed[0])}. "
                "Repeat its command to go on with it, or choose another folder."
            )
        self.run = run
        for part, state in zip(self._parts(), saved["parts"], strict=True):
            part.load_state_dict(state)

    def save(self) -> None:
        if self.accelerator.is_main_process:
            with atomic_write(self.checkpoint) as file:
                torch.save({"run": asdict(self.run), "parts": [part.state_dict() for part in self._parts()]}, file)

    def fit(self, data: Data, budget: Budget) -> None:
        run, main = self.run, self.accelerator.is_main_process
        self.save()
        curves = SummaryWriter(self.folder / "curves", purge_step=run.step + 1) if main else None
        console = Console(stderr=True, quiet=not main, markup=False, highlight=False)
        totals: Counter[str] = Counter()
        saved_at = time.monotonic()
        with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console) as bar:
            task = bar.add_task(self.recipe.name, total=1)
            while (progress := budget.progress(run.step, run.seconds)) < 1:
                began = time.monotonic()
                totals.update(self.step(data, progress))
                # Every process follows the first one's clock, so that all of them stop at the same step.
                run.seconds += broadcast(torch.tensor(time.monotonic() - began, device=self.accelerator.device)).item()
                figures = {}
                if run.step % _LOG_EVERY == 0:
                    figures = {
                        f"loss/{name}": total / totals["steps"] for name, total in totals.items() if name != "steps"
                    }
                    totals.clear()
                last = budget.progress(run.step, run.seconds) >= 1
                validating = last or run.step % self.recipe.validate_every == 0
                if main and validating:
                    scores = self.validate(data)
                    figures |= {f"validation/{name}": value for name, value in scores.items()}
                    listed = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
                    console.print(f"step {run.step}, {run.seconds / 60:.1f} min: {listed}", soft_wrap=True)
                if curves:
                    for name, value in figures.items():
                        curves.add_scalar(name, value, run.step)
                if validating or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    self.save()
                    saved_at = time.monotonic()
                bar.update(task, completed=budget.progress(run.step, run.seconds))
        if curves:
            curves.close()
        self.accelerator.wait_for_everyone()

    def _tensors(self, arrays: Arrays) -> Batch:
        return {name: torch.as_tensor(array, device=self.accelerator.device) for name, array in arrays.items()}

    def step(self, data: Data, progress: float) -> dict[str, float]:
        # All randomness of a step comes from its number, so a checkpoint needs no generator's state.
        rng = np.random.default_rng([self.seed, self.run.step, self.accelerator.process_index])
        torch.manual_seed(rng.integers(1 << 62))
        losses = self.prepared(self._tensors(data.sample(rng)), progress)
        self.accelerator.backward(sum(losses.values()))
        if not self.accelerator.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
            raise NocamError(f"Training diverged at step {self.run.step}. Check the data, or lower learning_rate.")
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self.recipe.learning_rate * schedule(progress)
            optimiser.step()
            optimiser.zero_grad()
        self.run.step += 1
        with torch.no_grad():
            decay = min(self.recipe.ema, self.run.step / (self.run.step + 20))
            for average, current in zip(self.average.parameters(), self.network.parameters(), strict=True):
                average.lerp_(current, 1 - decay)
        return {"steps": 1, **{name: loss.item() for name, loss in losses.items()}}

    def validate(self, data: Data) -> dict[str, float]:
        """Score the averaged weights, and export them if they are the best so far."""
        torch.manual_seed(self.seed)
        with torch.no_grad():
            scores = self.average.validate([self._tensors(batch) for batch in data.validation])
        name, score = next(iter(scores.items()))
        if not self.run.best or score < self.run.best[name]:
            self.run.best = {"step": self.run.step, **scores}
            training = {"seed": self.seed, "minutes": self.run.seconds / 60, "validation": self.run.best}
            export(copy.deepcopy(self.average).cpu(), self.recipe, self.model_file, data.credits, training)
        return scores
