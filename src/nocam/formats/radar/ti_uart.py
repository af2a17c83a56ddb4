"""A capture of the bytes that a TI mmWave radar sent over its data UART."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.files import PathLike, atomic_write
from nocam.formats.archive import open_bytes
from nocam.formats.clock import NoClockError
from nocam.formats.radar import ti_packets
from nocam.formats.radar.ti_config import TiConfig, frame_period
from nocam.formats.radar.ti_packets import ALIGNMENT, HEADER_BYTES, MAGIC, Packets, major_version
from nocam.radar.recording import RadarRecording

if TYPE_CHECKING:
    from jaxtyping import Int

MOST_GIGABYTES = 1
"""Three hours of a saturated line at 921,600 baud."""
MAX_GAP = 600.0
"""Seconds. A frame count that leaps further is taken to have restarted."""

_BLOCK_BYTES = 1 << 20
_CPU_HZ = 200e6


def recognises(head: bytes) -> bool:
    return MAGIC in head


def doppler_unit(headers: np.ndarray, config: TiConfig | None) -> np.ndarray:
    """What one unit of each packet's Doppler is in m/s; NaN if that is unknown."""
    major, chirp = major_version(headers), config.chirp if config else None
    # SDK 2 pads the Doppler FFT to a power of two. SDK 1's bins may be unsigned.
    per_bin = 2 * chirp.max_speed / (1 << (chirp.loops - 1).bit_length()) if chirp else np.nan
    return np.where(major > 2, 1, np.where(major == 2, per_bin, np.nan))


def read_uart(path: PathLike, config: TiConfig | None = None, rate: float | None = None) -> RadarRecording:
    """Every whole frame, from time 0. The period comes from `rate` (Hz), else `config`, else the radar's CPU clock."""
    period = frame_period(config, rate)
    with open_bytes(path, MOST_GIGABYTES) as file:
        head = file.read(_BLOCK_BYTES)
        file.seek(0)
        blocks = list(ti_packets.stream(iter(lambda: file.read(_BLOCK_BYTES), b"")))
        size = file.tell()
    headers = np.concatenate([block.headers for block in blocks])
    points = np.concatenate([block.points for block in blocks])
    _require_points(path, head, blocks, len(headers))

    notes = []
    if skipped := size - int(headers["length"].sum(dtype=np.int64)):
        damaged = sum(block.found for block in blocks) - len(headers)
        notes.append(f"Skipped {_count(damaged, 'cut or damaged packet')}; {skipped} of {size} bytes were not used.")
    if dropped := sum(block.dropped_points for block in blocks):
        notes.append(f"Dropped {_count(dropped, 'point')} with infinite, missing or absurd values.")
    if major_version(headers).min() < 3:
        points[:, 3] *= np.repeat(doppler_unit(headers, config), headers["count"])
        if not (config and config.chirp):
            notes.append("Doppler is unknown: SDK 2 sends it in bins. Give the radar's .cfg file to get m/s.")

    later_subframe = (np.diff(headers["number"]) == 0) & (headers["subframe"][1:] > headers["subframe"][:-1])
    first = np.flatnonzero(np.append(True, ~later_subframe))
    starts = np.append(0, np.cumsum(headers["count"], dtype=np.int64))[np.append(first, len(headers))]
    frames = headers[first]

    clock = _clock_period(frames)
    if period is None:
        if clock is None:
            raise NoClockError(
                f"{path}: has {_count(len(frames), 'frame')} but no usable clock. "
                "Give --rate HZ, or the radar's .cfg file as another input."
            )
        period = clock
        notes.append(f"The rate, {1 / period:.4g} Hz, was measured from the radar's CPU clock.")
    elif clock and abs(clock / period - 1) > 0.01:
        notes.append(
            f"The radar's CPU clock says {1 / clock:.4g} Hz, but {1 / period:.4g} Hz was given, and used. "
            "Check that --rate or the .cfg file belongs to this capture."
        )
    steps, breaks = _steps(frames["number"], MAX_GAP / period)
    if missing := int(steps.sum()) - len(steps):
        notes.append(f"The frame numbers show {_count(missing, 'missing frame')}; the gaps are kept.")
    if breaks:
        notes.append(f"The frame count restarts or is corrupt in {_count(breaks, 'place')}; time runs on there.")
    time = np.append(0, np.cumsum(steps)) * period
    return RadarRecording(str(path), time, points, starts, config.mounting if config else None, notes=tuple(notes))


