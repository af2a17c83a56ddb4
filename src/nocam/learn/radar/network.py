"""The shipped radar model: a coarse pose from the encoder, refined by diffusion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, pi, sqrt
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss

from nocam.body.keypoint_shape import KEYPOINTS, TO_LIMBS, named
from nocam.learn.diffusion import add_noise, ddim, paired_noise
from nocam.learn.radar.denoiser import HISTORY, Cloud, Denoiser
from nocam.learn.radar.encoder import SCENE_SIZE, Coarse, Encoder, FirstStage, turn
from nocam.learn.radar.features import merged
from nocam.learn.recipe import Batch, Graph, Network
from nocam.radar.familiarity import TRAITS
from nocam.radar.locator import MAX_POINTS

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.learn.radar.recipe import RadarRecipe

_COVERAGE = 0.9
_LARGEST_RESIDUAL = 4.0
_DENOISED_FRAMES = 192
_POSE = KEYPOINTS * 3
_LEFT, _RIGHT = named("hip", "shoulder").reshape(2, 2).T.tolist()
_NEW_PERSON = torch.full((KEYPOINTS,), 0.6)
"""How much more each keypoint errs on a new body, from leaving out MARS's people in turn."""
for _name, _factor in {"hip": 0.4, "knee": 1.6, "ankle": 1.1, "elbow": 0.4, "wrist": 1.1}.items():
    _NEW_PERSON[named(_name)] = _factor
_KINDS = "real mm", "real without position mm", "simulated mm"


@dataclass(frozen=True)
class _Given:
    """All that the denoiser needs of some frames, computed once for every step and hypothesis."""

    pose: Float[Tensor, "frame 1 17 3"]
    unit: Float[Tensor, "frame 1 17 1"]
    """Diffusion works on the coarse pose's error, in this unit, so a sample of zero is the coarse pose."""
    context: Float[Tensor, "#frame 17 width"]
    cloud: Cloud | None
    lengths: Float[Tensor, "frame 16"] | None


class Schedule:
    """Noise levels, each as the share of the variance that is still signal. These follow a cosine from pure noise."""

    def for_sampling(self, steps: int) -> list[float]:
        """Rising, and below 1."""
        return [cos(pi / 2 * (1 - step / steps)) ** 2 for step in range(steps)]

    def for_training(self, count: int) -> Float[Tensor, " count"]:
        """Drawn at random. Pure noise comes most often, since the first step decides the most."""
        return (torch.rand(count) * 1.3).clamp(max=1).mul(pi / 2).cos().square()


