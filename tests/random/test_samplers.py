import jax
import numpy as np
import pytest
from scipy import stats

from jcmab import random

KEY = jax.random.key(7)
LEVEL = 1e-4


def across_keys(sampler, count=20_000):
    return np.asarray(jax.jit(jax.vmap(sampler))(jax.random.split(KEY, count)))


@pytest.mark.parametrize(
    ("sampler", "right", "wrong"),
    [
        (random.uniform, stats.uniform(), stats.beta(1.03, 1)),
        (random.normal, stats.norm(), stats.norm(scale=1.03)),
        (random.bits, stats.uniform(0, 2**32), stats.uniform(0, 0.98 * 2**32)),
    ],
)
def test_draws_fit_their_distribution_and_are_uncorrelated(sampler, right, wrong):
    draws = across_keys(lambda key: sampler(key, (2, 5))).reshape(-1, 10).astype(float)
    assert stats.kstest(draws.ravel(), right.cdf).pvalue > LEVEL
    assert stats.kstest(draws.ravel(), wrong.cdf).pvalue < LEVEL
    np.testing.assert_allclose(np.corrcoef(draws.T), np.eye(10), atol=0.03)


def test_normal_tails_have_their_weight():
    draws = np.asarray(jax.jit(lambda key: random.normal(key, 2_000_000))(KEY))
    for far in (draws > 3.7, draws < -3.7):
        assert stats.binomtest(int(far.sum()), len(draws), stats.norm.sf(3.7)).pvalue > LEVEL


def test_integers_are_uniform():
    draws = across_keys(lambda key: random.below(key, 7, np.int64(3)))
    assert set(draws.ravel()) == set(range(7))
    assert stats.chisquare(np.bincount(draws @ [49, 7, 1], minlength=343)).pvalue > LEVEL


def test_bernoulli_draws_have_their_chances_and_are_independent():
    chances = np.array([0, 1, 0.5, 0.5, 0.5, 0.01, 0.99], np.float32)
    draws = across_keys(lambda key: random.bernoulli(key, chances))
    for ones, chance in zip(draws.sum(0), chances, strict=True):
        assert stats.binomtest(ones, len(draws), float(chance)).pvalue > LEVEL
    assert stats.chisquare(np.bincount(draws[:, 2:5] @ [4, 2, 1])).pvalue > LEVEL


def test_a_few_entries_equal_those_of_the_whole_draw():
    at, chances = np.array([8, 0, 3]), np.full(9, 0.5, np.float32)

    def agree(key):
        coins = random.bernoulli(key, chances[at], at=at) == random.bernoulli(key, chances)[at]
        return coins & (random.normal(key, at=at) == random.normal(key, 9)[at])

    assert across_keys(agree, 100).all()


def test_derived_keys_are_distinct_and_independent():
    def family(key):
        first, second = random.split(key)
        keys = key, first, second, random.fold_in(first, 0), random.fold_in(key, 2)
        return [random.bits(key, 2) for key in keys]

    words = across_keys(lambda key: jax.numpy.concatenate(family(key)))
    np.testing.assert_allclose(np.corrcoef(words.T), np.eye(10), atol=0.03)
    assert len(np.unique(words.reshape(-1, 2), axis=0)) == words.size // 2


def test_a_draw_is_the_same_alone_and_in_a_batch():
    alone = jax.jit(lambda key: random.uniform(key, 3))(jax.random.split(KEY, 5)[4])
    np.testing.assert_array_equal(across_keys(lambda key: random.uniform(key, 3), 5)[4], alone)
