"""IMUs and a radar together, against each alone. Everything is simulated. About a minute on one core.

python benchmarks/fusion.py mocap/test.npz [--minutes 10] [--radar-model FILE]
"""

from __future__ import annotations

import argparse
import cmath
import os
import time
from dataclasses import replace

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.keypoints import keypoints
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.evaluate.report import Report
from nocam.evaluate.trials import Trials, joined
from nocam.fusion.movement import on_floor, turned
from nocam.fusion.offline import fuse
from nocam.fusion.sync import find_match
from nocam.imu.estimator import PoseEstimator
from nocam.imu.faults import TYPICAL, lose
from nocam.imu.models import load_imu_model
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SITES, SIX_SITES
from nocam.radar.devices import Device
from nocam.radar.recording import Mounting
from nocam.radar.simulate import simulate_radar
from nocam.radar.tracker import track_everyone

SETS = {
    "pelvis": ["pelvis"],
    "head": ["head"],
    "left wrist": ["left_wrist"],
    "wrists": ["left_wrist", "right_wrist"],
    "shanks": ["left_shank", "right_shank"],
    "head, wrists": ["head", "left_wrist", "right_wrist"],
    "pelvis, shanks": ["pelvis", "left_shank", "right_shank"],
    "six": SIX_SITES,
}
# No board in training has these steps and so many false points; no sensor there drifts for minutes, or slips.
DEVICE = Device(
    range_step=0.047, doppler_step=0.16, sine_step=1 / 50, most_points=96, gain=400, range_blur=1.2, azimuth_beam=0.8,
    azimuth_noise=0.03, elevation_bias=0.03, false_alarms=1.0,
)  # fmt: skip
MOUNTING, RATE = Mounting(1.5, np.radians(9)), 12
SLIP, OFFSET, SKEW = np.radians(8), 1234.56, 100e-6
CENTRE, RADIUS = complex(-3.0, 0), 1.3
TIGHTEST, MOST_SIDEWAYS = 0.6, 3.5


def in_the_room(motion: Motion) -> Motion:
    """The motion with its path bent back toward a spot 3 m from the radar, no more sharply than people turn."""
    steps = np.diff(on_floor(motion.positions[:, 0]), prepend=on_floor(motion.positions[0, 0]))
    place, heading, course, spin, rows = CENTRE, 2.0, 0j, 0.0, []
    for step in steps.tolist():
        step *= cmath.exp(1j * heading)
        course += (step * motion.fps - course) * 4 / motion.fps
        place, speed = place + step, abs(course) + 1e-9
        urge = min(max(abs(place + 0.6 * course - CENTRE) / RADIUS - 0.6, 0) * 2, 1)
        astray = min(max(2 * cmath.phase((CENTRE - place) * course.conjugate()), -1), 1)
        spin += (urge * astray * min(speed / TIGHTEST, MOST_SIDEWAYS / speed) - spin) * 6 / motion.fps
        heading += spin / motion.fps
        rows.append((heading, place.imag, place.real))
    headings, x, z = np.array(rows).T
    rotations = motion.rotations.copy()
    rotations[:, 0] = rot.multiply(rot.about(rot.Y, headings), rotations[:, 0])
    root = np.column_stack([x, motion.positions[:, 0, 1], z]).astype(np.float32)
    return Motion.from_rotations(motion.skeleton, motion.time, rotations, root)


def worn(truth: Motion, seed: int) -> ImuFrames:
    """All 13, in a world that is turned against the radar's. Each strap slips once."""
    frames, rng = simulate_imu(truth, "all", TYPICAL, seed=seed), np.random.default_rng(seed)
    slipped = truth.time[:, None] > rng.uniform(0, truth.time[-1], len(SITES))
    slip = rot.from_rotvec(SLIP * rot.normalise(rng.standard_normal((len(SITES), 3))) * slipped[..., None])
    turn = rot.about(rot.Y, -rot.heading(truth.rotations[0, 0]))
    wxyz = rot.multiply(turn, rot.multiply(frames.wxyz, slip.astype(np.float32)))
    return replace(frames, wxyz=wxyz, acceleration=rot.rotate(turn, frames.acceleration))


def track_imus(truth: Motion, frames: ImuFrames, sites: list[str]) -> Motion:
    estimator = PoseEstimator(Skeleton.from_height(truth.skeleton.height), load_imu_model(None))
    return estimator.track(lose(frames, ~np.isin(SITES, sites)))


def seen(truth: Motion, seed: int, model: str | None) -> list[Motion]:
    return track_everyone(simulate_radar(truth, RATE, MOUNTING, None, seed, DEVICE), truth.skeleton.height, model=model)


def on_own_clock(people: list[Motion]) -> list[Motion]:
    return [replace(one, time=one.time * (1 + SKEW) + OFFSET) for one in people]


def limbs(motion: Motion, truth: Motion) -> np.ndarray:
    """The 17 keypoints about the pelvis, on the true skeleton."""
    return keypoints(truth.skeleton.positions(motion.world_rotations))


