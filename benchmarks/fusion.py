"""IMUs and a radar together, against each alone. Everything is simulated. About a minute on one core.

python benchmarks/fusion.py mocap/test.npz [--minutes 10] [--model FILE]...
"""

from __future__ import annotations

import argparse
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
from nocam.evaluate.report import Report, Row
from nocam.evaluate.trials import Trials, joined
from nocam.fusion.fuser import Fuser
from nocam.fusion.movement import on_floor, turned
from nocam.fusion.offline import fuse, radar_frames
from nocam.fusion.simulate import in_the_room
from nocam.fusion.tracker import models
from nocam.imu.faults import TYPICAL, lose
from nocam.imu.look_ahead import file_estimator
from nocam.imu.models import load_imu_model
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SITES, SIX_SITES
from nocam.radar.devices import Device
from nocam.radar.offline import track_everyone
from nocam.radar.recording import Mounting
from nocam.radar.simulate import simulate_radar
from nocam.runtime.model import load_model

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
LIVE_SETS, LIVE_FPS, LIVE_START = ["pelvis", "head, wrists"], 20, 10


def worn(truth: Motion, seed: int) -> ImuFrames:
    """All 13, in a world that is turned against the radar's. Each strap slips once."""
    frames, rng = simulate_imu(truth, "all", TYPICAL, seed=seed), np.random.default_rng(seed)
    slipped = truth.time[:, None] > rng.uniform(0, truth.time[-1], len(SITES))
    slip = rot.from_rotvec(SLIP * rot.normalise(rng.standard_normal((len(SITES), 3))) * slipped[..., None])
    turn = rot.about(rot.Y, -rot.heading(truth.rotations[0, 0]))
    wxyz = rot.multiply(turn, rot.multiply(frames.wxyz, slip.astype(np.float32)))
    return replace(frames, wxyz=wxyz, acceleration=rot.rotate(turn, frames.acceleration))


def track_imus(truth: Motion, frames: ImuFrames, sites: list[str], model: str | None, causal: bool = False) -> Motion:
    estimator = file_estimator(Skeleton.from_height(truth.skeleton.height), load_imu_model(model), causal)
    return estimator.track(lose(frames, ~np.isin(SITES, sites)))


def fuse_live(imu: Motion, people: list[Motion], model: str | None) -> Motion:
    """Pose by pose, with nothing known beforehand."""
    fuser, frames = (
        Fuser(imu.skeleton, load_model(model, "fusion")),
        zip(people[0].time, radar_frames(people), strict=True),
    )
    (due, frame), poses = next(frames), []
    for pose in imu:
        while due <= pose.time:
            fuser.see(due, *frame)
            due, frame = next(frames, (np.inf, None))
        poses.append(fuser.fuse(pose))
    names = "rotations", "positions", "uncertainty"
    return replace(imu, **{name: np.array([getattr(pose, name) for pose in poses]) for name in names})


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


