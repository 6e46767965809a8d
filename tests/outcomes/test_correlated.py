import jax
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.outcomes import CorrelatedBernoulli, CorrelatedGaussian

DRAWS = 100_000
MEANS = np.array([0.0, 0.03, 0.3, 0.5, 0.8, 1.0])
# Rank 3, so that a Cholesky factor does not exist.
SINGULAR = np.corrcoef(np.random.default_rng(0).normal(size=(6, 4)))
CORRELATIONS = [-0.2, 0.0, 0.6, 1.0, SINGULAR]


@jax.jit
def draws(outcomes):
    keys = jax.random.split(jax.random.key(1), DRAWS)
    return jax.vmap(lambda key: outcomes.sample(key, 1))(keys)


def as_matrix(correlation):
    return np.where(np.eye(6, dtype=bool), 1, correlation)


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_gaussian_outcomes_have_the_given_marginals_and_correlation(correlation):
    std = np.arange(1, 7) / 2
    values = np.asarray(draws(CorrelatedGaussian(MEANS, correlation, std)), float)
    assert stats.kstest((values - MEANS) / std, "norm").pvalue.min() > 1e-4
    assert stats.kstest((values - MEANS) / (1.05 * std), "norm").pvalue.max() < 1e-4
    np.testing.assert_allclose(np.corrcoef(values.T), as_matrix(correlation), atol=0.015)


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_bernoulli_outcomes_follow_the_copula(correlation):
    values = np.asarray(draws(CorrelatedBernoulli(MEANS, correlation)))
    assert values.dtype == bool
    assert (np.abs(values.mean(0) - MEANS) <= 4 * np.sqrt(MEANS * (1 - MEANS) / DRAWS)).all()
    pair = stats.multivariate_normal(cov=as_matrix(correlation)[2:4, 2:4], allow_singular=True)
    both = pair.cdf(stats.norm.ppf(MEANS[2:4]))
    assert values[:, 2:4].all(axis=1).mean() == pytest.approx(both, abs=0.006)


def test_a_matrix_is_not_taken_for_instances_and_may_be_traced():
    means = np.random.default_rng(1).random((6, 6))

    def rewards(means, correlation):
        problem = jc.Problem(jc.structures.Subset(6, 6), CorrelatedGaussian(means, correlation))
        result = jc.rollout(problem, jc.policies.Uniform(), 1, 4000, record="realised_reward")
        return result["realised_reward"][..., 0]

    totals = jax.jit(rewards)(means, SINGULAR)
    np.testing.assert_allclose(totals.var(axis=1), SINGULAR.sum(), rtol=0.1)
    np.testing.assert_allclose(totals.mean(axis=1), means.sum(axis=1), atol=0.2)
    assert CorrelatedGaussian(means, SINGULAR).instance(2).correlation.shape == (6, 6)


@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        (1.5, "correlation is 1.5"),
        (np.nan, "NaN"),
        (-0.6, "least is -1/2"),
        ([0.1, 0.2, 0.3], r"shape \(3, 3\)"),
        (0.5 * np.eye(3), "diagonal"),
        ([[1, 0.5, 0], [0, 1, 0], [0, 0, 1]], "symmetric"),
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "semidefinite"),
    ],
)
def test_impossible_correlations_are_refused(correlation, message):
    with pytest.raises(jc.InputError, match=message):
        CorrelatedBernoulli([0.1, 0.2, 0.3], correlation)


def test_a_structure_that_needs_independent_arms_refuses_them():
    coverage = jc.structures.Coverage([[0, 0], [1, 0]], 1)
    with pytest.raises(jc.InputError, match="independent"):
        jc.Problem(coverage, CorrelatedBernoulli([0.2, 0.3], 0.5))
