"""What the bounds assume. Each function gives the reason why a case fails it, or None."""

import jax
import jax.numpy as jnp

from jcmab.core.errors import InputError
from jcmab.core.programs import jit
from jcmab.outcomes import Bernoulli, Gaussian
from jcmab.policies import CUCB, EpsilonGreedy
from jcmab.policies.scales import declared_range, range_holds
from jcmab.schedules import LnLn, Logarithmic, Schedule, level_at
from jcmab.structures import Cascade, Power, Subset
from jcmab.theory import formulas
from jcmab.theory.case import Case, scale_of
from jcmab.theory.evidence import why_no_gaps

Reason = str | None


def defined_regret(case: Case) -> Reason:
    """The means are fixed and the oracle has a guarantee."""
    if not case.structure.minimize or exact_oracle(case) is None:
        return why_no_gaps(case.problem, case.alpha)
    return "the theory covers costs only with alpha = beta = 1"


def exact_oracle(case: Case) -> Reason:
    """alpha = beta = 1."""
    return None if case.alpha == case.beta == 1 else "it needs an oracle with alpha = beta = 1"


def no_negative_rewards(case: Case) -> Reason:
    """A failed or approximate oracle call costs at most alpha * optimum."""
    optimum, delta_max = case.facts["optimum"], case.facts["delta_max"]
    if exact_oracle(case) and (delta_max > case.alpha * optimum + 1e-12 * abs(optimum)).any():
        return "the theory covers negative rewards only with alpha = beta = 1"
    return None


def full_feedback(case: Case) -> Reason:
    """Every arm of the action is observed."""
    if case.structure.reveals_played_arms:
        return None
    return "the 2013 bounds need every played arm to be observed, unlike in cascade feedback"


def known_smoothness(case: Case) -> Reason:
    """There is an f."""
    if case.known.smoothness is None:
        return "the reward's smoothness is unknown; give smoothness="
    return None


def power_smoothness(case: Case) -> Reason:
    """f(x) = gamma x^omega."""
    if isinstance(case.known.smoothness, Power):
        return None
    return "it needs a smoothness of the form Power(gamma, omega)"


def arm_gaps(case: Case) -> Reason:
    """The gaps of each arm were found."""
    return None if "arm_min" in case.facts else case.no_arm_gaps


def right_scale(case: Case) -> Reason:
    """The policy can run on the problem, and outcomes are as concentrated as it assumes."""
    policy, (low, high) = case.policy, case.problem.outcomes.support
    try:
        policy.task(case.problem, 1)
    except InputError as refusal:
        return str(refusal)
    if policy.variance is None:
        inside = range_holds(policy, case.problem.outcomes)
        return None if inside else "the outcomes leave the policy's outcome_range"
    proxy = (high - low) ** 2 / 4 if case.known.std is None else case.known.std.max() ** 2
    if proxy > policy.variance * (1 + 1e-6):
        return f"the outcomes are not known to have a variance proxy of {policy.variance:g} or less"
    return None


def cucb(case: Case) -> Reason:
    """The policy is CUCB itself: a subclass may change the index."""
    return (
        None if type(case.policy) is CUCB else f"it is for CUCB, not {type(case.policy).__name__}"
    )


def standard_schedule(case: Case) -> Reason:
    """y = 3 ln t."""
    return None if _scale_and_delay(case) == (3, 0) else "it is for the schedule 3 ln t"


def zeta_schedule(case: Case) -> Reason:
    """y = (1 + c) ln t with c > 1."""
    scale, delay = _scale_and_delay(case)
    if scale is not None and scale > 2 and delay == 0:
        return None
    return "it is for the schedule (1 + c) ln t with c > 1"


def lnln_schedule(case: Case) -> Reason:
    """y = 2 ln t + ln ln t, after at least three initial rounds."""
    if type(_cucb(case).schedule) is not LnLn:
        return "it is for the lnln schedule"
    if _cucb(case).initial_rounds(case.structure) < 3:
        return "its constant 2 ln ln n needs at least 3 initial rounds; see general_schedule"
    return None


