"""The cheapest largest matching of a bipartite graph: its tables, and the choice of method."""

from functools import partial

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.matching.augmenting_paths import assign_by_paths
from jcmab.algorithms.matching.bidding import bid, first_prices, price_scale
from jcmab.algorithms.matching.bipartite import Assignment
from jcmab.algorithms.matching.column_subsets import assign_by_subsets, suits_subsets
from jcmab.algorithms.matching.cost_tables import FullTable, SparseTable, Table
from jcmab.algorithms.matching.padding import without_padding
from jcmab.lanes import KeyWords, row_numbers, runs_last, settle, store, take, take_shared
from jcmab.lanes.segments import Segments, size_order
from jcmab.random.threefry import word
from jcmab.random.tie_priorities import TiePriorities

_CELLS_PER_ARM = 4
"""A full table of rows by columns is used while it is at most this much larger than the graph."""

Costs = Float[Array, "arms lanes"]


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

    cells: Table
    spare: Bool[Array, " columns"]
    bundles: Bundles | None
    rows: int = eqx.field(static=True)
    columns: int = eqx.field(static=True)
    working_bytes: int = eqx.field(static=True)

    def __init__(self, assignment: Assignment, num_arms: int):
        arms, rows, columns, spare, example = assignment
        self.rows, self.columns = len(example), len(spare)
        self.spare = spare  # type: ignore[assignment]
        cell_of_arm = np.full(num_arms, -1)
        cell_of_arm[arms] = rows.astype(np.int64) * self.columns + columns
        cells, first = np.unique(cell_of_arm[arms], return_index=True)
        self.bundles = _bundles(cell_of_arm) if len(cells) < len(arms) else None
        size = self.rows * self.columns
        if suits_subsets(self.rows, self.columns) or size <= _CELLS_PER_ARM * len(cells):
            table = np.full((self.rows, self.columns), -1, np.int32)
            table.flat[cells] = arms[first]
            self.cells = FullTable(table)  # type: ignore[arg-type]
        else:
            self.cells = SparseTable(arms[first], rows[first], columns[first])
        self.working_bytes = 16 * max(num_arms, self.cells.arms.size) + 48 * self.columns


def _bundles(cell_of_arm: Int[np.ndarray, " arms"]) -> Bundles:
    cells, groups = np.unique(cell_of_arm, return_inverse=True)
    of_arm = np.argsort(size_order(groups, len(cells)))[groups].astype(np.int32)
    return Bundles(of_arm, Segments(groups, len(cells), np.arange(len(groups))))  # type: ignore[arg-type]


@runs_last
def cheapest_matching(
    tables: Tables,
    key: KeyWords,
    costs: Costs,
    hint: Float[Array, "columns lanes"],
    *,
    padded: bool,
) -> tuple[Float[Array, "columns lanes"], Int[Array, "rows lanes"]]:
    """A hint for a call on similar costs, and the arm of each row in a cheapest largest matching.

    Any finite `hint` will do. Ties are broken at random. Set `padded` if huge costs may be among
    ordinary ones; looking for them takes up to a fifth of the time.
    """
    # Sums must stay finite, since an infinite cost stands for a missing edge. NaN counts as dear.
    ceiling = float(jnp.finfo(jnp.result_type(costs, np.float32)).max) / (64 * tables.columns)
    costs = jnp.where(costs < ceiling, jnp.maximum(costs, -ceiling), ceiling)
    if tables.bundles is not None:
        cheapest = tables.bundles.cheapest(key, costs)
        costs = take(costs, cheapest)
    table, costs = tables.cells, tables.cells.arrange(store(costs))
    spare = jnp.asarray(tables.spare)[:, None]
    if padded:
        costs = without_padding(table, costs, spare, tables.rows)
    if suits_subsets(tables.rows, tables.columns):
        columns = assign_by_subsets(key, costs)
    else:
        order, priorities = (
            TiePriorities.draw(key, tables.rows, 0),
            TiePriorities.draw(key, tables.columns, 1),
        )
        scale = price_scale(table, costs)
        prices = first_prices(table, costs, spare, hint, scale)
        start = bid(table, costs, order, priorities, prices, scale)
        prices, columns = assign_by_paths(partial(table.row, costs), order, priorities, *start)
        hint = prices.astype(hint.dtype)
    arms = table.arms_at(store(columns))
    return hint, store(arms if tables.bundles is None else take(cheapest, arms))
