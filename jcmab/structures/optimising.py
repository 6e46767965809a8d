"""How the best action is found."""

from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jcmab.core.subclasses import definitions, is_current, is_unchanged
from jcmab.structures.actions import Action
from jcmab.structures.gap_search import GapSearch
from jcmab.structures.rewards import REWARD_STEPS, HasReward

if TYPE_CHECKING:
    from jcmab.oracles import Oracle

_MODEL_STEPS = (
    *("maximise", "list_actions", "allows", "arm_mask", "playable_arms", "feedback"),
    *("clusters", "cluster_mask", "num_clusters"),
)


class HasOptimum(HasReward):
    """A family that knows how it is searched.

    Oracles import structures, so the methods that name one import it when they are called.
    """

    def maximise(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Action:
        """The best action for `gains`, which are means or negated costs, with ties broken by `key`.

        It is optional. Where a class defines it, its default oracle and its optimum come from it.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a maximise method, or an oracle.")

    def maximise_on_host(self, gains: Float[np.ndarray, "rows arms"]) -> Action | None:
        """`maximise` for each row, in NumPy and float64; None to compile `maximise` instead.

        A subclass that defines `maximise` does not inherit it.
        """
        return None

    @property
    def has_maximise(self) -> bool:
        """Whether some class defines `maximise`."""
        return definitions(self, "maximise") > 1

    @property
    def maximise_is_exact(self) -> bool:
        """Whether it does, and no subclass has since replaced the reward or the list of actions."""
        # The first list, after the empty default, only spells out the family.
        family = ["list_actions"] if definitions(self, "list_actions") > 2 else []
        return self.has_maximise and is_current(self, "maximise", *REWARD_STEPS, *family)

    def arranged(self, key: PRNGKeyArray, action: Action, weights: Float[Array, " arms"]) -> Action:
        """A listed action as it is played, if its order changes feedback but not reward."""
        return action

    def default_oracle(self) -> "Oracle":
        """The best oracle for a learner: by default `Exact` with `maximise`, else `Exhaustive`."""
        from jcmab.oracles import Exact, Exhaustive

        return Exact() if self.maximise_is_exact else Exhaustive()

    def best_known_oracle(self) -> "Oracle | None":
        """The strongest inexact search, for the optimum of a family too large to list."""
        return None

    def gap_search(self) -> GapSearch:
        """How `jc.theory` can find gaps without a list of actions: by default it cannot."""
        return GapSearch()

    def is_plain(self, kind: type) -> bool:
        """Whether this is a `kind` of which subclasses have replaced nothing that theory reads."""
        return is_unchanged(self, kind, *REWARD_STEPS, *_MODEL_STEPS)
