"""The `imu-mounting` recipe: the network behind `nocam.imu.evidence`, which calibration uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, pad, silu

from nocam.body import rotations as rot
from nocam.body.skeleton import FOLLOWS
from nocam.imu.evidence import DOUBTS, ERROR_UNITS, HANGING, HEADING_SHARES, with_errors
from nocam.imu.faults import TYPICAL, lose
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import sense
from nocam.imu.sites import MIRRORED, SITE_GROUPS, SITE_JOINTS, SITES
from nocam.learn.corpus import FPS, VALIDATION_SUBJECTS, Corpus, corpus_credits, split_corpus
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.data import STRIDE, mean_over_ticks
from nocam.learn.imu.facing import own_vectors, von_mises_surprise
from nocam.learn.recipe import Arrays, Batch, Graph, Network, Recipe

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_SITES = len(SITES)
_COUNT_ODDS = np.array([1, 2, 5, 3, 3, 7, 5, 3, 2, 1, 1, 1, 1]) / 35
_TICKS, _TICK_ODDS = (39, 78), (0.3, 0.7)
_PATCH, _VECTORS, _SCALARS = 3, 8, 16
_VIEWS = 2  # sensor sets drawn from each stretch of motion
_ASTRAY_ODDS = np.array([0.08, 0.08, 0.2, 0.12, 0.2, 0.06, 0.06, 0.06])[SITE_GROUPS]
_TAILS = 8  # Student's degrees of freedom: some people move in ways that no corpus has


class MountingData:
    def __init__(self, training: Corpus, validation: Corpus, sensors: int) -> None:
        self.corpus, self.sensors, self.credits = training, sensors, corpus_credits(training)
        counts = (2, 3, 3, 5, 6, 6, 6, 7, 7, 8, 13, 13)
        self.validation = [
            self._batch(validation, np.random.default_rng(seed), count, _TICKS[-1], False)
            for seed, count in enumerate(counts)
        ]

    def sample(self, rng: np.random.Generator) -> Arrays:
        return self._batch(self.corpus, rng, 1 + rng.choice(_SITES, p=_COUNT_ODDS), rng.choice(_TICKS, p=_TICK_ODDS))

    def _batch(self, corpus: Corpus, rng: np.random.Generator, count: int, ticks: int, augment: bool = True) -> Arrays:
        """Arrays with the axes (window, sensor, ...); every window has `count` sensors."""
        ticks = ticks if corpus.holds(STRIDE * ticks) else _TICKS[0]
        windows = corpus.windows(rng, max(self.sensors // (_VIEWS * max(count, 4)), 1), STRIDE * ticks, augment)
        time, segments = np.arange(STRIDE * ticks) / FPS, windows.world[:, :, FOLLOWS[SITE_JOINTS]]
        faults = replace(TYPICAL.scaled(rng.uniform(0, 1.5)), mounting=0, heading=0, placement=1)
        sensed = sense(time, segments, windows.positions, faults, rng)
        turns = rot.multiply(sensed.wxyz[:, STRIDE - 1 :: STRIDE], rot.inverse(HANGING)).swapaxes(1, 2)
        acceleration = mean_over_ticks(sensed.acceleration).swapaxes(1, 2)

        rows = np.arange(len(turns)).repeat(_VIEWS)[:, None]
        draws = rng.random((len(rows), _SITES))
        site = np.where(rng.random(rows.shape) < 0.75, draws[:, SITE_GROUPS], draws).argsort(1)[:, :count]
        worn = np.take_along_axis(_mix_ups(rng, site), site, 1)

        low, high = np.log(DOUBTS)
        doubt = np.exp(rng.uniform(low - 0.5, high - 0.4, rows.shape) + rng.normal(0, 0.45, site.shape)).clip(*DOUBTS)
        errors = rng.standard_normal((*site.shape, 4)) * doubt[..., None]
        # The facing that calibration starts from can be far off, above all on another kind of segment.
        odds = np.where(SITE_GROUPS[worn] == SITE_GROUPS[site], _ASTRAY_ODDS[site], 0.4)
        astray = (rng.random(site.shape) < odds) * rng.uniform(0.3 * np.pi, 1.7 * np.pi, site.shape)
        applied = errors * ERROR_UNITS + astray[..., None] * [1, 0, -1, 0]
        sensors = with_errors(turns[rows, worn], acceleration[rows, worn], applied[:, :, None].astype(np.float32))
        frames = ImuFrames(time[STRIDE - 1 :: STRIDE], *sensors, sensed.insoles)
        frames.acceleration[rng.random(len(rows)) < 0.1] = np.nan
        frames = lose(frames, (rng.random((*site.shape, 1)) < 0.05) & (rng.random((*site.shape, ticks)) < 0.2))

        share = HEADING_SHARES[site] / HEADING_SHARES[site].sum(1, keepdims=True)
        errors[..., 0] -= (share * errors[..., 0]).sum(1, keepdims=True)
        variance = np.repeat(doubt[..., None] ** 2, 4, -1)
        variance[..., 0] = variance[..., 0] * (1 - 2 * share) + ((share * doubt) ** 2).sum(1, keepdims=True)
        floats = {"doubt": doubt, "errors": errors, "variance": variance + 1e-3, "astray": astray}
        return {
            "wxyz": frames.wxyz, "acceleration": frames.acceleration, "site": site, "worn": worn,
            **{name: array.astype(np.float32) for name, array in floats.items()},
        }  # fmt: skip


def _mix_ups(rng: np.random.Generator, site: Int[np.ndarray, "window sensor"]) -> Int[np.ndarray, "window site"]:
    """Where the sensor that is said to be at each site really is: some windows swap sides, and some two sites."""
    worn = np.tile(np.arange(_SITES), (len(site), 1))
    for row, kind in enumerate(rng.random(len(site))):
        one = rng.choice(site[row])
        if kind < 0.16:
            arms = (SITE_GROUPS == 3) | (SITE_GROUPS == 4)
            swapped = (SITE_GROUPS[one] == SITE_GROUPS, arms == arms[one], True)[rng.choice(3, p=(0.55, 0.3, 0.15))]
            worn[row] = np.where(swapped, MIRRORED, worn[row])
        elif kind < 0.28:
            other = rng.choice(site[row]) if rng.random() < 0.5 else rng.integers(_SITES)
            worn[row, [one, other]] = other, one
    return worn


class _Exchange(nn.Module):
    """Each sensor sends the others a few vectors, and compares what it hears with its own. No heading is special."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.send = nn.LayerNorm(width), nn.Linear(width, 6 * _VECTORS + _SCALARS)
        self.trust = nn.Parameter(0.3 * torch.randn(_SITES * _SITES, _VECTORS + _SCALARS))
        self.hear, self.site = nn.Linear(6 * _VECTORS + _SCALARS, width), nn.Embedding(_SITES, width)
        self.over_time, self.out = nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(
        self,
        hidden: Float[Tensor, "window sensor step width"],
        axes: Float[Tensor, "window sensor step 3 3"],
        site: Int[Tensor, "window sensor"],
        heard: Float[Tensor, "window sensor sensor 1"],
    ) -> Tensor:
        normed = self.norm(hidden)
        vectors, scalars = self.send(normed).float().split([6 * _VECTORS, _SCALARS], -1)
        with torch.autocast(hidden.device.type, enabled=False):
            sent, own = geo.apply(axes, vectors.unflatten(-1, (3, 2 * _VECTORS))).split(_VECTORS, -1)
            weights = ((self.trust[site[:, :, None] * _SITES + site[:, None]] * 3).sigmoid() + 0.01) * heard
            weights = weights / (weights.sum(2, keepdim=True) + 0.1)
            theirs = torch.einsum("wijk,wjtxk->witxk", weights[..., :_VECTORS], sent)
            scalars = torch.einsum("wijk,wjtk->witk", weights[..., _VECTORS:], scalars)
            (x, y, z), (their_x, their_y, their_z) = own.unbind(-2), theirs.unbind(-2)
            compared = [x * their_x + z * their_z, z * their_x - x * their_z, y * their_y]
            message = torch.cat([geo.apply(axes.transpose(-1, -2), theirs).flatten(-2), *compared, scalars], -1)
        padded = pad(normed, (0, 0, 1, 1))
        nearby = self.over_time(torch.cat([padded[:, :, :-2], normed, padded[:, :, 2:]], -1))
        return hidden + self.out(silu(nearby + self.hear(message) + 0.3 * self.site(site)[:, :, None]))


