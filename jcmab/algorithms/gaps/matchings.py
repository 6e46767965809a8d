"""Gaps of largest matchings, from the cycles of the residual network.

Two largest matchings differ by such cycles. Around a best matching the arcs can be given costs
of 0 or more that add up, along a cycle, to what it loses.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int

from jcmab.algorithms.gaps.ledger import Exchanges, Extreme, Ledger
from jcmab.algorithms.matching.bipartite import as_assignment
from jcmab.algorithms.matching.on_host import cheapest_matchings
from jcmab.algorithms.network import Network

MAX_NODES = 4000
"""The most nodes: the search keeps a table of all pairs."""

Edges = Int[np.ndarray, "arms 2"]
Gains = Float[np.ndarray, " arms"]


class Residual:
    """A best largest matching of `edges`, and its network. Arc i adds or drops edge i.

    Two further nodes, before the left side and after the right, let a cycle change which nodes
    are matched.
    """

    def __init__(self, edges: Edges, gains: Gains):
        left, right = (np.unique(side, return_inverse=True)[1] for side in edges.T)
        best = cheapest_matchings(as_assignment(edges), -gains[None])[0]
        self.matched = np.isin(np.arange(len(gains)), best)
        self.gain = gains[self.matched].sum()
        lefts, inner = left.max() + 1, left.max() + right.max() + 2
        self.ends = np.stack([left, right + lefts])
        self.nodes, own = inner + 2, np.arange(inner)
        outer = np.where(
            own < lefts, [np.full(inner, inner), own], [own, np.full(inner, inner + 1)]
        )
        used = np.append(self.matched, np.isin(own, self.ends[:, self.matched]))
        forward = np.concatenate([self.ends, outer], axis=1)
        self.tails, self.heads = np.where(used, forward[::-1], forward)
        self.signs = np.append(np.where(self.matched, -1, 1), np.zeros(inner, int))
        self.costs = self._reduced(-self.signs * np.append(gains, np.zeros(inner)))
        network = Network(self.nodes, self.tails, self.heads, self.costs)
        distances, self._into = network.trees(np.arange(self.nodes))
        self.losses = self.costs + distances[self.heads, self.tails]
        """What the cheapest cycle through each arc loses."""

    def cycle(self, arc: int) -> Int[np.ndarray, " arcs"]:
        """The arcs of the cheapest cycle through `arc`."""
        arcs, into = [arc], self._into[self.heads[arc]]
        while into[self.tails[arcs[-1]]] >= 0:
            arcs.append(into[self.tails[arcs[-1]]])
        return np.array(arcs)

    def cheapest_loss(self, slack: float) -> tuple[float, Int[np.ndarray, " arcs"]]:
        """The least loss above `slack`, and its cycle, which must have an arc that costs."""
        losses = np.where(self.costs > slack / self.nodes, self.losses, np.inf)
        losses[losses <= slack] = np.inf
        arc = int(losses.argmin())
        return losses[arc], self.cycle(arc) if np.isfinite(losses[arc]) else np.zeros(0, int)

    def compatible(
        self, cycle: Int[np.ndarray, " arcs"], slack: float
    ) -> Bool[np.ndarray, " arms"]:
        """The edges that can be had at no further loss once `cycle` is applied."""
        from scipy.sparse.csgraph import connected_components

        busy = np.isin(np.arange(self.nodes), self.tails[cycle])
        apart = ~busy[self.tails] & ~busy[self.heads]
        free = apart & (self.costs <= slack / self.nodes)
        network = Network(self.nodes, self.tails[free], self.heads[free], self.costs[free])
        component = connected_components(network.matrix, connection="strong")[1]
        swappable = free & (component[self.tails] == component[self.heads])
        changed = np.isin(np.arange(len(self.matched)), cycle)
        return (self.matched ^ changed) | swappable[: len(self.matched)]

    def entry(self, ledger: Ledger, arcs: np.ndarray, arms: np.ndarray, parent: int) -> int:
        """The entry for applying `arcs` to `parent`, where edge i is arm `arms[i]`."""
        arcs = arcs[arcs < len(self.matched)]
        return ledger.chain(arms[arcs], self.signs[arcs], parent)

    def holding_each(self, ledger: Ledger, start: int) -> Extreme:
        """The best matching that holds each edge, where `start` is the entry of the best of all."""
        arms = np.arange(len(self.matched))
        entries = np.full(len(arms), start)
        outside = arms[~self.matched]
        entries[outside] = ledger.add(outside, 1, start)
        # All cycles are walked back together, an arc at a time.
        sources, nodes = self.heads[outside], self.tails[outside]
        while len(outside):
            arcs = self._into[sources, nodes]
            outside, sources, arcs = (column[arcs >= 0] for column in (outside, sources, arcs))
            signs, nodes = self.signs[arcs], self.tails[arcs]
            entries[outside] = ledger.add(arcs * (signs != 0), signs, entries[outside])
        return Extreme.of(np.where(self.matched, 0, self.losses[arms]), entries)

    def _reduced(self, costs: Float[np.ndarray, " arcs"]) -> Float[np.ndarray, " arcs"]:
        """`costs` shifted by Bellman and Ford's potentials."""
        potentials, rounding = np.zeros(self.nodes), 1e-15 * np.abs(costs).max()
        for _ in range(self.nodes):
            reduced = costs + potentials[self.tails] - potentials[self.heads]
            short = reduced < -rounding
            if not short.any():
                break
            np.minimum.at(potentials, self.heads[short], (costs + potentials[self.tails])[short])
        return np.maximum(reduced, 0)


def exchanges(
    edges: Edges, size: int, gains: Gains, slack_at: Callable[[float], float]
) -> Exchanges:
    """The best bad matching and the worst matching that hold each edge."""
    ledger, arms, best = Ledger(), np.arange(len(gains)), Residual(edges, gains)
    slack, start = slack_at(best.gain), ledger.chain(arms[best.matched])
    gaps, (entries, _) = best.holding_each(ledger, start)

    # An edge of a best matching gets the second best weight if it can; else it is forced in.
    optimal = gaps <= slack
    gaps[optimal], cycle = best.cheapest_loss(slack)
    entries[optimal] = best.entry(ledger, cycle, arms, start)
    for arm in arms[optimal & ~best.compatible(cycle, slack)] if len(cycle) else ():
        rest, gaps[arm] = arms[(edges != edges[arm]).all(axis=1)], np.inf
        if size > 1:
            forced = Residual(edges[rest], gains[rest])
            gaps[arm], own_cycle = forced.cheapest_loss(slack)
            entries[arm] = forced.entry(ledger, own_cycle, rest, start)

    worst = Residual(edges, -gains)
    above_worst = worst.holding_each(ledger, ledger.chain(arms[worst.matched]))
    farthest = above_worst._replace(gaps=best.gain + worst.gain - above_worst.gaps)
    return Exchanges(ledger, arms[best.matched], Extreme.of(gaps, entries), farthest)
