"""What may be played: the first of a structure's jobs, on which the others build."""

from abc import abstractmethod
from typing import Any, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jcmab import random
from jcmab.core.parts import Part
from jcmab.core.subclasses import is_unchanged

Action: TypeAlias = Any
"""A pytree of arrays, of the structure's choosing: arms, nodes, a mask, an order."""


def count_actions(actions: Action) -> int:
    """How many actions are stacked along the first axis."""
    return len(jax.tree.leaves(actions)[0])


def action_at(actions: Action, place: Int[Array, ""]) -> Action:
    """One of the stacked `actions`."""
    return jax.tree.map(lambda stacked: jnp.asarray(stacked)[place], actions)


def either_action(is_first: Bool[Array, ""], first: Action, second: Action) -> Action:
    """`first` or `second`."""
    return jax.tree.map(lambda *both: jnp.where(is_first, *both), first, second)


class HasActions(Part):
    """A family of actions, each of which plays some arms."""

    num_arms: eqx.AbstractVar[int]

    can_target_arms = True
    """Whether `action_with` works."""

    @abstractmethod
    def arm_mask(self, action: Action) -> Bool[Array, " arms"]:
        """The super arm: which arms `action` plays."""

    @abstractmethod
    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Action:
        """A random action that holds `arm`, and is sure to reveal it."""

    def allows(self, action: Action) -> Bool[Array, ""]:
        """Whether `action`, whose arrays may hold any values, keeps the rules of the family.

        By default it does. `Problem.allows` also holds it to your own `list_actions`.
        """
        return jnp.asarray(True)

    def list_actions(self, limit: int) -> Action | None:
        """Every action, stacked along a first axis; None, quickly, if there are over `limit`."""
        return None

    def has_actions_of(self, kind: type) -> bool:
        """Whether this is a `kind` whose `list_actions` no subclass has replaced."""
        return is_unchanged(self, kind, "list_actions")

    def random_action(self, key: PRNGKeyArray) -> Action:
        """A random action: by default, one that holds a uniformly random arm."""
        arm_key, action_key = random.split(key)
        return self.action_with(action_key, self.random_arm(arm_key))

    def random_arm(self, key: PRNGKeyArray) -> Int[Array, ""]:
        """A uniformly random playable arm."""
        arms = jnp.asarray(self.playable_arms)
        return arms[random.below(key, len(arms))]

    @property
    def playable_arms(self) -> Int[np.ndarray, " playable"]:
        """The arms that lie in some action."""
        return np.arange(self.num_arms, dtype=np.int32)

    @property
    def idle_arms(self) -> Int[np.ndarray, " idle"]:
        """The arms that lie in no action. They keep their numbers, and are never played."""
        return np.setdiff1d(np.arange(self.num_arms), self.playable_arms)
