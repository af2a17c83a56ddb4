"""The checks on what a radar recorded."""

from __future__ import annotations

import numpy as np

from nocam.body.timing import usual_step
from nocam.checks import Check, not_applicable, passed, stop, warning
from nocam.radar.axes import measured
from nocam.radar.recording import RadarRecording

_SLOWEST_HZ, _FEWEST_POINTS = 4.9, 4
_MOST_LOST, _FARTHEST = 0.1, 50.0
_FASTEST_BODY = 12.0
_BRISK, _LEAST_SECONDS = 0.3, 3


def check_radar(recording: RadarRecording) -> list[Check]:
    points = measured(recording)[0]
    frames = np.repeat(np.arange(len(recording)), np.diff(recording.starts))
    usable = np.isfinite(points[:, :3]).all(1)
    points, time = points[usable].astype(float), recording.time[frames[usable]]
    checks = [*_clock(recording.time), _points(np.diff(recording.starts))]
    if not len(points):
        return checks + [not_applicable(name, "There are no points.") for name in ("units", "axes", "doppler")]
    distance = np.linalg.norm(points[:, :3], axis=1)
    return [*checks, _units(distance), _axes(points), _doppler(time, distance, points[:, 3])]


def radar_losses(time: np.ndarray) -> tuple[float, float, float]:
    """The rate, the share of frames that are missing, and the longest gap, of at least two frames."""
    steps = np.diff(time)
    period = usual_step(steps)
    missing = np.maximum(np.rint(steps / period) - 1, 0)
    return 1 / period, float(missing.sum() / (missing.sum() + len(time))), float(missing.max() * period)


def _clock(time: np.ndarray) -> list[Check]:
    if len(time) < 2:
        return [not_applicable(name, "There is one frame at most.") for name in ("rate", "gaps")]
    rate, lost, longest = radar_losses(time)
    slow = warning("rate", f"At {rate:.3g} Hz, quick movements are missed.", "Configure 10 frames a second or more.")
    evidence = f"{lost:.1%} of the frames are missing, and up to {longest:.2f} s at a stretch."
    lossy = warning("gaps", evidence, "Unless nobody was there: lower the frame rate, or the data sent with each.")
    return [
        slow if rate < _SLOWEST_HZ else passed("rate", f"{rate:.4g} Hz."),
        lossy if lost > _MOST_LOST else passed("gaps", evidence),
    ]


def _points(counts: np.ndarray) -> Check:
    typical = np.median(counts[counts > 0]) if counts.any() else 0
    evidence = f"{np.count_nonzero(counts)} of {len(counts)} frames have points, typically {typical:.0f}."
    if typical < _FEWEST_POINTS:
        return warning(
            "points", evidence, "That is few. Lower the CFAR threshold, turn peak grouping off, or come closer."
        )
    return passed("points", evidence)


def _units(distance: np.ndarray) -> Check:
    if (typical := np.median(distance)) > _FARTHEST:
        unit = "millimetres" if typical > 10 * _FARTHEST else "centimetres"
        evidence = f"The points are typically {typical:.0f} from the radar, so they seem to be in {unit}."
        return stop("units", evidence, 'Give metres, or state the unit in the header, as in "x (mm)".')
    return passed("units", f"The points are typically {typical:.2f} m from the radar.")


def _axes(points: np.ndarray) -> Check:
    """Nearly everything that a radar sees is in front of it."""
    ahead = np.mean(points[:, :3] > 0, axis=0)
    if ahead[1] < 0.9:
        seems = f", and {'xyz'[ahead.argmax()]} seems to point forward" if ahead.max() >= 0.9 else ""
        evidence = f"{1 - ahead[1]:.0%} of the points lie behind the radar{seems}."
        return warning("axes", evidence, "Give TI's axes: x right, y forward, z up.")
    return passed("axes", f"{ahead[1]:.0%} of the points lie in front of the radar.")


def _doppler(time: np.ndarray, distance: np.ndarray, doppler: np.ndarray) -> Check:
    if not (moving := np.isfinite(doppler) & (doppler != 0)).any():
        if np.isnan(doppler).all():
            return not_applicable("doppler", "The device gives none.")
        return warning("doppler", "Every point has a Doppler speed of 0.", "Give m/s, or leave the column out.")
    time, distance, doppler = time[moving], distance[moving], doppler[moving]
    if (typical := np.median(np.abs(doppler))) > _FASTEST_BODY:
        return warning("doppler", f"Doppler speeds are typically {typical:.0f}, too fast for a body.", "Give m/s.")
    # Second by second: how fast the cloud moves away, and what its Doppler speeds say.
    second = np.unique(np.floor(time - time[0]), return_inverse=True)[1]
    count = np.bincount(second)
    offset = time - (np.bincount(second, time) / count)[second]
    spread = np.bincount(second, offset**2)
    leaving = np.bincount(second, offset * distance) / (spread + 1e-9)
    said = np.bincount(second, doppler) / count
    brisk = (np.abs(leaving) > _BRISK) & (np.abs(said) > _BRISK / 2) & (spread > 0.04 * count) & (count > 20)
    if brisk.sum() < _LEAST_SECONDS:
        return passed("doppler", f"Speeds are typically {typical:.2f} m/s; too little walking to check their sign.")
    if (agreeing := np.mean(leaving[brisk] * said[brisk] > 0)) < 0.2:
        evidence = "Doppler speeds are positive as the person comes closer, so their sign is reversed."
        return warning("doppler", evidence, "Negate them: positive is moving away.")
    return passed("doppler", f"Its sign follows the person's distance in {agreeing:.0%} of the brisk seconds.")
