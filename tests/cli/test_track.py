import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from nocam import load_motion
from nocam.body import metrics


@pytest.fixture(scope="module")
def folder(walk, tmp_path_factory):
    from nocam.pipeline.simulate import write_simulated_imu

    folder = tmp_path_factory.mktemp("recording")
    walk.save(folder / "truth.npz")
    write_simulated_imu(walk.cut(slice(240)), folder / "walk.csv", "pelvis,left_shank", lead_in=False)
    return folder


@pytest.mark.parametrize("mode", [[], ["--calibrated"]])
def test_simulate_then_track(cli, walk, folder, tmp_path, mode):
    assert cli("simulate", "imu", folder / "truth.npz", "-o", tmp_path / "imu.csv", *mode)[0] == 0
    status, _, said = cli("track", tmp_path / "imu.csv", "--height", 1.75, "-o", tmp_path / "new" / "out.npz", *mode)
    assert status == 0 and "Height: 1.75 m." in said
    motion = load_motion(tmp_path / "new" / "out.npz").cut(slice(-len(walk), None))
    np.testing.assert_allclose(motion.time, walk.time, atol=1e-6)
    assert metrics.global_angles(motion, walk).mean() < 5
    assert motion.sensors.all() and motion.uncertainty.shape == (len(walk), 24)


def test_assumptions_are_printed_and_fps_is_honoured(cli, folder, tmp_path):
    _, _, said = cli("track", folder / "walk.csv", "--fps", 25, "--sites", "pelvis", "-o", tmp_path / "out.bvh")
    assert "1.70 m, assumed" in said and "arms down" in said and "Sensors: pelvis." in said
    assert "Frame Time: 0.0400" in (tmp_path / "out.bvh").read_text()


def cell(row, column, text):
    def edit(rows):
        rows[row][column : column + len(text.split(","))] = text.split(",")

    return edit


def drop_time(rows):
    rows[:] = [row[1:] for row in rows]


def drop_still_start(rows):
    del rows[1:100]


@pytest.mark.parametrize(
    ("edit", "options", "words"),
    [
        (cell(0, 8, "left_ankle_qw"), [], ["bad.csv", "left_ankle", 'Did you mean "left_shank"']),
        (drop_time, [], ["bad.csv", "time", "--rate"]),
        (cell(7, 5, "oops"), [], ["bad.csv, line 8", "pelvis_ax", "oops"]),
        (cell(7, 1, "0,0,0,0"), [], ["bad.csv, line 8", "quaternion"]),
        (cell(7, 0, "0.01"), [], ["bad.csv, line 8", "time"]),
        (cell(7, 5, "1e30"), [], ["bad.csv", "0.1 s", "acceleration of pelvis"]),
        (cell(-1, 0, "1e9"), [], ["bad.csv", "jump"]),
        (drop_still_start, [], ["bad.csv", "no still start", "standing still"]),
        (list.clear, [], ["bad.csv", "empty"]),
        (None, ["--height", 175], ["175", "give 1.75"]),
        (None, ["--map", "pelvis"], ["--map", "=pelvis"]),
        (None, ["--pose", "a-pose"], ["a-pose", "t-pose"]),
        (None, ["--fps", 0], ["frame rate"]),
        (None, ["--radar-height", 1], ["--radar-height", "IMUs"]),
        (None, ["--model", "none.onnx"], ["none.onnx", "no such model"]),
        (None, ["none.csv"], ["none.csv", "No such file"]),
    ],
)
def test_bad_input_gets_one_message_and_spares_the_old_output(cli, folder, tmp_path, edit, options, words):
    rows = [line.split(",") for line in (folder / "walk.csv").read_text().splitlines()]
    if edit:
        edit(rows)
    (tmp_path / "bad.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    (tmp_path / "out.npz").write_text("precious")
    status, _, said = cli("track", tmp_path / "bad.csv", "-o", tmp_path / "out.npz", *options)
    assert status == 2 and said.count("\n") == 1
    assert all(word in said for word in words), said
    assert (tmp_path / "out.npz").read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2


def test_an_input_is_never_the_output(cli, folder, tmp_path):
    recording = tmp_path / "walk.bvh"
    recording.write_bytes((folder / "walk.csv").read_bytes())
    (tmp_path / "link.bvh").symlink_to(recording)
    for given, output in ((recording, recording), (recording, tmp_path / "link.bvh"), (tmp_path, recording)):
        status, _, said = cli("track", given, "-o", output)
        assert status == 2 and "one of the inputs" in said
    assert recording.read_bytes() == (folder / "walk.csv").read_bytes()


def test_other_files_are_described(cli, folder, tmp_path):
    (tmp_path / "noise.bin").write_bytes(bytes(range(256)) * 9)
    (tmp_path / "letter.txt").write_text("Dear \x1b[31mreader\n")
    for path, words in (
        ("noise.bin", "binary, starting 00 01 02"),
        ("letter.txt", "Dear"),
        (folder / "truth.npz", "zip"),
    ):
        status, _, said = cli("track", tmp_path / path, "-o", tmp_path / "out.npz")
        assert status == 2 and words in said and "\x1b" not in said
    assert "suffix" in cli("track", folder / "walk.csv", "-o", tmp_path / "out.fbx")[2]


def test_two_tables_are_never_merged(cli, folder, tmp_path):
    (tmp_path / "other.csv").write_bytes((folder / "walk.csv").read_bytes())
    assert "not one recording" in cli("track", folder / "walk.csv", tmp_path / "other.csv", "-o", tmp_path / "o.npz")[2]


def test_the_demo_runs_without_pytorch(tmp_path):
    program = "import sys; sys.modules['torch'] = None; from nocam.cli import main; main(['demo'])"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
    for name in ("demo-imu", "demo-radar"):
        path = tmp_path / "nocam-demo" / name
        assert load_motion(path.with_suffix(".npz")).present.mean() > 0.8
        assert path.with_suffix(".bvh").read_text().startswith("HIERARCHY")
        with Image.open(path.with_suffix(".gif")) as animation:
            assert animation.n_frames > 50
