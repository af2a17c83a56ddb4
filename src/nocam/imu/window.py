"""DiffusionPoser's features: what a frame of its window holds, for any skeleton. Training and tracking share this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nocam.body import rotations as rot
from nocam.body.editing import standing_world
from nocam.body.osim.model import SEGMENTS
from nocam.body.osim.points import POINTS
from nocam.body.osim.transfer import SHARED, TURNED_BY, joint_rotations
from nocam.body.skeleton import CONTACT_NAMES, FOLLOWS, FOOT_POINTS, JOINT_NAMES, MOVING, joints
from nocam.imu.recording import TICK
from nocam.imu.sites import SITE_JOINTS, SITES

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

    Frames = Float[np.ndarray, "*batch feature"]

FILTER_SECONDS = 1 / 6
FILTER = np.minimum(FILTER_SECONDS / TICK - np.arange(FILTER_SECONDS / TICK), 1).astype(np.float32)
"""The weights of the newest tick and those before it in the moving average of acceleration."""
_LIMIT = 12.0  # in units of `Layout.scale`: impacts and faults don't swamp the rest
_TRUST_IN_SENSORS = 10


class Parts(NamedTuple):
    """Views of frames of features, NumPy's or PyTorch's. Directions are in the world."""

    x_axes: Float[Any, "*batch 3 segment"]
    y_axes: Float[Any, "*batch 3 segment"]
    acceleration: Float[Any, "*batch 3 site"]
    step: Float[Any, "*batch 2"]
    """How far the root moved along X and Z since the frame before."""
    height: Float[Any, "*batch 1"]
    """Of the root, above whatever last bore the body."""
    contacts: Float[Any, "*batch 4"]


@dataclass(frozen=True, eq=False)
class Layout:
    """All that the method knows of a skeleton. A person's bones come with each window, as levers."""

    standing: Float[np.ndarray, "segment 4"]
    """The segments' world rotations in someone who stands facing +Z. The first segment is the root."""
    heading_weights: Float[np.ndarray, " segment"]
    """How much each segment says about the way the body faces."""
    sites: Int[np.ndarray, " site"]
    """The places in `SITES` of the sites that this skeleton has."""
    site_segments: Int[np.ndarray, " site"]
    foot_points: Int[np.ndarray, " 4"]
    """Which of the joints that levers lead to stand for the contacts."""
    on_body: Callable[[np.ndarray], np.ndarray]
    """From the segments' world rotations (time, segment, 4) to those of our 24 joints."""

    @property
    def size(self) -> int:
        return 6 * len(self.standing) + 3 * len(self.sites) + 3 + len(CONTACT_NAMES)

    def unpack(self, frames: Any) -> Parts:
        x, y, sites = 3 * len(self.standing), 6 * len(self.standing), self.size - 3 - len(CONTACT_NAMES)
        vectors = (frames[..., a:b].reshape(*frames.shape[:-1], 3, -1) for a, b in ((0, x), (x, y), (y, sites)))
        x_axes, y_axes, acceleration = vectors
        root = frames[..., sites : sites + 3]
        return Parts(x_axes, y_axes, acceleration, root[..., :2], root[..., 2:], frames[..., sites + 3 :])

    def pack(self, batch: tuple[int, ...], parts: Parts) -> Frames:
        """Each part is broadcast to its place."""
        frames = np.empty((*batch, self.size), np.float32)
        for place, part in zip(self.unpack(frames), parts, strict=True):
            place[...] = part
        return frames

    def sensed(
        self,
        wxyz: Float[np.ndarray, "*batch 13 4"],
        acceleration: Float[np.ndarray, "*batch 13 3"],
        insoles: Float[np.ndarray, "*batch 4"],
    ) -> Frames:
        """The features that sensors give, and NaN for the rest."""
        segments = np.full((*wxyz.shape[:-2], len(self.standing), 4), np.nan, np.float32)
        segments[..., self.site_segments, :] = wxyz[..., self.sites, :]
        felt = acceleration[..., self.sites, :].swapaxes(-1, -2)
        return self.pack(wxyz.shape[:-2], Parts(*two_axes(segments), felt, np.nan, np.nan, insoles))

    def rotations(self, frames: Frames) -> Float[np.ndarray, "*batch segment 4"]:
        """The world rotations closest to the axes, which a network gives only roughly."""
        x, y = (rot.normalise(axes.swapaxes(-1, -2)) for axes in self.unpack(frames)[:2])
        return rot.from_matrix(np.stack([x, y, np.cross(x, y)], -1))

    @cached_property
    def centre(self) -> Float[np.ndarray, " feature"]:
        return self.pack((), Parts(*two_axes(self.standing), 0, 0, 0.9, 0.5))

    @cached_property
    def scale(self) -> Float[np.ndarray, " feature"]:
        """About how far each feature strays from `centre`."""
        return self.pack((), Parts(0.3, 0.3, 3, 0.6 * TICK, 0.15, 0.5))

    def heading(self, frames: Frames, measured: Bool[np.ndarray, " feature"] | None = None) -> np.ndarray:
        """The turn about Y that brings a standing person closest to each frame, above all to what was measured."""
        weights = self.heading_weights
        if measured is not None:
            weights = weights * np.where(self.unpack(measured).x_axes[0], _TRUST_IN_SENSORS, 1)
        turns = rot.multiply(self.rotations(np.nan_to_num(frames)), rot.inverse(self.standing))
        known = ~np.isnan(self.unpack(frames).x_axes[..., 0, :])
        return np.angle(((turns[..., 0] + 1j * turns[..., 2]) ** 2 * known) @ weights)

    def turned(self, frames: Frames, angle: np.ndarray | float) -> Frames:
        """The frames after a turn about Y; `angle` is broadcast over their leading axes."""
        cos, sin = (wave(angle, dtype=np.float32)[..., None] for wave in (np.cos, np.sin))
        frames = frames.copy()
        parts = self.unpack(frames)
        for vectors in (*parts[:3], parts.step[..., None]):
            x, z = vectors[..., 0, :], vectors[..., -1, :]
            x[...], z[...] = cos * x + sin * z, cos * z - sin * x
        return frames

    def to_network(self, frames: Frames, heading: np.ndarray | float) -> Frames:
        """As networks see them: turned out of `heading`, centred and of about unit size."""
        return ((self.turned(frames, -heading) - self.centre) / self.scale).clip(-_LIMIT, _LIMIT)

    def from_network(self, frames: Frames, heading: np.ndarray | float) -> Frames:
        """Back in the world, with true rotations and with contacts from 0 to 1."""
        world = self.turned(frames.clip(-_LIMIT, _LIMIT) * self.scale + self.centre, heading)
        parts = self.unpack(world)
        parts.x_axes[...], parts.y_axes[...] = two_axes(self.rotations(world))
        parts.contacts[...] = parts.contacts.clip(0, 1)
        return world


