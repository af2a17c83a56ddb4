"""Whatever bytes come, a parser raises nothing, passes on only what the tracker takes, and keeps little."""

import json

import numpy as np
import pytest

from nocam.formats.journal import Encoder, Sample
from nocam.formats.radar.ti_uart import write_uart
from nocam.imu.inbox import Inbox
from nocam.imu.recording import ImuSample
from nocam.live.address import Address
from nocam.live.hub import MAX_SENSORS, MAX_WAITING
from nocam.live.sensor_logger import SensorLogger
from nocam.live.shake import Shakes
from nocam.live.slimevr import SlimeVr
from nocam.live.ti import TiRadar
from nocam.live.xsens import Xsens
from nocam.radar.simulate import simulate_radar

from .emulators import HOST, TiBoard, logger_timeline, slime, slime_handshake, slime_info, slime_sample, xsens_timeline

ODD_WORDS = [b"\xff\xff\xff\xff", b"\x7f\x80\0\0", b"\x7f\x7f\xff\xff", b"\0\0\0\0", b"\x80\0\0\0"]
ODD_VALUES = [
    None,
    True,
    "x",
    "1e999",
    [],
    {},
    [[1]],
    -1,
    0,
    1e308,
    -1e308,
    10**400,
    float("nan"),
    float("inf"),
    "\ud800",
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(4)):
        at, way = rng.integers(len(data) + 1), rng.integers(4)
        changes = (1, rng.bytes(1)), (4, ODD_WORDS[rng.integers(5)]), (rng.integers(99), b""), (0, rng.bytes(9))
        data[at : at + changes[way][0]] = changes[way][1]
    return bytes(data)


def drain(hub):
    samples, encoder, shakes = hub.samples(), Encoder(), Shakes()
    for sample in samples:
        Inbox("head").push(sample.data)
        shakes.feel(sample)
        assert sample.sensor.isprintable() and len(encoder.encode(sample)) % 40 == 0
    assert len(hub.sensors) <= MAX_SENSORS
    return len(samples)


def test_slimevr(source, hub, rng):
    styles = ("separate", "bundle", "compact", "owotrack")
    seeds = [slime(kind, 0, body) for style in styles for kind, body in slime_sample([0.5] * 4, [1, 2, 3], style)]
    seeds += [slime_handshake(b"abcdef"), slime_info(9), *(slime(kind, 0, b"12345678") for kind in (12, 14, 21, 22))]
    slimevr, count = source(SlimeVr), 0
    for step in range(8000):
        hub.time = step / 100
        slimevr.receive(mutated(seeds[rng.integers(len(seeds))], rng), (HOST, step // 100), hub.time)
        slimevr.chores(hub.time)
        count += drain(hub) if step % 50 == 0 else 0
    assert count > 500


def test_xsens(source, hub, streams, rng):
    xsens = source(Xsens)
    for hub.time, _, datagram in xsens_timeline(streams) * 12:
        xsens.receive(mutated(datagram, rng), (HOST, 1), hub.time)
    assert drain(hub) > 500


def test_sensor_logger(source, hub, streams, rng):
    def odd(value):
        if rng.random() < 0.02:
            return ODD_VALUES[rng.integers(len(ODD_VALUES))]
        if isinstance(value, dict):
            return {key: odd(inner) for key, inner in value.items() if rng.random() > 0.01}
        return [odd(inner) for inner in value] if isinstance(value, list) else value

    logger, statuses = source(SensorLogger), set()
    for _, _, body in logger_timeline(streams, ["iphone", "watch", "earbuds"] * 2, 0.03):
        hub.time += 0.01
        statuses |= {
            logger.receive(one, hub.time)[0] for one in (json.dumps(odd(json.loads(body))).encode(), mutated(body, rng))
        }
    assert {200, 400} <= statuses and drain(hub) > 300


def test_ti(hub, stack, truth, tmp_path, rng):
    pytest.importorskip("termios")
    board = TiBoard(tmp_path)
    stack.callback(board.unplug)
    radar = TiRadar(hub, Address(f"ti://{board.data}"))
    stack.callback(radar.close)
    write_uart(simulate_radar(truth.cut(slice(150, 200)), rate=10), tmp_path / "a.bin")
    content = (tmp_path / "a.bin").read_bytes()
    for _ in range(150):
        hub.time += 0.1
        radar.receive(mutated(content[: rng.integers(len(content))], rng), hub.time)
    clouds = hub.samples()
    assert len(clouds) > 50 and all(np.isfinite(cloud.points[:, :3]).all() for cloud in clouds)


def test_a_gyroscope_in_degrees_is_not_dropped_in_silence(hub):
    sensor = hub.sensor("a")
    assert not hub.sample(sensor, 0, [np.nan] * 4, None) and not hub.said
    assert not hub.sample(sensor, 0, None, (0, 0, 9.8), (0, 150, 0)) and "rad/s" in hub.said[0]


def test_a_flood_is_shed(source, hub, rng):
    slimevr, ((kind, payload),) = source(SlimeVr), slime_sample([1, 0, 0, 0], [0, 0, 0], "bundle")
    for port in range(500):
        for datagram in slime_handshake(rng.bytes(6)), slime(kind, 0, payload):
            slimevr.receive(datagram, (HOST, port), 0)
    assert len(slimevr.sent) == drain(hub) == MAX_SENSORS
    for _ in range(100):
        hub.post([Sample("a", ImuSample(0))] * 1024, 0)
    assert len(hub.samples()) == MAX_WAITING == 100 * 1024 - hub.shed
