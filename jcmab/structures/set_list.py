"""A checked list of sets of numbers, such as super arms or clusters, that steps can look up."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from jcmab import random
from jcmab.core import checks
from jcmab.core.errors import InputError

MAX_ENTRIES = 2**28
"""The most sets times the size of the largest one."""


class SetList(eqx.Module):
    """Non-empty sets that between them hold every item. `kind` and `item` name them in errors."""

    table: Int[Array, "sets size"]
    """One set a row, padded with `num_items`."""
    holders: Int[Array, " entries"]
    """The sets that hold item 0, then those that hold item 1, and so on."""
    first_holder: Int[Array, " items+1"]

    def __init__(self, sets: Any, num_items: int | None, kind: str, item: str):
        sizes, entries = _flattened(sets, kind, item)
        rows = np.repeat(np.arange(len(sizes)), sizes)
        limit = checks.MAX_ARMS if num_items is None else checks.whole("num_arms", num_items)
        outside = np.flatnonzero((entries < 0) | (entries >= limit))
        if len(outside):
            raise InputError(
                f"{kind.capitalize()} {rows[outside[0]]} holds {item} {entries[outside[0]]}, but "
                f"{item}s are numbered from 0 to {limit - 1}."
            )
        order = np.argsort(entries, kind="stable")
        repeats = order[1:][(np.diff(entries[order]) == 0) & (np.diff(rows[order]) == 0)]
        if len(repeats):
            place = repeats[0]
            raise InputError(
                f"{kind.capitalize()} {rows[place]} lists {item} {entries[place]} twice."
            )
        counts = np.bincount(entries, minlength=0 if num_items is None else limit)
        if not counts.all():
            raise InputError(
                f"{item.capitalize()} {counts.argmin()} lies in no {kind}. Add it to one, or "
                f"remove it; {item}s are numbered from 0."
            )
        if len(sizes) * sizes.max() > MAX_ENTRIES:
            raise InputError(
                f"The {kind}s times the largest size exceed {MAX_ENTRIES:,}; list fewer."
            )
        table = np.full((len(sizes), sizes.max()), len(counts), np.int32)
        table[np.arange(sizes.max()) < sizes[:, None]] = entries
        arrays: Any = table, rows[order], np.append(0, counts.cumsum())
        self.table, self.holders, self.first_holder = arrays

    @property
    def num_items(self) -> int:
        """How many items the sets are drawn from."""
        return len(self.first_holder) - 1

    def __getitem__(self, place: Int[Array, "*shape"]) -> Int[Array, "*shape size"]:
        return jnp.asarray(self.table)[place]

    def to_lists(self) -> list[list[int]]:
        """The sets as they were given."""
        return [[i for i in row if i < self.num_items] for row in np.asarray(self.table).tolist()]

    def random_set_with(self, key: PRNGKeyArray, item: Int[Array, ""]) -> Int[Array, ""]:
        """The place of a uniformly random set among those that hold `item`."""
        first = jnp.asarray(self.first_holder)
        place = first[item] + random.below(key, first[item + 1] - first[item])
        return jnp.asarray(self.holders, jnp.int32)[place]

    def as_unions(self, clusters: "SetList", declared: Sequence[Any] | None) -> "SetList":
        """The clusters of each set: those `declared`, or else all that it contains."""
        members, parts = self._incidence(), clusters._incidence()
        if declared is None:
            shared = (members @ parts.T).tocoo()
            shared.data = shared.data == parts.sum(axis=1)[shared.col]
            shared.eliminate_zeros()
            declared = list(shared.tolil().rows)
        elif len(declared) != len(self.table):
            raise InputError("super_arm_clusters needs one list for each super arm.")
        unions = SetList(declared, len(clusters.table), "super arm's cluster list", "cluster")
        wrong = ((unions._incidence() @ parts > 0) != (members > 0)).nonzero()[0]
        if len(wrong):
            raise InputError(
                f"Super arm {wrong[0]} is not the union of its clusters. List its arms in full, "
                "and give clusters that make it up."
            )
        return unions

    def _incidence(self) -> Any:
        from scipy.sparse import csc_array

        entries = (np.ones(len(self.holders), int), self.holders, self.first_holder)
        return csc_array(entries, shape=(len(self.table), self.num_items)).tocsr()


def _flattened(sets: Any, kind: str, item: str) -> tuple[np.ndarray, np.ndarray]:
    """The size of each set, and all their entries."""
    try:
        sets = [list(entries) for entries in sets]
        entries = np.array([entry for entries in sets for entry in entries])
    except (TypeError, ValueError):
        raise InputError(f"Give each {kind} as a list of {item} numbers, such as [0, 2].") from None
    sizes = np.array([len(entries) for entries in sets], int)
    if not len(sizes):
        raise InputError(f"There is no {kind}; list at least one.")
    if not sizes.all():
        raise InputError(f"{kind.capitalize()} {sizes.argmin()} is empty. Fill it or remove it.")
    if entries.ndim != 1 or entries.dtype.kind not in "iu":
        raise InputError(f"Give each {kind} as a list of whole {item} numbers, such as [0, 2].")
    return sizes, entries.astype(np.int64)
