"""Generated inputs. Each is written once, to the current folder, and known by its file's name."""

import os
import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.speed.measure import NotRunError, command
from nocam.body import rotations as rot
from nocam.body.contacts import foot_contacts
from nocam.body.editing import chain
from nocam.body.keypoints import keypoints
from nocam.body.motion import Motion
from nocam.body.synthetic import exercise, stroll
from nocam.formats.imu.imu_table import write_imu_table
from nocam.formats.radar.ti_uart import write_uart
from nocam.imu.faults import TYPICAL
from nocam.imu.recording import ImuFrames, ImuSample
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.imu.sites import SITES, SIX_SITES
from nocam.radar.axes import LEVEL
from nocam.radar.recording import RadarRecording
from nocam.radar.simulate import facing_radar, simulate_radar

RATE, RADAR_RATE = 100, 10
_SITES = {6: SIX_SITES, 13: SITES}


@cache
def _loop() -> Motion:
    """25 s of walking, squatting and raising the arms, which longer inputs repeat."""
    return facing_radar(chain([stroll(fps=RATE), exercise(fps=RATE, lively=True)]).cut(slice(25 * RATE)), 3.5)


def _repeated(length: int, seconds: float, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the row of the loop at each."""
    rows = np.arange(round(seconds * rate))
    return rows / rate, rows % length


@cache
def motion(seconds: float, ending: str = ".npz") -> str:
    """As tracked from six sensors that each lose 1% of their samples."""
    loop = replace(_loop(), contacts=foot_contacts(_loop().positions, RATE))
    time, rows = _repeated(len(loop), seconds, RATE)
    arrays = (array.astype(np.float32)[rows] for array in (loop.rotations, loop.positions, loop.contacts))
    sensors = np.isin(SITES, SIX_SITES) & (np.random.default_rng(0).random((len(rows), len(SITES))) > 0.01)
    made = Motion(loop.skeleton, time, *arrays, np.full((len(rows), 24), 0.05, np.float32), sensors=sensors)
    made.save(name := f"motion-{seconds}{ending}")
    return name


def _frames(sensors: int, rate: float, calibrated: bool = False) -> ImuFrames:
    frames = simulate_imu(_loop(), _SITES[sensors], TYPICAL, rate=rate)
    return frames if calibrated else as_reported(frames)


def _spins(time: np.ndarray, wxyz: np.ndarray) -> np.ndarray:
    turns = rot.to_rotvec(rot.between(np.r_[wxyz[:1], wxyz[:-1]], wxyz))
    return turns / np.diff(time, prepend=-np.inf)[:, None]


@cache
def imu_table(seconds: float, sensors: int = 6, gyroscopes: bool = False) -> str:
    recording = _frames(sensors, RATE).recording("")
    if gyroscopes:
        streams = (replace(one, wxyz=None, gyroscope=_spins(one.time, one.wxyz)) for one in recording.streams)
        recording = replace(recording, streams=tuple(streams))
    write_imu_table(recording, path := Path(f"imus-{seconds}-{sensors}-{gyroscopes}.csv"))
    header, *lines = path.read_text().splitlines(keepends=True)
    cells = [line.partition(",")[2] for line in lines]
    with path.open("w") as file:
        file.write(header)
        file.writelines(f"{t:.2f},{cells[row]}" for t, row in zip(*_repeated(len(cells), seconds, RATE), strict=True))
    return path.name


@cache
def folder(trials: int, seconds: float) -> str:
    (path := Path(f"day-{trials}-{seconds}")).mkdir()
    for trial in range(trials):
        (path / f"trial{trial}.csv").hardlink_to(imu_table(seconds))
    return path.name


def _radar(seconds: float, density: int = 1, pauses: bool = False) -> RadarRecording:
    """Without the pauses, the network runs in every frame."""
    made = [simulate_radar(_loop(), RADAR_RATE, distance=None, seed=seed) for seed in range(density)]
    kept = np.flatnonzero(pauses | (np.diff(made[0].starts) > 10))
    clouds = [np.concatenate([one.frame(frame) for one in made]) for frame in kept]
    time, rows = _repeated(len(clouds), seconds, RADAR_RATE)
    clouds = [clouds[row] for row in rows]
    return RadarRecording("", time, np.concatenate(clouds), np.cumsum([0, *map(len, clouds)]), made[0].mounting)


@cache
def capture(seconds: float, pauses: bool = False) -> str:
    write_uart(_radar(seconds, pauses=pauses), name := f"radar-{seconds}-{pauses}.bin")
    return name


@cache
def labelled_radar(seconds: float) -> str:
    recording = _radar(seconds, pauses=True)
    joints = (keypoints(_loop().positions[:: RATE // RADAR_RATE]) - rot.Y) @ LEVEL
    frames = np.arange(len(recording))
    np.savez(
        name := f"labelled-{seconds}.npz", points=recording.points, offsets=recording.starts,
        point_columns=["x", "y", "z", "doppler", "intensity"], joints=joints[frames % len(joints)],
        h36m17_index=np.arange(17), subject=0 * frames, sequence=0 * frames, frame=frames, frame_rate=RADAR_RATE,
    )  # fmt: skip
    return name


def _pickled(name: str, steps: list) -> str:
    Path(name).write_bytes(pickle.dumps(steps))
    return name


@cache
def samples(sensors: int, rate: float, calibrated: bool, gyroscopes: bool = False) -> str:
    """The arguments of each `ImuTracker.step` of the loop."""
    frames = _frames(sensors, rate, calibrated)
    steps = {time: {} for time in frames.time.tolist()}
    for one in frames.recording("").streams:
        for time, wxyz, felt, spin in zip(
            one.time.tolist(), one.wxyz, one.acceleration, _spins(one.time, one.wxyz), strict=True
        ):
            steps[time][one.name] = ImuSample(time, None, felt, spin) if gyroscopes else (wxyz, felt)
    return _pickled(f"samples-{sensors}-{rate}-{calibrated}-{gyroscopes}", list(steps.items()))


@cache
def clouds(density: int, pauses: bool = False) -> str:
    """The arguments of each `RadarTracker.step` of the loop."""
    made = _radar(25, density, pauses)
    return _pickled(
        f"clouds-{density}-{pauses}", [(time, made.frame(row)) for row, time in enumerate(made.time.tolist())]
    )


@cache
def prior() -> str:
    """An all but untrained `diffusionposer`, scaled down as in its docs."""
    settings = (word for one in ("layers=3", "width=192", "batch_size=2") for word in ("--set", one))
    command("train", "diffusionposer", "--data", motion(60), "-o", "prior", "--steps", 1, *settings)
    return "prior"


_DATA = Path(os.environ.get("NOCAM_DATA", "")).resolve()


def opensim_data(name: str) -> str:
    if not (path := _DATA / "opensim" / name).exists():
        raise NotRunError(f"not run: needs `$NOCAM_DATA/opensim/{name}`")
    return str(path)
