"""Scoring an IMU model, through the tracker that users run, and other systems' saved estimates beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.errors import NocamError
from nocam.evaluate import shared_joints
from nocam.evaluate.imu_details import Details
from nocam.evaluate.report import Report, Table
from nocam.evaluate.trial_scores import means, trial_errors, worsts
from nocam.evaluate.trials import Trials, recorded_sensors, recorded_sites, simulated_sensors
from nocam.formats.datasets.clip import Clip
from nocam.formats.datasets.predictions import read_predictions
from nocam.formats.motion.osim import read_osim
from nocam.imu.estimator import PoseEstimator
from nocam.imu.faults import faults_named
from nocam.imu.models import DenoisingSteps, ImuModel, on_opensim_skeleton
from nocam.imu.recording import ImuFrames
from nocam.imu.sites import SITES, SIX_SITES, site_names
from nocam.learn.trackers import load_fastest

if TYPE_CHECKING:
    from nocam.files import PathLike


def evaluate_imu(
    paths: Sequence[PathLike],
    site_sets: Sequence[str | Iterable[str]] = (SIX_SITES,),
    model: PathLike | None = None,
    faults: str = "clean",
    insoles: bool = False,
    subjects: Iterable[str] | None = None,
    joined_minutes: float | None = None,
    seed: int = 0,
    *,
    simulated: bool = False,
    body_model: PathLike | None = None,
    predictions: Mapping[str, PathLike] | None = None,
    denoising_steps: DenoisingSteps = None,
    rate: float | None = None,
    osim: PathLike | None = None,
) -> Report:
    """A row for each sensor set, and for each system in `predictions`. The set "random:N" is drawn anew for each clip.

    A clip's real sensors are used if it has any, unless `simulated`. With `joined_minutes`, the clips are joined in a
    random order into one recording of at least that length. With `osim`, our estimates are fitted to that model first.
    """
    loaded, flaws = load_fastest(model, denoising_steps, seed), faults_named(faults)
    skeleton = None if osim is None else read_osim(osim)
    shared = skeleton is not None or on_opensim_skeleton(loaded)
    sets = dict(_sensor_set(sites, seed) for sites in site_sets)
    others = {name: read_predictions(Path(path)) for name, path in (predictions or {}).items()}
    if clash := sets.keys() & others.keys():
        raise NocamError(f'"{min(clash)}" names both a sensor set and a system. Give the system another name.')
    trials, details = Trials(paths, subjects, body_model, rate, joined_minutes, seed), Details(loaded)
    scores: dict[str, Table] = {label: {} for label in (*sets, *others)}
    covered = dict.fromkeys(others, 0.0)
    for index, clip in enumerate(trials):
        real = clip.sensors is not None and not simulated
        if real and (insoles or faults != "clean"):
            raise NocamError(f"{clip.name} has real sensors, and --faults and --insoles need --simulated ones.")
        for label, draw in sets.items():
            worn = draw(recorded_sites(clip) if real else SITES)
            frames = (
                recorded_sensors(clip, worn) if real else simulated_sensors(clip, worn, flaws, insoles, seed + index)
            )
            estimate = track(loaded, clip, frames)
            fitted = estimate if skeleton is None else shared_joints.as_fitted(estimate, skeleton)
            scores[label][clip.name] = trial_errors(fitted, clip.motion, clip.travels, shared)
            if not shared:
                details.add(label, clip, frames, estimate)
        for name, predict in others.items():
            if pair := predict(clip):
                theirs, part = pair
                row = trial_errors(theirs.motion, part.motion, theirs.travels and part.travels, shared)
                scores[name][clip.name] = row | {"Sink cm": np.nan}  # their floor is unknown
                covered[name] += part.seconds
    if empty := [name for name in others if not scores[name]]:
        raise NocamError(f"No prediction of {empty[0]} belongs to any trial. See docs/evaluation.md for their names.")

    sensors = f"Simulated sensors ({faults}{', with insoles' if insoles else ''})"
    if trials.recorded and not simulated:
        mixed = f"Real sensors in {trials.recorded} clips, and in the rest {sensors.lower()}"
        sensors = "Real sensors" if trials.recorded == trials.count else mixed
    about = [trials.about(f"{sensors}, causal, each clip from a cold start."), f"Model: {loaded.path.name}."]
    about += [f"Its poses are fitted to {Path(osim).name}."] if osim else []
    about += [shared_joints.ABOUT] * shared
    about += [f"{name} covers {len(scores[name])} of the clips, {covered[name] / 60:.1f} minutes." for name in others]
    about.append("In brackets: the worst clip.")
    tables = {"Accuracy": means(scores), **details.tables()}
    return Report("IMU evaluation", " ".join(about), tables, {"Accuracy": worsts(scores)}, scores)


def track(model: ImuModel, clip: Clip, frames: ImuFrames) -> Motion:
    """Of the truth, the tracker is told only the height."""
    return PoseEstimator(Skeleton.from_height(clip.motion.skeleton.height), model).track(frames)


def _sensor_set(sites: str | Iterable[str], seed: int) -> tuple[str, Callable[[Sequence[str]], Sequence[str]]]:
    """Its label, and what gives its sites from those that a clip has."""
    if isinstance(sites, str) and sites.startswith("random:"):
        count = sites.removeprefix("random:")
        if not count.isdecimal() or not 1 <= int(count) <= len(SITES):
            raise NocamError(f'The sensor set is "{sites}". Expected random:1 to random:{len(SITES)}.')
        rng = np.random.default_rng(seed)

        def draw(available: Sequence[str]) -> Sequence[str]:
            if len(available) < int(count):
                raise NocamError(f"{sites} needs more than the {len(available)} real sensors. Give --simulated.")
            return rng.permutation(available)[: int(count)].tolist()

        return sites, draw
    names = site_names(sites)
    return ("all", lambda available: available) if len(names) == len(SITES) else (",".join(names), lambda _: names)
