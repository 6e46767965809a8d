"""What one round costs. Gaps are summed, not rewards: their difference would lose the digits."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.problem import Problem
from jcmab.structures import Linear
from jcmab.structures.base import Action, signed

BASELINES = ("optimum", "oracle")
_TOLERANCE_WITH_RESIDUE = 2.0**-43
"""The rounding error of each term of a sum whose means come with a residue, relative to the sum."""


class Solution(NamedTuple):
    """What the searches found for one set of means."""

    best: Action
    """The best known action."""
    answer: Action | None = None
    """The oracle's answer, if that is the baseline."""
    estimates: tuple[Float[Array, ""], ...] | None = None
    """The rewards of these actions, if they can only be estimated."""
    residue: Float[Array, " arms"] | None = None
    """What float32 rounded off the means, where that could matter."""

    @classmethod
    def search(cls, problem: Problem, baseline: str, means: Float[Array, " arms"]) -> "Solution":
        """The solution for traced `means`, in float32."""
        actions = [problem.answer(problem.reference, means)]
        if baseline == "oracle":
            actions.append(problem.answer(problem.reliable_oracle, means))
        if not problem.structure.reward_is_estimate:
            return cls(*actions)
        return cls(*actions)._replace(estimates=tuple(problem.value(a, means) for a in actions))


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
    """What float32 rounded off the means."""

    @classmethod
    def of(cls, problem: Problem, solution: Solution, means: Float[Array, " arms"]) -> "Target":
        """The target, scored as rounds will be, so that playing it loses exactly nothing."""
        best, answer, estimates, residue = solution
        optimum = estimates[0] if estimates else problem.structure.expected_reward(best, means)
        zero = jnp.zeros_like(optimum)
        target = cls(best, best, (optimum, zero), optimum, zero, residue)
        if not estimates:
            target = target._replace(parts=target._parts(problem, best, means))
        if answer is None:
            return target
        parts = (estimates[1], zero) if estimates else target._parts(problem, answer, means)
        lead = _difference(problem, target.parts, parts)
        return target._replace(action=answer, parts=parts, lead=lead)

    def _parts(self, problem: Problem, action: Action, means: Array) -> tuple[Array, Array]:
        coarse, fine = problem.structure.reward_in_parts(action, means, self.optimum)
        if self.residue is not None:
            fine += problem.structure.expected_reward(action, self.residue)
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
        tolerance = structure.reward_tolerance
        if self.residue is not None and isinstance(structure, Linear):
            tolerance = _TOLERANCE_WITH_RESIDUE * structure.max_size
        rounding = tolerance * structure.rounded_size(self.optimum, self.parts)
        alpha: Any = 1 if problem.no_guarantee else problem.oracle.alpha
        shortfall = gap + (self.lead - (1 - alpha) * self.optimum)
        return (
            jnp.where(jnp.abs(gap) <= rounding, 0, gap),
            jnp.where(shortfall <= rounding, 0, shortfall),
        )


def _difference(problem: Problem, better: tuple, worse: tuple) -> Float[Array, ""]:
    return signed(problem.structure, (better[0] - worse[0]) + (better[1] - worse[1]))
