"""Three ways to OpenSim's joint angles: DiffusionPoser on that skeleton, its ablation, and the shipped model, fitted.

    python benchmarks/published_opensim.py FOLDER

It reads mocap/train_*.npz and opensim/ in $NOCAM_DATA, and takes 7 minutes of one core. Models that FOLDER holds are
used again. No test file is read, since the result chooses the default.
"""

from __future__ import annotations

import argparse
import lzma
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from equal_training import train_for
from published_imu import SCALED_DOWN, label

from nocam.evaluate.imu import track
from nocam.evaluate.report import Report
from nocam.evaluate.shared_joints import ABOUT, as_fitted
from nocam.evaluate.trial_scores import means, trial_errors
from nocam.evaluate.trials import SHORTEST_CLIP
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.corpus import read_clips
from nocam.formats.motion.osim import read_osim
from nocam.imu.models import load_imu_model
from nocam.imu.simulate import simulate_imu
from nocam.learn.corpus import VALIDATION_SUBJECTS
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.diffusionposer.recipe import ConditionalOpenSimRecipe, OpenSimRecipe

PRIOR, ABLATION = (r.changed({**SCALED_DOWN, "augment": False}) for r in (OpenSimRecipe(), ConditionalOpenSimRecipe()))
SENSOR_SETS = {
    "six sensors": "pelvis,torso,left_foot,right_foot,left_wrist,right_wrist",
    "pelvis and feet": "pelvis,left_foot,right_foot",
}
FIGURES = "LA °", "JPE cm", "Knee RMS °", "RE2 m"
DENOISING_STEPS, SECONDS = 5, 5


class Thinned(CorpusFiles):
    """Every third clip: fitting them all would take as long as the training, which has no time to use them up."""

    def read(self) -> tuple[set[str], Iterator[Clip]]:
        subjects, clips = super().read()
        return subjects, islice(clips, 0, None, 3)


def spread(clips: Iterable[Clip], most: int) -> list[Clip]:
    """The start of some of the clips: the prior is slow."""
    clips = [clip for clip in clips if len(clip.motion) > SHORTEST_CLIP * clip.motion.fps]
    return [clip.cut(slice(round(SECONDS * clip.motion.fps))) for clip in clips[:: -(-len(clips) // most)]]


def measured(motions: Path) -> list[Clip]:
    """People whom no model has seen, on their own scaled models."""
    with tempfile.TemporaryDirectory() as folder:
        for person in "lab_subject4", "opencap_squats", "squat", "treadmill_s01":
            Path(folder, person).mkdir()
            for packed in (motions / person).glob("*.xz"):
                Path(folder, person, packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
        return [clip for person in sorted(Path(folder).iterdir()) for clip in spread(read_clips([person]), 3)]


def compare(data: Path, folder: Path, minutes: float) -> Report:
    paths, osim = sorted(data.glob("mocap/train_*.npz")), data / "opensim/models/LaiUhlrich2022.osim"
    corpora, generic = cache(lambda: PRIOR.corpora(Thinned(paths, osim=osim))), read_osim(osim)
    costs = {
        recipe.name: train_for(recipe, lambda r=recipe: r.windows(*corpora()), folder / recipe.name, minutes)
        for recipe in (PRIOR, ABLATION)
    }
    models = {
        label(PRIOR, DENOISING_STEPS): load_imu_model(folder / PRIOR.name, DENOISING_STEPS),
        ABLATION.name: load_imu_model(folder / ABLATION.name),
        "shipped": load_imu_model(None),
    }
    sources = {
        "Validation subjects": spread(read_clips(paths, VALIDATION_SUBJECTS), 12),
        "Measured in OpenSim": measured(data / "opensim/motions"),
    }
    tables, about = {"Training": costs}, [ABOUT, "Perfect simulated sensors, cold starts."]
    for source, clips in sources.items():
        about.append(f"{source}: {len(clips)} clips, {sum(len(c.motion) / c.motion.fps for c in clips):.0f} s.")
        for worn, sites in SENSOR_SETS.items():
            scores = {name: {} for name in models}
            for name, model in models.items():
                for clip in clips:
                    estimate = as_fitted(track(model, clip, simulate_imu(clip.motion, sites)), clip.osim or generic)
                    errors = trial_errors(estimate, clip.motion, shared=True)
                    scores[name][clip.name] = {figure: errors[figure] for figure in FIGURES}
            tables[f"{source}, {worn}"] = means(scores)
    return Report("On OpenSim's skeleton", " ".join(about), tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=1.5, help="of training for each transformer")
    options, data = parser.parse_args(), Path(os.environ.get("NOCAM_DATA", ""))
    if not (data / "opensim").is_dir():
        sys.exit("Set NOCAM_DATA to the folder that holds mocap and opensim.")
    print(compare(data, options.folder, options.minutes).markdown())


if __name__ == "__main__":
    main()
