"""Taking huge costs that no matching can avoid out of a table, so that sums keep the others.

Every step changes all largest matchings alike, or keeps their order. Ordinary tables are left as
they are, to the last bit.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jcmab.algorithms.matching.cost_tables import Table
from jcmab.lanes import fold, settle

_DWARFED = 2.0**-14
"""Costs below this share of the largest have few digits left in a sum with it."""
_HUGE = 2.0**8
"""Padding is at least this many times the largest dwarfed cost."""
_MOST_PASSES = 4

Costs = Float[Array, "*cells lanes"]


def without_padding(
    table: Table, costs: Costs, spare: Bool[Array, "columns 1"], rows: int
) -> Costs:
    """Costs with the same cheapest matchings, in which padding hides no other cost."""

    def one_pass(state: tuple[Any, Array, Costs]) -> tuple[Any, Array, Costs]:
        done, _, before = state
        after = _lowered(table, before, spare, rows)
        return done + 1, (after != before).any(), after

    # A loop that is skipped copies nothing, unlike a branch.
    start = 0, _dwarfed(costs, rows)[0].any(), costs
    return lax.while_loop(lambda state: state[1] & (state[0] < _MOST_PASSES), one_pass, start)[2]


def may_be_padded(means: Float[np.ndarray, "cases arms"], rows: int) -> bool:
    """Whether costs near `means`, with or without their common offset, may hold padding."""
    offsets = np.clip(0, means.min(axis=1, keepdims=True), means.max(axis=1, keepdims=True))
    sizes = np.abs(np.concatenate([means, means - offsets]))
    is_dwarfed = sizes < 2 * _DWARFED * sizes.max(axis=1, keepdims=True)
    are_many = is_dwarfed.sum(axis=1) >= _beyond_chance(means.shape[1], rows)
    return bool((are_many & (is_dwarfed & (sizes > 0)).any(axis=1)).any())


def _beyond_chance(cells: int, rows: int) -> int:
    """So many dwarfed costs are no accident."""
    return max(2, min(rows, 4), cells // 256)


def _sizes(costs: Costs) -> Float[Array, "cells lanes"]:
    """The magnitude of each cost, and -1 where there is no edge."""
    return jnp.where(costs < jnp.inf, jnp.abs(costs), -1).reshape(-1, costs.shape[-1])


def _dwarfed(costs: Costs, rows: int) -> tuple[Bool[Array, " lanes"], Float[Array, " lanes"]]:
    """Whether more costs are dwarfed than chance would explain, and the largest of them."""
    sizes = _sizes(costs)
    is_dwarfed = (sizes >= 0) & (sizes < settle(fold(jnp.maximum, sizes)) * _DWARFED)
    largest = fold(jnp.maximum, jnp.where(is_dwarfed, sizes, 0))
    count = fold(jnp.add, is_dwarfed.astype(jnp.int32))
    return (largest > 0) & (count >= _beyond_chance(len(sizes), rows)), largest


def _lowered(table: Table, costs: Costs, spare: Bool[Array, "columns 1"], rows: int) -> Costs:
    is_suspect, dwarfed = _dwarfed(costs, rows)
    sizes, line = _sizes(costs), _HUGE * dwarfed
    ordinary = jnp.where(sizes > line, 0, sizes).max(axis=0)
    # The stand-in for an unseen arm's infinity, at 2 * rows times the others, is no padding.
    line = jnp.where(is_suspect & (sizes.max(axis=0) > 64 * rows * ordinary), line, jnp.inf)

    def shared(costs: Costs, per: str) -> Array:
        """The huge cost that each row or column has in all its cells, or 0."""
        low = table.least(costs, lambda at: at.costs, per=per)
        high = -table.least(
            costs, lambda at: jnp.where(at.costs < jnp.inf, -at.costs, jnp.inf), per=per
        )
        return jnp.where(low > line, low, jnp.where(high < -line, high, 0))

    cells = table.cells(costs)
    costs -= cells.of_row(shared(costs, "row"))
    costs -= cells.of_column(jnp.where(spare, 0, shared(costs, "column")))

    # If the huge costs that are left are nearly equal, a matching first takes as few as it can.
    # It does so for any size that outweighs the rest of a sum, so they may shrink to that.
    sizes = _sizes(costs)
    least = jnp.where(sizes > line, sizes, jnp.inf).min(axis=0)
    rest = jnp.maximum(jnp.where(sizes > line, sizes - least, sizes), 0).max(axis=0)
    enough = 4 * rows * rest
    shrinks = (jnp.abs(costs) > line) & (costs < jnp.inf) & (least > 2 * enough)
    return jnp.where(shrinks, jnp.sign(costs) * ((jnp.abs(costs) - least) + enough), costs)