class MountingNetwork(Network):
    """Gives a likelihood and no posterior, so that calibration can add up windows and its own prior."""

    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(11, width, 2 * _PATCH - 1, stride=_PATCH, padding=_PATCH - 1)
        self.site, self.doubt = nn.Embedding(_SITES, 2 * width), nn.Linear(1, width)
        self.second = nn.Linear(width, width)
        self.exchanges = nn.ModuleList(_Exchange(width) for _ in range(rounds))
        self.last = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU())
        self.output = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, 23 + _SITES))

    def _read(self, wxyz: Tensor, acceleration: Tensor, site: Tensor, doubt: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Evidence`, with logits for probabilities. The arguments' axes are (window, sensor, ...)."""
        windows = int(site.shape[0])

        def by_window(values: Tensor) -> Tensor:
            return values.reshape(windows, -1, *values.shape[1:])

        vectors, flags, axes = own_vectors(wxyz.flatten(0, 1), acceleration.flatten(0, 1))
        axes = by_window(axes[..., ::_PATCH].permute(0, 3, 1, 2))
        hidden = by_window(self.first(torch.cat([vectors.flatten(1, 2), flags], 1)).transpose(1, 2))
        scale, shift = (0.3 * self.site(site)[:, :, None]).split(self.second.in_features, -1)
        hidden = self.second(silu(hidden * (1 + scale) + shift)) + 0.3 * self.doubt(doubt.log()[..., None, None])
        heard = ((site[:, :, None] != site[:, None]) / doubt.sqrt()[:, None]).unsqueeze(-1)
        for exchange in self.exchanges:
            hidden = exchange(hidden, axes, site, heard)
        out = self.output(self.last(hidden).mean(2)).float()
        errors, sureness, logits, astray, turn = out.split([4, 16, _SITES, 1, 2], -1)
        given = site.unsqueeze(-1) == torch.arange(_SITES, device=site.device)
        sureness = sureness.reshape(windows, -1, 4, 4) + 0.5 * torch.eye(4, device=site.device)
        return errors * 2, sureness, logits * 2 + 4 * given, astray[..., 0] * 2 - 2, turn * 4

    def _scores(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """The losses, and the miss of the sensors that are about right. The surprise is less the prior's."""
        inputs = (batch[name] for name in ("wxyz", "acceleration", "site", "doubt"))
        errors, sureness, logits, astray, turn = self._read(*inputs)
        in_place, turned = batch["worn"] == batch["site"], batch["astray"] > 0
        right, count = in_place & ~turned, in_place.numel()
        with torch.autocast(errors.device.type, enabled=False):
            information, variance = sureness[right].mT @ sureness[right], batch["variance"][right]
            root = torch.linalg.cholesky(information + torch.diag_embed(1 / variance))
            miss = (
                torch.cholesky_solve(information @ errors[right].unsqueeze(-1), root)[..., 0] - batch["errors"][right]
            )
            squares = (root.mT @ miss.unsqueeze(-1)).square().sum((1, 2))
            narrowing = (root.diagonal(0, 1, 2) * variance.sqrt()).log().sum(-1)
            surprise = (_TAILS + 4) / 2 * (squares / _TAILS).log1p() - narrowing
        direction = torch.stack([batch["astray"].cos(), batch["astray"].sin()], -1)
        losses = {
            "surprise": surprise.sum() / count,
            "sites": 2 * cross_entropy(logits.flatten(0, 1), batch["worn"].flatten()),
            "astray": 2 * binary_cross_entropy_with_logits(astray, turned.float(), in_place.float()),
            "turn": 2 * von_mises_surprise(turn, direction)[in_place & turned].sum() / count,
        }
        return losses, miss

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return self._scores(batch)[0]

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        losses, miss = zip(*map(self._scores, batches), strict=True)
        means = {name: float(np.mean([one[name].item() for one in losses])) for name in losses[0]}
        degrees = torch.cat(miss).abs().median(0).values.cpu().numpy() * np.degrees(ERROR_UNITS)
        misses = {"heading": degrees[0], "twist": degrees[2], "tilt": degrees[1::2].mean()}
        return {"loss": sum(means.values()), **means, **{name: float(value) for name, value in misses.items()}}

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """One window of any number of sensors and ticks."""
        errors, sureness, logits, astray, turn = self._read(*(values[None] for values in inputs))
        return errors[0], sureness[0], logits[0].softmax(-1), astray[0].sigmoid(), turn[0]

    def graph(self) -> Graph:
        by_tick = {"wxyz": torch.full((2, _TICKS[0], 4), 0.5), "acceleration": torch.zeros(2, _TICKS[0], 3)}
        by_sensor = {"site": torch.arange(2), "doubt": torch.ones(2)}
        free = {name: {0: "sensor", 1: "tick"} for name in by_tick} | {name: {0: "sensor"} for name in by_sensor}
        return Graph(by_tick | by_sensor, ("errors", "sureness", "sites", "astray", "turn"), free)


@dataclass(frozen=True)
class MountingRecipe(Recipe):
    """Each sensor's errors of heading and mounting, and its site, from four seconds of all sensors together."""

    name: ClassVar[str] = "imu-mounting"
    kind: ClassVar[str] = "imu-mounting"

    steps: int = 5000
    learning_rate: float = 3e-3
    validate_every: int = 1000
    width: int = 128
    rounds: int = 3
    """How often the sensors exchange messages."""
    batch_sensors: int = 192
    validation_subjects: tuple[str, ...] = VALIDATION_SUBJECTS

    def data(self, paths: Sequence[Path]) -> MountingData:
        return MountingData(*split_corpus(paths, self.validation_subjects, 0.5), self.batch_sensors)

    def network(self) -> MountingNetwork:
        return MountingNetwork(self.width, self.rounds)
