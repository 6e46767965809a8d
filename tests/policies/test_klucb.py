from functools import partial

import jax
import numpy as np
import pytest

import jcmab as jc
from jcmab.core.compensated import RunningSum
from jcmab.core.precision import single_precision
from jcmab.policies import KLUCB, Tally
from tests.reference import indices
from tests.reference.replay import played

MEANS = np.array([0, 0.02, 0.3, 0.5, 0.55, 0.9, 0.97, 1])


@jax.jit
def index(policy, tally, t):
    return policy.index(None, tally, None, t)


@pytest.mark.parametrize("c", [0, 3, 40])
def test_the_index_agrees_with_bisection_for_any_count(c):
    counts = np.unique(np.geomspace(1, 2e9, 60).astype(np.int64))[:, None]
    shares = np.concatenate([np.linspace(0, 1, 41), np.geomspace(1e-9, 0.1, 20)])
    near_ends = np.minimum(np.arange(4), counts)
    sums = np.hstack([np.round(counts * shares), near_ends, counts - near_ends])
    counts, sums = (x.ravel().astype(np.int32) for x in np.broadcast_arrays(counts, sums))
    for t in (2, 3, 10, 10**4, 2 * 10**9):
        got = index(single_precision(KLUCB(c)), Tally(counts, sums), t)
        wanted = indices.kl_bound(sums / counts, indices.level(t, c) / counts)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)
        # Click rates are tiny, so their indices need relative precision too.
        np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=1e-14)


def test_means_that_rounding_pushes_out_of_range_count_as_the_ends():
    sums = RunningSum(np.float32([-1e-7, 1 + 1e-7, 1e-30]), np.zeros(3, np.float32))
    got = index(single_precision(KLUCB()), Tally(np.ones(3, np.int32), sums), 4)
    np.testing.assert_allclose(got, [0.75, 1, 0.75], atol=1e-6)


def test_unseen_arms_outrank_arms_whose_index_is_one():
    mask = played(jc.structures.Subset(8, 2), KLUCB(), np.ones((4, 8), bool))
    assert mask.sum(axis=0).tolist() == [1] * 8


def test_every_round_agrees_with_the_reference():
    table = np.random.default_rng(0).random((300, 8)) < MEANS
    mask = played(jc.structures.Subset(8, 3), KLUCB(c=3), table)
    assert indices.top_k_shortfall(table, mask, partial(indices.kl_ucb, c=3)) < 1e-6
    assert indices.top_k_shortfall(table, mask, partial(indices.kl_ucb, c=2)) > 1e-3


def test_costs_in_a_range_agree_with_the_reference():
    table = 10 + 40 * np.random.default_rng(1).beta(1 + 5 * MEANS, 6 - 5 * MEANS, (300, 8))
    structure, policy = jc.structures.Subset(8, 3, minimize=True), KLUCB(outcome_range=(10, 50))
    mask = played(structure, policy, table, support=(10, 50))
    assert indices.top_k_shortfall((50 - table) / 40, mask, indices.kl_ucb) < 1e-6


def test_gaussian_rounds_agree_with_the_reference():
    table = np.random.default_rng(2).normal(10 * MEANS - 5, 3, (300, 8))
    policy = KLUCB(c=1, variance=9)
    mask = played(jc.structures.Subset(8, 3), policy, table, support=(-np.inf, np.inf))
    reference = partial(indices.gaussian_kl_ucb, c=1)
    assert indices.top_k_shortfall(table, mask, partial(reference, variance=9)) < 1e-5
    assert indices.top_k_shortfall(table, mask, partial(reference, variance=8)) > 1e-3


def test_a_negative_c_is_refused():
    with pytest.raises(jc.InputError, match="at least 0"):
        KLUCB(c=-1)
