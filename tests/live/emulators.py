"""The devices' side of each protocol, written from the wire formats, with SciPy for the rotations."""

import http.client
import json
import os
import select
import socket
import struct
import threading
import time
from contextlib import suppress

import numpy as np
from scipy.spatial.transform import Rotation

from nocam.imu.sites import SITES

HOST = "127.0.0.1"
UP = np.array([0, 0, 9.81])
SLIME_PLACES = dict(zip(SITES, (6, 4, 1, 15, 16, 13, 14, 7, 8, 9, 10, 11, 12), strict=True))
XSENS_SEGMENTS = dict(zip(SITES, (1, 5, 7, 13, 9, 14, 10, 20, 16, 21, 17, 22, 18), strict=True))


def port_of(url):
    return int(url.rpartition(":")[2])


def streams_of(frames):
    """By site: times from 0, quaternions, and accelerations with gravity."""
    return {
        site: (frames.time[rows] - frames.time[0], frames.wxyz[rows, index], frames.acceleration[rows, index])
        for index, (site, rows) in enumerate(zip(SITES, frames.measured.T, strict=True))
        if rows.any()
    }


def turn_of(wxyz):
    return Rotation.from_quat(np.asarray(wxyz, float), scalar_first=True)


def gravity_of(wxyz):
    return turn_of(wxyz).inv().apply(UP)


def standing_first(streams, calibrated):
    """The streams in pieces, after standing still until `calibrated()`, however long a busy machine takes."""
    start = 0
    while not calibrated():
        assert start < 3000
        clock = (start + np.arange(20)) / 100
        yield {site: (clock, *(part[[0] * 20] for part in parts)) for site, (_, *parts) in streams.items()}
        start += 20
    for first in range(0, len(next(iter(streams.values()))[0]), 20):
        pieces = {site: [part[first : first + 20] for part in parts] for site, (_, *parts) in streams.items()}
        yield {site: ((start + first + np.arange(len(parts[0]))) / 100, *parts) for site, parts in pieces.items()}


def spoiled(timeline, rng, loss=0.0, twice=0.0, late=0.0, jitter=0.0, garbage=0.0):
    """A timeline of (time, sender, bytes) after a bad network."""
    result = []
    for due, sender, data in timeline:
        if rng.random() >= loss:
            due += rng.exponential(jitter) + 0.025 * (rng.random() < late)
            result += [(due, sender, data)] + [(due + 0.001, sender, data)] * (rng.random() < twice)
        if rng.random() < garbage:
            result.append((due, sender, rng.bytes(rng.integers(60))))
    return sorted(result, key=lambda item: item[0])


def play(timeline, deliver, stop=None):
    stop, began = stop or threading.Event(), time.perf_counter()
    for due, sender, data in timeline:
        if (early := began + due - time.perf_counter()) > 0 and stop.wait(early):
            return
        deliver(sender, data)


def slime(kind, number, payload=b""):
    return struct.pack(">iq", kind, number) + payload


def slime_handshake(mac, version=22):
    return slime(3, 0, struct.pack(">7iB", 1, 1, 1, 0, 0, 0, version, 5) + b"0.7.2" + mac)


def slime_info(place, sensor=0, status=1):
    return slime(15, 0, struct.pack(">BBBHBBB", sensor, status, 1, 0, 1, place, 0))


def slime_sample(wxyz, free, style, sensor=0):
    """The (type, payload) of each datagram that carries one sample."""
    xyzw = np.roll(wxyz, -1)
    parts = [(17, struct.pack(">BB4fB", sensor, 1, *xyzw, 0)), (4, struct.pack(">3fB", *free, sensor))]
    if style == "bundle":
        return [(100, b"".join(struct.pack(">hi", len(body) + 4, kind) + body for kind, body in parts))]
    if style == "compact":
        numbers = np.rint([*xyzw * 32768, *np.multiply(free, 128)]).clip(-32768, 32767).astype(int)
        return [(101, bytes([16, 23]) + struct.pack(">B7h", sensor, *numbers))]
    if style == "owotrack":
        return [(4, struct.pack(">3f", *free)), (1, struct.pack(">4f", *xyzw))]
    return parts[::-1]


def slime_timeline(streams, style="bundle", phases=None):
    """As the firmware does, a tracker sends only when its quaternion has changed."""
    timeline = []
    for index, (site, (clock, wxyz, felt)) in enumerate(streams.items()):
        number, last = 0, np.zeros(4)
        for due, turn, free in zip(clock, wxyz, felt - gravity_of(wxyz), strict=True):
            if np.abs(turn - last).max() >= 1e-4:
                last = turn
                for kind, payload in slime_sample(turn, free, style):
                    number += 1
                    timeline.append(
                        (due + (0 if phases is None else phases[index]), site, slime(kind, number, payload))
                    )
    return sorted(timeline, key=lambda item: item[0])


