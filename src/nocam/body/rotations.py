"""Unit quaternions, w x y z, over any leading axes. Results keep the precision of the inputs.

NumPy is slow along a last axis of four, and a live frame's time goes to the calls themselves. So much here is written
as a product of flat matrices, which is quick for one rotation and for a million.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

    Quat = Float[np.ndarray, "*batch 4"]
    Vec = Float[np.ndarray, "*batch 3"]
    Matrix = Float[np.ndarray, "*batch 3 3"]

IDENTITY = np.array([1, 0, 0, 0], np.float32)
X, Y, Z = np.eye(3, dtype=np.float32)
_BASIS, _ONES = np.eye(4, dtype=np.float32), np.ones((4, 4), np.float32)
_CONJUGATE = np.diag(np.array([1, -1, -1, -1], np.float32))
_FIRST, _SECOND = np.divmod(np.arange(16), 4)
_NEXT, _LAST = np.array([[1, 2, 0], [2, 0, 1]])
_TINY, _FEW = 1e-30, 800


def multiply(left: Quat, right: Quat) -> Quat:
    """The rotation `right`, then `left`."""
    if left.size + right.size > _FEW:
        return _multiply_many(left, right)
    return _mapped(left.take(_FIRST, -1) * right.take(_SECOND, -1), _MULTIPLY)  # more arithmetic in fewer calls


def _mapped(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`vectors @ matrix`, in one product whatever the leading axes."""
    rows, columns = matrix.shape
    return vectors.reshape(-1, rows).dot(matrix).reshape(vectors.shape[:-1] + (columns,))  # noqa: RUF005 (quicker)


def _multiply_many(left: Quat, right: Quat) -> Quat:
    # A quaternion is a pair of complex numbers, which takes 8 array operations in place of 28.
    real = np.promote_types(left.dtype, right.dtype)
    pair = np.promote_types(real, np.complex64)
    first = np.ascontiguousarray(left, real).view(pair)
    second = np.ascontiguousarray(right, real).view(pair)
    a, b, c, d = first[..., 0], first[..., 1], second[..., 0], second[..., 1]
    wx = a * c - b * d.conj()
    product = np.empty((*wx.shape, 2), pair)
    product[..., 0] = wx
    product[..., 1] = a * d + b * c.conj()
    return product.view(real)


_MULTIPLY = _multiply_many(_BASIS[:, None], _BASIS).reshape(16, 4)
_BETWEEN = _multiply_many(_CONJUGATE[:, None], _BASIS).reshape(16, 4)


def inverse(wxyz: Quat) -> Quat:
    return _mapped(wxyz, _CONJUGATE)


def between(start: Quat, end: Quat) -> Quat:
    """`end` as seen from the axes of `start`."""
    if start.size + end.size > _FEW:
        return _multiply_many(inverse(start), end)
    return _mapped(start.take(_FIRST, -1) * end.take(_SECOND, -1), _BETWEEN)


def rotate(wxyz: Quat, vector: Vec) -> Vec:
    if wxyz.size + vector.size > _FEW:
        return _multiply_many(_multiply_many(wxyz, pure(vector)), inverse(wxyz))[..., 1:]
    return np.vecdot(to_matrix(wxyz), vector[..., None, :])


def pure(vector: Vec) -> Quat:
    """The quaternion with this vector part and no scalar part."""
    wxyz = np.zeros((*vector.shape[:-1], 4), vector.dtype)
    wxyz[..., 1:] = vector
    return wxyz


def dot(a: np.ndarray, b: np.ndarray) -> Float[np.ndarray, "*batch 1"]:
    return np.vecdot(a, b)[..., None]


