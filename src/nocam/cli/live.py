"""`nocam live`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from nocam.cli.messages import say
from nocam.cli.options import (
    BoneNames,
    Calibrated,
    Height,
    Map,
    ModelFile,
    Port,
    Pose,
    RadarHeight,
    RadarTilt,
    Rate,
)


def live(
    sources: Annotated[list[str], typer.Argument(help="Devices' URLs, or the files of one recording.")],
    send: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="vmc://HOST:PORT, lsl://NAME, a .jsonl file, or - for stdout; repeat it."),
    ] = None,
    record: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep the raw data in a .nocam file.")] = None,
    view: Annotated[bool, typer.Option("--view", help="Show the avatar in the browser.")] = False,
    take: Annotated[
        Path, typer.Option(metavar="FILE", help="Takes are numbered from this name; its suffix picks the format.")
    ] = Path("take.bvh"),
    roll: Annotated[bool, typer.Option("--roll", help="Start a take with the first pose.")] = False,
    fps: Annotated[float, typer.Option(metavar="HZ", help="The frame rate of takes.")] = 60,
    bone_names: BoneNames = "smpl",
    height: Height = None,
    map: Map = None,
    rig: Annotated[Path | None, typer.Option(metavar="FILE", help="A rig file: sites, height and pose.")] = None,
    sites: Annotated[
        str | None, typer.Option(metavar="A,B", help="Use only these sites, and ask for their sensors in this order.")
    ] = None,
    pose: Pose = None,
    calibrated: Calibrated = False,
    countdown: Annotated[float, typer.Option(metavar="S", help="Seconds to get into the calibration pose.")] = 3,
    radar_height: RadarHeight = None,
    radar_tilt: RadarTilt = None,
    model: ModelFile = None,
    max_fps: Annotated[float, typer.Option(metavar="HZ", help="The most poses a second from devices.")] = 250,
    speed: Annotated[float, typer.Option(help="Of a replay; inf is as fast as it can go.")] = 1,
    rate: Rate = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="Stop after this long.")] = None,
    port: Port = 0,
) -> None:
    """Track sensors as they stream, and send the poses on.

    Sources: slimevr://HOST:PORT, sensorlogger://HOST:PORT, xsens://HOST:PORT, lsl://NAME,
    ti:///dev/ttyUSB1?cfg=FILE&command=/dev/ttyUSB0, or a recording. Without a HOST, only this machine is heard:
    give 0.0.0.0 for your network.
    """
    from nocam.live.session import Live, Prompt
    from nocam.live.terminal import attend, has_screen

    screen = has_screen()

    def tell(message: str) -> None:
        if not (screen and isinstance(message, Prompt)):
            say(message)

    with Live(
        sources, send=send or (), record=record, take=take, fps=fps, bone_names=bone_names, model=model,
        seconds=seconds, say=tell, height=height, map=map, rig=rig, sites=sites, pose=pose, calibrated=calibrated,
        radar_height=radar_height, radar_tilt=radar_tilt, countdown=countdown, max_fps=max_fps, rate=rate, speed=speed,
    ) as session:  # fmt: skip
        session.rolling = roll
        if view:
            from nocam.live.view import open_view

            say(f"The viewer is at {open_view(session, port)}.")
        attend(session)
