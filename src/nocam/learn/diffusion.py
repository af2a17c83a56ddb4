"""Gaussian diffusion: adding noise, and DDIM's way back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import sqrt

import torch
from torch import Tensor


def add_noise(clean: Tensor, noise: Tensor, kept: Tensor | float) -> Tensor:
    """`kept` is the share of the variance that is still signal: the product of (1 - beta) so far."""
    return kept**0.5 * clean + (1 - kept) ** 0.5 * noise


def ddim(start: Tensor, kept: Sequence[float], predict_clean: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Deterministic steps through the rising levels `kept`; `predict_clean` gets the sample and the step's index."""
    sample = start
    for step, (now, then) in enumerate(pairwise([*kept, 1.0])):
        clean = predict_clean(sample, step)
        carried = sqrt((1 - then) / (1 - now))
        sample = (sqrt(then) - carried * sqrt(now)) * clean + carried * sample if carried else clean
    return sample


def paired_noise(hypotheses: int, *shape: int) -> Tensor:
    """Fixed starting noise, so that poses are smooth and repeatable; in opposite pairs, so that it has no bias."""
    half = torch.randn((hypotheses + 1) // 2, *shape, generator=torch.Generator().manual_seed(0))
    return torch.cat([half, -half])[:hypotheses]
