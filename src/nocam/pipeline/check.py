"""What is in these files, and what is wrong with them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nocam.body.presence import presence
from nocam.body.timing import period_of
from nocam.checks import Check, not_applicable, passed, stop, warning
from nocam.errors import NocamError
from nocam.formats.clock import NoClockError
from nocam.formats.imu.rig import draft_rig
from nocam.formats.trials import Trial
from nocam.imu.align import align
from nocam.imu.file_calibration import CalibrationTrial, calibrate
from nocam.imu.offline import quality_checks, worn
from nocam.imu.recording import ImuRecording, ImuStream
from nocam.imu.sensor_sites import assign_sites, sensor_sites
from nocam.imu.stream_checks import check_streams, losses, span
from nocam.pipeline.both import halves
from nocam.pipeline.calibration import calibration_files, calibration_from
from nocam.pipeline.options import Options, mounting
from nocam.pipeline.report import Report, Sensor
from nocam.radar.checks import check_radar, radar_losses
from nocam.radar.recording import RadarRecording

if TYPE_CHECKING:
    from nocam.pipeline.options import Inputs

_STAND_IN_HZ = 50.0
"""Only to count the frames of a file that has no clock."""
_RADAR_FRAMES = 3000
_UNITS = {"wxyz": "", "acceleration": "m/s^2", "gyroscope": "rad/s", "magnetometer": ""}
_QUANTITIES = {
    "wxyz": "orientation", "euler": "Euler angles", "free": "free acceleration", "linear": "linear acceleration",
}  # fmt: skip


def check(inputs: Inputs, **options: Any) -> Report:
    """The format, sensors, rates, gaps and units of a recording, and the checks that `track` runs on it.

    `options` are those of `track`. Raises only if the files cannot be read.
    """
    chosen = Options(**options)
    found = chosen.find(inputs)
    both = halves(found.trials, chosen)
    each = [(half.trial, half.options) for half in both] if both else [(trial, chosen) for trial in found.trials]
    calibration, notes = calibration_from(each[0][1], calibration_files(chosen, found.trials))
    notes = [*found.notes, *notes, *["These are IMUs and a radar, which `nocam track -o FILE` fuses."] * bool(both)]
    if len(each) == 1:
        report = _check_trial(found.trials[0], chosen, calibration)
        return replace(report, notes=notes + report.notes)
    reports = []
    for trial, own in each:
        try:
            reports.append(_check_trial(trial, own, calibration))
        except NocamError as error:
            reports.append(
                Report(trial.name, None, trial.format, 0, None, _files(trial), [], [stop("files", str(error))])
            )
    longest = max(reports, key=lambda report: report.frames)
    if longest.kind is None:
        raise NocamError(longest.checks[0].evidence)
    sites = {one.name: one.site for report in reports if report.kind == "imu" for one in report.sensors}
    files = list(map(str, found.files))
    rig = draft_rig(sites, chosen.height, chosen.standing) if sites else None
    return Report("trials", longest.kind, longest.format, longest.frames, None, files, [], [], notes, rig, reports)


def _files(trial: Trial) -> list[str]:
    return [str(path) for path in (*trial.files, trial.config) if path]


def _check_trial(trial: Trial, options: Options, calibration: CalibrationTrial | None) -> Report:
    try:
        recording, clock = options.read(trial), None
    except NoClockError as error:
        recording, clock = options.read(trial, _STAND_IN_HZ), stop("rate", str(error))
    base = Report(trial.name, None, trial.format, 0, None, _files(trial), notes=list(recording.notes))
    if isinstance(recording, RadarRecording):
        report = _radar_report(base, recording, options, clock is None)
    else:
        report = _imu_report(base, recording, options, calibration, clock is None)
    if clock is None:
        return report
    untimed = [replace(one, rate=None, lost=None, longest_gap=None) for one in report.sensors]
    checks = [clock, *(one for one in report.checks if one.name in ("sites", "points", "units", "axes"))]
    return replace(report, seconds=None, sensors=untimed, checks=checks, notes=[])


@contextmanager
def _failing(name: str, checks: list[Check]) -> Iterator[None]:
    """What would stop tracking becomes a finding."""
    try:
        yield
    except NocamError as error:
        evidence, _, fix = str(error).partition(". ")
        checks.append(stop(name, f"{evidence}." if fix else evidence, fix))


def _imu_report(
    base: Report, recording: ImuRecording, options: Options, trial: CalibrationTrial | None, timed: bool
) -> Report:
    checks: list[Check] = []
    streams = {stream.name: stream for stream in recording.streams}
    sites: dict[str, str | None] = dict.fromkeys(streams)
    sensors, source = {}, recording.source
    notes: list[str] = []
    with _failing("sites", checks):
        mapping, notes = options.mapping(recording)
        sites = sensor_sites(list(streams), mapping, source)
        streams, unmapped = assign_sites(recording, mapping, options.sites, source)
        sensors = {site: stream.name for site, stream in streams.items()}
        checks.append(passed("sites", f"{worn(sensors)}." + f" Not used: {', '.join(unmapped)}." * bool(unmapped)))
    calibrated = options.calibrated or recording.calibrated
    streams, found = check_streams(streams, calibrated)
    checks += found
    if calibrated or not timed or any(one.effect == "stops" for one in checks):
        reason = "The data are calibrated already." if calibrated else "It needs the failures above put right."
        checks += [not_applicable(name, reason) for name in ("placement", "calibration")]
    else:
        with _failing("calibration", checks):
            done = calibrate(align(recording, streams, source), source, options.pose_in(recording), trial)
            checks += quality_checks(done.quality, sensors)
            notes += done.notes
    start, end = span(recording.streams)
    return replace(
        base,
        kind="imu",
        frames=max(len(stream.time) for stream in recording.streams),
        seconds=end - start,
        sensors=[_sensor(stream, sites[stream.name], start, end) for stream in recording.streams],
        checks=checks,
        notes=base.notes + notes,
        rig=draft_rig(sites, options.height, options.pose_in(recording)),
    )


def _sensor(stream: ImuStream, site: str | None, start: float, end: float) -> Sensor:
    measures = {part: unit for part, unit in _UNITS.items() if getattr(stream, part) is not None}
    if "euler" in stream.units:
        measures.pop("wxyz", None)
    if "acceleration" not in stream.units and stream.units.keys() & {"free", "linear"}:
        measures.pop("acceleration", None)
    named = {_QUANTITIES.get(part, part): unit for part, unit in {**measures, **stream.units}.items()}
    return Sensor(
        stream.name, site, len(stream.time), 1 / period_of(stream.time) or None, *losses(stream, start, end), named
    )


def _radar_report(base: Report, recording: RadarRecording, options: Options, timed: bool) -> Report:
    from nocam.radar.offline import track_radar

    checks, notes = check_radar(recording), base.notes
    if timed and all(one.effect != "stops" for one in checks):
        first = replace(recording, time=recording.time[:_RADAR_FRAMES], starts=recording.starts[: _RADAR_FRAMES + 1])
        first = replace(first, points=first.points[: first.starts[-1]])
        with _failing("person", checks):
            placed = mounting(options.radar_height, options.radar_tilt, recording.mounting)
            motion = track_radar(first, options.height, placed, options.model)
            notes, share = list(motion.notes), presence(motion).mean()
            evidence = f"Somebody is there in {share:.0%} of the first {len(motion)} frames."
            fix = "Stand 1.5 to 3 m in front of the radar, and move."
            checks.append(passed("person", evidence) if share else warning("person", evidence, fix))
    known = ~np.isnan(recording.points[:, 3:]).all(0)
    measures = {"points": "m"} | ({"Doppler": "m/s"} if known[0] else {}) | ({"intensity": ""} if known[1] else {})
    rate, lost, longest = radar_losses(recording.time) if len(recording) > 1 else (None, None, None)
    return replace(
        base,
        kind="radar",
        frames=len(recording),
        seconds=float(np.ptp(recording.time)) if len(recording) else 0.0,
        sensors=[Sensor("radar", None, len(recording), rate, lost, longest, measures)],
        checks=checks,
        notes=notes,
    )
