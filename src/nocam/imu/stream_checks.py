"""The checks on what sensors recorded, before calibration."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from nocam.body.timing import period_of
from nocam.checks import Check, not_applicable, passed, stop, warning
from nocam.imu.calibrated_checks import check_calibrated
from nocam.imu.fused_checks import check_fused, listed
from nocam.imu.raw_checks import check_raw
from nocam.imu.recording import MOST_ACCELERATION, MOST_SPIN, TICK, ImuStream

_SLOWEST_HZ, _FASTEST_HZ = 5.0, 5000.0
_MOST_LOST, _LONGEST_GAP = 0.1, 0.5
_SPIKE, _MOST_SPIKES = 50, 0.02
"""Times a sensor's usual acceleration, whatever its unit; and the share of its samples."""
_NEEDS = {
    "orientation": "There is nothing to check it by, or it comes from gyroscope and acceleration.",
    "acceleration": "There is none to check.",
    "gyroscope": "There is none, or too little turning to check it by.",
    "magnetometer": "There is none, or the sensors give their own orientation.",
}


def check_streams(streams: Mapping[str, ImuStream], calibrated: bool) -> tuple[dict[str, ImuStream], list[Check]]:
    """The streams with every wrong convention that is certain corrected, and one check of each name."""
    fixed, checks = dict(streams), [_rate(streams), _gaps(streams), _signal(streams)]
    if checks[-1].effect == "stops":
        return fixed, checks
    fixed, found = _conventions(streams, calibrated)
    if _stops(found) and (spike := _spike_to_blame(streams, calibrated)):
        fixed, found = dict(streams), [spike]
    return fixed, checks + [_merged(name, [one for one in found if one.name == name]) for name in _NEEDS]


def _stops(checks: Iterable[Check]) -> bool:
    return any(one.effect == "stops" for one in checks)


def _conventions(streams: Mapping[str, ImuStream], calibrated: bool) -> tuple[dict[str, ImuStream], list[Check]]:
    if calibrated:
        fixed, found = dict(streams), check_calibrated(streams)
    else:
        fixed, fused = check_fused(streams)
        fixed, raw = check_raw(fixed)
        found = fused + raw
    return fixed, found if _stops(found) else found + _spikes(fixed)


def _spike_to_blame(streams: Mapping[str, ImuStream], calibrated: bool) -> Check | None:
    """A few huge values shift the means by which conventions are judged. They are at fault if all is well without."""
    calm, first = dict(streams), None
    for name, stream in streams.items():
        if (felt := stream.acceleration) is None:
            continue
        size = np.nan_to_num(np.abs(felt)).max(1)
        if size.any() and 0 < (wild := size > _SPIKE * np.median(size[size > 0])).mean() <= _MOST_SPIKES:
            calm[name] = replace(stream, acceleration=np.where(wild[:, None], np.nan, felt))
            first = first or _wild(name, stream, wild, "acceleration", "acceleration", "far above its other values")
    return first if first and not _stops(_conventions(calm, calibrated)[1]) else None


def _merged(name: str, checks: list[Check]) -> Check:
    """The gravest of the findings of one name, with the evidence of all the failures."""
    if not (failed := [one for one in checks if one.status == "fail"]):
        return max(checks, key=lambda one: one.status == "pass", default=not_applicable(name, _NEEDS[name]))
    *others, gravest = sorted(failed, key=lambda one: ("corrects", "warns", "stops").index(one.effect or ""))
    return Check(name, "fail", " ".join([*map(str, others), gravest.evidence]), gravest.fix, gravest.effect)


def losses(stream: ImuStream, start: float, end: float) -> tuple[float, float]:
    """Between these times: the share of its samples that a stream lacks, and its longest silence."""
    if not np.isfinite(period := period_of(stream.time)):
        return float(end > start), end - start
    silences = np.diff(stream.time, prepend=start - period, append=end + period) - period
    return max(1 - len(stream.time) / ((end - start) / period + 1), 0), max(float(silences.max()), 0)


def span(streams: Iterable[ImuStream]) -> tuple[float, float]:
    starts, ends = zip(*(stream.time[[0, -1]] for stream in streams), strict=True)
    return float(min(starts)), float(max(ends))


