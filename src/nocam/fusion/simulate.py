"""Keeping a long motion in a radar's view."""

from __future__ import annotations

import cmath

import numpy as np

from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.fusion.movement import on_floor

_TIGHTEST, _MOST_SIDEWAYS = 0.6, 3.5
"""The least radius of a curve in metres, and the most acceleration in one in m/s²."""


def in_the_room(motion: Motion, centre: complex = -3 + 0j, radius: float = 1.3, heading: float = 2.0) -> Motion:
    """The motion turned by `heading`, with its path bent back toward a place no more sharply than people turn."""
    steps = np.diff(on_floor(motion.positions[:, 0]), prepend=on_floor(motion.positions[0, 0]))
    place, course, spin, rows, fps = centre, 0j, 0.0, [], motion.fps
    for step in steps.tolist():
        step *= cmath.exp(1j * heading)
        course += (step * fps - course) * 4 / fps
        place, speed = place + step, abs(course) + 1e-9
        urge = min(max(abs(place + 0.6 * course - centre) / radius - 0.6, 0) * 2, 1)
        astray = min(max(2 * cmath.phase((centre - place) * course.conjugate()), -1), 1)
        spin += (urge * astray * min(speed / _TIGHTEST, _MOST_SIDEWAYS / speed) - spin) * 6 / fps
        heading += spin / fps
        rows.append((heading, place.imag, place.real))
    headings, x, z = np.array(rows, np.float32).T
    rotations = motion.rotations.copy()
    rotations[:, 0] = rot.multiply(rot.about(rot.Y, headings), rotations[:, 0])
    return Motion.from_rotations(
        motion.skeleton, motion.time, rotations, np.column_stack([x, motion.positions[:, 0, 1], z])
    )
