"""Radar tracking speed on one core, on simulated captures. Times are CPU time, except for the command line's.

python benchmarks/radar.py
"""

from __future__ import annotations

import os
import statistics
import tempfile
import time
import warnings
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from imu import command

import nocam
from nocam.body.synthetic import exercise
from nocam.formats.radar.ti_uart import write_uart
from nocam.radar.recording import RadarRecording
from nocam.radar.simulate import simulate_radar


def recording(seconds: float, density: int = 1) -> RadarRecording:
    """The demo's exercise over and over at 10 Hz, without its pauses, so that the network runs in every frame."""
    made = [simulate_radar(exercise(), seed=seed) for seed in range(density)]
    busy = np.flatnonzero(np.diff(made[0].starts) > 10)
    clouds = [np.concatenate([one.frame(frame) for one in made]) for frame in busy]
    clouds = [clouds[frame % len(clouds)] for frame in range(round(seconds * 10))]
    starts = np.cumsum([0, *map(len, clouds)])
    return RadarRecording("made", np.arange(len(clouds)) / 10, np.concatenate(clouds), starts, made[0].mounting)


def step_times(made: RadarRecording) -> np.ndarray:
    tracker, times = nocam.RadarTracker(), []
    for frame, now in enumerate(made.time):
        began = time.process_time()
        tracker.step(now, made.frame(frame))
        times.append(time.process_time() - began)
    return np.array(times[10:])


def main() -> None:
    warnings.simplefilter("ignore", nocam.NocamWarning)
    print("| `RadarTracker.step` | Mean ms | 99th percentile ms |\n|---|--:|--:|")
    for made in recording(60), recording(60, 30):
        times = step_times(made) * 1e3
        print(f"| {len(made.points) / len(made):.0f} points | {times.mean():.2f} | {np.quantile(times, 0.99):.2f} |")

    hour, began = recording(3600), time.process_time()
    nocam.track(hour)
    print(f"\nAn hour at 10 Hz through `nocam.track`: {time.process_time() - began:.1f} s.")

    print("\n| `nocam track`, UART capture to .npz, start-up included | Seconds | Peak MB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        capture, motion = Path(folder, "capture.bin"), Path(folder, "motion.npz")
        for name, made, repeats in (("10 s", recording(10), 5), ("An hour", hour, 1)):
            write_uart(made, capture)
            runs = [command("track", capture, "-o", motion) for _ in range(repeats)]
            taken, peak = map(statistics.median, zip(*runs, strict=True))
            print(f"| {name} | {taken:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
