import math
import re

import pytest

from nocam.errors import NocamError
from nocam.formats.radar.ti_config import parse_config, read_config, recognises
from nocam.radar.recording import Mounting

CONFIG = """\
% Platform:xWR18xx
flushCfg
channelCfg 15 7 0
adcCfg 2 1
adcbufCfg -1 0 1 1 1
profileCfg 0 77 60 5 40 0 0 50 1 128 4000 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 4
chirpCfg 2 2 0 0 0 0 0 2
frameCfg 0 2 32 0 80 1 0
sensorStart
"""


def parse(text):
    return parse_config(text.splitlines(), "a.cfg")


def test_chirp_has_the_physical_values():
    config = parse(CONFIG)
    assert (config.frame_period, config.mounting, config.chirp.shape) == (0.08, None, (32, 12, 128))
    assert config.chirp.bandwidth == pytest.approx(1.6e9)
    assert config.chirp.range_resolution == pytest.approx(0.093685, rel=1e-4)
    assert config.chirp.wavelength == pytest.approx(299792458 / 78.05e9)
    assert config.chirp.max_speed == pytest.approx(3.2009, rel=1e-4)
    assert config.chirp.doppler_resolution == pytest.approx(3.2009 / 16, rel=1e-4)
    assert (config.raw.lanes, config.raw.q_first) == (2, True)


def test_antennas_follow_the_firing_order_and_keep_their_own_calibration():
    gains = " ".join(f"{n + 1} 0.5" for n in range(12))
    antennas = parse(f"{CONFIG}compRangeBiasAndRxChanPhase 0.07 {gains}").raw.antennas
    assert antennas.positions[::4] == ((0, 0), (-4, 0), (-2, 1))
    assert antennas.gains[::4] == (1 + 0.5j, 9 + 0.5j, 5 + 0.5j)
    assert antennas.range_bias == 0.07


def test_transmitters_that_always_fire_together_are_one():
    assert parse(CONFIG + "chirpCfg 0 2 0 0 0 0 0 7").chirp.shape == (96, 4, 128)


@pytest.mark.parametrize(
    ("lines", "period"),
    [
        ("frameCfg 2 8 600 16 250 0", 0.25),  # IWRL6432
        ("frameCfg 0 3 16 0 656 50 1 0", 0.05),  # AWR294x
        ("frameCfg 0 1 16 0 100 1 0\nframeCfg 0 1 16 0 40 1 0 % faster\n% frameCfg 0 1 16 0 10 1 0", 0.04),
        ("subFrameCfg 0 0 0 2 16 30 0 1 1 30\nsubFrameCfg 1 0 2 2 16 20 0 1 1 20", 0.05),
        ("sensorPosition 1 0 0", None),
    ],
)
def test_frame_period(lines, period):
    assert parse(lines).frame_period == pytest.approx(period)


@pytest.mark.parametrize("line", ["sensorPosition 2.1 10 15", "sensorPosition 0.3 0.4 2.1 10 15"])
def test_ti_tilts_down_and_to_the_right(line):
    assert parse(line).mounting == Mounting(2.1, tilt=math.radians(15), pan=-math.radians(10))


def test_a_height_of_zero_is_unknown():
    assert parse("sensorPosition 0 0 0 0 0").mounting == Mounting()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (CONFIG.replace("18xx", "68xx_AOP"), "antGeometry0"),
        (CONFIG + "compRangeBiasAndRxChanPhase 0" + " 1 0 -1 0" * 6, "antGeometry0"),
        (CONFIG + "antGeometry0 0 -1", "12 values"),
        (CONFIG + "adcCfg 2 0", "complex"),
        (CONFIG + "bpmCfg -1 1 0 1", "take turns"),
        (CONFIG + "lvdsStreamCfg -1 1 1 0", "headers"),
        (CONFIG + "chirpCfg 1 1 0 5 0 0 0 4", "vary"),
        (CONFIG + "frameCfg 0 3 32 0 80 1 0", "chirp 3"),
    ],
)
def test_what_stops_raw_processing_does_not_stop_the_rest(text, reason):
    config = parse(text)
    assert reason in config.raw
    assert config.frame_period == 0.08


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frameCfg 0 2 32 0 33,3 1 0", 'line 12: frameCfg has the value "33,3"'),
        ("frameCfg 0 2 32 0 nan 1 0", 'line 12: frameCfg has the value "nan"'),
        ("frameCfg 0 2 32 0 0 1 0", "line 12: frameCfg gives 0 as the frame period"),
        ("frameCfg 0 2 32.5 0 80 1 0", "Expected a whole number"),
        ("frameCfg 0 2 32", "line 12: frameCfg has 3 values"),
        ("sensorPosition 180 0 0", "gives 180 as the height in metres"),
    ],
)
def test_bad_values_are_named(line, message):
    with pytest.raises(NocamError, match=re.escape(message)):
        parse(CONFIG + line)


def test_files(tmp_path):
    path = tmp_path / "a.cfg"
    path.write_bytes(b"\xef\xbb\xbf" + CONFIG.replace("\n", "\r\n").encode() + b"% \xb5s")
    assert recognises(path.read_bytes())
    assert read_config(path).chirp == parse(CONFIG).chirp
    assert not recognises(b'{"cfg": [\n  "frameCfg 0 2 96 0 55.00 1 0\\n"]}')
    for content, message in ((b"time,x\n", "no frameCfg"), (bytes(2**20 + 1), "limit of 1 MB")):
        path.write_bytes(content)
        with pytest.raises(NocamError, match=message):
            read_config(path)


def test_real_configuration_agrees_with_its_own_comments(data):
    chirp = read_config(data / "samples/radar/uart_sdk3/iwr1843.cfg").chirp
    assert chirp.range_resolution == pytest.approx(0.044, abs=5e-4)
    assert chirp.max_speed == pytest.approx(1, abs=0.03)
