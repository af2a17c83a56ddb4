"""The .cfg file of commands that sets up a TI mmWave radar."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats.text import ENCODING, read_text
from nocam.radar.chirp import Antennas, Chirp
from nocam.radar.recording import Mounting

MOST_MEGABYTES = 1

# The commands that are read, and how many values each may have. All others are passed over.
_VALUES = {
    "frameCfg": (6, 7, 8),
    "subFrameCfg": (10,),
    "sensorPosition": (3, 5),
    "profileCfg": (14,),
    "chirpCfg": (8,),
    "channelCfg": (3, 5),
    "adcCfg": (2,),
    "adcbufCfg": (4, 5),
    "lvdsStreamCfg": (4,),
    "bpmCfg": (4,),
    "antGeometry0": (),
    "antGeometry1": (),
    "antPhaseRot": (),
    "compRangeBiasAndRxChanPhase": (),
}
_NAMES = {name.lower(): name for name in _VALUES}
_COMMAND = re.compile(rf"^[ \t]*({'|'.join(_VALUES)})[ \t]+-?\d", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class RawSetup:
    """What it takes, besides the chirp, to turn raw ADC samples into points."""

    antennas: Antennas
    lanes: int | None
    """LVDS lanes to the capture card, 2 or 4, if the configuration tells."""
    q_first: bool
    """Whether the imaginary parts are sent before the real ones."""


@dataclass(frozen=True)
class TiConfig:
    source: str
    frame_period: float | None = None
    """Seconds."""
    mounting: Mounting | None = None
    chirp: Chirp | None = None
    """None unless the frame is a loop over one profileCfg."""
    raw: RawSetup | str = "it has no chirp settings"
    """The setup for raw ADC data, or the reason why such data cannot be processed."""
    script: tuple[tuple[str, str], ...] = ()
    """Every command, to send to a radar: its place in the file, and its text without comments."""


@dataclass(frozen=True)
class _Command:
    place: str
    values: tuple[float, ...]

    def number(self, index: int, what: str, low: float, high: float) -> float:
        if not low <= self.values[index] <= high:
            raise NocamError(f"{self.place} gives {self.values[index]:g} as {what}. Expected {low:g} to {high:g}.")
        return self.values[index]

    def integer(self, index: int, what: str, low: int, high: int) -> int:
        if self.number(index, what, low, high) % 1:
            raise NocamError(f"{self.place} gives {self.values[index]:g} as {what}. Expected a whole number.")
        return int(self.values[index])


_Commands = dict[str, list[_Command]]


def recognises(head: bytes) -> bool:
    return _COMMAND.search(head.decode(ENCODING, "replace").replace("\r", "\n")) is not None


def read_config(path: PathLike) -> TiConfig:
    return parse_config(read_text(path, MOST_MEGABYTES, "the radar's .cfg file").splitlines(), str(path))


def parse_config(lines: Iterable[str], source: str) -> TiConfig:
    """As on the device, a later command replaces an earlier one, and flushCfg forgets the chirps and frames."""
    commands: _Commands = {}
    platform, script = "", []
    for number, line in enumerate(lines, 1):
        if found := re.match(r"\s*%\s*Platform\s*:\s*(\S+)", line, re.IGNORECASE):
            platform = found[1]
        word, *fields = re.split("[%#]", line, maxsplit=1)[0].split() or [""]
        place = f"{source}, line {number}"
        if word:
            script.append((place, " ".join([word, *fields])))
        if word.lower() == "flushcfg":
            for stale in ("profileCfg", "chirpCfg", "frameCfg", "subFrameCfg"):
                commands.pop(stale, None)
        elif name := _NAMES.get(word.lower()):
            commands.setdefault(name, []).append(_command(f"{place}: {name}", fields, _VALUES[name]))
    if not commands:
        raise NocamError(
            f"{source}: has no frameCfg, profileCfg or sensorPosition line. "
            "Give the .cfg file that was sent to the radar, as UTF-8 text with one command a line."
        )
    loop = _loop(commands)
    chirp, raw = (None, loop) if isinstance(loop, str) else (loop[0], _raw_setup(commands, platform, loop[1]))
    return TiConfig(source, _period(commands), _mounting(commands), chirp, raw, tuple(script))


def frame_period(config: TiConfig | None, rate: float | None) -> float | None:
    """Seconds between frames, from the rate in Hz if there is one, else from the configuration."""
    if rate is None:
        return config.frame_period if config else None
    if not 0.01 <= rate <= 10_000:
        raise NocamError(f"--rate is {rate:g}. Expected the radar's frames per second, from 0.01 to 10000.")
    return 1 / rate


def _command(place: str, fields: list[str], counts: tuple[int, ...]) -> _Command:
    for field in fields:
        if not re.fullmatch(r"[-+]?(\d{1,20}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", field):
            raise NocamError(f'{place} has the value "{field[:40]}". Expected a number such as 57.14.')
    if not fields or (counts and len(fields) not in counts):
        raise NocamError(f"{place} has {len(fields)} values. Expected {' or '.join(map(str, counts)) or 'some'}.")
    return _Command(place, tuple(map(float, fields)))


def _last(commands: _Commands, name: str) -> tuple[float, ...]:
    return commands[name][-1].values if name in commands else ()


def _period(commands: _Commands) -> float | None:
    if subframes := {command.values[0]: command for command in commands.get("subFrameCfg", ())}:
        return sum(command.number(9, "the period in ms", 0.1, 10_000) for command in subframes.values()) / 1000
    if "frameCfg" not in commands:
        return None
    # The period comes fifth, of the IWRL6432's 6 values as of the 7 of SDK 2 and 3; AWR294x puts one more before it.
    frame = commands["frameCfg"][-1]
    return frame.number(5 if len(frame.values) == 8 else 4, "the frame period in ms", 1, 10_000) / 1000


def _mounting(commands: _Commands) -> Mounting | None:
    """TI's last three values are height, azimuth tilt (to the right) and elevation tilt (down)."""
    if "sensorPosition" not in commands:
        return None
    position = commands["sensorPosition"][-1]
    return Mounting(
        height=position.number(-3, "the height in metres", 0, 20) or None,  # 0 is what people leave it at
        tilt=math.radians(position.number(-1, "the elevation tilt in degrees", -180, 180)),
        pan=math.radians(0 - position.number(-2, "the azimuth tilt in degrees", -360, 360)),
    )


