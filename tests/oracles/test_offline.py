"""Optima are exact in float64, whatever the scale, the offset and the numbering of the arms."""

from fractions import Fraction
from itertools import combinations, permutations, product

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import jcmab as jc
from jcmab.outcomes import Bernoulli, Gaussian
from jcmab.structures import (
    Cascade,
    Coverage,
    Explicit,
    Linear,
    Matching,
    Path,
    SpanningTree,
    Subset,
)
from tests.reference.cucb import cover

RECTANGLE = np.array([*product(range(3), range(4)), (0, 0)])
GRID = np.array([(0, 1), (1, 2), (0, 3), (1, 4), (2, 5), (3, 4), (4, 5), (4, 5)])
SHORTCUT = np.array([*GRID, (0, 4)])
CYCLES = np.array([*SHORTCUT, (4, 1), (2, 3)])
SETS = [[0, 1], [2, 3], [1, 4], [3, 4], [0, 2]]


def paths(edges):
    graph = nx.MultiDiGraph([(*edge, arm, {}) for arm, edge in enumerate(edges.tolist())])
    return [[arm for *_, arm in path] for path in nx.all_simple_edge_paths(graph, 0, 5)]


def trees(edges):
    sets = map(list, combinations(range(len(edges)), 5))
    return [arms for arms in sets if nx.is_tree(nx.MultiGraph(edges[arms].tolist()))]


def matchings(edges):
    sets = map(list, combinations(range(len(edges)), 3))
    return [arms for arms in sets if all(len(set(ends)) == 3 for ends in edges[arms].T)]


def compiled(kind):
    """A subclass whose own `maximise` runs the built-in one, and so cannot run on the host."""
    return type("Own", (kind,), {"maximise": lambda *arguments: kind.maximise(*arguments)})


def on_edges(kind, edges, family, *arguments, **options):
    order = np.random.default_rng(0).permutation(len(edges))
    return kind(edges[order], *arguments, **options), family(edges[order])


CASES = [
    case
    for way in (lambda kind: kind, compiled)
    for case in [
        (way(Subset)(7, 3, minimize=True), list(combinations(range(7), 3))),
        on_edges(way(Matching), RECTANGLE, matchings),
        on_edges(way(Path), GRID, paths, 0, 5),
        on_edges(way(Path), CYCLES, paths, 0, 5, minimize=True),
        on_edges(way(SpanningTree), GRID, trees),
    ]
] + [on_edges(Path, SHORTCUT, paths, 0, 5), (Explicit(SETS), SETS)]


def hard_means(arms):
    plain = np.random.default_rng(1).random((6, arms))
    padded = np.where(np.arange(arms) < 2, 1e8, plain / 1e3)
    return np.vstack([plain, 1e-30 * plain, 1e30 * plain, 1 + 1e-9 * plain, padded])


def total(means, arms):
    return sum(map(Fraction, means[list(arms)]))


def played(structure, actions):
    return [np.flatnonzero(mask) for mask in jax.jit(jax.vmap(structure.arm_mask))(actions)]


@pytest.mark.parametrize(("structure", "family"), CASES)
def test_the_best_sum_is_exact_at_any_scale_and_offset(structure, family):
    means = hard_means(structure.num_arms)
    assert structure.equal_totals == (len(set(map(len, family))) == 1)
    offset = 1e12 if structure.equal_totals else 1e9
    means = np.vstack([means, offset + means[:6] / 1000])
    problem = jc.Problem(structure, Gaussian(means))
    best = [(min if structure.minimize else max)(total(row, a) for a in family) for row in means]
    for oracle in (None, jc.oracles.Exhaustive().for_structure(structure)):
        actions = problem.best_actions(means, oracle)
        assert list(map(total, means, played(structure, actions))) == best
    np.testing.assert_allclose(problem.rewards(actions, means), np.array(best, float), rtol=1e-15)


def test_rewards_that_are_no_sums_are_told_apart_beyond_float32():
    means = 0.5 + 1e-10 * np.random.default_rng(0).random((8, 12))
    ranked = jc.Problem(Cascade(12, 3), Bernoulli(means)).best_actions(means)
    np.testing.assert_array_equal(ranked, np.argsort(-means)[:, :3])
    edges = RECTANGLE[:12]
    problem = jc.Problem(Coverage(edges, 2), Bernoulli(means))
    best = [max(cover(edges, pair, row) for pair in combinations(range(3), 2)) for row in means]
    np.testing.assert_allclose(problem.rewards(problem.best_actions(means), means), best, 1e-14)


def test_many_rows_are_solved_in_chunks():
    costs = np.random.default_rng(0).random((5300, 10, 10))
    matching = Matching(list(product(range(10), repeat=2)), minimize=True)
    problem, means = jc.Problem(matching, Gaussian(np.zeros(100))), costs.reshape(-1, 100)
    wanted = [table[linear_sum_assignment(table)].sum() for table in costs]
    np.testing.assert_allclose(problem.rewards(problem.best_actions(means), means), wanted)
    with pytest.raises(jc.InputError, match=r"\(rows, 100\)"):
        problem.best_actions(means[0])


def test_a_search_that_works_in_float32_alone_gets_centred_and_scaled_means():
    class Scanned(Linear):
        num_arms, max_size, equal_totals = 3, 1, True

        def maximise(self, key, gains):
            most = jax.lax.fori_loop(0, 3, lambda i, x: jnp.maximum(x, gains[i]), jnp.float32(-9))
            return (gains == most).argmax()[None]

    orders = np.array(list(permutations(range(3))))
    means = np.vstack([1e12 + orders, 1e-60 * orders])
    found = jc.Problem(Scanned(), Gaussian(means)).best_actions(means)
    np.testing.assert_array_equal(found[:, 0], means.argmax(axis=1))


def test_the_reference_is_inexact_only_where_it_is_run_too_often():
    edges = np.argwhere(np.random.default_rng(0).random((20, 30)) < 0.2)
    fixed = Bernoulli(np.full(len(edges), 0.5))
    problem = jc.Problem(Coverage(edges, 4), jc.outcomes.Switching([fixed, fixed], [5]))
    assert [problem.for_searches(n).optimum_is_exact for n in (1, 10**4, 10**5)] == [1, 1, 0]
    assert jc.Problem(Coverage(edges, 2), fixed).for_searches(10**9).optimum_is_exact
