"""The viewer and the report, in headless Chromium."""

import io
import re
import shutil
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection

import numpy as np
import psutil
import pytest
from PIL import Image

from nocam.viewer import plots
from nocam.viewer.player import Player
from nocam.viewer.report import write_report
from nocam.viewer.server import local_server
from nocam.viewer.stage import Stage

PATIENCE = 90  # seconds: Chromium draws in software here, on a machine that may be busy


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """A page that must raise no error and ask nothing of any other host."""
    page, problems = browser.new_page(viewport={"width": 800, "height": 330}), []
    page.set_default_timeout(PATIENCE * 1000)
    page.on("pageerror", problems.append)
    local = ("http://127.0.0.1:", "file:", "blob:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield page
    page.close()
    assert not problems


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def body_shows(page):
    # Style away viser's notice about drawing in software, which covers a view this small.
    picture = page.screenshot(
        clip={"x": 0, "y": 0, "width": 390, "height": 280}, style="[role=alert] { display: none !important }"
    )
    red, _, blue = np.moveaxis(np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), int), -1, 0)
    return (blue - red > 40).sum() > 1000


def test_the_viewer_shows_the_motion_and_obeys_its_controls(page, tracked, walk):
    with local_server() as server:
        player = Player(server, [Stage(tracked, "<b>walk</b>.npz", walk)])
        page.goto(f"http://127.0.0.1:{server.get_port()}")
        for text in ("<b>walk</b>.npz", "Knee flexion", "left shank", "left foot down", "radar points"):
            page.get_by_text(text).first.wait_for(state="attached")
        wait_until(lambda: body_shows(page))
        page.locator("input.mantine-NumberInput-input").first.fill("1.5")
        wait_until(lambda: player.advance(0) or player.frame == 45)
        wait_until(lambda: not body_shows(page))  # nobody is there
        assert not player.playing.value


def test_the_report_is_one_file_whose_plots_follow_its_time(page, tracked, tmp_path):
    write_report(Stage(tracked, "<i>$walk</i>", start=0.5, end=1.2), tmp_path / "report.html")
    assert len(list(tmp_path.iterdir())) == 1
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())

    def follows():  # the player may still be starting, and then overwrites what was typed
        page.frame_locator("iframe").locator("input").first.fill("0.4")
        page.wait_for_timeout(500)
        return page.evaluate("Math.round(document.body.style.getPropertyValue('--now')) == 27")

    wait_until(follows)
    wait_until(lambda: body_shows(page))
    assert page.locator("h1").inner_text() == "<i>$walk</i>"
    assert tracked.notes[0] in page.locator("footer").inner_text() and page.evaluate("window.hacked") is None


def test_the_server_listens_on_loopback_only(capsys):
    with local_server() as server:
        sockets = psutil.Process().net_connections()
        assert {socket.laddr.ip for socket in sockets if socket.laddr.port == server.get_port()} == {"127.0.0.1"}
    assert not capsys.readouterr().out


def test_the_player_plays_loops_and_switches(tracked, walk):
    with local_server() as server:
        player = Player(server, [Stage(tracked, "first", walk), Stage(walk, "second", start=2, end=3)])
        assert list(player.layers) == ["Body", "Reference", "Sensors", "Foot contacts", "Uncertainty", "Radar points"]
        player.speed.value, player.layers["Sensors"].value = "2×", False
        player.advance(0.5)
        assert (player.frame, player.slider.value, player.scene.layers["Sensors"].visible) == (30, 1, False)
        bones = server.scene.get_handle_by_name("/world/Body/shapes").bones
        np.testing.assert_allclose([bone.position for bone in bones], tracked.positions[30], atol=1e-5)
        player.advance(0.6)
        assert player.frame == 5
        player.choice.value = "second"
        player.advance(0)
        assert (player.frame, list(player.layers)) == (120, ["Body"])


def test_a_long_plot_stays_small_and_keeps_its_peaks(walk):
    stage, frames = Stage(walk), range(200_000)
    angles = np.zeros(len(frames))
    angles[123_457] = 80
    page = plots.angle_plots(stage, frames, [{"trunk_flexion": angles}], ("trunk_flexion",))
    assert len(page) < 20_000 and "80°" in page and ",0.0 " in page


def test_a_single_frame_can_be_viewed(tracked, tmp_path):
    stage = Stage(tracked.cut(slice(1)), reference=tracked)
    write_report(stage, tmp_path / "one.html")
    assert "Knee flexion" in (tmp_path / "one.html").read_text("utf-8")
    with local_server() as server:
        player = Player(server, [stage])
        player.advance(3)
    assert player.frame == 0


def test_the_command_serves_until_it_is_interrupted(tracked, tmp_path):
    tracked.save(tmp_path / "walk.npz")
    program = "import signal, typer; from nocam.cli.view import view; signal.signal(2, signal.default_int_handler); "
    command = [sys.executable, "-c", program + "typer.run(view)", tmp_path / "walk.npz", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            connection = HTTPConnection(re.search(r"127\.0\.0\.1:\d+", process.stderr.readline())[0])
            connection.request("GET", "/")
            assert b"<html" in connection.getresponse().read()
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("", 0)