class SlimeTrackers:
    """A socket for each tracker. They answer keep-alives for as long as they are not `silent`."""

    def __init__(self, port):
        self.port, self.sockets, self.silent, self.heard = port, {}, set(), []
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._answer, daemon=True)
        self._thread.start()

    @staticmethod
    def mac(site):
        return bytes([0xA0, 0, 0, 0, 0, SITES.index(site)])

    def connect(self, site, placed=True):
        """From a new port, as after a reboot."""
        link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        link.connect((HOST, self.port))
        link.settimeout(10)

        def exchange(datagram):
            link.send(datagram)
            while (answer := link.recv(2048)) == slime(1, 0):
                pass
            return answer

        assert exchange(slime_handshake(self.mac(site)))[:13] == b"\x03Hey OVR =D 5"
        assert exchange(slime_info(SLIME_PLACES[site] if placed else 0)) == b"\0\0\0\x0f\0\x01"
        assert exchange(slime(22, 0, b"\x01")) == slime(22, 0, b"\x03")
        link.send(slime(12, 0, struct.pack(">2f", 3.9, 0.75)))
        self.heard.append(self.sockets.get(site))
        self.sockets = {**self.sockets, site: link}

    def send(self, site, data):
        if site in self.sockets and site not in self.silent:
            with suppress(ConnectionError):
                self.sockets[site].send(data)

    def _answer(self):
        while not self._stop.is_set():
            sites = {link: site for site, link in self.sockets.items()}
            for link in select.select(list(sites), [], [], 0.05)[0]:
                with suppress(ConnectionError):
                    if link.recv(2048) == slime(1, 0):
                        self.send(sites[link], slime(0, 0))

    def close(self):
        self._stop.set()
        self._thread.join()
        for link in filter(None, [*self.heard, *self.sockets.values()]):
            link.close()


def xsens_timeline(streams, size=44, skew=1.0, character=0, kind=b"23"):
    """For streams on one clock."""
    items = [
        (XSENS_SEGMENTS[site], wxyz, turn_of(wxyz).apply(felt.astype(float)) - UP)
        for site, (_, wxyz, felt) in streams.items()
    ]
    timeline = []
    for row, due in enumerate(next(iter(streams.values()))[0]):
        body = b"".join(
            struct.pack(">i7f", id_, *wxyz[row], *free[row]).ljust(size, b"\0") for id_, wxyz, free in items
        )
        stamp = round(1000 * (5000 + due * skew))
        head = (
            b"MXTP"
            + kind
            + struct.pack(">IBBIBBBBHH", round(due * 100), 0x80, len(items), stamp, character, 23, 0, 0, 0, len(body))
        )
        timeline.append((due, "mvn", head + body))
    return timeline


def logger_readings(nanoseconds, wxyz, felt, device):
    """`device` is "android", "iphone", "watch" or "earbuds", none of them standardised."""
    gravity = gravity_of(wxyz) * (1 if device == "android" else -1)
    free = felt * (1 if device == "android" else -1) - gravity

    def named(prefix, axes, values):
        return {prefix + axis: float(value) for axis, value in zip(axes, values, strict=True)}

    if device in ("android", "iphone"):
        values = {"orientation": named("q", "wxyz", wxyz), "gravity": named("", "xyz", gravity)}
        values["accelerometer"] = named("", "xyz", free)
    else:
        gravity = gravity / (9.81 if device == "watch" else 1)
        parts = named("quaternion", "WXYZ", wxyz) | named("acceleration", "XYZ", free / 9.81)
        values = {"wrist motion" if device == "watch" else "headphone": parts | named("gravity", "XYZ", gravity)}
    return [{"name": name, "time": nanoseconds, "values": found} for name, found in values.items()]


def logger_timeline(streams, devices, period=0.2):
    """Each phone is named for its site, and its clock is off by hours."""
    timeline = []
    for index, ((site, (clock, wxyz, felt)), device) in enumerate(zip(streams.items(), devices, strict=True)):
        origin, batches = 1_745_877_875_782_820_400 + index * 10**13, ((clock + 1e-6) // period).astype(int)
        for number in np.unique(batches).tolist():
            rows = np.flatnonzero(batches == number)
            payload = [{"name": "battery", "time": origin, "values": {"batteryLevel": 0.5}}]
            for row in rows:
                payload += logger_readings(origin + round(clock[row] * 1e9), wxyz[row], felt[row], device)
            message = {"messageId": number, "sessionId": "s", "deviceId": f"{site[:8]:_<8}-1234", "payload": payload}
            timeline.append((clock[rows[-1]], site, json.dumps(message).encode()))
    return sorted(timeline, key=lambda item: item[0])


def post(port, body, headers=None):
    link = http.client.HTTPConnection(HOST, port, timeout=10)
    try:
        link.request("POST", "/data", body, {"Content-Type": "application/json", **(headers or {})})
        answer = link.getresponse()
        return answer.status, answer.read().decode()
    finally:
        link.close()


class TiBoard:
    """Two pseudo-terminals behind links that outlast `unplug`, as a USB device's names do."""

    def __init__(self, folder, refuses=None):
        self.data, self.command, self.refuses = folder / "data", folder / "command", refuses
        self.commands, self.started = [], threading.Event()
        self.plug()

    def plug(self):
        import tty

        self._ends = [*os.openpty(), *os.openpty()]
        for link, end in ((self.data, self._ends[1]), (self.command, self._ends[3])):
            tty.setraw(end)
            link.symlink_to(os.ttyname(end))
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._answer, daemon=True)
        self._thread.start()

    def unplug(self):
        self._stop.set()
        self._thread.join()
        self.started.clear()
        self.data.unlink()
        self.command.unlink()
        for end in self._ends:
            os.close(end)

    def send(self, _, data):
        while data and select.select([], [self._ends[0]], [], 2)[1]:
            data = data[os.write(self._ends[0], data[:512]) :]

    def _answer(self):
        end, typed = self._ends[2], b""
        while select.select([end], [], [], 0.02)[0] or not self._stop.is_set():
            if select.select([end], [], [], 0)[0]:
                *lines, typed = (typed + os.read(end, 1024)).split(b"\n")
                for line in map(bytes.decode, lines):
                    self.commands.append(line)
                    answer = "Error -1" if line.split()[0] == self.refuses else "Done"
                    os.write(end, f"{line}\r\n{answer}\r\n\rmmwDemo:/>".encode())
                    if line == "sensorStart":
                        self.started.set()
