"""Which nodes of a directed graph can be reached, in many sampled worlds at once."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int, Shaped

from jcmab.algorithms.segments import Segments, size_order
from jcmab.lanes import take_shared


class Reach(eqx.Module):
    """Spreads marks from `sources[i]` to `targets[i]` along each live edge i.

    A mark is a boolean, or a word with a bit for each of 32 worlds. Marks are kept in rows, and
    `row` tells each node's.
    """

    row: Int[Array, " nodes"]
    incoming: Segments
    """Each row's edges, with the rows of their sources."""

    def __init__(
        self, sources: Int[np.ndarray, " edges"], targets: Int[np.ndarray, " edges"], nodes: int
    ):
        row = np.argsort(size_order(targets, nodes)).astype(np.int32)
        self.row = row  # type: ignore[assignment]
        self.incoming = Segments(targets, nodes, (np.arange(len(sources)), row[sources]))

    def spread(
        self, start: Shaped[Array, "rows *worlds"], live: Shaped[Array, "edges *worlds"] | None
    ) -> Shaped[Array, "rows *worlds"]:
        """The marks of `start`, and all that they reach. With None, every edge is live.

        It goes over all edges once for each step of the longest shortest path.
        """
        open_edges = None if live is None else live.reshape(len(live), -1)

        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            marks = state[0]

            def carried(edge: tuple[Array, Array]) -> Array:
                at_source = take_shared(marks, edge[1])
                if open_edges is None:
                    return at_source
                return at_source & take_shared(open_edges, edge[0])

            grown = marks | self.incoming.reduce(jnp.bitwise_or, start.dtype.type(0), carried)
            return grown, (grown != marks).any()

        first = start.reshape(len(start), -1), jnp.bool_(True)
        return lax.while_loop(lambda state: state[1], step, first)[0].reshape(start.shape)
