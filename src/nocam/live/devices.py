"""Devices as a feed of events: when to make a pose, and for which instant."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Generator, Sequence
from importlib import import_module
from typing import Any

from nocam.errors import NocamError, unknown
from nocam.formats.journal import Event, Frame
from nocam.imu.recording import TICK
from nocam.live.address import Address
from nocam.live.guide import Guide
from nocam.live.hub import RADAR, Hub
from nocam.live.source import Source, ThreadedSource, UdpSource

IDLE_FPS = 64
"""Poses a second when no samples come, or they come in batches."""
_SOURCES = {
    "slimevr": ("slimevr", "SlimeVr"),
    "sensorlogger": ("sensor_logger", "SensorLogger"),
    "lsl": ("lsl", "LslInlet"),
    "xsens": ("xsens", "Xsens"),
    "ti": ("ti", "TiRadar"),
}
_REVIEW_SECONDS, _HINT_SECONDS = 0.02, 5.0
_HURRIED_SPACING, _CLEARING = 0.005, 0.0013
_SLOWEST, _FASTEST = 0.5, 1.05  # the pace of the poses' clock while their delay changes


def source_types(addresses: Sequence[Address]) -> list[Any]:
    """Checked before any port is opened."""
    for address in addresses:
        if address.scheme not in _SOURCES:
            raise address.error(unknown("source", address.scheme, _SOURCES))
    named = (_SOURCES[address.scheme] for address in addresses)
    types = [getattr(import_module(f"nocam.live.{module}"), name) for module, name in named]
    radars = [address.url for address, found in zip(addresses, types, strict=True) if found.kind == "radar"]
    if len(radars) > 1:
        raise NocamError(f"{radars[0]} and {radars[1]} are two radars. Give one.")
    return types


class Devices:
    def __init__(self, hub: Hub, sources: Sequence[Source], guide: Guide | None, max_fps: float) -> None:
        self._hub, self._sources, self._guide, self._spacing = hub, sources, guide, 1 / max_fps
        self.posing = False
        """Whether the last frame gave a pose; set by whoever takes the batches."""
        self.delay = 0.0
        """Seconds by which poses trail, to wait for batches."""
        self._failure: BaseException | None = None

    @property
    def prompt(self) -> str:
        if self._guide:
            return self._guide.prompt
        return "Tracking." if self.posing else "Nobody is in view." if self._hub.sensors else "Waiting for the radar."

    def batches(self, stop: threading.Event) -> Generator[tuple[list[Event], float], None, None]:
        """Events that end in a frame, and when the first sample among them arrived.

        A sample gets its frame at once, unless the last frame was too recent. So sensors that send together are
        posed together, and those that don't are posed at the highest rate.
        """
        hub = self._hub
        polled = [source for source in self._sources if isinstance(source, UdpSource)]
        threaded = (source for source in self._sources if isinstance(source, ThreadedSource))
        threads = [threading.Thread(target=self._run, args=(source, stop), daemon=True) for source in threaded]
        for thread in threads:
            thread.start()
        began = last = due = reviewed = hub.now()
        ticking: float | None = None  # since when the IMU network has been running
        try:
            while not stop.is_set():
                if (early := (due if self.delay else self._earliest(last, ticking)) - hub.now()) > 0:
                    time.sleep(early)
                if not self.delay:
                    hub.wait(due - hub.now(), [listener.socket for listener in polled])
                for listener in polled:
                    listener.drain()
                heard, arrival = hub.take()
                now, events = hub.now(), list[Event](heard)
                wanted = max((sensor.delay for sensor in hub.sensors.values() if sensor.is_alive(now)), default=0)
                elapsed, last = now - last, now
                # Counted from when it was due, so that waking late does not lower the rate.
                due = (due if 0 <= now - due < 0.5 / IDLE_FPS else now) + 1 / IDLE_FPS
                self.delay = min(max(wanted, self.delay - (_FASTEST - 1) * elapsed), self.delay + _SLOWEST * elapsed)
                if self._guide:
                    self._guide.feel(events)
                if now - reviewed >= _REVIEW_SECONDS:
                    reviewed = now
                    if self._guide:
                        events[:0] = self._guide.review(now, self.delay, self.posing)
                    if now - began > _HINT_SECONDS:
                        began, kinds = math.inf, {"radar" if name == RADAR else "imu" for name in hub.sensors}
                        for source in (source for source in self._sources if source.kind not in kinds):
                            hub.say(f"No sensors are heard on {source.url}. {source.hint()}")
                yield [*events, Frame(now - self.delay)], arrival
                ticking = (ticking or now) if self.posing and self._guide else None
        finally:
            stop.set()
            for thread in threads:
                thread.join(5)
            hub.close()
        if self._failure:
            raise self._failure

    def _earliest(self, last: float, ticking: float | None) -> float:
        """The time of the next frame. One in which the network runs is slow, so a quick one clears the way for it."""
        if ticking is None or self._spacing > _HURRIED_SPACING:
            return last + self._spacing
        tick = last + TICK - (last - ticking) % TICK
        return min(last + self._spacing, tick - _CLEARING if last < tick - 2 * _CLEARING else tick)

    def _run(self, source: ThreadedSource, stop: threading.Event) -> None:
        try:
            source.run(stop)
        except Exception as error:  # raised again where the poses are taken
            self._failure = error
            stop.set()