def joint_mm(motion: Motion, truth: Motion, true_heading: bool = False) -> np.ndarray:
    """For each frame. `true_heading` turns each minute as fits it best, so that drift does not count against IMUs."""
    ours, theirs = limbs(motion, truth), limbs(truth, truth)
    if true_heading:
        minute = (truth.time // 60).astype(int)
        products = (on_floor(theirs) * on_floor(ours).conj()).sum(1)
        headings = np.arctan2(np.bincount(minute, products.imag), np.bincount(minute, products.real))
        ours = turned(ours, np.exp(1j * headings)[minute, None])
    return 1000 * np.linalg.norm(ours - theirs, axis=-1).mean(1)


def place_cm(motion: Motion, truth: Motion) -> np.ndarray:
    return 100 * np.abs(on_floor(motion.positions[:, 0] - truth.positions[:, 0]))


def path_cm(motion: Motion, truth: Motion, heading: float = 0.0) -> float:
    return 100 * metrics.root_error(
        replace(motion, positions=turned(motion.positions, np.exp(1j * heading))), truth, 10
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--subjects", type=lambda names: names.split(","))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--radar-model")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    clips = [clip.motion for clip in Trials(given.data, given.subjects)]
    truth = in_the_room(joined(clips, 60 * given.minutes, given.seed)).cut(slice(round(3600 * given.minutes) + 1))
    frames, people = worn(truth, given.seed), seen(truth, given.seed, given.radar_model)
    radar = people[0]
    sampled, heading = resample(truth, RATE).cut(slice(len(radar))), float(rot.heading(truth.rotations[0, 0]))
    radar_mm, fifth = joint_mm(radar, sampled)[radar.present].mean(), len(truth) // 5

    joints, places, others, seconds = {}, {}, {}, []
    for name, sites in SETS.items():
        imu = track_imus(truth, frames, sites)
        began = time.process_time()
        fused = fuse(imu, on_own_clock(people)).cut(slice(len(truth)))
        seconds.append(time.process_time() - began)
        imu_mm, fused_mm = joint_mm(imu, truth, true_heading=True).mean(), joint_mm(fused, truth).mean()
        gain, place = 100 * (1 - fused_mm / min(imu_mm, radar_mm)), place_cm(fused, truth)
        joints[name] = {"IMUs mm": imu_mm, "Radar mm": radar_mm, "Fused mm": fused_mm, "Below the better %": gain}
        places[name] = {
            "Position cm": place.mean(), "Median": np.median(place), "Over 50 cm %": 100 * (place > 50).mean(),
            "First fifth": place[:fifth].mean(), "Last fifth": place[-fifth:].mean(),
            "RE10 cm, IMUs": path_cm(imu, truth, heading), "RE10 cm, fused": path_cm(fused, truth),
        }  # fmt: skip
        match = find_match(imu, on_own_clock(people))
        covered = metrics.joint_distances(fused, truth) <= fused.uncertainty
        others[name] = {
            "Clock ms": 1000 * (match.offset + OFFSET + SKEW * truth.time.mean()) if match else np.nan,
            "Heading °": np.degrees(np.angle(np.exp(1j * (match.start.heading - heading)))) if match else np.nan,
            "Within radius %": 100 * covered[:, metrics.SCORED].mean(),
            "Jitter, IMUs": metrics.jitter(imu, truth), "Jitter, fused": metrics.jitter(fused, truth),
            "Slide, IMUs": metrics.foot_errors(imu, truth)["Slide"],
            "Slide, fused": metrics.foot_errors(fused, truth)["Slide"],
        }  # fmt: skip
    alone = place_cm(radar, sampled)[radar.present]
    places["radar alone"] = {
        "Position cm": alone.mean(), "Median": np.median(alone), "Over 50 cm %": 100 * (alone > 50).mean(),
    }  # fmt: skip

    losses, sites = {}, SETS["pelvis, shanks"]
    out, after = ((truth.time % 20 >= start) & (truth.time % 20 < start + span) for start, span in ((10, 5), (17, 3)))
    blocked = [replace(one, present=one.present & (np.interp(one.time, truth.time, out) == 0)) for one in people]
    cases = {"neither": (frames, people), "radar": (frames, blocked), "IMUs": (lose(frames, out[:, None]), people)}
    for name, (sensors, sight) in cases.items():
        fused = fuse(track_imus(truth, sensors, sites), on_own_clock(sight)).cut(slice(len(truth)))
        joint, place = joint_mm(fused, truth), place_cm(fused, truth)
        losses[name] = {
            "Joints mm": joint[out].mean(), "Position cm": place[out].mean(),
            "Joints 2 s after": joint[after].mean(), "Position 2 s after": place[after].mean(),
        }  # fmt: skip

    reach = np.quantile(np.abs(on_floor(truth.positions[:, 0])), [0.05, 0.95])
    about = (
        f"{given.minutes:g} minutes, simulated, {reach[0]:.1f} to {reach[1]:.1f} m from the radar for 90% of the time. "
        f"It has somebody in {radar.present.mean():.0%} of its frames, and counts {len(people)} people. "
        f"Fusing took {np.median(seconds):.1f} s."
    )
    tables = {"Joints": joints, "Position": places, "The rest": others, "Lost for 5 s in every 20": losses}
    print(Report("IMUs and radar together", about, tables).markdown())


if __name__ == "__main__":
    main()
