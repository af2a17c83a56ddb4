"""Where to put a number of IMUs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from nocam.errors import NocamError, unknown
from nocam.evaluate.pictures import check_picture, save_picture
from nocam.evaluate.report import Report
from nocam.evaluate.set_scores import GOALS, MIRROR_IMAGE, SetScores, as_set, sites_of, subsets
from nocam.files import PathLike, as_paths
from nocam.imu.sites import site_names

_MEANINGS = {
    "all": "the mean angle error of 17 segments against the pelvis",
    "legs": "the mean angle error of hips, knees and ankles",
    "arms": "the mean angle error of shoulders and elbows",
    "back": "the mean angle error of spine, neck and head",
    "travel": "the error of the pelvis's travel over 2 s",
}


@dataclass(frozen=True)
class Choice:
    sites: tuple[str, ...]
    errors: dict[str, float]
    """For each goal: degrees, and centimetres for "travel"."""
    measured: bool
    """If false, the errors are estimated from those of similar sets."""


@dataclass(frozen=True)
class Advice:
    goal: str
    ranking: list[Choice]
    """The sets of as many sensors as were asked for, the best first."""
    by_count: list[Choice]
    """The best set of one sensor, of two, and so on."""
    about: str

    def report(self) -> Report:
        def row(choice: Choice) -> dict[str, float]:
            return {GOALS[goal]: choice.errors[goal] for goal in dict.fromkeys([self.goal, *GOALS])}

        def label(choice: Choice) -> str:
            return ",".join(choice.sites) + " (estimated)" * (not choice.measured)

        count = len(self.ranking[0].sites)
        tables = {
            f"The best sets of {count}": {label(choice): row(choice) for choice in self.ranking},
            "The best of each size": {
                f"{len(choice.sites)}: {_in_short(label(choice))}": row(choice) for choice in self.by_count
            },
        }
        return Report(f"Where to put {count} sensor{'s' * (count > 1)}, for {self.goal}", self.about, tables)

    def plot(self, path: PathLike) -> None:
        """The error against the number of sensors, as .png, .svg or .pdf."""
        check_picture(path)
        from matplotlib.figure import Figure

        figure = Figure((7, 4), layout="constrained")
        axes, counts = figure.subplots(), [len(choice.sites) for choice in self.by_count]
        axes.plot(counts, [choice.errors[self.goal] for choice in self.by_count], "o-", label="the best of each size")
        best = self.ranking[0]
        axes.plot(len(best.sites), best.errors[self.goal], "o", markersize=11, label=_in_short(",".join(best.sites)))
        axes.set(xlabel="Number of simulated sensors", xticks=counts, ylabel=GOALS[self.goal].split()[1])
        axes.set(title=_MEANINGS[self.goal].capitalize(), ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.grid(alpha=0.3)
        axes.legend()
        save_picture(figure, path)


def _in_short(label: str) -> str:
    """A left and a right site as their plural."""
    for limb, both in {"foot": "feet"}.items() | {(n, f"{n}s") for n in ("upper_arm", "wrist", "thigh", "shank")}:
        label = label.replace(f"left_{limb},right_{limb}", both)
    return label.replace(",", ", ")


def advise(
    sensors: int = 3,
    goal: str = "all",
    sites: str | Iterable[str] = "all",
    motions: PathLike | Iterable[PathLike] = (),
    *,
    top: int = 5,
    model: PathLike | None = None,
    rate: float | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Advice:
    """Rank the sets of `sensors` IMUs by their error. The options are those of `nocam advise`.

    Args:
        sensors: How many there are to wear.
        goal: What should come out best: "all", "legs", "arms", "back" or "travel".
        sites: Choose among these only.
        motions: Files or folders of your own motion to measure on. Without them, the shipped table answers.
        top: How many sets to rank.
        model: A model file to measure in place of the shipped one. It needs `motions`.
        rate: Frames a second of motion files that state none.
        progress: Hears how far the measuring has got.
    """
    allowed, goal = as_set(site_names(sites)), goal.strip().lower()
    paths = as_paths(motions)
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    if sensors not in range(1, allowed.bit_count() + 1):
        raise NocamError(f"--sensors is {sensors}. Expected 1 to {allowed.bit_count()}, the number of sites.")
    if top < 1:
        raise NocamError(f"--top is {top}. Expected 1 or more.")
    if paths:
        from nocam.evaluate.set_search import score_own_motion  # loads SciPy and the model

        scores = score_own_motion(paths, allowed, goal, sensors, model, rate, progress)
    elif model is None and rate is None:
        scores = SetScores.load()
    else:
        raise NocamError("--model and --rate are for measuring on your own motion. Give motion files too.")

    sets = subsets(allowed)
    if scores.symmetric:
        sets = sets[(sets <= MIRROR_IMAGE[sets]) | ~np.isin(MIRROR_IMAGE[sets], sets)]
    # Where the search itself covered these sites, what it left untried promised less.
    if paths or allowed == as_set(site_names("all")):
        sets = sets[np.isin(sets, [*scores.errors])]
    errors = scores.estimate(sets)
    order = errors[:, [*GOALS].index(goal)].argsort(kind="stable")

    def best(count: int, most: int) -> list[Choice]:
        rows = order[np.bitwise_count(sets[order]) == count][:most]
        return [
            Choice(sites_of(one), dict(zip(GOALS, figures, strict=True)), one in scores.errors)
            for one, figures in zip(sets[rows].tolist(), errors[rows].tolist(), strict=True)
        ]

    about = f"Ranked by {_MEANINGS[goal]}. {scores.about}" + " A set's mirror image is as good." * scores.symmetric
    by_count = [best(count + 1, 1)[0] for count in range(allowed.bit_count())]
    return Advice(goal, best(sensors, top), by_count, about)
