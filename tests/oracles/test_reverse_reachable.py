import itertools
import math

import jax
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.oracles import ReverseReachable
from jcmab.structures import Influence
from tests.reference.influence import spread

GREEDY = 1 - 1 / math.e
EDGES = np.random.default_rng(3).integers(0, 8, (11, 2))


def solver(influence, oracle):
    oracle = oracle.for_structure(influence)
    solve = jax.jit(jax.vmap(lambda key, w: oracle.solve(influence, (), key, w)[1], (0, None)))
    keys = jax.random.split(jax.random.key(0), 2000)
    return lambda weights, runs: np.asarray(solve(keys[:runs], np.float32(weights)))


def test_the_oracle_reaches_its_alpha():
    influence, rng = Influence(EDGES, 2), np.random.default_rng(0)
    oracle = ReverseReachable(epsilon=0.15).for_structure(influence)
    assert oracle.samples > 1024, "the test should span several batches"
    solve, pairs = solver(influence, oracle), list(itertools.combinations(range(8), 2))
    for _ in range(8):
        weights = np.clip(rng.uniform(-0.2, 1.2, 11), 0, 1)
        values = {pair: spread(EDGES, 8, pair, weights) for pair in pairs}
        found = [values[tuple(sorted(seeds))] for seeds in solve(weights, 16).tolist()]
        assert min(found) >= oracle.alpha * max(values.values())
        assert np.mean(found) >= 0.9 * max(values.values())


def test_one_sample_is_one_reverse_reachable_set():
    # The root is 0, 1 or 2. The set is {0}; {1} or {0, 1}; {2}, {1, 2} or {0, 1, 2}.
    p, q = 0.6, 0.3
    shares = [1 + p / 2 + p * q / 3, 1 - p / 2 + q * (1 - p) / 2 + p * q / 3, 1 - q / 2 - p * q / 6]
    seeds = solver(Influence([[0, 1], [1, 2]], 1), ReverseReachable(1))([p, q], 2000)
    counts = np.bincount(seeds[:, 0])
    assert stats.chisquare(counts, np.array(shares) * 2000 / 3).pvalue > 1e-3
    assert stats.chisquare(counts, np.array(shares[::-1]) * 2000 / 3).pvalue < 1e-3


def test_ties_are_uniform_over_distinct_candidates():
    ring = np.c_[np.arange(9), (np.arange(9) + 1) % 9]
    seeds = solver(Influence(ring, 2, [8, 1, 2, 5]), ReverseReachable(40))(np.ones(9), 2000)
    counts = np.bincount(4 * seeds[:, 0] + seeds[:, 1], minlength=16).reshape(4, 4)
    assert counts.trace() == 0 and stats.chisquare(counts[~np.eye(4, dtype=bool)]).pvalue > 1e-3


def test_relabelling_leaves_regret_unchanged():
    rng = np.random.default_rng(1)
    edges, means = rng.integers(0, 12, (30, 2)), rng.uniform(0, 0.4, 30)
    regrets = []
    for graph, chances in ((edges, means), (11 - edges[::-1], means[::-1])):
        problem = jc.Problem(
            Influence(graph, 2), jc.outcomes.Bernoulli(chances), ReverseReachable(64)
        )
        curves = jc.rollout(problem, jc.policies.CUCB(), 150, 200, checkpoints=[150])
        regrets.append(np.asarray(curves["regret"])[:, -1])
    assert "approx_regret" not in curves
    assert stats.ttest_ind(*regrets).pvalue > 1e-3
    assert stats.ttest_ind(regrets[0], 1.1 * regrets[1]).pvalue < 1e-3


def test_the_guarantee_follows_the_stated_bound():
    influence = Influence(np.c_[np.arange(99), np.arange(1, 100)], 5, range(60))
    a = math.sqrt(math.log(2 / 0.05))
    b = math.sqrt(GREEDY * math.log(math.comb(60, 5) * 2 / 0.05))
    needed = math.ceil(2 * 100 * (GREEDY * a + b) ** 2 / (5 * 0.1**2))
    wanted = ReverseReachable(epsilon=0.1, delta=0.05).for_structure(influence)
    assert (wanted.samples, wanted.alpha, wanted.beta) == (needed, GREEDY - 0.1, 0.95)
    assert wanted.arguments() == {"epsilon": 0.1, "delta": 0.05}
    enough, short = (
        ReverseReachable(needed - i, delta=0.05).for_structure(influence) for i in (0, 1)
    )
    assert short.alpha < wanted.alpha <= enough.alpha
    few = ReverseReachable(256).for_structure(influence)
    assert (few.alpha, few.beta) == (None, 0)
    assert enough.for_structure(Influence([[0, 9999]], 1)).alpha is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples": 0}, "samples must be from 1"),
        ({"samples": 64, "epsilon": 0.1}, "only one"),
        ({"epsilon": 0.7}, "epsilon is 0.7"),
        ({"delta": 1}, "delta is 1"),
        ({"epsilon": 1e-300}, "Raise epsilon"),
        ({"samples": 10**9}, "Lower samples"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(jc.InputError, match=message):
        ReverseReachable(**arguments).for_structure(Influence(EDGES, 2))


def test_other_structures_are_refused():
    with pytest.raises(jc.InputError, match="solves Influence, not Subset"):
        ReverseReachable().for_structure(jc.structures.Subset(4, 2))