def _rate(streams: Mapping[str, ImuStream]) -> Check:
    rates = {name: 1 / period_of(stream.time) for name, stream in streams.items() if len(stream.time) > 1}
    if not rates:
        return not_applicable("rate", "There is one sample a sensor.")
    slowest, fastest = min(rates.values()), max(rates.values())
    found = f"{slowest:.4g} Hz" if fastest < 1.01 * slowest else f"{slowest:.4g} to {fastest:.4g} Hz"
    if not _SLOWEST_HZ * 0.99 <= fastest <= _FASTEST_HZ:
        fix = "Check the unit of the time (time_unit in a rig file), or record at 20 Hz or more."
        return stop("rate", f"The sensors run at {found}, and tracking takes {_SLOWEST_HZ:g} to {_FASTEST_HZ:g}.", fix)
    if slow := [name for name, rate in rates.items() if rate < 0.95 / TICK]:
        evidence = f"At {found}, quick movements of {listed(slow, streams)} are missed."
        return warning("rate", evidence, f"Record at {1 / TICK:g} Hz or more.")
    return passed("rate", f"{found}.")


def _gaps(streams: Mapping[str, ImuStream]) -> Check:
    def too_many(stream: ImuStream, lost: float, longest: float) -> bool:
        return lost > _MOST_LOST or longest > max(_LONGEST_GAP, 2 * period_of(stream.time))

    start, end = span(streams.values())
    found = {name: losses(stream, start, end) for name, stream in streams.items()}
    lacking = {
        name: f"{name} lacks {lost:.0%} of its samples, and up to {longest:.2f} s at a stretch"
        for name, (lost, longest) in found.items()
        if too_many(streams[name], lost, longest)
    }
    at_the_ends = [
        name for name in lacking if not too_many(streams[name], *losses(streams[name], *span([streams[name]])))
    ]
    for name in at_the_ends:
        late, early = streams[name].time[0] - start, end - streams[name].time[-1]
        lacking[name] = f"{name} starts {late:.2f} s late" if late > early else f"{name} ends {early:.2f} s early"
    if lacking:
        evidence = "; ".join([*lacking.values()][:3]) + f"; and {len(lacking) - 3} more sensors" * (len(lacking) > 3)
        fix = " Record on the sensors, or closer to the receiver." * (len(lacking) > len(at_the_ends))
        return warning("gaps", f"{evidence}.", f"Those times are inferred.{fix}")
    lost, longest = np.max(list(found.values()), axis=0)
    return passed("gaps", f"At most {lost:.1%} of a sensor's samples are lost, and {longest:.2f} s at a stretch.")


def _signal(streams: Mapping[str, ImuStream]) -> Check:
    """Damage, sensors that are stuck while others move, and one sensor's values under two names."""
    for name, stream in streams.items():
        if (felt := stream.acceleration) is not None and (wild := np.abs(felt) > MOST_ACCELERATION * 1000).any():
            return _wild(name, stream, wild.any(1), "acceleration")
    turns = {name: one.gyroscope if one.wxyz is None else one.wxyz for name, one in streams.items()}
    samples = {name: turn[:: len(turn) // 500 + 1] for name, turn in turns.items() if turn is not None}
    moving = {name: np.nan_to_num(turn) for name, turn in samples.items() if np.nan_to_num(np.diff(turn, axis=0)).any()}
    if moving and (stuck := [name for name in samples if name not in moving and len(samples[name]) > 10]):
        evidence = f"The values of {', '.join(stuck)} never change, while other sensors move."
        return warning("signal", evidence, "If the sensor had hung, leave it out with --sites.")
    first: dict[bytes, str] = {}
    for name, turn in moving.items():
        if (other := first.setdefault(turn.tobytes(), name)) != name:
            return warning("signal", f"{other} and {name} have the same values.", "Look for a file copied twice.")
    return passed("signal", "No sensor is stuck, or the copy of another.")


def _spikes(streams: Mapping[str, ImuStream]) -> list[Check]:
    """Once the units are right."""
    for name, stream in streams.items():
        spin = stream.gyroscope if stream.wxyz is None else None
        for part, values, most in (
            ("acceleration", stream.acceleration, MOST_ACCELERATION),
            ("gyroscope", spin, MOST_SPIN),
        ):
            if values is not None and (wild := np.abs(values) > most).any():
                return [_wild(name, stream, wild.any(1), part, part)]
    return []


def _wild(
    name: str,
    stream: ImuStream,
    rows: np.ndarray,
    part: str,
    check: str = "signal",
    how: str = "beyond what a sensor measures",
) -> Check:
    evidence = f"At {stream.time[rows.argmax()]:.12g} s the {part} of {name} is {how}."
    return stop(check, evidence, "Leave the cells of a lost sample empty.")
