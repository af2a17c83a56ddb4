"""What an IMU evaluation reports beside the accuracy of the causal poses."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from scipy.stats import spearmanr

from nocam.body import metrics
from nocam.body.motion import Motion
from nocam.evaluate.report import Row, Table
from nocam.evaluate.trial_scores import means, trial_errors
from nocam.formats.datasets.clip import Clip
from nocam.imu.estimator import PoseEstimator
from nocam.imu.faults import lose
from nocam.imu.look_ahead import file_estimator
from nocam.imu.models import ImuModel
from nocam.imu.recording import ImuFrames

_BLACKOUT, _RECOVERY, _SCORED_AFTER = (1.0, 3.0), 0.5, 0.25


class Details:
    """What looking ahead and the diffusion head add, whether the uncertainty is right, and how an outage is bridged."""

    def __init__(self, model: ImuModel) -> None:
        self._model = model
        self._ahead: dict[str, Table] = defaultdict(dict)
        self._heads: dict[str, Table] = defaultdict(dict)
        self._outages: dict[str, Table] = defaultdict(dict)
        self._radii: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, label: str, clip: Clip, frames: ImuFrames, estimate: Motion) -> None:
        truth = clip.motion
        if outage := _outage(self._model, frames, estimate, truth):
            self._outages[label][clip.name] = outage
        if estimate.uncertainty is None:  # the published models have neither it, nor an encoder, nor a backward pass
            return
        later = file_estimator(estimate.skeleton, self._model).track(frames)
        self._ahead[label][clip.name] = trial_errors(later, truth, clip.travels)
        plain = PoseEstimator(estimate.skeleton, self._model, diffusion=False).track(frames)
        errors = {"": metrics.pose_errors(estimate, truth), ", encoder": metrics.pose_errors(plain, truth)}
        self._heads[label][clip.name] = {
            f"{name}{whose}": row[name] for name in ("GA °", "JPE cm") for whose, row in errors.items()
        }
        for row_name, motion in (label, estimate), (f"{label}, looking ahead", later):
            pair = np.array([motion.uncertainty, metrics.joint_distances(motion, truth)])
            self._radii[row_name].append(pair[..., metrics.SCORED])

    def tables(self) -> dict[str, Table]:
        tables = {
            "Looking ahead": means(self._ahead),
            "Uncertainty": {name: _coverage(*np.hstack(pairs)) for name, pairs in self._radii.items()},
            "Diffusion head": means(self._heads),
            "All sensors lost for 2 s": means(self._outages),
        }
        return {name: table for name, table in tables.items() if table}


def _coverage(radius: np.ndarray, distance: np.ndarray) -> Row:
    moves, held = distance.std(0) > 1e-6, 100 * (distance <= radius).mean(0)
    within = [spearmanr(r, d).statistic for r, d in zip(radius.T[moves], distance.T[moves], strict=True)]
    return {
        "Within radius %": float(held.mean()),
        "Lowest joint %": float(held.min()),
        "Highest joint %": float(held.max()),
        "Rank correlation": float(spearmanr(radius.ravel(), distance.ravel()).statistic),
        "Rank correlation within a joint": float(np.mean(within)) if within else np.nan,
    }


def _outage(model: ImuModel, frames: ImuFrames, usual: Motion, truth: Motion) -> Row:
    """GA while every sensor is lost and half a second after they return, beside the same frames with no loss."""
    since = frames.time - frames.time[0]
    start, end = _BLACKOUT
    lost, after = (since >= start) & (since < end), since >= end + _RECOVERY
    names = "GA ° while lost", "GA ° 0.5 s after", "GA ° with no loss"
    if not after.any():
        return {}
    span = slice(int(np.searchsorted(since, end + _RECOVERY + _SCORED_AFTER)))
    estimate = PoseEstimator(usual.skeleton, model).track(lose(frames, lost[:, None]).cut(span))
    errors, usual_errors = (metrics.global_angles(m, truth.cut(span)) for m in (estimate, usual.cut(span)))
    figures = errors[lost[span]], errors[after[span]], usual_errors[after[span]]
    return {name: float(figure.mean()) for name, figure in zip(names, figures, strict=True)}
