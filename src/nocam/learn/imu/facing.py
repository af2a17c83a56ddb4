"""The `imu-facing` recipe: the network behind `nocam.imu.facing`, which calibration uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from nocam.body import rotations as rot
from nocam.body.editing import standing_world
from nocam.body.skeleton import FOLLOWS
from nocam.imu.facing import ROLES, WINDOW
from nocam.imu.faults import TYPICAL, lose
from nocam.imu.recording import TICK, ImuFrames
from nocam.imu.simulate import sense
from nocam.imu.sites import SITE_JOINTS, SITES
from nocam.learn.corpus import FPS, VALIDATION_SUBJECTS, Corpus, corpus_credits, split_corpus
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.data import STRIDE, mean_over_ticks
from nocam.learn.imu.features import known
from nocam.learn.recipe import Arrays, Batch, Graph, Network, Recipe

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_STANDING = np.stack([standing_world(pose)[SITE_JOINTS] for pose in ROLES])
_ROLES = np.stack(list(ROLES.values()))
_VIEWS = 3


class FacingData:
    def __init__(self, training: Corpus, validation: Corpus, windows: int) -> None:
        self.corpus, self.windows, self.credits = training, windows, corpus_credits(training)
        self.validation = [self._batch(validation, np.random.default_rng(seed), False) for seed in range(8)]

    def sample(self, rng: np.random.Generator) -> Arrays:
        return self._batch(self.corpus, rng, True)

    def _batch(self, corpus: Corpus, rng: np.random.Generator, augment: bool) -> Arrays:
        """Every sensor's turn since standing, in a world in which the wearer faced a random way."""
        windows = corpus.windows(rng, self.windows, STRIDE * WINDOW, augment)
        time, segments = np.arange(STRIDE * WINDOW) / FPS, windows.world[:, :, FOLLOWS[SITE_JOINTS]]
        sensed = sense(time, segments, windows.positions, TYPICAL.scaled(rng.uniform(0.3, 1.3)), rng)
        ticks = slice(STRIDE - 1, None, STRIDE)
        each = (self.windows, 1, len(SITES))
        facing = rng.uniform(-np.pi, np.pi, each).astype(np.float32)
        pose = rng.integers(len(ROLES), size=self.windows)
        turns = rot.multiply(sensed.wxyz[:, ticks], rot.between(_STANDING[pose, None], rot.about(rot.Y, -facing)))
        acceleration = mean_over_ticks(sensed.acceleration) + np.where(
            rng.random((*each, 1)) < 0.1, np.float32(np.nan), 0
        )
        lost = (rng.random(each) < 0.1) & (rng.random(turns.shape[:-1]) < 0.2)
        frames = lose(ImuFrames(time[ticks], turns, acceleration, sensed.insoles), lost)
        return {
            "wxyz": frames.wxyz.swapaxes(1, 2).reshape(-1, WINDOW, 4),
            "acceleration": frames.acceleration.swapaxes(1, 2).reshape(-1, WINDOW, 3),
            "role": _ROLES[pose].ravel(),
            "facing": np.stack([np.cos(facing), np.sin(facing)], -1).reshape(-1, 2),
        }


def own_vectors(
    wxyz: Float[Tensor, "window tick 4"], acceleration: Float[Tensor, "window tick 3"]
) -> tuple[Float[Tensor, "window 3 3 tick"], Float[Tensor, "window 2 tick"], Float[Tensor, "window 3 3 tick"]]:
    """Up, spin and acceleration in the sensor's own axes, so at any heading; what was known; and those axes."""
    with torch.autocast(wxyz.device.type, enabled=False):
        (wxyz, seen), (acceleration, felt) = known(wxyz), known(acceleration.transpose(1, 2))
        axes = geo.from_quaternions(wxyz[:, None])[:, 0]
        spin = geo.turn_between(torch.cat([axes[..., :1], axes[..., :-1]], -1), axes) / TICK
        spin, acceleration = (geo.in_own_axes(axes, vectors) for vectors in (spin, acceleration))
        vectors = torch.stack([axes[:, 1] * 3, *(v / geo.length(v, 1).sqrt() for v in (spin, acceleration / 2))], 1)
    return vectors, torch.cat([seen.transpose(1, 2)[:, :1], felt[:, :1]], 1), axes


class FacingNetwork(Network):
    """Gives a von Mises distribution as one vector: it points at (cos, sin) of the facing, as long as it is sure."""

    views: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.role = nn.Conv1d(11, width, 4, stride=2), nn.Embedding(_ROLES.size, width)
        self.convolutions = nn.Sequential(
            nn.SiLU(), nn.Conv1d(width, width, 3, stride=2), nn.SiLU(),
            nn.Conv1d(width, 2 * width, 3, stride=2), nn.SiLU(),
        )  # fmt: skip
        self.output = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2))
        views = rot.to_matrix(rot.about(rot.Y, np.arange(_VIEWS) * 2 * np.pi / _VIEWS))
        self.register_buffer("views", torch.tensor(views, dtype=torch.float32), persistent=False)

    def _evidence(self, vectors: Tensor, flags: Tensor, role: Int[Tensor, " window"]) -> Float[Tensor, "window 2"]:
        hidden = self.first(torch.cat([vectors.flatten(1, 2), flags], 1)) + self.role(role)[..., None] * 0.3
        return self.output(self.convolutions(hidden).mean(-1)).float() * 10

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        vectors, flags, _ = own_vectors(batch["wxyz"], batch["acceleration"])
        evidence = self._evidence(vectors, flags, batch["role"])
        return {"surprise": von_mises_surprise(evidence, batch["facing"]).mean()}

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The mean over a few turned views, so that no facing is favoured."""
        wxyz, acceleration, role = inputs
        vectors, flags, _ = own_vectors(wxyz, acceleration)
        # A facing's (cos, sin) are its (z, x).
        answers = [self._evidence(view @ vectors, flags, role) @ view[::2, ::2].T for view in self.views]
        return (torch.stack(answers).mean(0),)

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        evidence = torch.cat([self.infer(b["wxyz"], b["acceleration"], b["role"])[0] for b in batches])
        facing = torch.cat([batch["facing"] for batch in batches])
        error = torch.cosine_similarity(evidence, facing).clamp(-1, 1).acos().rad2deg()
        return {"surprise": von_mises_surprise(evidence, facing).mean().item(), "median error": error.median().item()}

    def graph(self) -> Graph:
        inputs = {
            "wxyz": torch.full((2, WINDOW, 4), 0.5),
            "acceleration": torch.zeros(2, WINDOW, 3),
            "role": torch.arange(2),
        }
        return Graph(inputs, ("evidence",), {name: {0: "window"} for name in inputs})


def von_mises_surprise(evidence: Tensor, facing: Tensor) -> Tensor:
    """The negative log-likelihood, less that of knowing nothing."""
    concentration = evidence.norm(dim=-1)
    return concentration + torch.special.i0e(concentration).log() - (evidence * facing).sum(-1)


@dataclass(frozen=True)
class FacingRecipe(Recipe):
    """Which way the wearer faced while standing, from two seconds of one moving sensor."""

    name: ClassVar[str] = "imu-facing"
    kind: ClassVar[str] = "imu-facing"

    steps: int = 6000
    learning_rate: float = 4e-3
    width: int = 96
    batch_windows: int = 24
    validation_subjects: tuple[str, ...] = VALIDATION_SUBJECTS

    def data(self, paths: Sequence[Path]) -> FacingData:
        return FacingData(*split_corpus(paths, self.validation_subjects, 0.5), self.batch_windows)

    def network(self) -> FacingNetwork:
        return FacingNetwork(self.width)
