"""Scoring an IMU model on motion capture, through simulated sensors and the tracker that users run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import spearmanr

from nocam.body import metrics
from nocam.body.editing import chain
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton, joints
from nocam.errors import NocamError
from nocam.evaluate.report import Report, Table
from nocam.formats.corpus import read_clips
from nocam.imu.estimator import PoseEstimator
from nocam.imu.faults import faults_named, lose
from nocam.imu.models import ImuModel, load_imu_model
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SITES, SIX_SITES, site_names

if TYPE_CHECKING:
    from nocam.files import PathLike

SHORTEST_CLIP = 2.0
_BLACKOUT, _RECOVERY, _SCORED_AFTER = (1.0, 3.0), 0.5, 0.25


def evaluate_imu(
    paths: Sequence[PathLike],
    site_sets: Sequence[str | Iterable[str]] = (SIX_SITES,),
    model: PathLike | None = None,
    faults: str = "clean",
    insoles: bool = False,
    subjects: Iterable[str] | None = None,
    joined_minutes: float | None = None,
    seed: int = 0,
) -> Report:
    """A row for each sensor set. The set "random:N" draws N sites anew for each clip.

    With `joined_minutes`, the clips are joined in a random order into one recording of at least that length.
    """
    loaded, flaws = load_imu_model(model), faults_named(faults)
    clips = [clip.motion for clip in read_clips(paths, subjects)]
    truths = [motion for motion in clips if len(motion) > 1 and len(motion) / motion.fps >= SHORTEST_CLIP]
    names = ", ".join(Path(path).name for path in paths)
    if not truths:
        raise NocamError(f"{names}: no clip of {SHORTEST_CLIP:g} s or more. Check the files and --subjects.")
    if joined_minutes:
        truths = [joined(truths, 60 * joined_minutes, seed)]

    tables: dict[str, Table] = {}
    for sites in site_sets:
        label, worn = _sensor_sets(sites, len(truths), seed)
        sensed = [simulate_imu(t, worn[i], flaws, insoles, seed + i) for i, t in enumerate(truths)]
        for name, row in _score(loaded, truths, sensed).items():
            tables.setdefault(name, {})[label] = row
    minutes = sum(len(truth) / truth.fps for truth in truths) / 60
    about = (
        f"{names}: {len(truths)} clips, {minutes:.1f} minutes. Simulated sensors ({faults}"
        f"{', with insoles' if insoles else ''}), each clip from a cold start. Model: {loaded.path.name}."
    )
    return Report("IMU evaluation", about, tables)


def joined(motions: Sequence[Motion], seconds: float, seed: int) -> Motion:
    """A long recording made of clips."""
    rng, chosen = np.random.default_rng(seed), []
    while seconds > 0:
        chosen.append(motions[rng.integers(len(motions))])
        seconds -= len(chosen[-1]) / chosen[-1].fps
    return chain(chosen)


def _sensor_sets(sites: str | Iterable[str], clips: int, seed: int) -> tuple[str, list[Sequence[str]]]:
    if isinstance(sites, str) and sites.startswith("random:"):
        count = sites.removeprefix("random:")
        if not count.isdecimal() or not 1 <= int(count) <= len(SITES):
            raise NocamError(f'The sensor set is "{sites}". Expected random:1 to random:{len(SITES)}.')
        rng = np.random.default_rng(seed)
        return sites, [rng.permutation(SITES)[: int(count)].tolist() for _ in range(clips)]
    names = site_names(sites)
    return "all" if len(names) == len(SITES) else ",".join(names), [names] * clips


def _mean(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """Over the clips in which each figure could be measured."""
    columns = {name: [row[name] for row in rows if np.isfinite(row[name])] for name in rows[0]}
    return {name: float(np.mean(values)) if values else np.nan for name, values in columns.items()}


def _score(model: ImuModel, truths: Sequence[Motion], sensed: Sequence[ImuFrames]) -> dict[str, dict[str, float]]:
    accuracy, head, outages, radii, distances = [], [], [], [], []
    for truth, frames in zip(truths, sensed, strict=True):
        skeleton = Skeleton.from_height(truth.skeleton.height)
        estimate = PoseEstimator(skeleton, model).track(frames)
        knees = (
            metrics.knee_angles(*(m.positions[:, joints(j)] for j in ("hip", "knee", "ankle")))
            for m in (estimate, truth)
        )
        accuracy.append(metrics.motion_errors(estimate, truth) | metrics.knee_errors(*knees))
        plain = metrics.pose_errors(PoseEstimator(skeleton, model, diffusion=False).track(frames), truth)
        head.append(
            {
                f"{name}{whose}": row[name]
                for name in ("GA °", "JPE cm")
                for whose, row in (("", accuracy[-1]), (", encoder", plain))
            }
        )
        assert estimate.uncertainty is not None
        radii.append(estimate.uncertainty[:, metrics.SCORED])
        distances.append(metrics.joint_distances(estimate, truth)[:, metrics.SCORED])
        outages.append(_outage(model, frames, estimate, truth))
    radius, distance = np.concatenate(radii), np.concatenate(distances)
    moves = distance.std(0) > 1e-6
    spread = {
        "Within radius %": 100 * float((distance <= radius).mean()),
        "Rank correlation": float(spearmanr(radius.ravel(), distance.ravel()).statistic),
        "Rank correlation within a joint": float(
            np.mean([spearmanr(r, d).statistic for r, d in zip(radius.T[moves], distance.T[moves], strict=True)])
        ),
    }
    return {
        "Accuracy": _mean(accuracy),
        "Diffusion head": _mean(head) | spread,
        "All sensors lost for 2 s": _mean(outages),
    }


def _outage(model: ImuModel, frames: ImuFrames, usual: Motion, truth: Motion) -> dict[str, float]:
    """GA while every sensor is lost and half a second after they return, beside the same frames with no loss."""
    since = frames.time - frames.time[0]
    start, end = _BLACKOUT
    lost, after = (since >= start) & (since < end), since >= end + _RECOVERY
    names = "GA ° while lost", "GA ° 0.5 s after", "GA ° with no loss"
    if not after.any():
        return dict.fromkeys(names, np.nan)
    span = slice(int(np.searchsorted(since, end + _RECOVERY + _SCORED_AFTER)))
    estimate = PoseEstimator(usual.skeleton, model).track(lose(frames, lost[:, None]).cut(span))
    errors, usual_errors = (metrics.global_angles(m, truth.cut(span)) for m in (estimate, usual.cut(span)))
    figures = errors[lost[span]], errors[after[span]], usual_errors[after[span]]
    return {name: float(figure.mean()) for name, figure in zip(names, figures, strict=True)}