def two_axes(wxyz: Float[np.ndarray, "*batch segment 4"]) -> tuple[np.ndarray, np.ndarray]:
    """The X and the Y axes of rotations, each (..., xyz, segment)."""
    matrices = rot.to_matrix(wxyz)
    return matrices[..., 0].swapaxes(-1, -2), matrices[..., 1].swapaxes(-1, -2)


def smoothed(acceleration: Float[np.ndarray, "*batch tick site 3"]) -> Float[np.ndarray, "*batch tick site 3"]:
    """The mean over the `FILTER_SECONDS` up to each tick, of the ticks that are known; NaN where this one is not."""
    known, ticks = ~np.isnan(acceleration), acceleration.shape[-3]
    both = np.stack([np.where(known, acceleration, 0), known])
    sums = np.zeros_like(both)
    for age, weight in enumerate(FILTER[:ticks]):
        sums[..., age:, :, :] += weight * both[..., : ticks - age, :, :]
    return sums[0] / np.where(known, sums[1], np.nan)


BODY = Layout(
    standing_world(),
    np.where(
        np.isin(np.arange(len(JOINT_NAMES)), joints("shoulder", "elbow", "wrist", "hand", "head", "foot")), 0.1, 1
    ),
    np.arange(len(SITES)),
    SITE_JOINTS,
    FOOT_POINTS,
    lambda wxyz: wxyz[:, MOVING[FOLLOWS]],
)
"""Our 24 joints and 13 sites: 190 features."""

_TURNING = joints(*TURNED_BY.values())
_CARRIES = dict(zip(joints(*SHARED.values()), map(SEGMENTS.index, SHARED), strict=True))
_LAI_SITES = np.flatnonzero(np.isin(SITE_JOINTS, list(_CARRIES)))
LAI = Layout(
    BODY.standing[_TURNING],
    BODY.heading_weights[_TURNING],
    _LAI_SITES,
    np.array([_CARRIES[joint] for joint in SITE_JOINTS[_LAI_SITES]]),
    np.array([POINTS.index(f"{body}_{side}") for side in "lr" for body in ("calcn", "toes")]),
    joint_rotations,
)
"""OpenSim's 16 segments, with every site but the head: 139 features."""
