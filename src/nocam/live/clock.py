"""Devices' clocks and packet counts, as seen from here."""

from __future__ import annotations

import math
from collections import deque

LONGEST_DELAY = 2.5
"""Seconds that poses may trail the wearer, to wait for batches."""
_DRIFT = 1e-3  # how much slower than ours a device's clock may run; quartz is within 1e-4
_RESTART_AFTER, _JUMP = 3, 0.2
_NO_WAIT, _MARGIN = 0.03, 0.02
_MEMORY, _STRAYS, _LONGEST_RUN = 0.995, 10, 1000


class DeviceClock:
    """Puts a device's time stamps on our clock, through skew, jumps and uneven delivery.

    No sample arrives before it was taken, so the packet that came soonest after its stamp tells the offset best.
    """

    def __init__(self) -> None:
        self.offset = math.inf
        """Our time less the device's."""
        self._arrival = 0.0
        self._late: tuple[float, float] | None = None
        self._lags: deque[float] = deque(maxlen=20)

    def hear(self, arrival: float, oldest: float, newest: float) -> None:
        """Learn from a batch of samples with stamps from `oldest` to `newest`."""
        offset = arrival - newest
        self.offset = min(self.offset + _DRIFT * (arrival - self._arrival), offset)
        self._arrival = arrival
        if offset - self.offset < _JUMP:
            self._late = None
        else:  # a backlog clears at once, so a lateness that lasts is a clock that was set back
            since, least = self._late or (arrival, offset)
            self._late = since, min(least, offset)
            if arrival - since > _RESTART_AFTER * max(newest - oldest, _JUMP):
                self.offset, self._late = self._late[1], None
        if self._late is None:
            self._lags.append(arrival - oldest - self.offset)

    @property
    def delay(self) -> float:
        """How far poses must trail so that nearly every batch is there when its samples are due."""
        lag = min(sorted(self._lags)[-2:], default=0)
        return 0 if lag < _NO_WAIT else min(lag + _MARGIN, LONGEST_DELAY)


class Sequence:
    """A device's packet numbers: which packets are new, and what share of the last few hundred was lost."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._heard = self._lost = 0.0
        self._strays = 0

    @property
    def loss(self) -> float:
        return self._lost / (self._lost + self._heard or 1)

    def restart(self) -> None:
        self._last = None

    def accept(self, number: int) -> bool:
        """False for a packet that comes twice or late. A run of those is a count that began again."""
        missed = 0 if self._last is None else number - self._last - 1
        if missed < 0 and self._strays < _STRAYS:
            self._strays += 1
            return False
        self._last, self._strays = number, 0
        self._heard = self._heard * _MEMORY + 1
        self._lost = self._lost * _MEMORY + (missed if 0 < missed < _LONGEST_RUN else 0)
        return True
