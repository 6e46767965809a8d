"""The cheapest assignment by shortest augmenting paths: the Hungarian method, with Dijkstra."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jcmab.lanes import addresses, fold, row_numbers, settle
from jcmab.random.tie_priorities import PRIORITY_BITS, TiePriorities

RowReader = Callable[[Int[Array, " lanes"]], Float[Array, "columns lanes"]]
"""The costs in each lane's row; infinite where there is no edge."""

_FLIPS_PER_TRIP = 3
_NONE = -1
_CLOSED = -jnp.inf


class _Search(NamedTuple):
    """Each lane is at its own point of its own search, so that none waits between searches."""

    prices: Float[Array, "columns lanes"]
    owners: Int[Array, "columns lanes"]
    distances: Float[Array, "columns lanes"]
    before: Int[Array, "columns lanes"]
    """The previous column on the shortest path; none for a neighbour of the root."""
    root: Int[Array, " lanes"]
    """The priority of the row that is looking for a column; none once all rows have one."""
    column: Int[Array, " lanes"]
    """The column to go on from; none when a search begins."""
    reach: Float[Array, " lanes"]
    """The distance of that column."""
    flipping: Int[Array, " lanes"]
    """Whether the search is over, and the columns of its path are changing hands."""


def assign_by_paths(
    costs_of: RowReader,
    order: TiePriorities,
    priorities: TiePriorities,
    prices: Float[Array, "columns lanes"],
    owners: Int[Array, "columns lanes"],
    waiting: Int[Array, "rows lanes"],
) -> tuple[Float[Array, "columns lanes"], Int[Array, "rows lanes"]]:
    """Finish what `bid` began: the final prices, and the column of each row.

    The waiting rows enter in their random `order`, and columns tie by their `priorities`.
    """
    numbers, lanes = row_numbers(len(prices)), prices.shape[-1]

    def at(table: Array, column: Int[Array, "... lanes"]) -> Array:
        return addresses.read_rows(table, jnp.maximum(column, 0))

    def trip(search: _Search) -> _Search:
        prices, owners, distances, before, root, column, reach, flipping = search

        def row_of(column: Int[Array, "... lanes"]) -> Array:
            return jnp.where(column < 0, order.holder(jnp.maximum(root, 0)), at(owners, column))

        begins, searching = column < 0, (root >= 0) & (flipping == 0)
        here = numbers == column
        reduced = settle(costs_of(settle(row_of(column))) - prices)
        held = settle(fold(jnp.minimum, jnp.where(begins | here, reduced, jnp.inf)))
        through = (reduced - held) + reach
        nearer = begins | (searching & ~here & (through < distances))
        before = settle(jnp.where(nearer, column, before))
        distances = settle(jnp.where(here, _CLOSED, jnp.where(nearer, through, distances)))
        closed = distances == _CLOSED

        nearest = settle(fold(jnp.minimum, jnp.where(closed, jnp.inf, distances)))
        # Among the nearest columns a free one goes first, as it ends the search.
        # The order of the others changes with the root, or every search would go the same way.
        luck = priorities.values ^ priorities.scrambler(root >> order.name_bits)
        luck |= (owners < 0) << PRIORITY_BITS
        winner = settle(fold(jnp.maximum, (distances == nearest) * luck))
        found = searching & (winner >> PRIORITY_BITS > 0)
        # Each closed column's price falls by how much nearer it was than the free one.
        prices += jnp.where(here & searching, reach, 0) - jnp.where(closed & found, nearest, 0)

        flips = found | (flipping != 0)
        path = [settle(jnp.where(searching, priorities.holder(winner), column))]
        for _ in range(_FLIPS_PER_TRIP):
            path.append(jnp.where(flips & (path[-1] >= 0), at(before, path[-1]), path[-1]))
        steps = settle(jnp.stack(path))
        takers = settle(jnp.where(flips, row_of(steps[1:]), _NONE))
        for step, taker in zip(steps, takers, strict=False):
            owners = jnp.where((numbers == step) & (taker >= 0), taker, owners)

        column = steps[-1]
        following = fold(jnp.maximum, jnp.where(waiting < root, waiting, _NONE))
        return _Search(
            prices,
            owners,
            distances,
            before,
            jnp.where(column < 0, following, root),
            column,
            jnp.where(column < 0, 0, nearest),
            (flips & (column >= 0)).astype(jnp.int32),
        )

    nobody, zero = jnp.full(prices.shape, _NONE, jnp.int32), jnp.zeros(lanes, jnp.int32)
    root, reach = fold(jnp.maximum, waiting), jnp.zeros_like(prices[0])
    start = _Search(prices, owners, prices, nobody, root, nobody[0], reach, zero)
    end = lax.while_loop(lambda search: search.root.max() >= 0, trip, start)
    places = jnp.where(end.owners < 0, len(waiting), end.owners), jnp.arange(lanes)
    return end.prices, jnp.zeros_like(waiting).at[places].set(numbers, mode="drop")
