"""Functions of vectors, without branches. exp and log are right to about one unit in the last place."""

import math

from fastlogit.kernels.runtime.columns import Floats
from fastlogit.kernels.runtime.compile import helper, inline
from fastlogit.kernels.runtime.simd import (
    Mask,
    Vector,
    fma,
    load,
    maximum,
    shift_bits,
    splat,
    splice_bits,
    store,
    where,
)

# The head of ln 2 ends in 21 zero bits, so its product with an exponent is exact.
_LN2_HEAD = 0.6931471803691238
_LN2_TAIL = 1.9082149292705877e-10
_TWO_52 = 2.0**52
# Results are built this many binades too high, so that subnormal ones are rounded once.
_HEADROOM = 64
_RAISED, _LOWERED = 2.0**_HEADROOM, 2.0**-_HEADROOM
_LEAST_NORMAL = 2.0**-1022
# Adding this rounds to a whole number and leaves a biased exponent in the low bits.
_ROUNDER = 1.5 * _TWO_52 + 1023 + _HEADROOM

# Chebyshev fits, highest power first, of (e^r - 1 - r) / r² for |r| <= ln(2) / 2,
# and of (2 atanh(s) / s - 2) / s² in s² for |s| <= 3 - 2√2.
_EXP_SERIES = (
    2.510038549551032e-08,
    2.7620088445409746e-07,
    2.7557268459997064e-06,
    2.4801521295954376e-05,
    0.00019841269863053618,
    0.0013888888917213717,
    0.008333333333330062,
    0.04166666666662413,
    0.16666666666666669,
    0.5000000000000001,
)
_ATANH_SERIES = (
    0.14616585424888623,
    0.15331710618210773,
    0.18182889455674947,
    0.22222211130259878,
    0.2857142862600327,
    0.39999999999899444,
    0.666666666666667,
)


@inline
def _polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    value = splat(coefficients[0])
    for coefficient in coefficients[1:]:
        value = fma(value, x, coefficient)
    return value


@inline
def exp_nonpositive(x: Vector) -> Vector:
    """e^x for x <= 0, down to the subnormals. NaN passes through."""
    x = maximum(-746.0, x)
    biased = fma(x, 1 / math.log(2), _ROUNDER)
    exponent = biased - _ROUNDER
    r = fma(exponent, -_LN2_TAIL, fma(exponent, -_LN2_HEAD, x))
    mantissa = fma(_polynomial(_EXP_SERIES, r), r * r, r) + 1.0
    return mantissa * shift_bits(biased, 52) * _LOWERED


@inline
def _split_exponent(x: Vector) -> tuple[Vector, Vector]:
    """m in [1, 2) and k with x = m · 2^k, for positive finite x, subnormals included."""
    subnormal = x < _LEAST_NORMAL
    x = where(subnormal, x * _RAISED, x)
    biased = splice_bits(_TWO_52, shift_bits(x, -52))
    return splice_bits(1.0, x), biased - where(subnormal, _TWO_52 + 1023 + _HEADROOM, _TWO_52 + 1023)


@inline
def _atanh_series(s: Vector) -> Vector:
    """2 atanh(s) / s - 2."""
    return _polynomial(_ATANH_SERIES, s * s) * (s * s)


@inline
def _log_near_one(f: Vector, exponent: Vector, correction: Vector) -> Vector:
    """log((1 + f) · 2^exponent) + correction, for 1 + f within a factor √2 of 1."""
    s = f / (f + 2.0)
    # log(1 + f) = 2 atanh(s) and 2s = f - s·f, which keeps the exact f as the leading term.
    small = fma(s, _atanh_series(s) - f, fma(exponent, _LN2_TAIL, correction))
    return fma(exponent, _LN2_HEAD, f + small)


@inline
def _log_plus(x: Vector, correction: Vector) -> Vector:
    mantissa, exponent = _split_exponent(x)
    high = mantissa > math.sqrt(2)
    f = where(high, mantissa * 0.5, mantissa) - 1.0
    value = _log_near_one(f, where(high, exponent + 1.0, exponent), correction)
    special = where(x == 0.0, -math.inf, where(x < 0.0, math.nan, x))
    return where((x > 0.0) & (x < math.inf), value, special)


@inline
def log(x: Vector) -> Vector:
    return _log_plus(x, splat(0.0))


@inline
def log1p(x: Vector) -> Vector:
    rounded = x + 1.0
    return _log_plus(rounded, (x - (rounded - 1.0)) / rounded)


@inline
def log1p_of_share(x: Vector) -> Vector:
    """`log1p` for x from 0 to 1, at half the cost."""
    high = x > math.sqrt(2) - 1
    return _log_near_one(where(high, fma(x, 0.5, -0.5), x), where(high, 1.0, 0.0), splat(0.0))


@inline
def log_odds_against(p: Vector) -> Vector:
    """log((1 - p) / p) for p from 0 to 1/2, with one division and no cancellation."""
    q = 1.0 - p
    mantissa, exponent = _split_exponent(p)
    # Scale p by a power of two to within a factor √2 of q. Their difference is then exact.
    near, far = mantissa < q * math.sqrt(2), mantissa > q * math.sqrt(8)
    scaled = mantissa * where(near, 1.0, where(far, 0.25, 0.5))
    exponent = where(near, 0.0, where(far, -2.0, -1.0)) - exponent
    s = ((q - scaled) + ((1.0 - q) - p)) / (q + scaled)
    value = fma(exponent, _LN2_HEAD, fma(s, 2.0, fma(s, _atanh_series(s), exponent * _LN2_TAIL)))
    return where(p > 0.0, value, p + math.inf)


@inline
def sigmoid_pair(z: Vector) -> tuple[Vector, Vector, Vector]:
    """p = 1 / (1 + e^-z), 1 - p and e^-|z|, each to full relative accuracy."""
    e = exp_nonpositive(-abs(z))
    large = 1.0 / (e + 1.0)
    small = e * large
    positive = z >= 0.0
    return where(positive, large, small), where(positive, small, large), e


@helper
def softmax_at(scores: Floats, classes: int, at: int, pitch: int, out: Floats) -> Vector:
    """The probabilities of one vector of rows, with classes `pitch` apart. Returns the highest score."""
    top = load(scores, at)
    for k in range(1, classes):
        top = maximum(load(scores, k * pitch + at), top)
    total = splat(0.0)
    for k in range(classes):
        e = exp_nonpositive(load(scores, k * pitch + at) - top)
        store(out, k * pitch + at, e)
        total += e
    scale = 1.0 / total
    for k in range(classes):
        store(out, k * pitch + at, load(out, k * pitch + at) * scale)
    return top


@inline
def is_fraction(value: Vector) -> Mask:
    size = abs(value)
    return (size < _TWO_52) & (size + _TWO_52 - _TWO_52 != size)


@inline
def is_label(value: Vector) -> Mask:
    return (value == 0.0) | (value == 1.0)
