"""What an action earns."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.core.subclasses import is_unchanged
from jcmab.structures.actions import Action, HasActions, count_actions

REWARD_STEPS = ("expected_reward", "estimate_reward", "terms")
"""The methods by which a subclass replaces the reward."""


class HasReward(HasActions):
    """A family whose actions have an expected reward, or cost."""

    minimize = False
    """Whether `expected_reward` is a cost."""
    is_additive = False
    """Whether the reward is a weighted sum of the played arms' outcomes."""
    arm_weights = None
    """The weights of that sum, one for each arm; None if all are 1."""
    equal_totals = False
    """Whether all actions have one total weight in that sum, so that an offset changes no gap."""
    weight_range = (0.0, 1.0)
    """The least and the greatest weight for which the reward is defined and monotone."""
    needs_independent_arms = False
    """Whether `expected_reward` is wrong for arms that are correlated within a round."""
    needs_binary_outcomes = False
    """Whether outcomes must be 0 or 1."""
    reward_is_estimate = False
    """Whether the expected reward is too costly, so that `estimate_reward` stands in for it."""
    reward_tolerance = 5e-7
    """Float32 gaps below this fraction of the optimum are rounding, and count as ties."""

    @abstractmethod
    def expected_reward(self, action: Action, means: Float[Array, " arms"]) -> Float[Array, ""]:
        """The mean reward or cost of `action`, differentiable and in the precision of `means`."""

    def has_reward_of(self, kind: type) -> bool:
        """Whether this is a `kind` whose reward no subclass has replaced.

        Only then do the smoothness and the algorithms of `kind` hold for it.
        """
        return is_unchanged(self, kind, *REWARD_STEPS)

    def estimate_reward(
        self, key: PRNGKeyArray, action: Action, means: Float[Array, " arms"]
    ) -> Float[Array, ""]:
        """An unbiased estimate of the expected reward. One key gives all actions the same luck."""
        return self.expected_reward(action, means)

    def estimate_closely(
        self, key: PRNGKeyArray, action: Action, means: Float[Array, " arms"]
    ) -> Float[Array, ""]:
        """An estimate that is fit to report as an action's value: by default the mean of 512."""
        keys = jax.random.split(key, 512)
        return jax.lax.map(lambda key: self.estimate_reward(key, action, means), keys).mean()

    def reward_in_parts(
        self, action: Action, means: Float[Array, " arms"], size: Float[Array, ""]
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """Two floats that add up to the expected reward, for rewards of about `size`.

        The engine subtracts part from part, so a structure can give gaps more digits than one
        float32 holds.
        """
        reward = self.expected_reward(action, means)
        return reward, jnp.zeros_like(reward)

    def rounded_size(self, reward: Float[Array, ""], parts: tuple[Array, Array]) -> Array:
        """What `reward_tolerance` is a fraction of, for the optimum and its `reward_in_parts`."""
        return jnp.abs(reward)

    def clip(self, weights: Float[Array, " arms"]) -> Float[Array, " arms"]:
        """`weights` within `weight_range`, as every oracle receives them."""
        low, high = self.weight_range
        weights = weights if np.isinf(low) else jnp.maximum(weights, low)
        return weights if np.isinf(high) else jnp.minimum(weights, high)

    @property
    def smoothness(self) -> Callable[[Any], Any] | None:
        """The function f that bounds how far the reward moves with the means, if one is known."""
        return None

    def rewards_of(self, actions: Action, means: Float[Array, " arms"]) -> Float[Array, " actions"]:
        """The expected reward of each of the stacked `actions`."""
        count = count_actions(actions)
        chunk = int(np.clip(2**17 // self.num_arms, 1, min(count, 256)))
        # Whole chunks, as a shorter last one would be compiled apart.
        whole = jax.tree.map(
            lambda x: jnp.concatenate([x, x[: -count % chunk]]) if count % chunk else x, actions
        )
        rewards = jax.lax.map(lambda one: self.expected_reward(one, means), whole, batch_size=chunk)
        return rewards[:count]

    def rewards_on_host(
        self, actions: Action, means: Float[np.ndarray, "*rows arms"]
    ) -> Float[np.ndarray, "*rows"] | None:
        """Each action's reward for its row of `means`, in NumPy; None to compile it instead."""
        return None


def signed(structure: HasReward, values: Any) -> Any:
    """Rewards as they are, or costs negated, so that more is better; and back."""
    return -values if structure.minimize else values