def figures(imu: Motion, fused: Motion, truth: Motion, radar_mm: float, heading: float) -> tuple[Row, Row]:
    imu_mm, fused_mm = joint_mm(imu, truth, true_heading=True).mean(), joint_mm(fused, truth).mean()
    place, fifth = place_cm(fused, truth), len(truth) // 5
    covered = metrics.joint_distances(fused, truth) <= fused.uncertainty
    errors = {
        "Joints mm, IMUs": imu_mm, "fused": fused_mm, "% lower": 100 * (1 - fused_mm / min(imu_mm, radar_mm)),
        "Position cm": place.mean(), "first fifth": place[:fifth].mean(), "last fifth": place[-fifth:].mean(),
        "RE10 cm, IMUs": path_cm(imu, truth, heading), "RE10 cm, fused": path_cm(fused, truth),
    }  # fmt: skip
    others = {
        "Jitter, IMUs": metrics.jitter(imu, truth), "Jitter, fused": metrics.jitter(fused, truth),
        "Slide, IMUs": metrics.foot_errors(imu, truth)["Slide"],
        "Slide, fused": metrics.foot_errors(fused, truth)["Slide"],
        "Within radius %": 100 * covered[:, metrics.SCORED].mean(),
    }  # fmt: skip
    return errors, others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--subjects", type=lambda names: names.split(","))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--model", action="append", default=[], help="in place of the shipped one of its kind")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for_imus, for_radar, for_fusion = (
        next(filter(None, one), None) for one in zip(*map(models, [None, *given.model]), strict=True)
    )
    clips = [clip.motion for clip in Trials(given.data, given.subjects)]
    truth = in_the_room(joined(clips, 60 * given.minutes, given.seed)).cut(slice(round(3600 * given.minutes) + 1))
    frames, recording = worn(truth, given.seed), simulate_radar(truth, RATE, MOUNTING, None, given.seed, DEVICE)
    people = track_everyone(recording, truth.skeleton.height, model=for_radar)
    radar, heading = people[0], float(rot.heading(truth.rotations[0, 0]))
    sampled = resample(truth, RATE).cut(slice(len(radar)))
    radar_mm, radar_cm = (errors(radar, sampled)[radar.present] for errors in (joint_mm, place_cm))

    def from_files(imu: Motion, sight: list[Motion]) -> Motion:
        return fuse(imu, on_own_clock(sight), for_fusion).cut(slice(len(truth)))

    rows, live, seconds = {}, {}, []
    for name, sites in SETS.items():
        imu = track_imus(truth, frames, sites, for_imus)
        began = time.process_time()
        fused = from_files(imu, people)
        seconds.append(time.process_time() - began)
        rows[name] = figures(imu, fused, truth, radar_mm.mean(), heading)
        if name in LIVE_SETS:
            imu = track_imus(truth, frames, sites, for_imus, causal=True)
            slow, later = slice(None, None, round(truth.fps / LIVE_FPS)), slice(LIVE_START * LIVE_FPS, None)
            motions = imu.cut(slow), fuse_live(imu.cut(slow), people, for_fusion), truth.cut(slow)
            live[f"{name}: live"] = figures(*(motion.cut(later) for motion in motions), radar_mm.mean(), heading)

    losses, sites = {}, SETS["pelvis, shanks"]
    out, after = ((truth.time % 20 >= start) & (truth.time % 20 < start + span) for start, span in ((10, 5), (17, 3)))
    blocked = [replace(one, present=one.present & (np.interp(one.time, truth.time, out) == 0)) for one in people]
    whole, deaf = (track_imus(truth, sensors, sites, for_imus) for sensors in (frames, lose(frames, out[:, None])))
    for name, case in {"neither": (whole, people), "radar": (whole, blocked), "IMUs": (deaf, people)}.items():
        fused = from_files(*case)
        joint, place = joint_mm(fused, truth), place_cm(fused, truth)
        losses[name] = {
            "Joints mm": joint[out].mean(), "Position cm": place[out].mean(),
            "Joints 2 s after": joint[after].mean(), "Position 2 s after": place[after].mean(),
        }  # fmt: skip

    near, far = np.quantile(np.abs(on_floor(truth.positions[:, 0])), [0.05, 0.95])
    about = (
        f"{given.minutes:g} minutes, {near:.1f} to {far:.1f} m from the radar for 90% of the time. The radar alone has "
        f"{radar_mm.mean():.0f} mm for joints and {radar_cm.mean():.1f} cm for position, is over 50 cm off in "
        f"{(radar_cm > 50).mean():.1%} of its frames, and gives {len(people)} track(s). "
        f"Fusing the files takes {np.median(seconds):.1f} s of one core, on top of the two trackers."
    )
    errors, others = ({name: row[part] for name, row in (rows | live).items()} for part in (0, 1))
    tables = {"Errors": errors, "Smoothness": others, "Pelvis and shanks; lost for 5 s in every 20": losses}
    print(Report("IMUs and radar together", about, tables).markdown())


if __name__ == "__main__":
    main()
