"""How a live session is doing."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nocam.live.hub import Hub

if TYPE_CHECKING:
    from nocam.imu.quality import Quality

_COUNTS, _LATENCIES = 9, 1000  # rates are over 2 s


@dataclass(frozen=True)
class SensorStatus:
    """None stands for what is not known."""

    name: str
    site: str | None
    alive: bool
    rate: float
    """Samples a second; 0 for a tracker at rest."""
    loss: float | None
    """The share of its device's recent packets that were lost or late."""
    battery: float | None
    quality: float | None
    """Of its calibration, from 0 to 1."""
    suggested: str | None
    """The site on which it seems to be worn instead."""


@dataclass(frozen=True)
class Status:
    prompt: str = ""
    """What the wearer should do now."""
    sensors: tuple[SensorStatus, ...] = ()
    fps: float = 0.0
    latency: float | None = None
    """Seconds from reading a packet to having sent its pose: the 99th percentile of the last 1000."""
    delay: float = 0.0
    """Seconds by which poses trail besides, to wait for devices that send in batches."""
    take: str | None = None
    shed: int = 0
    """Samples dropped since they came faster than they could be tracked."""
    dropped: int = 0
    """Frames that slow consumers missed."""


class Meter:
    """Rates and latency."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self.frames = hub, 0
        self._latencies: deque[float] = deque(maxlen=_LATENCIES)
        self._counts: deque[tuple[float, int, dict[str, int]]] = deque([(hub.now(), 0, {})], _COUNTS)

    def sent(self, latency: float) -> None:
        """`latency` is not finite for a frame without a new sample."""
        self.frames += 1
        if math.isfinite(latency):
            self._latencies.append(latency)

    def read(self, sites: Mapping[str, str], quality: Quality | None) -> Status:
        now, sensors = self._hub.now(), self._hub.sensors
        then, frames, counts = self._counts[0]
        self._counts.append((now, self.frames, {name: sensor.count for name, sensor in sensors.items()}))
        scores, suggested = (quality.scores, quality.suggested) if quality else ({}, {})
        rows = tuple(
            SensorStatus(
                name,
                sites.get(name),
                sensor.is_alive(now),
                max(sensor.count - counts.get(name, 0), 0) / (now - then),
                sensor.link.loss if sensor.link else None,
                sensor.battery,
                scores.get(sites.get(name, "")),
                suggested.get(sites.get(name, "")),
            )
            for name, sensor in sensors.items()
        )
        latency = sorted(self._latencies)[len(self._latencies) * 99 // 100] if self._latencies else None
        return Status("", rows, (self.frames - frames) / (now - then), latency, shed=self._hub.shed)
