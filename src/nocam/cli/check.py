"""`nocam check`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import printable, say
from nocam.cli.options import (
    Calibrated,
    Calibration,
    Height,
    Inputs,
    Json,
    Map,
    Pose,
    RadarHeight,
    RadarTilt,
    Rate,
    RigFile,
    Sites,
)
from nocam.errors import NocamError
from nocam.files import atomic_write


def check(
    inputs: Inputs,
    as_json: Json = False,
    draft_rig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a rig file for these sensors, for you to complete.")
    ] = None,
    height: Height = None,
    map: Map = None,
    rig: RigFile = None,
    sites: Sites = None,
    calibrated: Calibrated = False,
    pose: Pose = None,
    calibration: Calibration = None,
    radar_height: RadarHeight = None,
    radar_tilt: RadarTilt = None,
    rate: Rate = None,
) -> None:
    """Say what is in these files, and what is wrong with them.

    Exits with 0 for files that can be read, whatever the findings.
    """
    from nocam.pipeline.check import check

    if draft_rig and draft_rig.exists():
        raise NocamError(f"{draft_rig} exists, and a draft would overwrite it. Choose another name.")
    report = check(
        inputs, height=height, map=map, rig=rig, sites=sites, calibrated=calibrated, pose=pose, calibration=calibration,
        radar_height=radar_height, radar_tilt=radar_tilt, rate=rate,
    )  # fmt: skip
    if draft_rig and not report.rig:
        raise NocamError("A rig file is for IMUs, and this is a radar's recording. Leave out --draft-rig.")
    print(json.dumps(report.as_json(), indent=2) if as_json else printable(str(report)))
    if draft_rig and report.rig:
        with atomic_write(draft_rig) as file:
            file.write(report.rig.encode())
        say(f"Wrote {draft_rig}. Complete it, and give it with --rig.")
    elif report.lacks_sites and not (as_json or rig):
        print(f"\nA draft of the rig file; --draft-rig FILE saves it, for --rig:\n\n{report.rig}", end="")
