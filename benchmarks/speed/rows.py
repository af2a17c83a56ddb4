"""The jobs, the sizes of their inputs, and what each is set against."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from benchmarks.speed import calls, peers
from benchmarks.speed import inputs as made
from benchmarks.speed.measure import NotRunError, Taken, call, command, needs, python

MINUTE, HOUR = 60, 3600
ENDINGS = (".npz", ".bvh", ".glb", ".gltf", ".smpl.npz", ".trc", ".c3d", ".csv")


class Baseline(NamedTuple):
    name: str
    seconds: Callable[[Any], float]
    """For an input of this size."""


def real_time() -> Baseline:
    return Baseline("real time", lambda seconds: seconds)


def period(rate: float) -> Callable[[], Baseline]:
    return lambda: Baseline(f"real time at {rate:g} Hz", lambda _: 1 / rate)


@cache
def _opensense_frame() -> float | None:
    try:
        needs("opensim", "bench")
        return call(peers.opensense_frame, made.opensim_data("opensense/expected")).seconds
    except NotRunError:
        return None


def opensense(rate: float | None = None) -> Baseline:
    """For a frame at this rate, or else for a recording. Without OpenSense, real time."""
    if (frame := _opensense_frame()) is None:
        return period(rate)() if rate else real_time()
    return Baseline(f"OpenSense, {frame * 1e3:.1f} ms a frame", lambda size: frame * (1 if rate else size * made.RATE))


def openradar() -> Baseline:
    needs("mmwave", "bench")
    return Baseline("OpenRadar", lambda loops: call(peers.openradar_detections, loops).seconds)


def plain_read(file: Callable[[float], str]) -> Callable[[], Baseline]:
    return lambda: Baseline("reading the bytes", lambda seconds: call(peers.plain_read, file(seconds)).seconds)


def importing(module: str) -> Callable[[], Baseline]:
    return lambda: Baseline(f"`import {module}`", lambda _: python("-c", f"import {module}").seconds)


@dataclass(frozen=True)
class Row:
    job: str
    sizes: Sequence[Any]
    """Of the small and the large input: its seconds, unless there is a `label`."""
    run: Callable[[Any], Taken]
    baseline: Callable[[], Baseline] = real_time
    label: str | None = None

    @property
    def inputs(self) -> str:
        return "; ".join(map(_length, self.sizes)) if self.label is None else self.label


def _length(seconds: float) -> str:
    return (
        f"{seconds / HOUR:g} h"
        if seconds >= HOUR
        else f"{seconds / MINUTE:g} min"
        if seconds >= MINUTE
        else f"{seconds:g} s"
    )


def cli(line: str, *files: Callable[[float], str], extra: tuple[str, str] | None = None) -> Callable[[Any], Taken]:
    """In the line, `{}` stands for the files, made at the size asked for, and `{size}` and `{osim}` for themselves."""

    def run(size: Any) -> Taken:
        if extra:
            needs(*extra)
        names = [file(size) for file in files]
        named = {"size": size, "osim": made.opensim_data("models/LaiUhlrich2022.osim") if "{osim}" in line else ""}
        return command(*(names.pop(0) if word == "{}" else word.format(**named) for word in line.split()))

    return run


def api(name: str, file: Callable[[float], str], *more: object) -> Callable[[Any], Taken]:
    return lambda size: call(calls.function, name, file(size), *more)


def imu_steps(rate: float, gyroscopes: bool = False) -> Row:
    def run(sensors: int) -> Taken:
        calibrated = sensors == 6 and not gyroscopes
        return call(calls.imu_steps, made.samples(sensors, rate, calibrated, gyroscopes), calibrated)

    label = "6; 13 gyroscopes" if gyroscopes else "6 calibrated; 13 raw"
    return Row(f"`ImuTracker.step`, {rate} Hz", (6, 13), run, lambda: opensense(rate), label)


def fused_steps(sensors: int) -> Taken:
    return call(calls.fused_steps, made.samples(sensors, 60, sensors == 6), made.clouds(1, True), sensors == 6)


def saving(ending: str) -> Row:
    return Row(f"`Motion.save`, {ending}", (10, 10 * MINUTE), lambda size: call(calls.save, made.motion(size), ending))


def training(steps: int) -> Taken:
    shutil.rmtree("run", ignore_errors=True)  # or it would resume
    return cli("train imu --data {} -o run --steps {size}", lambda _: made.motion(MINUTE), extra=_TRAIN)(steps)


def day(size: tuple[int, float]) -> str:
    return made.folder(*size)


def one_job() -> Baseline:
    return Baseline("`--jobs 1`", lambda size: cli("track {} -o out/ --jobs 1", day)(size).seconds)


_TRAIN, _LONG, _SHORT = ("torch", "train"), (10, 10 * MINUTE), (10, MINUTE)
_DAYS = ((8, 10), (4, 5 * MINUTE)), "8 of 10 s; 4 of 5 min"
# fmt: off
ROWS = [
    *map(imu_steps, (100, 60, 20)),
    imu_steps(100, gyroscopes=True),
    Row("The network's part of an `ImuTracker.step` at 20 Hz", (6, 13),
        lambda sensors: call(calls.imu_network, made.samples(sensors, 20, True)), lambda: opensense(20), "6; 13"),
    Row("`RadarTracker.step`", (1, 30), lambda density: call(calls.radar_steps, made.clouds(density)), period(10),
        "one cloud; 30 overlaid"),
    Row("`FusedTracker.step`, 60 Hz, with `see`", (6, 13), fused_steps, period(60), "6 calibrated; 13 raw"),

    Row("`nocam --help`", (None,), cli("--help"), importing("typer"), ""),
    Row("`nocam demo`", (24,), cli("demo --no-viewer")),
    Row("`nocam track`, 6 raw IMUs", (10, HOUR), cli("track {} -o out.npz", made.imu_table), opensense),
    Row("`nocam track`, 13 gyroscopes", _LONG,
        cli("track {} -o out.npz", lambda size: made.imu_table(size, 13, True)), opensense),
    Row("`nocam track --osim`, to .mot", _LONG, cli("track {} --osim {osim} -o out.mot", made.imu_table), opensense),
    Row("`nocam track`, radar", (10, HOUR), cli("track {} -o out.npz", made.capture)),
    Row("`nocam track`, IMUs and radar", (25, 5 * MINUTE),
        cli("track {} {} -o out.npz", made.imu_table, lambda size: made.capture(size, True))),
    Row("`nocam track`, a folder", _DAYS[0], cli("track {} -o out/", day), one_job, _DAYS[1]),
    Row("`nocam check`, IMUs", _LONG, cli("check {}", made.imu_table)),
    Row("`nocam check`, radar", (10, HOUR), cli("check {}", made.capture)),
    Row("`nocam live`, a replay", _SHORT, cli("live {} --speed inf --send poses-{size}.jsonl", made.imu_table)),
    Row("`nocam convert`, .bvh to .glb", _LONG, cli("convert {} out.glb", lambda size: made.motion(size, ".bvh"))),
    Row("`nocam convert`, AMASS to .bvh", _LONG,
        cli("convert {} out.bvh", lambda size: made.motion(size, ".smpl.npz"))),
    Row("`nocam view`, a frame sent", (10, HOUR), lambda size: call(calls.viewer_frames, made.motion(size)),
        period(30)),
    Row("`nocam view`, to .html", (10, HOUR), cli("view {} -o out.html", made.motion)),
    Row("`nocam view`, to .gif", (2, 20), cli("view {} -o out.gif", made.motion)),
    Row("`nocam view`, to .mp4", (1, 5), cli("view {} -o out.mp4", made.motion, extra=("imageio_ffmpeg", "video"))),
    Row("`nocam gait`", (10, HOUR), cli("gait {}", made.motion)),
    Row("`nocam muscles`", _SHORT,
        cli("muscles {} --osim {osim} -o out.csv", made.motion, extra=("opensim", "opensim"))),
    Row("`nocam simulate imu`", _LONG, cli("simulate imu {} --faults typical -o out.csv", made.motion)),
    Row("`nocam simulate radar`", _LONG, cli("simulate radar {} --distance 3.5 -o out.bin", made.motion)),
    Row("`nocam advise`", (3, 6), cli("advise --sensors {size}"), importing("numpy"), "3; 6 sensors"),
    Row("`nocam eval imu`", _LONG, cli("eval imu {}", made.motion)),
    Row("`nocam eval sweep`", (3, 10), cli("eval sweep {}", made.motion)),
    Row("`nocam eval radar`", _LONG, cli("eval radar {}", made.labelled_radar)),
    Row("`nocam train imu`", (1, 20), training, importing("torch"), "1; 20 steps"),
    Row("`nocam sample`", (3, 30),
        cli("sample --model {} --seconds {size} -o out.npz", lambda _: made.prior(), extra=_TRAIN)),

    Row("`nocam.track`, 6 raw IMUs", _LONG, api("track", made.imu_table), opensense),
    Row("`nocam.track_people`, radar", _LONG, api("track_people", made.capture)),
    Row("`nocam.track_trials`", _DAYS[0], api("track_trials", day, "out"),
        lambda: Baseline("real time", lambda size: size[0] * size[1]), _DAYS[1]),
    Row("`nocam.check`, IMUs", _LONG, api("check", made.imu_table)),
    Row("`nocam.Live`, a replay", (3, MINUTE), lambda size: call(calls.replay, made.imu_table(size))),
    Row("`nocam.advise`", (3, 6), api("advise", int), importing("numpy"), "3; 6 sensors"),
    Row("`nocam.load_motion`", (10, HOUR), api("load_motion", made.motion), plain_read(made.motion)),
    *map(saving, ENDINGS),
    Row("Reading an IMU table", (10, HOUR), api("nocam.formats.recordings.read_recording", made.imu_table),
        plain_read(made.imu_table)),
    Row("Reading a UART capture", (10, HOUR), api("nocam.formats.recordings.read_recording", made.capture),
        plain_read(made.capture)),
    Row("Detections in a radar's ADC frame", (64, 256), lambda loops: call(calls.adc_detections, loops), openradar,
        "64; 256 chirps"),
]
# fmt: on
