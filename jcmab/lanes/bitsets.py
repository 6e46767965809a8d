"""Sets of items as 32-bit words: item i is bit i % 32 of word i // 32. All arrays have lanes."""

from itertools import accumulate
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

from jcmab.lanes import addresses, fold, row_numbers, settle, store, take

# Beyond this many words, a per-lane lookup beats looking at every word.
_FEW_WORDS = 8
_FAN = 4


def num_words(items: int) -> int:
    """How many words hold `items` bits."""
    return -(-items // 32)


def pack(members: Bool[Array, "items lanes"]) -> UInt32[Array, "words lanes"]:
    """The set of the items that are true."""
    items, lanes = members.shape
    width = min(items, 32)
    if left_over := items % width:
        # Padding instead would keep the reduction from vectorising.
        return jnp.concatenate([pack(members[:-left_over]), pack(members[-left_over:])])
    rows = members.reshape(-1, width, lanes)
    bits = jnp.where(rows, jnp.uint32(1) << row_numbers(width, jnp.uint32), jnp.uint32(0))
    return lax.reduce(bits, jnp.uint32(0), lax.bitwise_or, (1,))


def unpack(
    words: UInt32[Array, "words lanes"], items: int, width: int = 32
) -> Bool[Array, "items lanes"]:
    """Whether each item is in the set, for words that hold `width` items each."""
    bits = words[:, None] & (jnp.uint32(1) << row_numbers(width, jnp.uint32))
    return (bits != 0).reshape(-1, words.shape[-1])[:items]


def from_list(
    listed: Int[Array, "slots lanes"], kept: Bool[Array, "slots lanes"], items: int
) -> UInt32[Array, "words lanes"]:
    """The set of the distinct items `listed` in the slots that are `kept`."""
    words, lanes = num_words(items), listed.shape[-1]
    bit = store(kept.astype(jnp.uint32) << (listed & 31).astype(jnp.uint32))
    if words > 2 * _FEW_WORDS:
        return addresses.add_to_rows(jnp.zeros((words, lanes), jnp.uint32), listed >> 5, bit)
    placed = jnp.where((listed >> 5)[:, None] == row_numbers(words), bit[:, None], 0)
    return settle(fold(jnp.bitwise_or, placed))


def count(words: UInt32[Array, "words lanes"]) -> Int[Array, " lanes"]:
    """How many items the set has."""
    return settle(fold(jnp.add, _ones(words)))


def nth(words: UInt32[Array, "words lanes"], rank: Int[Array, "slots lanes"]) -> Array:
    """The item in each slot that has `rank` smaller items in the set."""
    if len(words) <= _FEW_WORDS:
        word, before = words[0], jnp.zeros_like(rank[0])
        first = passed = jnp.zeros_like(rank)
        for at in range(1, len(words)):
            before = settle(before + _ones(words[at - 1]))
            later = rank >= before
            word, passed = jnp.where(later, words[at], word), jnp.where(later, before, passed)
            first = jnp.where(later, 32 * at, first)
        rank -= passed
    else:
        found = _narrowed(_ones(words), rank, 32)
        word, first, rank = take(words, found >> 5), found & ~31, found & 31
    for half in (16, 8, 4, 2, 1):
        ones = _ones(word & jnp.uint32(2**half - 1))
        later = rank >= ones
        rank, first = jnp.where(later, rank - ones, rank), jnp.where(later, first + half, first)
        word = jnp.where(later, word >> half, word)
    return settle(first)


def _ones(words: UInt32[Array, "*shape"]) -> Int[Array, "*shape"]:
    return lax.population_count(words).astype(jnp.int32)


def _narrowed(
    counts: Int[Array, "rows lanes"], rank: Int[Array, "slots lanes"], size: int
) -> Array:
    """The row that holds the item of each `rank`, times `size`, plus its rank within that row.

    Each row spans `size` items. Many rows are searched through the counts of groups of them.
    """
    row: Any = 0
    members = list(counts[:-1]) if len(counts) <= _FEW_WORDS else None
    if members is None:
        counts = settle(jnp.pad(counts, ((0, -len(counts) % _FAN), (0, 0))))
        totals = fold(jnp.add, counts.reshape(-1, _FAN, counts.shape[-1]).swapaxes(0, 1))
        found = _narrowed(totals, rank, size * _FAN)
        row, rank = (found >> size.bit_length() - 1) & -_FAN, found & (size * _FAN - 1)
        members = [take(counts, row + place) for place in range(_FAN - 1)]
    passed = jnp.zeros_like(rank)
    for before in accumulate(members):
        row, passed = row + (rank >= before), jnp.where(rank >= before, before, passed)
    return store(row * size + rank - passed)
