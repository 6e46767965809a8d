"""Each bound as a plain function of numbers, for `jax.grad`, `vmap` and `jit`.

They check no assumption, and compute in JAX's own precision: use them within
`jax.enable_x64()`. Theorems and equations are those of Chen, Wang and Yuan (2013).

`least` and `greatest` are the extreme bad gaps of each arm or cluster, and 0 where it has none.
`n` is the horizon, `m` the number of arms, `f` the smoothness and `y` the schedule.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jcmab.schedules import level_at
from jcmab.structures.smoothness import Power
from jcmab.theory.thresholds import (
    Smoothness,
    inverse,
    sampling_threshold,
    under_sampled_integral,
    under_sampled_sum,
)

__all__ = [
    "bernoulli_divergence",
    "bernstein",
    "cascade_ucb1",
    "clustered",
    "comb_ucb1",
    "comb_ucb1_cases",
    "epsilon_greedy",
    "exploration_constant",
    "exploration_constant_cases",
    "failure_sum",
    "gap_dependent",
    "gap_dependent_loose",
    "gap_free",
    "general_schedule",
    "hoeffding",
    "inverse",
    "lnln",
    "lower_top_k",
    "nice_failure",
    "riemann_zeta",
    "sampling_threshold",
    "smallest_gap",
    "sufficiently_sampled_rounds",
    "trivial",
    "under_sampled_integral",
    "under_sampled_sum",
    "zeta",
]

Number = Any
Scalar = Float[Array, ""]
PerArm = Float[Array, " arms"] | Any

MAX_HORIZON = 1e30
_FAILURES = math.pi**2 / 3
_SIDE, _ROWS_OF_BLOCKS = 1024, 128


def hoeffding(samples: Number, excess: Number) -> Scalar:
    """Lemma 1: a sum of independent [0, 1] variables exceeds its mean by `excess` this rarely."""
    return jnp.exp(-2 * excess**2 / samples)


def bernstein(variance: Number, size: Number, excess: Number, *, both: bool = False) -> Scalar:
    """Lemma 2: one tail, or `both`, of a sum of independent centred variables at most `size`."""
    return (2 if both else 1) * jnp.exp(-(excess**2) / (2 * variance + 2 * size * excess / 3))


def nice_failure(m: Number, t: Number, level: Number) -> Scalar:
    """Lemma 3: round t is not nice with probability at most 2 m t exp(-y(t)); `level` is y(t)."""
    return 2 * m * t * jnp.exp(-level)


def sufficiently_sampled_rounds(m: Number, n: Number, beta: Number = 1.0) -> Scalar:
    """Claims 1 and 2: (1 - beta) n + π² m / 3 bounds their expected number."""
    return jnp.asarray((1 - beta) * n + _FAILURES * m)


def trivial(delta_max: Number, n: Number) -> Scalar:
    """n Δ_max."""
    return jnp.asarray(n * delta_max)


def smallest_gap(
    delta_min: Number, delta_max: Number, m: Number, n: Number, f: Smoothness
) -> Scalar:
    """Equation (4): (ℓ(Δ_min) + π²/3 + 1) m Δ_max."""
    return (sampling_threshold(delta_min, 3 * jnp.log(n), f) + _FAILURES + 1) * m * delta_max


def gap_dependent(
    least: PerArm, greatest: PerArm, delta_max: Number, m: Number, n: Number, f: Smoothness
) -> Scalar:
    """Theorem 1: Σ H(a_i, b_i) + (π²/3 + 1) m Δ_max."""
    return clustered(least, greatest, delta_max, m, n, f, initial=m)


def gap_dependent_loose(
    least: PerArm, greatest: PerArm, delta_max: Number, m: Number, n: Number, f: Smoothness
) -> Scalar:
    """Theorem 1, loose: Σ ℓ(a_i) b_i + (π²/3 + 1) m Δ_max."""
    leading = (sampling_threshold(least, 1.0, f) * greatest).sum() * 3 * jnp.log(n)
    return leading + (_FAILURES + 1) * m * delta_max


def clustered(
    least: PerArm,
    greatest: PerArm,
    delta_max: Number,
    m: Number,
    n: Number,
    f: Smoothness,
    initial: Number,
) -> Scalar:
    """Theorem 3: Σ H(a_C, b_C) + (initial + π² m / 3) Δ_max.

    `initial` is m in the printed form, and the number of clusters in the tight one.
    """
    return _leading(least, greatest, f, 3 * jnp.log(n)) + (initial + _FAILURES * m) * delta_max


def zeta(
    least: PerArm,
    greatest: PerArm,
    delta_max: Number,
    m: Number,
    n: Number,
    f: Smoothness,
    c: Number,
) -> Scalar:
    """For y = (1 + c) ln t: Σ H(a_i, b_i) + (2 ζ(c) + 1) m Δ_max."""
    leading = _leading(least, greatest, f, (1 + c) * jnp.log(n))
    return leading + (2 * riemann_zeta(c) + 1) * m * delta_max


def lnln(
    least: PerArm, greatest: PerArm, delta_max: Number, m: Number, n: Number, f: Smoothness
) -> Scalar:
    """For y = 2 ln t + ln ln max(t, e): Σ H(a_i, b_i) + (1 + 2 ln ln max(n, e)) m Δ_max."""
    twice = jnp.log(jnp.maximum(jnp.log(n), 1))
    return _leading(least, greatest, f, 2 * jnp.log(n) + twice) + (1 + 2 * twice) * m * delta_max


def general_schedule(
    least: PerArm,
    greatest: PerArm,
    delta_max: Number,
    m: Number,
    n: Number,
    f: Smoothness,
    y: Callable[[Any], Any],
    initial: Number = None,
    first: Number = None,
) -> Scalar:
    """For a non-decreasing y: Σ H(a_i, b_i) + (initial + m Σ_{t=first}^n 2t exp(-y(t))) Δ_max.

    By default there are m `initial` rounds, and `first` is the round after them.
    """
    initial = m if initial is None else initial
    failures = failure_sum(y, initial + 1 if first is None else first, n)
    level = jnp.where(n < 2, 0, level_at(y, jnp.maximum(n, 2.0)))
    return _leading(least, greatest, f, level) + (initial + m * failures) * delta_max


def failure_sum(y: Callable[[Any], Any], first: Number, n: Number) -> Scalar:
    """The sum of 2t exp(-y(t)) from t = `first` >= 2 to n.

    It is exact up to round 2²⁰. Later rounds form blocks, each 0.05% longer than the last, which
    are bounded from above by their first y.
    """
    edges = block_edges()
    starts, ends = edges[:-1].reshape(-1, _SIDE), edges[1:].reshape(-1, _SIDE)
    chances = jnp.exp(-level_at(y, jnp.maximum(starts, 2)))

    def total(starts: Array, ends: Array, chances: Array) -> Array:
        starts = jnp.maximum(starts, first)
        return jnp.where(ends > starts, (ends - starts) * chances * (ends + starts - 1), 0).sum(-1)

    # Whole rows are summed once, however many horizons a vmap brings.
    row = jnp.minimum((ends[:, -1] <= n).sum(), len(ends) - 1)
    whole = jnp.where(jnp.arange(len(ends)) < row, total(starts, ends, chances), 0).sum()
    return whole + total(starts[row], jnp.minimum(ends[row], jnp.floor(n) + 1), chances[row])


def block_edges() -> Float[Array, " edges"]:
    """The rounds at which `failure_sum` reads the schedule."""
    single, blocks = _SIDE * _SIDE, _SIDE * _ROWS_OF_BLOCKS
    growth = jnp.linspace(0, math.log(2 * MAX_HORIZON / single), blocks + 1)
    return jnp.append(jnp.arange(1.0, single + 1), jnp.floor((single + 1.5) * jnp.exp(growth)))


def gap_free(delta_max: Number, m: Number, n: Number, f: Power) -> Scalar:
    """Theorem 2: 2γ/(2 - ω) (6 m ln n)^(ω/2) n^(1 - ω/2) + (π²/3 + 1) m Δ_max."""
    half = f.omega / 2
    power = jnp.where(n > 1, (6 * m * jnp.log(jnp.where(n > 1, n, 2.0))) ** half, 0)
    return f.gamma / (1 - half) * power * n ** (1 - half) + (_FAILURES + 1) * m * delta_max


def exploration_constant_cases(
    delta_min: Number, m: Number, f: Smoothness, c: Number
) -> Float[Array, "2"]:
    """The two values of which `exploration_constant` is the greater."""
    return 3 * m * jnp.stack([20 * c / 3, (c + 1) / inverse(f, delta_min / 2) ** 2])


def exploration_constant(delta_min: Number, m: Number, f: Smoothness, c: Number) -> Scalar:
    """Theorem 4's γ_ε = 3m max(20c/3, (c + 1) / f⁻¹(Δ_min / 2)²)."""
    return -least_case(-exploration_constant_cases(delta_min, m, f, c))


