"""Checks on sensors that report their own orientation. A wrong convention is corrected where certain, else named."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from nocam.body import rotations as rot
from nocam.checks import Check, corrected, not_applicable, passed, stop, warning
from nocam.imu.agreement import MOST_MISFIT, MOST_SCALE_ERROR, Agreement, agreement, explanations
from nocam.imu.conventions import Conventions
from nocam.imu.excerpts import rms
from nocam.imu.recording import GRAVITY, ImuStream
from nocam.imu.strapdown import gyroscope_fit

IN_THE_RIG = "under [conventions] in a rig file"
_LEAST_CORRELATION = 0.8
_NO_GRAVITY = 0.3 * GRAVITY
_STEADIER = {Conventions(inverse=True): 0.08, Conventions("xyzw"): 0.08, Conventions(world="y-up"): 0.25}
"""By how much a reading must win. Y may just happen to be the axis about which the limbs swing."""


def listed(names: Iterable[str], everyone: Mapping[str, object]) -> str:
    names = list(names)
    return "every sensor" if len(names) == len(everyone) > 1 else ", ".join(names)


def check_fused(streams: Mapping[str, ImuStream]) -> tuple[dict[str, ImuStream], list[Check]]:
    """The streams with what is certain corrected, and without an orientation that its gyroscope contradicts."""
    agreements = {name: found for name, stream in streams.items() if (found := agreement(stream))}
    fixes, unexplained = _fixes(agreements)
    fixed = {name: fixes.get(name, Conventions()).apply(stream) for name, stream in streams.items()}
    fits = {name: fit for name, stream in fixed.items() if (fit := gyroscope_fit(stream))}
    suspects = fixes.keys() | unexplained.keys()
    raw = [name for name, fit in fits.items() if name in suspects and fit[0] < _LEAST_CORRELATION]
    if 2 * len(raw) > len(fits):  # then the rest agree by chance
        raw = [name for name in agreements if streams[name].gyroscope is not None]
    checks = []
    if raw:
        evidence = f"The quaternion of {listed(raw, streams)} agrees with neither acceleration nor gyroscope."
        checks.append(corrected("orientation", evidence, "Used those two for the orientation in its place."))
    for name in raw:
        fixed[name] = replace(streams[name], wxyz=None)
        for findings in (agreements, fixes, unexplained, fits):
            findings.pop(name, None)

    by_fix = defaultdict(list)
    for name, fix in fixes.items():
        by_fix[fix].append(name)
    checks += [
        corrected(_subject(fix), f"Gravity shows that for {listed(names, streams)} {fix}.")
        for fix, names in by_fix.items()
    ]
    if unexplained:
        checks.append(
            _named({name: agreements[name] for name in unexplained}, min(unexplained.values(), key=len), streams)
        )
    elif agreements:
        checks += _residue({name: agreement(fixed[name]) if name in fixes else one for name, one in agreements.items()})
    unchecked = {name: one.wxyz for name, one in fixed.items() if one.wxyz is not None and name not in agreements}
    return fixed, [*checks, *_upright(unchecked), *_gyroscopes(fits, streams)]


def _fixes(agreements: Mapping[str, Agreement]) -> tuple[dict[str, Conventions], dict[str, list[Conventions]]]:
    """The certain corrections, and for the sensors that have none but need one, what it could be."""
    suspects = {name: one for name, one in agreements.items() if not one.possible[0]}
    if not suspects:
        return {}, {}
    # Sensors of one make share a convention, and it shows best in all of them together.
    for group in (agreements, suspects):
        if found := explanations(group):
            return (dict.fromkeys(group, found[0]), {}) if len(found) == 1 else ({}, dict.fromkeys(suspects, found))
    if np.median([one.without_gravity(False) for one in suspects.values()]) < _NO_GRAVITY and len(suspects) > 2:
        return {}, {name: [] for name in suspects}  # a few would pass for sensors in g
    each = {name: explanations({name: one}) for name, one in suspects.items()}
    certain = {name: found[0] for name, found in each.items() if len(found) == 1}
    return certain, {name: found for name, found in each.items() if name not in certain}


def _subject(fix: Conventions) -> str:
    return "acceleration" if all(key.startswith("acceleration") for key in fix.changes()) else "orientation"


def _named(agreements: Mapping[str, Agreement], candidates: list[Conventions], everyone: Mapping[str, object]) -> Check:
    who = listed(agreements, everyone)
    if candidates:
        likeliest = sorted(candidates, key=lambda one: one.acceleration_axes not in ("x y z", "-x -y -z"))[:3]
        return stop(
            "orientation",
            f"Acceleration and orientation of {who} disagree on gravity, and the movement does not show why: "
            f"either {'; or '.join(map(str, likeliest))}{'; or the axes differ' * (len(candidates) > 3)}.",
            f"Say which {IN_THE_RIG}: {'; or '.join(one.declaration for one in likeliest)}.",
        )
    in_sensor, in_world = (
        float(rms(np.array([one.without_gravity(world) for one in agreements.values()]))) for world in (False, True)
    )
    size = float(np.median(np.concatenate([np.linalg.norm(one.means[0], axis=-1) for one in agreements.values()])))
    in_g = all(np.median(np.abs(np.linalg.norm(one.means[0], axis=-1) - 1)) < 0.2 for one in agreements.values())
    if min(in_sensor, in_world) < _NO_GRAVITY and not in_g:
        guess = "sensor" if in_sensor < in_world / 1.2 else "world" if in_world < in_sensor / 1.2 else ""
        return no_gravity(who, guess)
    if not 1 / 2 < size / GRAVITY < 1 + MOST_SCALE_ERROR:
        return wrong_size(who, size)
    misfit = np.median(np.concatenate([one.misfits[0] for one in agreements.values()]))
    return stop(
        "orientation",
        f"Turned by the quaternion, the acceleration of {who} averages {misfit:.1f} m/s² away from gravity, and no "
        "usual mix-up of order, direction, unit or axes explains it.",
        "The quaternion must be w x y z and take sensor axes to a Z-up world; acceleration must be in m/s², in the "
        "same sensor axes, with gravity.",
    )


def no_gravity(who: str, axes: str = "") -> Check:
    return stop(
        "acceleration",
        f"The acceleration of {who} averages to nothing, so gravity has been taken out"
        + (f"; it seems to be in {axes} axes." if axes else "."),
        'Give it with gravity. Beside a quaternion, you can instead put acceleration = "free-sensor" or "free-world" '
        f"{IN_THE_RIG}. For a research data set's segment orientations, give --calibrated.",
    )


def wrong_size(who: str, size: float) -> Check:
    return stop(
        "acceleration",
        f"The acceleration of {who} averages {size:.4g}, where gravity alone is {GRAVITY}.",
        f"Give it in m/s², with gravity, or name its acceleration_unit {IN_THE_RIG}.",
    )


def _residue(agreements: Mapping[str, Agreement | None]) -> list[Check]:
    misfits = {name: one.misfits[0] for name, one in agreements.items() if one}
    if at_times := [name for name, misfit in misfits.items() if np.mean(misfit > 1.5 * MOST_MISFIT) > 0.15]:
        evidence = (
            f"For part of the recording, the orientation of {', '.join(at_times)} is far from what gravity shows."
        )
        return [warning("orientation", evidence, "Look for a knock, a restart or a reset of orientation there.")]
    worst = max(np.median(misfit) for misfit in misfits.values())
    return [
        passed("orientation", f"Acceleration turned into the world averages to within {worst:.2f} m/s² of gravity."),
        passed("acceleration", "It is in m/s², in the orientation's axes, with gravity."),
    ]


def _upright(orientations: Mapping[str, np.ndarray]) -> list[Check]:
    """Without acceleration, the sign of the right conventions is that a body keeps one axis up as it turns."""
    if not orientations:
        return []
    samples = [wxyz[~np.isnan(wxyz[:, 0])][:: len(wxyz) // 2000 + 1] for wxyz in orientations.values()]

    def steadiness(reading: Conventions) -> np.ndarray:
        return np.array([np.linalg.norm(rot.to_matrix(reading.orientation(wxyz))[:, 2].mean(0)) for wxyz in samples])

    as_given = steadiness(Conventions())
    gains = {reading: np.mean(steadiness(reading) - as_given) - least for reading, least in _STEADIER.items()}
    if gains[best := max(gains, key=gains.__getitem__)] > 0:
        evidence = f"There is no acceleration to be sure by, but the wearer stays far more upright if {best}."
        return [warning("orientation", evidence, f"If so, put {best.declaration} {IN_THE_RIG}.")]
    return [not_applicable("orientation", f"Too little acceleration to check it by: {', '.join(orientations)}.")]


def _gyroscopes(fits: Mapping[str, tuple[float, float]], everyone: Mapping[str, object]) -> list[Check]:
    if not fits:
        return []
    if other := [name for name, (correlation, _) in fits.items() if correlation < _LEAST_CORRELATION]:
        evidence = (
            f"The gyroscope of {listed(other, everyone)} does not follow the quaternion: their axes or times differ."
        )
        return [
            warning("gyroscope", evidence, f"The quaternion was used. If it is at fault, put raw = true {IN_THE_RIG}.")
        ]
    ratio = float(np.median([ratio for _, ratio in fits.values()]))
    if math.isclose(ratio, math.degrees(1), rel_tol=0.15):
        return [corrected("gyroscope", "The gyroscope is in deg/s, not rad/s.", "The quaternion was used, not it.")]
    if not math.isclose(ratio, 1, rel_tol=0.15):
        evidence = f"The gyroscope turns {ratio:.3g} times as fast as the quaternion does by the clock."
        return [warning("gyroscope", evidence, "Check --rate, and the units of the time and the gyroscope.")]
    return [passed("gyroscope", f"It turns with the quaternion, at {ratio:.2f} times its rate.")]
