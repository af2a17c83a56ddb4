"""Filling in the unknown entries of a window, with a trained prior or with the transformer that regresses them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from operator import index
from typing import TYPE_CHECKING

import numpy as np

from nocam.errors import NocamError
from nocam.imu.window import BODY, LAI, Layout
from nocam.runtime.model import Model

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

    Window = Float[np.ndarray, "frame feature"]

PRIOR, CONDITIONAL = "imu-prior", "imu-conditional"
"""The kinds of model file that work on windows."""
DenoisingSteps = int | str | Sequence[int] | None


def noise_levels(steps: int | str | Sequence[int], highest: int) -> tuple[int, ...]:
    """The levels to visit, from a count or from the levels themselves. "5" is a count, and "5," one level."""
    try:
        if isinstance(steps, str):
            steps = [int(part) for part in steps.rstrip(", ").split(",")] if "," in steps else int(steps)
        if np.ndim(steps) == 0:
            count = index(steps)  # type: ignore[arg-type]
            shares = (np.arange(count, 0, -1) - 0.5) / count if count <= highest else np.empty(0)
            levels = tuple(np.rint(highest * shares**2).astype(int).tolist())
        else:
            levels = tuple(map(index, steps))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        levels = ()
    if not levels or levels[0] > highest or levels[-1] < 0 or any(a < b for a, b in pairwise(levels)):
        raise NocamError(
            f"The denoising steps are {steps!r}. Expected a count from 1 to {highest}, "
            f"or noise levels that fall from at most {highest} to at least 0, as in {highest // 2},{highest // 10},0."
        )
    return levels


def layout_of(model: Model) -> Layout:
    """The skeleton that a model file's windows are on."""
    return LAI if model.initial("window").shape[-1] == LAI.size else BODY


class Denoiser:
    """Works on windows as networks see them (`Layout.to_network`)."""

    def __init__(self, model: Model, steps: DenoisingSteps = None) -> None:
        self.model, settings = model, model.description["recipe"]["settings"]
        self.frames: int = settings["frames"]
        self.levels: tuple[int, ...] = ()
        if "noise_levels" in settings:
            self.levels = noise_levels(
                settings["denoising_steps"] if steps is None else steps, settings["noise_levels"]
            )
        elif steps is not None:
            raise NocamError(f"{model.path} is not a diffusion model. Leave out --denoising-steps.")

    def fill(
        self,
        given: Window,
        held: Window,
        measured: Bool[np.ndarray, " feature"],
        height: Float[np.ndarray, " 1"],
        rng: np.random.Generator,
    ) -> Window:
        """The window that agrees with `given` where `held` is 1. Elsewhere `given` is a first guess."""
        if self.levels:
            return self.denoise(given, held, height, rng)
        predicted = self._run(window=given * held, measured=measured.astype(np.float32), height=height)["clean"]
        return held * given + (1 - held) * predicted

    def denoise(
        self,
        given: Window,
        held: Window,
        height: Float[np.ndarray, " 1"],
        rng: np.random.Generator,
        ddim: bool = False,
    ) -> Window:
        """Each step noises the estimate to its level, predicts the clean window and restores what is held.

        With `ddim`, free entries go on with the noise that the step before found in them, in place of new noise.
        """
        estimate, noise = given, rng.standard_normal(given.shape, np.float32)
        for level in self.levels:
            out = self._run(window=estimate, noise=noise, level=np.array([level], np.float32), height=height)
            estimate = held * given + (1 - held) * out["clean"]
            if ddim:
                noise = held * noise + (1 - held) * out["found_noise"]
            else:
                noise = rng.standard_normal(given.shape, np.float32)
        return estimate

    def _run(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        out = self.model.run(**inputs)
        if not np.isfinite(out["clean"]).all():
            raise NocamError(f"{self.model.path} gives numbers that aren't finite. Train it again.")
        return out