class RadarNetwork(Network):
    """A recipe may bring its own first stage and noise schedule."""

    noise: Tensor
    radius: Tensor
    """For each joint, the 90% radius over the encoder's spread; fitted on the hardest kind of validation frames."""
    familiar: Tensor
    """The range of each trait in the training data."""

    def __init__(
        self, recipe: RadarRecipe, encoder: FirstStage | None = None, schedule: Schedule | None = None
    ) -> None:
        super().__init__()
        self.recipe, self.schedule = recipe, schedule or Schedule()
        self.encoder = (encoder or Encoder(recipe.width, recipe.layers)).requires_grad_(not recipe.frozen)
        widths = self.encoder.joint_width, self.encoder.point_width
        sizes = recipe.denoiser_width, recipe.denoiser_blocks, recipe.heads, recipe.neighbours
        self.denoiser = Denoiser(recipe.conditions, *widths, *sizes) if recipe.conditions else None
        self.kept = self.schedule.for_sampling(recipe.denoising_steps)
        noise = paired_noise(recipe.hypotheses, KEYPOINTS, 3)
        noise[(recipe.hypotheses - 1) // 2] *= 1 - recipe.hypotheses % 2  # the one without an opposite
        self.register_buffer("noise", noise, persistent=False)
        self.register_buffer("radius", torch.full((KEYPOINTS,), 2.0))
        self.register_buffer("familiar", torch.zeros(2, len(TRAITS)))

    def _encode(self, batch: Batch) -> Coarse:
        cold = batch["scene"].new_zeros(batch["scene"].shape[1], self.encoder.state_size)
        return self.encoder(batch["points"], batch["mask"], batch["scene"], cold)

    def _given(self, coarse: Coarse, batch: Batch, past: Tensor, some: Tensor | slice = slice(None)) -> _Given:
        """`past` is the coarse poses, after the `HISTORY` before them. No gradient goes back to the first stage."""
        assert self.denoiser

        def frames(series: Tensor) -> Tensor:
            return merged(series.detach())[some]

        pose = frames(coarse.pose)
        history = torch.cat([past[age : age - HISTORY] for age in range(HISTORY)]).detach()
        history = history.reshape(HISTORY, -1, KEYPOINTS, 3)[:, some]
        context, lengths = self.denoiser.context(frames(coarse.joints), (history - pose) * 8)
        cloud = None
        if self.denoiser.local:
            places = frames(batch["points"][:3].permute(1, 2, 3, 0)) - frames(coarse.pelvis)
            cloud = self.denoiser.local.prepare(places, frames(coarse.point_features), frames(batch["mask"]))
        return _Given(pose.unsqueeze(1), frames(coarse.spread).unsqueeze(1) / sqrt(3), context, cloud, lengths)

    def _velocity(self, noisy: Tensor, kept: Tensor, given: _Given) -> Tensor:
        assert self.denoiser
        return self.denoiser(given.pose + given.unit * noisy, noisy, kept, given.context, given.cloud)

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        self.encoder.train(self.training and not self.recipe.frozen)
        coarse, scored = self._encode(batch), batch["scored"]
        pelvis = batch["keypoints"][:, :, :1]
        truth = batch["keypoints"] - pelvis
        error, spread = _length(coarse.pose - truth)[scored], coarse.spread[scored][..., 0]
        change = _length((coarse.pose + coarse.pelvis - batch["keypoints"]).diff(dim=0)).mean(-1)
        losses = {
            "pose": 10 * error.mean(),
            "pelvis": 4 * _length(coarse.pelvis - pelvis)[scored].mean(),
            "change": 5 * (change * scored[1:]).sum() / scored.sum().clamp(min=1),
            "spread": 0.02 * (error.detach() / spread + spread.log()).mean(),
        }
        if coarse.facing is not None and coarse.unturned is not None:  # these only speed the start
            across = (truth[:, :, _LEFT] - truth[:, :, _RIGHT]).sum(2, keepdim=True)
            back = torch.nn.functional.normalize(across[..., ::2], dim=-1)
            facing = back * back.new_tensor([1, -1])
            losses["facing"] = 0.5 * (1 - progress) * (coarse.facing - facing).square().sum(-1)[scored].mean()
            losses["unturned"] = 2 * (1 - progress) * _length(coarse.unturned - turn(truth, back))[scored].mean()
        if self.denoiser and (self.recipe.frozen or progress >= self.recipe.denoiser_from):
            candidates = scored.flatten().nonzero()[:, 0]
            some = candidates[torch.randperm(len(candidates))[: _DENOISED_FRAMES * (1 + self.recipe.frozen)]]
            given, truth = self._given(coarse, batch, _from_cold(coarse.pose), some), truth.flatten(0, 1)[some]
            clean = ((truth.unsqueeze(1) - given.pose) / given.unit).clamp(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
            kept = self.schedule.for_training(len(some)).to(clean).reshape(-1, 1, 1, 1)
            noise = torch.randn_like(clean)
            velocity = self._velocity(add_noise(clean, noise, kept), kept, given)
            losses["diffusion"] = 0.2 * mse_loss(velocity, add_noise(noise, -clean, kept))
            if given.lengths is not None:
                with torch.autocast(truth.device.type, enabled=False):
                    losses["limbs"] = 2 * l1_loss(given.lengths, _length(truth.new_tensor(TO_LIMBS) @ truth))
        return losses

    def _refine(self, coarse: Coarse, batch: Batch, past: Tensor) -> Float[Tensor, "frame 17 3"]:
        """The mean of the hypotheses, relative to the pelvis."""
        if not self.denoiser:
            return coarse.pose.flatten(0, 1)
        given = self._given(coarse, batch, past)

        def predict_clean(noisy: Tensor, step: int) -> Tensor:
            kept = self.kept[step]
            return sqrt(kept) * noisy - sqrt(1 - kept) * self._velocity(noisy, noisy.new_tensor([[[[kept]]]]), given)

        sample = ddim(self.noise + 0 * given.pose, self.kept, predict_clean)
        pose = (given.pose + given.unit * sample).mean(1)
        return pose - pose[:, :1]

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        errors, spreads, kinds = [], [], []
        for batch in batches:
            coarse, scored = self._encode(batch), batch["scored"].flatten()
            pose = self._refine(coarse, batch, _from_cold(coarse.pose))
            truth = batch["keypoints"].flatten(0, 1)
            relative = truth - truth[:, :1]
            misses = pose - relative, coarse.pose.flatten(0, 1) - relative, pose + coarse.pelvis.flatten(0, 1) - truth
            errors.append(_length(torch.stack(misses))[:, scored])
            spreads.append(coarse.spread.flatten(0, 1)[scored, :, 0])
            kind = 2 * batch.get("simulated", False) + batch.get("unplaced", False)
            kinds.append((torch.zeros_like(batch["scored"], dtype=torch.long) + kind).flatten()[scored])
        error, kind = torch.cat(errors, 1), torch.cat(kinds)
        ratios, present = error[0] / torch.cat(spreads), kind.unique().tolist()
        self.radius.copy_(torch.stack([ratios[kind == one].quantile(_COVERAGE, dim=0) for one in present]).amax(0))
        self.familiar.copy_(batches[0]["familiar"])
        names = "pelvis-aligned mm", "coarse mm", "absolute mm"
        figures = dict(zip(names, (1000 * error.mean((1, 2))).tolist(), strict=True))
        if len(present) > 1:
            figures |= {_KINDS[one]: 1000 * error[0, kind == one].mean().item() for one in present}
        return figures

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Any number of frames of one person. docs/radar.md describes the inputs and outputs."""
        points, mask, scene, state = inputs
        hidden, earlier, warm = state.split([self.encoder.state_size, HISTORY * _POSE, 1], -1)
        scene = torch.cat([scene, 0 * scene[:, :1]], -1)  # not mirrored
        batch = {"points": points.permute(2, 0, 1).unsqueeze(2), "mask": mask.unsqueeze(1)}
        coarse = self.encoder(batch["points"], batch["mask"], scene.unsqueeze(1), hidden)
        earlier = earlier.reshape(HISTORY, 1, KEYPOINTS, 3) + (1 - warm) * coarse.pose[:1]
        past = torch.cat([earlier, coarse.pose])
        pose = self._refine(coarse, batch, past)
        own = coarse.spread.reshape(-1, KEYPOINTS) * (self.recipe.own_doubt * self.radius)
        added = _length(pose) * (self.recipe.new_person * _NEW_PERSON)
        return (
            pose + merged(coarse.pelvis),
            (own * own + added * added).sqrt(),
            self.familiar + torch.zeros_like(warm),
            torch.cat([coarse.hidden, past[-HISTORY:].reshape(1, -1), torch.ones_like(warm)], -1),
        )

    def graph(self) -> Graph:
        by_frame = {
            "points": torch.ones(2, MAX_POINTS, 5),
            "mask": torch.ones(2, MAX_POINTS, dtype=torch.bool),
            "scene": torch.ones(2, SCENE_SIZE - 1),
        }
        return Graph(
            {**by_frame, "state": torch.zeros(1, self.encoder.state_size + HISTORY * _POSE + 1)},
            ("keypoints", "uncertainty", "familiar", "next_state"),
            {name: {0: "frame"} for name in by_frame},
        )


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-10).sqrt()


def _from_cold(poses: Float[Tensor, "time batch 17 3"]) -> Tensor:
    """History never reaches into another recording: before the first frame, it is that frame."""
    return torch.cat([poses[:1].expand(HISTORY, -1, -1, -1), poses])
