"""The radar recipe on people it never saw, and what each of mmDiff's conditions adds.

    OMP_NUM_THREADS=1 python benchmarks/radar_unseen.py MARS_FOLDER RUNS_FOLDER [--pretrained MODEL --mocap FOLDER]

Trains once without each person and scores that person's frames. Then, on each of those first stages, frozen, it trains
a new denoiser for each row of the ablation. It goes on where it was stopped.
With a model that was pretrained on simulated clouds alone, each run starts from it and mixes in more of them.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from nocam.evaluate.radar import report, score, summary
from nocam.evaluate.report import Report
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.export import export, load_weights
from nocam.learn.radar.denoiser import CONDITIONS
from nocam.learn.radar.recipe import RadarRecipe
from nocam.learn.radar.simulated import read_motions
from nocam.learn.trainer import Budget, train
from nocam.runtime.model import load_model

ROWS = ("+G", "+L", "+T", "+S")
FINISH = {"simulated": 0.3, "learning_rate": 7e-4, "denoiser_from": 0.8, "vary_place": 0.1}
"""The settings of the shipped model's last run."""


def first_stage(recipe, model, path):
    recipe = replace(recipe, conditions=())
    network = recipe.network()
    load_weights(network, model)
    export(network, recipe, path, model.description["credits"], model.description["training"])
    return load_model(path, "radar")


def ablation(recipe, whole, paths, folder, steps):
    """A model for each row, all on the first stage of `whole`."""
    models = {"coarse": first_stage(recipe, whole, folder / "coarse.onnx")}
    recipe = replace(recipe, frozen=True, batch_frames=384, window_lengths=(32,))
    data = recipe.data(paths)
    for count, row in enumerate(ROWS, 1):
        head = replace(recipe, conditions=CONDITIONS[:count])
        models[row] = train(head, paths, folder / row, Budget(steps), start_from=models["coarse"], data=data)
    return models


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds train.npz, val.npz and test.npz")
    parser.add_argument("runs", type=Path)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--finishing-steps", type=int, default=0, help="of a second run, with more real data")
    parser.add_argument("--denoiser-steps", type=int, default=200, help="for each ablation row; 0 leaves them out")
    parser.add_argument("--score", default="test.npz", help="to compare settings, use val.npz")
    parser.add_argument("--pretrained", help="the `pretraining` folder of a run")
    parser.add_argument("--mocap", type=Path, help="holds train_*.npz")
    options = parser.parse_args()
    paths = [options.data / "train.npz", options.data / "val.npz"]
    scored = read_radar_dataset(options.data / options.score)
    start = options.pretrained and load_model(options.pretrained, "radar")
    motions = options.mocap and read_motions(CorpusFiles(sorted(options.mocap.glob("train_*.npz"))))

    scores = {}
    for subject in sorted({one.subject for one in scored}):
        recipe, folder = RadarRecipe(leave_out=subject), options.runs / f"without-{subject}"
        data = recipe.data_from(*recipe.read(paths), motions)
        whole = train(recipe, paths, folder / "whole", Budget(options.steps), start_from=start, data=data)
        if options.finishing_steps:
            recipe, first = replace(recipe, **FINISH), load_model(whole, "radar")
            data, budget = recipe.data_from(*recipe.read(paths), motions), Budget(options.finishing_steps)
            whole = train(recipe, paths, folder / "finished", budget, start_from=first, data=data)
        models = {"the recipe": load_model(whole, "radar")}
        if options.denoiser_steps:
            models |= ablation(recipe, models["the recipe"], paths, folder, options.denoiser_steps)
        for row, model in models.items():
            scores.setdefault(row, []).extend(score(one, model) for one in scored if one.subject == subject)

    headline = report(scores["the recipe"], f"{options.score}: each person by a model trained without them.")
    rows = {row: summary(found) for row, found in scores.items()}
    print(Report("Unseen people", headline.about, {**headline.tables, "Ablation": rows}).markdown())


if __name__ == "__main__":
    main()
