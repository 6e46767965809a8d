"""Random priorities that break ties between items, whatever their numbers."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Int32

from jcmab.lanes import KeyWords, row_numbers, settle
from jcmab.random.threefry import to_below, word

TICKET_BITS = 30


class Tickets(NamedTuple):
    """A distinct random number below 2^30 for each item. Its lowest bits name the item."""

    values: Int32[Array, "items lanes"]
    shift: Int32[Array, " lanes"]
    """Items are renumbered from a random start, so that equal random bits favour none."""

    @classmethod
    def draw(cls, key: KeyWords, count: int, draw: int) -> "Tickets":
        """Tickets for `count` items. Calls with one key are independent if their `draw` differs."""
        items, name_bits = row_numbers(count), (count - 1).bit_length()
        shift = settle(to_below(word(key, count, draw), count))
        luck = (word(key, items, draw) >> (32 - TICKET_BITS + name_bits)).astype(jnp.int32)
        names = jnp.where(items < shift, items + count, items) - shift
        return cls(settle(luck << name_bits | names), shift)

    @property
    def name_bits(self) -> int:
        """How many of the lowest bits name the item."""
        return (len(self.values) - 1).bit_length()

    def scrambler(self, luck: Int32[Array, "*slots lanes"]) -> Int32[Array, "*slots lanes"]:
        """Bits made from `luck` whose exclusive or with the tickets reorders them, names intact."""
        return (luck << self.name_bits) & ((1 << TICKET_BITS) - 1)

    def holder(self, ticket: Int32[Array, "*slots lanes"]) -> Int32[Array, "*slots lanes"]:
        """The item that holds `ticket`. Bits from the 30th up are ignored."""
        count = len(self.values)
        item = (ticket & ((1 << self.name_bits) - 1)) + self.shift
        return jnp.where(item < count, item, item - count)
