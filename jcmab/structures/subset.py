"""Any k of the arms."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jcmab.algorithms.gaps import matroids
from jcmab.algorithms.selection.best import top_k
from jcmab.algorithms.selection.on_host import best_items
from jcmab.core import checks
from jcmab.core.parts import Derived
from jcmab.structures.choose import all_choices, checked_k, choice_from
from jcmab.structures.gap_search import GapSearch
from jcmab.structures.linear import Linear, listed_arms

if TYPE_CHECKING:
    from jcmab.oracles import Oracle


class Subset(Linear):
    """Play any `k` of `num_arms` arms and earn the sum of their outcomes.

    An action is the list of its arms. With `minimize`, outcomes are costs.
    """

    num_arms: int = eqx.field(static=True)
    k: int = eqx.field(static=True)
    minimize: bool = eqx.field(static=True)

    only_ranks = True

    def __init__(self, num_arms: int, k: int, *, minimize: bool = False):
        self.num_arms = checks.whole("num_arms", num_arms, high=checks.MAX_ARMS)
        self.k = checked_k(k, self.num_arms, "arms")
        self.minimize = checks.flag("minimize", minimize)

    @property  # type: ignore[misc]
    def max_size(self) -> int:  # type: ignore[override]
        return self.k

    def maximise(self, key: PRNGKeyArray, gains: Float[Array, " arms"]) -> Int[Array, " k"]:
        return top_k(key, gains, k=self.k)

    def maximise_on_host(self, gains: Float[np.ndarray, "rows arms"]) -> Int[np.ndarray, "rows k"]:
        return best_items(gains, self.k)

    def default_oracle(self) -> "Oracle":
        from jcmab.oracles import TopK

        return TopK() if self.maximise_is_exact else super().default_oracle()

    @Derived
    def equal_totals(self) -> bool:
        return self.has_reward_of(Subset) and self.has_actions_of(Subset)

    def allows(self, action: Int[Array, " k"]) -> Bool[Array, ""]:
        if not self.has_actions_of(Subset):
            return super().allows(action)
        _, kept, are_arms = listed_arms(self, action)
        return are_arms & (kept.sum() == self.k)

    def gap_search(self) -> GapSearch:
        if not self.is_plain(Subset):
            return super().gap_search()
        exchanges = partial(matroids.exchanges, matroids.Uniform(self.k))
        return GapSearch(exchanges, model="top_k", k=self.k)

    def list_actions(self, limit: int) -> Int[np.ndarray, "actions k"] | None:
        return all_choices(self.num_arms, self.k, limit)

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, " k"]:
        return choice_from(items, range(self.num_arms), self.k, "arms")
