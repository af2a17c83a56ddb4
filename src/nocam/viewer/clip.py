"""A motion as an animated GIF or an MP4 video."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from nocam.errors import NocamError, install
from nocam.files import atomic_write
from nocam.viewer.picture import Camera, gif_palette
from nocam.viewer.stage import Stage

if TYPE_CHECKING:
    from nocam.files import PathLike

MAX_GIF_SECONDS = 120
"""A GIF's frames are all held in memory."""
_VIDEO_SIZE, _VIDEO_FPS = (960, 720), 30


def write_gif(stage: Stage, path: PathLike, size: tuple[int, int] = (480, 400), fps: float = 20) -> None:
    if stage.seconds > MAX_GIF_SECONDS:
        raise NocamError(
            f"{path}: a GIF holds up to {MAX_GIF_SECONDS} s, and this is {stage.seconds:.0f} s. "
            "Pick a part with --start and --end, or write an .mp4."
        )
    camera, frames = Camera(stage, size), stage.sampled(fps, stage.seconds)
    palette = gif_palette()
    first, *rest = (camera.picture(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with atomic_write(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0, optimize=False)


def write_mp4(stage: Stage, path: PathLike) -> None:
    """H.264, which every player and browser shows."""
    program, camera = _ffmpeg(), Camera(stage, _VIDEO_SIZE)
    source = "-f rawvideo -pix_fmt rgb24 -s {}x{} -r {} -i -".format(*_VIDEO_SIZE, _VIDEO_FPS)
    codec = "-c:v libx264 -preset veryfast -crf 20 -pix_fmt yuv420p -movflags +faststart"
    with atomic_write(path) as file, tempfile.TemporaryDirectory() as folder:
        video = Path(folder, "clip.mp4")
        command = [program, "-loglevel", "error", *source.split(), *codec.split(), str(video)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as encoder:
            assert encoder.stdin is not None
            with suppress(BrokenPipeError):  # its own message says why it stopped
                for frame in stage.sampled(_VIDEO_FPS, stage.seconds):
                    encoder.stdin.write(camera.picture(frame).tobytes())
            complaint = encoder.communicate()[1].decode(errors="replace").strip()
        if encoder.returncode:
            raise NocamError(f"{path}: {program} failed ({complaint}). Write a .gif instead.")
        with video.open("rb") as made:
            shutil.copyfileobj(made, file)


def _ffmpeg() -> str:
    with suppress(ImportError):
        from imageio_ffmpeg import get_ffmpeg_exe

        return get_ffmpeg_exe()
    if program := shutil.which("ffmpeg"):
        return program
    raise NocamError(f"An .mp4 needs ffmpeg, and a .gif does not. {install('video')}")
