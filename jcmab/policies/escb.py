"""ESCB-2, exact by listing the actions."""

from functools import partial
from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.algorithms.selection.best import SUM_TOLERANCE, argmax
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.programs import within_this_call
from jcmab.feedback.observations import Feedback
from jcmab.oracles.exhaustive import Exhaustive, listing_limit
from jcmab.policies.base import Policy, require_own_scale
from jcmab.policies.klucb import exploration_level
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task
from jcmab.structures.base import Action, Structure, action_at, count_actions, signed

MAX_ACTIONS = 10**6
"""The most actions that `ESCB2` lists."""

# Finite, so that an action with more unseen arms beats one with fewer.
_UNSEEN_BONUS = 1e24


class ESCB2(Policy):
    """Plays the action with the greatest sum(mean) + sqrt(g(t) / 2 * sum(1 / T)), over its arms.

    T is an arm's count, and actions with the most unseen arms come first. An arm with a weight w
    adds w mean and w^2 / T. It needs additive rewards and at most a million actions, and scores
    them all in every round without asking the oracle.

    Args:
        c: Sets g(t) = ln t + c ln ln max(t, e). The theory has c = 4 K for actions of K arms.
    """

    c: Float[Array, ""] = eqx.field(default=0.0, converter=partial(checks.number, "c", low=0))
    listing: Exhaustive = eqx.field(default_factory=Exhaustive, init=False, repr=False)

    def check(self, structure: Structure) -> None:
        if not structure.is_additive:
            raise InputError(
                "ESCB2 needs a reward that is a sum over arms, unlike that of this "
                f"{type(structure).__name__}. Use CUCB, KLUCB or Thompson."
            )

    def for_structure(self, structure: Structure) -> Self:
        limit = min(MAX_ACTIONS, listing_limit(structure))
        # The settings of a sweep share one list.
        _, actions = within_this_call(
            (ESCB2, id(structure)), lambda: (structure, structure.list_actions(limit))
        )
        if actions is None or count_actions(actions) > limit:
            raise InputError(
                f"ESCB2 scores every action, up to {limit:,}, and this {type(structure).__name__} "
                "has more, or cannot list them. Use a smaller instance, or CUCB, KLUCB or Thompson."
            )
        return eqx.tree_at(lambda policy: policy.listing, self, self.listing.with_actions(actions))

    def working_bytes(self, structure: Structure) -> int:
        return 2 * self.listing.working_bytes(structure)

    def init(self, task: Task) -> Tally:
        require_own_scale(self, task)
        if self.listing.actions is None:
            raise InputError("ESCB2 has no list of actions. Keep it in a field of your policy.")
        return Tally.empty(task)

    def select(
        self, task: Task, state: Tally, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> tuple[Tally, Action]:
        structure, actions = task.structure, self.listing.actions
        # Actions may differ in size, so means are summed in the user's units, offset included.
        width = 1 if task.span is None else task.span[1]
        gains = signed(structure, task.weights(state.means)) / width
        bonus = jnp.where(state.seen, exploration_level(t, self.c) / 2 / state.sizes, _UNSEEN_BONUS)
        if structure.arm_weights is not None:
            bonus *= structure.arm_weights
        total = partial(structure.rewards_of, actions)
        best = argmax(key, total(gains) + jnp.sqrt(total(bonus)), tolerance=SUM_TOLERANCE)
        return state, action_at(actions, best)

    def update(
        self, task: Task, state: Tally, key: PRNGKeyArray, t: Int[Array, ""], feedback: Feedback
    ) -> Tally:
        return state.add(feedback)
