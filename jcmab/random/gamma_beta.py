"""Gamma and Beta draws by the method of Marsaglia and Tsang (2000)."""

import math
from functools import partial, reduce
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float32, Int, PRNGKeyArray, UInt32

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.lanes import KeyWords, per_run, settle
from jcmab.random.rejection import REJECTED, until_accepted
from jcmab.random.samplers import Shape, positions
from jcmab.random.threefry import threefry, to_uniform, word


def gamma(
    key: PRNGKeyArray,
    a: ArrayLike,
    shape: Shape | None = None,
    *,
    at: Int[Array, "..."] | None = None,
) -> Float32[Array, "..."]:
    """Gamma numbers with shape parameter `a` > 0 and scale 1, by default one for each `a`.

    With `at`, only those entries of the key's sequence; `a` then holds their parameters.
    """
    counter, a = _flat_inputs(shape, at, a=a)
    return _gamma(key, counter.ravel(), a).reshape(counter.shape)


def beta(
    key: PRNGKeyArray,
    a: ArrayLike,
    b: ArrayLike,
    shape: Shape | None = None,
    *,
    at: Int[Array, "..."] | None = None,
) -> Float32[Array, "..."]:
    """Beta(a, b) numbers for `a`, `b` > 0, by default one for each pair.

    With `at`, only those entries of the key's sequence; `a` and `b` then hold their parameters.
    """
    counter, a, b = _flat_inputs(shape, at, a=a, b=b)
    return _beta(key, counter.ravel(), a, b).reshape(counter.shape)


def _flat_inputs(shape: Shape | None, at: Array | None, **parameters: Any) -> tuple[Array, ...]:
    """The counters, and each parameter as a row with an entry for each counter."""
    arrays = [checks.numbers(name, value, 0, strict=True) for name, value in parameters.items()]
    shapes = [array.shape for array in arrays]
    try:
        counter = positions(jnp.broadcast_shapes(*shapes) if shape is None else shape, at)
        rows = [jnp.broadcast_to(array, counter.shape).ravel() for array in arrays]
    except ValueError:
        raise InputError(
            f"The shapes of {' and '.join(parameters)}, {shapes}, must broadcast to the result's."
        ) from None
    return counter, *(row.astype(jnp.float32) for row in rows)


@per_run
def _gamma(key: KeyWords, at: Array, a: Array) -> Float32[Array, "items lanes"]:
    samples = until_accepted(partial(_propose, key), at, a)
    return lax.cond(
        (a < 1).any(), lambda: samples * jnp.exp(_log_shrink(key, 0, at, a, 1)), lambda: samples
    )


@per_run
def _beta(key: KeyWords, at: Array, a: Array, b: Array) -> Float32[Array, "items lanes"]:
    odds = until_accepted(partial(_propose, key), at, a, b)

    def shrunk() -> Array:
        # Both factors may underflow, so only their ratio leaves the logarithmic scale.
        unit = jnp.minimum(a, b)
        gap = _log_shrink(key, 1, at, b, unit) - _log_shrink(key, 0, at, a, unit)
        return odds / (odds + jnp.exp(gap / unit))

    return lax.cond((jnp.minimum(a, b) < 1).any(), shrunk, lambda: odds / (odds + 1))


def _log_shrink(key: KeyWords, which: int, at: Array, a: Array, unit: Any) -> Array:
    """`unit` times the logarithm of U^(1/a), which turns Gamma(a + 1) into Gamma(a) for a < 1."""
    logarithm = jnp.log(to_uniform(threefry(key, 0, at)[which])) * (unit / a)
    return jnp.where(a >= 1, 0, jnp.where(a > 0, logarithm, jnp.nan))


def _propose(key: KeyWords, attempt: Any, at: Array, *shapes: Array) -> Array:
    """A proposal for one Gamma number, or for the ratio of two; shapes below 1 are raised by 1.

    Each is d (1 + y)^3, with d = shape - 1/3 and y normal with variance 1 / (9 d). Two of them
    share one test, at the product of their chances.
    """
    angle_bits, test_bits = threefry(key, 2 * attempt + 2, at)
    radius = jnp.sqrt(-2 * jnp.log(to_uniform(word(key, at, 2 * attempt + 1))))
    gammas, log_chance, outside = [], jnp.float32(0), jnp.asarray(False)
    for shape, direction in zip(shapes, _unit_vector(angle_bits), strict=False):
        d = jnp.where(shape < 1, shape + 2 / 3, shape - 1 / 3)
        y = direction * settle(radius / jnp.sqrt(9 * d))
        gammas.append(d * (1 + y) ** 3)
        log_chance += 3 * _log_remainder(y) * d
        outside |= y <= -1
    # Written as a test for rejection, so that NaN parameters end the loop.
    rejected = outside | (jnp.log(to_uniform(test_bits)) > log_chance)
    return jnp.where(rejected, REJECTED, reduce(jnp.divide, gammas))


def _unit_vector(words: UInt32[Array, "*shape"]) -> tuple[Array, Array]:
    """A uniformly random direction, which Box and Muller's radius makes two normal numbers."""
    x = (words.astype(jnp.int32) >> 2).astype(jnp.float32) * (math.pi / 4 / 2**29)
    # XLA does not vectorise sin and cos. For |x| <= pi / 4 these series are as precise as float32.
    s = x * x
    sine = x * (1 + s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s / 362880))))
    cosine = 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s / 40320)))
    cosine = jnp.where(words & 1, cosine, -cosine)
    return jnp.where(words & 2, sine, cosine), jnp.where(words & 2, cosine, sine)


def _log_remainder(y: Array) -> Array:
    """ln(1 + y) less the first three terms of its series.

    The published test takes the difference of terms of size d, which float32 cannot do.
    """
    series = y**4 * (-1 / 4 + y * (1 / 5 + y * (-1 / 6 + y * (1 / 7 + y * (-1 / 8 + y / 9)))))
    direct = jnp.log(1 + y) - y * (1 + y * (-1 / 2 + y / 3))
    return jnp.where(jnp.abs(y) < 0.2, series, direct)
