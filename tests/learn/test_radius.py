import pytest
import torch

from nocam.learn.imu.radius import Widening


def test_the_widened_radius_holds_nine_in_ten_in_easy_and_in_doubtful_frames():
    draw = torch.Generator().manual_seed(0)
    doubt = torch.rand(4000, 1, generator=draw) * 2 - 4
    radii = doubt + torch.linspace(-1, 1, 24)
    distances = radii + 0.4 * (doubt + 3) + 0.3 * torch.randn(4000, 24, generator=draw)
    widen = Widening()
    widen.fit(radii, distances)
    held = (distances <= widen(radii)).float()
    for frames in doubt[:, 0] < -3.5, doubt[:, 0] > -2.5:
        assert held[frames].mean() == pytest.approx(0.9, abs=0.015)
