"""The interface of a structure: what may be played, what it earns and what it reveals."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab import random
from jcmab.core.errors import InputError
from jcmab.core.parts import Part
from jcmab.feedback.observations import Draw, Feedback

Action: TypeAlias = Any
"""A pytree of arrays, of the structure's choosing: arms, nodes, a mask, an order."""

REWARD_STEPS = ("expected_reward", "estimate_reward", "terms")
"""The methods by which a subclass replaces the reward."""


def count_actions(actions: Action) -> int:
    """How many actions are stacked along the first axis."""
    return len(jax.tree.leaves(actions)[0])


def action_at(actions: Action, place: Int[Array, ""]) -> Action:
    """One of the stacked `actions`."""
    return jax.tree.map(lambda stacked: jnp.asarray(stacked)[place], actions)


def either_action(is_first: Bool[Array, ""], first: Action, second: Action) -> Action:
    """`first` or `second`."""
    return jax.tree.map(lambda *both: jnp.where(is_first, *both), first, second)


class Structure(Part):
    """A family of actions. Its steps are written for one run.

    A subclass gives `num_arms`, `expected_reward`, `arm_mask` and `action_with`, and either
    `list_actions` or an oracle. The rest has defaults.
    """

    num_arms: eqx.AbstractVar[int]

    minimize = False
    """Whether `expected_reward` is a cost."""
    is_additive = False
    """Whether the reward is a weighted sum of the played arms' outcomes."""
    weight_range = (0.0, 1.0)
    """The least and the greatest weight for which the reward is defined and monotone."""
    needs_independent_arms = False
    """Whether `expected_reward` is wrong for arms that are correlated within a round."""
    needs_binary_outcomes = False
    """Whether outcomes must be 0 or 1."""
    reveals_played_arms = True
    """Whether feedback is exactly `arm_mask`, as the bounds of Chen, Wang and Yuan assume."""
    reward_is_estimate = False
    """Whether the expected reward is too costly, so that `estimate_reward` stands in for it."""
    can_target_arms = True
    """Whether `action_with` works."""
    reward_tolerance = 5e-7
    """Float32 gaps below this fraction of the optimum are rounding, and count as ties."""

    @abstractmethod
    def expected_reward(self, action: Action, means: Float[Array, " arms"]) -> Float[Array, ""]:
        """The mean reward or cost of `action`, differentiable and in the precision of `means`."""

    @abstractmethod
    def arm_mask(self, action: Action) -> Bool[Array, " arms"]:
        """The super arm: which arms `action` plays."""

    @abstractmethod
    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Action:
        """A random action that holds `arm`, and is sure to reveal it."""

    def has_reward_of(self, kind: type) -> bool:
        """Whether this is a `kind` whose reward no subclass has replaced.

        Only then do the smoothness and the algorithms of `kind` hold for it.
        """
        own = type(self)
        same = (getattr(own, step, None) is getattr(kind, step, None) for step in REWARD_STEPS)
        return isinstance(self, kind) and all(same)

    def random_action(self, key: PRNGKeyArray) -> Action:
        """A random action: by default, one that holds a uniformly random arm."""
        arm_key, action_key = random.split(key)
        return self.action_with(action_key, self.random_arm(arm_key))

    def random_arm(self, key: PRNGKeyArray) -> Int[Array, ""]:
        """A uniformly random playable arm."""
        arms = jnp.asarray(self.playable_arms)
        return arms[random.below(key, len(arms))]

    def feedback(self, action: Action, draw: Draw) -> Feedback:
        """What `action` reveals of this round's outcomes: by default, those of its arms."""
        return Feedback.of_mask(self.arm_mask(action), draw(None))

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

    def clip(self, weights: Float[Array, " arms"]) -> Float[Array, " arms"]:
        """`weights` within `weight_range`, as every oracle receives them."""
        low, high = self.weight_range
        weights = weights if np.isinf(low) else jnp.maximum(weights, low)
        return weights if np.isinf(high) else jnp.minimum(weights, high)

    @property
    def playable_arms(self) -> Int[np.ndarray, " playable"]:
        """The arms that lie in some action."""
        return np.arange(self.num_arms, dtype=np.int32)

    @property
    def idle_arms(self) -> Int[np.ndarray, " idle"]:
        """The arms that lie in no action. They keep their numbers, and are never played."""
        return np.setdiff1d(np.arange(self.num_arms), self.playable_arms)

    @property
    def smoothness(self) -> Callable[[Any], Any] | None:
        """The function f that bounds how far the reward moves with the means, if one is known."""
        return None

    def clusters(self) -> list[Int[np.ndarray, " arms"]]:
        """The arms of each cluster: by default, each playable arm alone."""
        return list(np.asarray(self.playable_arms)[:, None])

    @property
    def num_clusters(self) -> int:
        """How many clusters there are."""
        return len(self.playable_arms)

    def cluster_mask(self, action: Action) -> Bool[Array, " clusters"]:
        """The clusters that `action` is declared to be the union of."""
        return self.arm_mask(action)[self.playable_arms]

    def action_with_cluster(self, key: PRNGKeyArray, cluster: Int[Array, ""]) -> Action:
        """A random action that has `cluster` among its clusters."""
        return self.action_with(key, jnp.asarray(self.playable_arms)[cluster])

    def list_actions(self, limit: int) -> Action | None:
        """Every action, stacked along a first axis; None, quickly, if there are over `limit`."""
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

    def action_from(self, items: Sequence[Any]) -> Action:
        """The action that `describe` lists as `items`. It refuses one that cannot be played."""
        raise InputError(f"{type(self).__name__} cannot read actions; define its action_from.")

    def describe(self, action: Action) -> list[Any]:
        """`action` in the user's terms: by default, the numbers of its arms."""
        return np.flatnonzero(self.arm_mask(action)).tolist()

    def arm_labels(self) -> list[str] | None:
        """A name for each arm, where the arms have more than numbers."""
        return None


def signed(structure: Structure, values: Any) -> Any:
    """Rewards as they are, or costs negated, so that more is better; and back."""
    return -values if structure.minimize else values
