"""Pose errors on the joints that our skeleton and OpenSim's both have (DiffusionPoser's A.3)."""

from __future__ import annotations

import numpy as np

from nocam.body import metrics
from nocam.body import rotations as rot
from nocam.body.motion import Motion
from nocam.body.osim.model import OsimModel
from nocam.body.osim.transfer import fit_motion, to_motion
from nocam.body.skeleton import joints
from nocam.evaluate.report import Row

ABOUT = "Pose errors are over the 11 joints that OpenSim's skeleton has too."
_JOINTS = joints("hip", "knee", "ankle", "spine3", "shoulder", "elbow")
# The model has one joint in the back, and no collars.
_PARENTS = joints("pelvis", "pelvis", "hip", "knee", "pelvis", "spine3", "spine3", "shoulder")
_LEGS, _BACK = slice(6), slice(6, 9)


def shared_errors(estimate: Motion, truth: Motion) -> Row:
    """The figures of `metrics.pose_errors`."""
    ours, theirs = metrics.on_pelvis(estimate), metrics.on_pelvis(truth)
    local = (rot.between(world[:, _PARENTS], world[:, _JOINTS]) for world in (ours, theirs))
    angles = np.degrees(rot.angle(rot.between(*local)))
    apart = truth.skeleton.positions(ours) - truth.skeleton.positions(theirs)
    return {
        "GA °": float(metrics.global_angles(estimate, truth)[:, np.isin(metrics.SCORED, _JOINTS)].mean()),
        "LA °": float(angles.mean()),
        "legsLA °": float(angles[:, _LEGS].mean()),
        "backLA °": float(angles[:, _BACK].mean()),
        "JPE cm": 100 * float(np.linalg.norm(apart[:, _JOINTS], axis=-1).mean()),
    }


def as_fitted(estimate: Motion, model: OsimModel) -> Motion:
    """The pose that `nocam track --osim` would write, on the estimate's own bones and path."""
    coordinates = fit_motion(estimate, model).coordinates
    assert coordinates is not None
    rotations, root = to_motion(model, estimate.time, coordinates).rotations, estimate.positions[:, 0]
    return Motion.from_rotations(estimate.skeleton, estimate.time, rotations, root, contacts=estimate.contacts)
