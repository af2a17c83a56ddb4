"""Sorting files, folders and zips into trials, by what the files' names and headers say. Trials are never merged."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nocam.errors import NocamError
from nocam.files import PathLike, as_paths
from nocam.formats.archive import files_in, is_zip
from nocam.formats.imu.layout import Layout
from nocam.formats.recognition import ADC, CONFIG, FORMATS, RADAR_TABLE, RADARS, Recognised, recognise, unreadable
from nocam.formats.table import head_of

_TABLES = (".csv", ".txt", ".tsv", ".sto", ".mvnx", ".zip")
_STREAM = re.compile("(?i)(accel|gravity|gyro|inertial|magnet|orientation|quaternion|sensors|totalacc|wrist)")
SUMMARY = "summary.csv"


@dataclass(frozen=True)
class Trial:
    """The files of one recording."""

    name: str
    """Its own among the trials that were found together, and fit to be a file's name."""
    format: str | None
    """None for a file that was named as an input, and is no recording."""
    files: tuple[Path, ...]
    config: Path | None = None
    """A radar's configuration."""
    one_of_several: bool = False
    """The format has a file for each sensor."""


@dataclass(frozen=True)
class Found:
    trials: list[Trial]
    skipped: list[Path]
    """Tables in the folders that are no recordings, or too damaged to be recognised."""

    @property
    def files(self) -> list[Path]:
        return [path for trial in self.trials for path in (*trial.files, trial.config) if path]

    @property
    def notes(self) -> tuple[str, ...]:
        names = ", ".join(f"{path.parent.name}/{path.name}".lstrip("/") for path in self.skipped[:5]) + ", ..." * (
            len(self.skipped) > 5
        )
        return (f"Skipped, as in no format that nocam reads: {names}.",) if self.skipped else ()

    def only(self) -> Trial:
        first, *others = self.trials
        if not others:
            return first
        if unknown := next((trial for trial in self.trials if trial.format is None), None):
            raise unreadable(unknown.files[0])
        raise NocamError(
            f"{first.files[0]} ({first.format}) and {others[0].files[0]} ({others[0].format}) are not one recording: "
            f"the inputs hold {len(self.trials)} different trials. Give one, or give `nocam track -o` a folder."
        )


def find_trials(inputs: PathLike | Iterable[PathLike], declared: Layout | None = None) -> Found:
    """At least one trial. `declared` is the table that a rig file declares."""
    given = list(map(Path, as_paths(inputs)))
    if not given:
        raise NocamError("Give a file to read.")
    files: dict[Path, Recognised] = {}
    for path in given:
        if path.is_dir() or is_zip(path):
            inside = [_recognise_in_folder(file, declared) for file in files_in(path)]
            if not any(file.format for file in inside):
                raise _nothing_in(path, inside)
            files.update((file.path.absolute(), file) for file in inside)
        else:
            files[path.absolute()] = recognise(path, declared)
    # A sensor's folder has other files too (battery, metadata), and some of them look like radar tables.
    taken = {path.parent for path, file in files.items() if file.layout and file.layout.holds == "stream"}
    kept = [
        file
        for path, file in files.items()
        if file.format not in (None, RADAR_TABLE)
        or not _in_sensors_folder(path, taken)
        or (not file.format and _STREAM.match(path.stem))
    ]
    named = set(given)
    trials = _vendor_trials([file for file in kept if file.layout and file.layout.holds != "trial"])
    whole = [file for file in kept if file.format or file.path in named]
    trials += _file_trials([file for file in whole if not file.layout or file.layout.holds == "trial"], named)
    used = {trial.config for trial in trials}
    for file in kept:
        if file.format == CONFIG and file.path not in used and (file.path in named or not trials):
            raise NocamError(f"{file.path} is a TI configuration. Give it together with a radar's capture.")
    skipped = [file.path for file in kept if not file.format and file.path not in named]
    skipped = [path for path in skipped if path.suffix.lower() in _TABLES and path.name != SUMMARY]
    return Found(_named_apart(trials), skipped)


def _in_sensors_folder(path: Path, folders: set[Path]) -> bool:
    return path.parent in folders or (path.parent.name == "meta" and path.parent.parent in folders)


def _recognise_in_folder(path: Path, declared: Layout | None) -> Recognised:
    try:
        return recognise(path, declared)
    except NocamError:
        return Recognised(path, None)


def _nothing_in(folder: Path, files: Sequence[Recognised]) -> NocamError:
    if table := next((file.path for file in files if file.path.suffix.lower() in _TABLES), None):
        return unreadable(table)
    return NocamError(f"{folder} holds no file in a format that nocam reads: {', '.join(FORMATS)}.")


def _file_trials(files: Sequence[Recognised], named: set[Path]) -> list[Trial]:
    """Of the formats in which a file is a trial. A capture gets the configuration of its name, or the only one."""
    configs = [file.path for file in files if file.format == CONFIG]
    trials = []
    for file in (file for file in files if file.format != CONFIG):
        name = file.format or (ADC if configs and b"\0" in head_of(file.path) else None)
        near = [path for path in configs if path in named or path.parent == file.path.parent] if name in RADARS else []
        near = [path for path in near if path.stem == file.path.stem] or near
        if len(near) > 1:
            raise NocamError(f"{file.path} could go with {near[0]} or {near[1]}. Give it with its own configuration.")
        trials.append(Trial(file.path.stem, name, (file.path,), next(iter(near), None)))
    return trials


def _vendor_trials(files: Sequence[Recognised]) -> list[Trial]:
    """The sensors in one folder are a trial, unless a sensor occurs in two takes, or the takes are numbered."""
    folders = defaultdict(list)
    for file in files:
        folder = file.path.absolute().parent
        folders[file.format, folder.parent if file.layout and file.layout.holds == "stream" else folder].append(file)
    trials = []
    for (name, folder), members in folders.items():
        origins = {file.path: file.origin for file in members if file.origin}
        repeats = len({origin[:2] for origin in origins.values()}) > len({origin.sensor for origin in origins.values()})
        takes = defaultdict(list)
        for path, origin in origins.items():
            takes[origin.take if repeats or origin.numbered else ""].append(path)
        for take, paths in (takes or {"": [members[0].path]}).items():
            own = {path.absolute().parent for path in paths}
            place = own.pop() if len(own) == 1 else folder
            trials.append(Trial(take or place.name.removesuffix(".zip") or "trial", name, tuple(paths), None, True))
    return trials


def _named_apart(trials: list[Trial]) -> list[Trial]:
    """Where names clash, with their folders in front; where they still do, with a number behind."""
    counts = Counter(trial.name.lower() for trial in trials)
    folders = [trial.files[0].absolute().parent for trial in trials]
    clashing = [folder for trial, folder in zip(trials, folders, strict=True) if counts[trial.name.lower()] > 1]
    shared = len(Path(os.path.commonpath(clashing)).parts) if clashing else 0
    named: dict[str, Trial] = {}
    for trial, folder in zip(trials, folders, strict=True):
        parts = [*folder.parts[shared:], trial.name] if counts[trial.name.lower()] > 1 else [trial.name]
        stem = "_".join(dict.fromkeys(part.removesuffix(".zip") for part in parts))
        name = stem = "".join(char if char.isprintable() and char not in '\\/:*?"<>|' else "_" for char in stem)
        for number in range(2, len(trials) + 2):
            if name.lower() not in named:
                break
            name = f"{stem}_{number}"
        named[name.lower()] = replace(trial, name=name)
    return [named[name] for name in sorted(named)]
