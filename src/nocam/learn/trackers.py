"""Loading an IMU model for a whole data set. This needs no PyTorch, but uses it where it helps."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from nocam.imu.denoiser import CONDITIONAL, PRIOR, DenoisingSteps
from nocam.imu.models import ImuModel, load_imu_model
from nocam.runtime.model import load_model

if TYPE_CHECKING:
    from nocam.files import PathLike


def load_fastest(model: PathLike | None, denoising_steps: DenoisingSteps = None, seed: int = 0) -> ImuModel:
    """As `load_imu_model`, but the published transformers run on the GPU if there is one."""
    loaded = load_model(model, "imu", PRIOR, CONDITIONAL)
    if loaded.description["kind"] != "imu" and find_spec("torch") and find_spec("onnx"):
        from nocam.learn.restored import fastest

        loaded = fastest(loaded)
    return load_imu_model(loaded, denoising_steps, seed)
