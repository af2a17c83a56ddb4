"""The combiner: from the IMUs' pose and the radar's points about it, a turn for each joint and a shift for the pelvis.

It works along the line of sight, where the radar is exact in range and Doppler and vague in the angles. Points are
summed up by fixed kernels, some on the body's keypoints and some on a grid. A forward GRU gives the live answer; with a
backward one too, it gives the answer for files.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nocam.body.keypoint_shape import KEYPOINTS, named
from nocam.body.keypoints import keypoints as keypoints_of
from nocam.body.skeleton import JOINT_NAMES, MOVING, Skeleton, joints
from nocam.imu.sites import SITES
from nocam.learn.corpus import moving_levers
from nocam.learn.imu import geometry as geo
from nocam.learn.layers import Recurrent, Residual, add_constants
from nocam.learn.recipe import Batch, Graph, Network
from nocam.radar.locator import MAX_POINTS

if TYPE_CHECKING:
    from jaxtyping import Float

INPUTS = "points", "mask", "wxyz", "velocity", "uncertainty", "sensors", "scene"
_JOINTS, _MOVING = len(JOINT_NAMES), len(MOVING)
_COVERAGE, _BLOCK = 0.9, 32
_SPOTS = named("pelvis", "spine", "thorax", "head", "knee", "ankle", "elbow", "wrist")
# Kernels have a middle and a width in four measures: sideways, upward, toward the radar, and Doppler speed.
_NARROW, _WIDE = (0.25, 0.4, 0.09, 0.35), (0.3, 0.35, 0.25, 1.2)
_GRID = [
    *(((0, 0, depth, speed), (1, 2, 0.13, 0.2 + 0.25 * abs(speed)))
      for depth, speed in product((-0.4, -0.15, 0.07, 0.3, 0.55), (-1.5, -0.5, 0, 0.5, 1.5))),
    *(((0, up, 0, 0), (1, 0.25, 1, 3)) for up in (-0.8, -0.3, 0.2, 0.7)),
    *(((side, 0, 0, 0), (0.2, 2, 1, 3)) for side in (-0.45, 0.45)),
    ((0, 0, 0, 0), (0.6, 2, 0.6, 5)),
]  # fmt: skip
_ON_BODY = 2 * len(_SPOTS)
_KERNELS = _ON_BODY + len(_GRID)
_FEATURES = 5 * _KERNELS + 4 * _ON_BODY + 2 * len(_GRID) + 8 * KEYPOINTS + 18 + _JOINTS + len(SITES) + 15
_PULLED_BY = {"hip": "knee", "knee": "ankle", "ankle": "ankle", "shoulder": "elbow", "elbow": "wrist"}
_TURNS = 4 * 3 * _MOVING


class _Frames(NamedTuple):
    """In axes that are turned so that the radar looks at the pelvis along -Z."""

    features: Float[Tensor, "frame feature"]
    axes: Float[Tensor, "frame 3 3 moving"]
    pulls: Float[Tensor, "frame 3 moving"]
    """From the far end of each joint's bone toward the points near it."""
    facing: Float[Tensor, "frame 2 1"]
    """The cosine and sine of the pelvis's heading."""
    sight: Float[Tensor, "frame 2 1"]
    """The same of the turn from these axes to the world's."""


def _turn(vectors: Float[Tensor, "frame 3 item"], by: Float[Tensor, "frame 2 1"], sign: int = 1) -> Tensor:
    """About the vertical."""
    (x, y, z), (cos, sin) = vectors.split(1, 1), by.split(1, 1)
    sin = sin if sign > 0 else -sin
    return torch.cat([cos * x + sin * z, y, cos * z - sin * x], 1)


def _turned_axes(axes: Float[Tensor, "frame 3 3 moving"], turns: Float[Tensor, "frame 3 moving"]) -> Tensor:
    """After the rotations whose quaternions are (1, `turns`), normalised."""
    turns, vectors = turns.repeat(1, 1, 3), axes.flatten(2)
    sideways = geo.cross(turns, vectors)
    return vectors + (sideways + geo.cross(turns, sideways)) * (2 / (1 + geo.dot(turns, turns)))


