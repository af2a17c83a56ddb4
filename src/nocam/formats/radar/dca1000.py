"""Raw ADC samples, from TI's DCA1000 capture card or in a NumPy array."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.archive import open_bytes
from nocam.formats.radar.ti_config import RawSetup, TiConfig, frame_period
from nocam.formats.radar.ti_packets import MAGIC
from nocam.radar.chirp import MIN_LOOPS, MIN_SAMPLES, Chirp
from nocam.radar.recording import RawCapture

if TYPE_CHECKING:
    from jaxtyping import Complex, Float, Int

MAX_FRAME_SAMPLES = 1 << 23

_PROBES = 6
"""Frames, spread over the recording, by which its content is judged."""
_LOST_RUN = 256
"""The card fills in a lost Ethernet packet with 728 zeros, which cover one aligned run of this many."""


def read_adc(path: PathLike, config: TiConfig, rate: float | None = None) -> RawCapture:
    """A DCA1000 file, or a .npy file shaped as for `from_adc`."""
    if _bytes_at(path, 0, len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
        return _read_capture(str(path), config, rate)
    try:
        samples = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header fails in many ways inside NumPy
        raise NocamError(f"{path}: is not a whole .npy file of numbers ({error}). Save it again.") from error
    return from_adc(samples, config, rate, str(path))


def _bytes_at(path: PathLike, start: int, count: int) -> bytes:
    with open_bytes(path) as file:
        file.seek(start)
        return file.read(count)


def from_adc(
    samples: Complex[np.ndarray, "..."],
    config: TiConfig,
    rate: float | None = None,
    source: str = "the array",
) -> RawCapture:
    """One frame of I + jQ samples, or several along a first axis.

    A frame is (loop, virtual antenna, sample), (chirp, receiver, sample) or (loop, transmitter, receiver, sample).
    """
    chirp, _ = _setup(source, config)
    samples = np.asarray(samples)
    loops, turns, receivers, n = chirp.loops, chirp.transmitters, chirp.receivers, chirp.samples
    shapes = [(loops, turns, receivers, n), chirp.shape, (loops * turns, receivers, n)]
    frames = samples[None] if samples.shape in shapes else samples
    if frames.shape[1:] not in shapes or not len(frames) or not np.iscomplexobj(frames):
        raise NocamError(
            f"{source}: holds {samples.dtype} of shape {samples.shape}. For {config.source}, expected complex frames "
            f"of shape {' or '.join(map(str, dict.fromkeys(shapes)))}."
        )

    def stored(index: int) -> np.ndarray:
        frame = np.ascontiguousarray(frames[index], np.complex64).reshape(chirp.shape)
        if not np.abs(frame.view(np.float32)).max() < 1e10:
            raise NocamError(f"{source}, frame {index}: has infinite, missing or huge values. Expected ADC counts.")
        return frame

    def signed(index: int) -> np.ndarray:
        parts = stored(index).view(np.float32)
        return np.where(parts < 2**15, parts, parts - 2**16).view(np.complex64)

    # Small negative int16 values, read as unsigned, lie just below 65,536.
    parts = stored(len(frames) // 2).view(np.float32)
    unsigned = parts.min() >= 0 and 65_000 < parts.max() < 2**16
    notes = ["The samples were stored as unsigned 16-bit numbers, and were read as signed."] if unsigned else []
    return _checked(signed if unsigned else stored, len(frames), source, config, rate, notes)


def _setup(source: str, config: TiConfig) -> tuple[Chirp, RawSetup]:
    chirp = config.chirp
    if chirp is None or isinstance(config.raw, str):
        reason = config.raw
    elif chirp.loops < MIN_LOOPS or chirp.samples < MIN_SAMPLES:
        reason = f"a frame needs at least {MIN_LOOPS} loops of {MIN_SAMPLES} samples"
    elif math.prod(chirp.shape) > MAX_FRAME_SAMPLES:
        reason = f"a frame may hold at most {MAX_FRAME_SAMPLES:,} samples"
    else:
        return chirp, config.raw
    raise NocamError(f"{source}: cannot be read as raw ADC data with {config.source}: {reason}.")


def _read_capture(source: str, config: TiConfig, rate: float | None) -> RawCapture:
    chirp, setup = _setup(source, config)
    frame_bytes = 4 * math.prod(chirp.shape)
    count, extra = divmod(Path(source).stat().st_size, frame_bytes)
    if not count:
        raise NocamError(
            f"{source}: has {extra} bytes, but one raw frame of {config.source} takes {frame_bytes}. "
            "Give a UART or DCA1000 capture, with the .cfg file that it was recorded with."
        )
    if extra and extra % (4 * chirp.receivers * chirp.samples) == 0:  # a cut would rarely fall between two chirps
        raise NocamError(
            f"{source}: holds whole chirps, but not whole frames of {config.source}, which take {frame_bytes} bytes. "
            f"Give the .cfg file that it was recorded with; or, if this is it, cut off the last {extra} bytes."
        )
    possible = [lanes for lanes, fits in ((2, chirp.samples % 2 == 0), (4, chirp.receivers == 4)) if fits]
    if not (candidates := [lanes for lanes in possible if setup.lanes in (lanes, None)]):
        raise NocamError(f"{config.source}: two lanes need an even number of samples, and four lanes four receivers.")

    def values(index: int) -> np.ndarray:
        return np.frombuffer(_bytes_at(source, index * frame_bytes, frame_bytes), "<i2")

    probes = [values(index) for index in _spread(count)]
    if MAGIC in probes[0].tobytes():
        raise _misfit(source, config, "it holds UART packets")
    if min(np.abs(probe, dtype=np.float32).mean() for probe in probes) > 2**13:
        raise _misfit(
            source, config, f"its values fill the 16-bit range (it starts {values(0)[:8].tobytes().hex(' ')})"
        )
    # Read with the wrong number of lanes, every echo is split among several range bins.
    profiles = {
        lanes: sum(_range_power(_unpack(probe, chirp, lanes, setup.q_first)) for probe in probes) for lanes in possible
    }
    focus = {lanes: np.sum(np.square(power / max(np.sum(power), 1))) for lanes, power in profiles.items()}
    stated, sharpest = max(candidates, key=focus.__getitem__), max(possible, key=focus.__getitem__)
    lanes = sharpest if focus[sharpest] > 1.5 * focus[stated] else stated
    notes = [f"The samples are in the DCA1000's {lanes}-lane order, by their content."] if lanes != setup.lanes else []
    q_first = setup.q_first != _mirrored(np.asarray(profiles[lanes]))
    if q_first != setup.q_first:
        notes.append(f"By their content, the samples have {'Q' if q_first else 'I'} first, and were read so.")
    if extra:
        notes.append(
            f"Skipped {extra} bytes after the last whole frame of {frame_bytes}. "
            f"Either the capture was cut, or it was not recorded with {config.source}."
        )

    def frame(index: int) -> np.ndarray | None:
        raw = values(index)
        runs = raw[: len(raw) - len(raw) % _LOST_RUN].reshape(-1, _LOST_RUN)
        return _unpack(raw, chirp, lanes, q_first) if runs.any(axis=1).all() else None

    return _checked(frame, count, source, config, rate, notes)


def _unpack(
    values: Int[np.ndarray, " value"], chirp: Chirp, lanes: int, q_first: bool
) -> Complex[np.ndarray, "loop antenna sample"]:
    """Two lanes send each receiver in turn, as I I Q Q; four send each sample as four receivers' I, then their Q."""
    groups = values.reshape(-1, 2, 2) if lanes == 2 else values.reshape(-1, chirp.samples, 2, 4).transpose(0, 3, 2, 1)
    frame = np.empty(groups[..., 0, :].shape, np.complex64)
    frame.real, frame.imag = groups[..., int(q_first), :], groups[..., 1 - q_first, :]
    return frame.reshape(chirp.shape)


