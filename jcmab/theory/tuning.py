"""Constants and instances that make a bound least or greatest, found with Optax."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jcmab import checks
from jcmab.errors import InputError
from jcmab.outcomes.base import like_means
from jcmab.policies import CUCB, EpsilonGreedy, Policy
from jcmab.problem import Problem
from jcmab.schedules import Zeta
from jcmab.structures import Structure
from jcmab.theory import formulas
from jcmab.theory.case import Case, Setting
from jcmab.theory.catalogue import BOUNDS, Terms
from jcmab.theory.derivatives import Formula, Point
from jcmab.theory.evidence import (
    TOLERANCE,
    Evidence,
    Facts,
    Instance,
    checked_alpha,
    facts_of,
    padded_row,
)
from jcmab.theory.precision import float64
from jcmab.theory.regret_bounds import required
from jcmab.theory.search.witnesses import Rule
from jcmab.theory.thresholds import Smoothness

# Closer to 1, a float64 c keeps under four digits of c - 1.
_LEAST_EXCESS, _GREATEST_EXCESS = 1e-12, 100.0
_C_STEPS = 200
_FLOORED = (
    "arm_min",
    "arm_max",
    "cluster_min",
    "cluster_max",
    "delta_min",
    "outside_min",
    "margin",
)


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
        case = _case("zeta", problem, horizon, with_c(2), **assumed)
        return with_c(float(_best_c("zeta", case.setting(case.known), case.facts, float(horizon))))


def epsilon_greedy(
    problem: Problem, c: float, policy: EpsilonGreedy | None = None, **assumed: Any
) -> EpsilonGreedy:
    """ε_t-greedy with Theorem 4's gamma for this c > 1, and for the least Δ_min of all instances.

    It keeps the range of `policy`. `assumed` are the `alpha` and `smoothness` of `bounds`.
    """
    c = checks.number("c", c, low=1, strict=True)
    with float64():
        return _with_gamma(_case("epsilon_greedy", problem, 2, _exploring(policy), **assumed), c)


def tune_epsilon_greedy(
    problem: Problem, horizon: float, policy: EpsilonGreedy | None = None, **assumed: Any
) -> EpsilonGreedy:
    """`epsilon_greedy` with the c that makes Theorem 4 least at `horizon`."""
    with float64():
        case = _case("epsilon_greedy", problem, horizon, _exploring(policy), **assumed)
        facts = case.facts | {"delta_min": np.full(len(case.rows), case.facts["delta_min"].min())}
        c = _best_c("epsilon_greedy", case.setting(case.known), facts, float(horizon))
        return _with_gamma(case, c)


def hardest_instance(
    problem: Problem,
    horizon: float,
    low: ArrayLike,
    high: ArrayLike,
    floor: float,
    bound: str = "gap_dependent",
    policy: Policy | None = None,
    *,
    starts: int = 6,
    steps: int = 500,
    seed: int = 0,
    **assumed: Any,
) -> Problem:
    """`problem` with the means from `low` to `high` that make a bound greatest, given Δ_min >= floor.

    This is a local search, with Adam, from the problem's own means and from further random
    `starts`. Every step searches for the gaps. `assumed` are as in `tune_zeta`.
    """
    checked_alpha(problem, None)
    if problem.outcomes.num_instances > 1:
        raise InputError("Start from one instance, such as problem.instance(0).")
    problem = problem.instance(0)
    with float64():
        case = _case(bound, problem, horizon, policy, **assumed)
        if case.no_arm_gaps or bound in ("lower_gaussian", "epsilon_greedy"):
            raise InputError(
                case.no_arm_gaps or f"{bound} cannot be climbed by its gradient. Choose another."
            )
        own = case.rows[0]
        low, high = (like_means("end", checks.numbers("Each end", x), own) for x in (low, high))
        if (low > high).any():
            raise InputError("low must not lie above high.")
        for end in (low, high):
            _with_means(problem, end)
        floor = checks.number("floor", floor, low=0, strict=True)
        random = np.random.default_rng(checks.whole("seed", seed, 0))
        points = [own, *random.uniform(low, high, (checks.whole("starts", starts, 0), len(own)))]
        climb = partial(_climb, bound, case, low, high, floor, checks.whole("steps", steps))
        _, means = max(map(climb, points), key=lambda reached: reached[0])
    if means is None:
        raise InputError(
            f"No means in the box were found whose gaps are all at least {floor:g}. Lower the "
            "floor, widen the box, or start from means that meet it."
        )
    return _with_means(problem, means)


def _case(
    name: str,
    problem: Problem,
    horizon: float,
    policy: Policy | None,
    alpha: float | None = None,
    smoothness: Smoothness | None = None,
) -> Case:
    case = Case(problem, horizon, policy, alpha, smoothness)
    required(name, case)
    return case


def _exploring(policy: EpsilonGreedy | None) -> EpsilonGreedy:
    """The policy with as large a gamma as can be run."""
    if policy is not None and type(policy) is not EpsilonGreedy:
        raise InputError(f"policy must be an EpsilonGreedy, not {policy!r:.60}.")
    return EpsilonGreedy(**(policy.arguments() if policy else {}) | {"gamma": 1e38})


def _with_gamma(case: Case, c: Any) -> EpsilonGreedy:
    setting = case.setting(case.known)
    gamma = formulas.exploration_constant(case.facts["delta_min"].min(), setting.m, setting.f, c)
    return EpsilonGreedy(**case.policy.arguments() | {"gamma": float(gamma)})


def _with_means(problem: Problem, means: np.ndarray) -> Problem:
    outcomes = type(problem.outcomes)(**problem.outcomes.arguments() | {"means": means})
    return Problem(problem.structure, outcomes, problem.oracle)


@partial(jax.jit, static_argnums=0)
def _best_c(name: str, setting: Setting, facts: Facts, n: float) -> Float[Array, ""]:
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


def _climb(
    name: str, case: Case, low: Any, high: Any, floor: float, steps: int, means: np.ndarray
) -> tuple[float, np.ndarray | None]:
    """The greatest bound on the way up from `means` among those that meet the floor."""
    finder, (formula, point) = case.searched[0], Formula.of(name, case)
    rule, means = Rule(finder.alpha, TOLERANCE), np.clip(means, low, high)
    best: tuple[float, np.ndarray | None] = (-np.inf, None)
    state = None
    # Steps stay long for a while, to cross the box, and then shrink to settle on the floor.
    fall = np.clip(np.linspace(-0.25, 1, steps), 0, 1) ** 1.5
    for rate in max(min(floor, (high - low).max()) / 5, (high - low).max() / 40) * 1e-4**fall:
        evidence = finder(means, rule)[0]
        here = Instance(means, case.known.alpha, case.known.std)
        value, least, move, state = jax.device_get(
            _ascend(formula, point, case.structure, evidence, here, floor + rate, state)
        )
        if least >= floor and value > best[0]:
            best = float(value), means
        means = np.clip(means + rate * move, low, high)
    return best


@jax.jit
def _ascend(
    formula: Formula,
    point: Point,
    structure: Structure,
    evidence: Evidence,
    here: Instance,
    aim: Any,
    state: Any,
) -> Any:
    """The bound, the least gap, and Adam's move up the bound less a penalty on gaps below `aim`."""
    import optax

    choose, found = BOUNDS[formula.name].choose, jax.tree.map(padded_row, evidence.positive())

    def score(means: Array) -> tuple[Array, tuple[Array, Array]]:
        facts = facts_of(structure, evidence, here._replace(means=means))
        floored = {
            name: jnp.where(facts[name] > 0, jnp.maximum(facts[name], aim), 0)
            for name in _FLOORED
            if name in facts
        }
        short = jnp.where(found["arm_min"], jnp.maximum(1 - facts["arm_min"] / aim, 0), 0)
        height = jnp.log(choose(formula(point, facts | floored)) + 1e-300)
        least = jnp.where(found["delta_min"], facts["delta_min"], jnp.inf)
        return height - short.sum() - short.max(), (choose(formula(point, facts)), least)

    slope, (value, least) = jax.grad(score, has_aux=True)(here.means)
    adam = optax.scale_by_adam(b1=0.8, b2=0.95)
    return value, least, *adam.update(slope, state or adam.init(slope))
