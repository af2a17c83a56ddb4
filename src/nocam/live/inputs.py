"""From the user's sources and options to a feed of events, and the settings to track it with."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path

from nocam.errors import NocamError
from nocam.files import PathLike
from nocam.formats import journal
from nocam.formats.journal import Event, Settings
from nocam.imu.conventions import Conventions
from nocam.imu.recording import ImuRecording
from nocam.imu.sensor_sites import assign_sites
from nocam.imu.site_labels import site_or_unused
from nocam.imu.sites import site_names
from nocam.live.address import Address
from nocam.live.devices import Devices, source_types
from nocam.live.guide import Guide
from nocam.live.hub import Hub
from nocam.live.replay import LEAST_FPS, Replay, imu_events, radar_events, with_clouds
from nocam.pipeline.both import halves
from nocam.pipeline.options import Options as TrackOptions
from nocam.pipeline.options import mounting
from nocam.pipeline.track import clock_offset
from nocam.radar.axes import measured
from nocam.radar.recording import RadarRecording

MAX_FPS = 250.0


@dataclass(frozen=True)
class Options:
    """Those of `nocam live` that concern its input."""

    height: float | None = None
    """The person's, in metres."""
    map: Mapping[str, str] | Iterable[str] | None = None
    """The site of each sensor, as `{"A1B2C3D4E5F6": "pelvis"}` or `["A1B2C3D4E5F6=pelvis"]`."""
    rig: PathLike | None = None
    """A rig file, for sites, height and pose. The other options override it."""
    sites: str | Iterable[str] | None = None
    """Use only these. Sensors without a site are asked for in this order."""
    pose: str | None = None
    """How the wearer stands to calibrate: "arms-down" or "t-pose"."""
    calibrated: bool = False
    """The samples are segment orientations, and acceleration without gravity, in our world."""
    radar_height: float | None = None
    radar_tilt: float | None = None
    """In degrees."""
    countdown: float = 3.0
    """Seconds."""
    max_fps: float = MAX_FPS
    """The most poses a second from devices. Fewer take less processor time, and make packets wait longer."""
    rate: float | None = None
    """Samples a second, for a file with no usable clock."""
    speed: float = 1.0
    """Of a replay. At infinity it goes as fast as its consumers do, and none of them misses a frame."""

    def __post_init__(self) -> None:
        for name, low, high in ("countdown", 1, 60), ("max_fps", LEAST_FPS, 1000), ("speed", 0.01, math.inf):
            if not low <= getattr(self, name) <= high:
                raise NocamError(f"--{name.replace('_', '-')} is {getattr(self, name):g}. Expected {low} to {high}.")

    def refuse(self, source: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) not in (getattr(Options, name), [], {}):
                raise NocamError(f"--{name.replace('_', '-')} does not apply to {source}. Leave it out.")


_FOR_IMUS, _FOR_RADAR = ("map", "sites", "pose", "calibrated"), ("radar_height", "radar_tilt")


class Input:
    """Opens the sources. Their ports are closed with `stack`."""

    def __init__(self, sources: Sequence[PathLike], options: Options, hub: Hub, stack: ExitStack) -> None:
        self._options, self._hub = options, hub
        shared = {field.name for field in fields(TrackOptions)}
        self._given = TrackOptions(**{name: value for name, value in vars(options).items() if name in shared})
        self.settings = Settings("imu", self._given.height, self._given.standing, options.calibrated)
        self.guide: Guide | None = None
        self.urls: list[str] = []
        names = [os.fspath(source) for source in sources]
        files = [name for name in names if "://" not in name]
        if not names or 0 < len(files) < len(names):
            raise NocamError("Give either devices, such as slimevr://0.0.0.0:6969, or the files of one recording.")
        self.feed = Replay(hub, self._recorded(files), options.speed) if files else self._devices(names, stack)
        if self.settings.kind != "both":
            options.refuse(*(("IMUs", *_FOR_RADAR) if self.settings.kind == "imu" else ("a radar", *_FOR_IMUS)))

    def _mapping(self) -> dict[str, str]:
        given = self._given.declared.sites, self._given.pairs
        return {sensor.strip().upper(): site_or_unused(site) for one in given for sensor, site in one.items()}

    def _devices(self, urls: Sequence[str], stack: ExitStack) -> Devices:
        options, addresses, sources = self._options, [Address(url) for url in urls], []
        options.refuse("devices", "rate", "speed")
        types = source_types(addresses)
        if raw := next((address.url for address in addresses if address.scheme != "lsl"), None):
            options.refuse(raw, "calibrated")
        if self._given.declared.conventions != Conventions():
            raise NocamError(f"{options.rig}: [conventions] apply to files. Give devices a rig without them.")
        if any(source_type.kind == "imu" for source_type in types):
            sites = None if self._given.sites is None else site_names(self._given.sites)
            self.guide = Guide(self._hub, self._mapping(), sites, options.countdown, self.settings.pose)
        for source_type, address in zip(types, addresses, strict=True):
            sources.append(source_type(self._hub, address))
            stack.callback(sources[-1].close)
        self.urls = [source.url for source in sources]
        self.settings = replace(self.settings, started=datetime.now().astimezone().isoformat(timespec="milliseconds"))
        if radar := next((source for source in sources if source.kind == "radar"), None):
            stated = radar.config and radar.config.mounting
            chosen = mounting(options.radar_height, options.radar_tilt, stated) or stated
            self.settings = replace(self.settings, kind="both" if self.guide else "radar", mounting=chosen)
        return Devices(self._hub, sources, self.guide, options.max_fps)

    def _recorded(self, files: Sequence[str]) -> Iterator[Event]:
        options = self._options
        if len(files) == 1 and Path(files[0]).suffix.lower() == journal.SUFFIX:
            options.refuse(f"{files[0]}, which holds the sites that were in use", "map", "sites", "rate")
            kept = journal.read_settings(files[0])
            self.settings = replace(
                kept,
                height=self.settings.height or kept.height,
                pose=self.settings.pose if options.pose else kept.pose,
                mounting=mounting(options.radar_height, options.radar_tilt, kept.mounting) or kept.mounting,
            )
            return journal.read_events(files[0])
        found = self._given.find(files)
        if not (both := halves(found.trials, self._given)):
            one = self._given.read(found.only())
            return self._of_imus(one) if isinstance(one, ImuRecording) else radar_events(self._of_radar(one))
        imus, radar = (half.options.read(half.read()) for half in both)
        assert isinstance(imus, ImuRecording) and isinstance(radar, RadarRecording)
        offset = clock_offset(*both)
        self._hub.say(f"Added {offset:+.2f} s to the radar's clock.")
        events = with_clouds(self._of_imus(imus), self._of_radar(replace(radar, time=radar.time + offset)))
        self.settings = replace(self.settings, kind="both")
        return events

    def _of_imus(self, recording: ImuRecording) -> Iterator[Event]:
        for note in recording.notes:
            self._hub.say(note)
        self.settings = replace(self.settings, calibrated=self._options.calibrated or recording.calibrated)
        streams, _ = assign_sites(recording, self._given.mapping(recording)[0], self._given.sites, recording.source)
        return imu_events(recording, streams)

    def _of_radar(self, recording: RadarRecording) -> RadarRecording:
        """With its points in the radar's own axes."""
        options = self._options
        for note in recording.notes:
            self._hub.say(note)
        points, chosen = measured(recording, mounting(options.radar_height, options.radar_tilt, recording.mounting))
        self.settings = replace(self.settings, kind="radar", mounting=chosen)
        return replace(recording, points=points)
