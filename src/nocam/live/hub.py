"""Where the sources leave what they hear, for the one thread that makes poses."""

from __future__ import annotations

import math
import re
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nocam.formats.journal import NAME_BYTES, Cloud, Sample, as_stored
from nocam.imu.recording import MOST_ACCELERATION, MOST_SPIN, ImuSample
from nocam.live import clock

RADAR = "radar"
"""Its name among the sensors."""
MAX_SENSORS = 64
MAX_WAITING = 16_384
"""Samples. Past this, new ones are shed."""
_MAX_NOTICES, _FORGET_SECONDS = 100, 10.0

Numbers = Sequence[float]


@dataclass(eq=False)
class Sensor:
    """Its source keeps this up to date."""

    name: str
    place: str | None = None
    """Where the device says that it is worn: a site, or a place that is none of ours."""
    link: clock.Sequence | None = None
    battery: float | None = None
    """From 0 to 1."""
    delay: float = 0.0
    """Seconds by which its samples come late, in batches."""
    heard: float = -math.inf
    """When its last sample came, or was repeated."""
    count: int = 0
    """Samples so far, without repeats."""

    def is_alive(self, now: float) -> bool:
        return now - self.heard < 1 + 2 * self.delay


class Hub:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.sensors: dict[str, Sensor] = {}
        """Replaced, never changed, so that any thread may go through it."""
        self.shed = 0
        """Samples dropped for want of room."""
        self.calibration_asked = False
        self.origin = time.perf_counter()
        self._waiting: list[Sample | Cloud] = []
        self._since = math.inf
        self._lock, self._listening = threading.Lock(), False
        self._bell: tuple[socket.socket, socket.socket] | None = None
        self._notices: set[str] = set()

    def now(self) -> float:
        return time.perf_counter() - self.origin

    def notice(self, message: str) -> None:
        """Say this once."""
        if message not in self._notices and len(self._notices) < _MAX_NOTICES:
            self._notices.add(message)
            self.say(message)

    def sensor(self, name: str) -> Sensor | None:
        """The sensor of this name, new or not; None if there are too many."""
        if found := self.sensors.get(name):
            return found
        name = re.sub(r"[^\w.:-]", "_", name[:NAME_BYTES], flags=re.ASCII)
        with self._lock:
            if name not in self.sensors:
                kept, now = self.sensors, self.now()
                if len(kept) >= MAX_SENSORS:
                    kept = {key: other for key, other in kept.items() if now - other.heard < _FORGET_SECONDS}
                if len(kept) >= MAX_SENSORS:
                    self.notice(f"There are {MAX_SENSORS} sensors, which is the limit. Further ones are ignored.")
                    return None
                self.sensors = {**kept, name: Sensor(name)}
            return self.sensors[name]

    def sample(
        self,
        sensor: Sensor,
        time: float,
        wxyz: Numbers | None,
        acceleration: Numbers | None,
        gyroscope: Numbers | None = None,
        magnetometer: Numbers | None = None,
        *,
        repeated: bool = False,
    ) -> list[Sample]:
        """A sample to `post`, or none if no sensor could have measured it: the tracker would stop at such a one."""
        if acceleration is not None and not math.hypot(*acceleration) < MOST_ACCELERATION:
            acceleration = None
        if wxyz is not None:
            sound, gyroscope = abs(math.hypot(*wxyz) - 1) < 0.09, None
        else:
            sound = gyroscope is not None and acceleration is not None and math.hypot(*gyroscope) < MOST_SPIN
        if not (sound and abs(time) < 1e9):
            if math.isfinite(sum(wxyz or gyroscope or [math.nan])):
                expected = "a quaternion of length 1" if wxyz else "a gyroscope in rad/s, and acceleration in m/s²"
                self.notice(f"Warning: {sensor.name} sends impossible samples, which are dropped. Expected {expected}.")
            return []
        sensor.heard, sensor.count = self.now(), sensor.count + (not repeated)
        data = ImuSample(time, as_stored(wxyz), as_stored(acceleration))
        if gyroscope is not None:
            field = magnetometer if magnetometer is not None and math.hypot(*magnetometer) < 1e30 else None
            data = ImuSample(time, None, data.acceleration, as_stored(gyroscope), as_stored(field))
        return [Sample(sensor.name, data)]

    def post(self, events: Sequence[Sample | Cloud], arrival: float) -> None:
        """What arrived together goes into one pose."""
        if not events:
            return
        with self._lock:
            if len(self._waiting) + len(events) > MAX_WAITING:
                self.shed += len(events)
                return
            self._waiting += events
            self._since = min(self._since, arrival)
            if self._listening and self._bell:
                self._listening = False
                self._bell[1].send(b"!")

    def wait(self, seconds: float, sockets: Sequence[socket.socket]) -> None:
        """Until there is something to take, or to read from these sockets, or for this long."""
        with self._lock:
            if self._waiting:
                return
            self._bell = self._bell or socket.socketpair()
            self._listening = True
        ready = select.select([self._bell[0], *sockets], [], [], max(seconds, 0))[0]
        self._listening = False
        if self._bell[0] in ready:
            self._bell[0].recv(64)

    def close(self) -> None:
        for end in self._bell or ():
            end.close()

    def take(self) -> tuple[list[Sample | Cloud], float]:
        """All that is waiting, and when the first of it arrived."""
        with self._lock:
            taken, self._waiting, self._since = (self._waiting, self._since), [], math.inf
        return taken
