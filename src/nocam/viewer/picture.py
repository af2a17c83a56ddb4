"""One frame as a picture: the mannequin on a tiled floor, with its shadow, sensors, contacts and radar points."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from nocam.body import rotations as rot
from nocam.body.mannequin import COLOUR, Mannequin
from nocam.viewer.raster import nearest, rasterise
from nocam.viewer.stage import CONTACT, LOST, REFERENCE, SENSOR, Figure, Stage

if TYPE_CHECKING:
    from jaxtyping import Float

Colour = tuple[int, int, int]

_SKY, _TILE_COLOUR, _SHADOW = (247, 248, 250), (226, 231, 239), (40, 52, 76)
_FINE, _COARSE = 2, 2  # bodies are drawn this much larger than the picture, and shadows this much smaller
_DISTANCE, _AIM, _FOCAL_LENGTH = 2.7, 0.52, 2.05  # in body heights, body heights and picture heights
_FULL_LIGHT, _SHADOW_DEPTH = 200, 46  # of 255
_TILE, _FLOOR_RADIUS = 0.5, 4.0
_LIGHT = rot.normalise(np.array([-0.45, 0.7, 0.55], np.float32))  # in the camera's axes
_SENSOR_RADIUS, _POINT_RADIUS, _CONTACT_RADIUS = 0.028, 0.017, 0.085
_FLOOR_PALETTE = np.linspace(_SKY, _TILE_COLOUR, 256).round().astype(np.uint8).tobytes()
_CIRCLE = rot.rotate(rot.about(rot.Y, np.linspace(0, 2 * np.pi, 20)), rot.X)


def gif_palette() -> Image.Image:
    """The ramps of colour that a picture is made of. One palette for all frames keeps a GIF from flickering."""
    shaded = [np.add(floor, np.subtract(_SHADOW, floor) * _SHADOW_DEPTH / 255) for floor in (_SKY, _TILE_COLOUR)]
    ramps: list[tuple[Any, Any, int]] = [
        (_SKY, _TILE_COLOUR, 5),
        (_SKY, shaded[0], 4),
        (_TILE_COLOUR, shaded[1], 4),
        (_lit(COLOUR)[60], _lit(COLOUR)[230], 36),
    ]
    ramps += [(colour, _SKY, 5) for colour in (COLOUR, SENSOR, LOST, CONTACT, REFERENCE)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([np.linspace(*ramp) for ramp in ramps]).astype(np.uint8).tobytes())
    return palette


def _lit(colour: Colour) -> Float[np.ndarray, "256 3"]:
    """A colour at each level of light."""
    return (np.outer(np.arange(256) / _FULL_LIGHT, colour) * 1.05 + 8).clip(0, 255)


class Camera:
    """Follows the person from a fixed direction."""

    def __init__(self, stage: Stage, size: tuple[int, int]) -> None:
        self.stage, self.size = stage, size
        self._axes = rot.to_matrix(stage.view).astype(np.float32)
        self._eye = (_AIM * rot.Y + _DISTANCE * self._axes[:, 2]) * stage.motion.skeleton.height
        self._light = self._axes @ _LIGHT
        self._focal = _FOCAL_LENGTH * size[1]
        y, x = np.mgrid[: size[1], : size[0]] + 0.5
        rays = np.stack([x - size[0] / 2, size[1] / 2 - y, np.full(x.shape, -self._focal)], -1) @ self._axes.T
        floor = (self._eye + rays * self._eye[1] / np.maximum(-rays[..., 1:2], 1e-3))[..., ::2].transpose(2, 0, 1)
        self._phases = (floor * np.pi / _TILE).astype(np.float32)
        self._sharpness = 2 / (np.hypot(*np.gradient(self._phases, axis=(1, 2))) + 1e-6)
        self._fade = (127.5 * np.clip(1.5 - 1.5 * np.hypot(*floor) / _FLOOR_RADIUS, 0, 1)).astype(np.float32)

    def picture(self, frame: int) -> Image.Image:
        shot = self.stage.shot(frame)
        waves = np.sin(self._phases + (shot.centre[::2, None, None] * np.pi / _TILE % (2 * np.pi)).astype(np.float32))
        squares = (waves * self._sharpness).clip(-1, 1)
        floor = Image.fromarray(((1 + squares[0] * squares[1]) * self._fade).astype(np.uint8))
        floor.putpalette(_FLOOR_PALETTE)
        image = floor.convert("RGB")

        layer = Image.new("RGBA", (self.size[0] * _FINE, self.size[1] * _FINE))
        draw = ImageDraw.Draw(layer)
        for contact in shot.contacts - shot.centre:
            draw.polygon(self._project(contact + _CONTACT_RADIUS * _CIRCLE, _FINE)[:, :2].ravel().tolist(), CONTACT)
        if shot.reference is not None:
            mannequin = self.stage.reference_mannequin
            self._solid(layer, mannequin, _posed(mannequin, shot.reference, shot.centre), REFERENCE, opacity=90)
        if shot.body is not None:
            posed = _posed(self.stage.mannequin, shot.body, shot.centre)
            image.paste(_SHADOW, mask=self._shadow(posed[0]))
            self._solid(layer, self.stage.mannequin, posed, COLOUR)
        draw = ImageDraw.Draw(layer)
        for places, radius, colour in (
            (shot.sensors.positions[shot.heard], _SENSOR_RADIUS, SENSOR),
            (shot.sensors.positions[~shot.heard], _SENSOR_RADIUS, LOST),
            (shot.points, _POINT_RADIUS, SENSOR),
        ):
            for x, y, nearness in self._project(places - shot.centre, _FINE).tolist():
                draw.circle((x, y), radius * self._focal * _FINE * nearness, colour, "white", _FINE)
        if box := layer.getbbox():  # most of it is empty
            left, top = box[0] // _FINE, box[1] // _FINE
            layer = layer.crop((left * _FINE, top * _FINE, box[2] + _FINE, box[3] + _FINE)).reduce(_FINE)
            image.paste(layer, (left, top), layer)
        return image

    def _project(self, points: Float[np.ndarray, "point 3"], zoom: float) -> Float[np.ndarray, "point 3"]:
        """x and y in the pixels of a picture `zoom` times our size, and one over the depth."""
        x, y, z = ((points - self._eye) @ self._axes).T
        nearness = 1 / np.maximum(-z, 0.3)
        x, y = self.size[0] / 2 + self._focal * x * nearness, self.size[1] / 2 - self._focal * y * nearness
        return np.stack([x * zoom - 0.5, y * zoom - 0.5, nearness], -1, dtype=np.float32)

    def _solid(
        self,
        layer: Image.Image,
        body: Mannequin,
        posed: tuple[np.ndarray, np.ndarray],
        colour: Colour,
        opacity: int = 255,
    ) -> None:
        vertices, normals = posed
        light = 0.62 + 0.36 * (normals @ self._light) + 0.2 * (normals @ self._axes[:, 2])
        pixels, nearness, shade = rasterise(
            np.column_stack([self._project(vertices, _FINE), light]), body.faces, *layer.size
        )
        seen = nearest(pixels, nearness, layer.width * layer.height)
        levels = np.zeros(layer.width * layer.height, np.uint8)
        levels[pixels[seen]] = (shade[seen] * _FULL_LIGHT).clip(1, 255)
        painted = Image.fromarray(levels.reshape(layer.height, layer.width))
        if box := painted.getbbox():
            palette = np.column_stack([_lit(colour), np.full(256, opacity)])
            mask = painted.crop(box).point([0] + [255] * 255)
            painted = painted.crop(box)
            painted.putpalette(palette.astype(np.uint8).tobytes(), "RGBA")
            layer.paste(painted.convert("RGBA"), box, mask)

    def _shadow(self, vertices: Float[np.ndarray, "vertex 3"]) -> Image.Image:
        width, height = self.size[0] // _COARSE, self.size[1] // _COARSE
        sun = self._light + 1.2 * rot.Y
        flat = self._project(vertices - np.outer(vertices[:, 1] / sun[1], sun), 1 / _COARSE)
        cover = np.zeros(width * height, np.uint8)
        cover[rasterise(flat[:, [0, 1, 2, 2]], self.stage.mannequin.faces, width, height)[0]] = _SHADOW_DEPTH
        soft = Image.fromarray(cover.reshape(height, width)).filter(ImageFilter.BoxBlur(1))
        return soft.resize(self.size, Image.Resampling.BILINEAR)


def _posed(mannequin: Mannequin, figure: Figure, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return mannequin.posed(figure.world.astype(np.float32), (figure.positions - centre).astype(np.float32))
