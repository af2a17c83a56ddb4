"""mmDiff and its baselines against the `radar` recipe: accuracy for equal training time, and speed.

    OMP_NUM_THREADS=1 python benchmarks/published_radar.py accuracy MARS_FOLDER RUNS_FOLDER
    OMP_NUM_THREADS=1 python benchmarks/published_radar.py speed

`accuracy` takes about 8 minutes of one core, and goes on where it was stopped. All times are the process's own.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from equal_training import train_for

from nocam.evaluate.radar import HEADLINE, score, summary
from nocam.evaluate.report import Report
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.export import export, load_weights
from nocam.learn.mmdiff.recipe import REFINERS, MmFiRecipe
from nocam.learn.radar.recipe import RadarRecipe
from nocam.runtime.model import load_model

SMALL = MmFiRecipe(
    learning_rate=3e-3, ema=0.99, points=64, stack=2, width=64, layers=2, heads=2, head_width=32, feedforward=128,
    point_blocks=2, point_width=16, neighbours=8, spatial_stride=4, samples=8, radius=0.3,
    denoiser_width=32, denoiser_blocks=2, dropout=0.0, limb_width=64, history=4,
    poseformer_width=8, poseformer_layers=2,
)  # fmt: skip
FIRST_SHARE = 0.7
COLUMNS = HEADLINE, "Procrustes mm", "Absolute mm", "Jitter"


def accuracy(options):
    paths = [options.data / "train.npz", options.data / "val.npz"]
    scored = read_radar_dataset(options.data / options.score)
    table = {}

    def row(name, recipe, share=1.0, start=None):
        spent = train_for(recipe, partial(recipe.data, paths), options.runs / name, share * options.minutes, start)
        model = load_model(options.runs / name, "radar")
        figures = summary([score(labelled, model) for labelled in scored])
        table[name] = spent | {column: figures[column] for column in COLUMNS}
        return model

    first = row("coarse", replace(SMALL, method="coarse"), FIRST_SHARE)
    for method in REFINERS:
        row(method, replace(SMALL, method=method, frozen=True, batch_size=4, window=12), 1 - FIRST_SHARE, first)
        table[method]["CPU s"] += table["coarse"]["CPU s"]
    row("pointtransformer", replace(SMALL, method="pointtransformer"))
    row("p4transformer", replace(SMALL, method="p4transformer"))
    row("mmmesh", replace(SMALL, method="mmmesh", batch_size=8, window=8))
    row("radar", RadarRecipe())
    about = f"MARS's {options.score}: real radar, people seen in training, through the tracker. One run each."
    return Report("Equal training time", about, {"Method": table})


def recomputing(diffusion):
    """Work out the conditions at each step, and not before, as the released code does."""
    context, noise = diffusion.context, diffusion.noise
    diffusion.context = lambda frames: None
    diffusion.noise = lambda poses, kept, frames, _: noise(poses, kept, frames, context(frames))


def speed(options):
    """A frame at a time, with a full stack. Weights are random, which changes nothing of the work."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    recipe = MmFiRecipe()
    network = recipe.network().eval().requires_grad_(False)
    for layer in network.encoder.decode, network.refiner.denoiser.output.linear:
        torch.nn.init.normal_(layer.weight, std=0.02)
    with tempfile.TemporaryDirectory() as scratch:
        export(network, recipe, Path(scratch) / "model.onnx", [], {})
        model = load_model(scratch, "radar")
        load_weights(network, model)
    recomputing(network.refiner)

    def plain(**inputs):
        with torch.inference_mode():
            outputs = network.infer(*map(torch.from_numpy, inputs.values()))
        return {name: output.numpy() for name, output in zip(model.outputs, outputs, strict=True)}

    rng, table = np.random.default_rng(0), {}
    for count in 30, 64:
        runs = {"PyTorch ms": plain, "Exported ms": model.run}
        states, times, poses = dict.fromkeys(runs, model.initial()), {name: [] for name in runs}, {}
        for _ in range(recipe.stack + options.frames):
            points = rng.normal([0, 0, -2, 0, 20], 0.4, (1, count, 5)).astype(np.float32)
            frame = {"points": points, "mask": np.ones((1, count), bool), "scene": np.zeros((1, 6), np.float32)}
            for name, run in runs.items():
                began = time.process_time()
                out = run(**frame, state=states[name])
                times[name].append(1000 * (time.process_time() - began))
                states[name], poses[name] = out["next_state"], out["keypoints"]
        figures = {name: np.median(each[recipe.stack :]) for name, each in times.items()}
        table[f"{count * recipe.stack}"] = figures | {
            "Times faster": figures["PyTorch ms"] / figures["Exported ms"],
            "Poses differ by mm": 1000 * np.abs(np.subtract(*poses.values())).max(),
        }
    return Report("Full-size mmdiff-mmfi", f"The median of {options.frames} frames, on one core.", {"Points": table})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    equal, fast = commands.add_parser("accuracy"), commands.add_parser("speed")
    equal.add_argument("data", type=Path, help="holds train.npz, val.npz and test.npz")
    equal.add_argument("runs", type=Path)
    equal.add_argument("--minutes", type=float, default=1.0, help="of training for each method")
    equal.add_argument("--score", default="test.npz", help="to compare settings, use val.npz")
    equal.set_defaults(measure=accuracy)
    fast.add_argument("--frames", type=int, default=20)
    fast.set_defaults(measure=speed)
    options = parser.parse_args()
    print(options.measure(options).markdown())


if __name__ == "__main__":
    main()
