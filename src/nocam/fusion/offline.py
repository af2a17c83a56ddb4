"""Fusing two whole recordings, each on its own clock. Each frame draws on those before and after it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter1d

from nocam.body import rotations as rot
from nocam.body.contacts import LOWEST_STEP
from nocam.body.motion import Motion
from nocam.body.presence import presence
from nocam.body.timing import blocks, bracket, even_times
from nocam.fusion.clock import MEMORY
from nocam.fusion.combiner import Combiner, Corrections
from nocam.fusion.history import History
from nocam.fusion.link import Sighting
from nocam.fusion.movement import on_floor
from nocam.fusion.posing import blended, faded, posed
from nocam.fusion.sync import Match, find_match
from nocam.fusion.wearer import Fix, Wearer
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from nocam.files import PathLike

# Chosen on the validation subjects.
_PATH_SECONDS, _BEND_SECONDS = 0.2, 0.06
"""The standard deviations of the smoothing of the corrections."""
_DOUBTFUL = 0.35
_NO_IDEA = 1.0
_OUTLASTS = 1.0
_HISTORY_FPS, _BLOCK = 30, 2048


def fuse(imu: Motion, people: Sequence[Motion], model: Model | PathLike | None = None) -> Motion:
    """From what each tracker made of one recording: the wearer, on the IMUs' clock and in the radar's world.

    If nobody in the radar's view moves like the IMUs, it is their motion as it was, with a warning.
    """
    radar, match, fixes = people[0], find_match(imu, people), []
    if match:
        time = radar.time + match.offset
        whole = _with_silence(imu, max(time[presence(one)].max(initial=-math.inf) for one in people))
        history = _history(whole)
        fixes = _fixes(Wearer(history, match.start), people, time, whole)
    if not match or not fixes:
        warning = (
            "Warning: the radar is not used, as nobody in its view moves like the IMUs at any clock offset. "
            "Check that the files belong together, and walk about in view for ten seconds."
        )
        return replace(imu, notes=(*imu.notes, warning))
    delay, outlasts = fixes[len(fixes) // 2].delay, fixes[-1].time > imu.time[-1] + _OUTLASTS
    whole = whole.cut(slice(whole.time.searchsorted(fixes[-1].time))) if outlasts else imu
    notes = _notes(match, match.offset - delay, len(fixes) / max(np.ptp(whole.time) * radar.fps, 1))
    if outlasts:
        notes.append(f"The IMUs end at {imu.time[-1]:.1f} s. From there on, the radar alone follows the wearer.")
    combiner = Combiner(history, load_model(model, "fusion"), ahead=True)
    parts = [_smoothed(combiner.correct(run), radar.fps) for run in _runs(fixes)]
    headings = np.unwrap(np.angle([fix.turn for fix in fixes]))
    fused = _corrected(whole, Corrections(*map(np.concatenate, zip(*parts, strict=True))), headings)
    fused = _on_radars_floor(fused, fixes)
    return _with_points(replace(fused, notes=(*imu.notes, *notes)), radar, time - delay)


def _with_silence(imu: Motion, end: float) -> Motion:
    """The motion, and then its last pose until `end`, with no sensor heard."""
    if end <= imu.time[-1] + _OUTLASTS:
        return imu
    time = even_times(imu.time[-1], end, imu.fps)[1:]
    arrays = {
        name: np.broadcast_to(array[-1], (len(time), *array.shape[1:])) for name, array in imu.per_frame().items()
    }
    unknown = {"sensors": False, "contacts": 0, "uncertainty": _NO_IDEA}
    arrays |= {name: np.full_like(arrays[name], value) for name, value in unknown.items() if name in arrays}
    return Motion.join([imu, replace(imu, **arrays | {"time": time})])  # type: ignore[arg-type]


def _history(imu: Motion) -> History:
    history, fewer = History(imu.skeleton), imu.cut(slice(None, None, max(int(imu.fps / _HISTORY_FPS + 0.01), 1)))
    history.extend(fewer, rot.continuous(fewer.world_rotations))
    return history


def radar_frames(people: Sequence[Motion]) -> Iterator[tuple[list[Sighting], np.ndarray, float]]:
    """What the radar's tracker made of a recording, as `Wearer.find` takes it after the time."""
    radar, height = people[0], people[0].radar_height
    assert radar.points is not None and radar.point_frames is not None and height is not None
    points = radar.points - np.array([0, height, 0, 0, 0], np.float32)
    starts = radar.point_frames.searchsorted(np.arange(len(radar) + 1)).tolist()
    for poses, (start, end) in zip(zip(*people, strict=True), pairwise(starts), strict=True):
        yield [Sighting.of(pose) for pose in poses if pose.present], points[start:end], height


