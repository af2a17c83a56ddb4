"""Phones, watches and earbuds, as the Sensor Logger app pushes them: batches of JSON by HTTP POST."""

from __future__ import annotations

import json
import math
import socket
import socketserver
import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any

from nocam.formats.journal import Sample
from nocam.imu.recording import GRAVITY
from nocam.live import clock
from nocam.live.address import Address, cannot_listen, listening_hint
from nocam.live.gravity import in_sensor_axes, with_gravity
from nocam.live.hub import MAX_SENSORS, Hub
from nocam.live.source import ThreadedSource

PORT = 8000
MAX_BODY_BYTES = 2 << 20
"""Ten times a second of every sensor that a phone has."""
MAX_CONNECTIONS = 32
_IDLE_SECONDS, _FORGET_SECONDS = 5.0, 10.0
_SHOWN_ON_THE_PHONE = 499
_NEAR_NANOSECONDS = 50_000_000
_UPRIGHT = math.cos(math.radians(25))
_XYZ = ("x", "y", "z")
_WORN_PARTS = tuple(
    tuple(part + axis for axis in axes)
    for part, axes in (("quaternion", "WXYZ"), ("acceleration", "XYZ"), ("gravity", "XYZ"))
)

_Readings = list[tuple[int, dict[str, Any]]]
_Row = tuple[int, Sequence[float], Sequence[float] | None, Sequence[float] | None]
"""Nanoseconds, quaternion, acceleration without gravity, and gravity; the last two in the device's own terms."""


@dataclass(eq=False)
class _Device:
    """A phone, for as long as one recording of the app lasts."""

    session: str
    heard: float = 0.0
    origin: int | None = None  # nanoseconds since 1970 have more digits than a float
    battery: float | None = None
    link: clock.Sequence = field(default_factory=clock.Sequence)
    clocks: dict[str, clock.DeviceClock] = field(default_factory=dict)
    has_orientation: bool = False


class SensorLogger(ThreadedSource):
    def __init__(self, hub: Hub, address: Address) -> None:
        super().__init__(hub)
        address.allow()
        host, port = address.endpoint(PORT)
        try:
            self._server = _Server((host, port), self)
        except OSError as error:
            raise cannot_listen(address, host, port, error) from error
        self.endpoint = host, self._server.server_address[1]
        self.url = "sensorlogger://{}:{}".format(*self.endpoint)
        self._devices: dict[str, _Device] = {}
        self._lock = threading.Lock()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._server.handle_request()

    def close(self) -> None:
        self._server.server_close()

    def hint(self) -> str:
        return (
            f"{listening_hint('sensorlogger', *self.endpoint)} In the app, enable HTTP push to "
            f"http://<this machine's address>:{self.endpoint[1]}/data, and start recording."
        )

    def receive(self, body: bytes, now: float) -> tuple[int, str]:
        """The answer's status and text."""
        with self._lock:  # parsed JSON is many times its text's size, so there is one at a time
            try:
                message = json.loads(body)
                key, session = str(message["deviceId"])[:8], str(message.get("sessionId"))[:64]
                readings = _by_name(message["payload"])
            except (ValueError, TypeError, KeyError, RecursionError):
                return 400, "Expected Sensor Logger's JSON, with deviceId and payload."
            if len(self._devices) >= MAX_SENSORS:
                self._devices = {k: kept for k, kept in self._devices.items() if now - kept.heard < _FORGET_SECONDS}
            if key not in self._devices and len(self._devices) >= MAX_SENSORS:
                return 503, "Too many devices."
            if key not in self._devices or self._devices[key].session != session:
                self._devices[key] = _Device(session)
            device, number = self._devices[key], message.get("messageId")
            device.heard = now
            if isinstance(number, int) and not device.link.accept(number):
                return 200, ""
            if problem := self._read(key, device, readings, now):
                self.hub.notice(f"{key!a}: {problem}")
            return (_SHOWN_ON_THE_PHONE, f"nocam: {problem}") if problem else (200, "")

    def _read(self, key: str, device: _Device, readings: dict[str, _Readings], now: float) -> str:
        """Post the samples, and say what the user should change."""
        for _, (level,) in _vectors(readings.get("battery", []), ["batteryLevel"]):
            device.battery = level if 0 <= level <= 1 else None
        samples: list[Sample] = []
        problem = ""
        for suffix, rows in (
            ("", list(_phone(readings))),
            ("-watch", list(_worn(readings.get("wrist motion", [])))),
            ("-earbuds", list(_worn(readings.get("headphone", [])))),
        ):
            if not rows or not (sensor := self.hub.sensor(key + suffix)):
                continue
            device.has_orientation, device.origin = True, device.origin or rows[0][0]
            times = [(row[0] - device.origin) / 1e9 for row in rows]
            timing = device.clocks.setdefault(suffix, clock.DeviceClock())
            timing.hear(self.hub.now(), times[0], times[-1])  # with the wait behind other phones' batches
            sensor.link, sensor.delay = device.link, timing.delay
            sensor.place, sensor.battery = (
                ("head" if suffix == "-earbuds" else None),
                None if suffix else device.battery,
            )
            felt = [_felt(row, suffix == "-earbuds") for row in rows]
            if len(rows) > 2 and not any(felt):
                problem = "Only the orientation is used. Enable Accelerometer and Gravity, and turn Standardise off."
            for time, row, acceleration in zip(times, rows, felt, strict=True):
                samples += self.hub.sample(sensor, time + timing.offset, row[1], acceleration)
        self.hub.post(samples, now)
        if not device.has_orientation and len(readings.get("accelerometer", [])) > 2:
            return "No orientation is being sent. Enable Orientation, Accelerometer and Gravity."
        return problem


