"""Where a radar's recording lies against the IMUs': on their clock, and in their world at the start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.motion import Motion
from nocam.body.presence import presence
from nocam.body.timing import bracket, even_times, peak_offset
from nocam.fusion.movement import SPAN, energy, facing, movement, on_floor
from nocam.fusion.wearer import Registration

_FPS = 10
_LAG = round(SPAN * _FPS)
_QUIET = 2.0  # brisk movements, so that a short or still overlap scores little
_OPENING, _FIRST_SIGHT = 30 * _FPS, _FPS // 2
_STEEPNESS = 3  # how much a close match counts against a long one
_UNRELATED = 0.15
"""An agreement. Chosen on the validation subjects, between recordings that belong together and those that don't."""
_MOST_PEOPLE = 8


@dataclass(frozen=True)
class Match:
    offset: float
    """Seconds to add to the radar's clock."""
    agreement: float
    """The correlation of the two movements at that offset: 1 is perfect."""
    start: Registration
    """When the radar first sees the wearer."""


class _Series:
    """A motion's keypoints at `_FPS` from `start`, and their movements, which are 0 where nothing is known."""

    def __init__(self, motion: Motion, known: np.ndarray, start: float) -> None:
        before, after, weight = bracket(motion.time, time := even_times(start, motion.time[-1], _FPS))
        early, late = (
            keypoints_of(motion.positions[rows]) if motion.keypoints is None else motion.keypoints[rows]
            for rows in (before, after)
        )
        self.keypoints = early + (late - early) * weight[:, None, None]
        self.known = known[before] & known[after] & (time >= motion.time[0] - 1e-3)
        self.known[_LAG:] &= self.known[:-_LAG].copy()
        self.known[:_LAG] = False
        self.steps = movement(np.roll(self.keypoints, _LAG, 0), self.keypoints) * self.known[:, None, None]


def _fresh(person: Motion) -> np.ndarray:
    """False where the radar only repeats a pose."""
    assert person.keypoints is not None
    return np.any(np.diff(person.keypoints, axis=0, prepend=0), axis=(1, 2))


def _correlate(ours: np.ndarray, theirs: np.ndarray, size: int) -> np.ndarray:
    """At index k, the sum of ours[t + k] times the conjugate of theirs[t], over time and any other axis."""
    spectrum = fft.fft(ours, size, 0) * fft.fft(theirs, size, 0).conj()
    return fft.ifft(spectrum.reshape(size, -1).sum(1))


def _agreements(ours: _Series, theirs: _Series, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At each shift: the correlation, and how much movement it rests on."""
    level = np.abs(_correlate(on_floor(ours.steps), on_floor(theirs.steps), size))
    shared = level + _correlate(ours.steps[..., 1], theirs.steps[..., 1], size).real
    energies = _correlate(energy(ours.steps), theirs.known, size), _correlate(ours.known, energy(theirs.steps), size)
    amount = np.sqrt(np.maximum(energies[0].real, 0) * np.maximum(energies[1].real, 0))
    return np.maximum(shared, 0) / (amount + _QUIET), amount


def find_match(imu: Motion, people: Sequence[Motion]) -> Match | None:
    """The clock offset, out of all, at which somebody moves most like the IMUs. None if nobody does."""
    assert imu.sensors is not None
    seen = [(one, presence(one)) for one in people]
    seen = sorted(seen, key=lambda pair: -pair[1].sum())[:_MOST_PEOPLE]
    seen = [(one, present & _fresh(one)) for one, present in seen]
    start = min(one.time[0] for one in people)
    ours, others = _Series(imu, np.any(imu.sensors, axis=1), imu.time[0]), [_Series(*pair, start) for pair in seen]
    size = fft.next_fast_len(len(ours.known) + max(len(one.known) for one in others))
    agreements, amounts = np.array([_agreements(ours, theirs, size) for theirs in others]).swapaxes(0, 1)
    evidence = (agreements**_STEEPNESS * amounts).sum(0)
    best = int(evidence.argmax())
    if agreements[:, best].max() < _UNRELATED:
        return None
    shift = best if best < len(ours.known) else best - size
    fine = float(peak_offset(*evidence.take([best - 1, best, best + 1], mode="wrap")))

    openings = []
    for theirs, agreement in zip(others, agreements[:, best], strict=True):
        frames = np.flatnonzero(theirs.known)
        frames = frames[(frames + shift >= 0) & (frames + shift < len(ours.known))]
        frames = frames[ours.known[frames + shift]][:_OPENING]
        if len(frames) and agreement >= 0.8 * agreements[:, best].max():
            openings.append((frames[0], _registration(ours, frames + shift, theirs, frames)))
    if not openings:
        return None
    offset = float(imu.time[0] - start + (shift + fine) / _FPS)
    return Match(offset, float(agreements[:, best].max()), min(openings, key=lambda pair: pair[0])[1])


def _registration(ours: _Series, own: np.ndarray, theirs: _Series, frames: np.ndarray) -> Registration:
    level = (on_floor(theirs.steps[frames]) * on_floor(ours.steps[own]).conj()).sum()
    heading = float(np.angle(level + facing(theirs.keypoints[frames], ours.keypoints[own]).sum()))
    places = on_floor(theirs.keypoints[frames, 0]) - np.exp(1j * heading) * on_floor(ours.keypoints[own, 0])
    shift = complex(places[:_FIRST_SIGHT].mean())
    return Registration(heading, (shift.imag, shift.real))
