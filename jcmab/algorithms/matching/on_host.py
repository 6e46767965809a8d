"""The cheapest largest matchings for many lists of costs, in float64 on the host."""

import numpy as np
from jaxtyping import Float, Int

from jcmab.algorithms.matching.bipartite import Assignment


def cheapest_matchings(
    assignment: Assignment, costs: Float[np.ndarray, "cases arms"]
) -> Int[np.ndarray, "cases rows"]:
    """For each case, the arm of each row. It takes memory for a full table of rows by columns."""
    from scipy.optimize import linear_sum_assignment

    arms, rows, columns, spare, example = assignment
    table = np.full((len(example), len(spare)), np.inf)
    cells, cell_of_arm = np.unique(rows * np.int64(len(spare)) + columns, return_inverse=True)
    # Sorted by cell and then by cost, the cheapest of parallel arms comes first.
    by_cell = np.lexsort((costs[:, arms], np.broadcast_to(cell_of_arm, (len(costs), len(arms)))))
    cheapest = arms[by_cell[:, np.searchsorted(np.sort(cell_of_arm), np.arange(len(cells)))]]
    chosen = np.empty((len(costs), len(example)), np.int64)
    for case, cell_costs in enumerate(np.take_along_axis(costs, cheapest, axis=1)):
        table.ravel()[cells] = cell_costs
        chosen[case] = linear_sum_assignment(table)[1]
    places = np.searchsorted(cells, np.arange(len(example)) * len(spare) + chosen)
    return np.take_along_axis(cheapest, places, axis=1).astype(np.int32)
