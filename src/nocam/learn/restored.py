"""A model file back in PyTorch. ONNX Runtime has one core, which is too slow to score the published networks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from nocam.errors import unknown
from nocam.learn.export import load_weights
from nocam.learn.recipe import Arrays, Network
from nocam.learn.recipes import RECIPES
from nocam.runtime.model import Model


@dataclass(frozen=True, eq=False)
class Restored(Model):
    network: Network
    device: str

    def run(self, **inputs: np.ndarray) -> Arrays:
        given = [torch.as_tensor(inputs[node.name], device=self.device) for node in self.session.get_inputs()]
        return {name: out.cpu().numpy() for name, out in zip(self.outputs, self.network.infer(*given), strict=True)}


def restored(model: Model, device: str = "cpu") -> Restored:
    stored = model.description["recipe"]
    if stored["name"] not in RECIPES:
        raise unknown("recipe", stored["name"], RECIPES)
    load_weights(network := RECIPES[stored["name"]].changed(stored["settings"]).network(), model)
    network = network.to(device).eval().requires_grad_(False)
    return Restored(model.path, model.description, model.session, model.outputs, network, device)


def fastest(model: Model) -> Model:
    """On the GPU if there is one."""
    return restored(model, "cuda") if torch.cuda.is_available() else model
