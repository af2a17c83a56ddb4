"""From raw FMCW samples to points."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft

from nocam.errors import NocamError
from nocam.radar import cfar
from nocam.radar.angles import directions
from nocam.radar.chirp import MIN_LOOPS, MIN_SAMPLES, Antennas, Chirp
from nocam.radar.recording import RadarRecording, RawCapture

if TYPE_CHECKING:
    from jaxtyping import Complex, Float

_DYNAMIC_RANGE = 1e-10
"""Power this far below the strongest cell is rounding error."""
_SIDELOBES = 30.0
"""Decibels. A cell this far below the strongest at its range may be a sidelobe of the Hann window."""


@dataclass(frozen=True)
class Detector:
    """Which cells of the range-Doppler map become points."""

    threshold: float = 10.0
    """Decibels by which a cell must exceed its neighbours along range."""
    doppler_threshold: float = 6.0
    """The same along Doppler; lower, because a moving body fills many Doppler bins."""
    guard: int = 4
    """Cells either side that are left out of the neighbours."""
    training: int = 16
    """Neighbours either side."""
    remove_clutter: bool = True
    """Leave out whatever stands still."""
    doppler_slack: float = 5.0
    """Decibels by which a cell may fall short of the next Doppler bin. At 0, one reflector gives exactly one point.

    Below 6, most of the window's leakage is dropped, while limbs at slightly different speeds keep their points.
    """
    min_range: float = 0.2
    """Metres. Nearer than this, the radar sees its own transmitter."""
    max_points: int = 1024
    """Of more detections than this, the clearest are kept."""


DEFAULT_DETECTOR = Detector()


@dataclass(frozen=True, eq=False)
class Detections:
    range_bin: Float[np.ndarray, " point"]
    """Interpolated between bins."""
    doppler_bin: Float[np.ndarray, " point"]
    """Interpolated; positive moving away."""
    snr: Float[np.ndarray, " point"]
    """As a ratio of powers."""
    echoes: Complex[np.ndarray, "point antenna"]


def point_clouds(capture: RawCapture, detector: Detector = DEFAULT_DETECTOR) -> RadarRecording:
    """The points of every whole frame, with one frame in memory at a time."""
    kept, clouds, notes, count = [], [], list(capture.notes), len(capture.time)
    for index in range(count):
        if (samples := capture.frame(index)) is not None:
            kept.append(index)
            clouds.append(points(samples, capture.chirp, capture.antennas, detector))
    if len(kept) < count:
        notes.append(f"Skipped {count - len(kept)} of {count} frames, in which lost data was filled in with zeros.")
    notes.append(f"Angles assume the antenna layout of {capture.antennas.name}.")
    if len({z for _, z in capture.antennas.positions}) == 1:
        notes.append("The antennas in use are in one row and measure no elevation, so z is 0.")
    starts, time = np.cumsum([0, *map(len, clouds)]), capture.time[kept]
    return RadarRecording(capture.source, time, np.concatenate(clouds), starts, capture.mounting, notes=tuple(notes))


def points(
    frame: Complex[np.ndarray, "loop antenna sample"],
    chirp: Chirp,
    antennas: Antennas,
    detector: Detector = DEFAULT_DETECTOR,
) -> Float[np.ndarray, "point 5"]:
    """x, y, z, Doppler and intensity, as in `RadarRecording`."""
    if frame.shape != chirp.shape:
        raise NocamError(f"The frame has shape {frame.shape}. Expected {chirp.shape}: loops, antennas, samples.")
    found = detect(frame, detector)
    # A target moves on while the transmitters take turns. Left in, that phase would pass for an angle.
    delay = np.repeat(np.arange(chirp.transmitters), chirp.receivers) / (chirp.transmitters * chirp.loops)
    echoes = found.echoes * np.exp(-2j * np.pi * np.outer(found.doppler_bin, delay)).astype(np.complex64)
    distance = found.range_bin * chirp.range_resolution - antennas.range_bias
    position = distance[:, None] * directions(echoes, antennas)
    cloud = np.column_stack([position, found.doppler_bin * chirp.doppler_resolution, found.snr])
    return cloud[distance >= detector.min_range].astype(np.float32)


def detect(frame: Complex[np.ndarray, "loop antenna sample"], detector: Detector = DEFAULT_DETECTOR) -> Detections:
    """The cells of the range-Doppler map, summed over antennas, that stand out from their neighbours."""
    loops, _, samples = frame.shape
    spectrum = range_doppler(frame)
    strongest_still = float(np.abs(spectrum[0]).max()) ** 2
    if detector.remove_clutter:
        # Under a Hann window, what stands still shows in bin 0 and, at minus a half of that, in the bins either side.
        spectrum[[1, -1]] += spectrum[0] / 2
        spectrum[0] = 0
    parts = spectrum.view(np.float32)
    power = np.einsum("das,das->ds", parts, parts)
    power = power[:, ::2] + power[:, 1::2]
    level = 10 * np.log10(power + _DYNAMIC_RANGE * max(float(power.max()), strongest_still, 1e-20))
    if detector.remove_clutter:
        level[0] = np.maximum(level[1], level[-1])  # fills the notch, so that its two edges are not two peaks

    snr = level - cfar.noise_floor(level, 1, detector.guard, detector.training)
    hit = snr > detector.threshold
    hit &= level - cfar.noise_floor(level, 0, detector.guard, detector.training) > detector.doppler_threshold
    hit &= cfar.ridges(level, detector.doppler_slack)
    hit &= level > level.max(axis=0) - _SIDELOBES
    hit[0] &= not detector.remove_clutter
    hit[:, -(samples // 10) :] = False  # the receiver's filter cuts off at 0.9 of the sample rate
    row, column = np.nonzero(hit)
    if len(row) > detector.max_points:
        clearest = np.sort(np.argsort(-snr[row, column])[: detector.max_points])
        row, column = row[clearest], column[clearest]

    at = level[row, column]
    doppler = (row + loops // 2) % loops - loops // 2
    between = cfar.between_cells(level[row - 1, column], at, level[(row + 1) % loops, column])
    if detector.remove_clutter:
        between[np.abs(doppler) == 1] = 0
    return Detections(
        range_bin=column + cfar.between_cells(level[row, column - 1], at, level[row, column + 1]),
        doppler_bin=(doppler + between + loops / 2) % loops - loops / 2,
        snr=10 ** (snr[row, column] / 10),
        echoes=spectrum[row, :, column],
    )


def range_doppler(frame: Complex[np.ndarray, "loop antenna sample"]) -> Complex[np.ndarray, "doppler antenna range"]:
    """The Hann-windowed spectrum, in single precision and FFT order."""
    loops, _, samples = frame.shape
    if loops < MIN_LOOPS or samples < MIN_SAMPLES:
        raise NocamError(
            f"A frame of {loops} loops and {samples} samples is too small. Expected {MIN_LOOPS} and {MIN_SAMPLES}."
        )
    windowed = np.multiply(frame, _window(loops, samples), dtype=np.complex64, order="C")
    return fft.fft2(windowed, axes=(0, 2), overwrite_x=True)


@lru_cache(maxsize=4)
def _window(loops: int, samples: int) -> Complex[np.ndarray, "loop 1 sample"]:
    return (np.hanning(loops + 1)[:-1, None, None] * np.hanning(samples + 1)[:-1]).astype(np.complex64)
