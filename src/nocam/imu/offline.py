"""Tracking a whole IMU recording: sites, checks, one clock, calibration, poses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nocam.body.motion import Motion
from nocam.body.skeleton import DEFAULT_HEIGHT, Skeleton
from nocam.checks import Check, enforce, passed, warning
from nocam.imu.align import align
from nocam.imu.calibrated_checks import AS_CALIBRATED
from nocam.imu.file_calibration import CalibrationTrial, calibrate
from nocam.imu.fused_checks import listed
from nocam.imu.look_ahead import file_estimator
from nocam.imu.models import DenoisingSteps, load_imu_model
from nocam.imu.poses import pose_name
from nocam.imu.quality import POOR, Quality
from nocam.imu.recording import ImuFrames, ImuRecording
from nocam.imu.sensor_sites import assign_sites
from nocam.imu.stream_checks import check_streams

if TYPE_CHECKING:
    from nocam.files import PathLike


@dataclass(frozen=True)
class Prepared:
    """A recording on one clock and in our conventions, not yet calibrated."""

    frames: ImuFrames
    source: str
    sensors: dict[str, str]
    """The name of the sensor on each site."""
    notes: list[str]


def prepare(
    recording: ImuRecording,
    mapping: Mapping[str, str] | None = None,
    sites: str | Iterable[str] | None = None,
    calibrated: bool = False,
) -> Prepared:
    """Raises if a check that stops tracking fails. The other failures are among the notes."""
    source = recording.source
    streams, unmapped = assign_sites(recording, mapping, sites, source)
    sensors = {site: stream.name for site, stream in streams.items()}
    streams, checks = check_streams(streams, calibrated)
    notes = [*recording.notes, f"Sensors: {worn(sensors)}."]
    if unmapped:
        notes.append(f"Not used, as they have no site: {', '.join(unmapped)}.")
    notes += enforce(checks, source)
    if calibrated and not recording.calibrated:
        notes.append(f"Taken as calibrated. {AS_CALIBRATED}")
    elif not calibrated and (alone := [site for site, stream in streams.items() if stream.acceleration is None]):
        notes.append(
            f"No acceleration from {listed(alone, streams)}, so the quaternion is taken on trust: w x y z, not "
            "inverted, from sensor axes to a Z-up world."
        )
    return Prepared(align(recording, streams, source), source, sensors, notes)


def worn(sensors: Mapping[str, str]) -> str:
    return ", ".join(site if name == site else f"{site} ({name})" for site, name in sensors.items())


def quality_checks(quality: Quality, sensors: Mapping[str, str]) -> list[Check]:
    """What calibration found of where the sensors are worn, and of how well it knows how they sit."""
    placement = passed("placement", "No sensor moves as if it were worn elsewhere.")
    if moved := quality.suggested:
        sides = all(given.split("_")[1:] == site.split("_")[1:] != [] for given, site in moved.items())
        found = "; ".join(f"the sensor on {given} moves like one on {site}" for given, site in moved.items())
        pairs = ",".join(f"{sensors.get(given, given)}={site}" for given, site in moved.items())
        cause = "Left and right seem swapped" if sides else "A site seems wrong"
        placement = warning("placement", f"{cause}: {found}.", f'If so, give --map "{pairs}".')
    scores = {site: score for site, score in quality.scores.items() if site in sensors}
    each = ", ".join(f"{site} {score:.2f} (±{quality.degrees[site]:.0f}°)" for site, score in scores.items())
    evidence = f"Calibration quality, from 0 to 1: {each}."
    if poor := [site for site, score in scores.items() if score < POOR]:
        fix = (
            f"It is poor for {', '.join(poor)}. Check the sites, the straps and --pose, "
            "and walk for ten seconds after standing."
        )
        return [placement, warning("calibration", evidence, fix)]
    return [placement, passed("calibration", evidence)]


def track_imu(
    recording: ImuRecording,
    height: float | None = None,
    mapping: Mapping[str, str] | None = None,
    sites: str | Iterable[str] | None = None,
    calibrated: bool = False,
    pose: str = "arms-down",
    model: PathLike | None = None,
    denoising_steps: DenoisingSteps = None,
    trial: CalibrationTrial | None = None,
    causal: bool = False,
) -> Motion:
    skeleton, pose = Skeleton.from_height(DEFAULT_HEIGHT if height is None else height), pose_name(pose)
    calibrated = calibrated or recording.calibrated
    prepared = prepare(recording, mapping, sites, calibrated)
    assumed = ", assumed. Give yours with --height." if height is None else "."
    notes = [*prepared.notes, f"Height: {skeleton.height:.2f} m{assumed}"]
    estimator = file_estimator(skeleton, load_imu_model(model, denoising_steps), causal)
    if not calibrated:
        done = calibrate(prepared.frames, prepared.source, pose, trial)
        placement, quality = quality_checks(done.quality, prepared.sensors)
        notes += [*enforce([placement], prepared.source), *(enforce([quality], "") or [str(quality)]), *done.notes]
        estimator.bend = done.bend
    return replace(estimator.track(prepared.frames), notes=tuple(notes))
