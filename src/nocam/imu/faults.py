"""How real sensors differ from the bones that they are strapped to."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from math import radians

import numpy as np

from nocam.body import rotations as rot
from nocam.errors import unknown
from nocam.imu.recording import GRAVITY, ImuFrames

_MEAN_OF_NORMAL_3D = 1.5958  # the mean length of a vector of three standard normal numbers
_WOBBLE_ACCELERATION = 8.0  # m/s² at which soft tissue has moved about as far as it can


@dataclass(frozen=True)
class Faults:
    """The default is a perfect sensor."""

    mounting: float = 0.0
    """The mean angle, in radians, of a fixed rotation between sensor and bone."""
    placement: float = 0.0
    """0 puts each sensor at its usual place, 1 anywhere along and around its segment."""
    heading: float = 0.0
    """The standard deviation of each sensor's heading at the start, in radians."""
    drift: float = 0.0
    """The standard deviation of each sensor's heading drift, in rad/s."""
    noise: float = 0.0
    """White noise on acceleration, in m/s²; orientation gets a hundredth of it, in radians."""
    bias: float = 0.0
    """The standard deviation of the accelerometer's offset, in m/s²; a tilt error lets as much gravity in."""
    wobble: float = 0.0
    """How far, in radians, soft tissue turns a sensor under strong acceleration."""
    skew: float = 0.0
    """The standard deviation, in seconds, of the time between a sensor's orientation and its acceleration."""
    lost_samples: float = 0.0
    """The share of samples that never arrive."""
    outages: float = 0.0
    """How many times a second each sensor falls silent, for 0.2 to 3 s."""

    def scaled(self, factor: float) -> Faults:
        return Faults(**{field.name: getattr(self, field.name) * factor for field in fields(self)})


TYPICAL = Faults(
    mounting=radians(6), placement=1, heading=radians(3), drift=radians(1 / 60), noise=0.15, bias=0.08,
    wobble=radians(3), lost_samples=0.01, outages=0.002,
)  # fmt: skip
FAULTS = {"clean": Faults(), "off-bone": Faults(mounting=radians(9)), "typical": TYPICAL}


def faults_named(name: str) -> Faults:
    if name not in FAULTS:
        raise unknown("fault", name, FAULTS)
    return FAULTS[name]


def disturb(frames: ImuFrames, faults: Faults, rng: np.random.Generator) -> ImuFrames:
    """Calibrated frames with the errors of real sensors added."""
    wxyz, acceleration = frames.wxyz, frames.acceleration
    each = (*wxyz.shape[:-3], 1, wxyz.shape[-2])

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    if faults.skew:  # acceleration is brought into the world by an orientation that is a little old
        turns = rot.to_rotvec(rot.multiply(wxyz[..., 1:, :, :], rot.inverse(wxyz[..., :-1, :, :])))
        spin = np.concatenate([turns[..., :1, :, :], turns], -3) / float(frames.time[1] - frames.time[0])
        acceleration = acceleration + np.cross(spin * normal(*each, 1) * faults.skew, acceleration + GRAVITY * rot.Y)
    slip = normal(*each, 3) * (faults.mounting / _MEAN_OF_NORMAL_3D)
    if faults.wobble:
        load = np.tanh(rot.rotate(rot.inverse(wxyz), acceleration) / _WOBBLE_ACCELERATION)
        slip = slip + faults.wobble * (load * normal(*each, 3)) @ np.roll(np.eye(3, dtype=np.float32), 1, 0)
        acceleration = acceleration * (1 + 2 * faults.wobble * normal(*each, 3))
    if faults.noise:
        slip = slip + normal(*acceleration.shape) * (faults.noise / 100)
        acceleration = acceleration + normal(*acceleration.shape) * faults.noise
    wxyz = rot.multiply(wxyz, rot.from_rotvec(slip))
    if faults.bias:
        tilt = normal(*each, 3) * (faults.bias / GRAVITY)
        wxyz = rot.multiply(rot.from_rotvec(tilt), wxyz)
        acceleration = acceleration + rot.rotate(wxyz, normal(*each, 3) * faults.bias) + np.cross(tilt, GRAVITY * rot.Y)
    if faults.heading or faults.drift:
        elapsed = (frames.time - frames.time[0]).astype(np.float32)[:, None]
        turn = rot.about(rot.Y, normal(*each) * faults.heading + normal(*each) * faults.drift * elapsed)
        wxyz, acceleration = rot.multiply(turn, wxyz), rot.rotate(turn, acceleration)
    return replace(frames, wxyz=wxyz, acceleration=acceleration)


def losses(frames: ImuFrames, faults: Faults, rng: np.random.Generator) -> np.ndarray:
    """Which samples the faults lose: True or False for each frame and site."""
    lost = rng.random(frames.wxyz.shape[:-1]) < faults.lost_samples
    for _ in range(rng.poisson(faults.outages * np.ptp(frames.time) * lost.size / len(frames.time))):
        *batch, start, site = rng.integers(lost.shape)
        lost[(*batch, slice(start, np.searchsorted(frames.time, frames.time[start] + rng.uniform(0.2, 3))), site)] = (
            True
        )
    return lost


def lose(frames: ImuFrames, lost: np.ndarray) -> ImuFrames:
    """The frames without the samples where `lost` is true."""
    gap = np.where(lost, np.float32(np.nan), np.float32(0))[..., None]
    return replace(frames, wxyz=frames.wxyz + gap, acceleration=frames.acceleration + gap)
