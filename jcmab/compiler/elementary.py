"""Elementary functions from IEEE's basic operations, so that every machine gets the same bits.

As in XLA, a subnormal number counts as 0.
"""

import math
from collections.abc import Sequence

import numpy as np

from jcmab.compiler.graph import Node, Unsupported
from jcmab.compiler.scalars import absolute, integer_type, with_sign_of

# The first part has so few bits that its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 355 / 512, -2.1219444005469058e-4
# Giles (2011), "Approximating the erfinv function", from the constant term up.
_ERF_INV_CENTRE = (
    *(1.50140941, 0.246640727, -0.00417768164, -0.00125372503, 0.00021858087),
    *(-4.39150654e-06, -3.5233877e-06, 3.43273939e-07, 2.81022636e-08),
)
_ERF_INV_TAIL = (
    *(2.83297682, 1.00167406, 0.00943887047, -0.0076224613, 0.00573950773),
    *(-0.00367342844, 0.00134934322, 0.000100950558, -0.000200214257),
)


def _polynomial(x: Node, coefficients: Sequence[float | Node]) -> Node:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _single(x: Node, name: str) -> Node:
    if x.dtype != np.float32:
        raise Unsupported(f"A kernel has {name} only for float32, not {x.dtype}.")
    return x


def log(x: Node) -> Node:
    """ln x = k ln 2 + 2 artanh(f / (2 + f)), where x = 2^k (1 + f) and 1 + f is near 1."""
    info, whole = np.finfo(x.dtype), integer_type(x)
    exponent = (x.view(whole) - x.like(math.sqrt(0.5)).view(whole)).apply(
        "ashr", x.graph.constant(info.nmant, whole)
    )
    f, k = (x.view(whole) - (exponent << info.nmant)).view(x.dtype) - 1, exponent.cast(x.dtype)
    s, half_square = f / (f + 2), f * f * 0.5
    terms = 4 if x.dtype == np.float32 else 10
    series = s * s * _polynomial(s * s, [2 / (2 * n + 3) for n in range(terms)])
    result = s * (half_square + series) + k * _LN2_LOW - half_square + f + k * _LN2_HIGH
    special = (x <= -info.tiny).choose(np.nan, (x < info.tiny).choose(-np.inf, x))
    return ((x >= info.tiny) & (x < np.inf)).choose(result, special)


def log1p(x: Node) -> Node:
    """ln(1 + x), with a correction for what the sum rounds away."""
    near = x + 1
    corrected = ((near > 0) & (near < np.inf)).choose((x - (near - 1)) / near, 0) + log(near)
    return near.equals(1).choose(x, corrected)


def _exponential(x: Node) -> tuple[Node, Node, Node]:
    """Numbers with e^x = (1 + p) a b. Neither a nor b, which are powers of 2, overflows."""
    info, whole = np.finfo(x.dtype), integer_type(x)
    x = x.max(-0.75 * info.maxexp).min(0.75 * info.maxexp)
    # Adding this rounds to a whole number, which the lowest bits then hold.
    rounder = x.like(1.5 * 2.0**info.nmant)
    rounded = x * (1 / math.log(2)) + rounder
    k, exponent = rounded - rounder, rounded.view(whole) - rounder.view(whole)
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    degree = 7 if x.dtype == np.float32 else 13
    p = r * r * _polynomial(r, [1 / math.factorial(n) for n in range(2, degree + 1)]) + r
    half = exponent.apply("ashr", exponent.like(1))
    a, b = ((n + (info.maxexp - 1) << info.nmant).view(x.dtype) for n in (half, exponent - half))
    return p, a, b


def exp(x: Node) -> Node:
    """e^x."""
    p, a, b = _exponential(x)
    return (p + 1) * a * b


def expm1(x: Node) -> Node:
    """e^x - 1."""
    p, a, b = _exponential(x)
    return x.equals(0).choose(x, (x > 40).choose(exp(x), p * (a * b) + (a * b - 1)))


def tanh(x: Node) -> Node:
    """The hyperbolic tangent."""
    grown = expm1(absolute(x).min(20) * 2)
    return with_sign_of(grown / (grown + 2), x)


def power(x: Node, y: Node) -> Node:
    """x^y, by way of float64, as the logarithm's error is multiplied by y."""
    y = y.cast(_single(x, "pow").dtype)
    size = exp(log(absolute(x).cast(np.float64)) * y.cast(np.float64)).cast(x.dtype)
    size = (y.equals(0) | x.equals(1) | (x.equals(-1) & absolute(y).equals(np.inf))).choose(1, size)
    is_whole = y.apply("floor").equals(y)
    is_odd = is_whole & (y * 0.5).apply("floor").differs(y * 0.5)
    is_complex = (x < 0) & (x > -np.inf) & ~is_whole
    return is_complex.choose(np.nan, is_odd.choose(with_sign_of(size, x), size))


def erf(x: Node) -> Node:
    """The error function, by its series of positive terms in float64. Beyond 4 it rounds to 1."""
    wide = _single(x, "erf").max(-4).min(4).cast(np.float64)
    terms = 2 / math.sqrt(math.pi) * np.cumprod([1, *(2 / (2 * n + 1) for n in range(1, 48))])
    return (wide * exp(-(wide * wide)) * _polynomial(wide * wide, list(terms))).cast(x.dtype)


def erf_inv(x: Node) -> Node:
    """The inverse of the error function, by the same polynomials as XLA."""
    w = -log1p(-(_single(x, "erf_inv") * x))
    is_central = w < 5
    pairs = zip(_ERF_INV_CENTRE, _ERF_INV_TAIL, strict=True)
    coefficients = [is_central.choose(x.like(centre), tail) for centre, tail in pairs]
    factor = _polynomial(is_central.choose(w - 2.5, w.apply("sqrt") - 3), coefficients)
    return absolute(x).equals(1).choose(np.inf, factor) * x
