"""The radar tracker against labelled recordings."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import keypoint_metrics as metrics
from nocam.body.keypoint_fit import NEAREST_KEYPOINT
from nocam.body.keypoint_shape import ANKLES
from nocam.body.keypoints import KEYPOINT_NAMES
from nocam.body.skeleton import joints
from nocam.errors import NocamError, unknown
from nocam.evaluate.report import Report
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.radar.labelled import Labelled
from nocam.radar.offline import track_radar
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from nocam.files import PathLike

HEADLINE = "Pelvis-aligned mm"
_A_JOINT_EACH = np.unique(NEAREST_KEYPOINT, return_index=True)[1]
_JERKS = "jerk", "true jerk"


@dataclass(frozen=True, eq=False)
class Score:
    """One recording's figures by name, each with a row for each frame."""

    subject: int
    by_keypoint: dict[str, np.ndarray]
    whole: dict[str, np.ndarray]


def score(labelled: Labelled, model: Model | PathLike | None = None, height: float | None = None) -> Score:
    """Tracked from a cold start. Frames in which the person was missed count too, with the pose that stayed."""
    time, truth = labelled.recording.time, labelled.keypoints
    motion = track_radar(labelled.recording, height, model=model)
    assert motion.keypoints is not None and motion.uncertainty is not None and motion.present is not None
    frames = labelled.frames_in(motion.time)
    estimate = motion.keypoints[frames]
    offsets = estimate - truth
    if labelled.toes is not None:  # the network has no toes, so they are the fitted skeleton's
        feet = motion.positions[:, joints("foot")] - motion.positions[:, joints("ankle")]
        offsets = np.concatenate([offsets, estimate[:, ANKLES] + feet[frames] - labelled.toes], axis=1)
    placed = 1 if labelled.recording.mounting else np.nan
    aligned = metrics.pelvis_aligned(estimate, truth)
    covered = (aligned <= motion.uncertainty[frames][:, _A_JOINT_EACH]).astype(float)
    covered[:, 0] = np.nan
    by_keypoint = {
        HEADLINE: 1000 * aligned,
        "Absolute mm": 1000 * metrics.absolute(estimate, truth) * placed,
        "Procrustes mm": 1000 * metrics.procrustes(estimate, truth),
        "Within 90% radius %": 100 * covered,
    }
    whole = {
        "MAE cm": 100 * np.abs(offsets).mean((1, 2)) * placed,
        "Limb spread mm": np.full(len(time), 1000 * metrics.limb_spread(estimate)),
        "Labels' spread mm": np.full(len(time), 1000 * metrics.limb_spread(truth)),
        "Found %": 100.0 * motion.present[frames],
        **{name: metrics.jerk(keypoints, time) for name, keypoints in zip(_JERKS, (estimate, truth), strict=True)},
    }
    return Score(labelled.subject, by_keypoint, whole)


def _mean(arrays: Sequence[np.ndarray]) -> float:
    values = np.concatenate([array.ravel() for array in arrays])
    values = values[~np.isnan(values)]
    return float(values.mean()) if len(values) else float("nan")


def summary(scores: Sequence[Score]) -> dict[str, float]:
    """Means over all frames."""
    figures = [one.by_keypoint | one.whole for one in scores]
    row = {name: _mean([one[name] for one in figures]) for name in figures[0]}
    ours, theirs = (row.pop(name) for name in _JERKS)
    frames = sum(len(one[HEADLINE]) for one in figures)
    return {**row, "Jitter": ours / theirs if theirs > 0 else float("nan"), "Frames": frames}


def report(scores: Sequence[Score], about: str) -> Report:
    people = {
        "unknown" if subject < 0 else f"subject {subject}": summary([one for one in scores if one.subject == subject])
        for subject in sorted({one.subject for one in scores})
    }
    keypoints = {
        keypoint: {name: _mean([one.by_keypoint[name][:, index] for one in scores]) for name in scores[0].by_keypoint}
        for index, keypoint in enumerate(KEYPOINT_NAMES)
    }
    return Report("Radar", about, {"Person": {"all": summary(scores), **people}, "Keypoint": keypoints})


def evaluate_radar(
    paths: Sequence[PathLike], model: Model | PathLike | None = None, subjects: Collection[int | str] | None = None
) -> Report:
    """Errors by person and by keypoint on labelled data sets. The person's height is not given."""
    model = load_model(model, "radar")
    recordings = [labelled for path in paths for labelled in read_radar_dataset(path)]
    if not recordings:
        raise NocamError("There is nothing to evaluate. Give a labelled radar data set (.npz).")
    if subjects:
        known, wanted = sorted({str(one.subject) for one in recordings}), {str(subject) for subject in subjects}
        if wrong := wanted.difference(known):
            raise unknown("subject", min(wrong), known)
        recordings = [one for one in recordings if str(one.subject) in wanted]
    left_out = model.description["recipe"]["settings"].get("leave_out", -1)
    unseen = f"was trained without subject {left_out}" if left_out >= 0 else "has seen whoever is in its training data"
    about = (
        f"{', '.join(Path(path).name for path in paths)}: {len(recordings)} recordings, each tracked from a cold start "
        f"with no height given. The model, {model.path.name}, {unseen}. Figures in mm are MPJPE over 17 keypoints. "
        "MAE is per coordinate, on absolute positions, with the toes where the labels have them, as in MARS."
    )
    return report([score(labelled, model) for labelled in recordings], about)
