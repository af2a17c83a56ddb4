"""A wrong convention gives the clean values back, or a message that names it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from nocam import NocamError
from nocam.imu.faults import TYPICAL
from nocam.imu.offline import prepare
from nocam.imu.recording import ImuRecording
from nocam.imu.simulate import as_reported, simulate_imu
from nocam.pipeline.options import Options

UP = np.array([0, 0, 9.81])
SITES = "pelvis,left_wrist,left_shank,right_shank"


def turn(stream):
    return Rotation.from_quat(stream.wxyz, scalar_first=True)


def with_gyroscope(stream):
    steps = (turn(stream)[:-1].inv() * turn(stream)[1:]).as_rotvec() / np.diff(stream.time)[:, None]
    return replace(stream, gyroscope=np.r_[steps[:1], steps], magnetometer=turn(stream).inv().apply([0, 20, -40]))


def felt(change):
    return lambda stream: replace(stream, acceleration=change(stream.acceleration, turn(stream)))


def turned(change):
    return lambda stream: replace(stream, wxyz=change(turn(stream)).as_quat(scalar_first=True))


def spun(change):
    return lambda stream: replace(stream, gyroscope=change(stream.gyroscope))


INVERTED = turned(Rotation.inv)
FREE_WORLD, FREE_SENSOR = felt(lambda a, r: r.apply(a) - UP), felt(lambda a, r: a - r.inv().apply(UP))
NED = turned(lambda r: Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]]) * r)


def in_g(stream):
    return replace(stream, acceleration=stream.acceleration / 9.81)


def xyzw(stream):
    return replace(stream, wxyz=np.roll(stream.wxyz, -1, -1))


@pytest.fixture(scope="module")
def calibrated(walk):
    return simulate_imu(walk, SITES, replace(TYPICAL, outages=0))


@pytest.fixture(scope="module")
def fused(calibrated):
    return as_reported(calibrated).recording("walk.csv").streams


@pytest.fixture(scope="module")
def raw(fused):
    return [replace(with_gyroscope(stream), wxyz=None) for stream in fused]


def prepared(streams, spoil=lambda stream: stream, **options):
    return prepare(ImuRecording(tuple(map(spoil, streams))), **options)


def assert_same(found, clean):
    assert_allclose(np.abs((found.wxyz * clean.wxyz).sum(-1))[clean.measured], 1, atol=1e-5)
    assert_allclose(found.acceleration, clean.acceleration, atol=2e-3)


@pytest.mark.parametrize(("seconds", "value", "unit"), [(2, 1500, 1), (2, 150, 9.81), (12, 9999, 1), (2, 1e6, 9.81e-3)])
def test_one_huge_acceleration_is_named_and_not_blamed_on_units(fused, seconds, value, unit):
    def spoil(stream):
        rows = stream.time < seconds
        acceleration = stream.acceleration[rows] / unit
        if stream.name == "left_shank":
            acceleration[stream.time.searchsorted(0.99), 0] = value
        return replace(stream, time=stream.time[rows], wxyz=stream.wxyz[rows], acceleration=acceleration)

    with pytest.raises(NocamError, match="At 1 s the acceleration of left_shank is far above"):
        prepared(fused, spoil)


def test_a_sensor_that_ends_early_is_not_blamed_on_the_receiver(fused):
    first, *others = fused
    rows = first.time <= 11
    short = replace(first, time=first.time[rows], wxyz=first.wxyz[rows], acceleration=first.acceleration[rows])
    assert prepared([short, *others]).notes[1] == "Warning: pelvis ends 1.00 s early. Those times are inferred."


def test_good_recordings_draw_no_comment(fused, raw):
    assert len(prepared(fused).notes) == len(prepared(fused, with_gyroscope).notes) == len(prepared(raw).notes) == 1


CERTAIN = {
    "in g": in_g,
    "in mg": felt(lambda a, _: a / 9.81e-3),
    "x y z w": xyzw,
    "inverted": INVERTED,
    "world axes": felt(lambda a, r: r.apply(a)),
    "Y-UP": turned(lambda r: Rotation.from_euler("x", -90, degrees=True) * r),
    "axes disagree": felt(lambda a, _: a[:, [1, 0, 2]] * [1, -1, 1]),
    "x y z w, not w x y z, and the quaternion is inverted": lambda stream: in_g(xyzw(INVERTED(stream))),
}


@pytest.mark.parametrize("words", CERTAIN)
def test_what_is_certain_is_corrected_and_said(fused, words):
    found = prepared(fused, CERTAIN[words])
    assert_same(found.frames, prepared(fused).frames)
    assert words in found.notes[-1] and "every sensor" in found.notes[-1]


@pytest.mark.parametrize("words", ["in g", "inverted", "axes disagree"])
def test_one_sensor_of_another_make(fused, words):
    found = prepared(fused, lambda stream: CERTAIN[words](stream) if stream.name == "left_shank" else stream)
    assert_same(found.frames, prepared(fused).frames)
    assert "for left_shank" in found.notes[-1]


@pytest.mark.parametrize(
    ("spoil", "words", "declaration"),
    [
        (FREE_WORLD, "gravity has been taken out", 'acceleration = "free-world"'),
        (FREE_SENSOR, "gravity has been taken out", 'acceleration = "free-sensor"'),
        (NED, "NED", 'world = "ned"'),
        (felt(lambda a, _: -a), "opposite sign", 'acceleration_axes = "-x -y -z"'),
        (felt(lambda a, _: a / 0.3048), "averages 32", 'acceleration_unit = "ft/s^2"'),
    ],
)
def test_what_is_not_certain_is_named_and_can_be_declared(fused, tmp_path, spoil, words, declaration):
    with pytest.raises(NocamError, match=f"walk.csv: .*{words}.*{declaration.split()[0]}"):
        prepared(fused, spoil)
    (tmp_path / "rig.toml").write_text(f"[conventions]\n{declaration}")
    declared = Options(rig=tmp_path / "rig.toml").read(ImuRecording(tuple(map(spoil, fused))))
    assert_same(prepare(declared).frames, prepared(fused).frames)


def test_one_still_sensor_is_not_corrected_by_chance(fused):
    head = fused[0]
    still = replace(head, time=head.time[:60], wxyz=head.wxyz[:60], acceleration=head.acceleration[:60])
    with pytest.raises(NocamError, match="away from gravity"):
        prepared([still], turned(lambda r: r * Rotation.from_rotvec([0.9, -0.5, 0.6])))


def test_a_quaternion_in_other_axes_gives_way_to_the_raw_values(fused, raw):
    askew = turned(lambda r: r * Rotation.from_rotvec([0.9, -0.5, 0.6]))
    found = prepared(fused, lambda stream: askew(with_gyroscope(stream)))
    assert_same(found.frames, prepared(raw).frames)
    with pytest.raises(NocamError, match="away from gravity"):
        prepared(fused, askew)


def test_a_wrong_rate_shows_in_the_gyroscope(fused):
    found = prepared(fused, lambda stream: replace(with_gyroscope(stream), time=stream.time * 0.6))
    assert re.search(r"0\.(59|6)\d* times as fast.*--rate", found.notes[-1])


@pytest.mark.parametrize(("spoil", "words"), [(in_g, "in g"), (spun(np.degrees), "deg/s")])
def test_raw_units_are_corrected(raw, spoil, words):
    found = prepared(raw, spoil)
    assert_same(found.frames, prepared(raw).frames)
    assert words in found.notes[-1]


def test_a_magnetometer_with_other_axes_is_left_out(raw):
    found = prepared(raw, lambda stream: replace(stream, magnetometer=stream.magnetometer[:, [1, 0, 2]]))
    assert "magnetic field" in found.notes[-1] and "not used" in found.notes[-1]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (spun(lambda spin: spin[:, [1, 2, 0]]), 'gyroscope_axes = "z x y"'),
        (spun(np.radians), "hardly turns"),
        (lambda stream: replace(stream, time=stream.time * 1000), "unit of the time"),
    ],
)
def test_other_raw_mistakes_are_named(raw, spoil, words):
    with pytest.raises(NocamError, match=words):
        prepared(raw, spoil)


def test_raw_acceleration_without_gravity(fused):
    with pytest.raises(NocamError, match="gravity has been taken out"):
        prepared(fused, lambda stream: replace(with_gyroscope(FREE_SENSOR(stream)), wxyz=None))


@pytest.mark.parametrize(("spoil", "words"), [(INVERTED, "inverted"), (xyzw, "x y z w")])
def test_orientation_alone_is_judged_by_staying_upright(fused, spoil, words):
    alone = [replace(stream, acceleration=None) for stream in fused]
    assert not any("Warning" in note for note in prepared(alone).notes)
    assert any(note.startswith("Warning") and words in note for note in prepared(alone, spoil).notes)


@pytest.mark.parametrize(("spoil", "words"), [(in_g, "in g"), (xyzw, "x y z w")])
def test_mistakes_in_calibrated_data(calibrated, spoil, words):
    streams = calibrated.recording("walk.csv").streams
    assert not any("Warning" in note for note in prepared(streams, calibrated=True).notes)
    assert any(note.startswith("Warning") and words in note for note in prepared(streams, spoil, calibrated=True).notes)


def test_stuck_copied_and_silent_sensors(fused):
    pelvis, wrist, left, _ = fused
    stuck = replace(wrist, wxyz=wrist.wxyz[:1] + 0 * wrist.wxyz, acceleration=None)
    late = replace(wrist, time=wrist.time[200:], wxyz=wrist.wxyz[200:], acceleration=wrist.acceleration[200:])
    for other, words in ((stuck, "never change"), (replace(left, name="head"), "same values"), (late, "3.40 s late")):
        assert words in prepared([pelvis, left, other]).notes[1]


@pytest.mark.parametrize("words", CERTAIN)
def test_real_sensors_are_corrected_too(data, words):
    options = Options()
    streams = options.read(options.find(data / "imu/recordings/ximu3_lower_body").only()).streams
    assert_same(prepared(streams, CERTAIN[words]).frames, prepared(streams).frames)


def test_a_real_recording_whose_quaternions_are_not_the_sensors(data):
    options = Options()
    recording = options.read(options.find(data / "imu/recordings/qmt_full_body").only())
    found = prepare(recording, options.mapping(recording)[0], "pelvis,left_shank")
    assert found.sensors == {"pelvis": "hip", "left_shank": "lower_leg_left"} and "neither" in found.notes[-1]
    frames = found.frames
    upward = Rotation.from_quat(frames.wxyz[:, 0], scalar_first=True).apply(frames.acceleration[:, 0])
    assert_allclose(upward.mean(0), UP, atol=0.3)
