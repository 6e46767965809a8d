"""What the bounds assume. Each function gives the reason why a query fails it, or None."""

import jax
import jax.numpy as jnp
import numpy as np

from jcmab.core.errors import InputError
from jcmab.core.programs import jit
from jcmab.outcomes import Bernoulli, Gaussian
from jcmab.policies import CUCB, EpsilonGreedy
from jcmab.policies.scales import declared_range, range_holds
from jcmab.schedules import LnLn, Logarithmic, Schedule, level_at
from jcmab.structures import Power
from jcmab.theory import formulas
from jcmab.theory.bound_query import BoundQuery, scale_of
from jcmab.theory.deciding_actions import why_no_gaps

Reason = str | None


def defined_regret(query: BoundQuery) -> Reason:
    """The means are fixed and the oracle has a guarantee."""
    if not query.structure.minimize or exact_oracle(query) is None:
        return why_no_gaps(query.problem, query.alpha)
    return "the theory covers costs only with alpha = beta = 1"


def exact_oracle(query: BoundQuery) -> Reason:
    """alpha = beta = 1."""
    return None if query.alpha == query.beta == 1 else "it needs an oracle with alpha = beta = 1"


def no_negative_rewards(query: BoundQuery) -> Reason:
    """A failed or approximate oracle call costs at most alpha * optimum."""
    optimum, delta_max = query.facts["optimum"], query.facts["delta_max"]
    if exact_oracle(query) and (delta_max > query.alpha * optimum + 1e-12 * abs(optimum)).any():
        return "the theory covers negative rewards only with alpha = beta = 1"
    return None


def full_feedback(query: BoundQuery) -> Reason:
    """Every arm of the action is observed."""
    if query.structure.reveals_played_arms:
        return None
    return "the 2013 bounds need every played arm to be observed, unlike in cascade feedback"


def known_smoothness(query: BoundQuery) -> Reason:
    """There is an f."""
    if query.known.smoothness is None:
        return "the reward's smoothness is unknown; give smoothness="
    return None


def power_smoothness(query: BoundQuery) -> Reason:
    """f(x) = gamma x^omega."""
    if isinstance(query.known.smoothness, Power):
        return None
    return "it needs a smoothness of the form Power(gamma, omega)"


def arm_gaps(query: BoundQuery) -> Reason:
    """The gaps of each arm were found."""
    return None if "arm_min" in query.facts else query.no_arm_gaps


def right_scale(query: BoundQuery) -> Reason:
    """The policy can run on the problem, and outcomes are as concentrated as it assumes."""
    policy, (low, high) = query.policy, query.problem.outcomes.support
    try:
        policy.task(query.problem, 1)
    except InputError as refusal:
        return str(refusal)
    if policy.variance is None:
        inside = range_holds(policy, query.problem.outcomes)
        return None if inside else "the outcomes leave the policy's outcome_range"
    proxy = (high - low) ** 2 / 4 if query.known.std is None else query.known.std.max() ** 2
    if proxy > policy.variance * (1 + 1e-6):
        return f"the outcomes are not known to have a variance proxy of {policy.variance:g} or less"
    return None


def cucb(query: BoundQuery) -> Reason:
    """The policy is CUCB itself: a subclass may change the index."""
    return (
        None if type(query.policy) is CUCB else f"it is for CUCB, not {type(query.policy).__name__}"
    )


def standard_schedule(query: BoundQuery) -> Reason:
    """y = 3 ln t."""
    return None if _scale_and_delay(query) == (3, 0) else "it is for the schedule 3 ln t"


def zeta_schedule(query: BoundQuery) -> Reason:
    """y = (1 + c) ln t with c > 1."""
    scale, delay = _scale_and_delay(query)
    if scale is not None and scale > 2 and delay == 0:
        return None
    return "it is for the schedule (1 + c) ln t with c > 1"


def lnln_schedule(query: BoundQuery) -> Reason:
    """y = 2 ln t + ln ln t, after at least three initial rounds."""
    if type(_cucb(query).schedule) is not LnLn:
        return "it is for the lnln schedule"
    if _cucb(query).initial_rounds(query.structure) < 3:
        return "its constant 2 ln ln n needs at least 3 initial rounds; see general_schedule"
    return None


