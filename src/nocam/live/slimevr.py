"""SlimeVR and owoTrack trackers: big-endian UDP, each datagram a type, a sequence number and a payload."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nocam.formats.journal import Sample
from nocam.live import clock
from nocam.live.address import Address
from nocam.live.gravity import with_gravity
from nocam.live.hub import MAX_SENSORS, Hub, Sensor
from nocam.live.source import UdpSource

PORT = 6969
_HEADER, _INNER = struct.Struct(">iq"), struct.Struct(">Hi")
_OLD_ROTATIONS = {1: 0, 16: 1}  # by type, the sensor that it is for
_KEEP_ALIVE, _HANDSHAKE, _ACCELERATION, _BATTERY, _ERROR, _SENSOR_INFO, _ROTATION = 1, 3, 4, 12, 14, 15, 17
_ACTION, _FEATURES, _PACKED, _BUNDLE, _COMPACT_BUNDLE = 21, 22, 23, 100, 101
_GREETING = b"\x03Hey OVR =D 5".ljust(64, b"\0")
_BOTH_BUNDLES = b"\x03"
_RESETS = (2, 3, 4)  # full, yaw and mounting
_TURNED_BELOW_VERSION = 22
_LIMBS = {7: "thigh", 9: "shank", 11: "foot", 13: "wrist", 15: "upper_arm", 17: "hand", 19: "shoulder"}
_PLACES = {
    **{1: "head", 2: "neck", 3: "torso", 4: "torso", 5: "pelvis", 6: "pelvis"},
    **{number: f"left_{limb}" for number, limb in _LIMBS.items()},
    **{number + 1: f"right_{limb}" for number, limb in _LIMBS.items()},
}

_KEEP_ALIVE_SECONDS, _GONE_SECONDS = 0.25, 2.0  # a still tracker outlasts seven lost answers in a row
_PERIOD, _QUIET_SECONDS, _STALE_SECONDS = 0.01, 0.035, 0.1
_SLOW = 0.5  # rad/s: a tracker that falls silent while it turns faster has not come to rest
_SENSORS_A_DEVICE = 16


@dataclass(eq=False)
class _Tracker:
    name: str
    place: str | None = None
    wxyz: Sequence[float] | None = None
    turned: float = -math.inf
    """When `wxyz` came."""
    held: float = -math.inf
    """When it was last repeated."""
    before: tuple[Sequence[float] | None, float] = None, -math.inf
    free: Sequence[float] | None = None
    """Acceleration without gravity, in the axes of the quaternion."""
    felt: float = -math.inf

    def came_to_rest(self, heard: float) -> bool:
        earlier, then = self.before
        if earlier is None or self.wxyz is None or heard - self.turned > _QUIET_SECONDS:
            return True
        half_turn = min(math.dist(earlier, self.wxyz), math.dist(earlier, [-part for part in self.wxyz]))
        return 2 * half_turn < _SLOW * max(self.turned - then, 0.01)


@dataclass(eq=False)
class _Device:
    name: str
    turn: float = 0.0
    heard: float = -math.inf
    battery: float | None = None
    link: clock.Sequence = field(default_factory=clock.Sequence)
    trackers: dict[int, _Tracker] = field(default_factory=dict)

    def tracker(self, number: int) -> _Tracker:
        if number not in self.trackers:
            if len(self.trackers) == _SENSORS_A_DEVICE:
                raise struct.error("too many sensors")
            self.trackers[number] = _Tracker(f"{self.name}-{number}" if number else self.name)
        return self.trackers[number]


class SlimeVr(UdpSource):
    def __init__(self, hub: Hub, address: Address) -> None:
        address.allow("turn")
        self._turn = address.number("turn", -360, 360)
        super().__init__(hub, address, PORT)
        self._devices: dict[tuple[str, int], _Device] = {}
        self._greeted = -math.inf

    def hint(self) -> str:
        return f"{super().hint()} Trackers join the first server that answers, so close any other."

    def parse(self, datagram: bytes, sender: tuple[str, int], now: float) -> None:
        kind, number = _HEADER.unpack_from(datagram)
        payload = datagram[_HEADER.size :]
        if kind == _HANDSHAKE:
            return self._greet(payload, sender, now)
        if (device := self._devices.get(sender)) is None or not 0 <= kind < 256:
            return None  # a tracker that hears nothing back greets again
        device.heard = now
        if number and not device.link.accept(number):
            return None
        for inner, body in _unbundled(kind, payload):
            self._read(inner, body, device, sender, now)
        # A bundle's acceleration follows its rotation, so samples are made last.
        turned = [tracker for tracker in device.trackers.values() if tracker.turned == now]
        return self.hub.post([sample for tracker in turned for sample in self._sample(device, tracker, now)], now)

    def chores(self, now: float) -> None:
        if greet := now - self._greeted >= _KEEP_ALIVE_SECONDS:
            self._greeted = now
        repeats: list[Sample] = []
        for sender, device in self._devices.items():
            if now - device.heard > _GONE_SECONDS:
                continue
            if greet:
                self.send(_HEADER.pack(_KEEP_ALIVE, 0), sender)
            for tracker in device.trackers.values():
                if now - tracker.turned > _QUIET_SECONDS and tracker.came_to_rest(device.heard):
                    tracker.held = max(tracker.held, tracker.turned, now - _STALE_SECONDS)
                    while tracker.held + _PERIOD <= now:
                        tracker.held += _PERIOD
                        repeats += self._sample(device, tracker, tracker.held)
        self.hub.post(repeats, math.inf)  # no packet is waiting for these

    def _sensor(self, device: _Device, tracker: _Tracker) -> Sensor | None:
        if sensor := self.hub.sensor(tracker.name):
            sensor.place, sensor.link, sensor.battery = tracker.place, device.link, device.battery
        return sensor

    def _sample(self, device: _Device, tracker: _Tracker, now: float) -> list[Sample]:
        if tracker.wxyz is None or not (sensor := self._sensor(device, tracker)):
            return []
        repeated, felt = tracker.turned != now, None
        if tracker.free is not None:
            still = repeated or now - tracker.felt > _STALE_SECONDS
            felt = with_gravity(tracker.wxyz, (0, 0, 0) if still else tracker.free)
        return self.hub.sample(sensor, now, tracker.wxyz, felt, repeated=repeated)

    def _greet(self, payload: bytes, sender: tuple[str, int], now: float) -> None:
        """Every field is optional: older senders stop early."""
        version = int.from_bytes(payload[24:28], "big")
        mac = payload[29 + payload[28] :][:6] if len(payload) > 28 else b""
        name = mac.hex().upper() if len(mac) == 6 and any(mac) else sender[0]
        device = next((known for known in self._devices.values() if known.name == name), None) or _Device(name)
        crowded = len(self._devices) >= MAX_SENSORS
        self._devices = {
            address: known
            for address, known in self._devices.items()
            if known is not device and not (crowded and now - known.heard > _GONE_SECONDS)
        }
        if len(self._devices) >= MAX_SENSORS:
            return
        if now - device.heard > _GONE_SECONDS:
            for tracker in device.trackers.values():
                tracker.wxyz = None
        usual = -90 if version < _TURNED_BELOW_VERSION else 0
        device.turn, device.heard = math.radians(usual if self._turn is None else self._turn), now
        device.link.restart()
        self._devices[sender] = device
        self.send(_GREETING, sender)

    def _read(self, kind: int, body: bytes, device: _Device, sender: tuple[str, int], now: float) -> None:
        if kind == _ROTATION:
            number, use, *xyzw = struct.unpack_from(">BB4f", body)
            if use == 1:
                _rotate(device, number, xyzw, now)
        elif kind == _ACCELERATION:
            _accelerate(device, body[12] if len(body) > 12 else 0, struct.unpack_from(">3f", body), now)
        elif kind == _PACKED:
            number, *values = struct.unpack_from(">B7h", body)
            _rotate(device, number, [part / 32768 for part in values[:4]], now)
            _accelerate(device, number, [part / 128 for part in values[4:]], now)
        elif kind in _OLD_ROTATIONS:
            _rotate(device, _OLD_ROTATIONS[kind], struct.unpack_from(">4f", body), now)
        elif kind == _SENSOR_INFO:
            number, status = struct.unpack_from(">BB", body)
            self.send(struct.pack(">iBB", _SENSOR_INFO, number, status), sender)
            tracker, place = device.tracker(number), body[6] if len(body) > 6 else 0
            tracker.place = _PLACES.get(place, "finger") if place else None
            if status != 1:
                tracker.wxyz = None
        elif kind == _FEATURES:
            self.send(_HEADER.pack(_FEATURES, 0) + _BOTH_BUNDLES, sender)
        elif kind == _BATTERY:
            (share,) = struct.unpack_from(">f", body, 4 if len(body) >= 8 else 0)
            device.battery = min(max(share, 0), 1) if math.isfinite(share) else None
        elif kind == _ERROR:
            number, code = struct.unpack_from(">BB", body)
            device.tracker(number).wxyz = None
            self.hub.notice(f"{device.tracker(number).name} reports error {code}.")
        elif kind == _ACTION and struct.unpack_from(">B", body)[0] in _RESETS:
            self.hub.calibration_asked = True


def _unbundled(kind: int, payload: bytes) -> Iterator[tuple[int, bytes]]:
    """The packets of a datagram, up to the first that is cut short."""
    if kind not in (_BUNDLE, _COMPACT_BUNDLE):
        yield kind, payload
        return
    at, counted = 0, 2 if kind == _BUNDLE else 1
    size = _INNER.size if kind == _BUNDLE else 2
    while at + size <= len(payload):
        length, inner = _INNER.unpack_from(payload, at) if kind == _BUNDLE else payload[at : at + 2]
        if (end := at + counted + length) > len(payload):
            return
        if end >= at + size:
            yield inner, payload[at + size : end]
        at = end


def _rotate(device: _Device, number: int, xyzw: Sequence[float], now: float) -> None:
    if abs((size := math.hypot(*xyzw)) - 1) < 0.1:  # NaN or zeros are a sample that is missing
        tracker, (x, y, z, w) = device.tracker(number), xyzw
        tracker.before = tracker.wxyz, tracker.turned
        tracker.wxyz, tracker.turned = (w / size, x / size, y / size, z / size), now


def _accelerate(device: _Device, number: int, xyz: Sequence[float], now: float) -> None:
    tracker, (x, y, z), cos, sin = device.tracker(number), xyz, math.cos(device.turn), math.sin(device.turn)
    tracker.free, tracker.felt = (cos * x - sin * y, sin * x + cos * y, z), now
