import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest

from nocam import Live, NocamError
from nocam.formats.journal import read_events
from nocam.formats.motion_inputs import read_motion

from .emulators import HOST, slime_timeline

# Makes the pseudo-terminal the child's own, as a shell would.
IN_A_TERMINAL = "import os, nocam.cli; os.login_tty(os.dup(0)); nocam.cli.main()"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["slimvr://:0"], 'Did you mean "slimevr"?'),
        (["slimevr://6969"], "Expected an IPv4 host and a port"),
        (["xsens://:70000"], "Expected an IPv4 host and a port"),
        (["slimevr://:0?trun=90"], 'Did you mean "turn"?'),
        (["slimevr://:0?turn=left"], "Expected a number from -360 to 360"),
        (["ti://one-port", "ti://another"], "two radars"),
        (["slimevr://:0", "walk.csv"], "either devices"),
        (["ti://no-such-port"], "cannot open no-such-port"),
        (["slimevr://:0", "--send", "osc://:1"], "Unknown destination"),
        (["slimevr://:0", "--send", "poses.bvh"], "a .jsonl file"),
        (["slimevr://:0", "--record", "raw.bvh"], "is a .nocam file"),
        (["slimevr://:0", "--take", "take.fbx"], "suffix picks the format"),
        (["slimevr://:0", "--map", "a=left_ankle"], 'Did you mean "left_shank"?'),
        (["slimevr://:0", "--height", "175"], "give 1.75"),
        (["slimevr://:0", "--speed", "2"], "--speed does not apply"),
        (["slimevr://:0", "--radar-height", "1"], "--radar-height does not apply"),
        (["slimevr://:0", "--calibrated"], "--calibrated does not apply"),
        (["slimevr://:0", "--fps", "0"], "frame rate"),
        (["missing.nocam"], "cannot be read"),
    ],
)
def test_a_wrong_request_gets_one_message_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, _, said = cli("live", *arguments, "--seconds", 1)
    assert status == 2 and message in said and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("scheme", "kind"), [("slimevr", socket.SOCK_DGRAM), ("sensorlogger", socket.SOCK_STREAM)])
def test_a_port_in_use_is_explained(scheme, kind):
    with socket.socket(socket.AF_INET, kind) as other:
        other.bind((HOST, 0))
        with pytest.raises(NocamError, match="Close the program that has this port"):
            Live(f"{scheme}://:{other.getsockname()[1]}")


def test_without_a_host_only_this_machine_is_heard_and_silence_says_so(cli, monkeypatch):
    monkeypatch.setattr("nocam.live.devices._HINT_SECONDS", -1)
    monkeypatch.setattr("nocam.live.devices._REVIEW_SECONDS", 0)
    status, _, said = cli("live", "slimevr://:0", "--seconds", 0.1)
    assert status == 0 and f"Listening to slimevr://{HOST}:" in said
    assert "listens to this machine only" in said and "slimevr://0.0.0.0:" in said


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_session_at_the_keyboard_that_ends_in_a_kill(tmp_path, stack, trackers, streams, until):
    ours, theirs = os.openpty()
    stack.callback(os.close, ours)
    arguments = ["live", "slimevr://:0", "--countdown=1", "--record=raw.nocam", "--send=sent.jsonl", "--fps=30"]
    child = subprocess.Popen(
        [sys.executable, "-c", IN_A_TERMINAL, *arguments, "--max-fps=60"],
        stdin=theirs, cwd=tmp_path, env={**os.environ, "TERM": "xterm", "COLUMNS": "120"},
    )  # fmt: skip
    os.close(theirs)
    stack.callback(child.wait)
    stack.callback(child.kill)
    screen = []

    def watch():
        with suppress(OSError):
            while data := os.read(ours, 65536):
                screen.append(data)

    def shows(pattern):
        return until(lambda: re.search(pattern, b"".join(screen).decode(errors="replace")))

    threading.Thread(target=watch, daemon=True).start()
    worn = trackers(shows(r"slimevr://[\d.]+:\d+(?=\.)")[0])
    for _, site, datagram in slime_timeline(streams)[:2]:
        worn.connect(site, placed=site != "pelvis")
        worn.send(site, datagram)
    shows("Shake the sensor on your pelvis")
    os.write(ours, b"n")
    shows("Shake the sensor on your torso")
    os.write(ours, b"c")
    shows(r"arms down: 1")
    shows(r"A00000000002 +head +still +0% +75% +\d+%")
    os.write(ours, b" ")
    shows(r"\d+ poses/s.*, taking take-001.bvh")
    os.write(ours, b" ")
    shows(r"Wrote take-001.bvh: \d+ frames at 30 Hz")
    until(lambda: sum(getattr(event, "posed", 0) for event in read_events(tmp_path / "raw.nocam")) > 20)
    child.kill()
    child.wait()
    assert read_motion(tmp_path / "take-001.bvh").fps == pytest.approx(30, 1e-3)
    list(Live(tmp_path / "raw.nocam", speed=np.inf, send=tmp_path / "again.jsonl", say=None))
    sent, again = ((tmp_path / name).read_text().splitlines() for name in ("sent.jsonl", "again.jsonl"))
    shared = min(len(sent) - 1, len(again))
    assert shared > 15 and sent[:shared] == again[:shared]
