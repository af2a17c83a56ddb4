"""Speed of the radar readers on one core, in CPU time.

    OMP_NUM_THREADS=1 python benchmarks/radar_input.py

Inputs are made here; with NOCAM_DATA set, real captures are timed too. The comparison needs the `bench` extra.
"""

import os
import struct
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from nocam.errors import NocamError
from nocam.formats.radar.ti_packets import MAGIC
from nocam.formats.radar.ti_uart import read_uart
from nocam.radar import fmcw
from nocam.radar.chirp import Antennas, Chirp

CAPTURE_BYTES = 30_000_000
CHIRP = Chirp(77.42e9, 60e12, 30e-6, 7e-6, 62e-6, 2.5e6, samples=128, loops=128, transmitters=2, receivers=4)
ANTENNAS = Antennas("a row", tuple((-x, 0) for x in range(8)), (1,) * 8)


def best_times(functions, repeats):
    """The least CPU time of each, taking turns so that all meet the same load."""
    times = np.empty((repeats, len(functions)))
    for repeat, index in np.ndindex(times.shape):
        start = time.process_time()
        functions[index]()
        times[repeat, index] = time.process_time() - start
    return times.min(axis=0)


def packets(version, platform, count, tlvs):
    body = bytes(0 if platform == 0xA1443 else 4)
    body += b"".join(struct.pack("<2I", kind, len(payload)) + payload for kind, payload in tlvs.items())
    body += bytes(-(36 + len(body)) % 32)
    headers = (struct.pack("<7I", version, 36 + len(body), platform, n, 0, count, len(tlvs)) for n in range(1000))
    return b"".join(MAGIC + header + body for header in headers)


def made_captures(rng):
    def floats(count):
        return np.full(count, 0.001, "<f4").tobytes()

    return {
        "SDK 2, 20 points": packets(0x02010004, 0xA1443, 20, {1: struct.pack("<2H", 20, 9) + rng.bytes(240)}),
        "SDK 3, 50 points": packets(0x03060000, 0xA1843, 50, {1: floats(200), 7: b"\xc8\0\0\0" * 50}),
        "people tracking, 100 points": packets(0x03050004, 0xA6843, 100, {1020: floats(5) + rng.bytes(800)}),
        "IWRL6432, 6 points": packets(0x05030002, 0xA6432, 6, {301: floats(5) + rng.bytes(60), 315: bytes(2)}),
        "nothing but magic words": MAGIC,
    }


def made_frame(rng):
    loop, antenna, sample = np.ogrid[:128, :8, :128]
    frame = rng.normal(0, 5, (*CHIRP.shape, 2)) @ [1, 1j]
    for doppler, angle, distance in rng.uniform([-0.2, -0.4, 0.1], [0.2, 0.4, 0.8], (30, 3)):
        frame += 10 * np.exp(2j * np.pi * (doppler * loop + angle * antenna + distance * sample))
    return frame


def time_uart(name, content):
    def read():
        with suppress(NocamError):
            read_uart(path, rate=10)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "capture.bin"
        size = path.write_bytes(content * (CAPTURE_BYTES // len(content)))
        print(f"UART  {name:36}{size / 1e6 / best_times([read], 3)[0]:6.0f} MB/s")


def time_adc(name, frame, dsp):
    def openradar():
        """The steps of its demo, up to detections: no grouping, no angles."""
        hann = dsp.utils.Window.HANNING
        cube = dsp.range_processing(frame, hann)
        level, _ = dsp.doppler_processing(cube, clutter_removal_enabled=True, interleaved=False, window_type_2d=hann)
        along_range, along_doppler = (
            np.apply_along_axis(dsp.ca, axis, level, guard_len=4, noise_len=16, l_bound=bound)
            for axis, bound in ((0, 13.3), (1, 8))  # 10 and 6 dB, as sums of eight antennas' log2
        )
        return np.argwhere(along_range & along_doppler)

    ours = [lambda: fmcw.detect(frame), lambda: fmcw.points(frame, CHIRP, ANTENNAS)]
    detect, points, *theirs = 1000 * best_times(ours + ([openradar] if dsp else []), 30)
    against = f"openradar's detections {theirs[0]:.2f} ms, {theirs[0] / detect:.1f}x" if dsp else "no openradar"
    print(f"ADC   {name:12}detections {detect:.2f} ms, points {points:.2f} ms; {against}")


def main():
    rng = np.random.default_rng(0)
    captures, frames = made_captures(rng), {"made frame": made_frame(rng)}
    if data := os.environ.get("NOCAM_DATA"):
        folder = Path(data) / "samples/radar"
        captures |= {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.glob("uart*/*.[bd]??"))}
        stored = np.load(folder / "adc/openradar/doppler_example_1.npy")
        frames["real frame"] = stored.view(float).astype(np.uint16).view(np.int16).astype(float).view(complex)
    for name, content in captures.items():
        time_uart(name, content)
    dsp = None
    with suppress(ImportError), warnings.catch_warnings(action="ignore"):
        from mmwave import dsp
    for name, frame in frames.items():
        time_adc(name, frame, dsp)


if __name__ == "__main__":
    main()
