"""The `imu` model beside DiffusionPoser and its conditional transformer, on one core. Times are processor time.

    python benchmarks/published_imu.py                  speed at full size: a minute
    python benchmarks/published_imu.py --train FOLDER   accuracy after equal training: 9 minutes

Training reads mocap/train_*.npz in $NOCAM_DATA, and scoring mocap/test.npz. Models that FOLDER holds are used again.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")

import numpy as np
from equal_training import train_for

import nocam
from nocam.body.editing import chain
from nocam.body.metrics import motion_errors
from nocam.body.synthetic import stroll
from nocam.evaluate.report import Report
from nocam.formats.datasets.corpus import read_clips
from nocam.imu.estimator import PoseEstimator
from nocam.imu.models import load_imu_model
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SITES, SIX_SITES
from nocam.learn.diffusionposer.recipe import ConditionalRecipe, DiffusionPoserRecipe, SmallRecipe
from nocam.learn.export import export
from nocam.learn.imu.recipe import ImuRecipe
from nocam.learn.recipe import Recipe

# Table 8's optimiser is meant for 200,000 steps. These runs have a few thousand, and take that of `imu`.
SCALED_DOWN = {
    "width": 192, "layers": 3, "heads": 4, "feedforward": 384, "batch_size": 24, "optimiser": "muon",
    "learning_rate": 3e-3, "augment": True,
}  # fmt: skip
RIVALS = DiffusionPoserRecipe().changed(SCALED_DOWN), ConditionalRecipe().changed(SCALED_DOWN), ImuRecipe()
SENSOR_SETS = {
    "Six sensors": (SIX_SITES, (30, 5)),
    "Pelvis and shanks": (("pelvis", "left_shank", "right_shank"), (5,)),
}
"""With the prior's counts of denoising steps."""
FIGURES = "GA °", "LA °", "JPE cm", "Jitter", "RE2 m"


def frame_time(model: Path | None, steps: int | None, count: int) -> float:
    """Mean seconds of `ImuTracker.step`, with six sensors at 20 Hz: the network runs in every call."""
    frames = simulate_imu(stroll(), SIX_SITES, rate=20)
    tracker = nocam.ImuTracker(calibrated=True, model=model, denoising_steps=steps)
    samples = [
        {SITES[site]: (frames.wxyz[row, site], frames.acceleration[row, site]) for site in np.flatnonzero(measured)}
        for row, measured in enumerate(frames.measured)
    ]
    tracker.step(0, samples[0])
    began = time.process_time()
    for tick in range(1, count + 1):
        tracker.step(tick / 20, samples[tick % len(samples)])
    return (time.process_time() - began) / count


def shipped_times() -> dict[str, float]:
    """Seconds a 20 Hz frame. For the transformers the three would be alike, as the network is nearly all the work."""
    frames, model = simulate_imu(chain([stroll()] * 10), SIX_SITES, rate=20), load_imu_model(None)
    recording, state, height = frames.recording("walk"), model.initial(), np.array([1.75], np.float32)
    ticks = [frames.cut(slice(row, row + 1)) for row in range(len(frames.time))]
    began = time.process_time()
    for tick in ticks:
        sensors = {"wxyz": tick.wxyz, "acceleration": tick.acceleration, "insoles": tick.insoles}
        state = model.run(**sensors, height=height, state=state)["next_state"]
    between = time.process_time()
    nocam.track(recording, calibrated=True)
    ended = time.process_time()
    return {
        "imu": frame_time(None, None, len(ticks)),
        "imu, the network alone": (between - began) / len(ticks),
        "imu, a whole recording, looking ahead": (ended - between) / len(ticks),
    }


def speed() -> Report:
    runs = {
        DiffusionPoserRecipe(): ((30, 8), (5, 16)),
        SmallRecipe(): ((30, 16), (5, 60)),
        ConditionalRecipe(): ((None, 40),),
    }
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for recipe, settings in runs.items():
            model = Path(folder, f"{recipe.name}.onnx")
            export(recipe.network(), recipe, model, [], {})
            times |= {label(recipe, steps): frame_time(model, steps, count) for steps, count in settings}
    times |= shipped_times()
    published = times["diffusionposer, 30 steps"]
    table = {name: {"ms a frame": 1e3 * taken, "Times faster": published / taken} for name, taken in times.items()}
    about = "Six sensors at 20 Hz, through `ImuTracker.step` unless stated. Only `imu` has trained weights."
    return Report("Speed", about, {"Model": table})


def label(recipe: Recipe, steps: int | None) -> str:
    return f"{recipe.name}, {steps} steps" if steps else recipe.name


def scores(model: Path, steps: int | None, truths: list[nocam.Motion], sites: tuple[str, ...]) -> dict[str, float]:
    loaded, rows = load_imu_model(model, steps), []
    for truth in truths:
        estimator = PoseEstimator(nocam.Skeleton.from_height(truth.skeleton.height), loaded)
        rows.append(motion_errors(estimator.track(simulate_imu(truth, sites)), truth))
    means = {name: float(np.nanmean([row[name] for row in rows])) for name in FIGURES}
    return {**means, "Worst GA °": max(row["GA °"] for row in rows)}


def scored_clips(mocap: Path) -> list[nocam.Motion]:
    """With 30 denoising steps, the whole file would take longer to score than the prior took to train."""
    motions = [clip.motion for clip in read_clips([mocap / "test.npz"]) if len(clip.motion) >= 2 * clip.motion.fps]
    return [motion.cut(slice(round(6 * motion.fps))) for motion in motions[::5]]


def equal_time(mocap: Path, folder: Path, minutes: float) -> Report:
    paths = sorted(mocap.glob("train_*.npz"))
    costs = {r.name: train_for(r, partial(r.data, paths), folder / r.name, minutes) for r in RIVALS}
    tables, truths = {"Training": costs}, scored_clips(mocap)
    for name, (sites, counts) in SENSOR_SETS.items():
        tables[name] = {
            label(recipe, steps): scores(folder / recipe.name, steps, truths, sites)
            for recipe in RIVALS
            for steps in (counts if isinstance(recipe, DiffusionPoserRecipe) else (None,))
        }
    about = (
        f"test.npz: up to 6 s of every fifth clip, {len(truths)} clips, {sum(len(m) / m.fps for m in truths):.0f} s. "
        "Unseen people, perfect simulated sensors, cold starts."
    )
    return Report("Equal training time", about, tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--train", type=Path, metavar="FOLDER")
    parser.add_argument("--minutes", type=float, default=2.0, help="of training for each model")
    options = parser.parse_args()
    folder, mocap = options.train, Path(os.environ.get("NOCAM_DATA", ""), "mocap")
    if folder and not (mocap / "test.npz").exists():
        sys.exit("Set NOCAM_DATA to the folder that holds mocap/train_*.npz and mocap/test.npz.")
    print((equal_time(mocap, folder, options.minutes) if folder else speed()).markdown())


if __name__ == "__main__":
    main()
