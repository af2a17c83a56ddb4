"""What the estimator needs of an IMU model, and loading one."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from nocam.errors import NocamError
from nocam.imu.denoiser import CONDITIONAL, PRIOR, Denoiser, DenoisingSteps
from nocam.imu.inpainting import InpaintingModel
from nocam.imu.window import LAI
from nocam.runtime.model import Model, load_model

if TYPE_CHECKING:
    from nocam.files import PathLike


LOOK_AHEAD = "look_ahead"
"""The name of the backward pass among the parts of a model file."""


class ImuModel(Protocol):
    """Sensors in, poses out, tick by tick. docs/architecture.md lists the arrays."""

    @property
    def path(self) -> Path: ...

    def initial(self) -> np.ndarray:
        """The `state` of a cold start."""

    def run(self, **inputs: np.ndarray) -> dict[str, np.ndarray]: ...


def load_imu_model(model: Model | PathLike | None, denoising_steps: DenoisingSteps = None, seed: int = 0) -> ImuModel:
    """`seed` fixes the noise of a `diffusionposer` model; the others draw none."""
    loaded = load_model(model, "imu", PRIOR, CONDITIONAL)
    if loaded.description["kind"] != "imu":
        return InpaintingModel(Denoiser(loaded, denoising_steps), seed)
    if denoising_steps is not None:
        raise NocamError(f"{loaded.path} has its denoising steps built in. Leave out --denoising-steps.")
    return loaded


def on_opensim_skeleton(model: ImuModel) -> bool:
    return isinstance(model, InpaintingModel) and model.layout is LAI
