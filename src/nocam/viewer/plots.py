"""Joint angles and the timeline of sensors and contacts, as HTML with inline SVG.

A line marks the present moment in each: the CSS variable `--now`, in frames, says where.
"""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import numpy as np

from nocam.body.angles import joint_angles
from nocam.body.motion import Motion
from nocam.body.timing import stretches
from nocam.imu.sites import SITES
from nocam.viewer.stage import CONTACT, LOST, SENSOR, Stage

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

GROUPS = {
    "Legs": ("hip_flexion", "knee_flexion", "ankle_dorsiflexion"),
    "Hips": ("hip_flexion", "hip_adduction", "hip_rotation"),
    "Arms": ("shoulder_flexion", "shoulder_abduction", "elbow_flexion"),
    "Trunk": ("trunk_flexion", "trunk_bending", "trunk_rotation"),
}
STYLE = """<style>
.nocam { font: 12px/1.35 system-ui, sans-serif; color: #59637a; padding: 0 12px 8px }
.nocam h3 { font-size: 12px; font-weight: 600; color: #232a38; margin: 10px 0 5px }
.nocam .row { display: flex; gap: 6px; align-items: stretch }
.nocam .scale { flex: 0 0 34px; display: flex; flex-direction: column; justify-content: space-between;
  text-align: right; font-size: 10px; line-height: 1 }
.nocam .name { flex: 0 0 96px; line-height: 15px; font-size: 11px }
.nocam .area { flex: 1; position: relative; min-width: 0 }
.nocam .area::after { content: ""; position: absolute; top: 0; bottom: 0; border-left: 1px solid #232a38;
  left: clamp(0%, (var(--now, 0) - var(--first)) / var(--count) * 100%, 100%) }
.nocam svg { display: block; width: 100%; height: 76px; background: #f3f5f9; border-radius: 3px }
.nocam svg.strip { height: 9px; margin: 3px 0 }
.nocam svg path { vector-effect: non-scaling-stroke; stroke-linejoin: round; stroke-linecap: round }
.nocam .ticks { flex: 1; display: flex; justify-content: space-between; font-size: 10px; margin-top: 3px }
.nocam .key span { margin-right: 10px; white-space: nowrap }
</style>"""
_SIDES = {"left_": "#2f7fd8", "right_": "#e0563c", "": "#3b4660"}
_COLUMNS, _LEVELS = 600, 200
"""The resolution of a plot. Longer stretches show the least and the greatest value in each column."""


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"


def angles_over(stage: Stage, frames: range) -> list[dict[str, Float[np.ndarray, " frame"]]]:
    """Degrees by name, for the motion and then for its reference, with NaN where nobody is there."""

    def degrees(motion: Motion, shown: Int[np.ndarray, " frame"], there: Bool[np.ndarray, " frame"]) -> dict:
        angles = joint_angles(motion.skeleton.to_world(motion.rotations[shown]))
        return {name: np.where(there, np.degrees(values), np.nan) for name, values in angles.items()}

    shown = np.arange(frames.start, frames.stop)
    found = [degrees(stage.motion, shown, stage.present[shown])]
    if stage.reference is not None:
        found.append(degrees(stage.reference, stage.matches[shown], stage.matches[shown] >= 0))
    return found


def angle_plots(stage: Stage, frames: range, angles: list[dict[str, np.ndarray]], names: tuple[str, ...]) -> str:
    """A plot for each name, from the result of `angles_over`."""
    parts = []
    for name in names:
        sides = [side for side in _SIDES if side + name in angles[0]]
        lines = [(found[side + name], side, rank) for rank, found in enumerate(angles) for side in sides]
        values = np.concatenate([[-1, 10], *(line for line, _, _ in lines)])
        low, high = 10 * np.floor(np.nanmin(values) / 10), 10 * np.ceil(np.nanmax(values) / 10)
        paths = f'<path d="M0 {_LEVELS * high / (high - low):.0f}H{_COLUMNS}" stroke="#d3d9e4"/>'
        for line, side, rank in reversed(lines):
            look = 'stroke-dasharray="2 3" opacity="0.7"' if rank else 'stroke-width="1.5"'
            outline = _outline(_LEVELS * (high - line) / (high - low))
            paths += f'<path d="{outline}" fill="none" stroke="{_SIDES[side]}" {look}/>'
        title = name.replace("_", " ").capitalize()
        parts.append(
            f'<h3>{title}</h3><div class="row"><div class="scale"><span>{high:.0f}°</span><span>{low:.0f}°</span></div>'
            f'<div class="area">{_svg(paths, title)}</div></div>'
        )
    key = "".join(f'<span style="color:{_SIDES[side]}">━ {side.rstrip("_")}</span>' for side in sides if side)
    key += "<span>┄ reference</span>" * (len(angles) > 1)
    return _framed(stage, frames, "".join(parts), "scale", key)


