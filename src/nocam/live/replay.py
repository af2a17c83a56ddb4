"""A recording as a feed of events, at its own pace."""

from __future__ import annotations

import math
import threading
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import repeat

import numpy as np

from nocam.body.skeleton import CONTACT_NAMES
from nocam.body.timing import even_times, period_of
from nocam.errors import NocamError
from nocam.formats.journal import Calibration, Cloud, Event, Frame, Placement, Sample
from nocam.imu.recording import ImuRecording, ImuSample, ImuStream
from nocam.live.hub import RADAR, Hub
from nocam.radar.recording import RadarRecording

LEAST_FPS = 60
_BLOCK = 64  # frames
_ROUNDING, _LONGEST_SILENCE = 1e-6, 5.0


def _frame_times(clocks: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Blocks of even times, at the fastest clock's rate or the first multiple of it that reaches `LEAST_FPS`."""
    start, end = min(clock[0] for clock in clocks), max(clock[-1] for clock in clocks)
    period = min(*map(period_of, clocks), 1)
    step = max(period / math.ceil(period * LEAST_FPS - 0.01), 1e-3)
    times = even_times(start, end + step / 2, 1 / step)
    return (times[first : first + _BLOCK] for first in range(0, len(times), _BLOCK))


def imu_events(recording: ImuRecording, streams: Mapping[str, ImuStream]) -> Iterator[Event]:
    """`streams` are the recording's, by site."""
    yield from (Placement(site, site) for site in streams)
    columns: dict[str, list[np.ndarray | None]] = {
        site: [stream.time, stream.wxyz, stream.acceleration, stream.gyroscope, stream.magnetometer]
        for site, stream in streams.items()
    }
    if recording.insoles is not None and recording.time is not None:
        for name, planted in zip(CONTACT_NAMES, recording.insoles.T, strict=True):
            if (known := ~np.isnan(planted)).any():
                columns[name] = [recording.time[known], None, None, None, None, planted[known]]
                yield Placement(name, name)
    yield Calibration(min(float(stream.time[0]) for stream in streams.values()))
    done = -math.inf
    for times in _frame_times([stream.time for stream in streams.values()]):
        frames: list[list[Event]] = [[] for _ in times]
        for name, (clock, *parts) in columns.items():
            assert clock is not None
            rows = slice(*clock.searchsorted([done, times[-1] + _ROUNDING], "right"))
            places = (times + _ROUNDING).searchsorted(clock[rows])
            stamps = np.minimum(clock[rows], times[places])
            values = [repeat(None) if part is None else part[rows].tolist() for part in parts]
            for place, *sample in zip(places.tolist(), stamps.tolist(), *values, strict=False):
                frames[place].append(Sample(name, ImuSample(*sample)))
        done = times[-1] + _ROUNDING
        for time, samples in zip(times.tolist(), frames, strict=True):
            yield from samples
            yield Frame(time)


def radar_events(recording: RadarRecording) -> Iterator[Event]:
    if not len(recording):
        raise NocamError(f"{recording.source} holds no frames. Record again.")
    frames = (Frame(time) for times in _frame_times([recording.time]) for time in times.tolist())
    yield from with_clouds(frames, recording)


def with_clouds(events: Iterable[Event], recording: RadarRecording) -> Iterator[Event]:
    """Each cloud comes just before the first frame that is not earlier."""
    index = 0
    for event in events:
        while isinstance(event, Frame) and index < len(recording) and recording.time[index] <= event.time + _ROUNDING:
            yield Cloud(float(recording.time[index]), recording.frame(index))
            index += 1
        yield event


class Replay:
    delay = 0.0

    def __init__(self, hub: Hub, events: Iterable[Event], speed: float) -> None:
        self._hub, self._events, self._speed = hub, events, speed
        self.posing = False

    @property
    def prompt(self) -> str:
        return "Replaying."

    def batches(self, stop: threading.Event) -> Generator[tuple[list[Event], float], None, None]:
        """Events that end in a frame, and when they were due."""
        hub, batch, due, last = self._hub, list[Event](), self._hub.now(), None
        for event in self._events:
            if not isinstance(event, Frame):
                batch.append(event)
                continue
            due += 0 if last is None else min(event.time - last, _LONGEST_SILENCE) / self._speed
            last = event.time
            if stop.is_set() or ((early := due - hub.now()) > 0 and stop.wait(early)):
                return
            now = hub.now()
            for heard in batch:
                if isinstance(heard, Sample | Cloud) and (sensor := hub.sensor(getattr(heard, "sensor", RADAR))):
                    sensor.heard, sensor.count = now, sensor.count + 1
            if hub.calibration_asked:
                hub.calibration_asked = False
                batch.append(Calibration(event.time))
            yield [*batch, event], now
            batch = []