def write_uart(recording: RadarRecording, path: PathLike) -> None:
    """Write the packets of SDK 3's demo on an IWR6843. Times become frame numbers and CPU cycles, from 0."""
    if recording.floor_referenced or np.isnan(recording.points[:, 3]).any():
        raise NocamError(f"{path}: a UART capture needs points in the radar's axes, with Doppler. Write a .csv file.")
    counts = np.diff(recording.starts)
    if not len(recording) or counts.max() > 50_000:
        raise NocamError(f"{path}: a UART capture needs at least one frame, of at most 50,000 points.")
    intervals = np.diff(recording.time)
    period = np.quantile(intervals, 0.25, method="lower") if len(intervals) else 1.0
    numbers = np.cumsum(np.append(1, np.rint(intervals / period).clip(min=1))).astype(np.int64) % 2**32
    cycles = np.rint((recording.time - recording.time[0]) * _CPU_HZ).astype(np.int64) % 2**32
    with atomic_write(path) as file:
        for index, count in enumerate(counts):
            points = recording.frame(index)
            tlvs: dict[int, np.ndarray] = {ti_packets.CARTESIAN: points[:, :4].astype("<f4")} if count else {}
            if count and np.isfinite(points[:, 4]).all():
                snr = np.rint(100 * np.log10(points[:, 4].clip(min=1e-30)))
                tlvs[ti_packets.SIDE_INFO] = np.column_stack([snr, np.zeros(count)]).astype("<i2")
            body = b"".join(struct.pack("<2I", kind, tlv.nbytes) + tlv.tobytes() for kind, tlv in tlvs.items())
            body += bytes(-(HEADER_BYTES + len(body)) % ALIGNMENT)
            header = 0x03060000, HEADER_BYTES + len(body), 0xA6843, numbers[index], cycles[index], count, len(tlvs), 0
            file.write(MAGIC + struct.pack("<8I", *header) + body)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _require_points(path: PathLike, head: bytes, blocks: list[Packets], whole: int) -> None:
    """Refuse a file with nothing to read, saying what it holds. A capture of an empty room passes."""
    found = sum(block.found for block in blocks)
    types = frozenset().union(*(block.tlv_types for block in blocks))
    if not found:
        seen = f"starts with the bytes {head[:16].hex(' ')}" if head else "is empty"
        raise NocamError(
            f"{path}: {seen} and has no TI packet, which would start with {MAGIC.hex(' ')}. "
            "Record the radar's data port, in binary, at its baud rate (usually 921600)."
        )
    if types and types.isdisjoint(ti_packets.POINT_TYPES) and (whole < found / 2 or types - ti_packets.KNOWN_TYPES):
        raise NocamError(
            f"{path}: has TI packets with TLV types {', '.join(map(str, sorted(types)[:12]))}, but no points "
            f"(types {', '.join(map(str, ti_packets.POINT_TYPES))}). Turn on the point cloud in guiMonitor, "
            "or run the out-of-box, people-tracking or IWRL6432 presence demo."
        )
    if not whole:
        start = head.find(MAGIC) + len(MAGIC)
        first = f" (the first goes on {head[start : start + 16].hex(' ') or 'no further'})" if MAGIC in head else ""
        raise NocamError(
            f"{path}: has {_count(found, 'TI packet')}{first}, but none is whole. "
            "Record in binary, without losing bytes, from the out-of-box, people-tracking or IWRL6432 presence demo."
        )


def _clock_period(frames: np.ndarray) -> float | None:
    """The period by the 200 MHz Cortex-R4F's cycle counter, if it is steady and comes to a round period or rate.

    Before SDK 3, only the xWR14xx stamps packets on that core. Other demos send 0, or another clock's count.
    """
    platform, major = frames["platform"], major_version(frames)
    on_r4f = np.where(major < 3, platform == 0xA1443, (major == 3) & np.isin(platform, [0xA1642, 0xA1843, 0xA6843]))
    intervals = np.diff(frames["cycles"])[(np.diff(frames["number"]) == 1) & on_r4f[1:]] / _CPU_HZ
    if len(intervals) < 4 or not 0.005 <= (median := np.median(intervals)) <= 2:
        return None
    steady = intervals[np.abs(intervals - median) < 0.05 * median]
    if len(steady) < 0.8 * len(intervals):
        return None
    mean = float(steady.mean())
    nearest = min(round(mean, 3), 1 / max(round(1 / mean), 1), key=lambda period: abs(period - mean))
    return nearest if abs(nearest - mean) < 1e-4 else None


def _steps(numbers: Int[np.ndarray, " frame"], max_step: float) -> tuple[Int[np.ndarray, " frame-1"], int]:
    """Periods from each frame to the next, and in how many places the numbers could not be believed."""
    # `lost` is constant while no frame is missing. Its running median leaves gaps alone and removes stray values.
    lost = numbers.astype(np.int64) - np.arange(len(numbers))
    window = np.lib.stride_tricks.sliding_window_view(np.pad(lost, 2, mode="edge"), 5)
    alone = np.flatnonzero((window == lost[:, None]).sum(axis=1) == 1)
    believed = lost.copy()
    believed[alone] = np.sort(window[alone], axis=1)[:, 2]
    steps = np.diff(believed) + 1
    limit = np.full(len(steps), max_step)
    limit[:1] = limit[-1:] = min(max_step, 255)  # nothing confirms the first and last numbers
    broken = (steps < 1) | (steps > limit)
    return np.where(broken, 1, steps), int(broken.sum() + (believed != lost).sum())
