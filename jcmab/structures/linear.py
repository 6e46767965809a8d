"""Structures whose reward, or cost, is the sum of the played arms' outcomes."""

import math
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab import lanes, random
from jcmab.algorithms.selection.distinct import are_distinct
from jcmab.core.parts import Derived
from jcmab.core.subclasses import is_unchanged
from jcmab.feedback.observations import Draw, Feedback, spread
from jcmab.structures.base import Action, Structure
from jcmab.structures.smoothness import Power

_MOST_SUMMED_AT_ONCE = 2**22

_EXPONENT = 0x7F800000


class Linear(Structure):
    """A family with additive rewards. A subclass gives `num_arms`, `max_size` and `maximise`.

    An action is a boolean mask over the arms, or an integer list of distinct arms that is padded
    with `num_arms`. A list is quicker where actions are small.
    """

    max_size: eqx.AbstractVar[int]
    """The most arms in one action."""

    only_ranks = False
    """Whether `maximise` compares gains but never adds them, so that they may be infinite."""

    @Derived
    def is_additive(self) -> bool:
        return self.has_reward_of(Linear)

    @Derived
    def weight_range(self) -> tuple[float, float]:
        return (-math.inf, math.inf) if self.is_additive else Structure.weight_range

    @Derived
    def reward_tolerance(self) -> float:
        return 2.0**-23 if self.is_additive else Structure.reward_tolerance

    def allows(self, action: Action) -> Bool[Array, ""]:
        if not self._plays_its_entries:
            return super().allows(action)
        if action.dtype == bool:
            return action.sum() <= self.max_size
        kept = action != self.num_arms
        return are_distinct(action, kept, items=self.num_arms) & (kept.sum() <= self.max_size)

    @property
    def _plays_its_entries(self) -> bool:
        """False where a subclass reads actions in its own way, so that they may be anything."""
        return is_unchanged(self, Linear, "arm_mask")

    def terms(self, action: Action, means: Float[Array, " arms"]) -> Float[Array, " terms"]:
        """Numbers that add up to the expected reward."""
        if action.dtype == bool:
            return jnp.where(action, means, 0)
        return jnp.where(action < self.num_arms, lanes.pick(means, action), 0)

    def expected_reward(self, action: Action, means: Float[Array, " arms"]) -> Float[Array, ""]:
        return lanes.total(self.terms(action, means))

    def rewards_of(self, actions: Action, means: Float[Array, " arms"]) -> Float[Array, " actions"]:
        if self.has_reward_of(Linear) and actions.size <= _MOST_SUMMED_AT_ONCE:
            return action_sums(actions.T, means)
        return super().rewards_of(actions, means)

    def rewards_on_host(
        self, actions: Action, means: Float[np.ndarray, "*rows arms"]
    ) -> Float[np.ndarray, "*rows"] | None:
        return sums_on_host(actions, means) if self.has_reward_of(Linear) else None

    def reward_in_parts(
        self, action: Action, means: Float[Array, " arms"], size: Float[Array, ""]
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        if not is_unchanged(self, Linear, "expected_reward"):
            return super().reward_in_parts(action, means, size)
        return _sum_in_parts(self.terms(action, means), size)

    def arm_mask(self, action: Action) -> Bool[Array, " arms"]:
        if action.dtype == bool:
            return action
        return spread(action, action < self.num_arms, self.num_arms)

    def describe(self, action: Action) -> list[Any]:
        arms = np.asarray(action)
        listed = np.flatnonzero(arms) if arms.dtype == bool else np.sort(arms[arms < self.num_arms])
        return listed.tolist()

    def feedback(self, action: Action, draw: Draw) -> Feedback:
        if action.dtype == bool or not self._plays_its_entries:
            return super().feedback(action, draw)
        return Feedback.of_padded(action, draw, self.num_arms)

    def clip(self, weights: Float[Array, " arms"]) -> Float[Array, " arms"]:
        if self.only_ranks and self.has_reward_of(Linear):
            return weights
        return _finite(self.rival_terms, super().clip(weights))

    @property
    def rival_terms(self) -> Any:
        """How many terms, each as large as one arm's, an action can add up to."""
        return self.max_size

    def random_action(self, key: PRNGKeyArray) -> Action:
        """The best action for uniformly random gains."""
        gain_key, tie_key = random.split(key)
        return self._maximise_random(tie_key, random.uniform(gain_key, self.num_arms))

    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Action:
        gain_key, tie_key = random.split(key)
        gains = random.uniform(gain_key, self.num_arms)
        wanted = jnp.arange(self.num_arms) == arm
        return self._maximise_random(tie_key, jnp.where(wanted, self.max_size + 1, gains))

    def _maximise_random(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Action:
        """`maximise` for the random gains above, which need no care for their scale."""
        return self.maximise(key, gains)

    @property
    def smoothness(self) -> Power | None:
        return Power(self.max_size) if self.has_reward_of(Linear) else None


def listed_arms(structure: Linear, action: Action) -> tuple[Array, Bool[Array, " slots"], Array]:
    """A mask or list as a list, its slots that are not padding, and if they hold distinct arms."""
    count = structure.num_arms
    if action.dtype == bool:
        size = min(structure.max_size + 1, count)
        action = jnp.flatnonzero(action, size=size, fill_value=count)
    kept = action != count
    return action, kept, are_distinct(action, kept, items=count)


def sums_on_host(actions: np.ndarray, values: Float[np.ndarray, "*rows arms"]) -> np.ndarray:
    """The sum of `values` over each mask or padded list. Their leading axes are broadcast."""
    if actions.dtype == bool:
        return np.where(actions, values, 0).sum(axis=-1)
    padded = np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)
    return np.take_along_axis(padded, np.minimum(actions, values.shape[-1]), axis=-1).sum(axis=-1)


@lanes.runs_last
def action_sums(actions: Array, values: Float[Array, "arms lanes"]) -> Array:
    """The sum of `values` over each column of `actions`, which is a mask or a padded list."""
    if actions.dtype == bool:
        return lanes.fold(jnp.add, jnp.where(actions[..., None], values[:, None], 0))
    listed = (actions < len(values))[..., None]
    return lanes.fold(jnp.add, jnp.where(listed, lanes.take_shared(values, actions), 0))


@lanes.per_run
def _sum_in_parts(
    terms: Float[Array, "terms lanes"], size: Float[Array, " lanes"]
) -> tuple[Float[Array, " lanes"], Float[Array, " lanes"]]:
    """The terms on a grid so coarse that they add up exactly, and the sum of what that leaves."""
    size = jnp.maximum(jnp.abs(size), 1e-20).astype(jnp.float32)
    exponent = lax.bitcast_convert_type(size, jnp.int32) & _EXPONENT
    step = lax.bitcast_convert_type(exponent - (20 << 23), jnp.float32)
    per_step = lax.bitcast_convert_type((254 << 23) - (exponent - (20 << 23)), jnp.float32)
    terms = lanes.settle(terms)
    coarse = jnp.floor(terms * per_step) * step
    return lanes.fold(jnp.add, coarse), lanes.fold(jnp.add, terms - coarse)


@lanes.runs_last
def _finite(terms: Any, weights: Float[Array, "arms lanes"]) -> Array:
    """Replace infinities by a weight that outweighs any `terms` finite ones, so that sums work."""

    def replace(state: tuple[Array, Array]) -> tuple[Array, Array]:
        sizes = jnp.abs(state[1])
        largest = lanes.settle(lanes.fold(jnp.maximum, jnp.where(sizes < jnp.inf, sizes, 0)))
        ceiling = jnp.where(largest > 0, largest, 1) * jnp.asarray(2 * terms, weights.dtype)
        return jnp.asarray(False), jnp.clip(state[1], -ceiling, ceiling)

    # Most rounds have none, and a loop that is skipped copies nothing, unlike a branch.
    weights = lanes.settle(weights)
    has_infinity = ~jnp.isfinite(lanes.fold(jnp.add, weights.ravel()))
    return lax.while_loop(lambda state: state[0], replace, (has_infinity, weights))[1]
