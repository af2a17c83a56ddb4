"""OpenSense's own example, from the Xsens files to a .mot file: our accuracy and speed beside OpenSense's.

    python benchmarks/opensense_example.py [MODEL.onnx]

Needs the `bench` extra, and the example in $NOCAM_DATA/opensim/opensense. Times are CPU time, without the imports.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import opensim

from nocam import track
from nocam.evaluate.report import Report
from nocam.formats.motion.mot import read_mot
from nocam.formats.motion.osim import read_osim

MODEL, RIG, ORIENTATIONS = "Rajagopal_2015.osim", "myIMUMappings.xml", "MT_012005D6_009-001_orientations.sto"
COMMON_LINES = 2438  # OpenSim refuses files of different lengths
ANGLES = {"Hip": "hip_flexion", "Knee": "knee_angle", "Ankle": "ankle_angle"}
SETS = {"8 sensors": None, "pelvis and feet": "pelvis,left_foot,right_foot"}


def timed(job: Callable[[], object]) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


def read_and_calibrate() -> None:
    reader = opensim.XsensDataReader(opensim.XsensDataReaderSettings(RIG))
    tables = reader.read("IMUData/")
    opensim.STOFileAdapterQuaternion.write(reader.getOrientationsTable(tables), ORIENTATIONS)
    opensim.IMUPlacer("myIMUPlacer_Setup.xml").run(False)


def solve(start: float, end: float) -> None:
    tool = opensim.IMUInverseKinematicsTool("myIMUIK_Setup.xml")
    tool.set_time_range(0, start)
    tool.set_time_range(1, end)
    tool.run(False)


def differences(ours: str, theirs: Path) -> dict[str, float]:
    model, figures = read_osim(MODEL), {}
    (our_time, found), (their_time, expected) = read_mot(ours, model), read_mot(theirs, model)
    for label, angle in ANGLES.items():
        names = f"{angle}_r", f"{angle}_l"
        apart = np.degrees([np.interp(their_time, our_time, found[name]) - expected[name] for name in names])
        right, left = np.sqrt((apart**2).mean(1))
        figures |= {label: np.sqrt((apart**2).mean()), f"{label} R": right, f"{label} L": left}
        figures[f"{label} bias"] = apart.mean()
    return figures


def main() -> None:
    example = Path(os.environ.get("NOCAM_DATA", "")).resolve() / "opensim" / "opensense"
    if not example.is_dir():
        sys.exit("Set NOCAM_DATA to the folder that holds opensim/opensense.")
    weights = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else None
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("error")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for path in (*example.glob("*.xml"), example / MODEL):
            shutil.copyfile(path, path.name)
        Path("IMUData").mkdir()
        for path in (example / "IMUData").iterdir():
            Path("IMUData", path.name).write_bytes(b"".join(path.read_bytes().splitlines(True)[:COMMON_LINES]))

        def ours(source: str = "IMUData", sites: str | None = None) -> None:
            track(source, rig=RIG, osim=MODEL, sites=sites, model=weights).save("ours.mot")

        seconds = {"nocam, first run": timed(ours), "nocam, later runs": min(timed(ours) for _ in range(3))}
        frames = read_mot("ours.mot", read_osim(MODEL))[0]
        seconds["OpenSense"] = timed(read_and_calibrate) + timed(lambda: solve(frames[0], frames[-1]))
        speed = {
            name: {"ms a frame": 1e3 * taken / len(frames), "Times faster": seconds["OpenSense"] / taken}
            for name, taken in seconds.items()
        }

        accuracy, expected = {}, next((example / "expected").glob("ik_*.mot"))
        for kind, source in (("Xsens files", "IMUData"), ("Orientations", ORIENTATIONS)):
            for name, sites in SETS.items():
                ours(source, sites)
                accuracy[f"{kind}, {name}"] = differences("ours.mot", expected)
    about = f"Real sensors, an unseen person, {len(frames)} frames. Flexion is compared from 7.25 s to 15 s."
    print(Report("OpenSense's example", about, {"Degrees RMS": accuracy, "Files to .mot": speed}).markdown())


if __name__ == "__main__":
    main()