class Describe(nn.Module):
    """Nothing here is learnt."""

    levers: Tensor
    to_keypoints: Tensor
    grid: Tensor
    widths: Tensor
    pulled_by: Tensor

    def __init__(self) -> None:
        super().__init__()
        skeleton, spots = Skeleton.from_height(), _SPOTS.tolist()
        pulled_by = np.full(_JOINTS, spots.index(named("thorax")[0]))
        for joint, keypoint in _PULLED_BY.items():
            pulled_by[joints(joint)] = [spots.index(one) for one in named(keypoint)]
        middles, widths = zip(*_GRID, strict=True)
        constants = {
            "levers": moving_levers(skeleton) / skeleton.height,
            "to_keypoints": keypoints_of(np.eye(_JOINTS)).T,
            "grid": np.transpose(middles),
            "widths": np.transpose([*[_NARROW] * len(spots), *[_WIDE] * len(spots), *widths]),
            "pulled_by": np.eye(len(spots))[pulled_by[MOVING]].T,
        }
        add_constants(self, constants)

    def forward(self, *inputs: Tensor) -> _Frames:
        """The `INPUTS`, for frames in one axis."""
        points, mask, wxyz, velocity, uncertainty, sensors, scene = inputs
        pelvis, miss, interval, radar_height, stature = scene.unsqueeze(-1).split([3, 3, 1, 1, 1], 1)
        level = -torch.cat([pelvis[:, 2:], pelvis[:, :1]], 1)
        sight, distance = level / geo.length(level), geo.length(pelvis)
        points = torch.where(mask.unsqueeze(1), points.transpose(1, 2), 0)
        axes = geo.from_quaternions(wxyz.unsqueeze(1)).flatten(0, 1).flatten(2)
        vectors = torch.cat([pelvis, miss, axes, velocity.transpose(1, 2), points[:, :3]], -1)
        parts = _turn(vectors, sight, -1).split([1, 1, 3 * _MOVING, KEYPOINTS, MAX_POINTS], -1)
        pelvis, miss, axes, velocity, places = parts
        pose = axes @ self.levers @ self.to_keypoints * stature
        axes = axes.reshape(-1, 3, 3, _MOVING)
        first = axes[..., :1].flatten(1, 2)
        facing = torch.cat([first[:, :1] + first[:, 8:], first[:, 2:3] - first[:, 6:7]], 1)
        facing = facing / geo.length(facing, 0.01)

        # Without Doppler, every point seems to move with the pelvis.
        doppler, intensity, counted = points[:, 3:4], points[:, 4:], mask.unsqueeze(1).float()
        expected = geo.dot(velocity, pose + pelvis) / geo.length(pose + pelvis)
        carried, has_doppler = expected[..., :1], doppler.abs() < 1e3
        speeds = torch.cat([expected - carried, torch.where(has_doppler, doppler - carried, 0).clamp(-4, 4)], -1)
        places = torch.cat([pose + pelvis, places], -1)
        measures = torch.cat([places[:, :2] - pelvis[:, :2], distance - geo.length(places), speeds], 1)
        body, seen = measures.split([KEYPOINTS, MAX_POINTS], -1)
        count = counted.sum(-1, keepdim=True)
        loudness = torch.where((intensity > 0) & (intensity < 1e30), intensity, 1).sqrt() * counted
        loudness = loudness * (count / (count + 8) / (loudness.sum(-1, keepdim=True) + 1e-20))

        spots = body[..., _SPOTS.tolist()]
        middles = torch.cat([spots, spots, self.grid + torch.zeros_like(carried)], -1)
        mass, pulls = self._sums(seen, loudness, middles, self.widths)
        grid = middles[..., _ON_BODY:], self.widths[:, _ON_BODY:]
        own_mass, _ = self._sums(body, torch.ones_like(expected) / KEYPOINTS, *grid)
        mass, own_mass, on_body = (mass + 1e-4).sqrt(), (own_mass + 1e-4).sqrt(), pulls[..., :_ON_BODY]
        stirs = torch.cat([torch.zeros_like(on_body[:, :2]), on_body[:, 3:]], 1)
        ends = axes[..., [0, MOVING.tolist().index(joints("head")[0])]].flatten(2)
        of_body = [4 * pose, velocity.clamp(-4, 4), ends, 8 * miss, 2 * on_body[:, :3], 2 * stirs]
        of_body = _turn(torch.cat(of_body, -1), facing, -1).split([2 * KEYPOINTS + 6, 1 + 2 * _ON_BODY], -1)
        features = [
            3 * mass - 1, 2 * pulls, 3 * own_mass - 1, 4 * (mass[..., _ON_BODY:] - own_mass), of_body[0],
            of_body[1][:, ::2], 4 * body[:, 2:3], body[:, 3:], (uncertainty + 0.01).log() + 2, sensors.float(),
            8 * miss[:, ::2], facing, distance - 3, pelvis[:, 1:2], 4 * (pelvis[:, 1:2] + radar_height - 0.8), carried,
            8 * (stature - 1.75), (10 * interval.clamp(0.02, 0.5)).log(), (count + 1).log() - 3,
            (has_doppler * counted).sum(-1, keepdim=True) / (count + 1), radar_height - 1.2,
        ]  # fmt: skip
        pulls = on_body[:, :3, len(_SPOTS) :] @ self.pulled_by
        return _Frames(torch.cat([one.flatten(1) for one in features], 1), axes, pulls, facing, sight)

    def _sums(
        self, measures: Float[Tensor, "frame 4 point"], weights: Float[Tensor, "frame 1 point"],
        middles: Float[Tensor, "frame 4 kernel"], widths: Float[Tensor, "4 kernel"],
    ) -> tuple[Float[Tensor, "frame 1 kernel"], Float[Tensor, "frame 4 kernel"]]:  # fmt: skip
        """Each kernel's weight of points, and how many widths their mean lies from its middle."""
        sharp = widths**-2
        powers = torch.cat([torch.ones_like(weights), measures, measures * measures], 1)
        factors = [-0.5 * (middles * middles * sharp).sum(1, keepdim=True), middles * sharp, 0 * middles - 0.5 * sharp]
        parts = powers.transpose(1, 2), torch.cat(factors, 1), powers[:, :5] * weights
        # In training, a few frames at a time stay in the processor's cache.
        blocks = zip(*(part.split(_BLOCK) for part in parts), strict=True) if self.training else [parts]
        summed = torch.cat([moments @ (rows @ columns).clamp_(min=-30).exp_() for rows, columns, moments in blocks])
        mass, sums = summed.split([1, 4], 1)
        return mass, (sums - mass * middles) / ((mass + 0.01) * widths.clamp(max=0.5))


