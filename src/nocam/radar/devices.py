"""The radars that can be simulated."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nocam.errors import unknown

Setting = float | np.ndarray
"""One value, or one for each frame."""


@dataclass(frozen=True)
class Device:
    """A board with its firmware. The defaults are fitted to MARS's IWR1443 by benchmarks/radar_simulator.py."""

    range_step: Setting = 0.0293
    doppler_step: Setting = 0.356
    sine_step: Setting = 1 / 32
    """Of the azimuth."""
    most_points: Setting = 64
    gain: Setting = 95.5
    """The echo of a forearm at 2 m, where 5 is just detected."""
    masking: Setting = 0.809
    """How far echoes of the same speed raise the threshold, as they do under CFAR."""
    range_blur: Setting = 1.5
    """In range steps, read from the width of lone peaks."""
    azimuth_beam: Setting = 1.15
    elevation_beam: Setting = 0.579
    """The sines at which an echo has fallen to 1/e."""
    azimuth_noise: Setting = 0.036
    elevation_noise: Setting = 0.1
    """The median error of a point's sines, for an echo that is just detected."""
    glint: Setting = 0.199
    """The error that all of a scatterer's points have in common, as a share of that."""
    elevation_bias: Setting = 0.11
    range_bias: Setting = 0.019
    flutter: Setting = 0.115
    """The share of a limb's speed by which its skin and clothes differ from it along the beam."""
    multipath: Setting = 0.069
    """The strength of ghosts, which come by way of a wall or the floor."""
    false_alarms: Setting = 0.0
    """Points a frame, anywhere."""


# Nominal values for TI's people-tracking firmware, with no labelled clouds to fit them to. The rest is the IWR1443's.
_IWR6843 = Device(
    range_step=0.07, doppler_step=0.07, sine_step=0.013, most_points=150, gain=250, masking=0.5, range_blur=0.9,
    elevation_bias=0, false_alarms=0.5,
)  # fmt: skip
DEVICES = {
    "iwr1443": Device(),
    "iwr6843isk": _IWR6843,
    "iwr6843aop": replace(_IWR6843, gain=150, elevation_beam=1.15, azimuth_noise=0.06, elevation_noise=0.06),
}


def device_named(name: str) -> Device:
    if name.lower() not in DEVICES:
        raise unknown("device", name, DEVICES)
    return DEVICES[name.lower()]
