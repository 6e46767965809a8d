"""Independent cascades in plain Python and NumPy."""

import itertools

import networkx as nx
import numpy as np


def activated(edges, seeds, live):
    """The nodes that `seeds` reach over the `live` edges."""
    graph = nx.DiGraph(np.asarray(edges)[np.asarray(live, bool)].tolist())
    graph.add_nodes_from(seeds)
    return set(seeds).union(*(nx.descendants(graph, seed) for seed in seeds))


def cascade_sizes(edges, nodes, seeds, live):
    """How many nodes are activated in each row of `live`."""
    active = np.zeros((nodes, len(live)), bool)
    active[list(seeds)] = True
    while True:
        before = active.sum()
        for (tail, head), is_live in zip(edges, live.T, strict=True):
            active[head] |= active[tail] & is_live
        if active.sum() == before:
            return active.sum(axis=0)


def spread(edges, nodes, seeds, means):
    """The expected number of activated nodes, over every outcome of the uncertain edges."""
    uncertain = np.flatnonzero((means > 0) & (means < 1))
    live = np.tile(means == 1, (2 ** len(uncertain), 1))
    live[:, uncertain] = list(itertools.product([False, True], repeat=len(uncertain)))
    return np.where(live, means, 1 - means).prod(axis=1) @ cascade_sizes(edges, nodes, seeds, live)
