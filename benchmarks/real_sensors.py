"""Accuracy on real IMU recordings, from their raw files, with no corrections by hand.

    python benchmarks/real_sensors.py [MODEL.onnx]

Needs neura_s02_walk and qmt_full_body in $NOCAM_DATA/imu/recordings.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import numpy as np

import nocam
from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.skeleton import joints
from nocam.evaluate.report import Report
from nocam.imu.sites import SITE_JOINTS, SITES, SIX_SITES

NEURA = {
    "00B40B91": "pelvis", "00B40C45": "left_thigh", "00B40C3C": "right_thigh", "00B40BA5": "left_shank",
    "00B40C35": "right_shank", "00B40C55": "left_foot", "00B40C48": "right_foot",
}  # fmt: skip
WALKING = slice(1119, 2074)


def distance(floor_path: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(floor_path[::10], axis=0), axis=-1).sum())


def against_vicon(folder: Path, sites: str | None, model: str | None) -> dict[str, float]:
    ours = nocam.track(folder, height=1.68, map=NEURA, sites=sites, model=model).positions[WALKING]
    vicon = np.genfromtxt(folder / "vicon_segments.csv", delimiter=",", skip_header=5, names=True)
    centres = [
        np.array([[vicon[f"{side}{joint}_{axis}"] for side in "LR"] for axis in "123"]).T
        for joint in ("FEP", "FEO", "TIO")
    ]
    knees = metrics.knee_angles(*(ours[:, joints(joint)] for joint in ("hip", "knee", "ankle")))
    walked = distance(ours[:, joints("hip")].mean(1)[:, ::2]) / distance(centres[0].mean(1)[:, :2])
    return metrics.knee_errors(knees, metrics.knee_angles(*centres)) | {"Distance error %": 100 * (walked - 1)}


def withheld(folder: Path, model: str | None) -> dict[str, dict[str, float]]:
    """The segments that six sensors leave to the model, against a run with all 13."""
    runs = [nocam.track(folder, sites=sites, model=model).world_rotations for sites in (None, SIX_SITES)]
    rows = {}
    for name, (full, six) in {"In the world": runs, "On the pelvis": [rot.between(r[:, :1], r) for r in runs]}.items():
        errors = np.degrees(rot.angle(rot.between(full, six))).mean(0)[SITE_JOINTS]
        row = {site: float(error) for site, error in zip(SITES, errors, strict=True) if site not in SIX_SITES}
        rows[name] = {"Mean °": float(np.mean(list(row.values()))), **row}
    return rows


def main() -> None:
    folder, model = Path(os.environ["NOCAM_DATA"], "imu", "recordings"), next(iter(sys.argv[1:]), None)
    sets = {"pelvis, thighs, shanks, feet": None, "pelvis, shanks": "pelvis,left_shank,right_shank"}
    tables = {
        "neura_s02_walk": {
            name: against_vicon(folder / "neura_s02_walk", sites, model) for name, sites in sets.items()
        },
        "qmt_full_body": withheld(folder / "qmt_full_body", model),
    }
    print(Report("Real sensors", "People whom the models have not seen.", tables).markdown())


if __name__ == "__main__":
    main()
