"""Random priorities that break ties between items, whatever their numbers."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Int32

from jcmab.lanes import KeyWords, row_numbers, settle
from jcmab.random.threefry import to_below, word

PRIORITY_BITS = 30


class TiePriorities(NamedTuple):
    """A distinct random number below 2^30 for each item. Its lowest bits name the item."""

    values: Int32[Array, "items lanes"]
    shift: Int32[Array, " lanes"]
    """Items are renumbered from a random start, so that equal random bits favour none."""

    @classmethod
    def draw(cls, key: KeyWords, count: int, draw: int) -> "TiePriorities":
        """Priorities for `count` items, independent of those with another `draw` or key."""
        items, name_bits = row_numbers(count), (count - 1).bit_length()
        shift = settle(to_below(word(key, count, draw), count))
        luck = (word(key, items, draw) >> (32 - PRIORITY_BITS + name_bits)).astype(jnp.int32)
        names = jnp.where(items < shift, items + count, items) - shift
        return cls(settle(luck << name_bits | names), shift)

    @property
    def name_bits(self) -> int:
        """How many of the lowest bits name the item."""
        return (len(self.values) - 1).bit_length()

    def scrambler(self, luck: Int32[Array, "*slots lanes"]) -> Int32[Array, "*slots lanes"]:
        """Bits from `luck`, whose exclusive or reorders the priorities and keeps their names."""
        return (luck << self.name_bits) & ((1 << PRIORITY_BITS) - 1)

    def holder(self, priority: Int32[Array, "*slots lanes"]) -> Int32[Array, "*slots lanes"]:
        """The item that holds `priority`. Bits from the 30th up are ignored."""
        count = len(self.values)
        item = (priority & ((1 << self.name_bits) - 1)) + self.shift
        return jnp.where(item < count, item, item - count)
