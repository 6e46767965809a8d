"""The published indices in plain float64 NumPy. Each takes the outcomes seen of every arm."""

import numpy as np
from scipy.special import rel_entr


def kl_bound(mean, budget):
    """The largest q with kl(mean, q) <= budget, by bisection."""
    low, high = np.broadcast_arrays(np.asarray(mean, float), np.ones_like(budget, float))
    for _ in range(50):
        q = (low + high) / 2
        within = rel_entr(mean, q) + rel_entr(1 - mean, 1 - q) <= budget
        low, high = np.where(within, q, low), np.where(within, high, q)
    return low


def level(t, c):
    return np.log(t) + (c * np.log(np.log(t)) if t >= 3 else 0)


def counts_and_means(seen):
    return np.array([len(x) for x in seen]), np.array([np.mean(x) if x else 0.0 for x in seen])


def kl_ucb(seen, t, c=0):
    counts, means = counts_and_means(seen)
    return np.where(counts > 0, kl_bound(means, level(t, c) / np.maximum(counts, 1)), np.inf)


def gaussian_kl_ucb(seen, t, variance, c=0):
    counts, means = counts_and_means(seen)
    radii = np.sqrt(2 * variance * level(t, c) / np.maximum(counts, 1))
    return np.where(counts > 0, means + radii, np.inf)


def comb_ucb1(seen, t):
    counts, means = counts_and_means(seen)
    radii = np.sqrt(1.5 * np.log(max(t - 1, 1)) / np.maximum(counts, 1))
    return np.where(counts > 0, means + radii, np.inf)


def bc_ucb(seen, t):
    def index(x):
        ratio = np.log(t) / len(x)
        return min(1, np.mean(x) + np.sqrt(6 * np.var(x) * ratio) + 9 * ratio)

    return np.array([index(x) if x else np.inf for x in seen])


def escb2(seen, t, actions, c=0, weights=None, width=1):
    """The index of each of `actions`; while arms are unseen, how many of those it holds."""
    counts, means = counts_and_means(seen)
    w = np.ones(len(seen)) if weights is None else np.asarray(weights)
    unseen = np.array([np.sum((counts[list(a)] == 0) * w[list(a)] ** 2) for a in actions])
    if unseen.any():
        return unseen

    def index(arms):
        spread = sum(w[i] ** 2 / counts[i] for i in arms if w[i])
        return sum(w[i] * means[i] for i in arms) + width * np.sqrt(level(t, c) / 2 * spread)

    return np.array([index(arms) for arms in actions])


def histories(table, observed):
    """Each round t, with the outcomes seen of every arm before it."""
    seen = [[] for _ in table[0]]
    for t, (row, mask) in enumerate(zip(table, observed, strict=True), start=1):
        yield t, seen
        for arm in np.flatnonzero(mask):
            seen[arm].append(float(row[arm]))


def top_k_shortfall(table, played, index):
    """The most by which an unplayed arm's index ever exceeds a played arm's."""
    worst = 0.0
    for t, seen in histories(table, played):
        indices = np.minimum(index(seen, t), 1e9)
        worst = max(worst, indices[~played[t - 1]].max() - indices[played[t - 1]].min())
    return worst
