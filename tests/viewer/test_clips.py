import sys
from dataclasses import replace

import numpy as np
import pytest
import typer
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial import Delaunay
from typer.testing import CliRunner

from nocam import Motion, NocamError
from nocam.body import rotations as rot
from nocam.body.editing import resample, standing
from nocam.cli.view import view
from nocam.viewer.browser import has_display
from nocam.viewer.clip import write_gif, write_mp4
from nocam.viewer.live_stage import LiveStage
from nocam.viewer.picture import Camera
from nocam.viewer.raster import nearest, rasterise
from nocam.viewer.stage import Stage


def body_pixels(picture):
    red, _, blue = np.moveaxis(np.asarray(picture)[..., :3].astype(int), -1, 0)
    return blue - red > 50


def test_triangles_cover_what_scipy_says_and_carry_their_shade(rng):
    corners = rng.uniform(-10, 50, (30, 2)).astype(np.float32)
    mesh = Delaunay(corners)
    vertices = np.column_stack([corners, np.ones(30), corners @ [2, -3]]).astype(np.float32)
    assert not len(rasterise(vertices, mesh.simplices, 40, 30)[0])  # seen from behind
    pixels, _, shade = rasterise(vertices, mesh.simplices[:, ::-1], 40, 30)
    grid = np.stack(np.divmod(np.arange(1200), 40)[::-1], 1)
    assert_array_equal(np.sort(pixels), np.flatnonzero(mesh.find_simplex(grid) >= 0))
    assert_allclose(shade, grid[pixels] @ [2, -3], atol=0.02)
    assert nearest(np.array([5, 5, 6]), np.array([1, 2, 1], np.float32), 9).tolist() == [1, 2]


def test_a_shot_holds_what_was_there(tracked):
    stage = Stage(tracked)
    shot = stage.shot(15)
    assert shot.heard.tolist() == [True, False, True, True, True, True]
    assert np.linalg.norm(shot.sensors.positions - tracked.positions[15, [0, 15, 20, 21, 4, 5]], axis=1).max() < 0.22
    assert_allclose(shot.points, tracked.points[15:16, :3])
    assert np.abs(np.concatenate([stage.shot(frame).contacts for frame in range(30)])[:, 1]).mean() < 0.03
    empty = stage.shot(45)
    assert empty.body is None and not len(empty.sensors.positions) and not len(empty.contacts)


@pytest.mark.parametrize("clock", [0, 5000])
def test_a_reference_from_another_place_heading_rate_and_clock_lands_on_the_motion(walk, clock):
    other, turn = resample(walk.cut(slice(400)), 120), rot.about(rot.Y, 2.5)
    rotations = other.rotations.copy()
    rotations[:, 0] = rot.multiply(turn, rotations[:, 0])
    root = rot.rotate(turn, other.positions[:, 0]) + np.array([3, 0, -7])
    stage = Stage(walk, reference=Motion.from_rotations(walk.skeleton, other.time + clock, rotations, root))
    assert_allclose(stage.shot(399).reference.positions, walk.positions[399], atol=1e-3)
    assert stage.shot(401).reference is None


def test_a_gif_shows_a_solid_body_for_as_long_as_it_is_there(tracked, tmp_path):
    write_gif(Stage(tracked), tmp_path / "clip.gif", (160, 160), 10)
    shown, duration = [], 0
    with Image.open(tmp_path / "clip.gif") as clip:
        for frame in range(clip.n_frames):
            clip.seek(frame)
            shown.append(body_pixels(clip.convert("RGB")))
            duration += clip.info["duration"]
    assert duration == 2100
    rows = np.flatnonzero(shown[0].any(1))
    assert rows[0] > 5 and rows[-1] < 155 and len(rows) > 105 and shown[0].sum() > 1200
    assert (shown[0] != shown[3]).sum() > 100 and not shown[15].any()


def test_an_mp4_plays(tracked, tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    write_mp4(Stage(tracked, end=0.2), tmp_path / "clip.mp4")
    facts, *frames = ffmpeg.read_frames(str(tmp_path / "clip.mp4"))
    assert (facts["codec"], facts["fps"], len(frames)) == ("h264", 30, 7)
    assert body_pixels(np.frombuffer(frames[-1], np.uint8).reshape(720, 960, 3)).sum() > 25_000


def test_an_mp4_without_ffmpeg_says_what_to_install(tracked, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NocamError, match=r"\[video\]"):
        write_mp4(Stage(tracked), tmp_path / "clip.mp4")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-o", "out.avi"], ".html"),
        (["-o", "out.gif"], "--start and --end"),
        (["-o", "out.gif", "--start", "300"], "lasts 200 s"),
        (["-o", "out.gif", "--start", "3", "--end", "2"], "an --end after it"),
        (["-o", "out.gif", "--reference", "nobody.npz"], "never have a person"),
    ],
)
def test_view_refuses(walk, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    long = standing(walk.skeleton, 200, 1)
    long.save("long.npz")
    replace(long, present=np.zeros(len(long), bool)).save("nobody.npz")
    app = typer.Typer()
    app.command()(view)
    error = CliRunner().invoke(app, ["long.npz", *options]).exception
    assert isinstance(error, NocamError) and words in str(error)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("variables", "terminal", "expected"),
    [({"DISPLAY": ":0"}, True, True), ({}, True, False), ({"DISPLAY": ":0"}, False, False),
     ({"DISPLAY": ":0", "CI": "true"}, True, False)],
)  # fmt: skip
def test_a_browser_opens_only_for_someone_at_a_screen(monkeypatch, variables, terminal, expected):
    with monkeypatch.context() as patch:
        patch.setattr("os.environ", variables)
        patch.setattr(sys, "platform", "linux")
        for stream in ("stdin", "stderr"):
            patch.setattr(sys, stream, type("Stream", (), {"isatty": lambda _: terminal})())
        found = has_display()
    assert found == expected


def test_the_view_follows_someone_to_another_storey(walk, storey):
    level, climbed = (Camera(Stage(motion), (160, 120)).picture(650) for motion in (walk, storey))
    assert body_pixels(level).sum() > 200 and (body_pixels(level) != body_pixels(climbed)).sum() < 20
    live = LiveStage(storey[0], None)
    for pose in storey:
        live.put(pose, None)
    assert live.shot(0).centre[1] == pytest.approx(storey.skeleton.lowest(storey.positions[-1]), abs=0.02)


def test_a_jump_leaves_the_floor_where_it_is(walk):
    height = np.maximum(0.5 - 4.9 * (walk.time - 5) ** 2, 0)
    stage = Stage(replace(walk, positions=walk.positions + height[:, None, None] * rot.Y))
    assert [stage.shot(frame).centre[1] for frame in (280, 300, 320)] == [0, 0, 0]
