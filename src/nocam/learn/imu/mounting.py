"""The `imu-mounting` recipe: the network behind `nocam.imu.evidence`, which calibration uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, silu

from nocam.body import rotations as rot
from nocam.body.skeleton import FOLLOWS
from nocam.imu.evidence import DOUBTS, ERROR_UNITS, HANGING, HEADING_SHARES, with_errors
from nocam.imu.faults import TYPICAL, lose
from nocam.imu.recording import TICK, ImuFrames
from nocam.imu.simulate import sense
from nocam.imu.sites import MIRRORED, SITE_GROUPS, SITE_JOINTS, SITES
from nocam.learn.corpus import FPS, VALIDATION_SUBJECTS, Corpus, corpus_credits, split_corpus
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.data import STRIDE, mean_over_ticks
from nocam.learn.imu.facing import own_vectors
from nocam.learn.recipe import Arrays, Batch, Graph, Network, Recipe

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_SITES = len(SITES)
_COUNT_ODDS = np.array([1, 2, 5, 3, 3, 7, 5, 3, 2, 1, 1, 1, 1]) / 35
_TICKS, _TICK_ODDS = (39, 78), (0.3, 0.7)
_PATCH, _VECTORS, _SCALARS = 3, 8, 16
_VIEWS = 2  # sensor sets drawn from each stretch of motion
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
        # On another kind of segment, the facing that calibration starts from can be anything.
        astray = (SITE_GROUPS[worn] != SITE_GROUPS[site]) & (rng.random(site.shape) < 0.4)
        applied = errors * ERROR_UNITS + (astray * rng.uniform(-np.pi, np.pi, site.shape))[..., None] * [1, 0, -1, 0]
        sensors = with_errors(turns[rows, worn], acceleration[rows, worn], applied[:, :, None].astype(np.float32))
        frames = ImuFrames(time[STRIDE - 1 :: STRIDE], *sensors, sensed.insoles)
        frames.acceleration[rng.random(len(rows)) < 0.1] = np.nan
        frames = lose(frames, (rng.random((*site.shape, 1)) < 0.05) & (rng.random((*site.shape, ticks)) < 0.2))

        share = HEADING_SHARES[site] / HEADING_SHARES[site].sum(1, keepdims=True)
        errors[..., 0] -= (share * errors[..., 0]).sum(1, keepdims=True)
        variance = np.repeat(doubt[..., None] ** 2, 4, -1)
        variance[..., 0] = variance[..., 0] * (1 - 2 * share) + ((share * doubt) ** 2).sum(1, keepdims=True)
        floats = {"doubt": doubt, "errors": errors, "variance": variance + 1e-3}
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
        self.output = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, 20 + _SITES))

    def _read(self, wxyz: Tensor, acceleration: Tensor, site: Tensor, doubt: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Errors, sureness and the logits of the sites, for arguments with the axes (window, sensor, ...)."""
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
        errors, sureness, logits = self.output(self.last(hidden).mean(2)).float().split([4, 16, _SITES], -1)
        given = site.unsqueeze(-1) == torch.arange(_SITES, device=site.device)
        sureness = sureness.reshape(windows, -1, 4, 4) + 0.5 * torch.eye(4, device=site.device)
        return errors * 2, sureness, logits * 2 + 4 * given

    def _scores(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """For the sensors that are where they are said to be: the surprise, less the prior's, and the miss."""
        errors, sureness, logits = self._read(batch["wxyz"], batch["acceleration"], batch["site"], batch["doubt"])
        right = batch["worn"] == batch["site"]
        with torch.autocast(errors.device.type, enabled=False):
            information, variance = sureness[right].mT @ sureness[right], batch["variance"][right]
            root = torch.linalg.cholesky(information + torch.diag_embed(1 / variance))
            miss = torch.cholesky_solve(information @ errors[right].unsqueeze(-1), root)[..., 0] - batch["errors"][right]
            squares = (root.mT @ miss.unsqueeze(-1)).square().sum((1, 2))
            narrowing = (root.diagonal(0, 1, 2) * variance.sqrt()).log().sum(-1)
            surprise = (_TAILS + 4) / 2 * (squares / _TAILS).log1p() - narrowing
        return surprise, miss, cross_entropy(logits.flatten(0, 1), batch["worn"].flatten())

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        surprise, _, sites = self._scores(batch)
        return {"surprise": surprise.sum() / batch["site"].numel(), "sites": 2 * sites}

    def validate(self, batches: Sequence[Batch]) -> dict[str, float]:
        surprise, miss, sites = zip(*map(self._scores, batches), strict=True)
        degrees = torch.cat(miss).abs().median(0).values.cpu().numpy() * np.degrees(ERROR_UNITS)
        figures = torch.cat(surprise).mean(), torch.stack(sites).mean(), degrees[0], degrees[2], degrees[1::2].mean()
        return dict(zip(("surprise", "sites", "heading", "twist", "tilt"), map(float, figures), strict=True))

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """One window of any number of sensors and ticks."""
        errors, sureness, logits = self._read(*(values[None] for values in inputs))
        return errors[0], sureness[0], logits[0].softmax(-1)

    def graph(self) -> Graph:
        by_tick = {"wxyz": torch.full((2, _TICKS[0], 4), 0.5), "acceleration": torch.zeros(2, _TICKS[0], 3)}
        by_sensor = {"site": torch.arange(2), "doubt": torch.ones(2)}
        free = {name: {0: "sensor", 1: "tick"} for name in by_tick} | {name: {0: "sensor"} for name in by_sensor}
        return Graph(by_tick | by_sensor, ("errors", "sureness", "sites"), free)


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
