"""Checks on data that are said to be calibrated: segment orientations and gravity-free acceleration, in our world."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nocam.body import rotations as rot
from nocam.checks import Check, not_applicable, passed, stop, warning
from nocam.imu.conventions import Conventions
from nocam.imu.excerpts import excerpts, rms
from nocam.imu.recording import GRAVITY, ImuStream

AS_CALIBRATED = (
    "The quaternion must be w x y z and take the segment's axes to a Y-up world, not the inverse; acceleration must "
    "be in m/s² and that world's axes, without gravity."
)
_UPRIGHT = ("pelvis", "torso", "head", "left_shank", "right_shank", "left_foot", "right_foot")
_ALONG = {"upper_arm": rot.X, "wrist": rot.X, "thigh": -rot.Y, "shank": -rot.Y}
"""A left limb's direction at identity."""
_SPAN = 0.1
_LEAST_SWING, _LEAST_MATCH, _BETTER = 2.0, 0.45, 0.25
_SHORTEST_LEVER = 0.09
"""Metres. In simulation, movements of every kind give 0.17 to 0.66."""
_READINGS = (Conventions(), Conventions(inverse=True), Conventions(acceleration="free-sensor"))


def check_calibrated(streams: Mapping[str, ImuStream]) -> list[Check]:
    """`streams` are by site."""
    with_gravity = next((site for site, stream in streams.items() if _has_gravity(stream)), None)
    if with_gravity:
        evidence = f"The acceleration of {with_gravity} has gravity in it, which calibrated data have not."
        return [stop("acceleration", evidence, "Leave out --calibrated for values as sensors report them.")]
    return [*_upright(streams), *_swings(streams)]


def _has_gravity(stream: ImuStream) -> bool:
    """Nobody keeps accelerating at 1 g."""
    if stream.acceleration is None or stream.wxyz is None:
        return False
    rows = np.flatnonzero(~np.isnan(stream.acceleration[:, 0] + stream.wxyz[:, 0]))
    if len(rows) < 10 or np.ptp(stream.time[rows]) < 1:
        return False
    rows = rows[:: len(rows) // 2000 + 1]
    felt = stream.acceleration[rows]
    if_reported = rot.rotate(stream.wxyz[rows], felt).mean(0)
    return bool(
        max(np.linalg.norm(felt.mean(0)), np.linalg.norm(if_reported)) > 0.8 * GRAVITY
        or (np.linalg.norm(if_reported - rot.Z) < 0.1 and np.ptp(stream.time[rows]) > 5)  # in g
    )


def _upright(streams: Mapping[str, ImuStream]) -> list[Check]:
    turns = [
        one.wxyz[:: len(one.wxyz) // 500 + 1]
        for site, one in streams.items()
        if site in _UPRIGHT and one.wxyz is not None
    ]
    if not turns:
        return []
    up = np.nanmean(rot.rotate(np.concatenate(turns), rot.Y), axis=0)
    if up[1] < -0.5:
        evidence = "The wearer is upside down, as happens when the quaternion is x y z w, not w x y z."
        return [warning("orientation", evidence, 'If so, put quaternion = "xyzw" under [conventions] in a rig file.')]
    if up[2] > 0.85:
        evidence = "The wearer lies along Z throughout, as happens when the world is Z-up."
        return [warning("orientation", evidence, "If the wearer was upright, turn the data into a Y-up world.")]
    return [passed("orientation", "The wearer is not upside down, as with a wrong order of the quaternion.")]


def _swings(streams: Mapping[str, ImuStream]) -> list[Check]:
    """A limb that swings from its upper end accelerates as its direction does, times some tenths of a metre."""
    found = [swing for site, stream in streams.items() if (swing := _swing(site, stream)) is not None]
    if not found:
        return [not_applicable("acceleration", "It has no gravity in it, and no limb swings enough to check more.")]
    match, lever = np.mean(found, axis=0).T
    if match.max() > max(match[0] + _BETTER, _LEAST_MATCH):
        best = _READINGS[match.argmax()]
        evidence = f"The limbs' acceleration follows their swing far better if {best}."
        return [warning("acceleration" if best.acceleration != "sensor" else "orientation", evidence, AS_CALIBRATED)]
    if lever[0] < _SHORTEST_LEVER:
        evidence = "The limbs accelerate far less than their swing implies, as if the acceleration were in g."
        return [
            warning("acceleration", evidence, 'If so, put acceleration_unit = "g" under [conventions] in a rig file.')
        ]
    return [
        passed("acceleration", f"It has no gravity in it, and is as large as the swing of a lever of {lever[0]:.2f} m.")
    ]


def _swing(site: str, stream: ImuStream) -> np.ndarray | None:
    """For each reading: the correlation of the two, and the lever in metres."""
    side, _, limb = site.partition("_")
    if limb not in _ALONG or stream.wxyz is None or stream.acceleration is None:
        return None
    rows = excerpts(stream.time, 4.0, stream.wxyz, stream.acceleration)
    period = float(np.median(np.diff(stream.time[rows]))) if len(rows) else 1.0
    if rows.shape[1] * period < 1 or not len(rows) or rows.shape[1] <= 2 * (step := max(round(_SPAN / period), 1)):
        return None
    along = _ALONG[limb] * np.array([1 if side == "left" else -1, 1, 1], np.float32)
    found: list[np.ndarray] = []
    for reading in _READINGS:
        wxyz, felt = reading.orientation(stream.wxyz[rows]), stream.acceleration[rows].astype(float)
        direction = rot.rotate(wxyz, along)
        swing = (direction[:, 2 * step :] - 2 * direction[:, step:-step] + direction[:, : -2 * step]) / (
            step * period
        ) ** 2
        felt = rot.rotate(wxyz, felt) if reading.acceleration == "free-sensor" else felt
        for _ in range(2):  # the mean that a second difference takes
            felt = np.lib.stride_tricks.sliding_window_view(felt, step + 1, axis=1).mean(-1)
        if not found and rms(swing) * np.sqrt(3) < _LEAST_SWING:
            return None
        found.append(
            np.array([np.mean(swing * felt) / (rms(felt) * rms(swing) + 1e-30), rms(felt) / (rms(swing) + 1e-30)])
        )
    return np.array(found)
