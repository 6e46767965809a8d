"""CUCB, greedy play and probabilistic coverage in plain NumPy, as the paper states them."""

import itertools

import numpy as np


def cover(edges, nodes, means):
    """The expected number of right nodes that the left `nodes` cover."""
    missed = {}
    for (left, right), mean in zip(edges, means, strict=True):
        if left in nodes:
            missed[right] = missed.get(right, 1.0) * (1 - mean)
    return sum(1 - chance for chance in missed.values())


def greedy_covers(edges, k, weights, slack=1e-5):
    """Every set of left nodes that the greedy algorithm can reach by some way of breaking ties."""
    reached = {frozenset()}
    for _ in range(k):
        following = set()
        for chosen in reached:
            options = [chosen | {left} for left in {left for left, _ in edges} - chosen]
            values = [cover(edges, option, weights) for option in options]
            following |= set(itertools.compress(options, np.array(values) >= max(values) - slack))
        reached = following
    return reached


def best_sums(super_arms, weights, minimize=False, slack=1e-5):
    """The super arms with the best sum. Any that holds an infinite weight is among them."""
    values = np.array([sum(weights[list(arms)]) for arms in super_arms]) * (-1 if minimize else 1)
    return set(map(frozenset, itertools.compress(super_arms, values >= values.max() - slack)))


def statistics(table, masks):
    """For each round t: t, and each arm's count and average from the rounds before."""
    counts, sums = np.zeros(table.shape[1]), np.zeros(table.shape[1])
    for t, (outcomes, mask) in enumerate(zip(table, masks, strict=True), start=1):
        yield t, counts.copy(), sums / np.maximum(counts, 1)
        counts += mask
        sums += mask * outcomes


def cucb_indices(table, masks, y, width=1.0, minimize=False):
    """Each round's indices in the outcomes' own units, for a range of this `width`."""
    for t, counts, means in statistics(table, masks):
        radius = np.where(counts > 0, width * np.sqrt(y(t) / (2 * np.maximum(counts, 1))), np.inf)
        yield means - radius if minimize else means + radius
