"""What IMUs would measure on a known motion."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.contacts import foot_contacts
from nocam.body.motion import Motion
from nocam.body.skeleton import Skeleton
from nocam.body.timing import bracket, even_times
from nocam.errors import NocamError
from nocam.imu.faults import Faults, disturb, lose, losses
from nocam.imu.recording import GRAVITY, Z_UP_FROM_Y_UP, ImuFrames
from nocam.imu.sites import SITE_ENDS, SITE_JOINTS, SITES, site_names

if TYPE_CHECKING:
    from jaxtyping import Float

# A sensor's usual place: how far along its bone, and from there to the skin in the T-pose, in metres.
_USUAL_PLACES = {
    "pelvis": (0.3, (0, 0, -0.10)),
    "torso": (0.4, (0, 0, 0.10)),
    "head": (0.0, (0, 0.10, 0.02)),
    "upper_arm": (0.6, (0, 0.04, 0)),
    "wrist": (0.9, (0, 0.025, 0)),
    "thigh": (0.55, (0, 0, 0.07)),
    "shank": (0.4, (0, 0, 0.05)),
    "foot": (0.5, (0, 0.03, 0)),
}
_PLACES = [next(place for name, place in _USUAL_PLACES.items() if site.endswith(name)) for site in SITES]
_ALONG = np.array([[along] for along, _ in _PLACES], np.float32)
_SKIN = np.array([skin for _, skin in _PLACES], np.float32)


def places_on_skin(skeleton: Skeleton, skin: Float[np.ndarray, "vertex 3"]) -> Float[np.ndarray, "site 3"]:
    """The vertex nearest each usual place, seen from its segment's joint. `skin` is a T-pose about the pelvis."""
    rest = skeleton.chains @ skeleton.offsets
    origins = rest[SITE_JOINTS]
    usual = origins + _ALONG * (rest[SITE_ENDS] - origins) + _SKIN
    return (skin[np.linalg.norm(skin - usual[:, None], axis=-1).argmin(1)] - origins).astype(np.float32)


def sense(
    time: Float[np.ndarray, " time"],
    segments: Float[np.ndarray, "*batch time site 4"],
    positions: Float[np.ndarray, "*batch time 24 3"],
    faults: Faults,
    rng: np.random.Generator,
    places: Float[np.ndarray, "*batch site 3"] | None = None,
) -> ImuFrames:
    """Calibrated frames from the world rotations of the 13 segments, at even times, with no sample lost.

    `places`, from `places_on_skin`, stand in for the usual ones.
    """
    origins = positions[..., SITE_JOINTS, :]
    bones = rot.rotate(rot.inverse(segments[..., :1, :, :]), positions[..., :1, SITE_ENDS, :] - origins[..., :1, :, :])
    moved = min(faults.placement, 1)
    along = _ALONG + moved * (rng.random((*bones.shape[:-1], 1), np.float32) - _ALONG)
    elsewhere = rot.normalise(rng.standard_normal(bones.shape, np.float32)) * np.linalg.norm(_SKIN, axis=-1)[:, None]
    levers = along * bones + _SKIN + moved * (elsewhere - _SKIN)
    if places is not None:
        levers = levers + (1 - moved) * (places[..., None, :, :] - _ALONG * bones - _SKIN)
    paths = origins + rot.rotate(segments, levers)

    acceleration = np.empty(paths.shape, np.float32)
    acceleration[..., 1:-1, :, :] = np.diff(paths, 2, axis=-3) / float(time[1] - time[0]) ** 2
    acceleration[..., [0, -1], :, :] = acceleration[..., [1, -2], :, :]
    insoles = np.full((*segments.shape[:-2], 4), np.nan, np.float32)
    return disturb(ImuFrames(time, segments.astype(np.float32), acceleration, insoles), faults, rng)


def check_length(motion: Motion) -> None:
    if len(motion) < 3:
        raise NocamError(f"The motion has {len(motion)} frames. Acceleration takes at least 3.")


def simulate_imu(
    motion: Motion,
    sites: str | Iterable[str] = "all",
    faults: Faults | None = None,
    insoles: bool = False,
    seed: int = 0,
    rate: float | None = None,
    places: Float[np.ndarray, "site 3"] | None = None,
) -> ImuFrames:
    """Calibrated frames of sensors worn at `sites`, at the motion's own times or at `rate`."""
    check_length(motion)
    rng, faults = np.random.default_rng(seed), faults or Faults()
    frames = sense(motion.time, motion.world_rotations[:, SITE_JOINTS], motion.positions, faults, rng, places)
    if insoles:
        frames = replace(frames, insoles=foot_contacts(motion.positions, motion.fps).astype(np.float32))
    if rate is not None:  # resampling the motion first would put a spike of acceleration at each of its frames
        time = even_times(motion.time[0], motion.time[-1], rate)
        before, after, weight = bracket(motion.time, time)
        start, end, share = frames.cut(before), frames.cut(after), weight[:, None, None]
        acceleration = start.acceleration + (end.acceleration - start.acceleration) * share
        frames = ImuFrames(time, rot.blend(start.wxyz, end.wxyz, share), acceleration, start.insoles)
    return lose(frames, losses(frames, faults, rng) | ~np.isin(SITES, site_names(sites)))


def as_reported(frames: ImuFrames, seed: int = 0) -> ImuFrames:
    """Calibrated frames as real sensors report them: strapped on at any angle, in a Z-up world at any heading."""
    rng = np.random.default_rng([seed, 1])
    segment_from_sensor = rot.normalise(rng.standard_normal((len(SITES), 4), np.float32))
    theirs_from_ours = rot.multiply(Z_UP_FROM_Y_UP, rot.about(rot.Y, np.float32(rng.uniform(-np.pi, np.pi))))
    world_from_sensor = rot.multiply(frames.wxyz, segment_from_sensor)
    return replace(
        frames,
        wxyz=rot.multiply(theirs_from_ours, world_from_sensor),
        acceleration=rot.rotate(rot.inverse(world_from_sensor), frames.acceleration + GRAVITY * rot.Y),
    )
