"""What one round costs. Gaps are summed, not rewards: their difference would lose the digits."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.core import checks
from jcmab.problem import Problem
from jcmab.structures.base import Action, signed

BASELINES = ("optimum", "oracle")
_LONG_HORIZON = 10**6


class Target(NamedTuple):
    """What the rounds of one instance are measured against, while its means stay the same."""

    best: Action
    """The best known action."""
    action: Action
    """The same, or on request the oracle's answer."""
    parts: tuple[Float[Array, ""], Float[Array, ""]]
    """Its reward, as `Structure.reward_in_parts` gives it."""
    optimum: Float[Array, ""]
    lead: Float[Array, ""]
    """How much better the optimum is than `action`."""
    residue: Float[Array, " arms"] | None
    """What float32 rounded off the means, from `rounding_residues`."""

    @classmethod
    def search(
        cls,
        problem: Problem,
        baseline: str,
        means: Float[Array, " arms"],
        residue: Float[Array, " arms"] | None = None,
    ) -> "Target":
        """The target for `means`, found by the problem's own searches."""
        best = problem.answer(problem.reference, means)
        optimum = problem.value(best, means)
        target = cls(best, best, (optimum, 0 * optimum), optimum, 0 * optimum, residue)
        if not problem.structure.reward_is_estimate:
            target = target._replace(parts=target._parts(problem, best, means))
        if baseline == "optimum":
            return target
        answer = problem.answer(problem.reliable_oracle, means)
        parts = target._parts(problem, answer, means)
        lead = _difference(problem, target.parts, parts)
        return target._replace(action=answer, parts=parts, lead=lead)

    def _parts(self, problem: Problem, action: Action, means: Array) -> tuple[Array, Array]:
        structure = problem.structure
        if structure.reward_is_estimate:
            return problem.value(action, means), 0 * self.optimum
        coarse, fine = structure.reward_in_parts(action, means, self.optimum)
        if self.residue is not None:
            fine += structure.expected_reward(action, self.residue)
        return coarse, fine

    def losses(
        self, problem: Problem, key: PRNGKeyArray, action: Action, means: Float[Array, " arms"]
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """What `action` loses against the target, and its shortfall from alpha * optimum."""
        structure = problem.structure
        if structure.reward_is_estimate:
            # The same worlds for both, so that most of the noise cancels.
            both = jax.tree.map(lambda *pair: jnp.stack(pair), self.action, action)
            wanted, got = jax.vmap(structure.estimate_reward, (None, 0, None))(key, both, means)
            gap = _difference(problem, (wanted, 0), (got, 0))
        else:
            gap = _difference(problem, self.parts, self._parts(problem, action, means))
        rounding = structure.reward_tolerance * jnp.abs(self.optimum)
        alpha = 1 if problem.no_guarantee else problem.oracle.alpha
        shortfall = gap + (self.lead - (1 - alpha) * self.optimum)  # type: ignore[operator]
        return (
            jnp.where(jnp.abs(gap) <= rounding, 0, gap),
            jnp.where(shortfall <= rounding, 0, shortfall),
        )


def rounding_residues(problem: Problem, horizon: int) -> Float[np.ndarray, "instances arms"] | None:
    """What float32 rounds off the means of a sum, where the horizon is long enough to matter.

    Only then do gaps as small as 1e-4, which rounding moves by 0.05%, make up much of the regret.
    """
    means, structure = problem.outcomes.means, problem.structure
    is_known = problem.outcomes.stationary and not checks.is_traced(means)
    if horizon < _LONG_HORIZON or not structure.is_additive or not is_known:
        return None
    exact = np.asarray(means, np.float64).reshape(-1, structure.num_arms)
    return (exact - exact.astype(np.float32)).astype(np.float32)


def first_targets(problem: Problem, baseline: str, residues: Array | None = None) -> Target:
    """The target of round 1 for each instance, stacked."""
    return problem.map_instances(partial(Target.search, problem, baseline), residues)


def _difference(problem: Problem, better: tuple, worse: tuple) -> Float[Array, ""]:
    return signed(problem.structure, (better[0] - worse[0]) + (better[1] - worse[1]))
