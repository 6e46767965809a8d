"""What the searches find for an instance, and the differentiable facts that follow from it."""

import warnings
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool

from jcmab.core import checks
from jcmab.core.programs import jit
from jcmab.problem import Problem, checked_problem
from jcmab.structures import Structure
from jcmab.structures.base import signed
from jcmab.theory.allocation import Allocation
from jcmab.theory.search.choose import Means, Search
from jcmab.theory.search.listing import Listing, check_list_fits_maximise
from jcmab.theory.search.witnesses import NONE, Rule, Witnesses, padded

Facts = dict[str, Any]
"""The optimum, the gaps under the names of `Gaps`, and what the bounds of other papers read."""

TOLERANCE = 1e-12
"""Gaps below this fraction of the optimum are ties, unless the means are float32 values."""
_MOST_SLACK = 1e-4
"""In a sum, no gap above this fraction of the spread of the means is a tie."""


class TieWarning(UserWarning):
    """A gradient is asked for where a kink or a pole may make it one-sided."""


class DecidingActions(NamedTuple):
    """The actions and arms that decide the facts of one instance, fixed under differentiation."""

    witnesses: Witnesses
    pivot: Any = None
    """Where an action is any k arms, the k-th best."""
    below: Bool[np.ndarray, " arms"] | None = None
    """The arms that are worse than the pivot."""
    allocation: Allocation | None = None

    @classmethod
    def of(
        cls, structure: Structure, k: int | None, witnesses: Witnesses, means: Means, rule: Rule
    ) -> "DecidingActions":
        """`witnesses`, with the pivot where an action is any `k` arms."""
        if k is None:
            return cls(witnesses)
        gains = signed(structure, means)
        best = np.argpartition(-gains, k - 1)[:k]
        slack = rule.slack(gains[best].sum(), means)
        return cls(witnesses, best[-1], gains < gains[best[-1]] - slack)

    def is_same(self, other: "DecidingActions") -> bool:
        """Whether both made the same choices."""
        one, two = (x._replace(witnesses=x.witnesses._replace(optimum=0)) for x in (self, other))
        return bool(eqx.tree_equal(one, two))

    def positive(self) -> dict[str, Any]:
        """For each kind of gap, where the search found one."""
        found = {name: places != NONE for name, places in self.witnesses.places.items()}
        if "arm_min" in found:
            found["outside_min"] = found["arm_min"] & ~self.witnesses.best_arms  # type: ignore[operator]
        return found if self.below is None else found | {"margin": self.below}


class Instance(NamedTuple):
    """The numbers that the facts depend on."""

    means: Any
    alpha: Any
    std: Any = None


@jit
def facts_of(structure: Structure, deciding: DecidingActions, instance: Instance) -> Facts:
    """The facts of one instance, as smooth functions of its numbers.

    Rows are padded with arms that have no gap, so that problems share the compiled formulas.
    """
    witnesses, (means, alpha, std) = deciding.witnesses, instance
    gains = witnesses.gains(structure, means)
    optimum = gains[witnesses.best]
    facts = {name: alpha * optimum - gains[places] for name, places in witnesses.places.items()}
    if deciding.pivot is not None:
        facts["margin"] = signed(structure, means[deciding.pivot] - means)
    if "arm_min" in facts:
        facts["outside_min"] = facts["arm_min"]
    facts = {name: jnp.where(found, facts[name], 0) for name, found in deciding.positive().items()}
    if deciding.allocation is not None:
        facts["lower_rate"] = deciding.allocation.rate(structure, means, optimum)
    facts |= {"optimum": signed(structure, optimum), "means": means, "std": std}
    return jax.tree.map(padded_row, facts)


@jit
def facts_along(
    structure: Structure, deciding: DecidingActions, instance: Instance, direction: Instance
) -> tuple[Facts, Facts]:
    """The facts, and their slopes in `direction`."""
    return jax.jvp(partial(facts_of, structure, deciding), (instance,), (direction,))


def padded_row(values: Any) -> Any:
    """A row with zeros up to the length that it has among the facts; a number as it is."""
    arrays = checks.array_module(values)
    return arrays.pad(values, (0, padded(len(values)) - len(values))) if values.ndim else values


