"""Best paths to a target: value every node, choose an arc at each, and follow the choices."""

from collections.abc import Callable
from functools import reduce

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jcmab.algorithms import bitsets
from jcmab.algorithms.segments import Segments, size_order
from jcmab.algorithms.selection import SUM_TOLERANCE
from jcmab.lanes import fold, settle, take, take_shared
from jcmab.random.threefry import to_below

_FEW_ARCS = 4
_PATH_TOLERANCE = 4e-6
"""The most that near-ties may lose along a whole path, relatively."""


class Arcs(eqx.Module):
    """The arcs that leave each node. Every node but the target has one.

    Args:
        tails, heads, arms: The ends of each arc and its arm; two opposite arcs may share an arm.
        source, target: Node numbers, which run from 0 without gaps.
        num_arms: The number that pads a path.
        rows: Where the caller keeps each node's value; by default, in the order of `by_tail`.
        draws: Which random word each node uses; by default its row.
    """

    by_tail: Segments
    """The arm, the rows of tail and head, and the draw of each arc."""
    crossing: Int[Array, " arms+1"]
    """The exclusive or of an arm's ends, which turns either into the other."""
    source: Int[Array, ""]
    target: Int[Array, ""]
    num_nodes: int = eqx.field(static=True)

    def __init__(
        self,
        tails: Int[np.ndarray, " arcs"],
        heads: Int[np.ndarray, " arcs"],
        arms: Int[np.ndarray, " arcs"],
        source: int,
        target: int,
        num_arms: int,
        rows: Int[np.ndarray, " nodes"] | None = None,
        draws: Int[np.ndarray, " nodes"] | None = None,
    ):
        # A loop at the target pads paths that arrive early.
        tails, heads = np.append(tails, target), np.append(heads, target)
        arms = np.append(arms, num_arms)
        self.num_nodes = int(tails.max()) + 1
        place = np.argsort(size_order(tails, self.num_nodes)).astype(np.int32)
        rows = place if rows is None else rows
        draws = rows if draws is None else draws
        self.by_tail = Segments(
            tails, self.num_nodes, (arms, rows[tails], rows[heads], draws[tails])
        )
        crossing = np.zeros(num_arms + 1, np.int32)
        crossing[arms] = place[tails] ^ place[heads]
        self.crossing = crossing  # type: ignore[assignment]
        self.source, self.target = place[source], place[target]

    def choose(
        self,
        score: Callable[[Array, Array, Array], Float[Array, "*arcs lanes"]],
        words: UInt32[Array, "draws lanes"],
        steps: int,
    ) -> Int[Array, "nodes lanes"]:
        """Each node's arm with the best `score(arm, tail, head)`, uniformly at random among ties."""
        tolerance = min(SUM_TOLERANCE, _PATH_TOLERANCE / steps)
        choices = []
        for (arms, tails, heads, draws), filled in zip(
            self.by_tail.tables, self.by_tail.filled, strict=True
        ):

            def scores(at, table=(arms, tails, heads), filled=filled):  # type: ignore[no-untyped-def]
                found = score(*(column[at] for column in table))
                return (
                    found if filled is None else jnp.where(filled[at][..., None], found, -jnp.inf)
                )

            luck = take_shared(words, draws[0])
            if len(arms) <= _FEW_ARCS:
                choices.append(
                    _among_few([scores(i) for i in range(len(arms))], arms, luck, tolerance)
                )
            else:
                choices.append(_among_many(scores(slice(None)), arms, luck, tolerance))
        return jnp.concatenate(choices)

    def follow(self, choices: Int[Array, "nodes lanes"], steps: int) -> Int[Array, "steps lanes"]:
        """The arms met on following `choices` from the source, padded to `steps`."""

        def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            done, node, path = state
            arm = take(choices, node)
            path = lax.dynamic_update_index_in_dim(path, arm, done, 0)
            return done + 1, node ^ take_shared(self.crossing, arm), path

        def under_way(state: tuple[Array, Array, Array]) -> Bool[Array, ""]:
            return (state[0] < steps) & (state[1] != self.target).any()

        start = jnp.full_like(choices[0], self.source)
        path = jnp.full((steps, len(start)), len(self.crossing) - 1, jnp.int32)
        return lax.while_loop(under_way, step, (jnp.int32(0), start, path))[2]


def _floor(best: Float[Array, "*shape"], tolerance: float) -> Float[Array, "*shape"]:
    return best - tolerance * jnp.abs(best)


def _among_few(scores: list[Array], arms: Array, luck: Array, tolerance: float) -> Array:
    floor = _floor(reduce(jnp.maximum, scores), tolerance)
    tied = [(score >= floor).astype(jnp.int32) for score in scores]
    rank = to_below(luck, reduce(jnp.add, tied))
    choice = jnp.broadcast_to(arms[0][:, None], luck.shape)
    for passed, arm in zip(tied, arms[1:], strict=False):
        rank -= passed
        choice = jnp.where(rank >= 0, arm[:, None], choice)
    return choice


def _among_many(scores: Array, arms: Array, luck: Array, tolerance: float) -> Array:
    scores = settle(scores).reshape(len(arms), -1)
    tied = bitsets.pack(scores >= settle(_floor(fold(jnp.maximum, scores), tolerance)))
    slot = bitsets.nth(tied, settle(to_below(luck.ravel(), bitsets.count(tied)))[None])
    return take(arms, slot.reshape(luck.shape).T).T
