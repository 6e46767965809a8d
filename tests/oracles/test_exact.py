import jax
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.oracles import Exact, Exhaustive, Greedy, TopK, Unreliable
from jcmab.structures import Coverage, Explicit, Subset


def answers(oracle, structure, weights):
    """The arms that `oracle` plays for each row of `weights`."""

    def one(oracle, key, row):
        _, action = oracle.solve(structure, oracle.init(structure), key, structure.clip(row))
        return structure.arm_mask(action)

    keys, weights = jax.random.split(jax.random.key(0), len(weights)), np.float32(weights)
    solve = jax.jit(jax.vmap(one, (None, 0, 0)))
    return np.asarray(solve(oracle.for_structure(structure), keys, weights))


@pytest.mark.parametrize(
    ("oracle", "arms", "k", "minimize"),
    [(TopK(), 100_000, 500, False), (TopK(), 9, 4, True), (Exhaustive(), 12, 5, True)],
)
def test_an_exact_oracle_is_within_1e_5_at_any_size_and_scale(oracle, arms, k, minimize):
    rng = np.random.default_rng(arms)
    weights = rng.random((5, arms)) * [[1], [1e-12], [1e12], [-1], [1e-3]] + np.eye(5)[:, 4:]
    masks = answers(oracle, Subset(arms, k, minimize=minimize), weights)
    best = np.sort(weights)[:, slice(k) if minimize else slice(-k, None)].sum(1)
    assert (masks.sum(1) == k).all()
    np.testing.assert_allclose((masks * weights).sum(1), best, rtol=1e-5)


def test_sums_that_differ_only_by_rounding_tie():
    structure = Explicit([[0, 1, 2], [2, 1, 0, 5], [3], [4]])
    masks = answers(Exhaustive(), structure, np.tile([0.1, 0.2, 0.4, 0.7, 0.6999, 0], (3000, 1)))
    counts = masks[:, 3:].sum(0)
    assert counts[1] == 0
    assert stats.chisquare([counts[0], counts[2], 3000 - counts.sum()]).pvalue > 1e-4


@pytest.mark.parametrize("minimize", [False, True])
def test_an_infinite_weight_outweighs_any_finite_ones(minimize):
    structure = Explicit([[0, 1, 2], [3, 4, 5]], weights=[9, 9, 9, 9, 9, 1e-3], minimize=minimize)
    weights = np.array([[5, 5, 5, -5, -5, np.inf], [0, 0, 0, 0, 0, np.inf]])
    assert answers(Exhaustive(), structure, -weights if minimize else weights)[:, 5].all()


def test_an_unreliable_oracle_plays_at_random_with_probability_one_minus_beta():
    oracle = Unreliable(Unreliable(TopK(), 0.8), 0.75)
    assert (oracle.alpha, oracle.beta) == (1, pytest.approx(0.6))
    counts = answers(oracle, Subset(4, 1), np.tile([0.1, 0.9, 0.2, 0.3], (5000, 1))).sum(0)
    assert stats.chisquare(counts, 5000 * np.array([0.1, 0.7, 0.1, 0.1])).pvalue > 1e-4


@pytest.mark.parametrize(
    ("oracle", "structure", "message"),
    [
        (TopK(), Coverage([[0, 0]], 1), "not Coverage"),
        (Greedy(), Subset(3, 1), "not Subset"),
        (Unreliable(Greedy(), 0.5), Subset(3, 1), "not Subset"),
        (Exact(), Explicit([[0]]), "no exact algorithm"),
        (Exhaustive(), Subset(100, 50), "at most 10,000,000 actions"),
    ],
)
def test_an_oracle_refuses_what_it_cannot_solve(oracle, structure, message):
    with pytest.raises(jc.InputError, match=message):
        oracle.for_structure(structure)


def test_beta_is_a_probability():
    with pytest.raises(jc.InputError, match=r"beta is 1\.1"):
        Unreliable(TopK(), 1.1)
