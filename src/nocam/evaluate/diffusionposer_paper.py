"""DiffusionPoser's experiments on SMPL's skeleton, from the data sets to the tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nocam.errors import NocamError
from nocam.evaluate.imu import evaluate_imu
from nocam.evaluate.report import Report
from nocam.evaluate.sweep import check_figure, sweep_sensors, write_figure
from nocam.formats.datasets.corpus import motion_files, subjects_in
from nocam.formats.datasets.predictions import read_predictions
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.diffusionposer.recipe import DiffusionPoserRecipe
from nocam.learn.trainer import Budget, train
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from nocam.files import PathLike

DIP_TEST_SUBJECTS = "s_09", "s_10"
_FINE_TUNING_SHARE = 0.05


def rerun_paper(
    amass: PathLike,
    totalcapture: PathLike,
    folder: PathLike,
    dip: PathLike | None = None,
    body_model: PathLike | None = None,
    predictions: Mapping[str, PathLike] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    say: Callable[[str], None] = print,
) -> Iterator[Report]:
    """Each report as it is written in `folder`. A repeated call goes on with the training where it was.

    `predictions` are other systems' on TotalCapture.
    """
    folder, recipe = Path(folder), DiffusionPoserRecipe().changed(settings or {})
    # Training takes days, so a wrong path is refused first.
    check_figure(folder / "figure2.png", None)
    for path in filter(None, [amass, totalcapture, dip]):
        if not Path(path).exists():
            raise NocamError(f"{path}: no such file or folder. Check the path.")
    motion_files([totalcapture])
    for path in (predictions or {}).values():
        read_predictions(Path(path))
    if dip and not any(subjects_in(file).intersection(DIP_TEST_SUBJECTS) for file in motion_files([dip])):
        raise NocamError(f"{dip} holds neither s_09 nor s_10. Give the folder of all of DIP-IMU's subjects.")

    def trained(data: PathLike, name: str, steps: int, start: Model | None = None) -> Model:
        say(f"Training {folder / name} on {data}.")
        prepared = recipe.data(CorpusFiles([data], body_model, start_from=start))
        inputs = [data, body_model] if body_model else [data]
        return load_model(train(recipe, inputs, folder / name, Budget(steps), seed, start, prepared), recipe.kind)

    def saved(report: Report, name: str) -> Report:
        report.save(folder / name)
        return report

    prior, options = trained(amass, "amass", recipe.steps), dict[str, Any](seed=seed, body_model=body_model)
    yield saved(evaluate_imu([totalcapture], model=prior.path, predictions=predictions, **options), "totalcapture")
    if dip:
        tuned = trained(dip, "dip", max(round(_FINE_TUNING_SHARE * recipe.steps), 1), prior)
        yield saved(evaluate_imu([dip], model=tuned.path, subjects=DIP_TEST_SUBJECTS, **options), "table3")
    sweep = saved(sweep_sensors([totalcapture], model=prior.path, progress=say, **options), "tables4to6")
    write_figure(sweep, folder / "figure2.png")
    yield sweep
