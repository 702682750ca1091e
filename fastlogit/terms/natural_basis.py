"""The basis of R's `ns` as polynomials, one for each stretch between knots."""

from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array

_SLOPE_AT_END, _BEND_AT_END = np.array([0, 1, 2, 3]), np.array([0, 0, 2, 6])  # of 1, t, t², t³ at t = 1


class Pieces(NamedTuple):
    """Piece p lies after p knots. There, function j is Σ cubics[p, k, j] · ((x − origin) · scale)^k."""

    origins: Array
    scales: Array
    cubics: Array


def natural_basis(knots: Array) -> Pieces:
    """The combinations of B-splines that do not bend at either end, and are zero at the first."""
    splines = np.array([_b_splines(knots, piece)[1:].T for piece in range(len(knots) - 1)])
    bends = np.column_stack([splines[0, 2], _BEND_AT_END @ splines[-1]])
    bends[2:, 0] = bends[:-3, 1] = 0  # exactly, since the sign of a rounding error would turn the basis
    inner = splines @ _complement(bends)
    before, after = np.zeros((2, *inner.shape[1:]))
    before[:2] = inner[0, :2]
    after[:2] = inner[-1].sum(axis=0), _SLOPE_AT_END @ inner[-1]
    scales = np.pad(1 / np.diff(knots), 1, "edge")
    return Pieces(np.append(knots[0], knots), scales, np.array([before, *inner, after]))


def _b_splines(knots: Array, piece: int) -> Array:
    """A row of four coefficients for each cubic B-spline, by the recursion of Cox and de Boor."""
    at = (np.pad(knots, 3, "edge") - knots[piece]) / (knots[piece + 1] - knots[piece])
    splines = np.zeros((len(at) - 1, 4))
    splines[piece + 3, 0] = 1
    for degree in (1, 2, 3):
        starts, ends = at[:-degree, None], at[degree:, None]
        shares = splines / np.where(ends > starts, ends - starts, 1)
        times_t = np.roll(shares, 1, axis=1)
        splines = (times_t - starts * shares)[:-1] + (ends * shares - times_t)[1:]
    return splines


def _complement(columns: Array) -> Array:
    """An orthonormal basis of what is at right angles to them: the one that R's Householder steps give."""
    reduced, basis = columns / np.abs(columns).max(axis=0), np.eye(len(columns))
    for j in range(columns.shape[1]):
        mirror = reduced[j:, j].copy()
        mirror[0] += np.linalg.norm(mirror) * (-1 if mirror[0] < 0 else 1)
        reflection = np.eye(len(mirror)) - 2 * np.outer(mirror, mirror) / (mirror @ mirror)
        reduced[j:], basis[:, j:] = reflection @ reduced[j:], basis[:, j:] @ reflection
    return basis[:, columns.shape[1] :]
