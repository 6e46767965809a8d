"""The exact expected spread on a tiny graph, as a sum over every set of live edges."""

from functools import reduce

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jcmab.lanes import settle

MAX_EXACT_EDGES = 16
"""The most edges for which all worlds are listed. Their ends fit the bits of one word."""


class AllWorlds(eqx.Module):
    """What each node reaches in each world. Edge i is live in world w if bit i of w is set."""

    ends: Int[Array, " ends"]
    """The nodes that have an edge."""
    reached: UInt32[Array, "ends worlds"]
    """Sets of places in `ends`."""

    def __init__(self, edges: Int[np.ndarray, "edges 2"]):
        ends, places = np.unique(edges, return_inverse=True)
        worlds = np.arange(2 ** len(edges), dtype=np.uint32)
        reached = np.outer(1 << np.arange(len(ends)), np.ones_like(worlds)).astype(np.uint32)
        for _ in edges:
            for edge, (tail, head) in enumerate(places.reshape(-1, 2)):
                reached[tail] |= reached[head] * (worlds >> edge & 1)
        self.ends, self.reached = ends.astype(np.int32), reached  # type: ignore[assignment]

    def expected_spread(
        self, seeds: Int[Array, " k"], means: Float[Array, " edges"]
    ) -> Float[Array, ""]:
        """The mean number of nodes that `seeds` reach, in the precision of `means`."""
        seeded = (seeds[:, None] == self.ends).any(axis=0)
        active = reduce(lax.bitwise_or, settle(seeded.astype(jnp.uint32))[:, None] * self.reached)
        spreads = lax.population_count(active).astype(jnp.int32).astype(means.dtype)
        for edge in reversed(range(len(means))):
            blocked, live = jnp.split(settle(spreads), 2)
            spreads = blocked + means[edge] * (live - blocked)
        return spreads[0] + (len(seeds) - seeded.sum()).astype(means.dtype)
