"""A radar model on people who walk and turn: simulated, and real in mmPose-NLP.

    python benchmarks/radar_moving.py MOCAP_FOLDER MMPOSE_NLP_FOLDER [--model FILE] [--validation]

Each clip of 2 s or more is turned to a random heading, with its middle 2 to 4 m before a level radar 1 m up.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from nocam.body import keypoint_metrics as metrics
from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.keypoints import keypoints
from nocam.body.motion import Motion
from nocam.evaluate.radar import HEADLINE, score, summary
from nocam.evaluate.report import Report
from nocam.formats.datasets.corpus import read_clips
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.corpus import VALIDATION_SUBJECTS
from nocam.radar.devices import DEVICES
from nocam.radar.kinect import as_kinect
from nocam.radar.labelled import Labelled
from nocam.radar.offline import track_radar
from nocam.radar.simulate import facing_radar, simulate_radar
from nocam.runtime.model import load_model

COLUMNS = HEADLINE, "Procrustes mm", "Within 90% radius %", "Found %", "Frames"
WALKING = 0.7
"""The pelvis's speed, in m/s, above which a frame counts as walking."""


def placed(motion, rng):
    motion, turn = facing_radar(motion, 3), rot.about(rot.Y, rng.uniform(-np.pi, np.pi))
    rotations = motion.rotations.copy()
    rotations[:, 0] = rot.multiply(turn, rotations[:, 0])
    root = rot.rotate(turn, motion.positions[:, 0] + 3 * rot.Z) - rng.uniform(2, 4) * rot.Z
    return Motion.from_rotations(motion.skeleton, motion.time, rotations, root)


def columns(scores):
    figures = summary(scores)
    return {name: figures[name] for name in COLUMNS}


def simulated(motions, device, model):
    """The keypoints are scored against the truth as a Kinect would label it, and the skeleton against it as it is."""
    scores, skeleton, place, doubt, speed = [], [], [], [], []
    for seed, motion in enumerate(motions):
        recording = simulate_radar(motion, distance=None, seed=seed, device=device)
        truth, found = keypoints(resample(motion, 10).positions), track_radar(recording, model=model)
        scores.append(score(Labelled(recording, as_kinect(truth)), model))
        skeleton.append(metrics.pelvis_aligned(keypoints(found.positions), truth).mean(1))
        place.append(metrics.absolute(keypoints(found.positions), truth)[:, 0])
        doubt.append(found.uncertainty.mean(1))
        speed.append(10 * np.linalg.norm(np.gradient(truth[:, 0], axis=0), axis=-1))
    error = np.concatenate([one.by_keypoint[HEADLINE].mean(1) for one in scores])
    walking = np.concatenate(speed) > WALKING
    return columns(scores) | {
        "Walking %": 100 * walking.mean(),
        "Walking mm": error[walking].mean(),
        "Position cm": np.concatenate([one.by_keypoint["Absolute mm"][:, 0] for one in scores]).mean() / 10,
        "Skeleton mm": 1000 * np.concatenate(skeleton).mean(),
        "Skeleton's position cm": 100 * np.concatenate(place).mean(),
        "Rank correlation": spearmanr(np.concatenate(doubt), error).statistic,
    }


def walks(labelled):
    recording = labelled.recording
    return np.ptp([np.median(recording.frame(frame)[:, 1]) for frame in range(len(recording))]) > 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mocap", type=Path)
    parser.add_argument("mmpose", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--validation", action="store_true", help="to compare models, leave the test files alone")
    options = parser.parse_args()
    model, rng = load_model(options.model, "radar"), np.random.default_rng(0)
    files = sorted(options.mocap.glob("train_*.npz" if options.validation else "test.npz"))
    clips = read_clips(files, VALIDATION_SUBJECTS if options.validation else None)
    motions = [placed(clip.motion, rng) for clip in clips if len(clip.motion) >= 2 * clip.motion.fps]
    real = read_radar_dataset(options.mmpose / ("val.npz" if options.validation else "test.npz"))
    scores = [score(one, model) for one in real]
    walking = [found for found, one in zip(scores, real, strict=True) if walks(one)]
    tables = {
        "Simulated": {device: simulated(motions, device, model) for device in DEVICES},
        "Real": {f"all {len(scores)} clips": columns(scores), f"{len(walking)} walking clips": columns(walking)},
    }
    print(Report("People who move", f"{len(motions)} simulated clips, tracked from a cold start.", tables).markdown())


if __name__ == "__main__":
    main()
