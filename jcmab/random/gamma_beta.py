"""Gamma and Beta draws by the method of Marsaglia and Tsang (2000)."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float32, Int, PRNGKeyArray

from jcmab import checks
from jcmab.errors import InputError
from jcmab.lanes import KeyWords, runs_last, settle
from jcmab.random.rejection import REJECTED, until_accepted
from jcmab.random.samplers import Shape, positions
from jcmab.random.threefry import threefry, to_normal, to_uniform, word

# Attempts count up from 0, so they never reach the draw that serves shapes below 1.
_SHRINK_DRAW = 2**31 - 1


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
    return _gamma(None, key, counter.ravel(), a).reshape(counter.shape)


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
    return _beta(None, key, counter.ravel(), a, b).reshape(counter.shape)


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


@runs_last
def _gamma(_: None, key: KeyWords, at: Array, a: Array) -> Float32[Array, "items lanes"]:
    samples = _gamma_from_one(key, at, a)
    return lax.cond(
        (a < 1).any(), lambda: samples * jnp.exp(_log_shrink(key, at, a, 1.0)), lambda: samples
    )


@runs_last
def _beta(_: None, key: KeyWords, at: Array, a: Array, b: Array) -> Float32[Array, "items lanes"]:
    counter = jnp.concatenate([2 * at, 2 * at + 1])
    samples = _gamma_from_one(key, counter, settle(jnp.concatenate([a, b])))
    first, second = jnp.split(samples, 2)

    def shrunk() -> Array:
        # Both factors may underflow, so only their ratio leaves the logarithmic scale.
        unit = jnp.minimum(a, b)
        gap = _log_shrink(key, 2 * at + 1, b, unit) - _log_shrink(key, 2 * at, a, unit)
        return first / (first + second * jnp.exp(gap / unit))

    return lax.cond((jnp.minimum(a, b) < 1).any(), shrunk, lambda: first / (first + second))


def _log_shrink(key: KeyWords, at: Array, a: Array, unit: Any) -> Float32[Array, "items lanes"]:
    """`unit` times the logarithm of U^(1/a), which turns Gamma(a + 1) into Gamma(a) for a < 1."""
    logarithm = jnp.log(to_uniform(word(key, at, _SHRINK_DRAW))) * (unit / a)
    return jnp.where(a >= 1, 0, jnp.where(a > 0, logarithm, jnp.nan))


def _gamma_from_one(key: KeyWords, at: Array, a: Array) -> Float32[Array, "items lanes"]:
    """Gamma(a), or Gamma(a + 1) where a < 1."""
    return until_accepted(partial(_propose, key), a, at)


def _propose(key: KeyWords, a: Array, at: Array, attempt: Any) -> Float32[Array, "items lanes"]:
    """d (1 + y)^3 with d = a - 1/3 and y normal with variance 1 / (9 d), unless it is rejected."""
    d = jnp.where(a < 1, a + 2 / 3, a - 1 / 3)
    normal_bits, uniform_bits = threefry(key, attempt, at)
    y = to_normal(settle(normal_bits)) / (3 * jnp.sqrt(d))
    # Written as a test for rejection, so that NaN parameters end the loop.
    rejected = (y <= -1) | (jnp.log(to_uniform(uniform_bits)) > 3 * _log_remainder(y) * d)
    return jnp.where(rejected, REJECTED, d * (1 + y) ** 3)


def _log_remainder(y: Array) -> Array:
    """ln(1 + y) less the first three terms of its series.

    The published test takes the difference of terms of size d, which float32 cannot do.
    """
    series = y**4 * (-1 / 4 + y * (1 / 5 + y * (-1 / 6 + y * (1 / 7 + y * (-1 / 8 + y / 9)))))
    direct = jnp.log(1 + y) - y * (1 + y * (-1 / 2 + y / 3))
    return jnp.where(jnp.abs(y) < 0.2, series, direct)