def timeline(stage: Stage, frames: range) -> str:
    """A strip each for the person's presence, the sensors and the feet."""
    motion, part = stage.motion, slice(frames.start, frames.stop)
    present = stage.present[part]
    rows = {"person": _bars(present, "#6096d6")}
    if motion.sensors is not None:
        for site in stage.worn:
            heard = motion.sensors[part, site]
            rows[SITES[site].replace("_", " ")] = _bars(heard, f"rgb{SENSOR}") + _bars(~heard, f"rgb{LOST}")
    if motion.point_frames is not None:
        rows["radar points"] = _bars(np.bincount(motion.point_frames, minlength=len(motion))[part] > 0, f"rgb{SENSOR}")
    if motion.contacts is not None:
        for side, feet in zip(("left", "right"), np.split(motion.contacts[part], 2, axis=1), strict=True):
            rows[f"{side} foot down"] = _bars((feet.max(1) > 0.5) & present, f"rgb{CONTACT}")
    strips = "".join(
        f'<div class="row"><div class="name">{name}</div><div class="area">{_svg(bars, name, "strip")}</div></div>'
        for name, bars in rows.items()
    )
    key = f'<span style="color:rgb{SENSOR}">■ measured</span><span style="color:rgb{LOST}">■ lost, filled in</span>'
    return _framed(stage, frames, strips, "name", key if len(stage.worn) else "")


def summary(stage: Stage) -> str:
    """The motion's facts in a line, as HTML."""
    motion = stage.motion
    facts = [clock(stage.seconds), f"{stage.fps:.4g} Hz", f"{motion.skeleton.height:.2f} m tall"]
    facts += [f"{len(stage.worn)} IMU{'s' * (len(stage.worn) > 1)}"] * bool(len(stage.worn))
    facts += ["radar"] * (motion.points is not None)
    return escape(" · ".join(facts))


def _svg(content: str, label: str, kind: str = "plot") -> str:
    box = f'viewBox="0 0 {_COLUMNS} {_LEVELS}" preserveAspectRatio="none"'
    return f'<svg class="{kind}" role="img" aria-label="{label}" {box}>{content}</svg>'


def _framed(stage: Stage, frames: range, content: str, margin: str, key: str) -> str:
    ticks = "".join(f"<span>{clock(frame / stage.fps)}</span>" for frame in np.linspace(frames[0], frames[-1], 3))
    return (
        f'<div class="nocam" style="--first:{frames[0]};--count:{max(len(frames) - 1, 1)}">{content}'
        f'<div class="row"><div class="{margin}"></div><div class="ticks">{ticks}</div></div>'
        f'<div class="key">{key}</div></div>'
    )


def _column_starts(count: int) -> Int[np.ndarray, " column"]:
    return np.linspace(0, count, min(count, _COLUMNS), endpoint=False).astype(int)


def _outline(levels: Float[np.ndarray, " frame"]) -> str:
    """SVG path data that breaks at NaN."""
    if len(levels) > 2 * _COLUMNS:
        starts = _column_starts(len(levels))
        levels = np.stack([np.fmin.reduceat(levels, starts), np.fmax.reduceat(levels, starts)], 1).ravel()
    points = np.column_stack([np.linspace(0, _COLUMNS, len(levels)), levels])
    return "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points[start:stop].tolist())
        for start, stop in stretches(np.isfinite(levels))
    )


def _bars(mask: Bool[np.ndarray, " frame"], colour: str) -> str:
    """Where a column stands for many frames, it is as tall as their share that is true."""
    starts = _column_starts(len(mask))
    heights = np.rint(_LEVELS * np.add.reduceat(mask, starts, dtype=int) / np.diff(starts, append=len(mask)))
    changes = np.flatnonzero(np.diff(heights, prepend=0))
    steps = "".join(f"H{_COLUMNS * at / len(starts):.1f}V{_LEVELS - heights[at]:.0f}" for at in changes)
    return f'<path d="M0 {_LEVELS}{steps}H{_COLUMNS}V{_LEVELS}Z" fill="{colour}"/>'
