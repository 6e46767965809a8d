"""How many samples rule out a gap, and what the rounds before that can cost.

`f` is the smoothness: `Power(gamma, omega)`, which has closed forms, or any increasing function
written with `jax.numpy`. `level` is y(n), the schedule at the horizon. A gap of 0 stands for none.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jcmab.core.errors import InputError
from jcmab.structures.smoothness import Power

Smoothness = Callable[[Any], Any]

# A user's f is inverted between these powers of two.
_LEAST_EXPONENT, _GREATEST_EXPONENT = -100, 40
_BISECTIONS = 64
_PANELS, _NODES = 16, 16


def inverse(f: Smoothness, x: Float[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
    """f⁻¹(x) for x > 0, differentiable in x and in what f depends on.

    Where f stops rising short of x, it gives the point from 1, 2, 4, ... at which f stopped. That
    errs on the side of a larger bound.
    """
    x = jnp.asarray(x, float)
    if isinstance(f, Power):
        return (x / f.gamma) ** (1 / f.omega)
    f = jnp.vectorize(f)
    points = 2.0 ** jnp.arange(_GREATEST_EXPONENT + 1, dtype=x.dtype)
    rises = jnp.diff(lax.stop_gradient(f(points))) > 0
    top = jnp.cumprod(rises).sum().astype(x.dtype)
    beyond = x >= f(2**top)
    wanted = jnp.where(beyond, f(2**top / 2), x)

    def bisect(excess: Smoothness, like: Array) -> Array:
        def halve(_: Any, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (ends[0] + ends[1]) / 2
            below = excess(2**middle) < 0
            return jnp.where(below, middle, ends[0]), jnp.where(below, ends[1], middle)

        ends = jnp.full_like(like, _LEAST_EXPONENT), jnp.full_like(like, top)
        return 2 ** lax.fori_loop(0, _BISECTIONS, halve, ends)[0]

    root = lax.custom_root(
        lambda u: f(u) - wanted, wanted, bisect, lambda slope, y: y / slope(jnp.ones_like(y))
    )
    return jnp.where(beyond, 2**top, root)


def sampling_threshold(
    gap: Float[ArrayLike, "*shape"], level: Float[ArrayLike, ""], f: Smoothness
) -> Float[Array, "*shape"]:
    """ℓ(gap) = 2 y(n) / f⁻¹(gap)², or 0 where there is no gap."""
    is_bad = jnp.asarray(gap) > 0
    return jnp.where(is_bad, 2 * jnp.asarray(level) / inverse(f, jnp.where(is_bad, gap, 1)) ** 2, 0)


def under_sampled_integral(
    least: Float[ArrayLike, "*shape"],
    greatest: Float[ArrayLike, "*shape"],
    level: Float[ArrayLike, ""],
    f: Smoothness,
) -> Float[Array, "*shape"]:
    """Sum (28) for each arm: H(a, b) = a ℓ(a) + the integral of ℓ from a to b, or 0 if a is 0."""
    is_bad = jnp.asarray(least) > 0
    a, b = jnp.where(is_bad, least, 1.0), jnp.where(is_bad, greatest, 1.0)
    last = b * sampling_threshold(b, 1.0, f)
    if isinstance(f, Power):
        total = (2 * a * sampling_threshold(a, 1.0, f) - f.omega * last) / (2 - f.omega)
    else:
        # By parts and with x = f(u), H = b ℓ(b) + 4 y ∫ f(u)/u² d(ln u): only two inversions.
        low, high = jnp.log(inverse(f, a)), jnp.log(inverse(f, b))
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        shares = ((np.arange(_PANELS)[:, None] + (nodes + 1) / 2) / _PANELS).ravel()
        u = jnp.exp(low[..., None] + (high - low)[..., None] * shares)
        mean = (jnp.vectorize(f)(u) / u**2 * np.tile(weights, _PANELS)).sum(-1) / (2 * _PANELS)
        total = last + 4 * (high - low) * mean
    return jnp.where(is_bad, total * level, 0)


def under_sampled_sum(
    gaps: Float[ArrayLike, "*arms actions"], level: Float[ArrayLike, ""], f: Smoothness
) -> Float[Array, "*arms"]:
    """Sum (27) for each arm: Σ_j [ℓ(Δ_j) - ℓ(Δ_{j-1})] Δ_j over its bad gaps, largest first.

    `gaps` may come in any order. Entries of 0 or less are passed over.
    """
    gaps = -jnp.sort(-jnp.maximum(jnp.asarray(gaps, float), 0))
    return (jnp.diff(sampling_threshold(gaps, level, f), prepend=0.0) * gaps).sum(-1)


def stretched(f: Smoothness, width: Float[ArrayLike, ""]) -> Smoothness:
    """x -> f(width x): the smoothness on the scale on which a policy's range is [0, 1]."""
    if isinstance(f, Power):
        return Power(f.gamma * width**f.omega, f.omega)  # type: ignore[arg-type]
    return jax.tree_util.Partial(_at_multiple, f, width)


def as_smoothness(f: Any) -> Smoothness | None:
    """`f` as a pytree that can cross `jit`."""
    if f is not None and (isinstance(f, type) or not callable(f)):
        raise InputError(
            f"smoothness must be Power(gamma, omega) or an increasing function, not {f!r:.60}."
        )
    is_leaf = f is not None and jax.tree_util.all_leaves([f])
    return jax.tree_util.Partial(f) if is_leaf else f


def check_increasing(f: Smoothness | None) -> None:
    """Refuse a user's f that does not rise from f(0) = 0 over [0, 1]."""
    if f is None or isinstance(f, Power):
        return
    values = np.asarray(jnp.vectorize(f)(np.append(0, np.geomspace(1e-6, 1, 200))))
    if abs(values[0]) > 1e-12 or not (np.diff(values) >= 0).all() or not values[1] < values[-1]:
        raise InputError("smoothness must have f(0) = 0 and increase from 0 to 1. Correct your f.")


def _at_multiple(f: Smoothness, width: Array, x: Array) -> Array:
    return f(width * x)
