"""What self-calibration costs in accuracy, on simulated sensors that are strapped on anyhow and drift.

    python benchmarks/calibration.py MOTIONS... [--subjects A,B] [--minutes M] [--wearers N]

Each wearer stands for a second, then performs one subject's clips, joined. Every sensor gets a random mounting, a
heading anywhere in ±180°, and 5° a minute of drift in either direction. All rows but the live ones look ahead, so live
rows lose by that as well as by their calibration.
"""

from __future__ import annotations

import argparse
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

import nocam
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.editing import chain, standing
from nocam.body.motion import Motion
from nocam.evaluate.trials import Trials, joined
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SITES, SIX_SITES

DRIFT, LOOSE_JOINTS, MOVING_FROM = np.radians(5 / 60), np.radians(3), 2.0


def wearers(paths: list[Path], subjects: list[str] | None, count: int, seconds: float) -> Iterator[Motion]:
    by_subject = defaultdict(list)
    for clip in Trials(paths, subjects):
        by_subject[clip.subject].append(clip.motion)
    people = list(by_subject.values())
    return (joined(people[seed % len(people)], seconds, seed) for seed in range(count))


def with_stance(motion: Motion, loose: bool, seed: int) -> Motion:
    """A loose stance has every joint a few degrees off about each axis."""
    stance = standing(motion.skeleton, 1, motion.fps)
    slack = rot.from_rotvec(np.random.default_rng(seed).normal(0, LOOSE_JOINTS * loose, (24, 3)).astype(np.float32))
    rotations = rot.multiply(stance.rotations, slack)
    return chain([Motion.from_rotations(motion.skeleton, stance.time, rotations, stance.positions[:, 0]), motion])


def strapped_on(frames: ImuFrames, seed: int) -> ImuFrames:
    rng, reported = np.random.default_rng(seed), as_reported(frames, seed)
    headings = rng.uniform(-np.pi, np.pi, len(SITES)) + rng.choice([-DRIFT, DRIFT], len(SITES)) * frames.time[:, None]
    return replace(reported, wxyz=rot.multiply(rot.about(rot.Z, headings.astype(np.float32)), reported.wxyz))


def live(frames: ImuFrames, like: Motion) -> Motion:
    tracker, poses = nocam.ImuTracker(like.skeleton.height), []
    for time, wxyz, acceleration, measured in zip(
        frames.time, frames.wxyz, frames.acceleration, frames.measured, strict=True
    ):
        poses.append(tracker.step(time, {SITES[i]: (wxyz[i], acceleration[i]) for i in np.flatnonzero(measured)}))
    rotations, root = np.array([pose.rotations for pose in poses]), np.array([pose.positions[0] for pose in poses])
    return Motion.from_rotations(tracker.skeleton, frames.time, rotations, root)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("motions", type=Path, nargs="+")
    parser.add_argument("--subjects", type=lambda names: names.split(","))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--wearers", type=int, default=4)
    options = parser.parse_args()
    warnings.simplefilter("ignore", nocam.NocamWarning)
    end, rows = MOVING_FROM + 60 * options.minutes, defaultdict(list)
    for seed, motion in enumerate(wearers(options.motions, options.subjects, options.wearers, end)):
        for stance in ("exact", "loose"):
            truth = with_stance(motion, stance == "loose", seed)
            truth = truth.cut(slice(truth.time.searchsorted(end)))
            frames, height = simulate_imu(truth, SIX_SITES), truth.skeleton.height
            raw = strapped_on(frames, seed)
            estimates = {
                f"File, {stance} stance": nocam.track(raw.recording("simulated"), height=height),
                f"Live, {stance} stance": live(raw, truth),
            }
            if stance == "exact":
                estimates = {
                    "Calibrated": nocam.track(frames.recording("simulated"), height=height, calibrated=True)
                } | estimates
            moved = truth.time - MOVING_FROM
            for name, estimate in estimates.items():
                errors = metrics.global_angles(estimate, truth)
                rows[name].append([errors[(moved > 10) & (moved < 30)].mean(), errors[truth.time > end - 30].mean()])
    print(f"| Six-sensor GA °, mean (worst wearer) | 10 to 30 s | The last 30 s of {options.minutes:g} min |")
    print("|---|--:|--:|")
    for name, found in rows.items():
        print(f"| {name} | " + " | ".join(f"{one.mean():.1f} ({one.max():.1f})" for one in np.transpose(found)) + " |")


if __name__ == "__main__":
    main()
