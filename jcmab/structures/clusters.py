"""Groups of arms that are always played together, which the clustered policies and bounds use."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jcmab.structures.actions import Action, HasActions


class HasClusters(HasActions):
    """A family in which each action is a union of clusters."""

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
