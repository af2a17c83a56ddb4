"""The figures of one trial of an IMU evaluation, and of many together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nocam.body import metrics
from nocam.body.motion import Motion
from nocam.body.skeleton import joints
from nocam.evaluate.report import Row, Table
from nocam.evaluate.shared_joints import shared_errors

_NEED_TRAVEL = "RE2 m", "RE5 m", "RE10 m", "Slide", "Contact F1"


def trial_errors(estimate: Motion, truth: Motion, travels: bool = True, shared: bool = False) -> Row:
    """Every figure of one trial. Unless both motions travel, those that need a path are NaN.

    With `shared`, pose errors are over the joints that OpenSim's skeleton has too.
    """
    knees = [
        metrics.knee_angles(*(m.positions[:, joints(j)] for j in ("hip", "knee", "ankle"))) for m in (estimate, truth)
    ]
    row = metrics.motion_errors(estimate, truth) | metrics.knee_errors(*knees)
    if shared:
        row |= shared_errors(estimate, truth)
    if not travels:
        on_the_spot = (replace(m, positions=m.positions - m.positions[:, :1]) for m in (estimate, truth))
        row |= dict.fromkeys(_NEED_TRAVEL, np.nan) | {"Jitter": metrics.jitter(*on_the_spot)}
    return row


def _columns(trials: Table) -> dict[str, list[float]]:
    """Over the trials in which each figure could be measured."""
    rows = [*trials.values()]
    return {name: [row[name] for row in rows if np.isfinite(row[name])] or [np.nan] for name in rows[0]}


def means(scores: Mapping[str, Table]) -> Table:
    """A row for each system, from its rows by trial."""
    return {label: {name: float(np.mean(v)) for name, v in _columns(rows).items()} for label, rows in scores.items()}


def worsts(scores: Mapping[str, Table]) -> Table:
    """Each figure of the trial in which it is worst."""
    return {
        label: {name: min(v) if name == "Contact F1" else max(v, key=abs) for name, v in _columns(rows).items()}
        for label, rows in scores.items()
    }