def _by_name(payload: list[Any]) -> dict[str, _Readings]:
    readings: dict[str, _Readings] = {}
    for reading in payload:
        name, time, values = (
            (reading.get(key) for key in ("name", "time", "values")) if isinstance(reading, dict) else (None,) * 3
        )
        if isinstance(name, str) and isinstance(time, int | float) and 0 < time < 1e19 and isinstance(values, dict):
            readings.setdefault(name.lower(), []).append((int(time), values))
    for found in readings.values():
        found.sort(key=lambda reading: reading[0])
    return readings


def _numbers(values: dict[str, Any], keys: Sequence[str]) -> list[float] | None:
    try:
        return [float(values[key]) for key in keys]
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _vectors(readings: _Readings, keys: Sequence[str]) -> list[tuple[int, list[float]]]:
    return [(time, numbers) for time, values in readings if (numbers := _numbers(values, keys))]


def _phone(readings: dict[str, _Readings]) -> Iterator[_Row]:
    """A phone's sensors come as separate readings, each with its own times."""

    def nearest(vectors: list[tuple[int, list[float]]], time: int) -> list[float] | None:
        after = bisect_left(vectors, time, key=lambda vector: vector[0])
        found = min(vectors[max(after - 1, 0) : after + 1], key=lambda vector: abs(vector[0] - time), default=None)
        return found[1] if found and abs(found[0] - time) < _NEAR_NANOSECONDS else None

    free, gravity = (_vectors(readings.get(name, []), _XYZ) for name in ("accelerometer", "gravity"))
    for time, wxyz in _vectors(readings.get("orientation", []), ("qw", "qx", "qy", "qz")):
        yield time, wxyz, nearest(free, time), nearest(gravity, time)


def _worn(readings: _Readings) -> Iterator[_Row]:
    for time, values in readings:
        wxyz, free, gravity = (_numbers(values, keys) for keys in _WORN_PARTS)
        if wxyz:
            yield time, wxyz, free, gravity


def _felt(row: _Row, earbuds: bool) -> list[float] | None:
    """The message tells neither signs nor units, which vary by system and setting. Its gravity reading tells both."""
    _, wxyz, free, gravity = row
    if free is None or gravity is None:
        return None
    size = math.hypot(*gravity)
    upward = sum(a * b for a, b in zip(in_sensor_axes(wxyz, (0, 0, 1)), gravity, strict=True))
    if not abs(upward) > _UPRIGHT * size:
        return None
    in_g = size < GRAVITY / 2 or (earbuds and upward < 0)  # as Apple signs them, earbuds mix g with m/s²
    scale = math.copysign(GRAVITY if in_g else 1, upward)
    return with_gravity(wxyz, [scale * part for part in free])


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads, block_on_close, timeout = True, False, 0.05
    allow_reuse_address = not hasattr(socket, "SO_EXCLUSIVEADDRUSE")  # on Windows it would share a port in use
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, endpoint: tuple[str, int], source: SensorLogger) -> None:
        self.source, self._room = source, threading.Semaphore(MAX_CONNECTIONS)
        self.closed = False
        super().__init__(endpoint, _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the phone went away
                super().finish_request(request, client_address)
        finally:
            self._room.release()

    def server_close(self) -> None:
        self.closed = True
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", _IDLE_SECONDS, True

    def do_GET(self) -> None:
        """So that a phone's browser can check the address."""
        self._answer(200, "nocam is listening. Enter this address as Sensor Logger's push URL.")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.server.closed:
            self._answer(503, "nocam has stopped.")
        elif self.headers.get_content_type() != "application/json":  # which no web page may send here unasked
            self._answer(415, "Expected application/json.")
        elif not (length.isascii() and length.isdigit()):
            self._answer(411, "Expected a Content-Length.")
        elif len(length) > 9 or int(length) > MAX_BODY_BYTES:
            self._answer(413, f"The limit is {MAX_BODY_BYTES >> 20} MiB. Shorten the batch period.")
        else:
            source = self.server.source
            self._answer(*source.receive(self.rfile.read(int(length)), source.hub.now()), keep=True)

    def _answer(self, status: int, text: str, keep: bool = False) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(text.encode())))
        self.send_header("Connection", "keep-alive" if keep else "close")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
