"""Best paths to a target: value every node, choose an arc at each, and follow the choices."""

from collections.abc import Callable
from functools import reduce

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jcmab.algorithms.digraph import Digraph
from jcmab.algorithms.selection.best import SUM_TOLERANCE, in_precision
from jcmab.lanes import (
    KeyWords,
    addresses,
    bitsets,
    fold,
    row_numbers,
    settle,
    store,
    take,
    take_shared,
)
from jcmab.lanes.segments import Segments, size_order
from jcmab.random.threefry import to_below, word

_FEW_ARCS = 4
_STEPS_A_TRIP = 16
_PATH_TOLERANCE = 4e-6
"""The most that near-ties may lose along a whole path, relatively."""


class Arcs(eqx.Module):
    """The arcs that leave each node. Every node but the target has one.

    Args:
        graph: The graph. Its number of arms pads a path.
        rows: Where the caller keeps each node's value; by default, in the order of `by_tail`.
        draws: Which random draw each node uses; by default its row.
    """

    by_tail: Segments
    """The move, the rows of tail and head, and the draw of each arc."""
    leads_to: Int[Array, " moves"]
    """The node that each move reaches. Arm i has the moves 2i and 2i + 1, one each way."""
    source: Int[Array, ""]
    target: Int[Array, ""]
    num_nodes: int = eqx.field(static=True)
    num_draws: int = eqx.field(static=True)
    draws_a_word: int = eqx.field(static=True)

    def __init__(
        self,
        graph: Digraph,
        rows: Int[np.ndarray, " nodes"] | None = None,
        draws: Int[np.ndarray, " nodes"] | None = None,
    ):
        # A loop at the target pads paths that arrive early.
        tails, heads = np.append(graph.tails, graph.target), np.append(graph.heads, graph.target)
        arms = np.append(graph.arms, graph.num_arms)
        self.num_nodes = graph.num_nodes
        place = np.argsort(size_order(tails, self.num_nodes)).astype(np.int32)
        rows = place if rows is None else rows
        draws = rows if draws is None else draws
        # A choice between two arcs needs only one random bit.
        self.num_draws = int(draws.max()) + 1
        self.draws_a_word = 32 if np.bincount(tails).max() <= 2 else 1
        moves = 2 * arms + (tails < heads)
        self.by_tail = Segments(
            tails, self.num_nodes, (moves, rows[tails], rows[heads], draws[tails])
        )
        leads_to = np.zeros(2 * graph.num_arms + 1, np.int32)
        leads_to[moves] = place[heads]
        self.leads_to = leads_to  # type: ignore[assignment]
        self.source, self.target = place[graph.source], place[graph.target]

    def choose(
        self,
        score: Callable[[Array, Array, Array], Float[Array, "*arcs lanes"]],
        key: KeyWords,
        steps: int,
    ) -> Int[Array, "nodes lanes"]:
        """Each node's move with the best `score(arm, tail, head)`; uniform among ties."""
        tolerance = min(SUM_TOLERANCE, _PATH_TOLERANCE / steps)
        words = store(word(key, row_numbers(-(-self.num_draws // self.draws_a_word))))

        def choose_in(table: tuple[Array, ...], filled: Array | None) -> Array:
            moves, tails, heads, draws = table

            def scores(at: int | slice) -> Array:
                found = score(moves[at] >> 1, tails[at], heads[at])
                return found if filled is None else jnp.where(filled[at, :, None], found, -jnp.inf)

            index, shift = jnp.divmod(draws[0], self.draws_a_word)
            luck = take_shared(words, index) << shift[:, None].astype(jnp.uint32)
            if len(moves) <= _FEW_ARCS:
                return _among_few(list(map(scores, range(len(moves)))), moves, luck, tolerance)
            return _among_many(scores(slice(None)), moves, luck, tolerance)

        return jnp.concatenate(list(map(choose_in, self.by_tail.tables, self.by_tail.filled)))

    def follow(self, choices: Int[Array, "nodes lanes"], steps: int) -> Int[Array, "steps lanes"]:
        """The arms met on following `choices` from the source, padded to `steps`."""
        lanes, trips = choices.shape[-1], -(-steps // _STEPS_A_TRIP)
        stride, choices = -(-steps // trips), store(choices)

        def advance(move: Int[Array, " lanes"]) -> Int[Array, "stride lanes"]:
            moves = [move]
            for _ in range(stride - 1):
                moves.append(after(moves[-1]))
            return jnp.stack(moves)

        def after(move: Int[Array, " lanes"]) -> Int[Array, " lanes"]:
            node = addresses.read(jnp.asarray(self.leads_to), move)
            return addresses.read_rows(choices, node)

        def trip(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            done, move, path = state
            moves = advance(move)
            return (
                done + stride,
                after(moves[-1]),
                lax.dynamic_update_slice_in_dim(path, moves, done, 0),
            )

        def under_way(state: tuple[Array, Array, Array]) -> Bool[Array, ""]:
            return (state[0] < steps) & (state[1].min() < rest)

        first, rest = choices[self.source], len(self.leads_to) - 1
        if trips == 1:
            return advance(first) >> 1
        path = jnp.full((trips * stride, lanes), rest, jnp.int32)
        return lax.while_loop(under_way, trip, (jnp.int32(0), first, path))[2][:steps] >> 1


def _floor(best: Float[Array, "*shape"], tolerance: float) -> Float[Array, "*shape"]:
    return best - in_precision(tolerance, best.dtype) * jnp.abs(best)


def _among_few(scores: list[Array], moves: Array, luck: Array, tolerance: float) -> Array:
    floor = _floor(reduce(jnp.maximum, scores), tolerance)
    tied = [(score >= floor).astype(jnp.int32) for score in scores]
    count = reduce(jnp.add, tied)
    # The same rank either way, but the wide product in `to_below` is slow.
    rank = (luck >> 31).astype(jnp.int32) * (count - 1) if len(tied) == 2 else to_below(luck, count)
    choice = jnp.broadcast_to(moves[0][:, None], luck.shape)
    for passed, move in zip(tied, moves[1:], strict=False):
        rank -= passed
        choice = jnp.where(rank >= 0, move[:, None], choice)
    return choice


def _among_many(scores: Array, moves: Array, luck: Array, tolerance: float) -> Array:
    scores = settle(scores).reshape(len(moves), -1)
    tied = bitsets.pack(scores >= settle(_floor(fold(jnp.maximum, scores), tolerance)))
    slot = bitsets.nth(tied, settle(to_below(luck.ravel(), bitsets.count(tied)))[None])
    return take(moves, slot.reshape(luck.shape).T).T
