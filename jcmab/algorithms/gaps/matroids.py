"""Gaps of top-k sets and spanning forests, from single exchanges.

The best base that holds an arm is one exchange away from a best base. So is a base of the second
best weight, whichever best base one starts from.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jcmab.algorithms.digraph import adjacency
from jcmab.algorithms.forests.on_host import best_forests
from jcmab.algorithms.gaps.ledger import Exchanges, Extreme, Ledger

Gains = Float[np.ndarray, " arms"]
Mask = Bool[np.ndarray, " arms"]
Pair = Int[np.ndarray, "2 arms"]


class Matroid(ABC):
    """A family in which any two actions can be joined by exchanging one arm at a time."""

    interchangeable = False
    """Whether arms of equal gain have equal gaps."""

    @abstractmethod
    def base(self, gains: Gains) -> Mask:
        """An action with the greatest gain."""

    @abstractmethod
    def weakest(self, base: Mask, gains: Gains, slack: float) -> Pair:
        """For each arm outside `base`, the weakest arm that it can replace, and the weakest of
        those that are stronger than that by over `slack`. -1 stands for none."""

    @abstractmethod
    def parallel(self, arm: int, fixed: Mask) -> Mask:
        """The arms that cannot be played with `arm` once the `fixed` ones are played."""


class Uniform(Matroid):
    """Any k arms."""

    interchangeable = True

    def __init__(self, k: int):
        self.k = k

    def base(self, gains: Gains) -> Mask:
        base = np.zeros(len(gains), bool)
        base[np.argpartition(-gains, self.k - 1)[: self.k]] = True
        return base

    def weakest(self, base: Mask, gains: Gains, slack: float) -> Pair:
        first = np.flatnonzero(base)[gains[base].argmin()]
        stronger = np.flatnonzero(base & (gains > gains[first] + slack))
        second = stronger[gains[stronger].argmin()] if len(stronger) else -1
        return np.broadcast_to([[first], [second]], (2, len(gains)))

    def parallel(self, arm: int, fixed: Mask) -> Mask:
        return ~fixed & (fixed.sum() == self.k - 1)


class Graphic(Matroid):
    """The spanning forests of a graph without loops."""

    def __init__(self, edges: Int[np.ndarray, "arms 2"]):
        nodes, ends = np.unique(edges, return_inverse=True)
        self.nodes, self.ends = len(nodes), np.sort(ends.reshape(-1, 2), axis=1).T

    def base(self, gains: Gains) -> Mask:
        return best_forests(self.ends.T, gains[None])[0]

    def weakest(self, base: Mask, gains: Gains, slack: float) -> Pair:
        values = np.append(gains, np.inf)

        def merged(one: Pair, other: Pair) -> Pair:
            arms = np.concatenate([one, other])
            first = np.take_along_axis(arms, values[arms].argmin(axis=0)[None], axis=0)
            arms = np.where(values[arms] > values[first] + slack, arms, -1)
            second = np.take_along_axis(arms, values[arms].argmin(axis=0)[None], axis=0)
            return np.concatenate([first, second])

        # Level j holds each node's ancestor 2^j steps up, and the weakest arms on the way there.
        parent, depth, above = self._rooted(base)
        levels = [(parent, np.stack([above, np.full_like(above, -1)]))]
        while 2 ** len(levels) <= depth.max():
            up, arms = levels[-1]
            levels.append((up[up], merged(arms, arms[:, up])))

        found = np.full(self.ends.shape, -1)
        low, high = np.where(depth[self.ends[0]] > depth[self.ends[1]], self.ends, self.ends[::-1])

        def climb(nodes: np.ndarray, moving: Mask, up: np.ndarray, arms: Pair) -> None:
            found[:, moving] = merged(found[:, moving], arms[:, nodes[moving]])
            nodes[moving] = up[nodes[moving]]

        for up, arms in reversed(levels):
            climb(low, depth[up[low]] >= depth[high], up, arms)
        for step, (up, arms) in enumerate([*reversed(levels), levels[0]]):
            apart = low != high if step == len(levels) else up[low] != up[high]
            climb(low, apart, up, arms)
            climb(high, apart, up, arms)
        return found

    def parallel(self, arm: int, fixed: Mask) -> Mask:
        sides = np.sort(self._components(fixed)[self.ends], axis=0)
        return (sides == sides[:, [arm]]).all(axis=0)

    def _rooted(self, base: Mask) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's parent, its depth, and the arm up to its parent, under one added root."""
        from scipy.sparse.csgraph import dijkstra

        roots = np.unique(self._components(base), return_index=True)[1]
        depth, parent, _ = dijkstra(
            self._matrix(base), False, roots, return_predecessors=True, min_only=True
        )
        parent = np.append(np.where(parent < 0, self.nodes, parent), self.nodes)
        depth, above = np.append(depth.astype(int) + 1, 0), np.full(self.nodes + 1, -1)
        tails, heads = self.ends[:, base]
        above[np.where(depth[tails] > depth[heads], tails, heads)] = np.flatnonzero(base)
        return parent, depth, above

    def _components(self, arms: Mask) -> Int[np.ndarray, " nodes"]:
        from scipy.sparse.csgraph import connected_components

        return connected_components(self._matrix(arms), directed=False)[1]

    def _matrix(self, arms: np.ndarray) -> Any:
        return adjacency(self.ends[0, arms], self.ends[1, arms], self.nodes)


