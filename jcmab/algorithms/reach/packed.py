"""Which nodes of a directed graph can be reached, in many sampled worlds at once."""

from functools import reduce

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int, Shaped

from jcmab.lanes import row_numbers, take_shared

_MOST_BLOCKS, _LEAST_BLOCK_SIZE = 32, 32
_NO_EDGE = -1


class Reach(eqx.Module):
    """Spreads marks from `sources[i]` to `targets[i]` along each live edge i.

    A mark is a boolean, or a word with a bit for each of 32 worlds. Marks are kept in rows, and
    every row has the same few slots that it collects from, so one small kernel serves any graph. A
    node with more edges than slots collects through a tree of helper rows. Rows are updated block
    by block, and later blocks already see the new marks.
    """

    row: Int[Array, " nodes"]
    """Where each node's mark is."""
    source: Int[Array, "blocks width size"]
    """The row that each slot reads."""
    edge: Int[Array, " slots"]
    """The edge that each slot stands for, if any."""

    def __init__(
        self, sources: Int[np.ndarray, " edges"], targets: Int[np.ndarray, " edges"], nodes: int
    ):
        width = 4 if len(sources) < 8 * nodes else 8
        edges, owner, height = np.arange(len(sources)), np.arange(nodes), np.zeros(nodes, int)
        while True:
            order = np.argsort(targets, kind="stable")
            sources, targets, edges = sources[order], targets[order], edges[order]
            counts = np.bincount(targets, minlength=len(owner))
            place = np.arange(len(targets)) - (np.cumsum(counts) - counts)[targets]
            if counts.max() <= width:
                break
            # A helper takes `width` edges off its row, and gives it one back.
            helpers = np.minimum((counts - 2) // (width - 1), counts // width).clip(0)
            parents = np.repeat(np.arange(len(owner)), helpers)
            first = len(owner) + np.cumsum(helpers) - helpers
            moved = place < width * helpers[targets]
            targets = np.r_[np.where(moved, first[targets] + place // width, targets), parents]
            sources = np.r_[sources, len(owner) + np.arange(len(parents))]
            edges = np.r_[edges, np.full(len(parents), _NO_EDGE)]
            owner, height = np.r_[owner, parents], np.r_[height + (helpers > 0), height[parents]]

        blocks = int(np.clip(len(owner) // _LEAST_BLOCK_SIZE, 1, _MOST_BLOCKS))
        size = -(-len(owner) // blocks)
        # A row comes some blocks after its helpers, so that one pass carries a mark up a tree.
        turn = np.cumsum(np.bincount(owner))[owner] + 2 * size * height
        row = np.argsort(np.argsort(turn, kind="stable")).astype(np.int32)
        # An unused slot reads its own row, which changes nothing.
        tables = np.tile(np.arange(blocks * size, dtype=np.int32), (2, width, 1))
        tables[1] = _NO_EDGE
        tables[:, place, row[targets]] = row[sources], edges
        source, edge = tables.reshape(2, width, blocks, size).swapaxes(1, 2).copy()
        self.row, self.source, self.edge = row[:nodes], source, edge.ravel()  # type: ignore[assignment]

    @property
    def num_rows(self) -> int:
        """How many rows of marks there are."""
        return self.source.shape[0] * self.source.shape[2]

    def by_slot(self, chances: Shaped[Array, "edges lanes"]) -> Shaped[Array, "slots lanes"]:
        """The edges' `chances` of being live, or booleans, in the order that `spread` reads."""
        certain = jnp.ones((), chances.dtype)
        return jnp.where(self.edge[:, None] == _NO_EDGE, certain, take_shared(chances, self.edge))

    def spread(
        self, start: Shaped[Array, "rows *worlds"], live: Shaped[Array, "slots *worlds"] | None
    ) -> Shaped[Array, "rows *worlds"]:
        """The marks of `start`, and all that they reach. With None, every edge is live.

        It passes over all slots until nothing changes: at most about once for each step of the
        longest shortest path.
        """
        blocks, width, size = self.source.shape

        def collect(marks: Array, block: Int[Array, ""]) -> Shaped[Array, "size worlds"]:
            arriving = [take_shared(marks, rows) for rows in jnp.asarray(self.source)[block]]
            if live is not None:
                slots = (block * width + row_numbers(width)) * size + jnp.arange(size)
                passable = [take_shared(live.reshape(len(live), -1), each) for each in slots]
                arriving = list(map(lax.bitwise_and, arriving, passable))
            own = lax.dynamic_slice_in_dim(marks, block * size, size)
            return reduce(lax.bitwise_or, arriving, own)

        # A block is written one trip late. Were it written at once, XLA would copy all marks.
        def update_block(block: Int[Array, ""], state: tuple[Array, ...]) -> tuple[Array, ...]:
            marks, pending, counts = state
            counts += lax.population_count(pending.astype(jnp.uint32))
            marks = lax.dynamic_update_slice_in_dim(marks, pending, block * size, 0)
            return marks, collect(marks, lax.rem(block + 1, jnp.int32(blocks))), counts

        def one_pass(state: tuple[Array, ...]) -> tuple[Array, ...]:
            marks, pending, before, _ = state
            marks, pending, counts = lax.fori_loop(
                jnp.int32(0), jnp.int32(blocks), update_block, (marks, pending, 0 * before)
            )
            return marks, pending, counts, (counts != before).any()

        marks = start.reshape(len(start), -1)
        uncounted = ~jnp.zeros(marks[:size].shape, jnp.uint32)
        first: tuple[Array, ...] = marks, marks[:size], uncounted, jnp.bool_(True)
        return lax.while_loop(lambda state: state[-1], one_pass, first)[0].reshape(start.shape)