def rising_schedule(case: Case) -> Reason:
    """y is finite and never falls."""
    schedule = _cucb(case).schedule
    is_known = scale_of(schedule) is not None or type(schedule) is LnLn
    if is_known or _rises(schedule, case.known.horizon.max()):
        return None
    return "it needs a finite schedule that never falls"


def few_initial_rounds(case: Case) -> Reason:
    """There are at most m initial rounds."""
    if _cucb(case).initial_rounds(case.structure) <= case.m:
        return None
    return "it allows m initial rounds, and there are more clusters; see clustered_tight"


def start_by_clusters(case: Case) -> Reason:
    """The start costs at most one round for each cluster."""
    if _cucb(case).start == "arms" and case.structure.num_clusters < case.m:
        return 'it allows one initial round for each cluster, and start="arms" plays more'
    return None


def epsilon_greedy(case: Case) -> Reason:
    """The policy is ε_t-greedy."""
    if type(case.policy) is EpsilonGreedy:
        return None
    return f"it is for EpsilonGreedy, not {type(case.policy).__name__}"


def some_bad_action(case: Case) -> Reason:
    """Δ_min exists."""
    return None if case.facts["delta_min"].all() else "no action is bad, so Δ_min does not exist"


def enough_exploration(case: Case) -> Reason:
    """gamma is Theorem 4's for some c > 1."""
    setting, smallest = case.setting(case.known), case.facts["delta_min"].min()
    if setting.c(smallest) > 1:
        return None
    needed = formulas.exploration_constant(smallest, setting.m, setting.f, 1.0)
    return f"it needs gamma above {needed:.6g}; see jc.theory.epsilon_greedy"


def comb_ucb1_policy(case: Case) -> Reason:
    """The policy is CombUCB1 or CascadeUCB1, on outcomes from 0 to 1."""
    if _scale_and_delay(case) != (3, 1) or _cucb(case).start != "optimistic":
        return "it is for CUCB(schedule=Logarithmic(3, delay=1)) with the optimistic start"
    if case.policy.variance is not None or tuple(declared_range(case.policy)) != (0, 1):
        return "it is for outcomes from 0 to 1"
    return None


def additive(case: Case) -> Reason:
    """The reward is a weighted sum of outcomes, which are all observed."""
    structure = case.structure
    if structure.is_additive and structure.reveals_played_arms:
        return None
    return "it is for rewards that are a sum of outcomes"


def unweighted(case: Case) -> Reason:
    """The sum has no weights."""
    weights = getattr(case.structure, "weights", None)
    return None if weights is None or (weights == 1).all() else "it is for sums without weights"


def cascade(case: Case) -> Reason:
    """The structure is a ranked list."""
    return None if type(case.structure) is Cascade else "it is for Cascade"


def top_k(case: Case) -> Reason:
    """Any k independent Bernoulli or Gaussian arms."""
    if type(case.structure) is Subset and type(case.problem.outcomes) in (Bernoulli, Gaussian):
        return None
    return "it is for Subset with Bernoulli or Gaussian outcomes"


def gaussian(case: Case) -> Reason:
    """Independent Gaussian arms."""
    return None if type(case.problem.outcomes) is Gaussian else "it is for Gaussian outcomes"


def allocated(case: Case) -> Reason:
    """The program of the general lower bound is solved."""
    case.allocate()
    return None


def _cucb(case: Case) -> CUCB:
    assert isinstance(case.policy, CUCB)
    return case.policy


def _scale_and_delay(case: Case) -> tuple[float | None, float]:
    schedule = _cucb(case).schedule
    return scale_of(schedule), float(schedule.delay) if type(schedule) is Logarithmic else 0


@jit
def _rises(schedule: Schedule, horizon: float) -> jax.Array:
    levels = level_at(schedule, jnp.clip(formulas.block_edges(), 2, jnp.maximum(horizon, 2)))
    levels = jnp.atleast_1d(levels)
    return jnp.isfinite(levels).all() & (jnp.diff(levels) >= -1e-12).all()
