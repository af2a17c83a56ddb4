"""The main job: a recording in, a motion out."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from nocam.body import editing
from nocam.body.motion import Motion
from nocam.body.osim.transfer import fit_motion
from nocam.body.skeleton import check_height
from nocam.errors import NocamError
from nocam.formats.opensense import read_mapping
from nocam.formats.osim import read_osim
from nocam.formats.recordings import read_recording
from nocam.imu.models import DenoisingSteps
from nocam.imu.offline import track_imu
from nocam.imu.recording import ImuRecording
from nocam.radar.recording import Mounting, RadarRecording

if TYPE_CHECKING:
    from nocam.files import PathLike


def track(
    inputs: PathLike | Iterable[PathLike] | ImuRecording | RadarRecording,
    *,
    height: float | None = None,
    map: Mapping[str, str] | Iterable[str] | None = None,
    rig: PathLike | None = None,
    sites: str | Iterable[str] | None = None,
    calibrated: bool = False,
    pose: str = "arms-down",
    radar_height: float | None = None,
    radar_tilt: float | None = None,
    model: PathLike | None = None,
    denoising_steps: DenoisingSteps = None,
    rate: float | None = None,
    fps: float | None = None,
    osim: PathLike | None = None,
    in_place: bool = False,
) -> Motion:
    """Full-body motion from the files of one recording. The options are those of `nocam track`.

    Args:
        inputs: A file, a folder, several of them, or a recording that has been read already.
        height: The person's height in metres.
        map: The site of each sensor, as `{"00B40B91": "pelvis"}` or `["00B40B91=pelvis"]`.
        rig: OpenSense's mapping XML, which gives the sensors their sites. `map` overrides it.
        sites: Use only these of the recorded sensors.
        calibrated: The IMU table holds segment orientations and gravity-free acceleration in our world.
        pose: How the wearer stands at the start: "arms-down" or "t-pose".
        radar_height: Metres from the floor to the radar.
        radar_tilt: Degrees by which the radar looks down.
        model: A model file to use in place of the shipped one.
        denoising_steps: For a `diffusionposer` model: how many steps, or the noise levels to visit.
        rate: Samples a second, for a file with no usable clock.
        fps: Frames a second of the result; by default, the input's rate.
        osim: A scaled OpenSim model. The motion gets its `coordinates` and, unless `height` is given, its height.
        in_place: Remove the travel, as on a treadmill.
    """
    if height is not None:
        check_height(height)
    if fps is not None:
        editing.check_fps(fps)
    skeleton, notes = None if osim is None else read_osim(osim), []
    if skeleton and height is None:
        height = skeleton.height
        notes.append(f"The height is the one that goes with the legs of {osim}.")
    if isinstance(inputs, ImuRecording | RadarRecording):
        recording = inputs
    else:
        recording = read_recording([inputs] if isinstance(inputs, str | os.PathLike) else inputs, rate)

    if isinstance(recording, ImuRecording):
        _refuse("IMUs", radar_height=radar_height is not None, radar_tilt=radar_tilt is not None)
        mapping = _mapping(map) if rig is None else _overridden(read_mapping(rig, recording), _mapping(map))
        motion = track_imu(recording, height, mapping, sites, calibrated, pose, model, denoising_steps)
    else:
        from nocam.radar.tracker import track_radar

        _refuse("a radar", map=bool(map), sites=bool(sites), calibrated=calibrated, pose=pose != "arms-down")
        _refuse("a radar", rig=rig is not None, denoising_steps=denoising_steps is not None)
        motion = track_radar(recording, height, mounting(radar_height, radar_tilt, recording.mounting), model)
    motion = replace(motion, notes=(*motion.notes, *notes))
    motion = motion if fps is None else editing.resample(motion, fps)
    motion = motion if skeleton is None else fit_motion(motion, skeleton)
    return editing.in_place(motion) if in_place else motion


def mounting(height: float | None, tilt: float | None, stated: Mounting | None = None) -> Mounting | None:
    """The mounting that the options give, with the rest from what the device stated. None without options."""
    if height is None and tilt is None:
        return None
    stated = stated or Mounting()
    return Mounting(
        stated.height if height is None else height, stated.tilt if tilt is None else math.radians(tilt), stated.pan
    )


def _refuse(sensor: str, **given: bool) -> None:
    if option := next((name for name, value in given.items() if value), None):
        raise NocamError(
            f"The recording is from {sensor}, to which --{option.replace('_', '-')} does not apply. Leave it out."
        )


def _overridden(rig: Mapping[str, str], given: Mapping[str, str]) -> Mapping[str, str]:
    named = {sensor.strip().upper() for sensor in given}
    return {**{sensor: site for sensor, site in rig.items() if sensor.upper() not in named}, **given}


def _mapping(given: Mapping[str, str] | Iterable[str] | None) -> Mapping[str, str]:
    if given is None or isinstance(given, Mapping):
        return given or {}
    mapping: dict[str, str] = {}
    for pair in ",".join([given] if isinstance(given, str) else given).split(","):
        sensor, _, site = (part.strip() for part in pair.rpartition("="))
        if pair.strip() and not (sensor and site):
            raise NocamError(f'--map is "{pair}". Expected a sensor and its site, as in --map 00B40B91=pelvis.')
        if sensor and mapping.setdefault(sensor.upper(), site) != site:
            raise NocamError(f"--map puts {sensor} on both {mapping[sensor.upper()]} and {site}. Keep one.")
    return mapping