def stacked_facts(
    structure: Structure, deciding: list[DecidingActions], instances: Instance
) -> Facts:
    """The facts of every instance, with a first axis of instances."""
    arrays = checks.array_module((structure, instances))
    rows = jax.tree.map(lambda x: x.reshape(len(deciding), -1), (instances.means, instances.std))
    facts = []
    for place, found in enumerate(deciding):
        means, std = jax.tree.map(itemgetter(place), rows)
        facts.append(facts_of(structure, found, Instance(means, instances.alpha, std)))
    return jax.tree.map(lambda *column: arrays.stack(column), *facts)


class Finder:
    """Finds the deciding actions of any instance of one structure."""

    def __init__(self, structure: Structure, search: Search, alpha: float):
        self.structure, self.search, self.alpha = structure, search, alpha
        self.k = structure.gap_search().k

    def rule(self, means: Means) -> Rule:
        """The rule for ties. Means that float32 holds exactly may have been rounded to it."""
        is_single = (means.astype(np.float32) == means).all()
        structure = self.structure
        rule = Rule(self.alpha, structure.reward_tolerance if is_single else TOLERANCE)
        if not structure.is_additive or not np.ptp(means):
            return rule
        # A share of the optimum would grow with a common offset, and swallow real gaps.
        weight = 1 if structure.arm_weights is None else np.max(structure.arm_weights)
        return rule._replace(ceiling=_MOST_SLACK * weight * np.ptp(means))

    def __call__(
        self, means: Means, rule: Rule | None = None
    ) -> tuple[DecidingActions, str | None]:
        rule = rule or self.rule(means)
        witnesses, note = self.search(means, rule)
        return DecidingActions.of(self.structure, self.k, witnesses, means, rule), note

    def of_all(self, means: Any) -> tuple[list[DecidingActions], str | None]:
        """The deciding actions of each instance, and a note if they are not exact."""
        found = [self(row) for row in np.atleast_2d(means)]
        if isinstance(self.search, Listing):
            optima = np.array([deciding.witnesses.optimum for deciding, _ in found])
            check_list_fits_maximise(self.structure, np.atleast_2d(means), optima)
        return [deciding for deciding, _ in found], found[0][1]

    def step(self, means: Means, optimum: float) -> float:
        """A change of one mean that is just large enough to break a tie."""
        slack = self.rule(means).slack(optimum, means)
        return max(
            1e-8 * (np.abs(means).max() or 1), slack * (4 if self.structure.is_additive else 64)
        )

    def is_tied(self, deciding: DecidingActions, means: Means, names: Sequence[str] = ()) -> bool:
        """Whether the facts with these `names`, or any, have a kink or a pole at `means`.

        Each gap is a difference of maxima, so a random direction and its opposite see any tie.
        """
        here, rule = Instance(means, np.asarray(self.alpha)), self.rule(means)
        deciding = deciding._replace(allocation=None)
        direction = Instance(np.random.default_rng(0).uniform(-1, 1, len(means)), np.zeros(()))
        step = 8 * self.step(means, deciding.witnesses.optimum)
        for side in (-step, step):
            nearby = self(means + side * direction.means, rule)[0]
            if nearby.is_same(deciding):
                continue
            own, other = (
                facts_along(self.structure, found, here, direction)[1]
                for found in (deciding, nearby)
            )
            for name in names or ["optimum", *nearby.positive()]:
                if not np.allclose(other[name], own[name], rtol=1e-9, atol=1e-11):
                    return True
        return False

    def warn_of_ties(self, deciding: list[DecidingActions], means: Any) -> None:
        """Say so if a gradient in the means of some instance would be one-sided."""
        if any(map(self.is_tied, deciding, np.atleast_2d(means))):
            warnings.warn(
                "Some actions are tied at these means, so a gradient may be one-sided, or finite "
                "beside a pole. jc.theory.sensitivity gives both sides.",
                TieWarning,
                stacklevel=4,
            )


def checked_alpha(problem: Any, alpha: Any) -> Any:
    """`alpha` if it is given, else the oracle's, which is None where there is no guarantee."""
    problem = checked_problem(problem)
    alpha = problem.oracle.alpha if alpha is None else alpha
    return None if alpha is None else checks.number("alpha", alpha, 0, 1)


def why_no_gaps(problem: Problem, alpha: float | None) -> str | None:
    """Why gaps are undefined, whatever the size; None if they are defined."""
    if not problem.outcomes.stationary:
        return "the means change over time, and the theory assumes fixed ones"
    if alpha is None:
        return f"{problem.no_guarantee}; give alpha= to assume one"
    if problem.structure.minimize and alpha != 1:
        return "the theory covers costs only with alpha = 1"
    return None
