"""What every device source is, and the listener that the UDP protocols share."""

from __future__ import annotations

import socket
import struct
import sys
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress

from nocam.live.address import Address, cannot_listen, listening_hint
from nocam.live.hub import Hub

MAX_DATAGRAMS = 200
"""From one port for each pose. The rest wait in a small buffer, from which the system drops a flood."""
_BUFFER_BYTES, _DATAGRAM_BYTES = 1 << 18, 4096
_SO_TIMESTAMP, _STAMP = 29, struct.Struct("ll")  # Linux's, which Python has no name for


class Source(ABC):
    """Creating one claims its port."""

    kind = "imu"
    url: str
    """With the host and port that it really has."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def hint(self) -> str:
        """What to check when nothing is heard."""


class ThreadedSource(Source):
    @abstractmethod
    def run(self, stop: threading.Event) -> None:
        """In a thread of its own, post samples to the hub until `stop` is set."""


class UdpSource(Source):
    """Read by the thread that makes the poses: handing each packet over from another costs more than parsing it."""

    def __init__(self, hub: Hub, address: Address, usual_port: int) -> None:
        super().__init__(hub)
        host, port = address.endpoint(usual_port)
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            self.socket.bind((host, port))
        except OSError as error:
            self.socket.close()
            raise cannot_listen(address, host, port, error) from error
        if sys.platform == "linux":
            with suppress(OSError):
                self.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        self.socket.setblocking(False)
        self._scheme, self.endpoint, self._newest = address.scheme, self.socket.getsockname(), 0.0
        self.url = f"{address.scheme}://{host}:{self.endpoint[1]}"

    @abstractmethod
    def parse(self, datagram: bytes, sender: tuple[str, int], now: float) -> None:
        """May raise `struct.error` for a datagram that is cut short."""

    def chores(self, now: float) -> None:
        """Called before each pose, when all that came up to `now` has been parsed."""

    def receive(self, datagram: bytes, sender: tuple[str, int], now: float) -> None:
        try:  # noqa: SIM105  (`suppress` costs more than parsing)
            self.parse(datagram, sender, now)
        except struct.error:
            pass

    def send(self, datagram: bytes, receiver: tuple[str, int]) -> None:
        with suppress(OSError):
            self.socket.sendto(datagram, receiver)

    def drain(self) -> None:
        for _ in range(MAX_DATAGRAMS):
            try:
                datagram, sender, age = self._next()
            except BlockingIOError:
                self._newest = self.hub.now()
                break
            except OSError:  # Windows reports here a reply that found nobody, and a datagram that is too long
                continue
            self._newest = max(self.hub.now() - age, self._newest + 1e-6)
            self.receive(datagram, sender, self._newest)
        self.chores(self._newest)

    def _next(self) -> tuple[bytes, tuple[str, int], float]:
        """Where the system tells how long a datagram has waited, a busy moment here distorts no sample's time."""
        if sys.platform != "linux":
            return *self.socket.recvfrom(_DATAGRAM_BYTES), 0.0
        datagram, extras, _, sender = self.socket.recvmsg(_DATAGRAM_BYTES, 64)
        if not extras:
            return datagram, sender, 0.0
        seconds, microseconds = _STAMP.unpack(extras[0][2])
        return datagram, sender, max(time.time() - seconds - microseconds / 1e6, 0)

    def close(self) -> None:
        self.socket.close()

    def hint(self) -> str:
        return listening_hint(self._scheme, *self.endpoint)
