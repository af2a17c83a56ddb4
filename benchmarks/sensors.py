"""How long sensor files take to read, check and calibrate: `python benchmarks/sensors.py [MINUTES ...]`."""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import chain, resample
from nocam.body.synthetic import stroll
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.recordings import read_recording
from nocam.imu.faults import TYPICAL
from nocam.imu.file_calibration import calibrate
from nocam.imu.offline import prepare
from nocam.imu.recording import ImuRecording
from nocam.imu.simulate import as_reported, simulate_imu

RATE = 100


def recordings() -> dict[str, ImuRecording]:
    """A walk of 13 sensors that ends as it starts, with quaternions and with a gyroscope in their place."""
    walk = stroll(1.75, RATE)
    loop = resample(chain([walk, walk.cut(slice(RATE // 2))]), RATE)
    fused = as_reported(simulate_imu(loop, "all", replace(TYPICAL, lost_samples=0, outages=0))).recording("")
    spins = (rot.to_rotvec(rot.between(np.r_[one.wxyz[:1], one.wxyz[:-1]], one.wxyz)) * RATE for one in fused.streams)
    raw = tuple(replace(one, wxyz=None, gyroscope=spin) for one, spin in zip(fused.streams, spins, strict=True))
    return {"quaternions": fused, "raw gyroscope": replace(fused, streams=raw)}


def write_repeated(recording: ImuRecording, minutes: float, path: Path) -> None:
    write_imu_table(recording, path)
    header, *rows = path.read_text().splitlines(keepends=True)
    rows = [row.partition(",")[2] for row in rows]
    with path.open("w") as file:
        file.write(header)
        file.writelines(f"{row / RATE:.2f},{rows[row % len(rows)]}" for row in range(round(minutes * 60 * RATE)))


def measure(path: Path) -> np.ndarray:
    marks = [time.process_time()]
    recording = read_recording(path)
    marks.append(time.process_time())
    prepared = prepare(recording)
    marks.append(time.process_time())
    calibrate(prepared.frames, prepared.source)
    return np.diff([*marks, time.process_time()])


def main(lengths: list[float]) -> None:
    print("| 13 sensors at 100 Hz | Minutes | MB | Read | Check, align | Calibrate | All, s | Peak MB so far |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        for minutes in lengths:
            for name, recording in recordings().items():
                write_repeated(recording, minutes, path)
                seconds = measure(path)
                cells = " | ".join(f"{value:.1f}" for value in (*seconds, seconds.sum()))
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
                print(f"| {name} | {minutes:g} | {path.stat().st_size / 1e6:.0f} | {cells} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main([float(minutes) for minutes in sys.argv[1:]] or [6, 60])
