"""`nocam demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say, say_all, wrote

_HEIGHT = 1.75
_CLIP_SIZE, _CLIP_FPS = (360, 320), 10


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("nocam-demo"),
    viewer: Annotated[
        bool | None,
        typer.Option(help="Open the viewer at the end. [default: at a terminal with a display]", show_default=False),
    ] = None,
) -> None:
    """Track built-in IMU and radar recordings, and show them."""
    from nocam.body.synthetic import exercise, stroll
    from nocam.imu.sites import SIX_SITES
    from nocam.pipeline.simulate import write_simulated_imu, write_simulated_radar
    from nocam.pipeline.track import track
    from nocam.viewer.browser import has_display
    from nocam.viewer.clip import write_gif
    from nocam.viewer.player import serve
    from nocam.viewer.stage import Stage

    imu, radar = output / "demo-imu.csv", output / "demo-radar.bin"
    walk, workout = stroll(_HEIGHT), exercise(_HEIGHT, lively=True)
    write_simulated_imu(walk, imu, SIX_SITES, "typical", lead_in=False)
    write_simulated_radar(workout, radar)
    stages = []
    for recording, truth, what in ((imu, walk, "Six simulated IMUs"), (radar, workout, "A simulated radar")):
        say(f"{what}: nocam track {recording} --height {_HEIGHT} -o {recording.with_suffix('.bvh')}")
        motion = track(recording, height=_HEIGHT)
        say_all(motion.notes)
        for suffix in (".bvh", ".glb", ".npz"):
            motion.save(recording.with_suffix(suffix))
            wrote(motion, recording.with_suffix(suffix))
        write_gif(Stage(motion), recording.with_suffix(".gif"), _CLIP_SIZE, _CLIP_FPS)
        say(f"Wrote {recording.with_suffix('.gif')}: open it to watch.\n")
        stages.append(Stage(motion, what, truth))
    if has_display() if viewer is None else viewer:
        serve(stages, 0, say)
    else:
        say(f"The files are in {output.resolve()}. To watch in 3D: nocam view {imu.with_suffix('.npz')}")
