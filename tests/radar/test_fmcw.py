import numpy as np
import pytest
from numpy.testing import assert_allclose

from nocam.errors import NocamError
from nocam.radar import fmcw
from nocam.radar.chirp import SPEED_OF_LIGHT, Antennas, Chirp
from nocam.radar.fmcw import Detector

CHIRP = Chirp(77e9, 50e12, 60e-6, 5e-6, 40e-6, 4e6, samples=128, loops=32, transmitters=3, receivers=4)
BOOST = [(x - rx, z) for x, z in ((0, 0), (-4, 0), (-2, 1)) for rx in range(4)]
SQUARE = [(x - rx // 2, z - rx % 2) for x, z in ((0, 0), (-2, -2), (0, -2)) for rx in range(4)]
PEAKS = Detector(doppler_slack=0)


def antennas(positions=BOOST, gains=(1,) * 12, range_bias=0.0):
    return Antennas("test", tuple(positions), tuple(gains), range_bias)


def target(distance, speed, azimuth, elevation):
    azimuth, elevation = np.radians([azimuth, elevation])
    level = distance * np.cos(elevation)
    return np.array([level * np.sin(azimuth), level * np.cos(azimuth), distance * np.sin(elevation), speed])


def simulate(rng, targets, positions=BOOST, amplitude=3.0):
    """The beat signal from each echo's delay, sample by sample, in noise of 1 on each part."""
    fast = CHIRP.adc_start_time + np.arange(CHIRP.samples) / CHIRP.sample_rate
    ramp = np.arange(CHIRP.loops)[:, None] * CHIRP.transmitters + np.arange(12) // 4
    time = (ramp - ramp.mean())[..., None] * (CHIRP.idle_time + CHIRP.ramp_time) + fast
    frame = rng.normal(size=(*CHIRP.shape, 2)) @ [1, 1j]
    for *position, speed in targets:
        distance = np.linalg.norm(position)
        nearer = np.array(positions) @ position[::2] / distance * CHIRP.wavelength / 2
        delay = (2 * (distance + speed * time) - nearer[:, None]) / SPEED_OF_LIGHT
        frame += amplitude * np.exp(2j * np.pi * delay * (CHIRP.start_frequency + CHIRP.slope * fast))
    return frame


def by_range(points):
    return points[np.argsort(np.linalg.norm(points[:, :3], axis=1)), :4]


@pytest.mark.parametrize("positions", [BOOST, SQUARE])
def test_targets_are_found_where_they_are(rng, positions):
    targets = [target(1.3, 0.9, -50, 10), target(2.44, -2.9, 20, -25), target(3.7, 2.5, 0, 0), target(5, -0.5, 35, 30)]
    points = by_range(fmcw.points(simulate(rng, targets, positions), CHIRP, antennas(positions), PEAKS))
    assert_allclose(points, targets, atol=0.04)


def test_default_keeps_at_most_two_points_of_a_strong_reflector(rng):
    for speed in np.linspace(1, 1.2, 5):
        wanted = target(3, speed, 15, 5)
        points = fmcw.points(simulate(rng, [wanted], amplitude=300), CHIRP, antennas())
        assert 1 <= len(points) <= 2
        assert_allclose(points[:, :4], [wanted] * len(points), atol=CHIRP.doppler_resolution)


def test_clutter_removal_leaves_a_weak_mover_beside_a_strong_wall(rng):
    wall, mover = target(3, 0, 0, 0), target(3.05, 0.7, -20, 0)
    frame = simulate(rng, [mover]) + simulate(rng, [wall], amplitude=1000)
    assert_allclose(fmcw.points(frame, CHIRP, antennas(), PEAKS)[:, :4], [mover], atol=0.05)
    kept = fmcw.points(frame, CHIRP, antennas(), Detector(remove_clutter=False))
    assert_allclose(kept[kept[:, 4].argmax(), :4], wall, atol=0.02)


def test_a_slow_mover_has_no_mirror_image(rng):
    wanted = target(2, CHIRP.doppler_resolution, 10, 0)
    points = fmcw.points(simulate(rng, [wanted]), CHIRP, antennas())
    assert_allclose(points[0, :4], wanted, atol=0.03)
    assert (points[:, 3] > 0).all()


def test_calibration_is_applied(rng):
    errors = np.exp(2j * np.pi * rng.random(12))
    frame = simulate(rng, [target(2.1, 1, 30, 10)]) * errors[:, None]
    points = fmcw.points(frame, CHIRP, antennas(gains=1 / errors, range_bias=0.1), PEAKS)
    assert_allclose(points[:, :4], [target(2, 1, 30, 10)], atol=0.03)


def test_intensity_is_a_ratio_of_powers(rng):
    weak, strong = (
        fmcw.points(simulate(rng, [target(3, 1, 0, 0)], amplitude=a), CHIRP, antennas(), PEAKS)[0, 4] for a in (0.5, 1)
    )
    assert strong / weak == pytest.approx(4, rel=0.3)


@pytest.mark.filterwarnings("error")
def test_noise_and_silence_give_no_points(rng):
    for frame in (simulate(rng, []), np.zeros(CHIRP.shape, complex)):
        assert fmcw.points(frame, CHIRP, antennas()).shape == (0, 5)


def test_wrong_shape():
    with pytest.raises(NocamError, match=r"Expected \(32, 12, 128\)"):
        fmcw.points(np.zeros((96, 4, 128), complex), CHIRP, antennas())


@pytest.mark.filterwarnings("ignore")
def test_real_frame_agrees_with_openradar(data):
    dsp = pytest.importorskip("mmwave.dsp")
    stored = np.load(data / "samples/radar/adc/openradar/doppler_example_1.npy")
    frame = stored.view(float).astype(np.uint16).view(np.int16).astype(float).view(complex)
    hann = dsp.utils.Window.HANNING
    cube = dsp.range_processing(frame, hann)
    level, _ = dsp.doppler_processing(cube, clutter_removal_enabled=True, interleaved=False, window_type_2d=hann)
    level = level * (20 * np.log10(2) / 8)  # from the sum of eight antennas' log2 to decibels
    theirs = np.ones(level.shape, bool)
    for axis, threshold in ((0, 10), (1, 6)):
        theirs &= np.apply_along_axis(dsp.ca, axis, level, guard_len=4, noise_len=16, l_bound=threshold)

    found = fmcw.detect(frame)
    ours = np.rint([found.range_bin, found.doppler_bin]).astype(int).T
    assert theirs[tuple(ours.T)].mean() >= 0.9
    # Theirs are not grouped: each of them lies near one of ours.
    cells = np.argwhere(theirs)
    apart = np.abs((cells[:, None] - ours + 64) % 128 - 64).max(axis=2).min(axis=1)
    assert (apart <= 2).mean() >= 0.9
    assert {(61, -6), (60, 7)} <= set(map(tuple, ours.tolist()))
