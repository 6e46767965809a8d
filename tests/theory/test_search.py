"""Gaps found without a list of actions, against brute force in plain Python."""

from itertools import combinations, product

import jax
import networkx as nx
import numpy as np
import pytest

import jcmab as jc
from jcmab.structures import Coverage, Matching, Path, SpanningTree, Subset
from jcmab.theory.search import choose


def subsets(rng, minimize):
    k = int(rng.integers(1, 8))
    return Subset(7, k, minimize=minimize), list(combinations(range(7), k))


def matchings(rng, minimize):
    edges = rng.integers(0, rng.integers(2, 6, 2), (10, 2))
    for size in range(5, 0, -1):
        actions = [
            arms
            for arms in combinations(range(10), size)
            if all(len(set(side)) == size for side in edges[list(arms)].T)
        ]
        if actions:
            return Matching(edges, minimize=minimize), actions


def forests(rng, minimize):
    edges = np.append([[0, 1]], rng.integers(0, rng.integers(3, 8), (9, 2)), axis=0)
    graph = nx.MultiGraph(edges.tolist())
    size = len(graph) - nx.number_connected_components(graph)
    actions = combinations(range(10), size)
    actions = [arms for arms in actions if nx.is_forest(nx.MultiGraph(edges[list(arms)].tolist()))]
    return SpanningTree(edges, minimize=minimize), actions


def simple_paths(edges, graph):
    graph.add_edges_from((*edge, arm) for arm, edge in enumerate(edges.tolist()))
    return [[arm for *_, arm in path] for path in nx.all_simple_edge_paths(graph, 0, 5)]


def acyclic_paths(rng, minimize):
    edges = np.sort([rng.choice(7, 2, replace=False) for _ in range(14)], axis=1)
    edges = np.append(edges, [[0, 3], [3, 5]], axis=0)
    return Path(edges, 0, 5, minimize), simple_paths(edges, nx.MultiDiGraph())


def brute_force(actions, means, minimize):
    rewards = np.array([means[list(arms)].sum() for arms in actions])
    optimum = rewards.min() if minimize else rewards.max()
    lost = np.abs(rewards - optimum)
    own = [
        [gap for gap, arms in zip(lost, actions, strict=True) if arm in arms and gap > 1e-9]
        for arm in range(len(means))
    ]
    return optimum, [min(x, default=0) for x in own], [max(x, default=0) for x in own]


def many_means(rng, arms):
    """Distinct means, and ever more ties, which tenths make inexact."""
    tied = [rng.integers(0, levels, (8, arms)) / 10 for levels in (2, 3, 4, 10)]
    return np.concatenate([rng.random((3, arms)), rng.normal(size=(1, arms)), *tied])


@pytest.mark.parametrize("family", [subsets, matchings, forests, acyclic_paths])
def test_gaps_equal_brute_force(family, seeds=(0, 1, 102, 105, 123, 129)):
    for seed in seeds:
        rng, minimize = np.random.default_rng(seed), bool(seed % 2)
        structure, actions = family(rng, minimize)
        means = many_means(rng, structure.num_arms)
        found = jc.theory.gaps(jc.Problem(structure, jc.outcomes.Gaussian(means)))
        assert found.is_exact
        for row, own in enumerate(means):
            optimum, least, greatest = brute_force(actions, own, minimize)
            expected = [optimum, min(filter(None, least), default=0), max(greatest)]
            got = [found.optimum[row], found.delta_min[row], found.delta_max[row]]
            np.testing.assert_allclose(
                [*got, *found.arm_min[row], *found.arm_max[row]],
                [*expected, *least, *greatest],
                atol=1e-12,
                err_msg=f"seed {seed}, row {row}",
            )
        assert np.array_equal(found.cluster_min, found.arm_min[:, structure.playable_arms])


