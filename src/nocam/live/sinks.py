"""Where poses go."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Protocol

from nocam.body.motion import Pose
from nocam.errors import NocamError, unknown
from nocam.live.address import Address
from nocam.live.hub import Hub
from nocam.live.lines import JsonLines


class Sink(Protocol):
    def send(self, poses: Sequence[Pose], instant: float) -> None:
        """At least one person, at an instant in seconds since the session began. It never waits for the consumer."""

    def close(self) -> None: ...


class _Thinned:
    def __init__(self, sink: Sink, fps: float) -> None:
        self._sink, self._period, self._due = sink, 1 / fps, -math.inf

    def send(self, poses: Sequence[Pose], instant: float) -> None:
        if (time := poses[0].time) >= self._due - 1e-6:
            self._due = (self._due if time - self._due < self._period else time) + self._period
            self._sink.send(poses, instant)

    def close(self) -> None:
        self._sink.close()


def open_sink(target: str, hub: Hub, patient: bool, gone: Callable[[], None]) -> Sink:
    if "://" not in target:
        if target != "-" and not target.lower().endswith((".jsonl", ".ndjson")):
            raise NocamError(
                f'--send is "{target}". Expected vmc://HOST:PORT, lsl://NAME, a .jsonl file, or - for standard output.'
            )
        return JsonLines(target, patient, hub.say, gone)
    address = Address(target)
    fps, sink = address.number("fps", 1, 1000), _sender(address, hub)
    return _Thinned(sink, fps) if fps else sink


def _sender(address: Address, hub: Hub) -> Sink:
    if address.scheme == "vmc":
        from nocam.live.vmc import Vmc

        return Vmc(address)
    if address.scheme == "lsl":
        from nocam.live.lsl import LslOutlet

        return LslOutlet(address, hub)
    raise address.error(unknown("destination", address.scheme, ("vmc", "lsl")))
