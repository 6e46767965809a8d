"""Sampling reverse-reachable sets, as a bit for each candidate and set, and covering them."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jcmab.algorithms.reach.packed import Reach
from jcmab.algorithms.selection.best import argmax
from jcmab.lanes import KeyWords, addresses, row_numbers, runs_last, settle, take_shared
from jcmab.random.packed_bernoulli import flip_words
from jcmab.random.threefry import child, to_below, word
from jcmab.structures.influence import BATCH_WORDS, Influence

BATCH_SAMPLES = 32 * BATCH_WORDS


def most_samples(influence: Influence) -> int:
    """The most sets that one run may keep: 2^27, or as many as fit in 2 GiB."""
    return min(2**27, 2**34 // influence.num_clusters)


def bytes_needed(influence: Influence, samples: int) -> int:
    """The memory that `greedy_seeds` takes for one run."""
    (batches, words), reach = _batches(samples), influence.backward
    return 4 * words * (len(reach.edge) + 2 * reach.num_rows + batches * influence.num_clusters)


@runs_last
def greedy_seeds(
    influence: Influence,
    key: KeyWords,
    weights: Float[Array, "arms lanes"],
    root_chance: Float[Array, " lanes"] | None = None,
    *,
    samples: int,
) -> Int[Array, "k lanes"]:
    """The greedy cover of `samples` fresh sets, each of the nodes that activate some root.

    A set has one uniformly random root; or, given `root_chance`, each node with that chance. A
    chance of 0, in all lanes alike, asks for a pilot: half as many sets, with one root each.
    """
    reach, (batches, size) = influence.backward, _batches(samples)
    chances = reach.by_slot(weights)
    is_pilot = root_chance is not None and root_chance[0] == 0
    used = batches if root_chance is None else jnp.where(is_pilot, -(-batches // 2), batches)

    def roots_of(words: Int[Array, " words"]) -> UInt32[Array, "rows words lanes"]:
        single = partial(_single_roots, key, words, reach, samples)
        if root_chance is None:
            return single()
        return lax.cond(is_pilot, single, partial(_many_roots, key, words, reach, root_chance))

    # The key's draw 0 breaks ties and draw 1 picks roots, so the coins start at their word 1.
    def add_batch(batch: Int[Array, ""], members: Array) -> Array:
        words = (batch * size + jnp.arange(size)).astype(jnp.int32)
        reached = reach.spread(roots_of(words), flip_words(key, chances, words + 1))
        found = take_shared(reached, influence.candidate_rows(reach))
        return lax.dynamic_update_index_in_dim(members, found, batch, 0)

    empty = jnp.zeros((batches, influence.num_clusters, size, weights.shape[-1]), jnp.uint32)
    return _greedy_cover(key, lax.fori_loop(0, used, add_batch, empty), influence.k)


def _batches(samples: int) -> tuple[int, int]:
    """How many batches hold `samples`, and how many words each has."""
    batches = -(-samples // BATCH_SAMPLES)
    return batches, -(-samples // (32 * batches))


def _single_roots(
    key: KeyWords, words: Int[Array, " words"], reach: Reach, samples: int
) -> UInt32[Array, "rows words lanes"]:
    """Each sample's bit, at a uniformly random node. Bits past the last sample are nowhere."""
    lanes, bit = len(key.high), row_numbers(32)[..., None]
    sample = 32 * words[:, None] + bit
    marks = (sample < samples).astype(jnp.uint32) << bit.astype(jnp.uint32)
    rows = take_shared(reach.row, settle(to_below(word(key, sample, 1), len(reach.row))))
    unmarked = jnp.zeros((reach.num_rows, len(words), lanes), jnp.uint32)
    return addresses.add(
        unmarked, addresses.of(rows * len(words) + row_numbers(len(words)), lanes), marks
    )


def _many_roots(
    key: KeyWords, words: Int[Array, " words"], reach: Reach, chance: Float[Array, " lanes"]
) -> UInt32[Array, "rows words lanes"]:
    """Each sample's bit, at each node with this `chance`."""
    is_node = jnp.zeros((reach.num_rows, 1), jnp.float32).at[reach.row].set(1)
    return flip_words(child(key, 0), is_node * chance, words)


def _greedy_cover(
    key: KeyWords, members: UInt32[Array, "batches candidates words lanes"], k: int
) -> Int[Array, "k lanes"]:
    """k times, a uniformly random candidate among those that lie in the most unmet sets."""
    count, lanes = members.shape[1], members.shape[-1]

    def add_seed(state: tuple[Array, Array], slot: Int[Array, ""]) -> tuple[Any, Array]:
        unmet, chosen = state

        def count_batch(batch: Int[Array, ""], gains: Array) -> Array:
            hits = lax.population_count(members[batch] & unmet[batch])
            return gains + hits.astype(jnp.int32).sum(axis=1, dtype=jnp.int32)

        gains = lax.fori_loop(0, len(members), count_batch, jnp.zeros((count, lanes), jnp.int32))
        best = argmax.kernel(key, settle(jnp.where(chosen, -1, gains)), slot)
        met = jnp.take_along_axis(members, best[None, None, None], axis=1, mode="clip")
        return (unmet & ~met, chosen | (row_numbers(count) == best)), best

    start = ~jnp.zeros_like(members[:, :1]), jnp.zeros((count, lanes), bool)
    return lax.scan(add_seed, start, jnp.arange(k, dtype=jnp.int32))[1]