def epsilon_greedy(delta_max: Number, m: Number, n: Number, gamma: Number, c: Number) -> Scalar:
    """Theorem 4: (γ_ε ln n + 3 ζ(c) m + γ_ε³) Δ_max, where `gamma` is `exploration_constant`."""
    return (gamma * jnp.log(n) + 3 * riemann_zeta(c) * m + gamma**3) * delta_max


def comb_ucb1_cases(least: PerArm, size: Number, m: Number, n: Number) -> Float[Array, "2"]:
    """The gap-dependent and the gap-free value, of which `comb_ucb1` is the lesser."""
    constant = jnp.minimum(96 * size ** (4 / 3), 534 * size)
    root = jnp.where(n > 1, jnp.sqrt(size * m * n * jnp.log(jnp.where(n > 1, n, 2.0))), 0)
    leading = jnp.stack([constant * jnp.log(n) * _reciprocals(least).sum(), 47 * root])
    return leading + (_FAILURES + 1) * size * m


def comb_ucb1(least: PerArm, size: Number, m: Number, n: Number) -> Scalar:
    """Kveton et al. (2015), Tight regret bounds, Theorems 2 to 6, for at most K = `size` arms.

    The least of Σ 96 K^(4/3) ln n / a_e, Σ 534 K ln n / a_e and 47 sqrt(K m n ln n), plus
    (π²/3 + 1) K m. Give `least` as 0 for the arms of the optimum.
    """
    return least_case(comb_ucb1_cases(least, size, m, n))


