"""Motion capture without cameras: full-body motion from a few IMUs or a mmWave radar."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nocam.body.motion import Motion, Pose
    from nocam.body.skeleton import Skeleton
    from nocam.errors import NocamError, NocamWarning
    from nocam.evaluate.advice import advise
    from nocam.formats.npz import load_motion
    from nocam.fusion.tracker import FusedTracker
    from nocam.imu.recording import ImuSample
    from nocam.imu.sites import SITES
    from nocam.imu.tracker import ImuTracker
    from nocam.live.session import Live
    from nocam.pipeline.batch import track_trials
    from nocam.pipeline.check import check
    from nocam.pipeline.track import track, track_people
    from nocam.radar.recording import Mounting
    from nocam.radar.tracker import RadarTracker

__all__ = [
    "SITES", "FusedTracker", "ImuSample", "ImuTracker", "Live", "Motion", "Mounting", "NocamError", "NocamWarning",
    "Pose", "RadarTracker", "Skeleton", "advise", "check", "load_motion", "track", "track_people", "track_trials",
]  # fmt: skip

# Names load when first used, so that the command line starts quickly.
_MODULES = {
    "SITES": "imu.sites", "ImuSample": "imu.recording", "ImuTracker": "imu.tracker", "Motion": "body.motion",
    "Mounting": "radar.recording", "NocamError": "errors", "NocamWarning": "errors", "Pose": "body.motion",
    "RadarTracker": "radar.tracker", "Skeleton": "body.skeleton", "load_motion": "formats.npz",
    "track": "pipeline.track", "track_people": "pipeline.track",
    "Live": "live.session", "check": "pipeline.check", "track_trials": "pipeline.batch",
    "FusedTracker": "fusion.tracker", "advise": "evaluate.advice",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'nocam' has no attribute '{name}'")
    return getattr(import_module(f"nocam.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
