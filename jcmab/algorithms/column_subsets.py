"""The cheapest assignment of a few rows, by dynamic programming over sets of columns."""

import math
from functools import cache, reduce
from itertools import accumulate, combinations

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jcmab.algorithms.tickets import Tickets
from jcmab.lanes import KeyWords, fold, row_numbers, settle, take, take_shared

_MOST_SUMS = 5120


def suits_subsets(rows: int, columns: int) -> bool:
    """Whether there are so few sets of columns that this method is the quickest."""
    sums = accumulate(size * math.comb(columns, size) for size in range(1, rows + 1))
    return all(so_far <= _MOST_SUMS for so_far in sums)


def assign_by_subsets(
    key: KeyWords, costs: Float[Array, "rows columns lanes"]
) -> Int[Array, "rows lanes"]:
    """The column of each row. No step depends on the data, so no lane waits for another.

    Rows take their turns in random order and columns tie by lot, so their numbers do not matter.
    """
    rows, columns, _ = costs.shape
    order, tickets = Tickets.draw(key, rows, 0).values, Tickets.draw(key, columns, 1)
    turns = settle(fold(jnp.add, (order[:, None] < order).astype(jnp.int32)))
    shuffled = reduce(
        lambda kept, row: jnp.where(turns[row] == row_numbers(rows)[:, None], costs[row], kept),
        range(rows),
        jnp.zeros_like(costs),
    )
    shuffled = settle(shuffled)
    # cheapest[k][s]: the least cost of giving the s-th set of k + 1 columns to the first rows.
    cheapest = [shuffled[0]]
    for turn in range(1, rows):
        sums = (
            take_shared(cheapest[-1], rest) + take_shared(shuffled[turn], member)
            for member, rest in zip(*_members(columns, turn + 1), strict=True)
        )
        cheapest.append(settle(reduce(jnp.minimum, sums)))

    subset = _best_subset(cheapest[-1], tickets, rows)
    chosen = jnp.zeros_like(turns)
    for turn in range(rows - 1, 0, -1):
        members, rests = (take_shared(table.T, subset).T for table in _members(columns, turn + 1))
        sums = take(cheapest[turn - 1], rests) + take(shuffled[turn], members)
        tied = sums == fold(jnp.minimum, sums)
        column = settle(
            tickets.holder(fold(jnp.maximum, jnp.where(tied, take(tickets.values, members), 0)))
        )
        subset = settle(fold(jnp.maximum, jnp.where(members == column, rests, 0)))
        chosen = jnp.where(turns == turn, column, chosen)
    return jnp.where(turns == 0, subset, chosen)


def _best_subset(costs: Float[Array, "sets lanes"], tickets: Tickets, size: int) -> Array:
    if len(costs) == 1:
        return jnp.zeros_like(tickets.shift)
    members = _members(len(tickets.values), size)[0]
    luck = fold(jnp.add, take_shared(tickets.values >> 4, members))
    luck = settle(jnp.where(costs == settle(fold(jnp.minimum, costs)), luck, -1))
    is_best = luck == settle(fold(jnp.maximum, luck))
    return settle(fold(jnp.maximum, jnp.where(is_best, row_numbers(len(costs)), 0)))


@cache
def _members(columns: int, size: int) -> tuple[Int[np.ndarray, "size sets"], ...]:
    """The members of each set of `size` columns, and the number of the set without that member."""
    smaller = {rest: i for i, rest in enumerate(combinations(range(columns), size - 1))}
    sets = list(combinations(range(columns), size))
    rests = [[smaller[group[:i] + group[i + 1 :]] for group in sets] for i in range(size)]
    return np.array(sets, np.int32).T, np.array(rests, np.int32)
