"""A live recording in which the wearer calibrated several times, as one motion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.motion import Motion
from nocam.errors import NocamError
from nocam.imu.recording import ImuRecording


def track_stretches(recording: ImuRecording, track: Callable[[ImuRecording], Motion]) -> Motion:
    """Each stretch is calibrated and tracked by itself. One that cannot be is left out, with a warning."""
    if not recording.stretches:
        return track(recording)
    motions, notes, errors = [], list(recording.notes), []
    for streams in recording.stretches:
        try:
            motions.append(track(replace(recording, streams=streams, stretches=(), notes=())))
            notes += motions[-1].notes
        except NocamError as error:
            errors.append(error)
            notes.append(f"Warning: left out {streams[0].time[0]:.1f} s to {streams[0].time[-1]:.1f} s. {error}")
    if not motions:
        raise errors[0]
    return replace(_in_turn(motions), notes=tuple(dict.fromkeys(notes)))


def _in_turn(motions: Sequence[Motion]) -> Motion:
    """On their own clock, with nobody there in between. As when live, each goes on from where the last one ended."""
    parts = [motions[0]]
    for motion in motions[1:]:
        if len(motion := motion.cut(slice(motion.time.searchsorted(parts[-1].time[-1], "right"), None))):
            way = (parts[-1].positions[-1, 0] - motion.positions[0, 0]) * (1 - rot.Y)
            parts.append(replace(motion, positions=motion.positions + way))
    whole = resample(Motion.join(parts), max(parts, key=len).fps)
    starts, ends = np.array([part.time[[0, -1]] for part in parts]).T
    present = whole.time <= ends[starts.searchsorted(whole.time, "right") - 1] + 0.5 / whole.fps
    assert whole.sensors is not None
    return replace(whole, present=present, sensors=whole.sensors & present[:, None])