def rising_schedule(query: BoundQuery) -> Reason:
    """y is finite and never falls."""
    schedule = _cucb(query).schedule
    is_known = scale_of(schedule) is not None or type(schedule) is LnLn
    if is_known or _rises(schedule, query.known.horizon.max()):
        return None
    return "it needs a finite schedule that never falls"


def few_initial_rounds(query: BoundQuery) -> Reason:
    """There are at most m initial rounds."""
    if _cucb(query).initial_rounds(query.structure) <= query.m:
        return None
    return "it allows m initial rounds, and there are more clusters; see clustered_tight"


def start_by_clusters(query: BoundQuery) -> Reason:
    """The start costs at most one round for each cluster."""
    if _cucb(query).start == "arms" and query.structure.num_clusters < query.m:
        return 'it allows one initial round for each cluster, and start="arms" plays more'
    return None


def epsilon_greedy(query: BoundQuery) -> Reason:
    """The policy is ε_t-greedy."""
    if type(query.policy) is EpsilonGreedy:
        return None
    return f"it is for EpsilonGreedy, not {type(query.policy).__name__}"


def some_bad_action(query: BoundQuery) -> Reason:
    """Δ_min exists."""
    return None if query.facts["delta_min"].all() else "no action is bad, so Δ_min does not exist"


def enough_exploration(query: BoundQuery) -> Reason:
    """gamma is Theorem 4's for some c > 1."""
    setting, smallest = query.setting(query.known), query.facts["delta_min"].min()
    if setting.c(smallest) > 1:
        return None
    needed = formulas.exploration_constant(smallest, setting.m, setting.f, 1.0)
    return f"it needs gamma above {needed:.6g}; see jc.theory.epsilon_greedy"


def comb_ucb1_policy(query: BoundQuery) -> Reason:
    """The policy is CombUCB1 or CascadeUCB1, on outcomes from 0 to 1."""
    if _scale_and_delay(query) != (3, 1) or _cucb(query).start != "optimistic":
        return "it is for CUCB(schedule=Logarithmic(3, delay=1)) with the optimistic start"
    if query.policy.variance is not None or tuple(declared_range(query.policy)) != (0, 1):
        return "it is for outcomes from 0 to 1"
    return None


def additive(query: BoundQuery) -> Reason:
    """The reward is a weighted sum of outcomes, which are all observed."""
    structure = query.structure
    if structure.is_additive and structure.reveals_played_arms:
        return None
    return "it is for rewards that are a sum of outcomes"


def unweighted(query: BoundQuery) -> Reason:
    """The sum has no weights."""
    weights = query.structure.arm_weights
    return (
        None
        if weights is None or np.all(np.equal(weights, 1))
        else "it is for sums without weights"
    )


def cascade(query: BoundQuery) -> Reason:
    """The structure is a ranked list."""
    return None if query.model == "cascade" else "it is for Cascade"


def top_k(query: BoundQuery) -> Reason:
    """Any k independent Bernoulli or Gaussian arms."""
    if query.model == "top_k" and type(query.problem.outcomes) in (Bernoulli, Gaussian):
        return None
    return "it is for Subset with Bernoulli or Gaussian outcomes"


def gaussian(query: BoundQuery) -> Reason:
    """Independent Gaussian arms."""
    return None if type(query.problem.outcomes) is Gaussian else "it is for Gaussian outcomes"


def allocated(query: BoundQuery) -> Reason:
    """The program of the general lower bound is solved."""
    query.allocate()
    return None


def _cucb(query: BoundQuery) -> CUCB:
    assert isinstance(query.policy, CUCB)
    return query.policy


def _scale_and_delay(query: BoundQuery) -> tuple[float | None, float]:
    schedule = _cucb(query).schedule
    return scale_of(schedule), float(schedule.delay) if type(schedule) is Logarithmic else 0


@jit
def _rises(schedule: Schedule, horizon: float) -> jax.Array:
    levels = level_at(schedule, jnp.clip(formulas.block_edges(), 2, jnp.maximum(horizon, 2)))
    levels = jnp.atleast_1d(levels)
    return jnp.isfinite(levels).all() & (jnp.diff(levels) >= -1e-12).all()
