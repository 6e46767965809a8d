"""The best path of an acyclic graph, by dynamic programming from the target backward."""

from functools import partial, reduce

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jcmab.algorithms.digraph import Digraph
from jcmab.algorithms.paths.routes import Arcs
from jcmab.lanes import KeyWords, runs_last, store, take_shared
from jcmab.lanes.segments import grouped

_TRIP_COST = 8
"""What a trip of the loop costs, in arcs."""
_LARGEST_FAN = 8
_WRITTEN_OUT = 16


class Dag(eqx.Module):
    """An acyclic graph whose arcs all lie between source and target, cut into equal blocks.

    A block holds nodes that depend only on earlier blocks, each with a fixed number of arcs, so
    one loop serves any depth. A node with more arcs is the root of a tree of helper nodes.
    """

    arcs: Arcs
    block_arms: Int[Array, "blocks fan width"]
    """-1 for an arc to a helper node, which gains nothing."""
    block_heads: Int[Array, "blocks fan width"]
    """Rows of values: the target's is 0, and those of the blocks follow."""
    depth: int = eqx.field(static=True)

    def __init__(self, graph: Digraph):
        tails, heights = graph.tails, np.asarray(graph.heights)
        fan = int(np.clip(np.ceil(np.quantile(np.bincount(tails)[tails], 0.5)), 2, _LARGEST_FAN))
        options, stages = _with_helpers(graph, heights, fan)
        width, rows = _pack(stages, fan)
        tables = np.zeros((-(-rows.max() // width) * width + 1, fan, 2), np.int32)
        tables[rows] = np.stack([options[..., 0], rows[options[..., 1]]], axis=-1)
        tables = tables[1:].reshape(-1, width, fan, 2).transpose(3, 0, 2, 1)
        self.block_arms, self.block_heads = np.ascontiguousarray(tables)
        self.depth = int(heights.max())
        # A path meets each height at most once, so the nodes of one height can share a draw.
        self.arcs = Arcs(graph, rows, draws=np.maximum(heights - 1, 0))


@runs_last
def longest_path(
    dag: Dag, key: KeyWords, gains: Float[Array, "arms lanes"]
) -> Int[Array, "depth lanes"]:
    """The arms of a path with the greatest gain, in order and padded."""
    (blocks, _, width), lanes = dag.block_arms.shape, gains.shape[-1]

    def total(values: Array, arms: Array, heads: Array) -> Float[Array, "arcs lanes"]:
        gained = jnp.where(arms[:, None] < 0, 0, take_shared(gains, arms))
        return gained + take_shared(values.reshape(-1, lanes), heads)

    def fill(block: Int[Array, ""], values: Array) -> Array:
        tables = (
            lax.dynamic_index_in_dim(table, block, keepdims=False, allow_negative_indices=False)
            for table in (dag.block_arms, dag.block_heads)
        )
        best = store(reduce(jnp.maximum, map(partial(total, values), *tables))).ravel()
        return lax.dynamic_update_slice_in_dim(
            values, best, (1 + block * width) * lanes, 0, allow_negative_indices=False
        )

    # Flat, as LLVM would copy short rows into it one entry at a time.
    values = jnp.zeros((1 + blocks * width) * lanes, gains.dtype)
    if written_out := blocks <= _WRITTEN_OUT:
        # XLA would turn the first write into a slow padding of the block.
        values = lax.optimization_barrier(values)
    values = lax.fori_loop(0, blocks, fill, values, unroll=written_out)
    values = values.reshape(-1, lanes)
    choices = dag.arcs.choose(
        lambda arm, _, head: take_shared(gains, arm) + take_shared(values, head),
        key,
        dag.depth,
    )
    return dag.arcs.follow(choices, dag.depth)


def _with_helpers(
    graph: Digraph, heights: Int[np.ndarray, " nodes"], fan: int
) -> tuple[Int[np.ndarray, "nodes fan 2"], Int[np.ndarray, " nodes"]]:
    """Exactly `fan` pairs of arm and head for each node and helper, and when each can be valued."""
    leaving, pairs = grouped(graph.tails, len(heights)), np.c_[graph.arms, graph.heads]
    options, stages = [[[0, 0]] * fan] * len(heights), [0] * len(heights)

    def filled(some: list[list[int]]) -> tuple[list[list[int]], int]:
        return (some * fan)[:fan], 1 + max(stages[head] for _, head in some)

    for node in np.argsort(heights)[1:].tolist():
        own = sorted(pairs[leaving[node]].tolist(), key=lambda pair: stages[pair[1]])
        while len(own) > fan:
            first = len(options)
            for start in range(0, len(own), fan):
                helper, stage = filled(own[start : start + fan])
                options.append(helper)
                stages.append(stage)
            own = [[-1, helper] for helper in range(first, len(options))]
        options[node], stages[node] = filled(own)
    return np.array(options), np.array(stages)


def _pack(stages: Int[np.ndarray, " nodes"], fan: int) -> tuple[int, Int[np.ndarray, " nodes"]]:
    """The width of a block that wastes least, and each node's row; a stage starts a new block."""
    sizes = np.bincount(stages)[1:]
    widths = np.unique(np.geomspace(1, sizes.max(), 32).round().astype(int))
    width = int(min(widths, key=lambda w: (-(-sizes // w)).sum() * (_TRIP_COST + fan * w)))
    padding = np.concatenate([[0, 0], np.cumsum(-sizes % width)])
    return width, np.argsort(np.argsort(stages, kind="stable")) + padding[stages]
