"""The costs of an assignment, stored in full or by edge, and read in the same way."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jcmab.algorithms import addresses
from jcmab.algorithms.segments import Segments
from jcmab.lanes import fold, row_numbers, settle, store, take, take_shared

Combine = Callable[[Array, Array], Array]


class Cells(NamedTuple):
    """Some cells of a table: their costs, and arrays by row or by column spread over them."""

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
        return addresses.read(costs, addresses.of(row * columns + row_numbers(columns), len(row)))

    def reduce(
        self,
        costs: Array,
        combine: Combine,
        identity: Any,
        term: Callable[[Cells], Array],
        *,
        per: str,
    ) -> Array:
        """Combine `term` over the cells of each "row" or each "column"."""
        terms = term(Cells(costs, lambda by_row: by_row[:, None], lambda by_column: by_column))
        return settle(fold(combine, terms.swapaxes(0, 1) if per == "row" else terms))

    def arms_at(self, columns: Int[Array, "rows lanes"]) -> Int[Array, "rows lanes"]:
        """The arm that joins each row to its column."""
        arms = jnp.asarray(self.arms)
        return addresses.read(arms, row_numbers(len(arms)) * arms.shape[1] + columns)


class SparseTable(eqx.Module):
    """A cell for each edge, sorted by row. It has the methods of `FullTable`."""

    arms: Int[Array, " cells"]
    columns: Int[Array, " cells"]
    starts: Int[Array, " rows+1"]
    lines: dict[str, Segments]
    longest: int = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(self, arms: np.ndarray, rows: np.ndarray, columns: np.ndarray):
        sizes, cells = np.bincount(rows), (np.arange(len(arms)), rows, columns)
        self.longest, self.width = int(sizes.max()), int(columns.max()) + 1
        self.arms, self.columns = arms, columns  # type: ignore[assignment]
        self.starts = np.r_[0, sizes.cumsum()].astype(np.int32)
        self.lines = {
            "row": Segments(rows, len(sizes), cells),
            "column": Segments(columns, self.width, cells),
        }

    def arrange(self, costs: Float[Array, "arms lanes"]) -> Float[Array, "cells lanes"]:
        return store(take_shared(costs, self.arms))

    def row(self, costs: Array, row: Int[Array, " lanes"]) -> Float[Array, "columns lanes"]:
        cells = take_shared(self.starts, row) + row_numbers(self.longest)
        inside = cells < take_shared(self.starts, row + 1)
        columns = jnp.where(inside, take_shared(self.columns, cells), self.width)
        empty = jnp.full((self.width, len(row)), jnp.inf, costs.dtype)
        return empty.at[columns, jnp.arange(len(row))].set(take(costs, cells), mode="drop")

    def reduce(
        self,
        costs: Array,
        combine: Combine,
        identity: Any,
        term: Callable[[Cells], Array],
        *,
        per: str,
    ) -> Array:
        def at(places: tuple[Array, Array, Array]) -> Array:
            cells, rows, columns = places
            spreads = partial(take_shared, rows=rows), partial(take_shared, rows=columns)
            return term(Cells(take_shared(costs, cells), *spreads))

        return settle(self.lines[per].reduce(combine, identity, at))

    def arms_at(self, columns: Int[Array, "rows lanes"]) -> Int[Array, "rows lanes"]:
        def chosen(places: tuple[Array, Array, Array]) -> Array:
            cells, rows, column = places
            return (take_shared(columns, rows) == column[:, None]) * cells[:, None]

        return take_shared(self.arms, self.lines["row"].reduce(jnp.maximum, 0, chosen))


Table = FullTable | SparseTable
