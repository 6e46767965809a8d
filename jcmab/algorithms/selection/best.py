"""The best one or the best k of a list of scores, with ties broken uniformly at random."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jcmab.algorithms.selection.threshold import Cut, as_ordered_integers
from jcmab.lanes import KeyWords, bitsets, fold, per_run, row_numbers, settle
from jcmab.random.threefry import to_below, word

SUM_TOLERANCE = 5e-7
"""Float32 sums this close, relatively, tie: else the order of their terms would pick the winner."""


def in_precision(tolerance: float, dtype: Any) -> float:
    """A `tolerance` for float32, narrowed to as many units in the last place of a wider `dtype`."""
    return tolerance * min(1.0, float(jnp.finfo(dtype).eps / jnp.finfo(jnp.float32).eps))


@per_run
def argmax(
    key: KeyWords,
    scores: Float[Array, "items lanes"],
    draw: Int[Array, " lanes"] | int = 0,
    *,
    tolerance: float = 0.0,
) -> Int[Array, " lanes"]:
    """A uniformly random item among those within `tolerance`, relatively, of the best.

    Calls with one key are independent if their `draw` differs.
    """
    best = settle(fold(jnp.maximum, scores))
    tolerance = in_precision(tolerance, scores.dtype) if tolerance else 0.0
    floor = best * jnp.where(best > 0, 1 - tolerance, 1 + tolerance).astype(best.dtype)
    tied = bitsets.pack(scores >= floor)
    return bitsets.nth(tied, settle(to_below(word(key, draw), bitsets.count(tied)))[None])[0]


@per_run
def top_k(key: KeyWords, scores: Float[Array, "items lanes"], *, k: int) -> Int[Array, "k lanes"]:
    """The k best items, in no set order; uniformly random among the best sets."""
    cut = Cut.of(settle(as_ordered_integers(scores)), k)
    slot, spare = row_numbers(k), cut.num_tied - cut.wanted

    def draw_rank(step: Int[Array, ""], ranks: Int[Array, "k lanes"]) -> Int[Array, "k lanes"]:
        """A step of Floyd's algorithm for distinct ranks. With none to spare, it does nothing."""
        drawn = settle(to_below(word(key, step), spare + step + 1))
        repeats = settle(fold(jnp.add, ((ranks == drawn) & (slot < step)).astype(jnp.int32)))
        fresh = jnp.where(repeats > 0, spare + step, drawn)
        return lax.dynamic_update_index_in_dim(ranks, fresh, step, 0)

    steps = jnp.where(spare > 0, cut.wanted, 0).max()
    in_order = jnp.broadcast_to(slot, (k, len(spare)))
    return cut.items(lax.fori_loop(jnp.int32(0), steps, draw_rank, in_order))
