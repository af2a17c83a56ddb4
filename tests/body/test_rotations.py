import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from nocam.body import rotations as rot


def quats(rotation):
    return rotation.as_quat(scalar_first=True)


def assert_same(wxyz, rotation, degrees=1e-6):
    assert np.degrees((Rotation.from_quat(wxyz, scalar_first=True) * rotation.inv()).magnitude()).max() < degrees


@pytest.fixture
def a():
    """Random rotations, and those where formulas tend to break: none, tiny and half turns."""
    special = Rotation.from_rotvec([[0, 0, 0], [1e-9, 0, 0], *(np.pi * np.eye(3)), np.pi * np.ones(3) / 3**0.5])
    return Rotation.concatenate([special, Rotation.random(194, random_state=1)])


@pytest.fixture
def b():
    return Rotation.random(200, random_state=2)


@pytest.mark.parametrize("count", [20, 200])  # few and many take different routes
def test_products_and_rotated_vectors_match_scipy(a, b, rng, count):
    a, b, vectors = a[:count], b[:count], rng.normal(size=(count, 3))
    assert_same(rot.multiply(quats(a), quats(b)), a * b)
    assert_same(rot.between(quats(a), quats(b)), a.inv() * b)
    assert_same(rot.multiply(quats(a)[9], quats(b)), a[9] * b)
    assert_allclose(rot.rotate(quats(a), vectors), a.apply(vectors), atol=1e-12)
    assert_allclose(rot.rotate(quats(a), vectors[0]), a.apply(vectors[0]), atol=1e-12)


def test_conversions_match_scipy(a):
    assert_allclose(rot.to_matrix(quats(a)), a.as_matrix(), atol=1e-12)
    assert_same(rot.from_matrix(a.as_matrix()), a)
    assert_same(rot.from_rotvec(a.as_rotvec()), a)
    assert_same(quats(Rotation.from_rotvec(rot.to_rotvec(-quats(a)))), a)
    assert_allclose(rot.angle(-quats(a)), a.magnitude(), atol=1e-12)


def test_single_precision_is_kept(a):
    wxyz = quats(a).astype(np.float32)
    results = rot.multiply(wxyz, wxyz), rot.rotate(wxyz, rot.X), rot.from_matrix(rot.to_matrix(wxyz))
    assert {result.dtype for result in results} == {np.dtype(np.float32)}


def test_blend_is_close_to_slerp_whatever_the_signs(b):
    ends = Rotation.concatenate([b[0], b[0] * Rotation.from_euler("x", 30, degrees=True)])
    weights = np.linspace(0, 1, 21)
    blended = rot.blend(quats(ends)[0], -quats(ends)[1], weights[:, None])
    assert_same(blended, Slerp([0, 1], ends)(weights), degrees=0.04)


def test_mean_and_continuity_ignore_signs(b, rng):
    near = b[0] * Rotation.from_rotvec(rng.normal(0, 0.05, (50, 3)))
    flipped = quats(near) * rng.choice([-1, 1], (50, 1))
    assert_same(rot.mean(flipped), near.mean(), degrees=0.01)
    smooth = rot.continuous(flipped)
    assert ((smooth[1:] * smooth[:-1]).sum(-1) > 0).all()
    assert_allclose(rot.continuous(flipped[20:], -smooth[19:20]), -smooth[20:])


def test_shortest_arc_also_between_opposites(rng):
    start = rot.normalise(rng.normal(size=(20, 3)))
    end = np.concatenate([-start[:5], start[5:10], rot.normalise(rng.normal(size=(10, 3)))])
    arc = rot.shortest_arc(start, end)
    assert_allclose(rot.rotate(arc, start), end, atol=1e-9)
    assert_allclose(np.cos(rot.angle(arc)), (start * end).sum(-1), atol=1e-9)


def test_heading_ignores_lean():
    leaning = Rotation.from_euler("YX", [[0.3, 1.2], [-2.0, -0.7]])
    assert_allclose(rot.heading(quats(leaning)), [0.3, -2.0])


def test_euler_angles_agree_with_scipy(rng):
    angles = rng.uniform(-3, 3, (20, 3))
    for order in ("xyz", "zxy", "yzy"):
        expected = Rotation.from_euler(order.upper(), angles).as_matrix()
        np.testing.assert_allclose(rot.to_matrix(rot.from_euler(order, angles)), expected, atol=1e-6)


def test_two_axes_agree_with_scipy(rng):
    x, y = rng.normal(size=(2, 3))
    expected, _ = Rotation.align_vectors([y, x], [[0, 1, 0], [1, 0, 0]], [np.inf, 1])
    np.testing.assert_allclose(rot.two_axes_matrix(x, y), expected.as_matrix(), atol=1e-9)
