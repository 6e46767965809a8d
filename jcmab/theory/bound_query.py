"""A problem, a policy and a horizon, with all that the bounds' assumptions ask about."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float

from jcmab.core import checks
from jcmab.outcomes import CorrelatedGaussian, Gaussian
from jcmab.policies import CUCB, EpsilonGreedy, Policy
from jcmab.policies.preparing import checked_policy
from jcmab.policies.scales import span_of
from jcmab.problem import Problem
from jcmab.schedules import Logarithmic, Schedule, Standard, Zeta
from jcmab.structures import Structure
from jcmab.theory import allocation, formulas
from jcmab.theory.deciding_actions import (
    DecidingActions,
    Facts,
    Finder,
    Instance,
    checked_alpha,
    stacked_facts,
)
from jcmab.theory.precision import concrete
from jcmab.theory.search.choose import largest_gap_search, search_for
from jcmab.theory.search.listing import Listing, NoGaps
from jcmab.theory.thresholds import Smoothness, as_smoothness, check_increasing, stretched


class Inputs(NamedTuple):
    """The numbers that a caller may differentiate."""

    structure: Structure
    means: Float[Array, "*instances arms"]
    std: Float[Array, "*instances arms"] | None
    alpha: Any
    smoothness: Smoothness | None
    policy: Policy
    horizon: Float[Array, "*horizons"]

    @property
    def instances(self) -> Instance:
        """Those that the facts depend on."""
        return Instance(self.means, self.alpha, self.std)


class FormulaConstants(NamedTuple):
    """What the formulas read, apart from the instance and the horizon."""

    m: Any
    clusters: Any
    size: Any
    """The most arms in an action, where that is known."""
    sign: Any
    """-1 for costs."""
    smoothness: Smoothness | None
    width: Any
    """That of the range of outcomes which the policy assumes."""
    schedule: Schedule | None
    initial: Any
    """How many rounds pay for seeing each arm once."""
    first: Any
    """The first round in which the nice event matters."""
    gamma: Any
    """That of ε_t-greedy."""

    @property
    def f(self) -> Any:
        """The smoothness on the policy's unit scale."""
        return self.smoothness and stretched(self.smoothness, self.width)

    def c(self, delta_min: Any) -> Any:
        """The c of a zeta schedule, or the largest whose γ_ε the policy's gamma reaches."""
        if self.gamma is None:
            scale = scale_of(self.schedule)
            return None if scale is None else scale - 1
        at_one = formulas.exploration_constant_cases(delta_min, self.m, self.f, 1.0)
        return formulas.least_case(self.gamma / at_one * np.array([1, 2]) - np.array([0, 1]))


class BoundQuery:
    """The arguments of `bounds`, checked. Its searches run when first asked for, in `float64`."""

    def __init__(self, problem: Problem, horizon: Any, policy: Any, alpha: Any, smoothness: Any):
        alpha = checked_alpha(problem, alpha)
        policy = CUCB() if policy is None else checked_policy(policy)
        structure, outcomes = problem.structure, problem.outcomes
        self.inputs = Inputs(
            structure,
            outcomes.means,
            outcomes.std if type(outcomes) in (Gaussian, CorrelatedGaussian) else None,  # type: ignore[attr-defined]
            alpha,
            as_smoothness(structure.smoothness if smoothness is None else smoothness),
            policy,
            checks.numbers("horizon", horizon, 1, formulas.MAX_HORIZON),
        )
        self.known, self.problem = concrete((self.inputs, problem))
        self.structure, self.policy = self.known.structure, self.known.policy
        self.rows = np.atleast_2d(self.known.means)
        self.alpha = None if alpha is None else float(self.known.alpha)
        self.beta = float(self.problem.oracle.beta)
        self.m = len(self.structure.playable_arms)
        self.model = self.structure.gap_search().model
        self.no_arm_gaps: str | None = None
        """Why the search gives Δ_max alone."""

    def setting(self, inputs: Inputs) -> FormulaConstants:
        """The setting for `inputs`, which are this query's own, perhaps traced."""
        policy: Any = inputs.policy
        _, width = span_of(policy) or (0.0, 1.0)
        is_cucb = isinstance(policy, CUCB)
        rounds = policy.initial_rounds(self.structure) if is_cucb else 0
        return FormulaConstants(
            float(self.m),
            float(self.structure.num_clusters),
            float(getattr(self.structure, "max_size", self.m)),
            -1.0 if self.structure.minimize else 1.0,
            inputs.smoothness,
            width,
            policy.schedule if is_cucb else None,
            float(rounds or self.m),
            float(max(rounds + 1, 2)),
            policy.gamma if type(policy) is EpsilonGreedy else None,
        )

    @cached_property
    def _searched(self) -> tuple[Finder, list[DecidingActions], str | None] | NoGaps:
        check_increasing(self.known.smoothness)
        assert self.alpha is not None
        try:
            if self.model == "cascade":
                raise NoGaps("No bound reads the gaps of a Cascade's arms.")
            return self._search(search_for(self.structure, self.alpha))
        except NoGaps as refusal:
            self.no_arm_gaps = str(refusal)
        try:
            return self._search(largest_gap_search(self.problem))
        except NoGaps as refusal:
            return refusal

    def _search(self, search: Any) -> tuple[Finder, list[DecidingActions], str | None]:
        finder = Finder(self.structure, search, self.alpha)  # type: ignore[arg-type]
        return finder, *finder.of_all(self.rows)

    @property
    def searched(self) -> tuple[Finder, list[DecidingActions], str | None]:
        """The finder, the deciding actions, and a note if they are not exact. Or `NoGaps`."""
        if isinstance(self._searched, NoGaps):
            raise self._searched
        return self._searched

    @cached_property
    def facts(self) -> Facts:
        """The facts of every instance."""
        return stacked_facts(self.structure, self.searched[1], self.known.instances)

    def allocate(self) -> None:
        """Add what the general lower bound needs to the deciding actions, or raise `NoGaps`."""
        finder, deciding, _ = self.searched
        small = self.m <= allocation.MAX_ARMS
        actions = self.structure.list_actions(allocation.MAX_ACTIONS) if small else None
        if actions is None or len(actions) > allocation.MAX_ACTIONS:
            raise NoGaps(
                f"it needs a list of at most {allocation.MAX_ACTIONS:,} actions over at most "
                f"{allocation.MAX_ARMS} arms"
            )
        weights = self.structure.arm_weights
        deviations = np.atleast_2d(np.asarray(self.known.std)) * (1 if weights is None else weights)
        listing = Listing(self.structure, actions)
        self.__dict__.pop("facts", None)
        deciding[:] = [
            found._replace(allocation=allocation.allocate(listing, row, std**2, finder.rule(row)))
            for found, row, std in zip(deciding, self.rows, deviations, strict=True)
        ]


def scale_of(schedule: Schedule | None) -> Any:
    """s if the schedule is s ln(t - delay), else None."""
    if type(schedule) is Standard:
        return 3.0
    if type(schedule) is Zeta:
        return 1 + schedule.c
    return schedule.scale if type(schedule) is Logarithmic else None
