"""The options of `track` and `check`, checked once and merged with the rig file."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from nocam.body.skeleton import check_height
from nocam.body.timing import check_fps
from nocam.errors import NocamError
from nocam.formats.imu.opensense import read_mapping
from nocam.formats.imu.rig import Rig, read_rig
from nocam.formats.recordings import Recording, read_trial
from nocam.formats.table import head_of
from nocam.formats.text import ENCODING
from nocam.formats.trials import Found, Trial, find_trials
from nocam.imu.models import DenoisingSteps
from nocam.imu.poses import POSES, pose_name
from nocam.imu.recording import ImuRecording
from nocam.imu.sensor_sites import sensor_called
from nocam.imu.site_labels import UNUSED
from nocam.imu.sites import site_names
from nocam.radar.recording import Mounting, RadarRecording, RawCapture

if TYPE_CHECKING:
    from nocam.files import PathLike

    Inputs = PathLike | Iterable[PathLike]

_FOR_IMUS = ("map", "sites", "calibrated", "rig", "denoising_steps", "calibration", "calibration_angles", "causal")


@dataclass
class Options:
    """`nocam.track` documents them."""

    height: float | None = None
    map: Mapping[str, str] | Iterable[str] | None = None
    rig: PathLike | None = None
    sites: str | Iterable[str] | None = None
    calibrated: bool = False
    pose: str | None = None
    calibration: Inputs | None = None
    calibration_angles: PathLike | None = None
    radar_height: float | None = None
    radar_tilt: float | None = None
    model: PathLike | None = None
    denoising_steps: DenoisingSteps = None
    rate: float | None = None
    fps: float | None = None
    osim: PathLike | None = None
    in_place: bool = False
    causal: bool = False

    def __post_init__(self) -> None:
        self.map = self.pairs = sensor_pairs(self.map)
        self.sites = None if self.sites is None else site_names(self.sites)
        self.height = self.declared.height if self.height is None else check_height(self.height)
        self.standing = pose_name(self.pose or self.declared.pose or next(iter(POSES)))
        if self.fps is not None:
            check_fps(self.fps)
        if self.calibrated and self.calibration is not None:
            raise NocamError("--calibrated data need no --calibration trial. Leave one of them out.")
        if self.calibration_angles is not None and (self.calibration is None or self.osim is None):
            raise NocamError("--calibration-angles needs the trial that they are from (--calibration), and --osim.")

    @cached_property
    def _is_opensense(self) -> bool:
        return self.rig is not None and head_of(self.rig).decode(ENCODING, "replace").lstrip().startswith("<")

    @cached_property
    def declared(self) -> Rig:
        return Rig() if self.rig is None or self._is_opensense else read_rig(self.rig)

    def find(self, inputs: Inputs) -> Found:
        return find_trials(inputs, self.declared.layout)

    def read(self, given: Trial | Recording, rate: float | None = None) -> ImuRecording | RadarRecording:
        """IMUs with the rig's conventions applied, or a radar's points. Refuses options for the other kind."""
        recording = read_trial(given, rate or self.rate, self.declared) if isinstance(given, Trial) else given
        if isinstance(recording, RawCapture):
            from nocam.radar.fmcw import point_clouds  # loads SciPy

            recording = point_clouds(recording)
        if isinstance(recording, RadarRecording):
            self._refuse("a radar", *_FOR_IMUS, *["pose"] * (self.standing != next(iter(POSES))))
            return recording
        self._refuse("IMUs", "radar_height", "radar_tilt")
        if recording.calibrated:
            self._refuse("a program that calibrated it", "calibration")
        return replace(recording, streams=tuple(map(self.declared.conventions.apply, recording.streams)))

    def pose_in(self, recording: ImuRecording) -> str:
        """How its wearer stood to calibrate: as the options say, or else as the recording does."""
        return self.standing if self.pose or self.declared.pose else pose_name(recording.pose or self.standing)

    def mapping(self, recording: ImuRecording) -> tuple[dict[str, str], list[str]]:
        """The sites that the rig file and `map` give, and a note on the rig's sensors that are not in the recording."""
        names = [stream.name for stream in recording.streams]
        rigged = read_mapping(self.rig, recording) if self.rig and self._is_opensense else self.declared.sites
        found = {sensor: sensor_called(sensor, names) for sensor in rigged}
        mapping = {name: rigged[sensor] for sensor, name in found.items() if name}
        mapping |= {sensor_called(sensor, names) or sensor: site for sensor, site in self.pairs.items()}
        absent = [f"{sensor} ({rigged[sensor]})" for sensor in rigged if not found[sensor] and rigged[sensor] != UNUSED]
        return mapping, [f"Warning: the recording lacks these sensors of {self.rig}: {', '.join(absent)}."] * bool(
            absent
        )

    def _refuse(self, sensor: str, *names: str) -> None:
        if name := next(
            (name for name in names if getattr(self, name) not in (None, {}) and getattr(self, name) is not False), None
        ):
            raise NocamError(
                f"The recording is from {sensor}, to which --{name.replace('_', '-')} does not apply. Leave it out."
            )


def mounting(height: float | None, tilt: float | None, stated: Mounting | None = None) -> Mounting | None:
    """The mounting that the options give, with the rest from what the device stated. None without options."""
    if height is None and tilt is None:
        return None
    stated = stated or Mounting()
    return Mounting(
        stated.height if height is None else height, stated.tilt if tilt is None else math.radians(tilt), stated.pan
    )


def sensor_pairs(given: Mapping[str, str] | Iterable[str] | None) -> Mapping[str, str]:
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    mapping: dict[str, str] = {}
    for pair in ",".join([given] if isinstance(given, str) else given).split(","):
        sensor, _, site = (part.strip() for part in pair.rpartition("="))
        if pair.strip() and not (sensor and site):
            raise NocamError(f'--map is "{pair}". Expected a sensor and its site, as in --map 00B40B91=pelvis.')
        if sensor and mapping.setdefault(sensor.upper(), site) != site:
            raise NocamError(f"--map puts {sensor} on both {mapping[sensor.upper()]} and {site}. Keep one.")
    return mapping
