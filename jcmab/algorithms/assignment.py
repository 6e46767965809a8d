"""The cheapest largest matching of a bipartite graph: its tables, and the choice of method."""

from collections.abc import Callable

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.augmenting_paths import assign_by_paths
from jcmab.algorithms.bipartite import Assignment
from jcmab.algorithms.column_subsets import assign_by_subsets, suits_subsets
from jcmab.algorithms.segments import Segments, size_order
from jcmab.lanes import KeyWords, fold, row_numbers, runs_last, settle, take, take_shared
from jcmab.random.threefry import word

_CELLS_PER_ARM = 4
"""A full table of rows by columns is used while it is at most this much larger than the graph."""

Costs = Float[Array, "arms lanes"]
RowReader = Callable[[Int[Array, " lanes"]], Float[Array, "columns lanes"]]


class FullTable(eqx.Module):
    """An arm for each row and column, or -1."""

    arms: Int[Array, "rows columns"]

    def matrix(self, costs: Costs) -> Float[Array, "rows columns lanes"]:
        """The cost of each cell; infinite where there is no edge."""
        arms = jnp.asarray(self.arms)
        return jnp.where(arms[..., None] < 0, jnp.inf, take_shared(costs, arms))

    def reader(self, costs: Costs) -> RowReader:
        """A function from each lane's row to the costs in that row."""
        by_lane = jnp.moveaxis(self.matrix(costs), -1, 0)
        return lambda row: jnp.take_along_axis(by_lane, row[:, None, None], 1, mode="clip")[:, 0].T


class SparseTable(eqx.Module):
    """The arms, sorted by row."""

    arms: Int[Array, " playable"]
    columns: Int[Array, " playable"]
    starts: Int[Array, " rows+1"]
    longest: int = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def reader(self, costs: Costs) -> RowReader:
        """A function from each lane's row to the costs in that row."""
        costs, lanes = take_shared(costs, self.arms), costs.shape[-1]

        def read(row: Int[Array, " lanes"]) -> Float[Array, "columns lanes"]:
            places = take_shared(self.starts, row) + row_numbers(self.longest)
            inside = places < take_shared(self.starts, row + 1)
            columns = jnp.where(inside, take_shared(self.columns, places), self.width)
            empty = jnp.full((self.width, lanes), jnp.inf, costs.dtype)
            return empty.at[columns, jnp.arange(lanes)].set(take(costs, places), mode="drop")

        return read


class Bundles(eqx.Module):
    """The groups of parallel arms."""

    of_arm: Int[Array, " arms"]
    members: Segments

    def cheapest(self, key: KeyWords, costs: Costs) -> Int[Array, "arms lanes"]:
        """For each arm the cheapest of its group, at random among equals."""
        arms = row_numbers(len(costs))

        def least(values: Array, nothing: float) -> Array:
            result = self.members.reduce(jnp.minimum, nothing, lambda at: take_shared(values, at))
            return take_shared(result, self.of_arm)

        last = np.iinfo(np.int32).max
        luck = (word(key, arms, 2) >> 2).astype(jnp.int32)
        luck = settle(jnp.where(costs == least(costs, np.inf), luck, last))
        return least(jnp.where(luck == least(luck, last), arms, last), last)


class Tables(eqx.Module):
    """An `Assignment` in the form that `cheapest_matching` reads. Memory follows its arms."""

    cells: FullTable | SparseTable
    by_row: Segments
    by_column: Segments
    spare: Bool[Array, " columns"]
    bundles: Bundles | None
    rows: int = eqx.field(static=True)

    def __init__(self, assignment: Assignment, num_arms: int):
        arms, rows, columns, spare, example = assignment
        self.rows, self.spare, width = len(example), spare, len(spare)  # type: ignore[assignment]
        self.by_row = Segments(rows, self.rows, (arms, rows, columns))
        self.by_column = Segments(columns, width, (arms, rows))
        cell_of_arm = np.full(num_arms, -1)
        cell_of_arm[arms] = rows.astype(np.int64) * width + columns
        cells, first = np.unique(cell_of_arm[arms], return_index=True)
        self.bundles = _bundles(cell_of_arm) if len(cells) < len(arms) else None
        if suits_subsets(self.rows, width) or self.rows * width <= _CELLS_PER_ARM * len(cells):
            table = np.full((self.rows, width), -1, np.int32)
            table.flat[cells] = arms[first]
            self.cells = FullTable(table)  # type: ignore[arg-type]
        else:
            starts = np.searchsorted(rows[first], np.arange(self.rows + 1)).astype(np.int32)
            longest = int(np.diff(starts).max())
            self.cells = SparseTable(arms[first], columns[first], starts, longest, width)  # type: ignore[arg-type]


def _bundles(cell_of_arm: Int[np.ndarray, " arms"]) -> Bundles:
    cells, groups = np.unique(cell_of_arm, return_inverse=True)
    of_arm = np.argsort(size_order(groups, len(cells)))[groups].astype(np.int32)
    return Bundles(of_arm, Segments(groups, len(cells), np.arange(len(groups))))


@runs_last
def cheapest_matching(tables: Tables, key: KeyWords, costs: Costs) -> Int[Array, "rows lanes"]:
    """The arm of each row in a cheapest largest matching, chosen at random among equals."""
    # The sums must stay finite, since an infinite cost stands for a missing edge.
    ceiling = float(jnp.finfo(costs.dtype).max) / (8 * tables.rows)
    costs = jnp.where(costs < ceiling, jnp.where(costs > -ceiling, costs, -ceiling), ceiling)
    costs = settle(costs)
    if tables.bundles is not None:
        cheapest = tables.bundles.cheapest(key, costs)
        costs = take(costs, cheapest)
    if suits_subsets(tables.rows, len(tables.spare)):
        assert isinstance(tables.cells, FullTable)
        columns = assign_by_subsets(key, tables.cells.matrix(costs))
    else:
        read = tables.cells.reader(costs)
        columns = assign_by_paths(key, read, _first_prices(tables, costs), tables.rows)
    columns = settle(columns)
    arms = tables.by_row.reduce(
        jnp.maximum,
        0,
        lambda edge: jnp.where(
            take_shared(columns, edge[1]) == edge[2][:, None], edge[0][:, None], 0
        ),
    )
    return settle(arms if tables.bundles is None else take(cheapest, arms))


def _first_prices(tables: Tables, costs: Costs) -> Float[Array, "columns lanes"]:
    """Prices at which each column is the best for some row, which shortens the searches."""
    least = tables.by_row.reduce(jnp.minimum, np.inf, lambda edge: take_shared(costs, edge[0]))
    prices = tables.by_column.reduce(
        jnp.minimum, np.inf, lambda edge: take_shared(costs, edge[0]) - take_shared(least, edge[1])
    )
    # Columns that may stay free must start level. The others are centred, to keep their digits.
    spare = jnp.asarray(tables.spare)[:, None]
    centre = fold(jnp.add, jnp.where(spare, 0, prices)) / jnp.maximum((~spare).sum(), 1)
    return jnp.where(spare, 0, prices - centre)
