"""The cheapest assignment by shortest augmenting paths: the Hungarian method, with Dijkstra."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.tickets import TICKET_BITS, Tickets
from jcmab.lanes import KeyWords, fold, row_numbers, settle, take

_FLIPS_PER_TRIP = 3
_NONE = -1


class _Search(NamedTuple):
    """Each lane is at its own point of its own search, so the slowest total sets the time."""

    prices: Float[Array, "columns lanes"]
    owners: Int[Array, "columns lanes"]
    distances: Float[Array, "columns lanes"]
    before: Int[Array, "columns lanes"]
    """The previous column on the shortest path; none for a neighbour of the root."""
    closed: Bool[Array, "columns lanes"]
    root: Int[Array, " lanes"]
    """The ticket of the row that is looking for a column; none once all rows have one."""
    column: Int[Array, " lanes"]
    """The column to go on from; none when a search begins."""
    reach: Float[Array, " lanes"]
    flipping: Bool[Array, " lanes"]
    """Whether the search is over, and the columns of its path are changing hands."""


def assign_by_paths(
    key: KeyWords,
    costs_of: Callable[[Int[Array, " lanes"]], Float[Array, "columns lanes"]],
    prices: Float[Array, "columns lanes"],
    rows: int,
) -> Int[Array, "rows lanes"]:
    """The column of each row."""
    order, tickets = Tickets.draw(key, rows, 0), Tickets.draw(key, len(prices), 1)
    numbers = row_numbers(len(prices))

    def at(table, column):
        return take(table, jnp.maximum(column, 0))

    def trip(search: _Search) -> _Search:
        prices, owners, distances, before, closed, root, column, reach, flipping = search
        begins, searching = column < 0, (root >= 0) & ~flipping

        def row_of(column):
            return jnp.where(column < 0, order.holder(root), at(owners, column))

        reduced = settle(costs_of(settle(row_of(column))) - prices)
        held = fold(jnp.minimum, jnp.where(begins | (numbers == column), reduced, jnp.inf))
        through = (reduced - settle(held)) + settle(jnp.where(begins, 0, reach))
        closed = ~begins & (closed | (numbers == column))
        nearer = begins | (searching & ~closed & (through < distances))
        distances = jnp.where(nearer, through, distances)
        before = jnp.where(nearer, column, before)
        reach = settle(fold(jnp.minimum, jnp.where(closed, jnp.inf, distances)))
        # Among the nearest columns a free one goes first, as it ends the search.
        luck = jnp.where(owners < 0, tickets.values | 1 << TICKET_BITS, tickets.values)
        winner = settle(fold(jnp.maximum, jnp.where(~closed & (distances == reach), luck, 0)))
        found = searching & (winner >> TICKET_BITS > 0)
        prices = jnp.where(found & closed, prices + (distances - reach), prices)
        column = jnp.where(searching, tickets.holder(winner), column)
        flipping |= found
        flipped = owners
        for _ in range(_FLIPS_PER_TRIP):
            moves = flipping & (column >= 0)
            previous = settle(at(before, column))
            target = settle(jnp.where(moves, column, _NONE))
            flipped = jnp.where(numbers == target, settle(row_of(previous)), flipped)
            column = jnp.where(moves, previous, column)
        done = flipping & (column < 0)
        following = fold(jnp.maximum, jnp.where(order.values < root, order.values, _NONE))
        root = jnp.where(done, following, root)
        return _Search(
            prices, flipped, distances, before, closed, root, column, reach, flipping & ~done
        )

    nobody = jnp.full(prices.shape, _NONE, jnp.int32)
    closed = jnp.zeros(prices.shape, bool)
    root = fold(jnp.maximum, order.values)
    start = _Search(prices, nobody, prices, nobody, closed, root, nobody[0], prices[0], closed[0])
    owners = lax.while_loop(lambda search: (search.root >= 0).any(), trip, start).owners
    columns = jnp.zeros((rows, len(root)), jnp.int32)
    places = jnp.where(owners < 0, rows, owners), jnp.arange(len(root))
    return columns.at[places].set(numbers, mode="drop")
