"""The radar simulator against real clouds: it is driven by MARS's own skeletons, and the distributions are compared.

    python benchmarks/radar_simulator.py MARS_FOLDER [--fit]

It reports on val.npz. With --fit, it first fits the device's settings to train.npz, and prints them.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import wasserstein_distance

from nocam.body.keypoint_shape import TO_LIMBS
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.radar.echoes import sightings, take_apart
from nocam.radar.axes import LEVEL, turned
from nocam.radar.devices import Device
from nocam.radar.scattering import detect

FACTORS = (
    "gain", "masking", "azimuth_beam", "elevation_beam", "azimuth_noise", "elevation_noise", "flutter",
    "multipath",
)  # fmt: skip
SHIFTS = "elevation_bias", "range_bias"


def real(path, every):
    """Keypoints and velocities relative to the radar, and the points with their frames, for some of the frames."""
    recordings = read_radar_dataset(path)
    beside = take_apart([(one, seen) for one in recordings for seen in sightings(one)]).label_shift[0]
    places, velocities, clouds = [], [], []
    for one in recordings:
        keypoints = one.keypoints - np.float32([beside, one.recording.mounting.height, 0])
        smooth = gaussian_filter1d(keypoints, 0.7, axis=0)  # a Kinect's jitter is not motion
        places.append(keypoints[::every])
        velocities.append(np.gradient(smooth, one.recording.time, axis=0)[::every])
        clouds += [turned(one.recording.frame(frame), LEVEL) for frame in range(0, len(one), every)]
    frame = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
    return np.concatenate(places), np.concatenate(velocities), (frame, np.concatenate(clouds).T)


def measures(keypoints, frame, points):
    count = np.bincount(frame, minlength=len(keypoints))
    distance = np.linalg.norm(points[:3], axis=0)
    behind = distance - np.linalg.norm(keypoints[frame, 7], axis=-1)
    near = behind < 0.4

    def spread(values):
        total = np.maximum(np.bincount(frame, near), 1)
        mean = np.bincount(frame, values * near) / total
        return np.sqrt(np.bincount(frame, (values - mean[frame]) ** 2 * near) / total)[total > 3]

    some = slice(None, None, 3)
    limbs, to_end = (TO_LIMBS @ keypoints)[frame[some]], keypoints[frame[some], 1:] - points[:3, some].T[:, None]
    back = np.clip((to_end * limbs).sum(-1) / (limbs * limbs).sum(-1), 0, 1)
    return {
        "Points a frame": count,
        "Spread sideways, cm": 100 * spread(points[0]),
        "Spread in height, cm": 100 * spread(points[1]),
        "Spread in range, cm": 100 * spread(distance),
        "Doppler speed, m/s": np.abs(points[3]),
        "Distance to the nearest bone, cm": 100 * np.linalg.norm(to_end - back[..., None] * limbs, axis=-1).min(1),
        "Height above the pelvis, cm": 100 * (points[1] - keypoints[frame, 0, 1])[near],
        "Range behind the spine, cm": 100 * behind,
        "Intensity, dB": 20 * np.log10(points[4]),
    }


def compare(keypoints, velocity, theirs, device):
    """Our measures, and for each the Wasserstein distance from theirs in their standard deviations."""
    ours = measures(keypoints, *detect(keypoints, velocity, device, np.random.default_rng(0)))
    return ours, [wasserstein_distance(ours[name], theirs[name]) / theirs[name].std() for name in ours]


def fit(keypoints, velocity, clouds, rounds=14, tries=24):
    """By the cross-entropy method, since the distances are noisy."""
    theirs, usual, rng = measures(keypoints, *clouds), Device(), np.random.default_rng(0)

    def device(steps):
        factors = {name: getattr(usual, name) * np.exp(step) for name, step in zip(FACTORS, steps, strict=False)}
        shifts = {name: getattr(usual, name) + 0.06 * step for name, step in zip(SHIFTS, steps[-2:], strict=True)}
        return replace(usual, **{name: round(float(value), 3) for name, value in (factors | shifts).items()})

    mean, width = np.zeros(len(FACTORS + SHIFTS)), 0.45
    for _ in range(rounds):
        tried = mean + width * rng.standard_normal((tries, len(mean)))
        misses = [np.square(compare(keypoints, velocity, theirs, device(steps))[1]).sum() for steps in tried]
        best = tried[np.argsort(misses)[: tries // 4]]
        mean, width = best.mean(0), 0.65 * width + 0.35 * best.std(0)
    return device(mean)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fit", action="store_true")
    options, device = parser.parse_args(), Device()
    if options.fit:
        print(device := fit(*real(options.data / "train.npz", 24)), end="\n\n")
    keypoints, velocity, clouds = real(options.data / "val.npz", 1)
    theirs = measures(keypoints, *clouds)
    ours, distances = compare(keypoints, velocity, theirs, device)
    print("| 10th, 50th, 90th percentile | Real | Simulated | Wasserstein distance, in SDs |\n|---|--:|--:|--:|")
    for name, distance in zip(ours, distances, strict=True):
        cells = (
            ", ".join(f"{x:.3g}" for x in np.percentile(one[name], [10, 50, 90]).round(1)) for one in (theirs, ours)
        )
        print(f"| {name} | {' | '.join(cells)} | {distance:.2f} |")
    began, rng = time.process_time(), np.random.default_rng(0)
    for at in range(0, len(keypoints), 256):
        detect(keypoints[at : at + 256], velocity[at : at + 256], device, rng)
    print(f"\n{len(keypoints) / (time.process_time() - began):.0f} frames a second of CPU time.")


if __name__ == "__main__":
    main()
