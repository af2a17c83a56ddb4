import json
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nocam.errors import NocamError
from nocam.formats.radar import ti_packets
from nocam.formats.radar.ti_config import parse_config
from nocam.formats.radar.ti_packets import MAGIC
from nocam.formats.radar.ti_uart import read_uart, recognises, write_uart
from nocam.radar.recording import RadarRecording

STATS = (6, bytes(24))


def packet(number, count, *tlvs, version=0x03050004, platform=0xA6843, cycles=0, subframe=0):
    body = b"" if subframe is None else struct.pack("<I", subframe)
    body += b"".join(struct.pack("<2I", kind, len(payload)) + payload for kind, payload in tlvs)
    body += b"\xbe" * (-(36 + len(body)) % 32)
    return MAGIC + struct.pack("<7I", version, 36 + len(body), platform, number, cycles, count, len(tlvs)) + body


def cloud(number, count=3):
    return np.arange(4 * count, dtype="<f4").reshape(-1, 4) / 64 + number % 1000


def sdk3(number, *more, count=3, **header):
    return packet(number, count, (1, cloud(number, count).tobytes()), *more, **header)


@pytest.fixture
def read(tmp_path):
    def read(*parts, config=None, rate=10):
        (tmp_path / "a.bin").write_bytes(b"".join(parts))
        return read_uart(tmp_path / "a.bin", config, rate)

    return read


def numbers(recording):
    return recording.points[recording.starts[:-1], 0].tolist()


LEVEL = 2 * np.cos(0.1)
SPHERICAL = [LEVEL * np.sin(-0.3), LEVEL * np.cos(-0.3), 2 * np.sin(0.1), -0.5]


@pytest.mark.parametrize(
    ("tlvs", "expected"),
    [
        ([(1, struct.pack("<4f", 1, 2, 3, -0.5)), (7, struct.pack("<2h", 200, 50))], [1, 2, 3, -0.5, 100]),
        ([(99, b"abc"), (1, struct.pack("<4f", 1, 2, 3, -0.5))], [1, 2, 3, -0.5, np.nan]),
        ([(1000, struct.pack("<4f", 2, -0.3, 0.1, -0.5))], [*SPHERICAL, np.nan]),
        ([(1020, struct.pack("<5f2bh2H", 0.02, 0.01, 0.1, 5e-5, 0.04, 5, -30, -5, 40000, 500))], [*SPHERICAL, 20]),
        (
            [(301, struct.pack("<4f2H4h2B", 0.001, 0.1, 0.25, 1, 0, 1, -1000, 2000, 500, -5, 160, 9))],
            [-1, 2, 0.5, -0.5, 1e4],
        ),
        (
            [(301, struct.pack("<4f2H4h2B", 0.001, 0.1, 0.25, 1, 0, 1, -1000, 2000, 500, 0, 160, 9))],
            [-1, 2, 0.5, np.nan, 1e4],
        ),
        (
            [(301, struct.pack("<4f2H4h2B", 0.001, 0.1, 0.25, 1, 1, 0, -1000, 2000, 500, 0, 160, 9))],
            [-1, 2, 0.5, 0, 1e4],
        ),
    ],
)
def test_point_layouts(read, tlvs, expected):
    recording = read(packet(1, 1, *tlvs), packet(2, 0, STATS), packet(3, 0), packet(4, 1, *tlvs))
    assert_allclose(recording.points, [expected] * 2, rtol=1e-5)
    assert recording.starts.tolist() == [0, 1, 1, 1, 2]
    assert recording.notes == ()


@pytest.mark.parametrize("header", [{"platform": 0xA1443, "subframe": None}, {"platform": 0xA1642}])
def test_sdk2_doppler_needs_the_configuration(read, header):
    data = packet(1, 1, (1, struct.pack("<3HhH3h", 1, 9, 40, -3, 700, -256, 1024, 128)), version=0x02010004, **header)
    recording = read(data)
    assert_array_equal(recording.points, [[-0.5, 2, 0.25, np.nan, 700]])
    assert "Doppler is unknown" in recording.notes[0]
    lines = "channelCfg 15 1 0|profileCfg 0 77 60 5 40 0 0 50 1 128 4000 0 0 30|chirpCfg 0 0 0 0 0 0 0 1"
    config = parse_config([*lines.split("|"), "frameCfg 0 0 32 0 80 1 0", "sensorPosition 2 0 0"], "a.cfg")
    recording = read(data, config=config, rate=None)
    assert recording.points[0, 3] == pytest.approx(-3 * 0.60016, rel=1e-4)
    assert (recording.mounting.height, recording.floor_referenced, recording.notes) == (2, False, ())


