"""Accuracy on the motions that are scarce in the corpus, on the people whom training leaves out.

    python benchmarks/scarce_motions.py [MODEL.onnx]

Needs $NOCAM_DATA/mocap.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import numpy as np

import nocam
from nocam.body import metrics
from nocam.body.motion import Motion
from nocam.evaluate.report import Report, Row
from nocam.evaluate.trial_scores import means
from nocam.formats.datasets.corpus import read_clips
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SIX_SITES

CLIPS = {
    "Sitting": ("cmu_113_15", "cmu_22_01", "cmu_22_02", "cmu_22_03", "cmu_22_17"),
    "Lying": ("cmu_113_08",),
    "Stairs": ("cmu_113_19", "cmu_113_20"),
    "Running": ("cmu_113_07",),
}
SETS = {"The six sensors": SIX_SITES, "All 13": "all"}


def errors(truth: Motion, sites: str | tuple[str, ...], model: str | None) -> Row:
    recording, row = simulate_imu(truth, sites).recording("simulated"), {}
    for name, causal in ("", False), (", causal", True):
        ours = nocam.track(recording, height=truth.skeleton.height, calibrated=True, model=model, causal=causal)
        pose, apart = metrics.pose_errors(ours, truth), (ours.positions - truth.positions)[:, 0, 1]
        row |= {f"GA °{name}": pose["GA °"], f"JPE cm{name}": pose["JPE cm"]}
        row[f"Height error cm{name}"] = 100 * float(np.abs(apart - apart[0]).mean())
    return row | {"Height's change cm": 100 * float(np.abs(truth.positions[:, 0, 1] - truth.positions[0, 0, 1]).mean())}


def main() -> None:
    files, model = Path(os.environ["NOCAM_DATA"], "mocap").glob("train_cmu_fbx_*.npz"), next(iter(sys.argv[1:]), None)
    motions = {clip.name: clip.motion for clip in read_clips(files, ["cmu_22", "cmu_113"])}
    tables = {
        label: means(
            {kind: {name: errors(motions[name], sites, model) for name in names} for kind, names in CLIPS.items()}
        )
        for label, sites in SETS.items()
    }
    print(Report("Scarce motions", "Perfect simulated sensors, on validation subjects.", tables).markdown())


if __name__ == "__main__":
    main()
