import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.errors import NocamError
from nocam.formats.radar.dca1000 import from_adc, read_adc
from nocam.formats.radar.ti_config import parse_config
from nocam.radar.fmcw import Detector, point_clouds

LINES = [
    "channelCfg 15 7 0",
    "profileCfg 0 77 60 5 40 0 0 50 1 64 2000 0 0 30",
    "chirpCfg 0 0 0 0 0 0 0 1",
    "chirpCfg 1 1 0 0 0 0 0 2",
    "chirpCfg 2 2 0 0 0 0 0 4",
    "frameCfg 0 2 16 0 50 1 0",
]


def config(*more):
    return parse_config([*LINES, *more], "a.cfg")


CHIRP = config().chirp
X, Z = 0.4, -0.2
TARGET = [*(20 * CHIRP.range_resolution * np.array([X, np.sqrt(0.8), Z])), 3 * CHIRP.doppler_resolution]


@pytest.fixture
def frames(rng):
    """Three frames of (chirp, receiver, sample): a mover at range bin 20 and Doppler bin 3, and leakage at bin 3."""
    ramp, rx, sample = np.ogrid[:48, :4, :64]
    tx = ramp % 3
    turns = 20 * sample / 64 + 3 * ramp / 48 + ((2 * tx + rx) * X - (tx == 1) * Z) / 2
    signal = 100 * np.exp(2j * np.pi * turns) + 200 * np.exp(2j * np.pi * 3 * sample / 64)
    return np.round(signal + rng.normal(0, 5, (3, 48, 4, 64, 2)) @ [1, 1j])


def capture(frames, lanes, q_first=False):
    first, second = (frames.imag, frames.real) if q_first else (frames.real, frames.imag)
    if lanes == 2:
        values = [first[..., ::2], first[..., 1::2], second[..., ::2], second[..., 1::2]]
    else:
        values = [part[..., rx, :] for part in (first, second) for rx in range(4)]
    return np.stack(values, axis=-1).astype("<i2").tobytes()


@pytest.fixture
def read(tmp_path):
    def read(content, *lines, **options):
        path = tmp_path / "a.npy"
        np.save(path, content) if isinstance(content, np.ndarray) else path.write_bytes(content)
        return point_clouds(read_adc(path, config(*lines), **options))

    return read


def assert_target(recording, time=(0, 0.05, 0.1)):
    assert_allclose(recording.time, time)
    assert_allclose(recording.points[:, :4], [TARGET] * len(time), atol=0.02)


@pytest.mark.parametrize(
    ("lanes", "q_first", "lines", "by_content"),
    [
        (2, False, ["% Platform:xWR18xx"], 0),
        (2, True, ["adcbufCfg -1 0 1 1 1"], 0),
        (4, False, ["% Platform:xWR14xx"], 0),
        (4, True, ["adcbufCfg 0 1 0 1"], 0),
        (2, False, [], 1),
        (4, True, [], 2),
        (2, False, ["adcbufCfg -1 0 1 1 1"], 1),
        (4, False, ["adcbufCfg -1 0 0 1 1"], 1),
    ],
)
def test_lane_and_iq_orders(read, frames, lanes, q_first, lines, by_content):
    recording = read(capture(frames, lanes, q_first), *lines)
    assert_target(recording)
    assert sum("their content" in note for note in recording.notes) == by_content


@pytest.mark.parametrize("shape", [(48, 4, 64), (16, 12, 64), (16, 3, 4, 64)])
def test_arrays(read, frames, shape):
    assert_target(read(frames.reshape(3, *shape), rate=10), (0, 0.1, 0.2))
    assert_target(point_clouds(from_adc(np.asfortranarray(frames[0].reshape(shape)), config())), (0,))


def test_unsigned_array(frames):
    assert_target(point_clouds(from_adc((frames.view(float) % 65536).view(complex), config())))


def test_cut_and_zero_filled_frames_are_skipped_and_counted(read, frames):
    content = bytearray(capture(frames, 2) + bytes(1000))
    content[60_000:61_456] = bytes(1456)
    recording = read(bytes(content), "% Platform:xWR18xx")
    assert_target(recording, (0, 0.1))
    assert "Skipped 1000 bytes" in recording.notes[0]
    assert "Skipped 1 of 3 frames" in recording.notes[1]


def test_what_does_not_fit_is_refused(read, frames, rng, tmp_path):
    size = frames.size * 4
    np.save(tmp_path / "whole.npy", frames)
    for content, lines, message in [
        (b"short", [], "has 5 bytes"),
        (bytes(size), [], "zeros"),
        (rng.bytes(size), [], "fill the 16-bit range"),
        (rng.integers(-99, 99, size // 2).astype("<i2").tobytes(), [], "no echo"),
        (capture(frames, 2), ["frameCfg 0 2 20 0 50 1 0"], "not whole frames"),
        (capture(frames, 2), ["% Platform:xWR68xx_AOP"], "antGeometry0"),
        (capture(frames, 2), ["frameCfg 0 2 2 0 50 1 0"], "at least 4 loops"),
        (frames.real, [], "expected complex frames"),
        (frames.swapaxes(2, 3), [], "expected complex frames"),
        (frames.conj(), [], "I and Q are swapped"),
        (frames * np.array([np.nan, 1, 1]).reshape(3, 1, 1, 1), [], "frame 0: has infinite"),
        (np.array([None]), [], "not a whole .npy"),
        ((tmp_path / "whole.npy").read_bytes()[:-9], [], "not a whole .npy"),
    ]:
        with pytest.raises(NocamError, match=message):
            read(content, *lines)


def test_memory_stays_flat(frames, tmp_path):
    peaks = []
    for repeats in (3, 60):
        (tmp_path / "a.bin").write_bytes(capture(frames, 2) * repeats)
        tracemalloc.start()
        point_clouds(read_adc(tmp_path / "a.bin", config()))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_real_four_lane_capture(data):
    lines = ["profileCfg 0 77 100 6 60 0 0 29.98 0 256 10000 0 0 30", "chirpCfg 0 2 0 0 0 0 0 7"]
    setup = config(*lines, "frameCfg 0 2 2 0 200 1 0")
    path = data / "samples/radar/adc/awr2243_dca1000.bin"
    recording = point_clouds(read_adc(path, setup), Detector(remove_clutter=False))
    assert "4-lane" in recording.notes[0]
    assert len(recording) == 50
    samples = np.fromfile(path, "<i2").reshape(50, 6, 256, 2, 4).swapaxes(2, 4)
    profiles = np.abs(np.fft.fft((samples[..., 0, :] + 1j * samples[..., 1, :]) * np.hanning(256))).sum(axis=(1, 2))
    strongest = 0.1953 * profiles.argmax(axis=1)
    missed = [np.abs(np.linalg.norm(recording.frame(n)[:, :3], axis=1) - strongest[n]).min() for n in range(50)]
    assert np.mean(np.array(missed) < 0.2) >= 0.9
