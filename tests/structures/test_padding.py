"""In float32, a huge cost that no action can avoid hides no other cost."""

from itertools import product

import jax
import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import jcmab as jc
from jcmab.oracles import Hungarian
from jcmab.structures import Matching, Path

QUICK = {"xla_backend_optimization_level": 0}


def paddings(rows, columns):
    """Tables that are 0 but for whole rows or columns of huge costs."""
    row, column = np.indices((rows, columns))
    spare = columns - rows
    for huge in (1e5, 1e8, -1e8, 2.0**100):
        for cells in (
            row == 1,
            row > 1,
            column == 0,
            column > min(rows, columns) - 2,
            (row == 0) | (column == 1),
        ):
            yield huge * cells
        if spare >= 0:
            yield huge * (row == 0) + 1024 * huge * (row == 2)
        yield huge * (column < abs(spare) + 1)


@pytest.mark.parametrize(
    ("rows", "columns", "band"), [(4, 4, 9), (5, 3, 9), (8, 18, 99), (30, 30, 2)]
)
def test_padding_hides_no_cost_of_a_matching(rows, columns, band):
    edges = np.array(
        [(i, j) for i, j in product(range(rows), range(columns)) if abs(i - j) <= band]
    )
    padding = np.array([table[*edges.T] for table in paddings(rows, columns) for _ in range(3)])
    small = np.random.default_rng(0).random(padding.shape) * (padding == 0)
    matching, oracle, key = Matching(edges, minimize=True), Hungarian(), jax.random.key(0)

    def solve(costs):
        return oracle.solve(matching, oracle.init(matching), key, matching.clip(costs))[1]

    learnt = jax.jit(jax.vmap(solve), compiler_options=QUICK)(np.float32(padding + small))
    for arms, huge, costs in zip(np.asarray(learnt), padding, small, strict=True):
        # The same order of matchings, in numbers that float64 adds without loss.
        moderate = costs + 100 * huge / np.abs(huge[huge != 0]).min()
        table = np.full((rows, columns), np.inf)
        table[*edges.T] = moderate
        assert moderate[arms].sum() - table[linear_sum_assignment(table)].sum() < 1e-3


def test_a_learners_oracle_looks_for_padding_only_where_the_means_have_some():
    costs = np.random.default_rng(0).random((3, 4, 4))
    padded = np.where(np.arange(4)[:, None] == 3, 1e8, costs)
    matching, oracle = Matching(list(product(range(4), repeat=2))), Hungarian()
    for means, looks in [
        (costs, False),
        (padded, True),
        (1e6 + costs, False),
        (1e6 + padded, True),
    ]:
        outcomes = jc.outcomes.Gaussian(means.reshape(3, 16))
        oracle = jc.Problem(matching, outcomes, oracle).oracle
        wrapped = jc.Problem(matching, outcomes, jc.oracles.Unreliable(oracle, 0.5)).reliable_oracle
        assert oracle.padded == wrapped.padded == looks and oracle.arguments() == {}


def test_padding_beyond_float64_hides_no_cost_of_the_optimum():
    costs = np.random.default_rng(0).random((20, 3, 3))
    means = np.where(np.arange(3)[:, None] == 2, 1e30, costs).reshape(20, 9)
    matching = Matching(list(product(range(3), repeat=2)), minimize=True)
    best = np.sort(jc.Problem(matching, jc.outcomes.Gaussian(means)).best_actions(means))
    wanted = [linear_sum_assignment(table[:2])[1] for table in costs]
    np.testing.assert_array_equal(best[:, :2] % 3, wanted)


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_a_huge_edge_on_every_path_hides_no_other(kind):
    graph = kind([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5), (5, 6)])
    path, edges = Path(graph, 0, 6, minimize=True), list(graph.edges)
    small = np.random.default_rng(0).random((30, 8))
    costs = small + 1e20 * np.isin(range(8), [edges.index((2, 3)), edges.index((5, 6))])
    solve = jax.jit(jax.vmap(path.maximise, (None, 0)), compiler_options=QUICK)
    learnt = solve(jax.random.key(0), np.float32(-costs))
    best = jc.Problem(path, jc.outcomes.Bernoulli(small)).best_actions(costs)
    for row, *actions in zip(small, learnt, best, strict=True):
        nx.set_edge_attributes(graph, dict(zip(edges, row, strict=True)), "weight")
        assert list(map(path.describe, actions)) == [nx.dijkstra_path(graph, 0, 6)] * 2
