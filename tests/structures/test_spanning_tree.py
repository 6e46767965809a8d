import itertools
from pathlib import Path

import jax
import networkx as nx
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.core.errors import InputError
from jcmab.structures import SpanningTree

DATA = Path(__file__).parents[3] / "shared" / "data"


def keys(count):
    return jax.random.split(jax.random.key(0), count)


def solve(tree, gains):
    solver = jax.jit(jax.vmap(SpanningTree.maximise, (None, 0, 0)))
    return np.asarray(solver(tree, keys(len(gains)), gains.astype(np.float32)))


def is_forest(edges):
    return nx.is_forest(nx.MultiGraph(edges.tolist()))


def brute_force(edges):
    size = nx.minimum_spanning_tree(nx.Graph(edges.tolist())).number_of_edges()
    choices = itertools.combinations(range(len(edges)), size)
    return {arms for arms in choices if is_forest(edges[list(arms)])}


def as_tuples(masks):
    return [tuple(np.flatnonzero(mask)) for mask in masks]


GRAPHS = {
    "one edge": [(3, 5)],
    "loops, parallel edges and components": np.random.default_rng(0).integers(0, 40, (45, 2)),
    "dense": np.random.default_rng(1).integers(0, 9, (70, 2)),
    "ring": list(nx.cycle_graph(600).edges),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_matches_networkx(name):
    edges, random = np.array(GRAPHS[name]), np.random.default_rng(2)
    shape = (8, len(edges))
    ordered = np.arange(len(edges))[None]
    gains = np.r_[random.normal(size=shape), random.integers(-1, 2, shape), ordered, 0 * ordered]
    gains = gains.astype(np.float32).astype(float)
    for row, mask in zip(gains, solve(SpanningTree(edges), gains), strict=True):
        graph = nx.MultiGraph()
        graph.add_weighted_edges_from(zip(*edges.T, row, strict=True))
        best = nx.maximum_spanning_tree(graph)
        assert is_forest(edges[mask]) and mask.sum() == best.number_of_edges()
        assert row[mask].sum() == pytest.approx(best.size("weight"), abs=1e-9)


def test_ties_follow_a_uniformly_random_order_of_the_edges():
    edges = np.array([(0, 1), (1, 2), (2, 0), (2, 3), (3, 0), (3, 0)])
    expected = dict.fromkeys(brute_force(edges), 0)
    for order in itertools.permutations(range(6)):
        sets, tree = nx.utils.UnionFind(), []
        for arm in order:
            if sets[edges[arm, 0]] != sets[edges[arm, 1]]:
                sets.union(*edges[arm])
                tree.append(arm)
        expected[tuple(sorted(tree))] += 1
    played = as_tuples(solve(SpanningTree(edges), np.full((36_000, 6), np.inf)))
    counts = [played.count(tree) for tree in expected]
    assert stats.chisquare(counts, 50 * np.array(list(expected.values()))).pvalue > 1e-3
    assert stats.chisquare(counts).pvalue < 1e-6  # It can tell a nearby law from this one.


def test_a_run_does_not_depend_on_its_neighbours():
    tree = SpanningTree(GRAPHS["loops, parallel edges and components"])
    gains = np.random.default_rng(0).integers(0, 3, (18, 45)).astype(np.float32)
    alone = jax.jit(SpanningTree.maximise)
    expected = [alone(tree, key, row) for key, row in zip(keys(18), gains, strict=True)]
    np.testing.assert_array_equal(solve(tree, gains), expected)


def test_random_actions_hold_the_wanted_arm():
    edges = GRAPHS["dense"]
    tree = SpanningTree(edges)
    arms = tree.playable_arms
    np.testing.assert_array_equal(tree.idle_arms, np.flatnonzero(edges[:, 0] == edges[:, 1]))
    masks = np.asarray(jax.jit(jax.vmap(tree.action_with))(keys(len(arms)), arms))
    assert masks[np.arange(len(arms)), arms].all()
    assert all(is_forest(edges[mask]) and mask.sum() == 8 for mask in masks)


@pytest.mark.parametrize("seed", range(40))
def test_listing_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    edges = np.r_[[(1, 2)], random.integers(0, random.integers(3, 10), (random.integers(10), 2))]
    tree, expected = SpanningTree(edges), brute_force(edges)
    assert sorted(as_tuples(tree.list_actions(len(expected)))) == sorted(expected)
    assert tree.list_actions(len(expected) - 1) is None


def test_listing_of_large_graphs():
    assert len(SpanningTree(nx.complete_graph(7)).list_actions(10**7)) == 7**5
    assert SpanningTree(nx.complete_graph(10)).list_actions(10**7) is None
    assert SpanningTree(nx.grid_2d_graph(50, 50)).list_actions(10**7) is None
    assert len(SpanningTree(nx.cycle_graph(1000)).list_actions(10**7)) == 1000


def test_actions_by_label():
    graph = nx.MultiGraph([("a", "b"), ("a", "b"), ("a", "c"), ("b", "c"), ("x", "y")])
    costs = jc.outcomes.Bernoulli([0.5, 0.1, 0.9, 0.2, 0.4])
    problem = jc.Problem(SpanningTree(graph, minimize=True), costs)
    best = problem.best_action()
    assert best.action == [("a", "b", 1), ("b", "c"), ("x", "y")]
    assert best.is_exact and best.reward == pytest.approx(0.7) == problem.score(best.action)
    assert problem.score([("c", "a"), ("c", "b"), ["y", "x"]]) == pytest.approx(1.5)
    assert problem.score([0, 2, 4]) == pytest.approx(1.8)
    for items, message in [
        ([0, 2, 5], "from 0 to 4"),
        ([("a", "b"), ("b", "c"), ("x", "y")], "Add the one"),
        ([("a", "b", 0), ("b", "c"), ("a", "c")], "cycle"),
        ([("b", "c")], "has 3 edges"),
        ([("a", "x")], "no edge"),
        (["ab"], "pair of nodes"),
    ]:
        with pytest.raises(InputError, match=message):
            problem.score(items)


def test_refuses_a_graph_of_loops():
    with pytest.raises(InputError, match="loop"):
        SpanningTree([(0, 0), (1, 1)])


@pytest.mark.skipif(not DATA.exists(), reason="needs the Rocketfuel maps")
@pytest.mark.parametrize(("name", "cost"), [(1221, 305), (1239, 632)])
def test_rocketfuel(name, cost):
    graph = jc.read_graph(DATA / f"rocketfuel-{name}.intra", directed=False)
    mask = solve(SpanningTree(graph), -graph.weights[None])[0]
    assert graph.weights[mask].sum() == cost
