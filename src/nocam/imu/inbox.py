"""Live samples, checked and queued until a pose is asked for."""

from __future__ import annotations

import math
from collections import deque
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.errors import NocamError
from nocam.imu.orientation import OrientationFilter
from nocam.imu.recording import MOST_ACCELERATION, MOST_SPIN, ImuSample
from nocam.imu.ticks import HOLD, LONGEST_BRIDGE

if TYPE_CHECKING:
    pass

LOST = (math.nan,) * 7
_QUEUE = 4096
_SAMPLES_FOR_A_RATE = 5
_ON_TIME = 1e-6
_OVERDUE = 1.5  # usual intervals after which a sample is no longer carried forward


class Inbox:
    """One sensor's samples. Those that come twice or out of order are dropped."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._queue: deque[tuple[float, list[float]]] = deque(maxlen=_QUEUE)
        self._newest, self._period = -math.inf, math.inf
        self._taken: tuple[float, Any] = (-math.inf, LOST)
        self._before, self._usual, self._in_step = self._taken, 0.0, True
        self._raw: list[list[float]] = []
        self._filter: OrientationFilter | None = None

    def push(self, sample: ImuSample) -> None:
        time = float(sample.time)
        if not math.isfinite(time):
            raise NocamError(f"The time of a sample of {self._site} is {time}. Expected seconds.")
        if time > self._newest and (values := self._values(sample)):
            self._period, self._newest = min(self._period, time - self._newest), time
            self._queue.append((time, values))

    def take(self, time: float) -> Any:
        """The orientation at `time`, from the samples up to it, and the mean acceleration since the last call."""
        fresh = []
        while self._queue and self._queue[0][0] <= time:
            self._before, self._taken = self._taken, self._queue.popleft()
            if (interval := self._taken[0] - self._before[0]) <= LONGEST_BRIDGE:
                self._usual += (interval - self._usual) * (0.1 if self._usual else 1)
            if time - self._taken[0] <= LONGEST_BRIDGE:
                fresh.append(self._taken[1])
        age, values = time - self._taken[0], self._taken[1]
        if fresh:
            self._in_step = age < _ON_TIME
        elif not self._is_current(age):
            return LOST
        if age >= _ON_TIME:
            values = self._carried(age)
        if len(fresh) > 1:
            return [*values[:4], *(sum(axis) / len(fresh) for axis in list(zip(*fresh, strict=True))[4:])]
        return values

    def _is_current(self, age: float) -> bool:
        """A sensor slower than the poses is not lost until its next sample is due. On its own clock, that varies."""
        if self._in_step:
            return age < self._period - _ON_TIME <= LONGEST_BRIDGE
        return age <= max(HOLD, _OVERDUE * self._usual)

    def _carried(self, age: float) -> Any:
        """The newest sample, turning on as it did: poses between samples then move evenly, and are not late."""
        (then, old), (now, new) = self._before, self._taken
        if now - then > LONGEST_BRIDGE or math.isnan(new[1]):  # an insole has one number
            return new
        # Packets that arrive in a burst were not measured that close together.
        ahead = min(age, _OVERDUE * self._usual) / max(now - then, self._usual)
        (a, b, c, d), (w, x, y, z) = old[:4], new[:4]
        back, on = math.copysign(ahead, a * w + b * x + c * y + d * z), 1 + ahead
        w, x, y, z = on * w - back * a, on * x - back * b, on * y - back * c, on * z - back * d
        size = math.hypot(w, x, y, z)
        return [w / size, x / size, y / size, z / size, *new[4:]]

    def _values(self, sample: ImuSample) -> list[float] | None:
        if sample.contact is not None:
            if not isinstance(sample.contact, Real | np.bool_) or sample.contact < 0 or sample.contact > 1:
                raise NocamError(
                    f"At {sample.time:g} s {self._site} is {sample.contact!r}. Expected 1 for planted, or 0."
                )
            return [float(sample.contact), *LOST[1:]]
        felt = self._numbers(sample, "acceleration", 3, MOST_ACCELERATION)
        if sample.wxyz is None and sample.gyroscope is not None:
            return self._fuse(sample, felt)
        wxyz = self._numbers(sample, "wxyz", 4, math.inf)
        size = math.hypot(*wxyz)
        if math.isnan(size):
            return None
        if abs(size - 1) > 0.1:
            raise NocamError(
                f"At {sample.time:g} s the quaternion of {self._site} has the length {size:g}, not 1. "
                "Leave a lost sample out."
            )
        return [part / size for part in wxyz] + felt

    def _numbers(self, sample: ImuSample, name: str, count: int, most: float) -> list[float]:
        """All NaN if the sample lacks them, or any of them."""
        if (given := getattr(sample, name)) is None:
            return list(LOST[:count])
        try:
            numbers = list(map(float, given.tolist() if isinstance(given, np.ndarray) else given))
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) != count or max(map(abs, numbers)) > most:
            raise NocamError(
                f"At {sample.time:g} s the {name} of {self._site} is {given!r}. Expected {count} numbers in SI units."
            )
        return list(LOST[:count]) if math.isnan(sum(numbers)) else numbers

    def _fuse(self, sample: ImuSample, felt: list[float]) -> list[float] | None:
        if sample.acceleration is None:
            raise NocamError(f"{self._site} needs a quaternion, or both gyroscope and acceleration.")
        field = self._numbers(sample, "magnetometer", 3, math.inf)
        if not self._raw or sample.time > self._raw[-1][0]:
            self._raw.append([sample.time, *self._numbers(sample, "gyroscope", 3, MOST_SPIN), *felt, *field])
        if self._filter is None and len(self._raw) < _SAMPLES_FOR_A_RATE:
            return None
        time, spin, acceleration, magnetism = np.split(np.array(self._raw), [1, 4, 7], -1)
        self._raw.clear()
        self._filter = self._filter or OrientationFilter(float(np.median(np.diff(time[:, 0]))))
        return self._filter.update(time[:, 0], spin, acceleration, magnetism)[-1].tolist() + felt