class _Head(nn.Module):
    along: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, width), Residual(width), nn.LayerNorm(width))
        self.out = nn.Linear(width, _TURNS + 6 + _JOINTS)
        for parameter in self.out.parameters():
            nn.init.zeros_(parameter)
        arms = np.isin(MOVING, joints("collar", "shoulder", "elbow"))
        self.register_buffer("along", torch.tensor(np.stack([arms, ~arms, 0 * arms])).float(), persistent=False)

    def forward(self, hidden: Tensor, frames: _Frames) -> tuple[Tensor, Tensor, Tensor]:
        """The turns, the pelvis's shift, and the logarithm of the share of each joint's uncertainty that is left."""
        out = self.out(self.layers(hidden)).float().flatten(0, 1)
        turns, shifts, left = out.split([_TURNS, 6, _JOINTS], 1)
        with torch.autocast(out.device.type, enabled=False):
            # A sensor's error stays in its own axes, a habit in the body's, and the radar's word in its own.
            own, of_body, seen, gains = turns.reshape(-1, 3, 4 * _MOVING).split(_MOVING, -1)
            pulls = _turn(of_body, frames.facing) + seen + gains * frames.pulls
            turns = (frames.axes * own.unsqueeze(1)).sum(2) + geo.cross((frames.axes * self.along).sum(2), pulls)
            of_body, seen = shifts.reshape(-1, 3, 2).split(1, -1)
            return 0.02 * turns, 0.03 * (_turn(of_body, frames.facing) + seen), 0.1 * left


