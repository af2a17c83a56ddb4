from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from nocam import NocamError
from nocam.body import rotations as rot
from nocam.imu.denoiser import Denoiser, noise_levels
from nocam.imu.inpainting import Inpainter
from nocam.imu.sampling import sample_frames
from nocam.imu.simulate import simulate_imu
from nocam.imu.sites import SITES
from nocam.imu.window import BODY, LAI, Parts, smoothed, two_axes

HEIGHT = np.float32([1.75])


class Gaussian:
    """Stands in for a model file: the exact denoiser of independent features with a standard deviation of 0.5."""

    path = Path("gaussian")

    def __init__(self, frames=6):
        self.description = {"recipe": {"settings": {"frames": frames, "noise_levels": 1000, "denoising_steps": 3}}}
        self.calls = []

    def run(self, window, noise, level, height):
        self.calls.append((window, int(level[0])))
        signal, spread = (wave(np.float32(level[0] / 1000 * np.pi / 2)) for wave in (np.cos, np.sin))
        noisy = signal * window + spread * noise
        clean = noisy * signal * 0.25 / (signal**2 * 0.25 + spread**2)
        return {"clean": clean, "found_noise": (noisy - signal * clean) / max(spread, 1e-3)}


def random_frames(rng, turn):
    """Features of the same random bodies, turned about Y by SciPy."""
    about_y = Rotation.from_euler("y", turn)
    wxyz = (about_y * Rotation.random(24, random_state=0)).as_quat(scalar_first=True)
    acceleration, step = about_y.apply(rng.normal(size=(13, 3))), about_y.apply([0.03, 0, 0.01])
    return BODY.pack((), Parts(*two_axes(wxyz), acceleration.T, step[::2], 0.9, [0, 1, 1, 0]))


def test_a_frame_has_the_published_number_of_features():
    assert (BODY.size, LAI.size) == (190, 139)


def test_networks_see_the_same_at_any_heading():
    plain, turned = (random_frames(np.random.default_rng(0), turn) for turn in (0, 1.1))
    assert_allclose(BODY.turned(plain, 1.1), turned, atol=1e-5)
    seen = [BODY.to_network(frame, BODY.heading(frame)) for frame in (plain, turned)]
    assert_allclose(*seen, atol=1e-4)
    assert_allclose(BODY.from_network(seen[0], BODY.heading(turned)), turned, atol=1e-4)


def test_acceleration_is_the_mean_of_the_last_166_ms(rng):
    ticks = rng.normal(size=(20, 1, 3))
    at_60_hz = np.repeat(ticks, 3, 0)
    assert_allclose(smoothed(ticks)[3:], [at_60_hz[end - 10 : end].mean(0) for end in range(12, 61, 3)], atol=1e-6)
    ticks[5:9] = np.nan
    assert np.isnan(smoothed(ticks)[5:9]).all()
    assert_allclose(smoothed(ticks)[9], ticks[9])


def test_a_schedule_is_a_count_or_a_list_of_levels():
    for count in (1, 5, 30, 1000):
        levels = noise_levels(count, 1000)
        assert len(levels) == count and list(levels) == sorted(levels, reverse=True) and levels[0] <= 1000
    assert noise_levels("5", 1000) == noise_levels(5, 1000)
    assert noise_levels("900, 40,0", 1000) == noise_levels([900, 40, 0], 1000) == (900, 40, 0)
    assert noise_levels("5,", 1000) == (5,)


@pytest.mark.parametrize("steps", [0, -1, 1001, 10**12, 2.5, "", "many", "1,2", "1001,0", "5,-1", "5,,1", [], [0.5]])
def test_a_wrong_schedule_is_refused(steps):
    with pytest.raises(NocamError, match="Expected a count from 1 to 1000"):
        noise_levels(steps, 1000)


@pytest.mark.parametrize("layout", [BODY, LAI])
def test_every_step_holds_the_history_and_the_measurements(walk, layout):
    sensors = simulate_imu(walk, "head,torso,left_shank", insoles=True, rate=20).cut(slice(60, 70))
    model = Gaussian()
    inpainter = Inpainter(Denoiser(model, "700,200,20"), layout)
    frames, state = inpainter.advance(sensors.wxyz, sensors.acceleration, sensors.insoles, HEIGHT, inpainter.initial())
    assert np.isfinite(frames).all()
    assert_array_equal(state["window"], frames[-6:])
    assert_array_equal(layout.unpack(frames[1:]).contacts, sensors.insoles)
    shank = SITES.index("left_shank")
    segment = layout.site_segments[list(layout.sites).index(shank)]
    assert rot.angle(rot.between(layout.rotations(frames[1:])[:, segment], sensors.wxyz[:, shank])).max() < 1e-3

    windows, levels = zip(*model.calls[-3:], strict=True)
    held = windows[0] == windows[2]
    assert levels == (700, 200, 20) and held[:-1].all()
    assert held[-1].sum() == 9 * (3 if layout is BODY else 2) + 4


def test_sampling_draws_from_the_prior(rng):
    denoiser = Denoiser(Gaussian(frames=61), 100)
    nothing = np.zeros((61, BODY.size), np.float32)
    window = denoiser.denoise(nothing, nothing, HEIGHT, rng, ddim=True)
    assert window.mean() == pytest.approx(0, abs=0.02) and window.std() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("count", [2, 6, 7, 20])
def test_a_sample_has_any_length_and_starts_facing_forwards(rng, count):
    frames = sample_frames(Denoiser(Gaussian()), BODY, count, 1.75, rng)
    assert frames.shape == (count, 190) and BODY.heading(frames[0]) == pytest.approx(0, abs=1e-4)
