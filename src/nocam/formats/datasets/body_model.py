"""A researcher's own SMPL, SMPL+H or SMPL-X file: its joints and skin for any body shape."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nocam.body import rotations as rot
from nocam.body.skeleton import HEIGHT_RANGE, JOINT_NAMES, PARENTS, PROPORTIONS, Skeleton, joints
from nocam.errors import NocamError
from nocam.formats.datasets.arrays import checked, load_named

if TYPE_CHECKING:
    from jaxtyping import Float

    from nocam.files import PathLike

BODY_JOINTS = 22
"""The joints that all of SMPL's family share: ours without the hands."""
_SHAPES = 16


@dataclass(frozen=True, eq=False)
class Body:
    skeleton: Skeleton
    skin: Float[np.ndarray, "vertex 3"] | None = None
    """In the T-pose, about the pelvis."""


@dataclass(frozen=True, eq=False)
class BodyModel:
    name: str
    template: Float[np.ndarray, "vertex 3"]
    shapes: Float[np.ndarray, "vertex 3 shape"]
    regressor: Float[np.ndarray, "joint vertex"]

    def body(self, betas: Float[np.ndarray, " shape"] | None = None) -> Body:
        """Without `betas`, the mean body."""
        used = np.zeros(0) if betas is None else betas[: self.shapes.shape[-1]]
        skin = self.template + self.shapes[..., : len(used)] @ used
        rest = self.regressor[: len(JOINT_NAMES)] @ skin
        offsets = rest - rest[PARENTS.clip(0)]
        if len(self.regressor) > len(JOINT_NAMES):  # fingers or a jaw follow the body's joints
            offsets[BODY_JOINTS:] = PROPORTIONS[BODY_JOINTS:] * Skeleton.from_offsets(offsets).height
        return Body(Skeleton.from_offsets(offsets), (skin - rest[0]).astype(np.float32))


def load_body_model(path: PathLike | None) -> BodyModel | None:
    if path is None:
        return None
    path = Path(path)
    arrays = load_named(path, ("v_template", "shapedirs", "J_regressor"))
    if "v_template" not in arrays:
        raise NocamError(f"{path} is not a body model: it lacks v_template. Give SMPL's .pkl or .npz file.")
    vertices = len(template := checked(arrays, "v_template", path, (-1, 3)))
    shapes = checked(arrays, "shapedirs", path, (vertices, 3, -1))[..., :_SHAPES].copy()
    regressor = checked(arrays, "J_regressor", path, *((count, vertices) for count in (24, 52, 55)))
    model = BodyModel(path.name, template, shapes, regressor)
    skeleton = model.body().skeleton
    thighs = rot.normalise(skeleton.offsets[joints("knee")])
    if not HEIGHT_RANGE[0] < skeleton.height < HEIGHT_RANGE[1] or (thighs[:, 1] > -0.9).any():
        raise NocamError(f"{path} is not a person standing along Y, in metres. Give SMPL's file as it was published.")
    return model
