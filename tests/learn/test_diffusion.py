import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from nocam.learn.diffusion import ddim
from nocam.learn.imu import geometry as geo
from nocam.learn.imu.head import DiffusionHead


def test_ddim_with_the_exact_denoiser_draws_from_the_gaussian():
    mean, variance = 2.0, 0.25
    kept = np.sin(np.linspace(0, np.pi / 2, 200, endpoint=False)) ** 2

    def exact(noisy, step):
        share = kept[step]
        return mean + share**0.5 * variance / (share * variance + 1 - share) * (noisy - share**0.5 * mean)

    samples = ddim(torch.tensor([-1.0, 0.0, 2.0]), kept.tolist(), exact)
    assert samples.tolist() == pytest.approx([1.5, 2.0, 3.0], abs=0.02)


def test_the_head_learns_two_answers_where_a_mean_would_give_none():
    torch.manual_seed(0)
    head = DiffusionHead(size=1, feature_width=1, width=32, steps=16, hypotheses=32)
    optimiser = torch.optim.Adam(head.parameters(), 1e-2)
    for _ in range(400):
        ambiguous = torch.randint(2, (256, 1)).float()
        optimiser.zero_grad()
        head.loss(ambiguous * torch.randn(256, 1).sign(), ambiguous).backward()
        optimiser.step()
    sure, unsure = head.sample(torch.tensor([[0.0], [1.0]])).detach()[..., 0].T
    assert sure.abs().max() < 0.2
    assert (unsure.abs() - 1).abs().median() < 0.2 and 0.3 < (unsure > 0).float().mean() < 0.7


def test_geometry_matches_scipy():
    start, turn = (
        Rotation.random(50, random_state=0),
        Rotation.from_rotvec(np.random.default_rng(0).uniform(-1, 1, (50, 3))),
    )

    def axes(rotation):
        return torch.tensor(rotation.as_matrix()).permute(1, 2, 0).float()

    wxyz = torch.tensor(start.as_quat(scalar_first=True)).float()
    torch.testing.assert_close(geo.from_quaternions(wxyz[None, None])[0, 0], axes(start))
    torch.testing.assert_close(geo.from_two_axes(axes(start)[:, 0] * 3, axes(start)[:, 1] / 2), axes(start))
    between = geo.turn_between(axes(start), axes(turn * start))
    np.testing.assert_allclose(between.T, 2 * turn.as_quat(canonical=True)[:, :3], atol=1e-5)
    torch.testing.assert_close(geo.turned(axes(start)[:, 0], between), axes(turn * start)[:, 0])
