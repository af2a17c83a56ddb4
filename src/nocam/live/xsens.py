"""Xsens MVN's network streamer: big-endian UDP, of which the sensors' own data (type 23) are read."""

from __future__ import annotations

import struct

from nocam.imu.recording import GRAVITY
from nocam.live import clock
from nocam.live.address import Address
from nocam.live.gravity import in_sensor_axes
from nocam.live.hub import Hub
from nocam.live.source import UdpSource

PORT = 9763
_HEADER, _ITEM = struct.Struct(">4s2sIBBIB7x"), struct.Struct(">i7f")
_ITEM_SIZES = (44, 68)  # both begin with segment, quaternion and free acceleration in the world
_LIMBS = {8: "shoulder", 9: "upper_arm", 10: "wrist", 11: "hand", 16: "thigh", 17: "shank", 18: "foot"}
_PLACES = {
    1: "pelvis",
    5: "torso",
    7: "head",
    **{segment: f"right_{limb}" for segment, limb in _LIMBS.items()},
    **{segment + 4: f"left_{limb}" for segment, limb in _LIMBS.items()},
}


class Xsens(UdpSource):
    def __init__(self, hub: Hub, address: Address) -> None:
        address.allow("character")
        self._character = address.number("character", 0, 255) or 0
        super().__init__(hub, address, PORT)
        self._clock, self._link = clock.DeviceClock(), clock.Sequence()
        self._number, self._stamp, self._time = -1, -1, 0.0
        self._fragments: set[int] = set()
        self._hint = ""

    def hint(self) -> str:
        return self._hint or f"{super().hint()} In MVN, point the network streamer at this port, by UDP."

    def parse(self, datagram: bytes, sender: tuple[str, int], now: float) -> None:
        magic, kind, number, fragment, count, stamp, character = _HEADER.unpack_from(datagram)
        if magic != b"MXTP":
            return
        if character != self._character:
            self._hint = f"MVN is streaming character {character}. Give {self.url}?character={character}."
            return
        if kind != b"23":
            self._hint = (
                "MVN is streaming, but not its sensors. In its network streamer, tick the trackers' kinematics."
            )
            return
        size, spare = divmod(len(datagram) - _HEADER.size, count or 1)
        if spare or size not in _ITEM_SIZES or not self._is_new(number, fragment, stamp, now):
            return
        samples = []
        for offset in range(_HEADER.size, len(datagram), size):
            segment, *wxyz, x, y, z = _ITEM.unpack_from(datagram, offset)
            if segment in _PLACES and (sensor := self.hub.sensor(f"xsens-{segment}")):
                sensor.place, sensor.link = _PLACES[segment], self._link
                samples += self.hub.sample(sensor, self._time, wxyz, in_sensor_axes(wxyz, (x, y, z + GRAVITY)))
        self.hub.post(samples, now)

    def _is_new(self, number: int, fragment: int, stamp: int, now: float) -> bool:
        if number != self._number:
            if not self._link.accept(number):
                return False
            if number < self._number or stamp <= self._stamp:  # a new recording, or a time code that stands still
                self._clock = clock.DeviceClock()
            self._clock.hear(now, stamp / 1000, stamp / 1000)
            self._number, self._stamp, self._time = number, stamp, stamp / 1000 + self._clock.offset
            self._fragments.clear()
        new = fragment not in self._fragments
        self._fragments.add(fragment)
        return new
