import csv
import json
import socket
from itertools import chain

import numpy as np
import pytest

from nocam.body.timing import stretches
from nocam.live.sensor_logger import MAX_BODY_BYTES, MAX_CONNECTIONS, SensorLogger

from .emulators import HOST, UP, logger_timeline, play, port_of, post, standing_first, turn_of


def heard(logger, timeline):
    for logger.hub.time, _, body in timeline:
        assert logger.receive(body, logger.hub.time) == (200, "")
    return logger.hub.samples()


@pytest.mark.parametrize(
    ("device", "name"),
    [("android", "head____"), ("iphone", "head____"), ("watch", "head____-watch"), ("earbuds", "head____-earbuds")],
)
def test_each_devices_signs_and_units_are_undone(source, hub, streams, device, name):
    samples = heard(source(SensorLogger), logger_timeline({"head": streams["head"]}, [device]))
    assert {sample.sensor for sample in samples} == {name}
    for part, sent in zip(("time", "wxyz", "acceleration"), streams["head"], strict=True):
        np.testing.assert_allclose([getattr(sample.data, part) for sample in samples], sent, atol=2e-3)
    assert hub.sensors[name].delay == pytest.approx(0.21, abs=0.02)
    assert hub.sensors[name].place == ("head" if device == "earbuds" else None)


def test_a_real_iphone_feels_gravity_upwards(data, source):
    payload = [
        {"name": name.lower(), "time": int(row.pop("time")), "values": {key: float(row[key]) for key in row}}
        for name in ("Orientation", "Accelerometer", "Gravity")
        for row in csv.DictReader((data / f"imu/vendor/sensor_logger/{name}.csv").read_text().splitlines())
    ]
    samples = heard(source(SensorLogger), [(0, "", json.dumps({"deviceId": "real", "payload": payload}).encode())])
    assert len(samples) == len(payload) // 3
    world = turn_of([one.data.wxyz for one in samples]).apply([one.data.acceleration for one in samples])
    np.testing.assert_allclose(world.mean(0), UP, atol=1)


def test_repeats_are_dropped_and_a_new_recording_starts_afresh(source, hub, streams):
    logger, timeline = source(SensorLogger), logger_timeline({"head": streams["head"]}, ["iphone"])
    assert len(heard(logger, [timeline[index] for index in (0, 0, 2, 1)])) == 40
    assert hub.sensors["head____"].link.loss == pytest.approx(1 / 3, abs=0.01)
    again = heard(logger, [(60, "", timeline[0][2].replace(b'"s"', b'"next"'))])
    assert again[-1].data.time == pytest.approx(60)


@pytest.mark.parametrize("missing", ["gravity", "orientation"])
def test_a_sensor_that_is_switched_off_is_asked_for_on_the_phone(source, hub, streams, missing):
    body = logger_timeline({"head": streams["head"]}, ["iphone"])[0][2].replace(missing.encode(), b"other")
    status, text = source(SensorLogger).receive(body, 0)
    assert status == 499 and missing.title() in text and missing.title() in hub.said[0]
    assert all(sample.data.acceleration is None for sample in hub.samples())


def test_bad_requests_are_refused_and_the_server_goes_on(session, stack, until):
    port, empty = port_of(session("sensorlogger://:0").urls[0]), b'{"deviceId": "a", "payload": []}'
    assert post(port, b"", {"Content-Length": str(MAX_BODY_BYTES + 1)})[0] == 413
    assert post(port, b"", {"Content-Length": "-1"})[0] == 411
    assert post(port, b"", {"Content-Type": "text/plain"})[0] == 415
    assert [post(port, body)[0] for body in (b"[" * 100_000, b"\xff", b"{}", b"[1]")] == [400] * 4
    idle = [stack.enter_context(socket.create_connection((HOST, port), 10)) for _ in range(MAX_CONNECTIONS + 1)]
    assert idle[-1].recv(1) == b""
    for link in idle:
        link.sendall(b"POST / HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{")
        link.close()

    def answered():
        try:
            return post(port, empty)[0] == 200
        except ConnectionError:
            return False

    until(answered)


def test_phones_that_send_in_batches_are_waited_for(session, streams, error_of):
    sites = {"pelvis__": "pelvis", "left_wri-watch": "left_wrist", "right_wr-watch": "right_wrist"}
    live = session("sensorlogger://:0", map=sites | {"left_sha": "left_shank", "right_sh": "right_shank"})
    devices = ["android", "earbuds", "watch", "watch", "iphone", "android"]
    timeline = chain.from_iterable(
        logger_timeline(piece, devices) for piece in standing_first(streams, lambda: live.poses)
    )
    play(timeline, lambda _, body: post(port_of(live.urls[0]), body))
    status = live.status
    live.close()
    assert error_of(live.poses) < 0.8 and status.delay > 0.15
    runs = stretches(np.array([pose.sensors[0] for pose in live.poses]))
    assert (
        max(live.poses[end - 1].time - live.poses[start].time for start, end in runs) > 0.15
    )  # not just as a batch comes
    assert {sensor.battery for sensor in status.sensors} == {0.5, None}