def cross(a: Vec, b: Vec) -> Vec:
    """Quicker than `np.cross` for a few vectors."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def normalise(vector: np.ndarray) -> np.ndarray:
    """Unit length along the last axis; zero stays zero."""
    squares = _mapped(vector * vector, _ONES) if vector.shape[-1] == 4 else dot(vector, vector)
    return vector / np.sqrt(squares + _TINY)


def blend(start: Quat, end: Quat, weight: np.ndarray | float) -> Quat:
    """From `start` (weight 0) to `end` (1) the short way round; within 0.04° of slerp over a turn of 30°."""
    return normalise(start * (1 - weight) + end * np.copysign(weight, dot(start, end)))


def continuous(
    wxyz: Float[np.ndarray, "time *batch 4"], before: Float[np.ndarray, "1 *batch 4"] | None = None
) -> Float[np.ndarray, "time *batch 4"]:
    """The same rotations, with signs that never flip from one frame to the next, nor from the frame `before`."""
    earlier = np.concatenate([wxyz[:1] if before is None else before, wxyz[:-1]])
    return wxyz * np.multiply.accumulate(np.copysign(1, dot(wxyz, earlier)))


def mean(wxyz: Float[np.ndarray, "time *batch 4"]) -> Quat:
    """The average of rotations that lie close together."""
    return normalise(continuous(wxyz).sum(0))


def from_rotvec(rotvec: Vec) -> Quat:
    turn = np.sqrt(dot(rotvec, rotvec) + _TINY)
    return np.concatenate([np.cos(turn / 2), rotvec * (np.sin(turn / 2) / turn)], axis=-1)


def to_rotvec(wxyz: Quat) -> Vec:
    return normalise(wxyz[..., 1:]) * np.copysign(angle(wxyz), wxyz[..., 0])[..., None]


def about(axis: Vec, radians: ArrayLike) -> Quat:
    """A turn about a unit axis."""
    return from_rotvec(np.asarray(radians)[..., None] * axis)


def from_euler(axes: str, radians: Float[np.ndarray, "*batch angle"]) -> Quat:
    """The product of turns about these axes, such as "zxy", in the order written."""
    wxyz = np.broadcast_to(IDENTITY, (*radians.shape[:-1], 4))
    for index, axis in enumerate(axes):
        wxyz = multiply(wxyz, about((X, Y, Z)["xyz".index(axis)], radians[..., index]))
    return wxyz


def angle(wxyz: Quat) -> Float[np.ndarray, "*batch"]:
    """How far a rotation turns, from 0 to π."""
    return 2 * np.arctan2(np.sqrt(dot(wxyz[..., 1:], wxyz[..., 1:]))[..., 0], np.abs(wxyz[..., 0]))


def heading(wxyz: Quat) -> Float[np.ndarray, "*batch"]:
    """The turn about Y that comes closest to a rotation."""
    return 2 * np.arctan2(wxyz[..., 2], wxyz[..., 0])


def shortest_arc(start: Vec, end: Vec) -> Quat:
    """The least rotation that turns the direction `start` into `end`."""
    start, end = normalise(start), normalise(end)
    scalar, axis = 1 + dot(start, end), cross(start, end)
    if (opposite := scalar <= 1e-6).any():
        axis = np.where(opposite, cross(start, np.eye(3, dtype=start.dtype)[np.abs(start).argmin(-1)]), axis)
    return normalise(np.concatenate([scalar, axis], axis=-1))


def _matrix_from_products() -> Float[np.ndarray, "16 9"]:
    columns = multiply(multiply(_BASIS[:, None, None], _BASIS[1:]), _CONJUGATE[:, None])[..., 1:]
    ordered = columns.swapaxes(-1, -2)
    return ((ordered + ordered.swapaxes(0, 1)) / 2).reshape(16, 9)


MATRIX_FROM_PRODUCTS = _matrix_from_products()
"""A rotation matrix is this linear function of the 16 products of its quaternion's parts."""


def to_matrix(wxyz: Quat) -> Matrix:
    parts = np.ascontiguousarray(wxyz.reshape(-1, 4).T)
    products = parts.take(_FIRST, 0) * parts.take(_SECOND, 0)
    return products.T.dot(MATRIX_FROM_PRODUCTS).reshape(*wxyz.shape[:-1], 3, 3)


def from_matrix(matrix: Matrix) -> Quat:
    # Every row of the products is a multiple of the quaternion; the longest one is the most accurate.
    products = matrix.reshape(-1, 9).dot(MATRIX_FROM_PRODUCTS.T) + _BASIS.ravel()
    longest = products[:, ::5].argmax(-1) + np.arange(0, 4 * len(products), 4)
    return normalise(products.reshape(-1, 4).take(longest, 0)).reshape(*matrix.shape[:-2], 4)


def two_axes_matrix(x: Vec, y: Vec) -> Matrix:
    """The rotation whose Y axis is along `y`, and whose X axis is nearest `x`."""
    y = normalise(y)
    z = normalise(cross(x, y))
    return np.concatenate([cross(y, z)[..., None], y[..., None], z[..., None]], -1)
