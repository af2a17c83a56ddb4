"""A motion as one web page that needs no server, no network and no other file."""

from __future__ import annotations

from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

from nocam.files import atomic_write
from nocam.viewer import plots
from nocam.viewer.scene import Scene
from nocam.viewer.server import local_server
from nocam.viewer.stage import Stage

if TYPE_CHECKING:
    from nocam.files import PathLike

MAX_SECONDS = 180
"""The longest that the 3D scene plays. The plots cover the whole motion."""
_POSES, _RATES = 1800, (10, 30)


def write_report(stage: Stage, path: PathLike) -> None:
    fps = min(max(_POSES / max(stage.seconds, 1), _RATES[0]), _RATES[1], stage.fps)
    frames = stage.sampled(fps, MAX_SECONDS)
    with local_server() as server:
        scene = Scene(server, stage)
        scene.show(frames[0])
        recording = server.get_scene_serializer()
        for frame in frames[1:]:
            recording.insert_sleep(1 / fps)
            scene.show(frame)
        page = recording.as_html()
    notes = list(stage.motion.notes)
    if stage.seconds > MAX_SECONDS:
        notes.insert(0, f"The 3D view plays the first {MAX_SECONDS} s. --start and --end pick another part.")
    angles = plots.angles_over(stage, stage.frames)
    text = Template(files("nocam.viewer").joinpath("report.html").read_text("utf-8")).substitute(
        name=escape(stage.name),
        summary=plots.summary(stage),
        style=plots.STYLE,
        scene=escape(page),
        timeline=plots.timeline(stage, stage.frames),
        plots="".join(
            f"<details {'open' * (rank == 0)}><summary>{group}</summary>"
            f"{plots.angle_plots(stage, stage.frames, angles, names)}</details>"
            for rank, (group, names) in enumerate(plots.GROUPS.items())
        ),
        notes="".join(f"<p>{escape(note)}</p>" for note in notes),
        first=stage.frames.start,
        fps=stage.fps,
    )
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
