"""Any k of the arms."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jcmab.algorithms.selection.best import top_k
from jcmab.core import checks
from jcmab.structures.choose import all_choices, checked_k, choice_from
from jcmab.structures.linear import Linear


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
        return top_k(None, key, gains, k=self.k)

    def list_actions(self, limit: int) -> Int[np.ndarray, "actions k"] | None:
        return all_choices(self.num_arms, self.k, limit)

    def action_from(self, items: Sequence[Any]) -> Int[np.ndarray, " k"]:
        return choice_from(items, range(self.num_arms), self.k, "arms")