def test_layouts_may_change_within_a_capture(read):
    recording = read(sdk3(1, count=1), packet(2, 1, (1000, struct.pack("<4f", 2, -0.3, 0.1, -0.5))))
    assert_allclose(recording.points[:, :4], [cloud(1, 1)[0], SPHERICAL], rtol=1e-5)


def test_unsound_points_are_dropped(read):
    values = np.array([[np.nan, 1, 1, 0], [1, 2, 3, 0], [1, 1, 1, np.inf], [1e30, 1, 1, 0]], "<f4")
    recording = read(packet(1, 4, (1, values.tobytes())), sdk3(2))
    assert (recording.starts.tolist(), recording.points[0, :3].tolist()) == ([0, 1, 4], [1, 2, 3])
    assert "Dropped 3 points" in recording.notes[0]


def test_cut_capture_yields_every_whole_frame(read):
    recording = read(sdk3(1)[20:], sdk3(2), sdk3(3)[:70], sdk3(4), b"Done\n", sdk3(5), sdk3(6)[2:], sdk3(7), MAGIC[:3])
    assert numbers(recording) == [2, 4, 5, 7]
    assert_allclose(recording.time, [0, 0.2, 0.3, 0.5])
    assert recording.notes[0] == "Skipped 1 cut or damaged packet; 248 of 632 bytes were not used."


def test_a_frame_is_never_patched_from_two_packets(read):
    assert numbers(read(sdk3(1), sdk3(2)[:60], sdk3(3)[30:], sdk3(4))) == [1, 4]
    # Here the points are followed by a sound TLV header, so only the intensities are in doubt.
    recording = read(sdk3(1, (7, bytes(12)))[:108], sdk3(2)[30:], sdk3(3))
    assert numbers(recording) == [1, 3]
    assert np.isnan(recording.frame(0)[:, 4]).all()


@pytest.mark.parametrize(
    ("sent", "periods"),
    [
        ([5, 6, 9, 10, 12, 14, 15], [0, 1, 4, 5, 7, 9, 10]),
        ([50, 51, 52, 1, 2, 4], [0, 1, 2, 3, 4, 6]),
        ([1, 2, 259, 4, 9, 10], [0, 1, 2, 3, 8, 9]),
        ([1, 2, 3, 300, 900, 6, 7], range(7)),
        ([900, 2, 3, 4, 1029], range(5)),
        ([1, 2, 3, 10**6, 10**6 + 1, 10**6 + 2], range(6)),
        ([2**32 - 2, 2**32 - 1, 0, 1], range(4)),
        ([0, 0, 0], range(3)),
    ],
)
def test_time_follows_believable_frame_numbers(read, sent, periods):
    assert_allclose(read(*map(sdk3, sent)).time, np.array(periods) / 10)


def test_subframes_are_one_frame(read):
    recording = read(*(sdk3(number, subframe=subframe) for number in (1, 2) for subframe in (0, 1)))
    assert (recording.starts.tolist(), recording.time.tolist()) == ([0, 6, 12], [0, 0.1])


def clocked(cycles_per_frame, **header):
    return [sdk3(n, cycles=(n * cycles_per_frame + n % 2 * 9000 - 30_000_000) % 2**32, **header) for n in range(20)]


def test_the_cpu_clock_gives_the_rate_and_checks_a_given_one(read):
    assert read(*clocked(8_000_000), rate=None).time[-1] == pytest.approx(19 * 0.04)
    recording = read(*clocked(8_000_000), rate=10)
    assert recording.time[-1] == pytest.approx(1.9)
    assert "says 25 Hz" in recording.notes[0]


@pytest.mark.parametrize(
    "packets", [clocked(0), clocked(8_100_000), clocked(8_000_000, platform=0xA6432), clocked(8_000_000)[:3]]
)
def test_a_rate_is_never_assumed(read, packets):
    with pytest.raises(NocamError, match=r"--rate HZ, or the radar's \.cfg"):
        read(*packets, rate=None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG" * 9, "starts with the bytes 89 50 4e 47"),
        (MAGIC * 100_000, "100000 TI packets.*none is whole"),
        (packet(1, 0, (77, b"abcd"), (1050, b"")) * 3, "TLV types 77, 1050, but no points"),
        (packet(1, 5, (2, bytes(64))) * 3, "TLV types 2, but no points"),
    ],
    ids=["empty", "image", "magic", "unknown", "no cloud"],
)
def test_other_files_are_described(read, content, message):
    with pytest.raises(NocamError, match=message):
        read(content)


