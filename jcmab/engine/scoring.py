"""What one round costs. Gaps are summed, not rewards: their difference would lose the digits."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.problem import Problem
from jcmab.structures.base import Action

BASELINES = ("optimum", "oracle")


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

    @classmethod
    def of(
        cls, problem: Problem, means: Float[Array, " arms"], best: Action, baseline: Action | None
    ) -> "Target":
        """The target for `means`, whose best known action is `best`."""
        structure, optimum = problem.structure, problem.value(best, means)

        def parts(action: Action) -> tuple[Array, Array]:
            if structure.reward_is_estimate:
                return optimum if action is best else problem.value(action, means), 0 * optimum
            return structure.reward_in_parts(action, means, optimum)

        if baseline is None:
            return cls(best, best, parts(best), optimum, 0 * optimum)
        reached = parts(baseline)
        return cls(best, baseline, reached, optimum, _difference(problem, parts(best), reached))

    @classmethod
    def search(cls, problem: Problem, means: Float[Array, " arms"], baseline: str) -> "Target":
        """The target for `means`, found by the problem's own searches."""
        answer = problem.answer(problem.reliable_oracle, means) if baseline == "oracle" else None
        return cls.of(problem, means, problem.answer(problem.reference, means), answer)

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
            got = structure.reward_in_parts(action, means, self.optimum)
            gap = _difference(problem, self.parts, got)
        rounding = structure.reward_tolerance * jnp.abs(self.optimum)
        alpha = 1 if problem.no_guarantee else problem.oracle.alpha
        shortfall = gap + (self.lead - (1 - alpha) * self.optimum)  # type: ignore[operator]
        return (
            jnp.where(jnp.abs(gap) <= rounding, 0, gap),
            jnp.where(shortfall <= rounding, 0, shortfall),
        )


def _difference(problem: Problem, better: tuple, worse: tuple) -> Float[Array, ""]:
    gain = (better[0] - worse[0]) + (better[1] - worse[1])
    return -gain if problem.structure.minimize else gain
