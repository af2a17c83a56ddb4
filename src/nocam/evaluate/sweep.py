"""DiffusionPoser's sweeps over sensor sets: its tables 4 to 6 and its figure 2."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError, unknown
from nocam.evaluate import shared_joints
from nocam.evaluate.imu import track
from nocam.evaluate.pictures import check_picture, save_picture
from nocam.evaluate.report import Report, Table
from nocam.evaluate.trial_scores import means, trial_errors, worsts
from nocam.evaluate.trials import Trials, recorded_sensors, simulated_sensors
from nocam.imu.faults import faults_named
from nocam.imu.models import DenoisingSteps, on_opensim_skeleton
from nocam.imu.sites import SITES, SIX_SITES
from nocam.learn.trackers import load_fastest

if TYPE_CHECKING:
    from nocam.files import PathLike

COLUMNS = "GA °", "legsLA °", "backLA °", "Jitter", "RE2 m", "RE10 m"
BEST = "Figure 2: the best of table 5"
_THIGHS, _SHANKS, _FEET, _ARMS, _WRISTS = _PAIRS = [
    (f"left_{limb}", f"right_{limb}") for limb in ("thigh", "shank", "foot", "upper_arm", "wrist")
]
_SETS: dict[str, list[tuple[str, ...]]] = {
    "4": [
        *(("pelvis", "head", *pair) for pair in _PAIRS),
        *(first + second for first, second in combinations(_PAIRS, 2)),
        *((trunk, *pair) for trunk in ("pelvis", "head") for pair in _PAIRS),
        *(("pelvis", site) for pair in _PAIRS for site in pair),
        *_PAIRS,
        *(("head", site) for site in ("pelvis", *_ARMS, *_WRISTS)),
    ],
    "5": [sites for count in range(len(SIX_SITES), 0, -1) for sites in combinations(SIX_SITES, count)],
    "6": [
        SIX_SITES, ("pelvis", "head", "right_wrist", *_SHANKS), ("pelvis", "head", *_SHANKS), ("pelvis", *_SHANKS),
        _SHANKS, ("head",),
    ],
}  # fmt: skip


def sweep_sensors(
    paths: Sequence[PathLike],
    tables: Collection[str] | None = None,
    model: PathLike | None = None,
    faults: str = "clean",
    subjects: Iterable[str] | None = None,
    seed: int = 0,
    *,
    body_model: PathLike | None = None,
    denoising_steps: DenoisingSteps = None,
    rate: float | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Report:
    """The tables named among "4", "5" and "6"; by default, all that the data allow. `progress` hears of each clip.

    Table 4 takes root motion, table 6 real sensors too. Table 5 is on real sensors if there are any.
    """
    if wrong := set(tables or ()) - _SETS.keys():
        raise unknown("table", min(wrong), _SETS)
    loaded, flaws = load_fastest(model, denoising_steps, seed), faults_named(faults)
    trials, shared = Trials(paths, subjects, body_model, rate), on_opensim_skeleton(loaded)
    plan: dict[str, list[str]] = {}
    scores: dict[str, Table] = defaultdict(dict)
    for index, clip in enumerate(trials):
        if not index:
            real = clip.sensors is not None
            plan = _plan(tables, real, clip.travels)
        elif real != (clip.sensors is not None):
            raise NocamError(f"{clip.name}: only some of the clips have real sensors. Sweep one data set at a time.")
        for label in dict.fromkeys(label for labels in plan.values() for label in labels):
            names, kind = label.split()
            sites = names.split(",")
            frames = (
                recorded_sensors(clip, sites)
                if kind == "(real)"
                else simulated_sensors(clip, sites, flaws, False, seed + index)
            )
            errors = trial_errors(track(loaded, clip, frames), clip.motion, clip.travels, shared)
            scores[label][clip.name] = {column: errors[column] for column in COLUMNS}
        progress(f"Scored {clip.name}.")

    mean, worst = (
        {f"Table {number}": {label: rows[label] for label in labels} for number, labels in plan.items()}
        for rows in (means(scores), worsts(scores))
    )
    if "5" in plan:
        mean[BEST] = _best(mean["Table 5"])
    about = trials.about(f"Each row says whether its sensors are real or simulated ({faults}).")
    about += f" {shared_joints.ABOUT}" * shared
    return Report(
        "Sensor sets", f"{about} Model: {loaded.path.name}. In brackets: the worst clip.", mean, worst, scores
    )


def _plan(tables: Collection[str] | None, real: bool, travels: bool) -> dict[str, list[str]]:
    """Each table's rows."""
    if tables and "6" in tables and not real:
        raise NocamError("Table 6 compares real sensors with simulated ones. Give TotalCapture, or leave it out.")
    kinds = {"4": ["simulated"], "5": ["real" if real else "simulated"], "6": ["real", "simulated"]}
    possible = {"4": travels, "5": True, "6": real and travels}
    return {
        number: [f"{','.join(sorted(sites, key=SITES.index))} ({kind})" for sites in sets for kind in kinds[number]]
        for number, sets in _SETS.items()
        if (number in tables if tables else possible[number])
    }


def _best(table: Table) -> Table:
    """For each number of sensors, the lowest value that any set reaches in each column."""
    best: Table = {}
    for label, row in reversed(table.items()):
        so_far = best.setdefault(str(label.count(",") + 1), dict(row))
        so_far |= {column: float(np.fmin(value, so_far[column])) for column, value in row.items()}
    return best


def check_figure(path: PathLike, tables: Collection[str] | None) -> None:
    """Refuse a figure that can't be drawn, before the sweep has run."""
    check_picture(path)
    if tables and "5" not in tables:
        raise NocamError("The figure is drawn from table 5. Add it to --tables.")


def write_figure(report: Report, path: PathLike) -> None:
    """Each metric against the number of sensors, for the best set of that many."""
    from matplotlib.figure import Figure

    best = report.tables[BEST]
    figure = Figure((9, 5), layout="constrained")
    for axes, column in zip(figure.subplots(2, 3, sharex=True).flat, COLUMNS, strict=True):
        axes.plot([*map(int, best)], [row[column] for row in best.values()], "o-")
        axes.set(ylabel=column, xticks=[*map(int, best)], ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.grid(alpha=0.3)
    kind = "real" if next(iter(report.tables["Table 5"])).endswith("(real)") else "simulated"
    figure.supxlabel(f"Number of {kind} sensors, the best set among pelvis, head, wrists and shanks")
    save_picture(figure, path)