def _fixes(wearer: Wearer, people: Sequence[Motion], time: np.ndarray, imu: Motion) -> list[Fix]:
    """Each has the delays and the heading that were known half a memory later, when it lay in the memory's middle."""
    frames = zip(time.tolist(), radar_frames(people), strict=True)
    found = (wearer.find(now, *frame) for now, frame in frames if imu.time[0] <= now <= imu.time[-1])
    fixes = [fix for fix in found if fix]
    times = np.array([fix.time for fix in fixes])
    later = [fixes[at] for at in times[:-1].searchsorted(times + MEMORY / 2)]
    return [
        fix._replace(delay=then.delay, pose_delay=then.pose_delay, turn=then.turn)
        for fix, then in zip(fixes, later, strict=True)
    ]


def _runs(fixes: list[Fix]) -> Iterator[list[Fix]]:
    starts = [at for at, fix in enumerate(fixes) if fix.fresh or at % _BLOCK == 0]
    return (fixes[start:end] for start, end in pairwise([*starts, len(fixes)]))


def _smoothed(found: Corrections, fps: float) -> Corrections:
    found.bend[..., :4] = rot.continuous(found.bend[..., :4])
    return found._replace(bend=gaussian_filter1d(found.bend, _BEND_SECONDS * fps, axis=0, mode="nearest"))


def _corrected(imu: Motion, found: Corrections, headings: np.ndarray) -> Motion:
    """Where the radar has no frames, the IMUs' drift is spread over the gap."""
    time = np.maximum.accumulate(found.time)
    heading, origins = np.interp(imu.time, time, headings), on_floor(imu.positions[:, 0])
    path = np.cumsum(np.exp(1j * heading) * np.diff(origins, prepend=origins[0]))
    drift = np.interp(imu.time, time, found.place - np.interp(time, imu.time, path))
    path += gaussian_filter1d(drift, _PATH_SECONDS * imu.fps, mode="nearest")

    def part(frames: slice) -> Motion:
        some = imu.cut(frames)
        before, after, weight = bracket(time, some.time)
        nearest = np.minimum(np.abs(some.time - time[before]), np.abs(some.time - time[after]))
        bend = faded(blended(found.bend[before], found.bend[after], weight), nearest)
        return posed(some, some.world_rotations, path[frames], heading[frames], bend)

    fused = Motion.join(map(part, blocks(len(imu), _BLOCK)), len(imu))
    return replace(fused, rotations=rot.continuous(fused.rotations))


def _on_radars_floor(fused: Motion, fixes: list[Fix]) -> Motion:
    """The IMUs' floor is where they started, which may be up or down some stairs from the radar's."""
    frames = fused.time[:-1].searchsorted([fix.time for fix in fixes])
    ground = np.median(fused.skeleton.lowest(fused.positions[frames]))
    above = np.median(fused.positions[frames, 0, 1] - [fix.sighting.keypoints[0, 1] for fix in fixes])
    if abs(ground) < LOWEST_STEP or abs(above) < abs(above - ground):  # the radar sees them on the stairs too
        return fused
    assert fused.keypoints is not None
    return replace(fused, positions=fused.positions - ground * rot.Y, keypoints=fused.keypoints - ground * rot.Y)


def _with_points(fused: Motion, radar: Motion, time: np.ndarray) -> Motion:
    assert radar.points is not None
    frames = np.rint((time - fused.time[0]) * fused.fps).astype(int)[radar.point_frames]
    within = (frames >= 0) & (frames < len(fused))
    return replace(fused, points=radar.points[within], point_frames=frames[within], radar_height=radar.radar_height)


def _notes(match: Match, offset: float, share: float) -> list[str]:
    x, z = match.start.shift
    notes = [
        f"Fused with {offset:+.2f} s added to the radar's clock. In the radar's world, the IMUs' begins at "
        f"X {x:.2f} m, Z {z:.2f} m, turned by {math.degrees(match.start.heading):.0f}°. "
        f"The movements agree by {match.agreement:.2f}, and the radar has the wearer {min(share, 1):.0%} of the time."
    ]
    if match.agreement < _DOUBTFUL:
        notes.append("Warning: that agreement is low, so the offset may be wrong. Do the files belong together?")
    return notes
