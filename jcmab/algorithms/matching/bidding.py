"""A head start for an assignment: good prices, and a few rounds in which all rows bid at once.

Every row that ends up with a column holds its cheapest at the final prices, which is all that
shortest augmenting paths need to finish exactly.
"""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.matching.cost_tables import Cells, Table
from jcmab.lanes import addresses, fold, row_numbers, settle, store
from jcmab.random.tie_priorities import PRIORITY_BITS, TiePriorities

_LEAST_ROUNDS = 4

Prices = Float[Array, "columns lanes"]


def first_prices(
    table: Table, costs: Array, spare: Bool[Array, "columns 1"], hint: Prices, scale: Array
) -> Prices:
    """Prices near `hint` at which each column is the cheapest for some row.

    They are worked out afresh from the costs, so no error of the hint carries over.
    """
    hint = settle(jnp.clip(hint, -scale, scale))
    least = table.least(costs, lambda at: at.costs - at.of_column(hint))
    prices = table.least(costs, lambda at: at.costs - at.of_row(least), per="column")
    # Columns that may stay free must start level. The others are centred, to keep their digits.
    centre = fold(jnp.add, jnp.where(spare, 0, prices)) / jnp.maximum((~spare).sum(), 1)
    return jnp.where(spare, 0, prices - centre)


def price_scale(table: Table, costs: Array) -> Float[Array, " lanes"]:
    """How large a price may be without rounding away the costs that matter."""
    least = table.least(costs, lambda at: at.costs)
    return settle(fold(jnp.add, jnp.abs(least)) * (2 / len(least)))


def bid(
    table: Table,
    costs: Array,
    order: TiePriorities,
    priorities: TiePriorities,
    prices: Prices,
    scale: Array,
) -> tuple[Prices, Int[Array, "columns lanes"], Int[Array, "rows lanes"]]:
    """The prices, the row of each column and the priority of each row left over; -1 for none.

    A row without a column takes its cheapest, and makes it as dear as its second cheapest.
    """
    rows, lanes = order.values.shape
    columns = len(prices)

    # The sparser the table, the cheaper a round is beside the searches that it saves.
    rounds = max(_LEAST_ROUNDS, rows * columns // (4 * table.arms.size))
    nobody = jnp.full(prices.shape, -1, jnp.int32)

    def one_round(state: tuple[Any, ...]) -> tuple[Any, ...]:
        done, prices, owners, choices, waiting = state
        # Rows with equal costs should not all want the same column, nor the same in each round.
        tastes = priorities.scrambler((order.values >> order.name_bits) * (2 * done + 1))
        luck = settle(priorities.values | (owners < 0) << PRIORITY_BITS)

        def net(at: Cells) -> Array:
            return at.costs - at.of_column(prices)

        def liking(at: Cells) -> Array:
            return (net(at) == at.of_row(best)) * (at.of_column(luck) ^ at.of_row(tastes))

        def others(at: Cells) -> Array:
            is_chosen = at.of_column(row_numbers(columns)) == at.of_row(choices)
            return jnp.where(is_chosen, jnp.inf, net(at))

        best = table.least(costs, net)
        liked = priorities.holder(-table.least(costs, lambda at: -liking(at)))
        choices = store(jnp.where(waiting < 0, choices, liked))
        second = table.least(costs, others)
        places = addresses.of(choices, lanes)
        bids = addresses.maxima(nobody, places, waiting)
        winners = store(order.holder(jnp.maximum(bids, 0)))
        cuts = addresses.read_rows(store(jnp.minimum(second - best, scale)), winners)
        owners = store(jnp.where(bids < 0, owners, winners))
        waiting = jnp.where(addresses.read(owners, places) == row_numbers(rows), -1, order.values)
        return done + 1, prices - jnp.where(bids < 0, 0, cuts), owners, choices, waiting

    start = 0, prices, nobody, jnp.zeros_like(order.values), order.values
    _, prices, owners, _, waiting = lax.while_loop(
        lambda state: (state[0] < rounds) & (state[-1].max() >= 0), one_round, start
    )
    return prices, owners, waiting
