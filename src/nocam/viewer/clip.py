"""A motion as an animated GIF: a figure on a tiled floor, with its sensors or radar points."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from nocam.body import rotations as rot
from nocam.body.editing import resample
from nocam.body.motion import Motion
from nocam.body.skeleton import joints
from nocam.files import atomic_write
from nocam.imu.sites import SITE_ENDS, SITE_JOINTS

if TYPE_CHECKING:
    from nocam.files import PathLike

_FPS, _SIZE, _OVERSAMPLING = 12.5, (400, 360), 2
_DISTANCE, _FOCAL_LENGTH, _TILE, _TILES = 4.5, 1.9, 0.5, 7
_VIEW = rot.to_matrix(rot.multiply(rot.about(rot.X, 0.25), rot.about(rot.Y, -0.5)))
_SKY, _FLOOR, _SHADOW, _SENSOR = "#f7f8fa", "#e4e8ee", "#cfd5de", "#f0882b"
_COLOURS = {"left": "#3f8fd6", "right": "#2a5f96", "": "#3577b5"}
# The radius of the bone that ends at each joint, in metres.
_RADII = {"hip": 0.07, "knee": 0.06, "ankle": 0.045, "spine1": 0.095, "spine2": 0.095, "spine3": 0.105, "collar": 0.07}


class _Canvas:
    def __init__(self, target: np.ndarray) -> None:
        self.size = np.array(_SIZE) * _OVERSAMPLING
        self.image = Image.new("RGB", tuple(self.size.tolist()), _SKY)
        self.draw, self.target = ImageDraw.Draw(self.image), target

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixels, and pixels to a metre at each point's depth."""
        seen = (points - self.target) @ _VIEW.T
        scale = _FOCAL_LENGTH * self.size[1] / np.maximum(_DISTANCE - seen[..., 2], 0.3)
        return self.size / 2 + seen[..., :2] * [1, -1] * scale[..., None], scale

    def floor(self) -> None:
        middle = np.rint(self.target[::2] / _TILE)
        tiles = middle + np.mgrid[-_TILES:_TILES, -_TILES:_TILES].reshape(2, -1).T
        corners = (tiles[tiles.sum(-1) % 2 == 0, None] + [[0, 0], [0, 1], [1, 1], [1, 0]]) * _TILE
        for polygon in self.project(np.insert(corners, 1, 0, axis=-1))[0]:
            self.draw.polygon(polygon.ravel().tolist(), _FLOOR)

    def capsules(self, capsules: list[tuple[np.ndarray, float, str]]) -> None:
        """Each is two ends, a radius and a colour. The far ones are drawn first."""
        ends, scales = self.project(np.array([capsule[0] for capsule in capsules]))
        for index in scales.mean(-1).argsort(kind="stable"):
            _, metres, colour = capsules[index]
            radius = metres * scales[index].mean()
            self.draw.line(ends[index].ravel().tolist(), colour, round(2 * radius))
            for end in ends[index]:
                self.draw.ellipse([*(end - radius), *(end + radius)], colour)


def _frame(motion: Motion, index: int, target: np.ndarray) -> Image.Image:
    canvas, pose, skeleton = _Canvas(target), motion[index], motion.skeleton
    canvas.floor()
    if pose.present:
        body = []
        for joint, name in list(enumerate(skeleton.joint_names))[1:]:
            side, _, part = name.rpartition("_")
            colour = _COLOURS["" if part in ("hip", "collar") else side]
            body.append((pose.positions[[skeleton.parents[joint], joint]], _RADII.get(part, 0.038), colour))
        head = joints("head")[0]
        up = rot.rotate(skeleton.to_world(pose.rotations)[head], rot.Y)
        body.append((pose.positions[head] + np.outer([0.05, 0.08], up), 0.085, _COLOURS[""]))
        canvas.capsules([(ends * (1 - rot.Y), radius, _SHADOW) for ends, radius, _ in body])
        canvas.capsules(body)
    dots = np.empty((0, 3))
    if pose.sensors is not None:
        dots = (0.3 * pose.positions[SITE_JOINTS] + 0.7 * pose.positions[SITE_ENDS])[pose.sensors]
    if motion.points is not None:
        dots = motion.points[motion.point_frames == index, :3]
    if len(dots):
        canvas.capsules([(np.stack([dot, dot]), 0.022, _SENSOR) for dot in dots])
    return canvas.image.reduce(_OVERSAMPLING)


def write_gif(motion: Motion, path: PathLike) -> None:
    """The camera follows the pelvis. Every frame is held in memory, so this is for short motions."""
    shown = resample(motion, _FPS) if motion.fps > _FPS else motion
    target, frames = shown.positions[0, 0] * (1 - rot.Y) + 0.85 * rot.Y, []
    for index in range(len(shown)):
        target = target + 0.25 * (shown.positions[index, 0] - target) * (1 - rot.Y)
        frames.append(_frame(shown, index, target))
    palette = frames[len(frames) // 2].quantize(48)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with atomic_write(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / shown.fps, loop=0, optimize=False)
