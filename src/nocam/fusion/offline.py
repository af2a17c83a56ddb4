"""Fusing two whole recordings, each on its own clock."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nocam.body.motion import Motion
from nocam.body.presence import presence
from nocam.body.timing import even_times
from nocam.fusion.echoes import moving
from nocam.fusion.fuser import Fuser
from nocam.fusion.history import of_keypoints
from nocam.fusion.link import Sighting
from nocam.fusion.sync import Match, find_match

_DOUBTFUL = 0.35
_NO_IDEA = 1.0
_OUTLASTS = 1.0


def fuse(imu: Motion, people: Sequence[Motion]) -> Motion:
    """From what each tracker made of one recording: the wearer, on the IMUs' clock and in the radar's world.

    If nobody in the radar's view moves like the IMUs, it is their motion as it was, with a warning.
    """
    match = find_match(imu, people)
    if match is None:
        warning = (
            "Warning: the radar is not used, as nobody in its view moves like the IMUs at any clock offset. "
            "Check that the files belong together, and walk about in view for ten seconds."
        )
        return replace(imu, notes=(*imu.notes, warning))
    fuser, radar = Fuser(match.start), people[0]
    seen = [(one, presence(one)) for one in people]
    sightings: list[list[Sighting]] = [[] for _ in radar.time]
    for one, present in seen:
        assert one.keypoints is not None and one.uncertainty is not None
        uncertainty = of_keypoints(one.uncertainty)
        for frame in np.flatnonzero(present):
            sightings[frame].append(Sighting(one.person, one.keypoints[frame], uncertainty[frame]))
    time = radar.time + match.offset
    for now, everyone, echoes in zip(time.tolist(), sightings, _echoes(radar), strict=True):
        fuser.see(now, everyone, echoes)
    last = max(time[present].max(initial=-math.inf) for _, present in seen)
    fused = fuser.fuse(imu)
    notes = _notes(match, fuser.frames_used / max(np.ptp(imu.time) * radar.fps, 1))
    if last > imu.time[-1] + _OUTLASTS:
        rest = fuser.fuse(_silence(imu, last))
        if fuser.last_seen > imu.time[-1] + _OUTLASTS:
            fused = Motion.join([fused, rest.cut(slice(rest.time.searchsorted(fuser.last_seen)))])
            notes.append(f"The IMUs end at {imu.time[-1]:.1f} s. From there on, the radar alone follows the wearer.")
    return _with_points(replace(fused, notes=(*imu.notes, *notes)), radar, time)


def _echoes(radar: Motion) -> list[np.ndarray]:
    if radar.points is None or radar.point_frames is None:
        return [np.zeros(0, complex)] * len(radar)
    places, rows = moving(radar.points)
    return np.split(places, radar.point_frames[rows].searchsorted(np.arange(1, len(radar))))


def _silence(imu: Motion, end: float) -> Motion:
    """The last pose until `end`, with no sensor heard."""
    time = even_times(imu.time[-1], end, imu.fps)[1:]
    arrays = {
        name: np.broadcast_to(array[-1], (len(time), *array.shape[1:])) for name, array in imu.per_frame().items()
    }
    unknown = {"sensors": False, "contacts": 0, "uncertainty": _NO_IDEA}
    arrays |= {name: np.full_like(arrays[name], value) for name, value in unknown.items() if name in arrays}
    return replace(imu, **arrays | {"time": time})  # type: ignore[arg-type]


def _with_points(fused: Motion, radar: Motion, time: np.ndarray) -> Motion:
    if radar.points is None or radar.point_frames is None:
        return fused
    frames = np.rint((time - fused.time[0]) * fused.fps).astype(int)[radar.point_frames]
    within = (frames >= 0) & (frames < len(fused))
    return replace(fused, points=radar.points[within], point_frames=frames[within])


def _notes(match: Match, share: float) -> list[str]:
    x, z = match.start.shift
    notes = [
        f"Fused with {match.offset:+.2f} s added to the radar's clock. In the radar's world, the IMUs' begins at "
        f"X {x:.2f} m, Z {z:.2f} m, turned by {math.degrees(match.start.heading):.0f}°. "
        f"The movements agree by {match.agreement:.2f}, and the radar has the wearer {min(share, 1):.0%} of the time."
    ]
    if match.agreement < _DOUBTFUL:
        notes.append("Warning: that agreement is low, so the offset may be wrong. Do the files belong together?")
    return notes