def _loop(commands: _Commands) -> tuple[Chirp, list[int]] | str:
    """The waveform and each turn's transmitters as a bit mask, or the reason why there is no one waveform."""
    if "subFrameCfg" in commands:
        return "it has subframes"
    if len(_last(commands, "frameCfg")) == 6:
        return "it is for an xWRL device, whose real-valued samples are not supported"
    for name in ("profileCfg", "chirpCfg", "frameCfg", "channelCfg"):
        if name not in commands:
            return f"it has no {name} line"
    frame = commands["frameCfg"][-1]
    first = frame.integer(0, "the first chirp", 0, 511)
    defined: dict[int, _Command] = {}
    for chirp in commands["chirpCfg"]:
        indices = range(chirp.integer(0, "the first chirp", 0, 511), chirp.integer(1, "the last chirp", 0, 511) + 1)
        defined |= dict.fromkeys(indices, chirp)
    indices = range(first, frame.integer(1, "the last chirp", first, 511) + 1)
    if missing := [index for index in indices if index not in defined]:
        return f"no chirpCfg line defines chirp {missing[0]}"
    loop = [defined[index] for index in indices]
    profile = {command.values[0]: command for command in commands["profileCfg"]}.get(loop[0].values[2])
    if profile is None:
        return f"no profileCfg line defines profile {loop[0].values[2]:g}"
    if any(chirp.values[2] != loop[0].values[2] or any(chirp.values[3:7]) for chirp in loop):
        return "its chirps vary in profile, frequency or timing"
    if profile.values[7] <= 0:
        return "its chirps do not sweep upward"
    masks = [chirp.integer(7, "the transmitter mask", 0, 15) for chirp in loop]
    turns = next(n for n in range(1, len(masks) + 1) if masks == masks[:n] * (len(masks) // n))
    waveform = Chirp(
        start_frequency=profile.number(1, "the start frequency in GHz", 57, 81) * 1e9,
        slope=profile.number(7, "the slope in MHz/µs", 0.01, 400) * 1e12,
        idle_time=profile.number(2, "the idle time in µs", 0, 6000) * 1e-6,
        adc_start_time=profile.number(3, "the ADC start time in µs", 0, 100) * 1e-6,
        ramp_time=profile.number(4, "the ramp time in µs", 1, 6000) * 1e-6,
        sample_rate=profile.number(10, "the sample rate in ksps", 100, 50_000) * 1e3,
        samples=profile.integer(9, "the number of samples", 2, 8192),
        loops=frame.integer(2, "the number of loops", 1, 1024) * len(masks) // turns,
        transmitters=turns,
        receivers=commands["channelCfg"][-1].integer(0, "the receiver mask", 1, 15).bit_count(),
    )
    return waveform, masks[:turns]


def _raw_setup(commands: _Commands, platform: str, turns: list[int]) -> RawSetup | str:
    buffer = _last(commands, "adcbufCfg")[-4:]  # real, Q first, not interleaved, threshold
    if _last(commands, "adcCfg") not in ((), (2, 1), (2, 2)) or any(buffer[:1]):
        return "its adcCfg and adcbufCfg do not give 16-bit complex samples"
    if any(_last(commands, "lvdsStreamCfg")[1::2]):
        return "its lvdsStreamCfg mixes headers or user data with the samples; record with lvdsStreamCfg -1 0 1 0"
    if any(_last(commands, "bpmCfg")[1:2]) or (len(turns) > 1 and any(mask.bit_count() != 1 for mask in turns)):
        return "its transmitters neither take turns one at a time nor always fire together"
    if len(_last(commands, "frameCfg")) == 8 or max(turns) > 7:
        return "devices with four transmitters are not supported"
    antennas = _antennas(commands, platform, turns)
    if isinstance(antennas, str):
        return antennas
    four_lanes = re.search("12|14|22", platform) if platform else buffer and not buffer[2]
    return RawSetup(antennas, (4 if four_lanes else 2) if platform or buffer else None, any(buffer[1:2]))


def _antennas(commands: _Commands, platform: str, turns: list[int]) -> Antennas | str:
    receivers = [rx for rx in range(4) if int(_last(commands, "channelCfg")[0]) >> rx & 1]
    pairs = [(max(mask.bit_length() - 1, 0), rx) for mask in turns for rx in receivers]
    bias, *parts = _last(commands, "compRangeBiasAndRxChanPhase") or (0.0, *(1.0, 0.0) * 12)
    if len(parts) < 2 * max(4 * tx + rx + 1 for tx, rx in pairs):
        return "its compRangeBiasAndRxChanPhase has too few values"
    gains = [complex(*parts[2 * (4 * tx + rx) :][:2]) for tx, rx in pairs]
    across, up = _last(commands, "antGeometry0"), _last(commands, "antGeometry1")
    if across or up:
        signs = _last(commands, "antPhaseRot") or (1.0,) * len(pairs)
        if not len(across) == len(up) == len(signs) == len(pairs) or max(map(abs, across + up)) > 32:
            return f"its antGeometry0, antGeometry1 and antPhaseRot need {len(pairs)} values each, within ±32"
        name, positions = "antGeometry0 and antGeometry1", list(zip(across, up, strict=True))
        gains = [gain * sign for gain, sign in zip(gains, signs, strict=True)]
    elif re.search("AOP|ODS", platform, re.IGNORECASE) or -1 in gains:  # those boards have inverted receivers
        return "it is for an AOP or ODS board; add that board's antGeometry0 and antGeometry1 lines"
    else:
        if "16" in platform or (not platform and set(turns) == {1, 2}):
            name, transmitters = "TI's xWR1642 BOOST board", [(0, 0), (-4, 0), (-4, 0)]
        else:
            name, transmitters = "TI's three-transmitter BOOST and ISK boards", [(0, 0), (-2, 1), (-4, 0)]
        positions = [(transmitters[tx][0] - rx, transmitters[tx][1]) for tx, rx in pairs]
    if len({x for x, _ in positions}) < 2:
        return "azimuth needs two antennas side by side"
    return Antennas(name, tuple(positions), tuple(gains), bias)
