"""`allows` against brute force: every mask, and every short list of any numbers."""

from itertools import combinations, product

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest

import jcmab as jc
from jcmab.structures import (
    Cascade,
    Coverage,
    Explicit,
    Influence,
    Linear,
    Matching,
    Path,
    SpanningTree,
    Subset,
)

QUICK = {"xla_backend_optimization_level": 0}
BIPARTITE = [(0, 0), (0, 0), (0, 1), (1, 1), (1, 2), (2, 1), (3, 1), (3, 3)]
ACYCLIC = [(0, 1), (0, 1), (1, 2), (0, 2), (2, 3), (1, 3), (3, 4), (4, 3)]
# Beside the path 0, 4 there is room for the cycle 1, 2, 3.
CYCLIC = [(0, 4), (0, 1), (1, 2), (2, 3), (3, 1), (3, 4), (2, 1), (2, 2), (4, 5)]


def allowed(part, actions):
    check = jax.jit(jax.vmap(type(part).allows, (None, 0)), compiler_options=QUICK)
    return np.asarray(check(part, actions)).tolist()


def any_lists(count, size):
    return np.array(list(product([-(2**31), -1, *range(count + 2), 2**31 - 1], repeat=size)), "i4")


def matchings(edges, size):
    sets = combinations(range(len(edges)), size)
    return [s for s in sets if all(len({edges[i][end] for i in s}) == size for end in (0, 1))]


def on_graph(edges, kind):
    return kind([(*edge, arm, {}) for arm, edge in enumerate(edges)])


def paths(edges, kind, target):
    found = nx.all_simple_edge_paths(on_graph(edges, kind), 0, target)
    return [[arm for *_, arm in path] for path in found]


def undirected(edges):
    return jc.graphs.Graph(edges=np.array(edges), labels=np.arange(6), directed=False)


TREES = [
    [arm for *_, arm in tree.edges(keys=True)]
    for arms in combinations(range(len(CYCLIC)), 5)
    for tree in [nx.MultiGraph([(*CYCLIC[arm], arm, {}) for arm in arms])]
    if nx.is_tree(tree)
]


@pytest.mark.parametrize(
    ("structure", "family"),
    [
        (Subset(5, 3), list(combinations(range(5), 3))),
        (Matching(BIPARTITE), matchings(BIPARTITE, 4)),
        (Matching(BIPARTITE[:7]), matchings(BIPARTITE[:7], 3)),
        (Path(ACYCLIC, 0, 3), paths(ACYCLIC, nx.MultiDiGraph, 3)),
        (Path(CYCLIC, 0, 4, minimize=True), paths(CYCLIC, nx.MultiDiGraph, 4)),
        (Path(undirected(CYCLIC), 0, 4, minimize=True), paths(CYCLIC, nx.MultiGraph, 4)),
        (SpanningTree(undirected(CYCLIC)), TREES),
    ],
)
def test_a_sum_allows_exactly_its_sets_as_masks_or_as_lists(structure, family):
    family, count = {tuple(sorted(arms)) for arms in family}, structure.num_arms
    masks = np.array(list(product([False, True], repeat=count)))
    assert allowed(structure, masks) == [tuple(np.flatnonzero(m)) in family for m in masks]
    lists = any_lists(count, min(structure.max_size, 4))
    wanted = [tuple(sorted(arm for arm in row if arm != count)) in family for row in lists.tolist()]
    assert allowed(structure, lists) == wanted


@pytest.mark.parametrize(
    "structure", [Cascade(4, 2), Coverage(BIPARTITE[1:], 2), Influence(CYCLIC, 2, [0, 1, 2, 3])]
)
def test_a_choice_allows_exactly_k_distinct_items(structure):
    lists = any_lists(4, 2)
    assert allowed(structure, lists) == [len({*row} & {0, 1, 2, 3}) == 2 for row in lists.tolist()]


def test_a_list_allows_its_places_and_a_large_subset_no_repeat():
    assert allowed(Explicit([[0], [1]]), np.arange(-1, 3)) == [False, True, True, False]
    lists = np.array([[5, 900, 6], [5, 900, 5], [31, 31, 31], [999, 0, 1000]])
    assert allowed(Subset(1000, 3), lists) == [True, False, False, False]


def test_an_own_sum_is_held_to_its_size_and_to_a_list_that_depends_on_its_fields():
    class Any(Linear):
        sizes: np.ndarray
        num_arms, max_size = 4, 2

        def maximise(self, key, gains):
            return jnp.array([0, 4])

    class Knapsack(Any):
        def list_actions(self, limit):
            masks = np.array(list(product([False, True], repeat=4)))
            return masks[masks @ self.sizes <= 4]

    sizes, lists = np.array([1, 2, 3, 4]), any_lists(4, 2)
    arms = [[arm for arm in row if arm != 4] for row in lists.tolist()]
    are_sets = [len({*row} & {0, 1, 2, 3}) == len(row) for row in arms]
    outcomes = jc.outcomes.Bernoulli(sizes / 5)
    assert allowed(jc.Problem(Any(sizes), outcomes), lists) == are_sets
    fit = [is_set and sizes[row].sum() <= 4 for row, is_set in zip(arms, are_sets, strict=True)]
    assert allowed(jc.Problem(Knapsack(sizes), outcomes), lists) == fit


def test_a_subclass_that_narrows_the_list_is_held_to_it_and_searched_by_it():
    class Apart(Subset):
        def list_actions(self, limit):
            pairs = super().list_actions(limit)
            return pairs[pairs[:, 1] - pairs[:, 0] > 1]

    problem = jc.Problem(Apart(20, 2), jc.outcomes.Bernoulli(np.linspace(0, 1, 20)))
    pairs = np.array(list(product(range(20), repeat=2)))
    assert allowed(problem, pairs) == (np.ptp(pairs, axis=1) > 1).tolist()
    assert problem.best_action().action == [17, 19]
