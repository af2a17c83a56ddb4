"""`nocam track`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nocam.cli.messages import say, say_all, wrote
from nocam.cli.options import (
    BoneNames,
    Calibrated,
    Calibration,
    Fps,
    Height,
    InPlace,
    Inputs,
    Map,
    ModelFile,
    Osim,
    Pose,
    RadarHeight,
    RadarTilt,
    Rate,
    RigFile,
    Sites,
    Steps,
)
from nocam.errors import NocamError

if TYPE_CHECKING:
    from nocam.pipeline.batch import Outcome


def track(
    inputs: Inputs,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="PATH", help="The file to write, or a folder/ for an output of each trial."
        ),
    ],
    height: Height = None,
    map: Map = None,
    rig: RigFile = None,
    sites: Sites = None,
    calibrated: Calibrated = False,
    pose: Pose = None,
    calibration: Calibration = None,
    calibration_angles: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .mot of the angles measured in that static trial; with --osim."),
    ] = None,
    radar_height: RadarHeight = None,
    radar_tilt: RadarTilt = None,
    model: ModelFile = None,
    denoising_steps: Steps = None,
    rate: Rate = None,
    fps: Fps = None,
    osim: Osim = None,
    in_place: InPlace = False,
    causal: Annotated[
        bool, typer.Option("--causal", help="Don't look ahead: the IMUs' poses as they would be live.")
    ] = False,
    bone_names: BoneNames = "smpl",
    format: Annotated[
        str | None, typer.Option(metavar="SUFFIX", help="Of the outputs in a folder. [default: npz; mot with --osim]")
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Trials tracked at once. [default: one a core]")] = None,
) -> None:
    """Turn a recording of IMUs, a radar or both into motion.

    The output's suffix picks the format: .npz, .bvh, .glb, .gltf, .smpl.npz, .trc, .c3d, .csv, or .mot with --osim.
    With a folder as the output, each trial gets a file, and the exit status is 1 if some failed, and 2 if all did.
    """
    from nocam.pipeline.batch import track_to_file
    from nocam.pipeline.outputs import names_a_folder

    options: dict[str, Any] = dict(  # noqa: C408
        height=height, map=map, sites=sites, calibrated=calibrated, pose=pose, calibration=calibration,
        calibration_angles=calibration_angles, radar_height=radar_height, radar_tilt=radar_tilt, model=model,
        denoising_steps=denoising_steps, rate=rate, fps=fps, rig=rig, osim=osim, in_place=in_place, causal=causal,
    )  # fmt: skip
    if names_a_folder(output):
        return _track_trials(inputs, Path(output), format, jobs, bone_names, options)
    if format:
        raise NocamError(f"--format is for a folder of outputs. The suffix of {output} picks its format.")
    for motion, path in track_to_file(inputs, output, bone_names, **options):
        say_all(motion.notes)
        wrote(motion, path)


def _track_trials(
    inputs: list[Path], folder: Path, format: str | None, jobs: int | None, bone_names: str, options: dict[str, Any]
) -> None:
    from nocam.formats.trials import SUMMARY
    from nocam.pipeline.batch import track_trials

    said = set()

    def progress(outcome: Outcome) -> None:
        """A remark that differs only in its figures is made once. The summary has them all."""
        say(f"{outcome.trial}: {outcome.status}" + f", {outcome.frames} frames." * bool(outcome.output))
        for note in outcome.notes.splitlines():
            gist = re.sub(r"\d+", "", note)
            if gist not in said or outcome.status == "failed" or note.startswith("Warning"):
                say(f"  {note}")
                said.add(gist)

    outcomes = track_trials(inputs, folder, format, jobs=jobs, bone_names=bone_names, progress=progress, **options)
    written, failed = sum(bool(one.output) for one in outcomes), sum(one.status == "failed" for one in outcomes)
    say(f"Wrote {written} of {written + failed} trials to {folder}; see {folder / SUMMARY}.")
    if failed:
        raise typer.Exit(1 if written else 2)
