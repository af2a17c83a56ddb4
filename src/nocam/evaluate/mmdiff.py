"""mmDiff and its baselines on the test recordings of MM-Fi or mmBody, under the paper's protocol.

Each frame's points go straight to the model: no person is looked for, as the tracker would.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body import keypoint_metrics as metrics
from nocam.errors import NocamError
from nocam.evaluate.radar import HEADLINE
from nocam.evaluate.report import Report, Table
from nocam.formats.datasets.take import Split, Take
from nocam.learn.mmdiff.data import arrays
from nocam.learn.mmdiff.recipe import MmDiffRecipe
from nocam.learn.mmdiff.restored import Run, load_with_recipe
from nocam.learn.restored import fastest
from nocam.runtime.model import Model

if TYPE_CHECKING:
    from nocam.files import PathLike

PROCRUSTES = "Procrustes mm"
ALL, MEAN = "all frames", "mean of rows"
_BLOCK = 8


def predict(run: Run, model: Model, recipe: MmDiffRecipe, take: Take, stop: int) -> tuple[np.ndarray, ...]:
    """From a cold start up to frame `stop`: estimates, the truth, and which frames have points."""
    state, parts = model.initial(), []
    for first in range(0, stop, _BLOCK):
        block = arrays(take.read(range(first, min(first + _BLOCK, stop))), recipe.given)
        truth = block.pop("keypoints")
        out = run(**block, state=state)
        state = out["next_state"]
        parts.append((out["keypoints"], truth, block["mask"].any(1)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def read_test(recipe: MmDiffRecipe, root: PathLike) -> Split:
    split = recipe.read(Path(root))
    if not split.test:
        raise NocamError(f"{root} has no test recordings ({split.about}). Unpack the rest of the data set.")
    return split


def errors(model: Model, recipe: MmDiffRecipe, takes: Sequence[Take]) -> Table:
    """Means over the frames that have points: for each scene or person, for all, and the mean of the former."""
    run, found = fastest(model).run, dict[str, list[np.ndarray]]()
    measures = {HEADLINE: metrics.pelvis_aligned, PROCRUSTES: metrics.procrustes}
    if not recipe.given.centred:
        measures["Absolute mm"] = metrics.absolute
    for take in takes:
        estimate, truth, scored = predict(run, model, recipe, take, take.frames)
        if not np.isfinite(estimate).all():
            raise NocamError(f"{model.path} gave no finite pose for {take.name}. Train it again.")
        if scored.any():
            each = [1000 * measure(estimate, truth)[scored].mean(1) for measure in measures.values()]
            found.setdefault(take.group, []).append(np.stack(each, 1))
    if not found:
        raise NocamError(f"{takes[0].name} and the other test recordings have no points.")

    def means(rows: np.ndarray) -> dict[str, float]:
        return dict(zip(measures, rows.mean(0).tolist(), strict=True))

    frames = {group: np.concatenate(parts) for group, parts in found.items()}
    mean = means(np.array([rows.mean(0) for rows in frames.values()]))
    frames[ALL] = np.concatenate(list(frames.values()))
    return {group: means(rows) | {"Frames": len(rows)} for group, rows in frames.items()} | {MEAN: mean}


def reading_changed(recipe: MmDiffRecipe, settings: Mapping[str, Any] | None) -> MmDiffRecipe:
    """A trained model's recipe, for another copy of its data set."""
    allowed = "check", "filtered", "point_axes", "swap_sides"
    if fixed := [name for name in settings or {} if name not in allowed]:
        raise NocamError(f"The setting {fixed[0]} can't change after training. These can: {', '.join(allowed)}.")
    return recipe.changed(settings or {})


def evaluate_mmdiff(model: Model | PathLike, root: PathLike, settings: Mapping[str, Any] | None = None) -> Report:
    """A model of either recipe, on the test part of the protocol and split in its settings."""
    model, recipe = load_with_recipe(model)
    recipe = reading_changed(recipe, settings)
    split = read_test(recipe, root)
    about = (
        f"{split.about}. {recipe.name} with the method {recipe.method}, each recording from a cold start. "
        "Figures are MPJPE over 17 keypoints, in the frames that have points."
    )
    return Report("mmDiff", about, {"Test part": errors(model, recipe, split.test)})
