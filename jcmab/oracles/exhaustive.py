"""The oracle that tries every action."""

from typing import Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.algorithms.selection.best import SUM_TOLERANCE, argmax
from jcmab.core.errors import InputError
from jcmab.core.subclasses import is_current
from jcmab.oracles.base import ExactOracle, OracleState
from jcmab.structures.base import Action, Structure, action_at, count_actions, signed

_MOST_SUMMED_ON_HOST = 2**23


def listing_limit(structure: Structure) -> int:
    """The most actions that `Exhaustive` takes: 10^7, or fewer if there are over 1,000 arms."""
    return min(10**7, 10**10 // structure.num_arms)


class Exhaustive(ExactOracle):
    """Scores every action of a structure that can list them, up to 10^7."""

    actions: Action | None

    def __init__(self) -> None:
        self.actions = None

    def for_structure(self, structure: Structure) -> Self:
        name, limit = type(structure).__name__, listing_limit(structure)
        if structure.reward_is_estimate:
            raise InputError(
                f"The Exhaustive oracle needs exact rewards, and this {name} is large enough that "
                "they are estimated. Use a smaller instance or another oracle."
            )
        actions = structure.list_actions(limit)
        if actions is None:
            raise InputError(
                f"The Exhaustive oracle needs a list of at most {limit:,} actions, and this {name} "
                "has more, or cannot list them. Use a smaller instance or another oracle."
            )
        return self.with_actions(actions)

    def with_actions(self, actions: Action) -> Self:
        """This oracle, for the stacked `actions`."""
        return eqx.tree_at(
            lambda oracle: oracle.actions, self, actions, is_leaf=lambda x: x is None
        )

    def working_bytes(self, structure: Structure) -> int:
        listed = sum(leaf.size for leaf in jax.tree.leaves(self.actions))
        return 8 * listed + 16 * max(structure.num_arms, min(2**17, listed * structure.num_arms))

    def solve(
        self,
        structure: Structure,
        state: OracleState,
        key: PRNGKeyArray,
        weights: Float[Array, " m"],
    ) -> tuple[OracleState, Action]:
        scores = signed(structure, structure.rewards_of(self.actions, weights))
        best = argmax(key, scores, tolerance=SUM_TOLERANCE)
        return state, structure.arranged(key, action_at(self.actions, best), weights)

    def solve_on_host(
        self, structure: Structure, weights: Float[np.ndarray, "rows arms"]
    ) -> Action | None:
        is_small = count_actions(self.actions) * weights.size <= _MOST_SUMMED_ON_HOST
        if not is_small or not is_current(structure, "rewards_on_host", "rewards_of"):
            return None
        listed = jax.tree.map(lambda x: np.asarray(x)[None], self.actions)
        rewards = structure.rewards_on_host(listed, weights[:, None])
        if rewards is None:
            return None
        return jax.tree.map(lambda x: x[0, signed(structure, rewards).argmax(axis=1)], listed)
