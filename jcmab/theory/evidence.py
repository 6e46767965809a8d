"""What the searches find for an instance, and the differentiable facts that follow from it."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jcmab import checks
from jcmab.errors import InputError
from jcmab.problem import Problem
from jcmab.structures import Cascade, Structure, Subset
from jcmab.theory.allocation import Allocation
from jcmab.theory.search.choose import Means, Search
from jcmab.theory.search.witnesses import NONE, Rule, Witnesses, signed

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

    def positive(self) -> dict[str, Any]:
        """For each kind of gap, where the search found one."""
        found = {name: places != NONE for name, places in self.witnesses.places.items()}
        return found if self.below is None else found | {"margin": self.below}


@jax.jit
def facts_of(structure: Structure, evidence: Evidence, means: Array, alpha: Array) -> Facts:
    """The facts of one instance, as smooth functions of the means and alpha."""
    witnesses = evidence.witnesses
    gains = witnesses.gains(structure, means)
    optimum = gains[witnesses.best]
    facts = {name: alpha * optimum - gains[places] for name, places in witnesses.places.items()}
    if evidence.pivot is not None:
        facts["margin"] = signed(structure, means[evidence.pivot] - means)
    facts = {name: jnp.where(found, facts[name], 0) for name, found in evidence.positive().items()}
    if "arm_min" in facts:
        facts["outside_min"] = jnp.where(witnesses.best_arms, 0, facts["arm_min"])
    if evidence.allocation is not None:
        facts["lower_rate"] = evidence.allocation.rate(structure, means, optimum)
    return facts | {"optimum": signed(structure, optimum)}


def stacked_facts(structure: Structure, evidence: list[Evidence], means: Any, alpha: Any) -> Facts:
    """The facts of every instance, with a first axis of instances."""
    arrays: Any = jnp if checks.is_traced((structure, means, alpha)) else np
    rows = zip(evidence, means.reshape(len(evidence), -1), strict=True)
    facts = [facts_of(structure, found, row, alpha) for found, row in rows]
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

    def step(self, means: Means, optimum: float) -> float:
        """A change of one mean that is just large enough to break a tie."""
        slack = self.rule(means).slack(optimum, means)
        return max(
            1e-8 * (np.abs(means).max() or 1), slack * (4 if self.structure.is_additive else 64)
        )

    def is_tied(
        self, evidence: Evidence, means: Means, read: Callable[[Facts], Any] = lambda facts: facts
    ) -> bool:
        """Whether what `read` takes from the facts has a kink or a pole at `means`.

        Each gap is a difference of maxima, so a random direction and its opposite see any tie.
        """
        alpha, rule = np.float64(self.alpha), self.rule(means)
        direction = np.random.default_rng(0).uniform(-1, 1, len(means))
        own = _along(self.structure, evidence, means, alpha, direction)
        step = 8 * self.step(means, float(own[0]["optimum"]))
        for side in (-step, step):
            nearby = self(means + side * direction, rule)[0]
            slopes = _along(self.structure, nearby, means, alpha, direction)[1]
            pairs = zip(jax.tree.leaves(read(slopes)), jax.tree.leaves(read(own[1])), strict=True)
            if not all(np.allclose(one, other, rtol=1e-9, atol=1e-11) for one, other in pairs):
                return True
        return False

    def warn_of_ties(self, evidence: list[Evidence], means: Float[np.ndarray, "... arms"]) -> None:
        """Say so if a gradient in the means of some instance would be one-sided."""
        if any(map(self.is_tied, evidence, np.atleast_2d(means))):
            warnings.warn(
                "Some actions are tied at these means, so a gradient may be one-sided, or finite "
                "beside a pole. jc.theory.sensitivity gives both sides.",
                TieWarning,
                stacklevel=3,
            )


def checked_alpha(problem: Any, alpha: Any) -> Any:
    """`alpha` if it is given, else the oracle's, which is None where there is no guarantee."""
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be jc.Problem(structure, outcomes), not {problem!r:.60}.")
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


@jax.jit
def _along(structure: Structure, evidence: Evidence, means: Any, alpha: Any, direction: Any) -> Any:
    return jax.jvp(partial(facts_of, structure, evidence, alpha=alpha), (means,), (direction,))
