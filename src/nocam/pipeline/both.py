"""Inputs that hold IMUs and a radar: which trial is which, and which options are whose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nocam.files import PathLike
from nocam.formats import journal
from nocam.formats.clock import NoClockError
from nocam.formats.recognition import LIVE, RADARS
from nocam.formats.recordings import Recording, read_trial
from nocam.formats.trials import Trial
from nocam.pipeline.options import Options


@dataclass(frozen=True)
class Half:
    """One kind of sensor's files, and the options that concern them."""

    trial: Trial
    options: Options
    fusion_model: PathLike | None = None

    def read(self) -> Recording:
        """As it is in the files, for `Options.read`. The rate is for whichever file has no clock."""
        try:
            return read_trial(self.trial, None, self.options.declared)
        except NoClockError:
            return read_trial(self.trial, self.options.rate, self.options.declared)


def _kind(trial: Trial) -> str | None:
    if trial.format == LIVE:
        return journal.read_settings(trial.files[0]).kind
    return trial.format and ("radar" if trial.format in RADARS else "imu")


def halves(trials: Sequence[Trial], options: Options) -> tuple[Half, Half] | None:
    """The IMUs' and the radar's, if there is one trial of each and no other."""
    kinds = {_kind(trial): trial for trial in trials} if len(trials) <= 2 else {}
    if len(trials) == 1 and (trial := kinds.get("both")):
        kinds = {"imu": trial, "radar": replace(trial, format=journal.CLOUDS)}
    if kinds.keys() != {"imu", "radar"}:
        return None
    from nocam.fusion.tracker import models

    for_imus, for_radar, for_fusion = models(options.model)
    placed = {"radar_height": options.radar_height, "radar_tilt": options.radar_tilt}
    return (
        Half(kinds["imu"], replace(options, model=for_imus, radar_height=None, radar_tilt=None)),
        Half(kinds["radar"], Options(options.height, model=for_radar, rate=options.rate, **placed), for_fusion),  # type: ignore[arg-type]
    )
