"""Measuring sensor sets on known motion. Of the 8191, those that promise most are tried."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import metrics
from nocam.body.skeleton import joints
from nocam.evaluate.imu import track
from nocam.evaluate.set_scores import GOALS, SetScores, as_set, sites_of, subsets
from nocam.evaluate.trials import Trials, simulated_sensors
from nocam.formats.datasets.clip import Clip
from nocam.imu.faults import TYPICAL, lose
from nocam.imu.models import load_imu_model
from nocam.imu.sites import SITES, SIX_SITES
from nocam.learn.corpus import VALIDATION_SUBJECTS

if TYPE_CHECKING:
    from nocam.files import PathLike

Progress = Callable[[str], None]
_EXCERPT_SECONDS, _TRAVEL_SECONDS = 5.0, 2.0
_PARTS = (
    joints("hip", "knee", "ankle"),
    joints("shoulder", "elbow"),
    joints("spine1", "spine2", "spine3", "neck", "head"),
)


class Bench:
    """Excerpts of motion with all 13 sensors simulated once, so that every set meets the same faults."""

    def __init__(self, trials: Trials, excerpts: int, model: PathLike | None, symmetric: bool) -> None:
        self._model, self._clips = load_imu_model(model), _excerpts(trials, excerpts)
        self._frames = [simulated_sensors(clip, SITES, TYPICAL, False, seed) for seed, clip in enumerate(self._clips)]
        seconds = sum(clip.seconds for clip in self._clips)
        about = f"Measured with simulated sensors and typical faults, on {seconds:.0f} s of motion"
        self.scores = SetScores(about, hashlib.sha256(self._model.path.read_bytes()).hexdigest(), symmetric)

    def measure(self, sets: Iterable[int]) -> None:
        for chosen in map(int, sets):
            if chosen not in self.scores.errors:
                self.scores.add(chosen, self._errors(~np.isin(SITES, sites_of(chosen))))

    def search(self, allowed: int, goals: Iterable[str], counts: Iterable[int], tries: int) -> None:
        """For each goal and count, measure the sets that the scores so far rank highest."""
        sets = subsets(allowed)
        expected = self.scores.estimate(sets)
        for goal, count in product(goals, counts):
            among = np.bitwise_count(sets) == count
            self.measure(sets[among][expected[among, [*GOALS].index(goal)].argsort()[:tries]])

    def _errors(self, bare: np.ndarray) -> list[float]:
        rows = []
        for clip, frames in zip(self._clips, self._frames, strict=True):
            estimate, truth = track(self._model, clip, lose(frames, bare)), clip.motion
            local = metrics.local_angles(estimate, truth)
            travel = metrics.root_error(estimate, truth, min(_TRAVEL_SECONDS, (len(truth) - 1) / truth.fps))
            whole = metrics.global_angles(estimate, truth).mean()
            rows.append([whole, *(local[:, part].mean() for part in _PARTS), 100 * travel])
        return np.mean(rows, 0).tolist()


def _excerpts(clips: Iterable[Clip], most: int) -> list[Clip]:
    """At random, with the people taking turns."""
    rng, kept = np.random.default_rng(0), list[Clip]()
    for clip in clips:
        pieces = max(int(clip.seconds / _EXCERPT_SECONDS), 1)
        size = min(round(_EXCERPT_SECONDS * clip.motion.fps), len(clip.motion))
        margin = (len(clip.motion) - pieces * size) // 2
        kept += [clip.cut(slice(margin + size * piece, margin + size * (piece + 1))) for piece in range(pieces)]
    turns, order = Counter[str](), []
    for index in rng.permutation(len(kept)):
        turns[kept[index].subject] += 1
        order.append((turns[kept[index].subject], index))
    return [kept[index] for _, index in sorted(order)[:most]]


def _at_random(allowed: int, each: int) -> list[int]:
    """Some sets of every size, from which to learn what each site is worth."""
    sets = np.random.default_rng(0).permutation(subsets(allowed))
    return [one for count in range(len(SITES)) for one in sets[np.bitwise_count(sets) == count + 1][:each]]


def score_own_motion(
    paths: Sequence[PathLike],
    allowed: int,
    goal: str,
    count: int,
    model: PathLike | None,
    rate: float | None,
    progress: Progress,
) -> SetScores:
    """About a hundred sets within `allowed`, most of them of `count` sensors."""
    bench = Bench(Trials(paths, rate=rate), 24, model, symmetric=False)
    bench.scores.about += " from your files."
    sets, counts = subsets(allowed), range(1, allowed.bit_count() + 1)
    bench.measure([*sets[np.bitwise_count(sets) == 1], *_at_random(allowed, 2)])
    for tries in 2, 2, 3, 3:
        progress(f"Measured {len(bench.scores.errors)} sets.")
        bench.search(allowed, [goal], counts, tries // 2)
        bench.search(allowed, [goal], [count], 4 * tries)
    return bench.scores


def build_table(
    paths: Sequence[PathLike],
    model: PathLike | None = None,
    progress: Progress = lambda _: None,
    excerpts: int = 32,
) -> SetScores:
    """The table that ships: every set of up to three sensors or within the usual six, and the best larger ones."""
    bench = Bench(Trials(paths, VALIDATION_SUBJECTS), excerpts, model, symmetric=True)
    bench.scores.about += " (walking, running, dance, sitting, lying, exercises) by people whom training never saw."
    every = as_set(SITES)
    sets = subsets(every)
    bench.measure([*sets[np.bitwise_count(sets) <= 3], *subsets(as_set(SIX_SITES)), *_at_random(every, 4)])
    for tries in 1, 1, 2, 3:
        progress(f"Measured {len(bench.scores.errors)} sets and mirror images.")
        bench.search(every, GOALS, range(4, len(SITES)), tries)
    return bench.scores
