import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.errors import NocamError
from nocam.formats.radar.ros_text import read_ros_text, recognises


def block(frame, point):
    return (
        f"header: \n  seq: {3 * frame + point}\n  stamp: \n    secs: 50\n    nsecs: {frame * 10**8 + point:9d}\n"
        f'  frame_id: "radar"\npoint_id: {point}\nx: 2.0\ny: 0.{point}\nz: -0.{frame}\nrange: 2.1\n'
        "velocity: -0.5\ndoppler_bin: 7\nbearing: 3.0\nintensity: 20.0\n---\n"
    )


BLOCKS = [block(frame, point) for frame in range(4) for point in range(3)]
TEXT = "".join(BLOCKS)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "dump.txt").write_text(text)
        return read_ros_text(tmp_path / "dump.txt")

    return read


def as_ros2(text):
    lines = text.replace("nsecs", "nanosec").replace("secs", "sec").splitlines(keepends=True)
    return "".join(line for line in lines if "seq" not in line)


@pytest.mark.parametrize("text", [TEXT, as_ros2(TEXT), TEXT.removesuffix("---\n")], ids=["1", "2", "no last rule"])
def test_axes_become_tis_and_decibels_linear(read, text):
    assert recognises(text.encode())
    recording = read(text)
    assert_allclose(recording.time, [50, 50.1, 50.2, 50.3])
    assert_allclose(recording.frame(3), [[-left, 2, -0.3, -0.5, 100] for left in (0, 0.1, 0.2)])
    assert recording.notes == ()


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        (TEXT[:-7], [0, 1, 2]),
        (TEXT[:-60], [0, 1, 2]),
        (TEXT[len(BLOCKS[0]) - 30 :], [1, 2, 3]),
        (TEXT.replace("z: -0.1", "z: -0.#", 1), [0, 2, 3]),
        (TEXT.replace(BLOCKS[3], BLOCKS[3].replace("point_id", "p#")), [2, 3]),
        (TEXT.replace(BLOCKS[4], ""), [0, 2, 3]),
        (TEXT.replace(BLOCKS[3], ""), [0, 2, 3]),
    ],
    ids=["in a number", "in a block", "late start", "garbage", "lost id", "dropped point", "dropped first point"],
)
def test_damage_costs_only_the_frames_it_may_belong_to(read, text, frames):
    recording = read(text)
    assert_allclose(recording.time, 50 + np.array(frames) / 10)
    assert_allclose(recording.points[:, 2], np.repeat(frames, 3) / -10)
    assert "skipped" in recording.notes[0]


def test_other_text_is_refused(read):
    assert not recognises(b"x: 1\ny: 2\n")
    with pytest.raises(NocamError, match="no point_id"):
        read("x: 1\ny: 2\n")


def test_a_real_dump(data):
    recording = read_ros_text(data / "samples/radar/ros_text/walk.txt")
    assert len(recording) == 60
    assert (recording.points[:, 1] >= 0).all()
    assert np.median(np.diff(recording.time)) == pytest.approx(0.03, abs=0.004)
    assert_allclose(recording.points[:, 4], recording.points[:, 4].round(), atol=0.01)