def test_an_empty_room_is_a_recording(read):
    assert read(packet(1, 0, STATS), packet(2, 0, STATS)).starts.tolist() == [0, 0, 0]


@pytest.mark.parametrize("rate", [0, -1, float("nan")])
def test_bad_rate(read, rate):
    with pytest.raises(NocamError, match="--rate"):
        read(sdk3(1), rate=rate)


@pytest.mark.parametrize("trailer", [(), (STATS,)])
def test_fuzz_lost_bytes(rng, trailer):
    """Whatever is read is right, no untouched packet before an untouched one is missed, and blocks change nothing."""
    sent = [sdk3(number, *trailer, count=2 + 2 * number) for number in range(12)]
    data, edges = b"".join(sent), np.cumsum([0, *map(len, sent)])
    for _ in range(300):
        start = rng.integers(len(data))
        end = start + rng.integers(1, 700)
        damaged = data[:start] + data[end:]
        packets = ti_packets.decode(damaged)
        got = packets.headers["number"].tolist()
        expected = [cloud(number, 2 + 2 * number) for number in got]
        if (end - start) % 32:  # else what is left may have exactly the length of a packet
            assert_array_equal(packets.points[:, :4], np.concatenate([np.empty((0, 4)), *expected]))
        assert set(got) >= {n for n in range(12) if edges[n + 1] + 4 * (not trailer) <= start or edges[n] >= end}
        size = rng.integers(100, 900)
        blocks = list(ti_packets.stream(damaged[at : at + size] for at in range(0, len(damaged), size)))
        assert_array_equal(np.concatenate([block.points for block in blocks]), packets.points)
        assert sum(block.found for block in blocks) == packets.found


@pytest.mark.filterwarnings("error")
def test_fuzz_corrupt_bytes(read, rng):
    data = b"".join(
        sdk3(n, (7, bytes(12)), cycles=n * 10**7)
        + packet(n, 2, (301, rng.bytes(40)), STATS)
        + packet(n, 2, (1020, rng.bytes(36)))
        + packet(n, 2, (1, rng.bytes(28)), version=0x02010004, platform=0xA1443, subframe=None)
        for n in range(4)
    )
    for _ in range(300):
        damaged = np.frombuffer(data, np.uint8).copy()
        at = rng.integers(len(data), size=rng.integers(1, 30))
        damaged[at] = rng.choice([0, 1, 7, 255, rng.integers(256)], len(at))
        recording = read(damaged.tobytes())
        assert (np.diff(recording.time) > 0).all()
        assert np.isfinite(recording.points[:, :3]).all()
        assert (len(recording.starts), recording.starts[-1]) == (len(recording) + 1, len(recording.points))


def test_written_capture_reads_back_without_a_rate(tmp_path, rng):
    starts = np.cumsum([0, 5, 0, 9, 1, 2, 3, 3])
    points = np.column_stack([rng.normal(size=(starts[-1], 4)), rng.uniform(2, 900, starts[-1])])
    written = RadarRecording("", 7 + np.array([0, 1, 2, 5, 6, 7, 8]) / 30, points, starts)
    write_uart(written, tmp_path / "a.bin")
    assert recognises((tmp_path / "a.bin").read_bytes())
    recording = read_uart(tmp_path / "a.bin")
    assert_allclose(recording.time, written.time - 7)
    assert_array_equal(recording.starts, starts)
    assert_allclose(recording.points[:, :4], points[:, :4], rtol=1e-6)
    assert_allclose(recording.points[:, 4], points[:, 4], rtol=0.012)
    with pytest.raises(NocamError, match="radar's axes"):
        write_uart(replace(written, floor_referenced=True), tmp_path / "b.bin")


def test_scipy_is_not_imported():
    code = "import sys, nocam.formats.radar.ti_uart; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_real_captures_match_their_manifest(data):
    folder = data / "samples/radar"
    entries = [entry for entry in json.loads((folder / "manifest.json").read_text()) if "tlv_counts" in str(entry)]
    assert len(entries) == 5
    for entry in entries:
        known = entry["decoded"]
        recording = read_uart(folder / entry["file"], rate=None if "sdk" in entry["file"] else 10)
        assert (len(recording), len(recording.points)) == (known["complete_packets"], known["points"])
        assert_allclose(recording.points[0, :3], known["first_point"]["xyz"], atol=1e-4)
        assert_allclose(np.median(recording.points[:, :3], axis=0), known["median_xyz"], atol=1e-3)
        assert_allclose(np.diff(recording.time), 0.1)