def cascade_ucb1(margins: PerArm, m: Number, n: Number) -> Scalar:
    """Kveton et al. (2015), Cascading bandits, Theorem 2: Σ 12 ln n / margin + π² m / 3.

    An arm's margin is how far its mean lies below the k-th best, or 0.
    """
    return 12 * jnp.log(n) * _reciprocals(margins).sum() + _FAILURES * m


def lower_top_k(margins: PerArm, divergences: PerArm, n: Number) -> Scalar:
    """Komiyama et al. (2015), equation 7: ln n Σ margin / divergence from the k-th best arm."""
    return jnp.log(n) * (margins * _reciprocals(jnp.where(margins > 0, divergences, 0))).sum()


def bernoulli_divergence(p: Number, q: Number) -> Array:
    """kl(p, q). In float64 it keeps eight digits down to |p - q| of 1e-8."""
    p, q = jnp.asarray(p), jnp.asarray(q)
    inside = (p > 0) & (p < 1) & (q > 0) & (q < 1)
    near, step = jnp.where(inside, p, 0.5), jnp.where(inside, q - p, 0)
    close = -near * jnp.log1p(step / near) - (1 - near) * jnp.log1p(-step / (1 - near))
    # With p at 0 or 1, it is minus the logarithm of the chance that q gives to that outcome.
    finite = ~inside & (q > 0) & (q < 1)
    sure = -jnp.log1p(-jnp.where(finite, jnp.abs(q - p), 0))
    return jnp.where(inside, close, jnp.where(finite | (p == q), sure, jnp.inf))


def riemann_zeta(c: Number) -> Array:
    """ζ(c) for c > 1, by Euler and Maclaurin. JAX's own cannot be differentiated in 0.12."""
    c, cut = jnp.asarray(c, float), 24.0
    total = (np.arange(1, cut) ** -c[..., None]).sum(-1) + cut**-c * (cut / (c - 1) + 0.5)
    factor = c * cut ** (-c - 1)
    for order, weight in enumerate((1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160)):
        total += weight * factor
        factor *= (c + 2 * order + 1) * (c + 2 * order + 2) / cut**2
    return total


def least_case(cases: Float[Array, "*cases"]) -> Scalar:
    """The least value. The gradient of `min` is NaN if XLA rounds its recomputed operand anew."""
    cases = cases.reshape(-1)
    return cases[cases.argmin()]


def _leading(least: PerArm, greatest: PerArm, f: Smoothness, level: Number) -> Scalar:
    # With the level outside, a vmap over horizons does not repeat the sum.
    return under_sampled_integral(least, greatest, 1.0, f).sum() * level


def _reciprocals(values: PerArm) -> Array:
    return jnp.where(values > 0, 1 / jnp.where(values > 0, values, 1), 0)
