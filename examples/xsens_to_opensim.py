"""docs/guides/xsens-to-opensim.md, on simulated MT Manager exports and a made-up model."""

from pathlib import Path

import numpy as np
from guide import enter_new_folder, expect, follow
from made_up_model import model_text

from nocam import biomech
from nocam.body.synthetic import stroll
from nocam.imu.simulate import as_reported, simulate_imu

DEVICES = {
    "pelvis": "00B40001", "left_thigh": "00B40002", "right_thigh": "00B40003", "left_shank": "00B40004",
    "right_shank": "00B40005", "left_foot": "00B40006", "right_foot": "00B40007",
}  # fmt: skip
HEADER = "// Update Rate: 100.0Hz\nPacketCounter\tAcc_X\tAcc_Y\tAcc_Z\tQuat_q0\tQuat_q1\tQuat_q2\tQuat_q3"


def export(frames, trial):
    """A file for each sensor, as MT Manager names them."""
    Path(trial).parent.mkdir(exist_ok=True)
    for stream in frames.recording(trial).streams:
        rows = np.column_stack([np.rint(100 * stream.time), stream.acceleration, stream.wxyz])
        np.savetxt(f"{trial}_{DEVICES[stream.name]}.txt", rows, "%.7g", "\t", header=HEADER, comments="")


enter_new_folder("xsens-to-opensim")
Path("subject.osim").write_text(model_text())
truth = stroll(1.75, fps=100)
sensors = as_reported(simulate_imu(truth, DEVICES))  # each strapped on at some angle
export(sensors, "walk/walk-000")
export(sensors.cut(slice(110)), "day/static-000")
export(sensors.cut(slice(300, 800)), "day/walk-001")

follow("xsens-to-opensim", {"results/": "results/ --jobs 1"})

print()
true_angles = biomech.with_coordinates(truth, "subject.osim").coordinates
for path, frames in ("walk.mot", slice(None)), ("results/walk-001.mot", slice(300, 800)):
    angles = biomech.load_mot(path, "subject.osim").coordinates
    errors = [angles[knee] - true_angles[knee][frames] for knee in ("knee_angle_l", "knee_angle_r")]
    rms = np.degrees(np.sqrt(np.mean(np.square(errors))))
    expect(rms < 8, f"the knees in {path} are {rms:.1f}° RMS from the truth.")
