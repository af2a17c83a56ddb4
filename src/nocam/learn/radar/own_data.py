"""Training the radar recipe on whatever a user has: data sets, captures with labels, and motions to simulate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nocam.body import keypoint_metrics as metrics
from nocam.body import rotations as rot
from nocam.body.keypoints import KEYPOINT_NAMES, keypoints
from nocam.body.presence import presence
from nocam.body.timing import stretches
from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.datasets.radar_dataset import is_radar_dataset
from nocam.formats.motion_inputs import SUFFIXES, kind_of, read_motion
from nocam.formats.npz import load_arrays
from nocam.formats.radar import keypoint_table
from nocam.formats.table import head_of
from nocam.learn.corpus_files import CorpusFiles
from nocam.learn.radar.recipe import RadarRecipe, split_off
from nocam.learn.radar.simulated import Motions, read_motions
from nocam.learn.trainer import Budget, train
from nocam.pipeline.options import Options
from nocam.radar.axes import measured
from nocam.radar.label_alignment import Labels, align_labels
from nocam.radar.labelled import Labelled
from nocam.radar.offline import track_and_mount, track_radar
from nocam.radar.recording import Mounting, RadarRecording
from nocam.runtime.model import Model, load_model

_WITHHELD_SHARE = 0.2
_DOUBTFUL = 0.4
_PRETRAINING_WINDOW = 24
"""Frames. A window teaches about one heading, so many short ones teach faster."""
_FINE_TUNING = {"learning_rate": 1e-3, "denoiser_from": 0.0, "validate_every": 200}
_OWN_PEOPLE = {"new_person": 0.0, "own_doubt": 1.0}


def train_on_own_data(
    recipe: RadarRecipe,
    paths: Sequence[PathLike],
    folder: PathLike,
    budget: Budget | None = None,
    seed: int = 0,
    start_from: Model | None = None,
    rate: float | None = None,
    mounting: Mounting | None = None,
    say: Callable[[str], None] = print,
) -> Path:
    """Train, and tell `say` how labels were aligned and what the error is before and after. Returns the model file.

    A capture's files come first and its labels after them; several such groups may follow one another.
    Folders of motions and files of many clips are simulated. With real data too, a new run first pretrains on them.
    """
    if recipe.frozen and not start_from:
        raise NocamError("With frozen=true, the first stage must come from somewhere. Give --from MODEL.")
    corpora = [path for path in map(Path, paths) if _is_corpus(path)]
    datasets, groups = _sort([path for path in map(Path, paths) if path not in corpora])
    reference = load_model(start_from, "radar")
    aligned = [part for files, labels in groups for part in _aligned(files, labels, rate, mounting, reference, say)]
    own, withheld = split_off(aligned, _WITHHELD_SHARE)
    training, validation = recipe.read(datasets)
    own, own_validation = split_off(own)
    training, validation = training + own, validation + own_validation

    usual = RadarRecipe()
    suited = (_FINE_TUNING if start_from and not recipe.frozen else {}) | (_OWN_PEOPLE if groups else {})
    if suited := {name: value for name, value in suited.items() if getattr(recipe, name) == getattr(usual, name)}:
        recipe = recipe.changed(suited)
        say(f"Settings for this kind of run: {', '.join(f'{name}={value}' for name, value in suited.items())}.")
    motions = read_motions(CorpusFiles(corpora)) if corpora else None
    data = recipe.data_from(training, validation, motions)
    if start_from:
        data.credits = list(dict.fromkeys([*start_from.description["credits"], *data.credits]))
    if not training:
        return train(recipe, paths, folder, budget, seed, start_from, data)

    scored = withheld or validation
    frames = sum(map(len, scored))
    stretch = f"{frames} withheld frames" if withheld else f"the {frames} validation frames"
    which = "starting" if start_from else "shipped"
    say(f"Before, with the {which} model, on {stretch}: {_error(scored, reference)}.")
    if motions and recipe.pretraining_steps and not start_from:
        say(f"Pretraining for {recipe.pretraining_steps} steps on simulated clouds.")
        start_from = _pretrained(recipe, corpora, motions, Path(folder, "pretraining"), seed)
    model_file = train(recipe, paths, folder, budget, seed, start_from, data)
    say(f"After, on {stretch}: {_error(scored, model_file)}.")
    return model_file


def _error(recordings: Sequence[Labelled], model: Model | Path) -> str:
    """Labels that are relative to the pelvis have no absolute error."""
    aligned, absolute = [], []
    for labelled in recordings:
        motion = track_radar(labelled.recording, model=model)
        assert motion.keypoints is not None
        estimate = motion.keypoints[labelled.frames_in(motion.time)]
        aligned.append(metrics.pelvis_aligned(estimate, labelled.keypoints))
        if labelled.recording.mounting:
            absolute.append(metrics.absolute(estimate, labelled.keypoints))
    errors = {"pelvis-aligned": aligned, "absolute": absolute}
    return ", ".join(f"{1000 * np.concatenate(parts).mean():.0f} mm {name}" for name, parts in errors.items() if parts)


def _is_corpus(path: Path) -> bool:
    return path.is_dir() or (path.suffix.lower() == ".npz" and kind_of(path) == "packed")


def _pretrained(recipe: RadarRecipe, corpora: list[Path], motions: Motions, folder: Path, seed: int) -> Model:
    """A first stage that has seen nothing real."""
    recipe = replace(recipe, conditions=(), steps=recipe.pretraining_steps, simulated=1.0, leave_out=-1, credit="")
    recipe = replace(recipe, window_lengths=(min(*recipe.window_lengths, _PRETRAINING_WINDOW),))
    return load_model(train(recipe, corpora, folder, seed=seed, data=recipe.data_from([], [], motions)), "radar")


def _sort(paths: Sequence[Path]) -> tuple[list[Path], list[tuple[list[Path], Labels]]]:
    """The data sets, and each capture's files with their labels."""
    datasets: list[Path] = []
    groups: list[tuple[list[Path], Labels]] = []
    waiting: list[Path] = []
    for path in paths:
        if path.suffix.lower() == ".npz" and is_radar_dataset(load_arrays(path)):
            datasets.append(path)
        elif labels := _labels(path):
            groups.append((waiting, labels))
            waiting = []
        else:
            waiting.append(path)
    if len(groups) == 1:  # then the order is of no account
        groups[0][0].extend(waiting)
    elif waiting:
        raise NocamError(f"{waiting[0]} has no labels. After each capture, give a motion file or a keypoint CSV.")
    if lone := next((labels for files, labels in groups if not files), None):
        raise NocamError(f"{lone.source} holds labels, and no capture comes before it. Give the radar's capture too.")
    return datasets, groups


