"""`nocam track`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nocam.cli.options import BoneNames, Fps, InPlace, ModelFile, Osim, RadarHeight, RadarTilt, Rate, Steps, say
from nocam.errors import NocamError
from nocam.files import refuse_overwrite

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.pipeline.batch import Outcome

Inputs = Annotated[list[Path], typer.Argument(help="The files of a recording, or a folder or zip of one or more.")]
Height = Annotated[float | None, typer.Option(metavar="M", help="The person's height in metres.")]
Map = Annotated[list[str] | None, typer.Option(metavar="ID=SITE", help="Where a sensor was worn, or none; repeat it.")]
RigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A rig file, as `nocam check` drafts, or OpenSense's mapping XML.")
]
Sites = Annotated[str | None, typer.Option(metavar="A,B", help="Use only these of the sensors.")]
Calibrated = Annotated[
    bool, typer.Option("--calibrated", help="The table holds segment orientations and acceleration without gravity.")
]
Pose = Annotated[str | None, typer.Option(help="How the wearer stands at the start: arms-down (default) or t-pose.")]
Calibration = Annotated[
    Path | None, typer.Option(metavar="TRIAL", help="Calibrate from this static or walking trial: its path or name.")
]


def track(
    inputs: Inputs,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write, or a folder for an output of each trial.")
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
    bone_names: BoneNames = "smpl",
    format: Annotated[
        str | None, typer.Option(metavar="SUFFIX", help="Of the outputs in a folder. [default: npz; mot with --osim]")
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Trials tracked at once. [default: one a core]")] = None,
) -> None:
    """Turn a recording of IMUs, a radar or both into full-body motion.

    The output's suffix picks the format: .npz, .bvh, .glb, .gltf, .smpl.npz, .trc, .c3d, .csv, or .mot with --osim.
    With a folder as the output, each trial gets a file, and the exit status is 1 if some failed, and 2 if all did.
    """
    from nocam.formats.motion.mot import check_model
    from nocam.formats.motions import for_people, writer_for
    from nocam.pipeline.options import Options
    from nocam.pipeline.track import input_files, track_people

    options: dict[str, Any] = dict(  # noqa: C408
        height=height, map=map, sites=sites, calibrated=calibrated, pose=pose, calibration=calibration,
        calibration_angles=calibration_angles, radar_height=radar_height, radar_tilt=radar_tilt, model=model,
        denoising_steps=denoising_steps, rate=rate, fps=fps, rig=rig, osim=osim, in_place=in_place,
    )  # fmt: skip
    if output.is_dir() or not output.suffix:
        return _track_trials(inputs, output, format or ("mot" if osim else "npz"), jobs, bone_names, options)
    if format:
        raise NocamError(f"--format is for a folder of outputs. The suffix of {output} picks its format.")
    chosen = Options(**options)
    refuse_overwrite(output, kept := input_files(chosen.find(inputs), chosen))
    writer_for(output, bone_names)
    check_model(output, osim is not None)
    people = track_people(inputs, **options)
    for motion, path in zip(people, for_people(output, len(people)), strict=True):
        refuse_overwrite(path, kept)
        for note in motion.notes:
            say(note)
        save(motion, path, bone_names)


def _track_trials(
    inputs: list[Path], folder: Path, format: str, jobs: int | None, bone_names: str, options: dict[str, Any]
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


def save(motion: Motion, output: Path, bone_names: str = "smpl") -> None:
    motion.save(output, bone_names)
    units = ", in centimetres" if output.suffix.lower() == ".bvh" else ""
    frames = f"{len(motion)} frames at {motion.fps:.5g} Hz" if len(motion) > 1 else "1 frame"
    say(f"Wrote {output}: {frames}{units}.")
