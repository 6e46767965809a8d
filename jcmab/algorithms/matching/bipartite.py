"""The largest matchings of a bipartite graph, studied on the host before compiling."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jcmab.algorithms.digraph import adjacency


class Assignment(NamedTuple):
    """The edges that lie in a largest matching, turned so that each joins a row to a column.

    The largest matchings are exactly those that match every row (Dulmage and Mendelsohn).
    """

    arms: Int[np.ndarray, " playable"]
    rows: Int[np.ndarray, " playable"]
    columns: Int[np.ndarray, " playable"]
    spare: Bool[np.ndarray, " columns"]
    """The columns that some largest matching leaves out."""
    example: Int[np.ndarray, " rows"]
    """The column of each row in one largest matching."""


def as_assignment(edges: Int[np.ndarray, "arms 2"]) -> Assignment:
    """Split the nodes of a bipartite graph into rows, which are always matched, and columns."""
    from scipy.sparse import csgraph

    left, right = (np.unique(end, return_inverse=True)[1] for end in edges.T)
    right = right + left.max() + 1
    count = right.max() + 1
    mate = csgraph.maximum_bipartite_matching(adjacency(left, right, count), perm_type="column")
    matched = np.flatnonzero(mate >= 0)
    mate[mate[matched]] = matched
    # A node leads to the mates of its neighbours, which it can displace. An extra node stands for
    # "no mate", and leads to the nodes that have none.
    displaced, unmatched = np.where(mate < 0, count, mate), np.flatnonzero(mate < 0)
    steps = adjacency(
        np.concatenate([left, right, np.full_like(unmatched, count)]),
        np.concatenate([displaced[right], displaced[left], unmatched]),
        count + 1,
    )
    spare = np.zeros(count + 1, bool)
    spare[csgraph.breadth_first_order(steps, count, return_predecessors=False)] = True
    cycle = csgraph.connected_components(steps, connection="strong")[1]
    arms = np.flatnonzero(spare[left] | spare[right] | (cycle[left] == cycle[displaced[right]]))
    row_ends, column_ends = np.where(spare[left], (right, left), (left, right))[:, arms]
    row_nodes, rows = np.unique(row_ends, return_inverse=True)
    column_nodes, columns = np.unique(column_ends, return_inverse=True)
    example = np.searchsorted(column_nodes, mate[row_nodes])
    arms, rows, columns = np.array([arms, rows, columns], np.int32)
    return Assignment(arms, rows, columns, spare[column_nodes], example)