class FusionNetwork(Network):
    radius: Tensor
    """A factor on each head's and joint's uncertainty, fitted on the validation people."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.width, self.describe = width, Describe()
        self.first = nn.Sequential(nn.Linear(_FEATURES, width), nn.Dropout(dropout), Residual(width))
        self.forth, self.back = Recurrent(width), Recurrent(width)
        self.live, self.ahead = _Head(width, width), _Head(2 * width, width)
        self.register_buffer("radius", torch.ones(2, 1, _JOINTS))

    def _run(self, inputs: Sequence[Tensor], state: Tensor) -> tuple[_Frames, list[Tensor], Tensor]:
        """From (time, batch, ...) inputs: both heads' turns, shifts and uncertainty, and the next state."""
        flat = [one.flatten(0, 1) for one in inputs]
        with torch.no_grad(), torch.autocast(state.device.type, enabled=False):
            frames = self.describe(*flat)
        hidden = self.first(frames.features.reshape(-1, int(state.shape[0]), _FEATURES)).float()
        with torch.autocast(state.device.type, enabled=False):
            past, state = self.forth(hidden, state)
            future = self.back(past.flip(0), torch.zeros_like(state))[0].flip(0)
        heads = self.live(past, frames), self.ahead(torch.cat([hidden, future], -1), frames)
        turns, shifts, left = (torch.stack(pair) for pair in zip(*heads, strict=True))
        return frames, [turns, shifts, (flat[INPUTS.index("uncertainty")] + 0.01) * left.exp()], state

    def _errors(self, batch: Batch) -> dict[str, Tensor]:
        """Each is (head, time, window, ...). The last head stands for the IMUs and the anchor as they were."""
        shape = batch["scene"].shape[:2]
        cold = batch["scene"].new_zeros(shape[1], self.width)
        frames, (turns, shifts, uncertainty), _ = self._run([batch[name] for name in INPUTS], cold)
        with torch.autocast(cold.device.type, enabled=False):
            scene = batch["scene"].flatten(0, 1).unsqueeze(-1)
            axes = geo.from_quaternions(batch["true_wxyz"]).flatten(0, 1).flatten(2)
            shift = batch["true_place"].flatten(0, 1).unsqueeze(-1) - scene[:, :3]
            axes, shift = _turn(axes, frames.sight, -1), _turn(shift, frames.sight, -1)
            posed = [_turned_axes(frames.axes, one) for one in turns]
            misses = torch.stack(posed if self.training else [*posed, frames.axes.flatten(2)]) - axes
            shifts = shifts if self.training else torch.cat([shifts, 0 * shifts[:1]])
            errors = {
                "axes": misses, "joints": misses @ self.describe.levers * scene[:, -1:],
                "place": (shifts - shift)[:, :, ::2], "uncertainty": uncertainty,
            }  # fmt: skip
        return {name: values.unflatten(1, shape) for name, values in errors.items()}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        errors = self._errors(batch)
        distances = geo.length(errors["joints"], 1e-3)
        short = distances.detach()[..., 0, :] - errors["uncertainty"]
        return {
            "pose": 10 * distances.mean(),
            "change": 5 * geo.length(errors["joints"].diff(dim=1), 1e-3).mean(),
            "axes": geo.length(errors["axes"], 1e-2).mean(),
            "place": 4 * geo.length(errors["place"], 1e-3).mean(),
            "radius": 2 * torch.maximum(_COVERAGE * short, (_COVERAGE - 1) * short).mean(),
        }

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        parts = [self._errors(batch) for batch in batches]
        errors = {name: torch.cat([part[name].flatten(1, 2) for part in parts], 1) for name in parts[0]}
        ratios = geo.length(errors["joints"][:2])[:, :, 0] / errors["uncertainty"]
        self.radius.copy_(ratios.quantile(_COVERAGE, dim=1, keepdim=True))
        pose = 1000 * geo.length(errors["joints"] @ self.describe.to_keypoints).mean((1, 2, 3))
        place = 100 * geo.length(errors["place"]).mean((1, 2, 3))
        names = "files mm", "live mm", "IMUs mm", "files cm", "live cm", "anchor cm"
        return dict(zip(names, torch.cat([pose[[1, 0, 2]], place[[1, 0, 2]]]).tolist(), strict=True))

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Any number of frames. The outputs' first axis is the head: live, then looking ahead."""
        *series, state = inputs
        frames, (turns, shifts, uncertainty), state = self._run([one.unsqueeze(1) for one in series], state)
        moves = torch.stack([_turn(one, frames.sight) for one in torch.cat([turns, shifts], -1).unbind(0)])
        turns, shifts = moves.transpose(2, 3).split([_MOVING, 1], 2)
        return turns, shifts[:, :, 0], uncertainty * self.radius, state

    def graph(self) -> Graph:
        shapes = (MAX_POINTS, 5), (MAX_POINTS,), (_MOVING, 4), (KEYPOINTS, 3), (_JOINTS,), (len(SITES),), (9,)
        by_frame = {name: torch.ones(2, *shape) for name, shape in zip(INPUTS, shapes, strict=True)}
        by_frame |= {name: by_frame[name].bool() for name in ("mask", "sensors")}
        return Graph(
            {**by_frame, "state": torch.zeros(1, self.width)},
            ("turns", "shift", "radius", "next_state"),
            {name: {0: "frame"} for name in by_frame},
        )
