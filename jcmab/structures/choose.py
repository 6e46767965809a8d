"""Actions that choose k of n items, be they arms or nodes."""

import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jcmab import random
from jcmab.algorithms.selection.best import top_k
from jcmab.algorithms.selection.distinct import are_distinct
from jcmab.core import checks
from jcmab.core.errors import InputError
from jcmab.structures.base import Structure


def checked_k(k: Any, items: int, what: str) -> int:
    """`k`, if that many of `items` can be chosen."""
    k = checks.whole("k", k)
    if k > items:
        raise InputError(f"k is {k}, above the number of {what} ({items}). Lower k to {items}.")
    return k


def random_choice(
    key: PRNGKeyArray, items: int, k: int, including: Int[Array, ""] | None = None
) -> Int[Array, " k"]:
    """A uniformly random set of k items, which holds `including` if that is given."""
    wanted = jnp.arange(items) == (-1 if including is None else including)
    score_key, tie_key = random.split(key)
    return top_k(tie_key, random.uniform(score_key, items) + 2 * wanted, k=k)


def all_choices(items: int, k: int, limit: int) -> Int[np.ndarray, "choices k"] | None:
    """Every set of k items, each ascending; None if there are over `limit`, or they are huge."""
    # There are at least 2^min(k, items - k), so the exact count is needed only for small ones.
    if min(k, items - k) > limit.bit_length():
        return None
    if math.comb(items, k) > limit or math.comb(items, k) * k > 2**28:
        return None
    # In colexicographic order, the sets below a given largest item are a prefix of the list.
    last = np.arange(items - k + 1)
    lasts, parents = [last], []
    for size in range(2, k + 1):
        largest = np.arange(size - 1, items - k + size)
        counts = np.searchsorted(last, largest)
        last = np.repeat(largest, counts)
        parents.append(np.arange(len(last)) - np.repeat(np.cumsum(counts) - counts, counts))
        lasts.append(last)
    choices, rows = np.empty((len(last), k), np.int32), np.arange(len(last))
    for column in reversed(range(k)):
        choices[:, column] = lasts[column][rows]
        rows = parents[column - 1][rows] if column else rows
    return choices


def choice_from(items: Sequence[Any], labels: Sequence[Any], k: int, what: str) -> np.ndarray:
    """The places in `labels` of k distinct `items`, which are matched as text."""
    places = {str(label): place for place, label in enumerate(labels)}
    for item in items:
        if str(item) not in places:
            raise InputError(f"{item!r} is not among the {what}, such as {list(labels[:3])}.")
    chosen = [places[str(item)] for item in items]
    if len(chosen) != k or len(set(chosen)) != k:
        raise InputError(f"An action has exactly {k} distinct {what}, unlike {list(items)!r:.80}.")
    return np.array(chosen, np.int32)


def is_choice(action: Int[Array, " k"], items: int, k: int) -> Bool[Array, ""]:
    """Whether `action` lists exactly k distinct items."""
    if action.shape != (k,) or action.dtype == bool:
        return jnp.asarray(False)
    return are_distinct(action, jnp.ones(k, bool), items=items)


class ChoiceOfClusters(Structure):
    """A structure in which an action lists any `k` of its clusters."""

    k: eqx.AbstractVar[int]

    def allows(self, action: Int[Array, " k"]) -> Bool[Array, ""]:
        return is_choice(action, self.num_clusters, self.k)

    def random_action(self, key: PRNGKeyArray) -> Int[Array, " k"]:
        return random_choice(key, self.num_clusters, self.k)

    def action_with_cluster(self, key: PRNGKeyArray, cluster: Int[Array, ""]) -> Int[Array, " k"]:
        return random_choice(key, self.num_clusters, self.k, cluster)

    def cluster_mask(self, action: Int[Array, " k"]) -> Bool[Array, " clusters"]:
        return jnp.zeros(self.num_clusters, bool).at[action].set(True)

    def list_actions(self, limit: int) -> Int[np.ndarray, "actions k"] | None:
        return all_choices(self.num_clusters, self.k, limit)
