"""Tracking to files: one recording, or a day's trials on every core, with a summary."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from nocam.errors import NocamError
from nocam.files import atomic_write
from nocam.formats.recognition import unreadable
from nocam.formats.table import head_of
from nocam.formats.trials import SUMMARY, Trial
from nocam.imu.file_calibration import CalibrationTrial
from nocam.pipeline.calibration import calibration_files, calibration_from
from nocam.pipeline.options import Options
from nocam.pipeline.outputs import check_output, save_people
from nocam.pipeline.track import input_files, track_people, track_trial
from nocam.pipeline.workers import run_each, usual_jobs
from nocam.runtime.threads import one_thread

if TYPE_CHECKING:
    from nocam.body.motion import Motion
    from nocam.files import PathLike
    from nocam.pipeline.options import Inputs


@dataclass(frozen=True)
class Outcome:
    """A row of the summary."""

    trial: str
    status: Literal["ok", "warnings", "failed", "skipped"]
    output: str = ""
    frames: int = 0
    seconds: float = 0.0
    notes: str = ""
    """What tracking said, or why it failed; a line for each."""


def track_to_file(
    inputs: Inputs, output: PathLike, bone_names: str = "smpl", **options: Any
) -> list[tuple[Motion, Path]]:
    """Track one recording to `output`, and anybody else whom a radar saw to files beside it."""
    chosen = Options(**options)
    check_output(output, kept := input_files(chosen.find(inputs), chosen), bone_names, chosen.osim)
    return save_people(track_people(inputs, **options), output, kept, bone_names)


def track_trials(
    inputs: Inputs,
    folder: PathLike,
    format: str | None = None,
    *,
    jobs: int | None = None,
    bone_names: str = "smpl",
    progress: Callable[[Outcome], object] = lambda _: None,
    **options: Any,
) -> list[Outcome]:
    """Track each trial to `folder/<trial>.<format>`, going on past those that fail, and write `summary.csv`.

    The format is npz unless given, or mot with `osim`.
    `options` are those of `track`. `jobs` processes run at once, by default one a core, as far as memory goes.
    As they import the main module, a script must call this under `if __name__ == "__main__"`, or with `jobs=1`.
    """
    chosen, folder = Options(**options), Path(folder)
    found = chosen.find(inputs)
    calibration_trial = calibration_files(chosen, found.trials)
    suffix = (format or ("mot" if chosen.osim else "npz")).strip(".").lower()
    outputs = [folder / f"{trial.name}.{suffix}" for trial in found.trials]
    _check_outputs(folder, outputs, input_files(found, chosen), bone_names, chosen)
    work = partial(_track_one, chosen, *calibration_from(chosen, calibration_trial), bone_names)
    outcomes = []
    for outcome in run_each(work, found.trials, outputs, usual_jobs(found.trials) if jobs is None else jobs):
        progress(outcome)
        outcomes.append(outcome)
    for path in (path for path in found.skipped if not path.resolve().is_relative_to(folder.resolve())):
        outcomes.append(Outcome(path.name, "skipped", notes=_why_unreadable(path)))
        progress(outcomes[-1])
    _write_summary(folder / SUMMARY, outcomes)
    return outcomes


def _check_outputs(folder: Path, outputs: list[Path], kept: list[PathLike], bone_names: str, options: Options) -> None:
    if folder.exists() and not folder.is_dir():
        raise NocamError(f"{folder} is a file. Name a folder for the trials' outputs.")
    for output in outputs:
        check_output(output, kept, bone_names, options.osim)
    summary = folder / SUMMARY
    if summary in outputs or (summary.exists() and not head_of(summary).startswith(b"trial,status,output")):
        raise NocamError(f"{summary} would be overwritten by the summary. Move it, or choose another folder.")


@one_thread()
def _track_one(
    options: Options,
    calibration: CalibrationTrial | None,
    notes: list[str],
    bone_names: str,
    trial: Trial,
    output: Path,
) -> Outcome:
    try:
        people = track_trial(trial, options, calibration, notes)
        paths = [path for _, path in save_people(people, output, trial.files, bone_names)]
        motion = replace(
            people[0], notes=(*people[0].notes, *(f"Another person is in {one.name}." for one in paths[1:]))
        )
    except Exception as error:  # whatever goes wrong with one trial, the others are still wanted
        reason = str(error) if isinstance(error, NocamError) else f"{trial.files[0]}: unexpected {error!r}."
        stale = f"\n{output} is from an earlier run." if output.exists() else ""
        return Outcome(trial.name, "failed", notes=reason + stale)
    warned, seconds = any("Warning: " in note for note in motion.notes), float(motion.time[-1] - motion.time[0])
    return Outcome(
        trial.name, "warnings" if warned else "ok", output.name, len(motion), round(seconds, 3), "\n".join(motion.notes)
    )


def _why_unreadable(path: Path) -> str:
    try:
        return str(unreadable(path)).partition(" Formats: ")[0]
    except NocamError as error:
        return str(error)


def _write_summary(path: Path, outcomes: Sequence[Outcome]) -> None:
    def as_text(cell: object) -> object:
        """A spreadsheet would run a name that starts like a formula."""
        if not isinstance(cell, str):
            return cell
        return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + " ".join(cell.splitlines())

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(field.name for field in fields(Outcome))
    writer.writerows(map(as_text, astuple(outcome)) for outcome in outcomes)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode(errors="replace"))
