"""Ranked lists under the cascade model (Kveton, Szepesvári, Wen and Ashkan 2015)."""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab import lanes, random
from jcmab.algorithms.selection.on_host import best_items
from jcmab.algorithms.selection.ranking import ranked_top_k
from jcmab.core import checks
from jcmab.core.compensated import chance_of_either
from jcmab.core.subclasses import is_unchanged
from jcmab.feedback.observations import Draw, Feedback, spread
from jcmab.structures.base import Structure
from jcmab.structures.choose import all_choices, checked_k, choice_from, is_choice
from jcmab.structures.gap_search import GapSearch
from jcmab.structures.smoothness import Power

if TYPE_CHECKING:
    from jcmab.oracles import Oracle

_NEARLY_SURE = 0.999


class Cascade(Structure):
    """Show a ranked list of `k` of `num_arms` items to a user, who clicks the first attractive one.

    The expected reward is the chance of a click, 1 - prod(1 - mean). The items down to the click
    are observed, or all k if there is none. An action is the list of its arms, top first.
    """

    num_arms: int = eqx.field(static=True)
    k: int = eqx.field(static=True)

    needs_independent_arms = True
    needs_binary_outcomes = True
    reveals_played_arms = False

    def __init__(self, num_arms: int, k: int):
        self.num_arms = checks.whole("num_arms", num_arms, high=checks.MAX_ARMS)
        self.k = checked_k(k, self.num_arms, "arms")

    def maximise(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Int[Array, " k"]:
        """The k arms with the greatest `gains`, in descending order."""
        return ranked_top_k(key, gains, k=self.k)

    def maximise_on_host(self, gains: Float[np.ndarray, "rows arms"]) -> Int[np.ndarray, "rows k"]:
        return best_items(gains, self.k)

    def default_oracle(self) -> "Oracle":
        from jcmab.oracles import TopK

        return TopK() if self.maximise_is_exact else super().default_oracle()

    def allows(self, action: Int[Array, " k"]) -> Bool[Array, ""]:
        return is_choice(action, self.num_arms, self.k)

    def expected_reward(self, action: Int[Array, " k"], means: Float[Array, " arms"]) -> Array:
        return _chance_of_any(lanes.pick(means, action))

    def reward_in_parts(
        self, action: Int[Array, " k"], means: Float[Array, " arms"], size: Float[Array, ""]
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """If a click is nearly sure, 1 and minus the chance of none, which keeps its digits."""
        reward, zero = super().reward_in_parts(action, means, size)
        if not self.has_reward_of(Cascade):
            return reward, zero
        none, is_sure = _chance_of_none(lanes.pick(means, action)), size > _NEARLY_SURE
        return jnp.where(is_sure, 1, reward), jnp.where(is_sure, -none, 0)

    def rounded_size(self, reward: Float[Array, ""], parts: tuple[Array, Array]) -> Array:
        if not self.has_reward_of(Cascade):
            return super().rounded_size(reward, parts)
        return jnp.where(reward > _NEARLY_SURE, -self.k * parts[1], reward)

    def arm_mask(self, action: Int[Array, " k"]) -> Bool[Array, " arms"]:
        return spread(action, jnp.ones(self.k, bool), self.num_arms)

    def feedback(self, action: Int[Array, " k"], draw: Draw) -> Feedback:
        attractive = draw(action)
        return Feedback.of_list(action, _examined(attractive), attractive, self.num_arms)

    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Int[Array, " k"]:
        """A random list with `arm` at the top, the only place that is always observed."""
        gain_key, tie_key = random.split(key)
        wanted = jnp.arange(self.num_arms) == arm
        return self.maximise(tie_key, jnp.where(wanted, 2, random.uniform(gain_key, self.num_arms)))

    def clip(self, weights: Float[Array, " arms"]) -> Float[Array, " arms"]:
        """The weights as they are, so that indices above 1 keep their order."""
        return weights if self.has_reward_of(Cascade) else super().clip(weights)

    def rewards_of(self, actions: Int[Array, "actions k"], means: Float[Array, " arms"]) -> Array:
        return super().rewards_of(actions, super().clip(means))

    @property
    def smoothness(self) -> Power | None:
        return Power(self.k) if self.has_reward_of(Cascade) else None

    def gap_search(self) -> GapSearch:
        if not (
            self.has_reward_of(Cascade) and is_unchanged(self, Cascade, "list_actions", "maximise")
        ):
            return super().gap_search()
        search = GapSearch(best_and_worst=self._best_and_worst)
        return search._replace(model="cascade", k=self.k) if self.is_plain(Cascade) else search

    def _best_and_worst(self, means: Float[np.ndarray, " arms"]) -> Int[np.ndarray, "2 k"]:
        return best_items(np.stack([means, -means]), self.k)

    def list_actions(self, limit: int) -> Int[np.ndarray, "actions k"] | None:
        """One list for each set of k arms; every order, if a subclass's reward may depend on it."""
        if self.has_reward_of(Cascade):
            return all_choices(self.num_arms, self.k, limit)
        sets = all_choices(self.num_arms, self.k, limit // math.factorial(self.k))
        if sets is None:
            return None
        return sets[:, np.array(list(permutations(range(self.k))))].reshape(-1, self.k)

    def arranged(
        self, key: PRNGKeyArray, action: Int[Array, " k"], weights: Float[Array, " arms"]
    ) -> Int[Array, " k"]:
        """The arms by descending weight. Else low numbers would come first, and be seen most."""
        if not self.has_reward_of(Cascade):
            return action
        order = ranked_top_k(random.fold_in(key, 1), lanes.pick(weights, action), k=self.k)
        return lanes.pick(action, order)

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, " k"]:
        return choice_from(items, range(self.num_arms), self.k, "arms")

    def describe(self, action: Int[Array, " k"]) -> list[int]:
        """The numbers of the arms, top first."""
        return np.asarray(action).tolist()


@lanes.per_run
def _chance_of_any(chances: Float[Array, "k lanes"]) -> Float[Array, " lanes"]:
    return lanes.fold(chance_of_either, lanes.settle(chances))


@lanes.per_run
def _chance_of_none(chances: Float[Array, "k lanes"]) -> Float[Array, " lanes"]:
    return lanes.fold(jnp.multiply, 1 - lanes.settle(chances))


@lanes.per_run
def _examined(attractive: Bool[Array, "k lanes"]) -> Bool[Array, "k lanes"]:
    place = lanes.row_numbers(len(attractive))
    clicks = jnp.where(attractive, place, len(attractive))
    return place <= lanes.settle(lanes.fold(jnp.minimum, clicks))
