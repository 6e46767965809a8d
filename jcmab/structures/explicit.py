"""A family that is given as a list."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jcmab import random
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.core.parts import Derived
from jcmab.core.subclasses import is_unchanged
from jcmab.feedback.observations import Draw, Feedback, spread
from jcmab.structures.base import Structure
from jcmab.structures.linear import Linear, action_sums, sums_on_host
from jcmab.structures.set_list import SetList
from jcmab.structures.smoothness import Power

Reward = Callable[[Bool[Array, " arms"], Float[Array, " arms"]], Float[Array, ""]]


class Explicit(Linear):
    """Play one of a list of super arms. An action is its place in the list.

    Args:
        super_arms: Lists of arm numbers. Every arm must lie in one.
        num_arms: By default, one more than the largest arm listed.
        weights: A weight w >= 0 for each arm; the reward is the sum of w times the mean.
        clusters: Lists of arm numbers. By default each arm is its own cluster.
        super_arm_clusters: For each super arm, the clusters that it is the union of. By default,
            all those that it contains.
        reward: `reward(mask, means)` in `jax.numpy`, in place of the sum. It must be monotone in
            means from 0 to 1; `mask` marks the played arms.
        smoothness: The f of your own reward, as `Power(gamma, omega)` or an increasing function.
            Only the bounds need it.
        minimize: Whether the sum is a cost.
    """

    members: SetList
    cluster_members: SetList | None
    declared_clusters: SetList | None
    weights: Float[Array, " arms"] | None
    own_smoothness: Callable[[Any], Any] | None
    reward: Reward | None = eqx.field(static=True)
    minimize: bool = eqx.field(static=True)

    def __init__(
        self,
        super_arms: Sequence[Sequence[int]],
        *,
        num_arms: int | None = None,
        weights: ArrayLike | None = None,
        clusters: Sequence[Sequence[int]] | None = None,
        super_arm_clusters: Sequence[Sequence[int]] | None = None,
        reward: Reward | None = None,
        smoothness: Callable[[Any], Any] | None = None,
        minimize: bool = False,
    ):
        self.members = SetList(super_arms, num_arms, "super arm", "arm")
        self.minimize = checks.flag("minimize", minimize)
        self.weights = None if weights is None else checks.numbers("weights", weights, low=0)
        if self.weights is not None and self.weights.shape != (self.num_arms,):
            raise InputError(f"Give one weight for each of the {self.num_arms} arms.")
        if any(f is not None and not callable(f) for f in (reward, smoothness)):
            raise InputError("reward and smoothness must be functions; give them from Python.")
        if reward is not None and (weights is not None or minimize):
            raise InputError("Your own reward replaces the sum, so drop weights and minimize.")
        self.reward = reward
        is_pytree = smoothness is None or isinstance(smoothness, eqx.Module)
        self.own_smoothness = smoothness if is_pytree else jax.tree_util.Partial(smoothness)
        if clusters is None:
            if super_arm_clusters is not None:
                raise InputError("super_arm_clusters refers to clusters, so give clusters too.")
            self.cluster_members = self.declared_clusters = None
        else:
            self.cluster_members = SetList(clusters, self.num_arms, "cluster", "arm")
            self.declared_clusters = self.members.as_unions(
                self.cluster_members, super_arm_clusters
            )

    def arguments(self) -> dict[str, Any]:
        lists = {
            "super_arms": self.members,
            "clusters": self.cluster_members,
            "super_arm_clusters": self.declared_clusters,
        }
        listed = {name: sets and sets.to_lists() for name, sets in lists.items()}
        return super().arguments() | listed | {"smoothness": self.own_smoothness}

    @property  # type: ignore[misc]
    def num_arms(self) -> int:  # type: ignore[override]
        return self.members.num_items

    @property  # type: ignore[misc]
    def max_size(self) -> int:  # type: ignore[override]
        return self.members.table.shape[1]

    @property
    def is_additive(self) -> bool:  # type: ignore[override]
        return self._is_plain_sum

    @property
    def _is_plain_sum(self) -> bool:
        return self.reward is None and self.has_reward_of(Explicit)

    @Derived
    def arm_weights(self) -> Float[Array, " arms"] | None:
        return self.weights

    @Derived
    def equal_totals(self) -> bool:
        """It is read from the list, and so is false while the structure is being traced."""
        if not self._is_plain_sum or checks.is_traced(self):
            return False
        weights = np.ones(self.num_arms) if self.weights is None else np.asarray(self.weights)
        totals = sums_on_host(np.asarray(self.members.table), weights[None].astype(np.float64))
        return bool(np.ptp(totals) <= 2 * np.spacing(totals.max()))

    def allows(self, action: Int[Array, ""]) -> Bool[Array, ""]:
        return (action >= 0) & (action < len(self.members.table))

    def rewards_on_host(
        self, actions: Int[np.ndarray, "*rows"], means: Float[np.ndarray, "*rows arms"]
    ) -> Float[np.ndarray, "*rows"] | None:
        if not self._is_plain_sum:
            return None
        weighted = means if self.weights is None else means * np.asarray(self.weights)
        return sums_on_host(np.asarray(self.members.table)[actions], weighted)

    @property
    def rival_terms(self) -> Any:
        if self.weights is None:
            return self.max_size
        weights = jnp.asarray(self.weights)
        lightest = jnp.where(weights > 0, weights, jnp.inf).min()
        return self.max_size * jnp.maximum(weights.max() / lightest, 1)

    def terms(self, action: Int[Array, ""], means: Float[Array, " arms"]) -> Array:
        if self.reward is not None:
            return jnp.asarray(self.reward(self.arm_mask(action), means), means.dtype)[None]
        weighted = means if self.weights is None else means * self.weights
        return super().terms(self.members[action], weighted)

    def rewards_of(self, actions: Int[Array, " actions"], means: Float[Array, " arms"]) -> Array:
        if not self._is_plain_sum:
            return Structure.rewards_of(self, actions, means)
        weighted = means if self.weights is None else means * self.weights
        return action_sums(self.members[actions].T, weighted)

    def arm_mask(self, action: Int[Array, ""]) -> Bool[Array, " arms"]:
        return super().arm_mask(self.members[action])

    def feedback(self, action: Int[Array, ""], draw: Draw) -> Feedback:
        if not is_unchanged(self, Explicit, "arm_mask"):
            return Structure.feedback(self, action, draw)
        return Feedback.of_padded(self.members[action], draw, self.num_arms)

    def random_action(self, key: PRNGKeyArray) -> Int[Array, ""]:
        return random.below(key, len(self.members.table))

    def action_with(self, key: PRNGKeyArray, arm: Int[Array, ""]) -> Int[Array, ""]:
        return self.members.random_set_with(key, arm)

    def action_with_cluster(self, key: PRNGKeyArray, cluster: Int[Array, ""]) -> Int[Array, ""]:
        return (self.declared_clusters or self.members).random_set_with(key, cluster)

    def clusters(self) -> list[Int[np.ndarray, " arms"]]:
        if self.cluster_members is None:
            return super().clusters()
        return [np.array(arms) for arms in self.cluster_members.to_lists()]

    @property
    def num_clusters(self) -> int:
        return (self.declared_clusters or self.members).num_items

    def cluster_mask(self, action: Int[Array, ""]) -> Bool[Array, " clusters"]:
        clusters = (self.declared_clusters or self.members)[action]
        return spread(clusters, clusters < self.num_clusters, self.num_clusters)

    @property
    def smoothness(self) -> Callable[[Any], Any] | None:  # type: ignore[override]
        """Your own, or for a sum f(x) = gamma x, with gamma the heaviest super arm's weight."""
        if self.own_smoothness is not None or not self._is_plain_sum:
            return self.own_smoothness
        if self.weights is None:
            return Power(self.max_size)
        weights = checks.array_module(self).append(self.weights, 0)
        return Power(weights[self.members.table].sum(axis=1).max())

    def list_actions(self, limit: int) -> Int[np.ndarray, " actions"]:
        """All of them, whatever the limit: they are in memory already."""
        return np.arange(len(self.members.table), dtype=np.int32)

    def describe(self, action: Int[Array, ""]) -> list[Any]:
        return super().describe(np.asarray(self.members.table)[int(action)])

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, ""]:
        wanted = set(checks.indices("the action", items, self.num_arms).tolist())
        for place, arms in enumerate(self.members.to_lists()):
            if set(arms) == wanted:
                return np.array(place, np.int32)
        raise InputError(f"{sorted(wanted)} is not one of the listed super arms.")
