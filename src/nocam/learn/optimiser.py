"""The optimisers of a recipe, and their schedule."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from nocam.learn.recipe import Recipe

_WARM_UP, _COOL_DOWN = 0.02, 0.7
_HIDDEN_SIZE = 128


def optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    hidden: list[nn.Parameter] = []
    matrices: list[nn.Parameter] = []
    vectors: list[nn.Parameter] = []
    for parameter in network.parameters():
        if recipe.optimiser == "muon" and parameter.ndim == 2 and min(parameter.shape) >= _HIDDEN_SIZE:
            hidden.append(parameter)
        else:
            (matrices if parameter.ndim > 1 else vectors).append(parameter)
    rate, decay = recipe.learning_rate, recipe.weight_decay
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
    adamw = torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
    if not hidden:
        return [adamw]
    return [adamw, torch.optim.Muon(hidden, rate, decay, ns_steps=4, adjust_lr_fn="match_rms_adamw")]


def schedule(progress: float) -> float:
    """The share of the full learning rate: a short rise, a plateau, then a straight line down."""
    return min(0.05 + progress / _WARM_UP, 1.0, 0.01 + (1 - progress) / _COOL_DOWN)
