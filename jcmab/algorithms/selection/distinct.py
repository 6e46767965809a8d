"""Whether a list repeats an item."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jcmab.lanes import addresses, bitsets, fold, per_run


@per_run
def are_distinct(
    listed: Int[Array, "slots lanes"], kept: Bool[Array, "slots lanes"], *, items: int
) -> Bool[Array, " lanes"]:
    """Whether the slots that are `kept` hold distinct numbers from 0 to `items` - 1."""
    inside = addresses.clipped(listed, items)
    # An item that comes twice sets fewer than two bits, whether they are joined or added.
    members = bitsets.from_list(inside, kept & (inside == listed), items)
    return bitsets.count(members) == fold(jnp.add, kept.astype(jnp.int32))
