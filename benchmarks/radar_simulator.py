"""The radar simulator against real clouds: it is driven by MARS's own skeletons, and the distributions are compared.

    python benchmarks/radar_simulator.py MARS_FOLDER [--fit]

It reports on val.npz. With --fit, it first fits the device's settings to train.npz, and prints them.
"""

import argparse
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_matrix
from scipy.stats import wasserstein_distance

from nocam.body.keypoint_shape import TO_LIMBS
from nocam.formats.datasets.radar_dataset import read_radar_dataset
from nocam.learn.radar.echoes import sightings, take_apart
from nocam.radar.axes import LEVEL, turned
from nocam.radar.devices import Device
from nocam.radar.scattering import detect

FACTORS = "gain", "masking", "elevation_beam", "azimuth_noise", "elevation_noise", "glint", "flutter", "multipath"
"""Not the beam's width: MARS's people stay on the axis."""
SHIFTS = "elevation_bias", "range_bias"


def real(path, every):
    """Keypoints and velocities relative to the radar, and points with their frames, for some runs of three frames."""
    recordings = read_radar_dataset(path)
    beside = take_apart([(one, seen) for one in recordings for seen in sightings(one)]).label_shift[0]
    places, velocities, clouds = [], [], []
    for one in recordings:
        keypoints = one.keypoints - np.float32([beside, one.recording.mounting.height, 0])
        smooth = gaussian_filter1d(keypoints, 0.7, axis=0)  # a Kinect's jitter is not motion
        chosen = np.arange(len(one) // 3 * 3).reshape(-1, 3)[::every].ravel()
        places.append(keypoints[chosen])
        velocities.append(np.gradient(smooth, one.recording.time, axis=0)[chosen])
        clouds += [turned(one.recording.frame(frame), LEVEL) for frame in chosen]
    frame = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
    return np.concatenate(places), np.concatenate(velocities), (frame, np.concatenate(clouds).T)


def measures(keypoints, frame, points):
    count = np.bincount(frame, minlength=len(keypoints))
    distance = np.linalg.norm(points[:3], axis=0)
    behind = distance - np.linalg.norm(keypoints[frame, 7], axis=-1)
    near = behind < 0.4

    total = np.maximum(np.bincount(frame, near, len(count)), 1)

    def mean(values):
        return np.bincount(frame, values * near, len(count)) / total

    def spread(values):
        return np.sqrt(mean((values - mean(values)[frame]) ** 2))[total > 3]

    def jitter(values):
        """Of the cloud's middle: the noise that no averaging within a frame takes out."""
        return np.abs(np.diff(mean(values).reshape(-1, 3), 2))[total.reshape(-1, 3).min(1) > 10, 0]

    some = slice(None, None, 3)
    limbs, to_end = (TO_LIMBS @ keypoints)[frame[some]], keypoints[frame[some], 1:] - points[:3, some].T[:, None]
    back = np.clip((to_end * limbs).sum(-1) / (limbs * limbs).sum(-1), 0, 1)
    return {
        "Points a frame": count,
        "Spread sideways, cm": 100 * spread(points[0]),
        "Spread in height, cm": 100 * spread(points[1]),
        "Spread in range, cm": 100 * spread(distance),
        "Jitter sideways, cm": 100 * jitter(points[0]),
        "Jitter in height, cm": 100 * jitter(points[1]),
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


def linear_error(keypoints, frame, points):
    """How much the clouds say of the pose: the pelvis-aligned mm of a ridge regression from their histograms."""
    places = points[0] * 5, points[1] * 4 - 1.5, (np.linalg.norm(points[:3], axis=0) - 2) * 12, points[3] * 2.5
    shares = [
        np.maximum(1 - np.abs(place.clip(-half, half)[:, None] - np.arange(-half, half + 1, dtype=np.float32)), 0)
        for place, half in zip(places, (4, 4, 5, 1), strict=True)
    ]
    weights = np.bincount(frame)[frame].astype(np.float32) ** -0.5
    by_frame = csr_matrix((weights, (frame, np.arange(len(frame)))), (len(keypoints), len(frame)))
    images = [by_frame @ (a[:, :, None] * b[:, None]).reshape(len(frame), -1) for a, b in combinations(shares, 2)]
    given = gaussian_filter1d(np.column_stack([*images, np.ones(len(keypoints))]), 2, axis=0)
    pose, fitted = (keypoints - keypoints[:, :1]).reshape(len(given), -1), np.arange(len(given)) // 100 % 4 > 0
    pose = pose - pose.mean(0)
    line = np.linalg.solve(given[fitted].T @ given[fitted] + np.eye(given.shape[1]), given[fitted].T @ pose[fitted])
    return 1000 * np.linalg.norm((given @ line - pose)[~fitted].reshape(-1, 3), axis=-1).mean()


def fit(keypoints, velocity, clouds, rounds=8, tries=24):
    """By the cross-entropy method, since the distances are noisy."""
    theirs, usual, rng = measures(keypoints, *clouds), Device(), np.random.default_rng(0)

    def device(steps):
        factors = {name: getattr(usual, name) * np.exp(step) for name, step in zip(FACTORS, steps, strict=False)}
        shifts = {name: getattr(usual, name) + 0.06 * step for name, step in zip(SHIFTS, steps[-2:], strict=True)}
        return replace(usual, **{name: round(float(value), 3) for name, value in (factors | shifts).items()})

    mean, width = np.zeros(len(FACTORS + SHIFTS)), 0.2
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
        print(device := fit(*real(options.data / "train.npz", 18)), end="\n\n")
    keypoints, velocity, clouds = real(options.data / "val.npz", 1)
    theirs = measures(keypoints, *clouds)
    ours, distances = compare(keypoints, velocity, theirs, device)
    print("| 10th, 50th, 90th percentile | Real | Simulated | Wasserstein distance, in SDs |\n|---|--:|--:|--:|")
    for name, distance in zip(ours, distances, strict=True):
        cells = (
            ", ".join(f"{x:.3g}" for x in np.percentile(one[name], [10, 50, 90]).round(1)) for one in (theirs, ours)
        )
        print(f"| {name} | {' | '.join(cells)} | {distance:.2f} |")
    keypoints, velocity, clouds = real(options.data / "train.npz", 1)
    began, rng, frames, points = time.process_time(), np.random.default_rng(0), [], []
    for at in range(0, len(keypoints), 256):
        frame, found = detect(keypoints[at : at + 256], velocity[at : at + 256], device, rng)
        frames.append(at + frame)
        points.append(found)
    print(f"\n{len(keypoints) / (time.process_time() - began):.0f} frames a second of CPU time.")
    errors = linear_error(keypoints, *clouds), linear_error(keypoints, np.concatenate(frames), np.hstack(points))
    print("On train.npz, a linear model errs by {:.1f} mm on real clouds and {:.1f} mm on simulated.".format(*errors))


if __name__ == "__main__":
    main()
