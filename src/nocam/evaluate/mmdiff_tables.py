"""The tables of the mmDiff paper: each row is a training run, which is kept and shared among the tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nocam.errors import NocamError, unknown
from nocam.evaluate.mmdiff import ALL, MEAN, PROCRUSTES, errors, read_test
from nocam.evaluate.radar import HEADLINE
from nocam.evaluate.report import Report, Table
from nocam.formats.datasets import mmbody, mmfi
from nocam.learn.mmdiff.recipe import REFINERS, MmBodyRecipe, MmDiffRecipe, MmFiRecipe
from nocam.learn.trainer import Budget, train
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from nocam.files import PathLike

Rows = dict[str, dict[str, Any]]
"""Each row's changes to the recipe."""
_NAMES = {"p4transformer": "P4Transformer", "pointtransformer": "PointTransformer"}


def _methods(recipe: MmDiffRecipe) -> Rows:
    return {
        "mmMesh": {"method": "mmmesh"},
        _NAMES[recipe.encoder]: {"method": recipe.encoder},
        "first stage alone": {"method": "coarse"},
        "PoseFormer": {"method": "poseformer"},
        "DiffPose": {"method": "diffpose"},
        "mmDiff, global context only": {"conditions": ("global",)},
        "mmDiff": {},
    }


def _steps(_: MmDiffRecipe) -> Rows:
    counts = 12, 25, 36, 50, 60
    return {f"K = {k}": {"noise_levels": k, "start_level": k - 1, "denoising_steps": k} for k in counts}


def _betas(_: MmDiffRecipe) -> Rows:
    ranges = (0.001, 0.001), (0.002, 0.002), (0.0001, 0.001), (0.0001, 0.002)
    return {f"β = {a}" if a == b else f"β = {a} to {b}": {"first_beta": a, "last_beta": b} for a, b in ranges}


def _anchors(recipe: MmDiffRecipe) -> Rows:
    local = {} if "local" in recipe.conditions else {"conditions": (*recipe.conditions, "local")}
    return {"fixed anchors": local | {"moving_anchors": False}, "moving anchors": local | {"moving_anchors": True}}


TABLES: dict[str, Callable[[MmDiffRecipe], Rows]] = {
    "methods": _methods,
    "steps": _steps,
    "betas": _betas,
    "limb-weight": lambda _: {f"λ = {weight}": {"limb_weight": weight} for weight in (2, 5, 8, 10, 15)},
    "history": lambda _: {f"Δt = {frames}": {"history": frames} for frames in (2, 4, 6, 8, 10)},
    "anchors": _anchors,
}


def _recipe_for(root: Path) -> MmDiffRecipe:
    if mmfi.recognises(root):
        return MmFiRecipe()
    if mmbody.recognises(root):
        return MmBodyRecipe()
    raise NocamError(f"{root} is neither MM-Fi's folder, with E01 to E04, nor mmBody's, with train and test.")


def _trained(base: MmDiffRecipe, recipe: MmDiffRecipe, root: Path, folder: Path, seed: int) -> Model:
    """A run is named for how it differs from `base`. Refiners all start from the same first stage."""
    usual = asdict(base)
    changes = [
        f"{name}={'+'.join(value) if isinstance(value, tuple) else value}"
        for name, value in asdict(recipe).items()
        if value != usual[name]
    ]
    steps, start = max(round(base.steps * base.refiner_from), 1), None
    if recipe.method in REFINERS:
        start = _trained(base, base.changed({"method": "coarse"}), root, folder, seed)
        steps, recipe = max(base.steps - steps, 1), recipe.changed({"frozen": True})
    run = folder / (",".join(changes) or "mmdiff")
    return load_model(train(recipe, [root], run, Budget(steps), seed, start), recipe.kind)


def paper_table(
    name: str, root: PathLike, folder: PathLike, settings: Mapping[str, Any] | None = None, seed: int = 0,
    say: Callable[[str], None] = print,
) -> Report:  # fmt: skip
    """Train and score each row, and write NAME.json and NAME.md in `folder`. A repeated call goes on where it was.

    On MM-Fi the columns are its three splits, unless the settings name one. On mmBody they are the scenes.
    """
    if name not in TABLES:
        raise unknown("table", name, TABLES)
    root, folder, settings = Path(root), Path(folder), dict(settings or {})
    if own := [key for key in ("method", "frozen") if key in settings]:
        raise NocamError(f"A table chooses the setting {own[0]} for each row. Leave it out.")
    base = _recipe_for(root).changed(settings)
    parts = {"mmbody": base}
    if isinstance(base, MmFiRecipe):
        parts = {
            split: base.changed({"split": split}) for split in ([base.split] if "split" in settings else mmfi.SPLITS)
        }
    splits = {part: read_test(recipe, root) for part, recipe in parts.items()}
    rows = {
        (row, part): recipe.changed(changes)
        for part, recipe in parts.items()
        for row, changes in TABLES[name](recipe).items()
    }
    tables: dict[str, Table] = {HEADLINE: {}, PROCRUSTES: {}}
    models = {}
    for (row, part), recipe in rows.items():
        say(f"{part}: {row}")
        models[row, part] = _trained(parts[part], recipe, root, folder / part, seed).path
    for (row, part), recipe in rows.items():
        found = errors(load_model(models[row, part], recipe.kind), recipe, splits[part].test)
        columns = {part: found[ALL]} if isinstance(base, MmFiRecipe) else {**found, "mean of scenes": found[MEAN]}
        for measure, table in tables.items():
            table.setdefault(row, {}).update({key: each[measure] for key, each in columns.items() if key != MEAN})
    changed = ", ".join(f"{key}={value}" for key, value in settings.items())
    about = (
        f"{'; '.join(split.about for split in splits.values())}. MPJPE over 17 keypoints, one run a row, seed {seed}. "
        f"The recipe is {base.name}{f', with {changed}' if changed else ''}."
    )
    report = Report(f"mmDiff: {name}", about, tables)
    report.save(folder / name)
    return report
