"""A TI mmWave radar on its serial ports: the configuration goes to the command port, points come from the data port."""

from __future__ import annotations

import math
import re
import threading
import time
from contextlib import nullcontext, suppress

import numpy as np
import serial

from nocam.errors import NocamError
from nocam.formats.journal import MAX_POINTS, Cloud
from nocam.formats.radar import ti_packets
from nocam.formats.radar.ti_config import read_config
from nocam.formats.radar.ti_uart import doppler_unit
from nocam.live import clock
from nocam.live.address import Address
from nocam.live.hub import RADAR, Hub
from nocam.live.source import ThreadedSource

DATA_BAUD, COMMAND_BAUD = 921_600, 115_200
_POLL_SECONDS, _ANSWER_SECONDS, _RETRY_SECONDS = 0.05, 2.0, 0.5
_ANSWER = re.compile(rb"Done|Ignored|Error[^\r\n]*[\r\n]|not recognized[^\r\n]*[\r\n]")
_LENGTH = slice(len(ti_packets.MAGIC) + 4, len(ti_packets.MAGIC) + 8)


class TiRadar(ThreadedSource):
    kind = "radar"

    def __init__(self, hub: Hub, address: Address) -> None:
        super().__init__(hub)
        address.allow("cfg", "command", "baud")
        self._address, self.url = address, address.url
        self._baud = int(address.number("baud", 9600, 12_000_000) or DATA_BAUD)
        path, self._command_port = address.options.get("cfg"), address.options.get("command")
        if not address.place:
            raise address.error("names no port. Expected the radar's data port, as in ti:///dev/ttyUSB1 or ti://COM4.")
        if self._command_port and not path:
            raise address.error("has a command port but nothing to send to it. Add &cfg=FILE.")
        self.config = read_config(path) if path else None
        self._commands = self.config.script if self.config else ()
        self._link, self._clock = clock.Sequence(), clock.DeviceClock()
        self._rest, self._bytes = b"", 0
        self._parts: list[np.ndarray] = []
        self._number, self._last_subframe, self._time = -1, 0, -math.inf
        self._port = self._connect()

    def hint(self) -> str:
        if self._bytes:
            return f"Bytes come from {self._address.place}, but no packets. Check the rate: ?baud={self._baud}."
        if self._command_port:
            return f"The radar took its configuration, but {self._address.place} is silent. Is it the data port?"
        return f"{self._address.place} is silent. To start the radar, add ?cfg=FILE&command=PORT (its other port)."

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                data = self._port.read(self._port.in_waiting or 1)
                data += self._port.read(self._port.in_waiting)
            except OSError:  # unplugged
                self._port.close()
                while not stop.wait(_RETRY_SECONDS) and not self._port.is_open:
                    with suppress(NocamError):
                        self._port = self._connect()
                        break
            else:
                self.receive(data, self.hub.now())

    def close(self) -> None:
        """A radar that was started is stopped, so that it takes a configuration next time."""
        if self._command_port and self._port.is_open:
            stop = next((line for _, line in self._commands if line.startswith("sensorStop")), "sensorStop")
            with suppress(NocamError, OSError), self._commanding(self._port) as port:
                port.write(f"{stop}\n".encode())
        self._port.close()

    def receive(self, data: bytes, now: float) -> None:
        self._bytes += len(data)
        buffer = self._rest + data
        length = int.from_bytes(buffer[_LENGTH], "little") if buffer.startswith(ti_packets.MAGIC) else 0
        growing = len(buffer) < length <= ti_packets.MAX_PACKET_BYTES
        if not data or (
            growing and ti_packets.MAGIC not in buffer[max(len(self._rest) - ti_packets.HEADER_BYTES, 1) :]
        ):
            self._rest = buffer
            return
        # Where the bytes end just as a packet does, waiting for the next one to vouch for it would cost a frame.
        last = buffer[max(buffer.rfind(ti_packets.MAGIC), 0) :]
        packets = ti_packets.decode(buffer, final=len(last) == int.from_bytes(last[_LENGTH], "little"))
        self._rest = buffer[packets.consumed :]
        clouds = np.split(packets.points, np.cumsum(packets.headers["count"][:-1], dtype=int))
        for header, points in zip(packets.headers, clouds, strict=False):
            self._gather(header, points, now)

    def _gather(self, header: np.ndarray, points: np.ndarray, now: float) -> None:
        """A frame is complete with its last subframe."""
        number, subframe = int(header["number"]), min(int(header["subframe"]), 3)
        points[:, 3] *= doppler_unit(header, self.config)
        if number != self._number:
            if self._parts:
                self._last_subframe = 0
                self._post(now)
            if number < self._number:  # a serial line keeps order, so the radar has restarted
                self._link.restart()
                self._clock = clock.DeviceClock()
            self._link.accept(number)
            self._number = number
        elif subframe == 0:
            return
        self._parts.append(points)
        if subframe >= self._last_subframe or len(self._parts) > subframe + 1:
            self._last_subframe = subframe
            self._post(now)

    def _post(self, now: float) -> None:
        points, self._parts = np.concatenate(self._parts)[:MAX_POINTS], []
        stamp = self._number * self.config.frame_period if self.config and self.config.frame_period else now
        self._clock.hear(now, stamp, stamp)
        self._time = max(stamp + self._clock.offset, self._time + 1e-3)
        if sensor := self.hub.sensor(RADAR):
            sensor.link, sensor.heard, sensor.count = self._link, now, sensor.count + 1
        self.hub.post([Cloud(self._time, points)], now)

    def _open(self, name: str, baud: int) -> serial.Serial:
        try:
            return serial.Serial(name, baud, timeout=_POLL_SECONDS, write_timeout=_ANSWER_SECONDS, exclusive=True)
        except (OSError, ValueError) as error:
            raise self._address.error(
                f"cannot open {name} ({getattr(error, 'strerror', None) or error}). Check the cable, that no other "
                "program has the port, and on Linux that you are in the dialout group."
            ) from error

    def _commanding(self, data: serial.Serial) -> serial.Serial | nullcontext[serial.Serial]:
        """Some boards have one port for both jobs."""
        same = self._command_port == self._address.place
        return nullcontext(data) if same else self._open(self._command_port or "", COMMAND_BAUD)

    def _connect(self) -> serial.Serial:
        data = self._open(
            self._address.place, COMMAND_BAUD if self._command_port == self._address.place else self._baud
        )
        try:
            if self._command_port:
                with self._commanding(data) as port:
                    for place, command in self._commands:
                        self._tell(port, place, command)
        except BaseException as error:
            data.close()
            if isinstance(error, OSError):
                raise self._address.error(f"lost {self._command_port} while configuring ({error}).") from error
            raise
        self._rest = b""
        return data

    def _tell(self, port: serial.Serial, place: str, command: str) -> None:
        port.reset_input_buffer()
        port.write(f"{command}\n".encode())
        if rate := re.fullmatch(r"baudRate (\d{4,8})", command):  # its answer comes at the new rate
            port.flush()
            time.sleep(_POLL_SECONDS)
            port.baudrate = int(rate[1])
            return
        heard, deadline = b"", time.monotonic() + _ANSWER_SECONDS
        while not (answer := _ANSWER.search(heard)):
            if time.monotonic() > deadline:
                raise NocamError(
                    f"{place}: {port.port} does not answer {command.split()[0]}. Check that it is the radar's command "
                    "port, and that the board runs a demo and is not in flashing mode."
                )
            heard = heard[-256:] + port.read(port.in_waiting or 1)
        if answer[0] not in (b"Done", b"Ignored"):
            raise NocamError(
                f"{place}: the radar refuses {command.split()[0]} ({answer[0].decode(errors='replace').strip()}). "
                "Use a .cfg made for the demo that the board runs, and reset the board after changing it."
            )