@pytest.mark.parametrize("directed", [True, False])
def test_paths_with_cycles_are_exact_if_few_and_else_safe(directed, monkeypatch, seeds=range(1)):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        pairs = np.array(list(combinations(range(6), 2)))[rng.permutation(15)[:9]]
        graph = (nx.DiGraph if directed else nx.Graph)([(0, 1), (1, 2), (2, 1), (2, 5)])
        graph.add_edges_from(rng.permuted(pairs, axis=1).tolist())
        actions = simple_paths(
            np.array(graph.edges), (nx.MultiDiGraph if directed else nx.MultiGraph)()
        )
        means = np.abs(many_means(rng, len(graph.edges))) % 1
        problem = jc.Problem(Path(graph, 0, 5, minimize=True), jc.outcomes.Bernoulli(means))
        exact = jc.theory.gaps(problem)
        with monkeypatch.context() as patch:
            patch.setattr(choose, "_LISTED_RATHER_THAN_BOUNDED", 0)
            safe = jc.theory.gaps(problem)
        assert exact.is_exact and "NP-hard" in safe.note
        for row, own in enumerate(means):
            optimum, least, greatest = map(np.array, brute_force(actions, own, True))
            np.testing.assert_allclose(
                [exact.arm_min[row], exact.arm_max[row]], [least, greatest], atol=1e-12
            )
            assert safe.optimum[row] == pytest.approx(optimum)
            assert (safe.arm_max[row] >= greatest - 1e-12).all()
            assert (safe.arm_min[row] > 0)[least > 0].all()
            assert (safe.arm_min[row] <= least + 1e-12)[least > 0].all()


@pytest.mark.parametrize("family", [subsets, matchings, forests, acyclic_paths])
def test_gradients_equal_differences_of_brute_force(family):
    rng = np.random.default_rng(3)
    structure, actions = family(rng, True)
    means, mix = rng.random(structure.num_arms), rng.random((2, structure.num_arms))

    def mixed(means):
        found = jc.theory.gaps(jc.Problem(structure, jc.outcomes.Bernoulli(means)))
        return found.arm_min @ mix[0] + found.arm_max @ mix[1]

    def plain(means):
        return (mix * brute_force(actions, means, True)[1:]).sum()

    with jax.enable_x64():
        gradient = jax.grad(mixed)(means)
    expected = [(plain(means + step) - plain(means)) / 1e-7 for step in np.eye(len(means)) * 1e-7]
    np.testing.assert_allclose(gradient, expected, atol=1e-6)


def test_listing_in_chunks_gives_the_gaps_of_one_table(monkeypatch):
    monkeypatch.setattr("jcmab.theory.search.listing._CHUNK_ENTRIES", 24 * 5)
    rng = np.random.default_rng(0)
    means = rng.random((8, 3)) ** 3
    structure = Coverage(np.array(list(product(range(8), range(3)))), 3)
    found = jc.theory.gaps(jc.Problem(structure, jc.outcomes.Bernoulli(means.ravel())))
    rewards = {x: (1 - (1 - means[list(x)]).prod(0)).sum() for x in combinations(range(8), 3)}
    goal = (1 - 1 / np.e) * max(rewards.values())
    bad = [[goal - r for x, r in rewards.items() if node in x and r < goal] for node in range(8)]
    for got, pick in ((found.arm_min, min), (found.arm_max, max)):
        np.testing.assert_allclose(got[::3], [pick(own, default=0) for own in bad], atol=1e-12)


@pytest.mark.parametrize("family", [matchings, forests, acyclic_paths])
def test_one_sided_derivatives_at_ties_equal_differences_of_brute_force(family):
    rng = np.random.default_rng(1)
    structure, actions = family(rng, True)
    size, m, kinds = structure.max_size, len(structure.playable_arms), set()

    def theorem_1(means):
        least, greatest = map(np.array, brute_force(actions, means, True)[1:])
        terms = 2 / least[least > 0] - 1 / greatest[least > 0]
        return 6 * np.log(100) * size**2 * terms.sum() + (np.pi**2 / 3 + 1) * m * greatest.max()

    for means in rng.integers(1, 4, (4, structure.num_arms)) / 10:
        table = jc.theory.sensitivity(jc.Problem(structure, jc.outcomes.Bernoulli(means)), 100)
        for side, step in (("left", -1e-7), ("right", 1e-7)):
            moved = means + step * np.eye(len(means))
            slopes = (np.array([theorem_1(x) for x in moved]) - theorem_1(means)) / step
            slopes[np.abs(slopes) > 1e12] *= np.inf
            np.testing.assert_allclose(table[side][: len(means)], slopes, rtol=1e-4, atol=0.1)
        kinds |= set(table["kind"][: len(means)])
    assert kinds > {"smooth"}
