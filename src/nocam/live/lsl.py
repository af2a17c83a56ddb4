"""Lab Streaming Layer: a stream of IMU channels in, a stream of poses out."""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from nocam.body.motion import Pose
from nocam.body.skeleton import JOINT_NAMES
from nocam.errors import NocamError, install, unknown
from nocam.formats.imu.imu_table import SUFFIXES
from nocam.formats.journal import Sample
from nocam.imu.sites import SITES
from nocam.live import clock
from nocam.live.address import Address
from nocam.live.hub import Hub
from nocam.live.source import ThreadedSource

# The peer makes every stream on this machine findable: a query to the shared port reaches only one of them.
THIS_MACHINE = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
ListenAddress = 127.0.0.1
[lab]
KnownPeers = {127.0.0.1}
[log]
level = -3
"""
_LABEL = re.compile(r"(?:(.+)_)?(q[wxyz]|[agm][xyz])")
_POLL_SECONDS, _OPEN_SECONDS, _BUFFER_SECONDS, _CHUNK = 0.05, 2.0, 2, 256
_reach: list[str] = []


def library(address: Address) -> Any:
    """pylsl, confined to this machine unless the URL says otherwise. It reads its settings once in a process."""
    reach = address.options.get("reach", "machine").lower()
    if reach not in ("machine", "network"):
        raise address.error(unknown("reach value", reach, ("machine", "network")))
    try:
        import pylsl

        if not _reach and reach == "machine":
            pylsl.set_config_content(THIS_MACHINE)
    except (ImportError, AttributeError, RuntimeError) as error:
        raise address.error(f"needs pylsl, with liblsl 1.18 or later. {install('lsl')}") from error
    _reach[:] = _reach or [reach]
    if _reach != [reach]:
        raise address.error(f"LSL has reach={_reach[0]} in this process already. Give every lsl:// the same reach.")
    return pylsl


def channel_layout(labels: Sequence[str | None], stream: str) -> dict[str, list[list[int] | None]]:
    """For each sensor, the channels of its quaternion, acceleration, gyroscope and magnetometer."""
    channels: dict[str, dict[str, int]] = {}
    for index, label in enumerate(labels):
        if match := _LABEL.fullmatch(re.sub(r"[\s-]+", "_", (label or "").strip().lower())):
            channels.setdefault(match[1] or stream, {})[match[2]] = index
    layout = {
        name: [[found[axis] for axis in part] if found.keys() >= set(part) else None for part in SUFFIXES.values()]
        for name, found in channels.items()
    }
    lacking = [name for name, (turn, felt, spin, _) in layout.items() if not (turn or (felt and spin))]
    if lacking or not layout:
        raise NocamError(
            f"The LSL stream {stream} has no orientation{f' for {lacking[0]!a}' if lacking else ''}: its labels are "
            f"{ascii(list(labels))[:200]}. Name its channels in order, as in "
            f"lsl://{stream}?channels=qw,qx,qy,qz,ax,ay,az or, for several sensors, pelvis_qw,pelvis_qx,..."
        )
    return layout


class LslInlet(ThreadedSource):
    def __init__(self, hub: Hub, address: Address) -> None:
        super().__init__(hub)
        address.allow("channels", "reach")
        if not address.place or "'" in address.place:
            raise address.error("Expected a stream's name, without ', as in lsl://MyIMUs.")
        self._address, self.url, self._lsl = address, address.url, library(address)

    def hint(self) -> str:
        if _reach == ["network"]:
            return f"Check that a stream named {self._address.place} is running, and that the firewall lets LSL in."
        return (
            f"No stream named {self._address.place} is sending on this machine. To look on your network, say so "
            f"explicitly: lsl://{self._address.place}?reach=network."
        )

    def run(self, stop: threading.Event) -> None:
        resolver = self._lsl.ContinuousResolver(prop="name", value=self._address.place, forget_after=2.0)
        while not stop.wait(_POLL_SECONDS):
            for found in resolver.results():
                try:
                    self._follow(self._lsl.StreamInlet(found, _BUFFER_SECONDS, recover=False), stop)
                except (self._lsl.util.LostError, self._lsl.util.TimeoutError):
                    continue

    def close(self) -> None:
        """The inlet ends with `run`."""

    def _follow(self, inlet: Any, stop: threading.Event) -> None:
        info = inlet.info(_OPEN_SECONDS)
        if info.channel_format() not in (self._lsl.cf_float32, self._lsl.cf_double64):
            raise self._address.error("the stream holds text or whole numbers. Expected floats, in SI units.")
        given = self._address.options.get("channels")
        labels = given.split(",") if given else _labels(info)
        if len(labels) > info.channel_count() or (given and len(labels) < info.channel_count()):
            raise self._address.error(
                f"the stream has {info.channel_count()} channels, and {len(labels)} are named. "
                "Name each in ?channels=, and those to pass over as -."
            )
        layout, timing = channel_layout(labels, self._address.place), clock.DeviceClock()
        while not stop.is_set():
            rows, stamps = inlet.pull_chunk(_POLL_SECONDS, _CHUNK, min_samples=1)
            if not stamps or not math.isfinite(sum(stamps)):
                continue
            now = self.hub.now()
            timing.hear(now, min(stamps), max(stamps))
            samples: list[Sample] = []
            for name, parts in layout.items():
                if sensor := self.hub.sensor(name):
                    sensor.place, sensor.delay = name if name in SITES else None, timing.delay
                    for row, stamp in zip(rows, stamps, strict=True):
                        values = (part and [row[index] for index in part] for part in parts)
                        samples += self.hub.sample(sensor, stamp + timing.offset, *values)
            self.hub.post(samples, now)


def _labels(info: Any) -> list[str]:
    labels, channel = [], info.desc().child("channels").child("channel")
    while not channel.empty():
        labels.append(channel.child_value("label"))
        channel = channel.next_sibling("channel")
    return labels


class LslOutlet:
    """Each joint's position in the world and rotation from its parent, stamped with the instant of the motion."""

    def __init__(self, address: Address, hub: Hub) -> None:
        address.allow("reach", "fps")
        self._lsl, name = library(address), address.place or "nocam"
        axes = {"x": "PositionX", "y": "PositionY", "z": "PositionZ"}
        axes |= {f"q{part}": f"Orientation{letter}" for part, letter in zip("wxyz", "ABCD", strict=True)}
        info = self._lsl.StreamInfo(
            name, "MoCap", len(axes) * len(JOINT_NAMES), self._lsl.IRREGULAR_RATE, "float32", f"nocam-{name}"
        )
        info.set_channel_labels([f"{joint}_{axis}" for joint in JOINT_NAMES for axis in axes])
        info.set_channel_types([*axes.values()] * len(JOINT_NAMES))
        info.set_channel_units((["meters"] * 3 + ["normalized"] * 4) * len(JOINT_NAMES))
        self._outlet = self._lsl.StreamOutlet(info, max_buffered=10)  # hundreds of frames, for each consumer
        self._offset = self._lsl.local_clock() - hub.now()

    def send(self, poses: Sequence[Pose], instant: float) -> None:
        values = np.concatenate([poses[0].positions, poses[0].rotations], axis=1)
        self._outlet.push_sample(values.ravel().tolist(), instant + self._offset)

    def close(self) -> None:
        self._outlet = None
