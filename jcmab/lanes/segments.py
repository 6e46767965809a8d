"""Reductions over groups of items, such as the edges of each node, in memory that follows items."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PyTree, Shaped

from jcmab.lanes import fold

_WRITTEN_OUT = 16


def grouped(groups: Int[np.ndarray, " items"], count: int) -> list[Int[np.ndarray, " members"]]:
    """The items of each of `count` groups."""
    return np.split(
        np.argsort(groups, kind="stable"), np.bincount(groups, minlength=count).cumsum()
    )[:-1]


def size_order(groups: Int[np.ndarray, " items"], count: int) -> Int[np.ndarray, " groups"]:
    """The groups in the order of the rows of `Segments`: by their number of items."""
    return np.argsort(np.bincount(groups, minlength=count), kind="stable").astype(np.int32)


class Segments(eqx.Module):
    """Groups of similar size stacked into rectangular tables, padded at most twofold.

    A scatter-add would be scalar on a CPU and differ from run to run on a GPU.

    Args:
        groups: The group of each item.
        count: The number of groups. Row i of a result belongs to `size_order(groups, count)[i]`.
        columns: Arrays with an entry for each item, which `reduce` hands to its `term`.
    """

    tables: tuple[PyTree[Int[Array, "depth groups"]], ...]
    filled: tuple[Bool[Array, "depth groups"] | None, ...]

    def __init__(self, groups: Int[np.ndarray, " items"], count: int, columns: PyTree[np.ndarray]):
        sizes = np.bincount(groups, minlength=count)
        order, items = size_order(groups, count), np.argsort(groups, kind="stable")
        starts, sizes = (np.cumsum(sizes) - sizes)[order], sizes[order]
        classes = np.ceil(np.log2(np.maximum(sizes, 1)))
        tables, filled = [], []
        for size_class in np.unique(classes):
            here = classes == size_class
            depth = max(sizes[here].max(), 1)
            depth += -depth % 8 if depth > _WRITTEN_OUT else 0
            places = np.arange(depth)[:, None]
            members = items[np.minimum(starts[here] + places, len(items) - 1)]
            tables.append(jax.tree.map(lambda x, at=members: x[at].astype(np.int32), columns))
            filled.append(None if (sizes[here] == depth).all() else places < sizes[here])
        self.tables, self.filled = tuple(tables), tuple(filled)

    def reduce(
        self,
        combine: Callable[[Array, Array], Array],
        identity: Any,
        term: Callable[[PyTree[Int[Array, " some"]]], Shaped[Array, "some *lanes"]],
    ) -> Shaped[Array, "groups *lanes"]:
        """Combine `term(columns)` over the items of each group, in a fixed order."""

        def layer(table: Any, filled: Any, place: int, layers: int) -> Array:
            table, filled = jax.tree.map(lambda x: x.reshape(layers, -1)[place], (table, filled))
            values = term(table)
            if filled is None:
                return values
            return jnp.where(filled.reshape(-1, *[1] * (values.ndim - 1)), values, identity)

        results = []
        for table, filled in zip(self.tables, self.filled, strict=True):
            depth, width = jax.tree.leaves(table)[0].shape
            layers = depth if depth <= _WRITTEN_OUT else 8
            rows = reduce(combine, (layer(table, filled, i, layers) for i in range(layers)))
            results.append(fold(combine, rows.reshape(-1, width, *rows.shape[1:])))
        return jnp.concatenate(results)
