"""The best one or the best k of a list of scores, with ties broken uniformly at random."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jcmab.algorithms import bitsets
from jcmab.algorithms.threshold import as_ordered_integers, kth_largest
from jcmab.lanes import KeyWords, fold, row_numbers, runs_last, settle
from jcmab.random.threefry import to_below, word

SUM_TOLERANCE = 5e-7
"""Float32 sums this close, relatively, tie: else the order of their terms would pick the winner."""


@runs_last
def argmax(
    _: None,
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
    floor = best * jnp.where(best > 0, 1 - tolerance, 1 + tolerance).astype(best.dtype)
    tied = bitsets.pack(scores >= floor)
    return bitsets.nth(tied, settle(to_below(word(key, draw), bitsets.count(tied)))[None])[0]


@runs_last
def top_k(
    _: None, key: KeyWords, scores: Float[Array, "items lanes"], *, k: int
) -> Int[Array, "k lanes"]:
    """The k best items, in ascending order of item; uniformly random among the best sets."""
    values = settle(as_ordered_integers(scores))
    threshold = kth_largest(values, k)
    chosen = bitsets.pack(values >= threshold)
    surplus = bitsets.count(chosen) - k
    tied = bitsets.pack(values == threshold)
    dropped = _random_subset(key, tied, surplus)
    return bitsets.nth(chosen & ~dropped, jnp.broadcast_to(row_numbers(k), (k, len(threshold))))


def _random_subset(
    key: KeyWords, members: UInt32[Array, "words lanes"], size: Int[Array, " lanes"]
) -> UInt32[Array, "words lanes"]:
    """A uniformly random subset of `size` members; it draws that or its complement, if smaller."""
    available = bitsets.count(members)
    draws = jnp.minimum(size, available - size)

    def remove_one(done: Int[Array, ""], left: Array) -> Array:
        rank = settle(to_below(word(key, done), available - done))
        item = bitsets.nth(left, rank[None])
        bit = (done < draws).astype(jnp.uint32) << (item & 31).astype(jnp.uint32)
        return jnp.where(item >> 5 == row_numbers(len(left)), left ^ bit, left)

    left = lax.fori_loop(jnp.int32(0), draws.max(), remove_one, members)
    return jnp.where(draws == size, members ^ left, left)