def exchanges(matroid: Matroid, gains: Gains, slack_at: Callable[[float], float]) -> Exchanges:
    """The best bad base and the worst base that hold each arm."""
    ledger, arms, base = Ledger(), np.arange(len(gains)), matroid.base(gains)
    optimum = gains[base].sum()
    slack = slack_at(optimum)
    weakest = matroid.weakest(base, gains, slack)
    leaving, entering = np.where(base, arms, weakest[0]), arms.copy()
    optimal = gains[leaving] - gains <= slack

    # An arm of a best base gets the cheapest exchange that loses something and leaves it in.
    out, into = leaving[optimal], entering[optimal] = _cheapest_loss(base, weakest, gains, slack)
    if out >= 0:
        # Only an arm that could take the place of both would rule that exchange out.
        tied = optimal & (np.abs(gains - gains[out]) <= slack)
        rivals = np.flatnonzero(tied & matroid.parallel(into, base & ~tied))
        rivals = np.union1d(rivals, [out])
        for group in [rivals] if matroid.interchangeable else rivals[:, None]:
            forced = np.where(arms == group[0], np.inf, gains)
            holding = matroid.base(forced)
            leaving[group], entering[group] = _cheapest_loss(
                holding, matroid.weakest(holding, forced, slack), forced, slack
            )
    without = ledger.add(np.maximum(leaving, 0), -1, ledger.chain(arms[base]))
    nearest = Extreme.of(
        np.where(leaving < 0, np.inf, gains[leaving] - gains[entering]),
        ledger.add(entering, 1, without),
    )
    return Exchanges(ledger, arms[base], nearest, worst_bases(matroid, gains, optimum, ledger))


def worst_bases(matroid: Matroid, gains: Gains, optimum: float, ledger: Ledger) -> Extreme:
    """The base of least gain that holds each arm."""
    arms, worst = np.arange(len(gains)), matroid.base(-gains)
    leaving = np.where(worst, arms, matroid.weakest(worst, -gains, 0)[0])
    without = ledger.add(leaving, -1, ledger.chain(arms[worst]))
    gaps = optimum - gains[worst].sum() + (gains[leaving] - gains)
    return Extreme.of(gaps, ledger.add(arms, 1, without))


def _cheapest_loss(base: Mask, weakest: Pair, gains: Gains, slack: float) -> tuple[int, int]:
    """The arms that leave and enter in the least exchange that loses over `slack`, or (-1, 0)."""
    outside = np.flatnonzero(~base)
    losses = np.append(gains, np.inf)[weakest[:, outside]] - gains[outside]
    losses[losses <= slack] = np.inf
    if not np.isfinite(losses).any():
        return -1, 0
    row, column = np.unravel_index(losses.argmin(), losses.shape)
    return int(weakest[row, outside[column]]), int(outside[column])
