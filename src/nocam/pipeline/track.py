"""The main job: a recording in, a motion out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from nocam.body import editing
from nocam.body.motion import Motion
from nocam.body.osim.transfer import fit_motion
from nocam.checks import enforce
from nocam.errors import NocamError
from nocam.formats.motion.osim import read_osim
from nocam.formats.recordings import Recording
from nocam.formats.trials import Found, Trial
from nocam.imu.file_calibration import CalibrationTrial
from nocam.imu.models import DenoisingSteps
from nocam.imu.offline import track_imu
from nocam.imu.recording import ImuRecording
from nocam.pipeline.both import Half, halves
from nocam.pipeline.calibration import calibration_files, calibration_from
from nocam.pipeline.options import Options, mounting
from nocam.pipeline.stretches import track_stretches
from nocam.radar.checks import check_radar
from nocam.radar.recording import RadarRecording
from nocam.runtime.threads import one_thread

if TYPE_CHECKING:
    from nocam.files import PathLike
    from nocam.pipeline.options import Inputs


def track(
    inputs: Inputs | ImuRecording | RadarRecording,
    *,
    height: float | None = None,
    map: Mapping[str, str] | Iterable[str] | None = None,
    rig: PathLike | None = None,
    sites: str | Iterable[str] | None = None,
    calibrated: bool = False,
    pose: str | None = None,
    calibration: Inputs | None = None,
    calibration_angles: PathLike | None = None,
    radar_height: float | None = None,
    radar_tilt: float | None = None,
    model: PathLike | None = None,
    denoising_steps: DenoisingSteps = None,
    rate: float | None = None,
    fps: float | None = None,
    osim: PathLike | None = None,
    in_place: bool = False,
    causal: bool = False,
) -> Motion:
    """Full-body motion from the files of one recording. The options are those of `nocam track`.

    The files may be of IMUs, of a radar, or of both, which are then fused.
    What the checks found, and what was assumed, is in the motion's `notes`.

    Args:
        inputs: A file, a folder, a zip, several of them, or a recording that has been read already.
        height: The person's height in metres.
        map: The site of each sensor, as `{"00B40B91": "pelvis"}` or `["00B40B91=pelvis"]`.
        rig: A rig file, or OpenSense's mapping XML. The other options override it.
        sites: Use only these of the recorded sensors.
        calibrated: The IMU table holds segment orientations and gravity-free acceleration in our world.
        pose: How the wearer stands at the start: "arms-down" (the default) or "t-pose".
        calibration: A static or walking trial to calibrate from, so that this one need not start still.
        calibration_angles: A .mot file of the joint angles measured in that static trial. It needs `osim`.
        radar_height: Metres from the floor to the radar.
        radar_tilt: Degrees by which the radar looks down.
        model: A model file to use in place of the shipped one.
        denoising_steps: For a `diffusionposer` model: how many steps, or the noise levels to visit.
        rate: Samples a second, for a file with no usable clock.
        fps: Frames a second of the result; by default, the input's rate.
        osim: A scaled OpenSim model. The motion gets its `coordinates` and, unless `height` is given, its height.
        in_place: Remove the travel, as on a treadmill.
        causal: Leave out the pass that looks ahead, as `ImuTracker` does. Calibration still uses the whole file.
    """
    options = Options(
        height, map, rig, sites, calibrated, pose, calibration, calibration_angles, radar_height, radar_tilt, model,
        denoising_steps, rate, fps, osim, in_place, causal,
    )  # fmt: skip
    motion, *others = _people(inputs, options)
    more = f"The radar saw {1 + len(others)} people. This one moved the longest; `nocam.track_people` gives them all."
    return replace(motion, notes=(*motion.notes, more)) if others else motion


def track_people(inputs: Inputs | ImuRecording | RadarRecording, **options: Any) -> list[Motion]:
    """As `track`, with a motion for each person whom a radar saw. Whoever moved the longest comes first."""
    return _people(inputs, Options(**options))


def _people(inputs: Inputs | ImuRecording | RadarRecording, options: Options) -> list[Motion]:
    if isinstance(inputs, ImuRecording | RadarRecording):
        return track_trial(inputs, options, *calibration_from(options, calibration_files(options, [])))
    found = options.find(inputs)
    if both := halves(found.trials, options):
        return _track_both(*both, found.notes)
    trial = found.only()
    calibrated_by, notes = calibration_from(options, calibration_files(options, found.trials))
    return track_trial(trial, options, calibrated_by, [*found.notes, *notes])


def input_files(found: Found, options: Options) -> list[PathLike]:
    """Everything that tracking reads, which no output may replace."""
    calibration = calibration_files(options, found.trials)
    others = (options.rig, options.model, options.osim, options.calibration_angles)
    return [*found.files, *(calibration.files if calibration else ()), *filter(None, others)]


def _track_both(imus: Half, radar: Half, notes: Sequence[str]) -> list[Motion]:
    calibrated_by, more = calibration_from(imus.options, calibration_files(imus.options, []))
    return track_trial(imus.read(), imus.options, calibrated_by, [*notes, *more], radar)


@one_thread()
def track_trial(
    given: Trial | Recording,
    options: Options,
    calibration: CalibrationTrial | None = None,
    earlier_notes: Sequence[str] = (),
    radar: Half | None = None,
) -> list[Motion]:
    """A motion for each person. `radar` is fused with the IMUs that are `given`."""
    if isinstance(given, Trial) and (both := halves([given], options)):
        return track_trial(both[0].read(), both[0].options, calibration, earlier_notes, both[1])
    skeleton, height, notes = None if options.osim is None else read_osim(options.osim), options.height, []
    if skeleton and height is None:
        height = skeleton.height
        notes.append(f"The height is the one that goes with the legs of {options.osim}.")
    recording = options.read(given)
    if isinstance(recording, ImuRecording):
        mapping, found = options.mapping(recording)
        height, pose = height or recording.height, options.pose_in(recording)

        def tracked(stretch: ImuRecording) -> Motion:
            return track_imu(
                stretch, height, mapping, options.sites, options.calibrated, pose, options.model,
                options.denoising_steps, calibration, options.causal,
            )  # fmt: skip

        motion = track_stretches(recording, tracked)
        people = [motion if radar is None else _fused(motion, radar, height)]
    else:
        from nocam.radar.offline import track_everyone

        found = enforce(check_radar(recording), recording.source)
        placed = mounting(options.radar_height, options.radar_tilt, recording.mounting)
        people = track_everyone(recording, height, placed, options.model)

    def finished(motion: Motion) -> Motion:
        motion = replace(motion, notes=(*earlier_notes, *found, *motion.notes, *notes))
        motion = motion if options.fps is None else editing.resample(motion, options.fps)
        motion = motion if skeleton is None else fit_motion(motion, skeleton)
        return editing.in_place(motion) if options.in_place else motion

    return [finished(motion) for motion in people]


def clock_offset(imus: Half, radar: Half) -> float:
    """Seconds to add to the radar's clock."""
    from nocam.fusion.sync import find_match

    match = find_match(track_trial(imus.read(), imus.options)[0], _people_seen(radar, imus.options.height))
    if match is None:
        raise NocamError(f"Nobody in {radar.trial.files[0]} moves like the IMUs. Give files that belong together.")
    return match.offset


def _people_seen(radar: Half, height: float | None) -> list[Motion]:
    """Everybody in the radar's view."""
    return track_trial(radar.read(), replace(radar.options, height=height))


def _fused(imu: Motion, radar: Half, height: float | None) -> Motion:
    from nocam.fusion.offline import fuse

    people = _people_seen(radar, height)
    notes = (*imu.notes, *(f"Radar: {note}" for note in people[0].notes))
    return fuse(replace(imu, notes=notes), people, radar.fusion_model)
