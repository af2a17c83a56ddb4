import tomllib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from nocam import NocamError
from nocam.formats.imu.rig import draft_rig, read_rig
from nocam.pipeline.options import Options


def rig_file(tmp_path, text):
    (tmp_path / "rig.toml").write_text(text, encoding="utf-8")
    return tmp_path / "rig.toml"


def read(path, rig):
    options = Options(rig=rig)
    return options.read(options.find(path).only())


def test_a_draft_reads_back_whatever_the_sensors_are_called(tmp_path):
    sites = {'a "b"\\ é': "head", "x.y\n[z]": None}
    rig = read_rig(rig_file(tmp_path, draft := draft_rig(sites, 1.8, "t-pose")))
    assert (rig.sites, rig.height, rig.pose) == ({'a "b"\\ é': "head", "x.y?[z]": "none"}, 1.8, "t-pose")
    assert tomllib.loads(draft)["format_version"] == 1


def test_options_override_the_rig(tmp_path):
    rig = rig_file(tmp_path, 'height = 1.8\npose = "T-pose"')
    assert (Options(rig=rig).height, Options(rig=rig).standing) == (1.8, "t-pose")
    given = Options(rig=rig, height=1.6, pose="arms-down")
    assert (given.height, given.standing) == (1.6, "arms-down")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("format_version = 2", "this nocam reads 1"),
        ('format_version = "1"', "is not a whole number"),
        ("height = 175", "give 1.75"),
        ("height = 1,75", "not TOML.*line 1"),
        ("height = nan", "above 0"),
        ("hieght = 1.75", 'Did you mean "height"'),
        ('height = "tall"', "is not a number"),
        ('[sensors]\nA = "left_ankle"', r'\[sensors\] A: .*Did you mean "left_shank"'),
        ('[sensors]\nA.b = "head"', "in quotes"),
        ('[conventions]\nworld = "up"', "z-up"),
        ('[conventions]\ngyroscope_axes = "x x z"', "each axis once"),
        ('[columns]\nquaternion = ["a", "b"]', "4 different columns"),
        ('[columns]\ngyroscope = ["a", "b", "c"]', "no orientation"),
        ("a = " + "[" * 5000, "not TOML"),
        ("#" * 200_000, "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_named(tmp_path, text, words):
    with pytest.raises(NocamError, match=rf"rig\.toml.*{words}"):
        read_rig(rig_file(tmp_path, text))


def test_a_wide_table_with_conventions_of_its_own(tmp_path, rng):
    truth, free = Rotation.random(5, rng), rng.normal(size=(5, 3))
    in_ned = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    values = np.column_stack([(in_ned * truth).as_euler("zyx"), in_ned.apply(free) / 9.81])
    header = "Tick," + ",".join(
        f"IMU {sensor} {name}" for sensor in "AB" for name in ("r1", "r2", "r3", "fx (g)", "fy", "fz")
    )
    np.savetxt(tmp_path / "a.csv", np.column_stack([np.arange(5) * 20, values, values]), delimiter=",", header=header)
    rig = """
        [columns]
        time = "tick"
        time_unit = "ms"
        euler = ["IMU {sensor} r1", "IMU {sensor} r2", "IMU {sensor} r3"]
        euler_axes = "zyx"
        euler_unit = "rad"
        acceleration = ["IMU {sensor} fx (g)", "IMU {sensor} fy", "IMU {sensor} fz"]
        [conventions]
        world = "NED"
        acceleration = "free-world"
        acceleration_unit = "g"
    """
    first, second = read(tmp_path / "a.csv", rig_file(tmp_path, rig)).streams
    assert (first.name, second.name) == ("a", "b")
    assert_allclose(second.time, np.arange(5) / 50)
    assert (Rotation.from_quat(second.wxyz, scalar_first=True) * truth.inv()).magnitude().max() < 1e-5
    assert_allclose(second.acceleration, truth.inv().apply(free + np.array([0, 0, 9.81])), atol=1e-4)


@pytest.mark.parametrize("edit", [str, lambda text: text.replace(",", ";").replace("0.", "0,")])
def test_a_row_for_each_sensor(tmp_path, edit):
    rows = "0.00,L.1,0,1,0,0\n0.01,7,1,0,0,0\n0.02,L.1,0,0,1,0\n0.03,7,,,,\n0.05, 7,0,0,0,1\n"
    (tmp_path / "a.csv").write_text(edit("t,Node,i,j,k,r\n" + rows))
    rig = rig_file(tmp_path, 'columns = {sensor = "node", time = "t", quaternion = ["r", "i", "j", "k"]}')
    found = {
        one.name: (one.time.tolist(), one.wxyz.argmax(1).tolist()) for one in read(tmp_path / "a.csv", rig).streams
    }
    assert found == {"L.1": ([0, 0.02], [2, 3]), "7": ([0.01, 0.05], [1, 0])}


def test_a_file_for_each_sensor_with_a_counter_that_wraps(tmp_path):
    for name, counts in (("head", [254, 255, 0, 2]), ("pelvis", [0, 1, 2])):
        (tmp_path / f"{name}.csv").write_text("n;a;b;c;d;e;f\n" + "".join(f"{n};0;0;9,8;90;0;0\n" for n in counts))
    rig = """
        rate = 100
        columns = {counter = "n", wrap = 256, acceleration = ["a", "b", "c"], gyroscope = ["d", "e", "f"]}
        conventions = {gyroscope_unit = "deg/s", gyroscope_axes = "y -x z"}
    """
    head, pelvis = read(tmp_path, rig_file(tmp_path, rig)).streams
    assert_allclose(head.time, [0, 0.01, 0.02, 0.04])
    assert_allclose(pelvis.time, [0.02, 0.03, 0.04])
    assert_allclose(head.gyroscope[0], [0, -np.pi / 2, 0], atol=1e-6)
