"""Live samples, checked and queued until a pose is asked for."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.errors import NocamError
from nocam.imu.orientation import OrientationFilter
from nocam.imu.recording import MOST_ACCELERATION, MOST_SPIN, ImuSample
from nocam.imu.ticks import HOLD, LONGEST_BRIDGE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Values = tuple[float, ...]
"""A quaternion and an acceleration, or an insole's one number, with NaN for the rest."""
LOST: Values = (math.nan,) * 7
_QUEUE, _MOST_FIELD = 4096, 1e30
_SAMPLES_FOR_A_RATE = 5
_ON_TIME = 1e-6
_OVERDUE = 1.5  # usual intervals after which a sample is no longer carried forward


class Inbox:
    """One sensor's samples. Those that come twice or out of order are dropped."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._queue: deque[tuple[float, Values]] = deque(maxlen=_QUEUE)
        self._newest, self._period = -math.inf, math.inf
        self._taken: tuple[float, Values] = (-math.inf, LOST)
        self._before, self._usual, self._in_step = self._taken, 0.0, True
        self._raw: list[tuple[float, Sequence[float], Sequence[float], Sequence[float]]] = []
        self._filter: OrientationFilter | None = None

    def push(self, sample: ImuSample) -> None:
        time = float(sample.time)
        if not math.isfinite(time):
            raise NocamError(f"The time of a sample of {self._site} is {time}. Expected seconds.")
        if sample.contact is not None:
            self.push_contact(time, sample.contact)
        elif sample.wxyz is not None or sample.gyroscope is None:
            self.push_orientation(time, sample.wxyz, sample.acceleration)
        elif time > self._newest and (values := self._fuse(time, sample)):
            self._add(time, values)

    def push_orientation(self, time: float, wxyz: ArrayLike | None, acceleration: ArrayLike | None) -> None:
        if time <= self._newest:
            return
        ax, ay, az = self._numbers(time, "acceleration", acceleration, 3, MOST_ACCELERATION)
        w, x, y, z = self._numbers(time, "wxyz", wxyz, 4, math.inf)
        size = math.hypot(w, x, y, z)
        if 0.9 <= size <= 1.1:
            self._add(time, (w / size, x / size, y / size, z / size, ax, ay, az))
        elif not math.isnan(size):
            raise NocamError(
                f"At {time:g} s the quaternion of {self._site} has the length {size:g}, not 1. Leave a lost sample out."
            )

    def push_contact(self, time: float, contact: float) -> None:
        if time <= self._newest:
            return
        if not isinstance(contact, Real | np.bool_) or contact < 0 or contact > 1:
            raise NocamError(f"At {time:g} s {self._site} is {contact!r}. Expected 1 for planted, or 0.")
        self._add(time, (float(contact), *LOST[1:]))

    def _add(self, time: float, values: Values) -> None:
        if time - self._newest < self._period:
            self._period = time - self._newest
        self._newest = time
        self._queue.append((time, values))

    def take(self, time: float) -> Values:
        """The orientation at `time`, from the samples up to it, and the mean acceleration since the last call."""
        queue, fresh, (then, values) = self._queue, [], self._taken
        while queue and queue[0][0] <= time:
            self._before, self._taken = self._taken, queue.popleft()
            then, values = self._taken
            if (interval := then - self._before[0]) <= LONGEST_BRIDGE:
                self._usual += (interval - self._usual) * (0.1 if self._usual else 1.0)
            if time - then <= LONGEST_BRIDGE:
                fresh.append(values)
        age = time - then
        if fresh:
            self._in_step = age < _ON_TIME
        elif not self._is_current(age):
            return LOST
        if age >= _ON_TIME:
            values = self._carried(age)
        if len(fresh) > 1:
            return (*values[:4], *(sum(axis) / len(fresh) for axis in list(zip(*fresh, strict=True))[4:]))
        return values

    def _is_current(self, age: float) -> bool:
        """A sensor slower than the poses is not lost until its next sample is due. On its own clock, that varies."""
        if self._in_step:
            return age < self._period - _ON_TIME <= LONGEST_BRIDGE
        return age <= max(HOLD, _OVERDUE * self._usual)

    def _carried(self, age: float) -> Values:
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
        return (w / size, x / size, y / size, z / size, *new[4:])

    def _numbers(self, time: float, name: str, given: Any, count: int, most: float) -> Sequence[float]:
        """All NaN if the sample lacks them, or any of them."""
        if given is None:
            return LOST[:count]
        try:
            numbers = given.tolist() if type(given) is np.ndarray else list(map(float, given))
            if len(numbers) == count and math.hypot(*numbers) <= most:
                return numbers
            wrong = len(numbers) != count or max(map(abs, numbers)) > most
        except (TypeError, ValueError):
            wrong = True
        if wrong:
            raise NocamError(
                f"At {time:g} s the {name} of {self._site} is {given!r}. Expected {count} numbers in SI units."
            )
        return LOST[:count] if math.isnan(sum(numbers)) else numbers

    def _fuse(self, time: float, sample: ImuSample) -> Values | None:
        if sample.acceleration is None:
            raise NocamError(f"{self._site} needs a quaternion, or both gyroscope and acceleration.")
        felt = self._numbers(time, "acceleration", sample.acceleration, 3, MOST_ACCELERATION)
        spin = self._numbers(time, "gyroscope", sample.gyroscope, 3, MOST_SPIN)
        field = self._numbers(time, "magnetometer", sample.magnetometer, 3, _MOST_FIELD)
        if not self._raw or time > self._raw[-1][0]:
            self._raw.append((time, spin, felt, field))
        if self._filter is None:
            if len(self._raw) < _SAMPLES_FOR_A_RATE:
                return None
            self._filter = OrientationFilter(float(np.median(np.diff([raw[0] for raw in self._raw]))))
        wxyz = [self._filter.update(*raw) for raw in self._raw][-1]
        self._raw.clear()
        return (*wxyz, *felt)
