"""The costs of an assignment, stored in full or by edge, and read in the same way."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jcmab.lanes import addresses, fold, row_numbers, settle, store, take, take_shared


class Cells(NamedTuple):
    """The cells of a table: their costs, and arrays by row or by column spread over them."""

    costs: Float[Array, "*cells lanes"]
    of_row: Callable[[Array], Array]
    of_column: Callable[[Array], Array]


class FullTable(eqx.Module):
    """A cell for each row and column. `arms` is -1, and the cost infinite, where no edge is."""

    arms: Int[Array, "rows columns"]

    def arrange(self, costs: Float[Array, "arms lanes"]) -> Float[Array, "rows columns lanes"]:
        """The arms' costs in the layout that the other methods take."""
        arms = jnp.asarray(self.arms)
        return store(take_shared(costs, arms) + jnp.where(arms < 0, jnp.inf, 0)[..., None])

    def row(self, costs: Array, row: Int[Array, " lanes"]) -> Float[Array, "columns lanes"]:
        """The costs in each lane's `row`."""
        columns = costs.shape[1]
        return addresses.read_rows(costs, row * columns + row_numbers(columns))

    def cells(self, costs: Array) -> Cells:
        """The cells in the layout of `costs`."""
        return Cells(costs, lambda row: row[:, None], lambda column: column)

    def least(self, costs: Array, term: Callable[[Cells], Array], *, per: str = "row") -> Array:
        """The least `term` among the cells of each "row" or each "column"."""
        if per == "row":
            cells = Cells(costs.swapaxes(0, 1), lambda row: row, lambda column: column[:, None])
        else:
            cells = self.cells(costs)
        return settle(fold(jnp.minimum, term(cells)))

    def arms_at(self, columns: Int[Array, "rows lanes"]) -> Int[Array, "rows lanes"]:
        """The arm that joins each row to its column."""
        arms = jnp.asarray(self.arms)
        return addresses.read(arms, row_numbers(len(arms)) * arms.shape[1] + columns)


class SparseTable(eqx.Module):
    """A cell for each edge, sorted by row. It has the methods of `FullTable`."""

    arms: Int[Array, " cells"]
    rows: Int[Array, " cells"]
    columns: Int[Array, " cells"]
    starts: Int[Array, " rows+1"]
    longest: int = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(self, arms: Any, rows: Any, columns: Any):
        self.arms, self.rows, self.columns = arms, rows, columns
        sizes = np.bincount(rows)
        self.starts = np.r_[0, sizes.cumsum()].astype(np.int32)
        self.longest, self.width = int(sizes.max()), int(columns.max()) + 1

    def arrange(self, costs: Float[Array, "arms lanes"]) -> Float[Array, "cells lanes"]:
        return store(take_shared(costs, self.arms))

    def row(self, costs: Array, row: Int[Array, " lanes"]) -> Float[Array, "columns lanes"]:
        cells = take_shared(self.starts, row) + row_numbers(self.longest)
        inside = cells < take_shared(self.starts, row + 1)
        columns = jnp.where(inside, take_shared(self.columns, cells), self.width)
        empty = jnp.full((self.width, len(row)), jnp.inf, costs.dtype)
        return empty.at[columns, jnp.arange(len(row))].set(take(costs, cells), mode="drop")

    def cells(self, costs: Array) -> Cells:
        spreads = partial(take_shared, rows=self.rows), partial(take_shared, rows=self.columns)
        return Cells(costs, *spreads)

    def least(self, costs: Array, term: Callable[[Cells], Array], *, per: str = "row") -> Array:
        terms = term(self.cells(costs))
        if per == "row":
            return jax.ops.segment_min(terms, self.rows, len(self.starts) - 1)
        return jax.ops.segment_min(terms, self.columns, self.width)

    def arms_at(self, columns: Int[Array, "rows lanes"]) -> Int[Array, "rows lanes"]:
        is_chosen = take_shared(columns, self.rows) == self.columns[:, None]
        return jax.ops.segment_max(is_chosen * self.arms[:, None], self.rows, len(columns))


Table = FullTable | SparseTable
