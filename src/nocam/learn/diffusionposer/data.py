"""Training batches: windows of features, and the noise or the masks that go with them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nocam.body.contacts import foot_contacts
from nocam.body.skeleton import DEFAULT_HEIGHT, FOLLOWS, JOINT_NAMES, MOVING, Skeleton
from nocam.imu.faults import Faults
from nocam.imu.recording import ImuFrames
from nocam.imu.simulate import sense
from nocam.imu.sites import SITE_JOINTS
from nocam.imu.window import BODY, Layout, Parts, smoothed, two_axes
from nocam.learn.corpus import FPS, Corpus
from nocam.learn.imu.data import STRIDE, mean_over_ticks, random_sites
from nocam.learn.recipe import Arrays

if TYPE_CHECKING:
    from jaxtyping import Float

_VALIDATION_BATCHES, _LARGEST_VALIDATION_BATCH = 8, 32
_UNIT_DEPTHS = Skeleton.from_height().depths / DEFAULT_HEIGHT


class Examples(NamedTuple):
    """Windows on any skeleton."""

    frames: Float[np.ndarray, "window frame feature"]
    levers: Float[np.ndarray, "window 3*segment joint"]
    """Joint positions (3, joint) are the segments' axes (3, axis × segment) times this."""
    height: Float[np.ndarray, " window"]


def corpus_frames(ticks: int) -> int:
    """A window's length at the corpus's rate, with a frame at each end for the differences."""
    return STRIDE * ticks + 2


def body_examples(corpus: Corpus, rng: np.random.Generator, count: int, ticks: int, augment: bool) -> Examples:
    """On our skeleton, with perfect sensors."""
    windows = corpus.windows(rng, count, corpus_frames(ticks), augment)
    time, segments = np.arange(corpus_frames(ticks)) / FPS, windows.world[:, :, FOLLOWS[SITE_JOINTS]]
    acceleration = sense(time, segments, windows.positions, Faults(), rng, windows.places).acceleration
    heights = windows.positions[..., 1]
    height = heights[..., 0] - (heights - _UNIT_DEPTHS * windows.height[:, None, None]).min(-1) + windows.clearance
    frames = window_features(
        BODY, windows.world[:, :, FOLLOWS], acceleration, windows.positions[:, :, 0], height,
        foot_contacts(windows.positions, FPS), windows.sensors,
    )  # fmt: skip
    levers = np.zeros((count, 3, len(JOINT_NAMES), len(JOINT_NAMES)), np.float32)
    levers[:, :, MOVING] = windows.levers.reshape(count, 3, len(MOVING), -1)
    return Examples(frames, levers.reshape(count, -1, len(JOINT_NAMES)), windows.height)


def window_features(
    layout: Layout,
    world: Float[np.ndarray, "window time segment 4"],
    acceleration: Float[np.ndarray, "window time 13 3"],
    root: Float[np.ndarray, "window time 3"],
    height: Float[np.ndarray, "window time"],
    contacts: np.ndarray,
    real: ImuFrames | None,
) -> Float[np.ndarray, "window tick feature"]:
    """From the corpus's rate. What real sensors recorded takes the place of the rest, as it will in tracking."""
    at_ticks, worn = slice(STRIDE, None, STRIDE), layout.site_segments
    world, contacts = world[:, at_ticks].copy(), contacts[:, at_ticks]
    if real is not None:
        acceleration = _known(real.acceleration, acceleration)
        world[:, :, worn] = _known(real.wxyz[:, at_ticks, layout.sites], world[:, :, worn])
        contacts = _known(real.insoles[:, at_ticks], contacts)
    felt = smoothed(mean_over_ticks(acceleration[:, 1:-1]))[:, :, layout.sites].swapaxes(-1, -2)
    steps = np.diff(root[:, ::STRIDE, ::2], axis=1)
    return layout.pack(world.shape[:2], Parts(*two_axes(world), felt, steps, height[:, at_ticks, None], contacts))


def _known(recorded: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(recorded), otherwise, recorded)


def noise(clean: np.ndarray, rng: np.random.Generator, levels: int) -> Arrays:
    """What the prior needs besides clean windows."""
    level = rng.integers(1, levels + 1, len(clean)).astype(np.float32)
    return {"noise": rng.standard_normal(clean.shape, np.float32), "level": level}


def masks(clean: np.ndarray, rng: np.random.Generator, layout: Layout, dropout: float) -> Arrays:
    """What the conditional transformer is given: all that a sensor set measures, and some of the rest's history."""
    count = len(clean)

    def some(share: float) -> np.ndarray:
        return rng.random((count, 1)) < share

    def where(present: np.ndarray, size: int) -> np.ndarray:
        return np.where(present[..., None], np.zeros(size, np.float32), np.nan)

    worn = random_sites(rng, count) & some(0.97)
    measured = ~np.isnan(layout.sensed(where(worn, 4), where(worn & some(0.94), 3), where(some(0.12)[:, 0], 4)))
    kept = (rng.random(clean.shape, np.float32) >= dropout) / np.float32(1 - dropout)
    kept[:, -1] = 0
    return {"given": clean * np.where(measured[:, None], 1, kept), "measured": measured.astype(np.float32)}


class WindowData:
    """All that is random is drawn here, so a batch has the same loss however it is split among processes."""

    def __init__(
        self,
        layout: Layout,
        training: Callable[[np.random.Generator, int], Examples],
        validation: Callable[[np.random.Generator, int], Examples],
        corrupt: Callable[[np.ndarray, np.random.Generator], Arrays],
        batch_size: int,
        heading_spread: float,
        credits: list[str],
    ) -> None:
        self._layout, self._training, self._corrupt = layout, training, corrupt
        self._batch_size, self._heading_spread, self.credits = batch_size, heading_spread, credits
        rng, count = np.random.default_rng(0), min(batch_size, _LARGEST_VALIDATION_BATCH)
        self.validation = [self._batch(validation(rng, count), rng) for _ in range(_VALIDATION_BATCHES)]

    def sample(self, rng: np.random.Generator) -> Arrays:
        return self._batch(self._training(rng, self._batch_size), rng)

    def _batch(self, examples: Examples, rng: np.random.Generator) -> Arrays:
        # The tracker turns each window out of its newest frame's heading, which it knows only roughly.
        heading = rng.normal(self._layout.heading(examples.frames[:, -1:]), self._heading_spread)
        clean = self._layout.to_network(examples.frames, heading)
        return {"clean": clean, "levers": examples.levers, "height": examples.height, **self._corrupt(clean, rng)}
