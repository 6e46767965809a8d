"""The constants that make a bound least, found with Optax."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.precision import float64
from jcmab.core.programs import entry_point, jit
from jcmab.policies import CUCB, EpsilonGreedy
from jcmab.problem import Problem
from jcmab.schedules import Zeta
from jcmab.theory import formulas
from jcmab.theory.bound_query import BoundQuery, FormulaConstants
from jcmab.theory.deciding_actions import Facts
from jcmab.theory.known_bounds import BOUNDS, Terms
from jcmab.theory.regret_bounds import query_for

# Closer to 1, a float64 c keeps under four digits of c - 1.
_LEAST_EXCESS, _GREATEST_EXCESS = 1e-12, 100.0
_C_STEPS = 200


@entry_point
def tune_zeta(problem: Problem, horizon: float, policy: CUCB | None = None, **assumed: Any) -> CUCB:
    """CUCB with the schedule `Zeta(c)` whose bound is least at `horizon`.

    It keeps the start and the range of `policy`. For several instances, the mean bound is least.
    `assumed` are the `alpha` and `smoothness` of `bounds`.
    """
    policy = CUCB() if policy is None else policy
    if type(policy) is not CUCB:
        raise InputError(f"tune_zeta tunes CUCB, not {policy!r:.60}.")

    def with_c(c: float) -> CUCB:
        return eqx.tree_at(lambda policy: policy.schedule, policy, Zeta(c))

    with float64():
        query = query_for("zeta", problem, horizon, with_c(2), **assumed)
        return with_c(
            float(_best_c("zeta", query.setting(query.known), query.facts, float(horizon)))
        )


@entry_point
def epsilon_greedy(
    problem: Problem, c: float, policy: EpsilonGreedy | None = None, **assumed: Any
) -> EpsilonGreedy:
    """ε_t-greedy with Theorem 4's gamma for this c > 1, and for the least Δ_min of all instances.

    It keeps the range of `policy`. `assumed` are the `alpha` and `smoothness` of `bounds`.
    """
    c = checks.number("c", c, low=1, strict=True)
    with float64():
        return _with_gamma(
            query_for("epsilon_greedy", problem, 2, _exploring(policy), **assumed), c
        )


@entry_point
def tune_epsilon_greedy(
    problem: Problem, horizon: float, policy: EpsilonGreedy | None = None, **assumed: Any
) -> EpsilonGreedy:
    """`epsilon_greedy` with the c that makes Theorem 4 least at `horizon`."""
    with float64():
        query = query_for("epsilon_greedy", problem, horizon, _exploring(policy), **assumed)
        facts = query.facts | {
            "delta_min": np.full(len(query.rows), query.facts["delta_min"].min())
        }
        c = _best_c("epsilon_greedy", query.setting(query.known), facts, float(horizon))
        return _with_gamma(query, c)


def _exploring(policy: EpsilonGreedy | None) -> EpsilonGreedy:
    """The policy with as large a gamma as can be run."""
    if policy is not None and type(policy) is not EpsilonGreedy:
        raise InputError(f"policy must be an EpsilonGreedy, not {policy!r:.60}.")
    arguments: dict[str, Any] = {"gamma": 1e38}
    return EpsilonGreedy(**(policy.arguments() if policy else {}) | arguments)


def _with_gamma(query: BoundQuery, c: Any) -> EpsilonGreedy:
    setting = query.setting(query.known)
    gamma = formulas.exploration_constant(query.facts["delta_min"].min(), setting.m, setting.f, c)
    return EpsilonGreedy(**query.policy.arguments() | {"gamma": gamma})


@partial(jit, static_argnums=0)
def _best_c(name: str, setting: FormulaConstants, facts: Facts, n: float) -> Float[Array, ""]:
    import optax

    def mean_bound(exponent: Array) -> Array:
        def one(facts: Facts) -> Array:
            terms = Terms(setting, facts, n, 1 + jnp.exp(exponent))
            return BOUNDS[name].choose(BOUNDS[name].cases(terms))

        return jax.vmap(one)(facts).mean()

    # Theorem 4 is flat to rounding around its minimum, but its slope still has the right sign.
    optimiser = optax.rprop(1.0, min_step_size=1e-13, max_step_size=4.0)

    def step(_: Any, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        update, state = optimiser.update(jnp.sign(jax.grad(mean_bound)(carry[0])), carry[1])
        return jnp.clip(carry[0] + update, np.log(_LEAST_EXCESS), np.log(_GREATEST_EXCESS)), state

    start = jnp.zeros(())
    return 1 + jnp.exp(jax.lax.fori_loop(0, _C_STEPS, step, (start, optimiser.init(start)))[0])
