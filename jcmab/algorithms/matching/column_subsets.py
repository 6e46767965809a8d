"""The cheapest assignment of a few rows, by dynamic programming over sets of columns."""

import math
from functools import cache, reduce
from itertools import combinations
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from jcmab.lanes import KeyWords, addresses, fold, row_numbers, settle, store, take_shared
from jcmab.lanes.addresses import read_rows
from jcmab.random.threefry import to_below, word

_COLUMN_BITS = 4
_MOST_SUMS = 5120


def suits_subsets(rows: int, columns: int) -> bool:
    """Whether there are so few sets of columns that this method is the quickest."""
    sums = (size * math.comb(columns, size) for size in range(1, rows + 1))
    return columns <= 1 << _COLUMN_BITS and sum(sums) <= _MOST_SUMS


def assign_by_subsets(
    key: KeyWords, costs: Float[Array, "rows columns lanes"]
) -> Int[Array, "rows lanes"]:
    """The column of each row. No step depends on the data, so no lane waits for another.

    Rows and columns are shuffled first, so that their numbers do not decide ties.
    """
    rows, columns, _ = costs.shape
    sizes = row_numbers(columns, jnp.uint32) + 1
    words = settle(word(key, row_numbers(columns)))
    # A draw below n uses the top of a word, and multiplying by n brings up what it left.
    row_order, column_order = _permutation(words[:rows]), _permutation(words * sizes)
    chosen = _first_cheapest(store(read_rows(costs, row_order[:, None] * columns + column_order)))
    chosen = store(read_rows(column_order, chosen))
    return fold(jnp.add, (row_order[:, None] == row_numbers(rows)) * chosen[:, None])


def _first_cheapest(costs: Float[Array, "rows columns lanes"]) -> Int[Array, "rows lanes"]:
    rows, columns, _ = costs.shape
    # least[k][s] is the least cost of giving the s-th set of k + 1 columns to the first rows.
    least = [costs[0]]
    for row in range(1, rows):
        sums = (
            take_shared(least[-1], rests) + take_shared(costs[row], members)
            for rests, members in zip(*_split(_moves(columns, row + 1)), strict=True)
        )
        least.append(store(reduce(_smaller, sums)))

    subset, chosen = _best(least[-1], row_numbers(len(least[-1]))), []
    for row in range(rows - 1, 0, -1):
        table = _moves(columns, row + 1)
        moves = store(
            addresses.read(jnp.asarray(table), row_numbers(row + 1) * table.shape[1] + subset)
        )
        rests, members = _split(moves)
        totals = read_rows(least[row - 1], rests) + read_rows(costs, row * columns + members)
        subset, column = _split(_best(store(totals), moves))
        chosen.append(column)
    return jnp.stack([subset, *reversed(chosen)])


def _permutation(words: UInt32[Array, "items lanes"]) -> Int[Array, "items lanes"]:
    """A uniformly random order: each item goes to a random place among those before it."""
    items = row_numbers(len(words))
    ranks = places = settle(to_below(words, items + 1))
    for item in range(1, len(words)):
        ranks += (items < item) & (ranks >= places[item])
    return store(ranks)


def _best(costs: Float[Array, "items lanes"], names: Int[Array, "items #lanes"]) -> Array:
    """The greatest name among the cheapest items."""
    return settle(fold(jnp.maximum, (costs == fold(_smaller, costs)) * names))


def _smaller(one: Array, other: Array) -> Array:
    return jnp.where(one < other, one, other)


@cache
def _moves(columns: int, size: int) -> Int[np.ndarray, "size sets"]:
    """The ways to take one member from each set of `size` columns, packed for `_split`."""
    smaller = {rest: i for i, rest in enumerate(combinations(range(columns), size - 1))}
    moves = [
        [smaller[group[:i] + group[i + 1 :]] << _COLUMN_BITS | group[i] for i in range(size)]
        for group in combinations(range(columns), size)
    ]
    return np.array(moves, np.int32).T


def _split(moves: Any) -> tuple[Any, Any]:
    """The number of the set that remains, and the column taken."""
    return moves >> _COLUMN_BITS, moves & ((1 << _COLUMN_BITS) - 1)