def _checked(
    frame: Callable[[int], np.ndarray | None],
    count: int,
    source: str,
    config: TiConfig,
    rate: float | None,
    notes: list[str],
) -> RawCapture:
    """The capture, once a few of its frames look like a radar's echoes."""
    chirp, setup = _setup(source, config)
    if (period := frame_period(config, rate)) is None:
        raise NocamError(f"{config.source}: gives no frame period. Give --rate HZ.")
    probes = [probe for index in _spread(count) if (probe := frame(index)) is not None]
    if not probes:
        raise _misfit(source, config, "every frame that was looked at has long runs of zeros")
    if not any(map(_has_echo, probes)):
        raise _misfit(source, config, "no echo repeats from one chirp to the next")
    power = np.sum([_range_power(probe) for probe in probes], axis=0)
    if _mirrored(power):
        raise _misfit(source, config, "its echoes lie at negative frequencies, as when I and Q are swapped")
    if power[len(power) // 2 :].sum() > 0.9 * power.sum():
        notes.append("Nearly all echoes lie in the far half of the range. If that is wrong, I and Q are swapped.")

    return RawCapture(source, np.arange(count) * period, frame, chirp, setup.antennas, config.mounting, tuple(notes))


def _misfit(source: str, config: TiConfig, reason: str) -> NocamError:
    return NocamError(
        f"{source}: does not look like raw ADC data recorded with {config.source}: {reason}. "
        "Give a capture with the .cfg file that it was recorded with."
    )


def _spread(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, _PROBES)).astype(int).tolist()


def _range_spectrum(frame: np.ndarray) -> Complex[np.ndarray, "loop antenna range"]:
    return np.fft.fft((frame - frame.mean(axis=-1, keepdims=True)) * np.hanning(frame.shape[-1]))


def _range_power(frame: np.ndarray) -> Float[np.ndarray, " range"]:
    return np.square(np.abs(_range_spectrum(frame))).sum(axis=(0, 1))


def _has_echo(frame: np.ndarray) -> bool:
    """Whether some range bin stands out, and turns by the same phase from each loop to the next."""
    spectrum = _range_spectrum(frame)
    power = np.square(np.abs(spectrum)).mean(axis=(0, 1))
    repeated = np.abs((spectrum[1:] * spectrum[:-1].conj()).mean(axis=(0, 1)))
    return bool(((power > 3 * np.median(power)) & (repeated > 0.6 * power)).any())


def _mirrored(power: Float[np.ndarray, " range"]) -> bool:
    """The nearest bins hold the transmitter's leakage, and the filter empties the last. Swapping I and Q swaps them."""
    edge = max(len(power) // 10, 3)
    return bool(power[1 - edge : -1].sum() > 4 * power[2:edge].sum())
