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
from jcmab.structures import Cascade, Structure, Subset
from jcmab.structures.base import signed
from jcmab.theory.allocation import Allocation
from jcmab.theory.search.choose import Means, Search
from jcmab.theory.search.witnesses import NONE, Rule, Witnesses, padded

Facts = dict[str, Any]
"""The optimum, the gaps under the names of `Gaps`, and what the bounds of other papers read."""

TOLERANCE = 1e-12
"""Gaps below this fraction of the optimum are ties, unless the means are float32 values."""


class TieWarning(UserWarning):
    """A gradient is asked for where a kink or a pole may make it one-sided."""


class Evidence(NamedTuple):
    """The choices that decide the facts of one instance. They stay fixed under differentiation."""

    witnesses: Witnesses
    pivot: Any = None
    """Where an action is any k arms, the k-th best."""
    below: Bool[np.ndarray, " arms"] | None = None
    """The arms that are worse than the pivot."""
    allocation: Allocation | None = None

    @classmethod
    def of(cls, structure: Structure, witnesses: Witnesses, means: Means, rule: Rule) -> "Evidence":
        """The evidence that goes with `witnesses`."""
        if type(structure) not in (Subset, Cascade):
            return cls(witnesses)
        k: int = structure.k  # type: ignore[attr-defined]
        gains = signed(structure, means)
        best = np.argpartition(-gains, k - 1)[:k]
        slack = rule.slack(gains[best].sum(), means)
        return cls(witnesses, best[-1], gains < gains[best[-1]] - slack)

    def is_same(self, other: "Evidence") -> bool:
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
def facts_of(structure: Structure, evidence: Evidence, instance: Instance) -> Facts:
    """The facts of one instance, as smooth functions of its numbers.

    Rows are padded with arms that have no gap, so that problems share the compiled formulas.
    """
    witnesses, (means, alpha, std) = evidence.witnesses, instance
    gains = witnesses.gains(structure, means)
    optimum = gains[witnesses.best]
    facts = {name: alpha * optimum - gains[places] for name, places in witnesses.places.items()}
    if evidence.pivot is not None:
        facts["margin"] = signed(structure, means[evidence.pivot] - means)
    if "arm_min" in facts:
        facts["outside_min"] = facts["arm_min"]
    facts = {name: jnp.where(found, facts[name], 0) for name, found in evidence.positive().items()}
    if evidence.allocation is not None:
        facts["lower_rate"] = evidence.allocation.rate(structure, means, optimum)
    facts |= {"optimum": signed(structure, optimum), "means": means, "std": std}
    return jax.tree.map(padded_row, facts)


@jit
def facts_along(
    structure: Structure, evidence: Evidence, instance: Instance, direction: Instance
) -> tuple[Facts, Facts]:
    """The facts, and their slopes in `direction`."""
    return jax.jvp(partial(facts_of, structure, evidence), (instance,), (direction,))


def padded_row(values: Any) -> Any:
    """A row with zeros up to the length that it has among the facts; a number as it is."""
    arrays = checks.array_module(values)
    return arrays.pad(values, (0, padded(len(values)) - len(values))) if values.ndim else values


def stacked_facts(structure: Structure, evidence: list[Evidence], instances: Instance) -> Facts:
    """The facts of every instance, with a first axis of instances."""
    arrays = checks.array_module((structure, instances))
    rows = jax.tree.map(lambda x: x.reshape(len(evidence), -1), (instances.means, instances.std))
    facts = []
    for place, found in enumerate(evidence):
        means, std = jax.tree.map(itemgetter(place), rows)
        facts.append(facts_of(structure, found, Instance(means, instances.alpha, std)))
    return jax.tree.map(lambda *column: arrays.stack(column), *facts)


class Finder(NamedTuple):
    """Finds the evidence of any instance of one structure."""

    structure: Structure
    search: Search
    alpha: float

    def rule(self, means: Means) -> Rule:
        """The rule for ties. Means that float32 holds exactly may have been rounded to it."""
        is_single = (means.astype(np.float32) == means).all()
        return Rule(self.alpha, self.structure.reward_tolerance if is_single else TOLERANCE)

    def __call__(self, means: Means, rule: Rule | None = None) -> tuple[Evidence, str | None]:
        rule = rule or self.rule(means)
        witnesses, note = self.search(means, rule)
        return Evidence.of(self.structure, witnesses, means, rule), note

    def of_all(self, means: Any) -> tuple[list[Evidence], str | None]:
        """The evidence of each instance, and a note if it is not exact."""
        found = [self(row) for row in np.atleast_2d(means)]
        return [evidence for evidence, _ in found], found[0][1]

    def step(self, means: Means, optimum: float) -> float:
        """A change of one mean that is just large enough to break a tie."""
        slack = self.rule(means).slack(optimum, means)
        return max(
            1e-8 * (np.abs(means).max() or 1), slack * (4 if self.structure.is_additive else 64)
        )

    def is_tied(self, evidence: Evidence, means: Means, names: Sequence[str] = ()) -> bool:
        """Whether the facts with these `names`, or any, have a kink or a pole at `means`.

        Each gap is a difference of maxima, so a random direction and its opposite see any tie.
        """
        here, rule = Instance(means, np.asarray(self.alpha)), self.rule(means)
        evidence = evidence._replace(allocation=None)
        direction = Instance(np.random.default_rng(0).uniform(-1, 1, len(means)), np.zeros(()))
        step = 8 * self.step(means, evidence.witnesses.optimum)
        for side in (-step, step):
            nearby = self(means + side * direction.means, rule)[0]
            if nearby.is_same(evidence):
                continue
            own, other = (
                facts_along(self.structure, found, here, direction)[1]
                for found in (evidence, nearby)
            )
            for name in names or ["optimum", *nearby.positive()]:
                if not np.allclose(other[name], own[name], rtol=1e-9, atol=1e-11):
                    return True
        return False

    def warn_of_ties(self, evidence: list[Evidence], means: Any) -> None:
        """Say so if a gradient in the means of some instance would be one-sided."""
        if any(map(self.is_tied, evidence, np.atleast_2d(means))):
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
