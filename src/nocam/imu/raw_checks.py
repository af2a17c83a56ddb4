"""Checks on sensors whose orientation is to come from their gyroscope and acceleration."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nocam.checks import Check, corrected, passed, stop, warning
from nocam.imu.agreement import MOST_MISFIT, MOST_SCALE_ERROR, UNITS
from nocam.imu.conventions import ACCELERATION_UNITS, AXES, Conventions, axes_matrix
from nocam.imu.excerpts import clearly_worse, rms
from nocam.imu.fused_checks import IN_THE_RIG, listed, no_gravity, wrong_size
from nocam.imu.recording import GRAVITY, MOST_SPIN, ImuStream
from nocam.imu.strapdown import Strapdown, misfit, strapdown

_SAME = np.eye(3, dtype=np.float32)
_IN_UNITS = np.array([_SAME, _SAME * math.radians(1)])
_IN_AXES = np.array([axes_matrix(axes) for axes in AXES])
_BRISK_SPIN = 25.0
"""rad/s: more than a limb keeps up."""
_MOST_FIELD_CHANGE = 0.2
_EXCERPTS_TO_JUDGE_ALONE = 6


def check_raw(streams: Mapping[str, ImuStream]) -> tuple[dict[str, ImuStream], list[Check]]:
    """The streams in m/s² and rad/s, without a magnetometer that would do harm."""
    fixed = dict(streams)
    raw = {name: found for name, one in streams.items() if one.wxyz is None and (found := strapdown(one))}
    if not raw:
        return fixed, []
    means = {name: one.gravity(_IN_UNITS) for name, one in raw.items()}
    sizes = {name: np.linalg.norm(found, axis=-1) for name, found in means.items()}
    units = {name: _unit(size) for name, size in sizes.items()}
    if unknown := [name for name, unit in units.items() if unit is None]:
        who, size = listed(unknown, streams), float(np.median([np.median(sizes[name]) for name in unknown]))
        return fixed, [no_gravity(who) if size < 0.3 * GRAVITY else wrong_size(who, size)]
    misfits = {name: misfit(means[name] * ACCELERATION_UNITS[unit]) for name, unit in units.items() if unit}
    in_degrees = _in_degrees(streams, raw, misfits)

    checks = []
    for unit in UNITS[1:]:
        if names := [name for name in raw if units[name] == unit]:
            fix = Conventions(acceleration_unit=unit)
            checks.append(corrected("acceleration", f"Gravity shows that for {listed(names, streams)} {fix}."))
            fixed.update((name, fix.apply(fixed[name])) for name in names)
    if in_degrees:
        fix = Conventions(gyroscope_unit="deg/s")
        checks.append(corrected("gyroscope", f"Its size shows that for {listed(in_degrees, streams)} {fix}."))
        fixed.update((name, fix.apply(fixed[name])) for name in in_degrees)
    raw = {name: (strapdown(fixed[name]) or one) if checks else one for name, one in raw.items()}
    checks += [passed("acceleration", "It is in m/s², with gravity."), _gyroscopes(raw, streams)]

    changes = {name: change for name, one in raw.items() if (change := one.field_change(_SAME)) is not None}
    if bent := [name for name, change in changes.items() if change > _MOST_FIELD_CHANGE]:
        evidence = (
            f"The magnetic field at {listed(bent, streams)} changes by up to {max(changes.values()):.0%} within "
            "seconds: steel is near, or the magnetometer is uncalibrated or has other axes."
        )
        checks.append(corrected("magnetometer", evidence, "It was not used."))
        fixed.update((name, replace(fixed[name], magnetometer=None)) for name in bent)
    elif changes:
        checks.append(passed("magnetometer", f"The field is steady to {max(changes.values()):.0%}."))
    return fixed, checks


def _unit(sizes: np.ndarray) -> str | None:
    """By the sizes of gravity for each unit of the gyroscope. Mere movement can average 1 too, but not steadily."""
    typical = np.median(sizes, (1, 2)) / GRAVITY
    if ((typical > 1 / 2) & (typical < 2)).any():  # widely, as the gyroscope may be wrong too
        return UNITS[0]
    errors = {
        unit: np.median(np.abs(sizes * ACCELERATION_UNITS[unit] / GRAVITY - 1), (1, 2)).min() for unit in UNITS[1:]
    }
    return next((unit for unit, error in errors.items() if error < MOST_SCALE_ERROR), None)


def _in_degrees(
    streams: Mapping[str, ImuStream], raw: Mapping[str, Strapdown], misfits: Mapping[str, np.ndarray]
) -> list[str]:
    """A sensor that hardly turns cannot show its unit, and goes with the others."""

    def too_fast(spin: np.ndarray | None) -> bool:
        assert spin is not None
        speed = np.nan_to_num(np.abs(spin)).max(1)
        return bool(np.mean(speed > MOST_SPIN) > 0.001 or np.mean(speed > _BRISK_SPIN) > 0.05)

    def only_in_degrees(name: str) -> bool:
        """Wrong axes, too, make a gyroscope worse than none."""
        as_given, scaled = misfits[name]
        if not clearly_worse(as_given, scaled) or rms(raw[name].spin) < _BRISK_SPIN / 10:
            return False
        gravity = raw[name].gravity(_IN_AXES)
        return bool(scaled < misfit(gravity * (GRAVITY / np.median(np.linalg.norm(gravity, axis=-1).max(0)))).min())

    certain = [name for name in misfits if too_fast(streams[name].gyroscope) or only_in_degrees(name)]
    return [
        name for name, found in misfits.items() if name in certain or (certain and found[1] < 1.5 * found[0] + 0.05)
    ]


def _gyroscopes(raw: Mapping[str, Strapdown], everyone: Mapping[str, object]) -> Check:
    shaken = [name for name, one in raw.items() if np.linalg.norm(one.felt, axis=-1).std() > 1]
    if shaken and all(np.abs(raw[name].spin).max() < 0.2 for name in shaken):
        return stop(
            "gyroscope",
            f"{listed(shaken, everyone).capitalize()} is shaken about, and yet its gyroscope hardly turns.",
            "It seems to be in rad/s and labelled deg/s, or to be converted twice. Correct its unit.",
        )
    misfits = {name: misfit(one.gravity(_IN_AXES)) for name, one in raw.items()}
    alone = [[name] for name, one in raw.items() if len(one.spin) >= _EXCERPTS_TO_JUDGE_ALONE]
    for names in (list(raw), *alone):
        pooled = rms(np.array([misfits[name] for name in names]), 0)
        if clearly_worse(pooled[0], pooled.min()):
            fix = Conventions(gyroscope_axes=AXES[pooled.argmin()])
            return stop(
                "gyroscope",
                f"Gyroscope and acceleration of {listed(names, everyone)} have different axes: {fix}.",
                f"If the gyroscope is the one that differs, put {fix.declaration} {IN_THE_RIG}; if the "
                "acceleration is, give its acceleration_axes.",
            )
    worst = max(misfits, key=lambda name: misfits[name][0])
    evidence = f"Turned back by it, gravity stays put to within {misfits[worst][0]:.2f} m/s² ({worst})."
    if misfits[worst][0] > MOST_MISFIT / 1.5:
        return warning("gyroscope", f"The gyroscope is unreliable. {evidence}", "Check its rate, range and unit.")
    return passed("gyroscope", evidence)
