"""IMU tracking speed on one core, beside OpenSim's OpenSense inverse kinematics.

    python benchmarks/imu.py

OpenSense runs if the `bench` extra is installed and $NOCAM_DATA holds its example in opensim/opensense.
"""

from __future__ import annotations

import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

import nocam
from nocam.body.synthetic import stroll
from nocam.formats.imu.imu_table import write_imu_table
from nocam.imu.faults import TYPICAL
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SITES, SIX_SITES
from nocam.runtime.model import load_model

# A small launcher, because a child's peak memory starts from its parent's.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def recording(seconds: float, rate: float, sites: tuple[str, ...], calibrated: bool) -> ImuFrames:
    """The demo's walk over and over, with the faults of real sensors."""
    frames = simulate_imu(stroll(fps=100), sites, TYPICAL, rate=rate)
    frames = frames if calibrated else as_reported(frames)
    rows = np.arange(round(seconds * rate))
    repeated = frames.cut(rows % len(frames.time))
    return ImuFrames(rows / rate, repeated.wxyz, repeated.acceleration, repeated.insoles)


def step_times(rate: float, sites: tuple[str, ...], calibrated: bool) -> np.ndarray:
    frames, tracker, times = recording(60, rate, sites, calibrated), nocam.ImuTracker(1.75, calibrated), []
    for row, measured in enumerate(frames.measured):
        samples = {SITES[i]: (frames.wxyz[row, i], frames.acceleration[row, i]) for i in np.flatnonzero(measured)}
        began = time.perf_counter()
        tracker.step(frames.time[row], samples)
        times.append(time.perf_counter() - began)
    return np.array(times[round(rate) :])


def network_times() -> np.ndarray:
    model, frames, times = load_model(None, "imu"), recording(60, 20, SIX_SITES, True), []
    height, state = np.array([1.75], np.float32), model.initial()
    for row in range(len(frames.time)):
        tick = frames.cut(slice(row, row + 1))
        began = time.perf_counter()
        out = model.run(
            wxyz=tick.wxyz, acceleration=tick.acceleration, insoles=tick.insoles, height=height, state=state
        )
        times.append(time.perf_counter() - began)
        state = out["next_state"]
    return np.array(times)


def opensense_frame(scratch: Path) -> float | None:
    """Seconds a frame on OpenSense's own example of 8 sensors, with its set-up time taken out."""
    example = Path(os.environ.get("NOCAM_DATA", "")) / "opensim" / "opensense" / "expected"
    if not example.is_dir() or not find_spec("opensim"):
        return None
    for packed, name in (("*calibrated.osim.xz", "model.osim"), ("*orientations.sto.xz", "orientations.sto")):
        (scratch / name).write_bytes(lzma.decompress(next(example.glob(packed)).read_bytes()))
    program = """
import math, time, opensim
opensim.Logger.setLevelString("error")
def solve(end):
    tool = opensim.IMUInverseKinematicsTool()
    tool.set_model_file("model.osim")
    tool.set_orientations_file("orientations.sto")
    tool.set_sensor_to_opensim_rotations(opensim.Vec3(-math.pi / 2, 0, 0))
    tool.set_time_range(0, 7.25)
    tool.set_time_range(1, end)
    tool.set_results_directory("results")
    began = time.perf_counter()
    tool.run(False)
    return time.perf_counter() - began
solve(7.3)
print((solve(15) - solve(7.5)) / 750)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=scratch, check=True, capture_output=True, text=True)
    return float(done.stdout.split()[-1])


def command(*arguments: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole run of the command line."""
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "nocam", *arguments]
    seconds, peak = map(float, subprocess.run(line, check=True, capture_output=True).stdout.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        peer = opensense_frame(scratch)
        print("| A frame | Mean ms | 99th percentile ms | Times faster than OpenSense |\n|---|--:|--:|--:|")
        print(f"| OpenSense, 8 sensors | {f'{peer * 1e3:.1f}' if peer else 'not run'} | | |")
        for name, times in {
            "The network alone": network_times(),
            "`step`, 6 sensors at 20 Hz (the network runs in every step)": step_times(20, SIX_SITES, True),
            "`step`, 13 sensors at 20 Hz": step_times(20, SITES, True),
            "`step`, 6 sensors at 100 Hz": step_times(100, SIX_SITES, True),
            "`step`, 13 sensors at 100 Hz, calibrating as it goes": step_times(100, SITES, False),
        }.items():
            ratio = f"{peer / times.mean():.0f}" if peer else ""
            print(f"| {name} | {times.mean() * 1e3:.2f} | {np.quantile(times, 0.99) * 1e3:.2f} | {ratio} |")

        print("\n| `nocam track`, 6 raw sensors at 100 Hz, start-up included | Seconds | Peak MB |\n|---|--:|--:|")
        for name, seconds, repeats in (("10 s", 10, 5), ("An hour", 3600, 1)):
            table = scratch / "sensors.csv"
            write_imu_table(recording(seconds, 100, SIX_SITES, False).recording(name), table)
            for suffix in (".npz", ".bvh"):
                runs = [command("track", table, "-o", scratch / f"motion{suffix}") for _ in range(repeats)]
                taken, peak = map(statistics.median, zip(*runs, strict=True))
                print(f"| {name}, CSV to {suffix} | {taken:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
