"""Reading the recording in a trial's files, whatever their format."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nocam.errors import NocamError
from nocam.formats import journal
from nocam.formats import recognition as kinds
from nocam.formats.archive import zip_around
from nocam.formats.imu import imu_table, matlab, mvnx, opensense
from nocam.formats.imu.rig import Rig
from nocam.formats.imu.sensor_tables import read_sensor_tables
from nocam.formats.imu.vendors import LAYOUTS
from nocam.formats.radar import dca1000, mars_csv, radar_table, ros_text, ti_json, ti_uart
from nocam.formats.radar.ti_config import read_config
from nocam.formats.trials import Trial, find_trials
from nocam.imu.recording import ImuRecording
from nocam.radar.recording import RadarRecording, RawCapture

if TYPE_CHECKING:
    from nocam.files import PathLike

Recording = ImuRecording | RadarRecording | RawCapture
_IMU_READERS: dict[str, Callable[[Path, float | None], ImuRecording]] = {
    kinds.STO: opensense.read_orientations,
    kinds.IMU_TABLE: imu_table.read_imu_table,
    kinds.MVNX: mvnx.read_mvnx,
    kinds.MATLAB: matlab.read_matlab,
}
_RADAR_READERS: dict[str, Callable[[Path, float | None], RadarRecording]] = {
    kinds.JSON: ti_json.read_ti_json,
    kinds.MARS: mars_csv.read_mars_csv,
    kinds.RADAR_TABLE: radar_table.read_radar_table,
    kinds.ROS: ros_text.read_ros_text,
}


def read_recording(
    inputs: PathLike | Iterable[PathLike], rate: float | None = None, rig: Rig | None = None
) -> Recording:
    """The one trial in these files, folders or zips."""
    return read_trial(find_trials(inputs, rig.layout if rig else None).only(), rate, rig)


def read_trial(trial: Trial, rate: float | None = None, rig: Rig | None = None) -> Recording:
    """Of the rig, this uses the columns and the clocks. Its conventions are the caller's to apply."""
    rig, path = rig or Rig(), trial.files[0]
    rate = rig.rate if rate is None else rate
    if trial.format is None:
        raise kinds.unreadable(path)
    for layout in (rig.layout, *LAYOUTS):
        if layout and layout.name == trial.format:
            return read_sensor_tables(layout, trial.files, rate, rig.start_together)
    if trial.format in (kinds.LIVE, journal.CLOUDS):
        return journal.read_journal(path, radar=trial.format == journal.CLOUDS)
    if trial.format in _IMU_READERS:
        return _IMU_READERS[trial.format](path, rate)
    if trial.format in (kinds.UART, kinds.ADC) and zip_around(path):
        raise NocamError(f"{path}: a radar's binary capture is not read from a zip. Unpack it first.")
    config = read_config(trial.config) if trial.config else None
    if trial.format == kinds.UART:
        return ti_uart.read_uart(path, config, rate)
    if trial.format == kinds.ADC and config:
        return dca1000.read_adc(path, config, rate)
    recording = _RADAR_READERS[trial.format](path, rate)
    return replace(recording, mounting=config.mounting) if config and not recording.mounting else recording
