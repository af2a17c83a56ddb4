"""`nocam demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.options import say
from nocam.cli.track import save

_HEIGHT = 1.75


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("nocam-demo"),
) -> None:
    """Track a built-in IMU recording and radar capture, and write their motions and animations."""
    from nocam.body.synthetic import exercise, stroll
    from nocam.imu.sites import SIX_SITES
    from nocam.pipeline.simulate import write_simulated_imu, write_simulated_radar
    from nocam.pipeline.track import track
    from nocam.viewer.clip import write_gif

    imu, radar = output / "demo-imu.csv", output / "demo-radar.bin"
    write_simulated_imu(stroll(_HEIGHT), imu, SIX_SITES, "typical", lead_in=False)
    write_simulated_radar(exercise(_HEIGHT), radar)
    for recording, what in ((imu, "Six simulated IMUs"), (radar, "A simulated radar")):
        say(f"{what}: nocam track {recording} --height {_HEIGHT} -o {recording.with_suffix('.bvh')}")
        motion = track(recording, height=_HEIGHT)
        for note in motion.notes:
            say(note)
        for suffix in (".bvh", ".npz"):
            save(motion, recording.with_suffix(suffix))
        write_gif(motion, recording.with_suffix(".gif"))
        say(f"Wrote {recording.with_suffix('.gif')}: open it to watch.\n")