def _labels(path: Path) -> Labels | None:
    """None for a file that holds none."""
    if keypoint_table.recognises(head_of(path)):
        time, places = keypoint_table.read_keypoint_table(path)
        known = np.isfinite(places).all(-1)
        if missing := [name for name, seen in zip(KEYPOINT_NAMES, known.any(0), strict=True) if not seen]:
            raise NocamError(f"{path} has no values for {', '.join(missing)}. Training needs all 17 keypoints.")
        return Labels(str(path), time[known.all(1)], places[known.all(1)])
    if path.suffix.lower() not in SUFFIXES:
        return None
    motion = read_motion(path)
    places = keypoints(motion.positions) if motion.keypoints is None else motion.keypoints
    present = presence(motion)
    return Labels(str(path), motion.time[present], places[present])


def _aligned(
    files: list[Path], labels: Labels, rate: float | None, mounting: Mounting | None, model: Model,
    say: Callable[[str], None],
) -> list[Labelled]:  # fmt: skip
    """The stretches of a capture that have labels."""
    options = Options(rate=rate)
    recording = options.read(options.find(files).only())
    if not isinstance(recording, RadarRecording):
        raise NocamError(f"{files[0]} is not a radar capture. The radar recipe trains on point clouds.")
    motion, found = track_and_mount(recording, None, mounting, model)
    for note in motion.notes:
        say(note)
    alignment = align_labels(labels, motion)
    turn = np.degrees(rot.to_rotvec(rot.from_matrix(alignment.rotation)))
    say(
        f"{labels.source} against {recording.source}: clock offset {alignment.offset:+.3f} s, "
        f"rotation vector ({', '.join(f'{part:.0f}' for part in turn)})°, "
        f"then shift ({', '.join(f'{part:.2f}' for part in alignment.shift)}) m; agreement {alignment.agreement:.2f}."
    )
    if alignment.agreement < _DOUBTFUL:
        say("The agreement is low, so this may be wrong. Start both with some arm raises and squats, facing the radar.")
    places, known = alignment.apply(labels).at(recording.time)
    plain = replace(recording, points=measured(recording)[0], mounting=found, floor_referenced=False)
    return [Labelled(plain, places).cut(start, stop) for start, stop in stretches(known)]
