"""What every device source is, and the listener that the UDP protocols share."""

from __future__ import annotations

import socket
import struct
import threading
from abc import ABC, abstractmethod
from contextlib import suppress

from nocam.live.address import Address, cannot_listen, listening_hint
from nocam.live.hub import Hub

MAX_DATAGRAMS = 20_000
"""A second, on one port: seven times what 13 trackers send."""
_CHORE_SECONDS = 0.01
_BUFFER_BYTES = 1 << 18  # small, so that a flood is dropped and not queued


class Source(ABC):
    """Creating one claims its port. `run` then has a thread of its own."""

    kind = "imu"
    url: str
    """With the host and port that it really has."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub

    @abstractmethod
    def run(self, stop: threading.Event) -> None:
        """Post samples to the hub until `stop` is set."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def hint(self) -> str:
        """What to check when nothing is heard."""


class UdpSource(Source):
    def __init__(self, hub: Hub, address: Address, usual_port: int) -> None:
        super().__init__(hub)
        host, port = address.endpoint(usual_port)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            self._socket.bind((host, port))
        except OSError as error:
            self._socket.close()
            raise cannot_listen(address, host, port, error) from error
        self._socket.settimeout(_CHORE_SECONDS)
        self._scheme, self.endpoint = address.scheme, self._socket.getsockname()
        self.url = f"{address.scheme}://{host}:{self.endpoint[1]}"

    @abstractmethod
    def parse(self, datagram: bytes, sender: tuple[str, int], now: float) -> None:
        """May raise `struct.error` for a datagram that is cut short."""

    def chores(self, now: float) -> None:
        """Called a hundred times a second."""

    def receive(self, datagram: bytes, sender: tuple[str, int], now: float) -> None:
        try:  # noqa: SIM105  (`suppress` costs more than parsing)
            self.parse(datagram, sender, now)
        except struct.error:
            pass

    def send(self, datagram: bytes, receiver: tuple[str, int]) -> None:
        with suppress(OSError):
            self._socket.sendto(datagram, receiver)

    def run(self, stop: threading.Event) -> None:
        due, count = 0.0, 0
        while not stop.is_set():
            try:
                datagram, sender = self._socket.recvfrom(4096)
                self.receive(datagram, sender, self.hub.now())
                count += 1
            except (TimeoutError, ConnectionError):  # Windows reports here that a reply found nobody
                pass
            except OSError:  # and a datagram that is too long
                stop.wait(0.001)
            if (now := self.hub.now()) >= due:
                self.chores(now)
                due, count = now + _CHORE_SECONDS, 0
            elif count >= MAX_DATAGRAMS * _CHORE_SECONDS:
                stop.wait(due - now)

    def close(self) -> None:
        self._socket.close()

    def hint(self) -> str:
        return listening_hint(self._scheme, *self.endpoint)
