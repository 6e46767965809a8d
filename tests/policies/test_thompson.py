import jax
import numpy as np
from scipy import stats

import jcmab as jc
from jcmab.policies import Tally, Thompson

MEANS = np.array([0.2, 0.35, 0.5, 0.6, 0.7])
RUNS, ROUNDS = 2000, 60


def reference_regret(draw, posterior, successes=lambda rng, x: x):
    """Final regrets of top-2 Thompson sampling in NumPy."""
    rng = np.random.default_rng(0)
    counts, sums = np.zeros((2, RUNS, 5))
    for _ in range(ROUNDS):
        chosen = posterior(rng, counts, sums).argsort().argsort() >= 3
        counts += chosen
        sums += chosen * successes(rng, draw(rng, (RUNS, 5)))
    return ROUNDS * MEANS[3:].sum() - counts @ MEANS


def beta_posterior(prior):
    return lambda rng, counts, sums: rng.beta(prior + sums, prior + counts - sums)


def normal_posterior(variance):
    def posterior(rng, counts, sums):
        sizes = np.maximum(counts, 1)
        return rng.normal(sums / sizes, np.sqrt(variance / sizes)) + 1e6 * (counts == 0)

    return posterior


def regret(outcomes, policy, minimize=False):
    problem = jc.Problem(jc.structures.Subset(5, 2, minimize=minimize), outcomes)
    return np.asarray(jc.rollout(problem, policy, ROUNDS, RUNS, checkpoints=1)["regret"][:, -1])


def agree(got, wanted):
    # Rounding merges the values that float32 and float64 sums would keep apart.
    return stats.ks_2samp(np.round(got.astype(float), 2), np.round(wanted, 2)).pvalue > 1e-3


def test_binary_outcomes_give_the_regrets_of_the_reference():
    def draw(rng, shape):
        return rng.random(shape) < MEANS

    got = regret(jc.outcomes.Bernoulli(MEANS), Thompson())
    assert agree(got, reference_regret(draw, beta_posterior(1)))
    assert not agree(got, reference_regret(draw, beta_posterior(3)))


def test_costs_in_a_range_become_coin_flips():
    def draw(rng, shape):
        return rng.beta(20 * MEANS, 20 - 20 * MEANS, shape)

    costs = jc.outcomes.Beta(50 - 40 * MEANS, 20, low=10, high=50)
    got = regret(costs, Thompson(outcome_range=(10, 50)), minimize=True) / 40
    flips = reference_regret(draw, beta_posterior(1), lambda rng, x: rng.random(x.shape) < x)
    assert agree(got, flips)
    assert not agree(got, reference_regret(draw, beta_posterior(1)))


def test_gaussian_outcomes_give_the_regrets_of_the_reference():
    def draw(rng, shape):
        return rng.normal(MEANS, 0.3, shape)

    got = regret(jc.outcomes.Gaussian(MEANS, 0.3), Thompson(variance=0.09))
    assert agree(got, reference_regret(draw, normal_posterior(0.09)))
    assert not agree(got, reference_regret(draw, normal_posterior(0.18)))


def test_the_largest_counts_give_valid_draws():
    n = 2**31 - 1
    tally = Tally(np.full(4000, n, np.int32), np.repeat(np.int32([0, n]), 2000))
    draws = jax.jit(lambda tally: Thompson().index(None, tally, jax.random.key(0), n))(tally)
    assert stats.kstest(draws[:2000], stats.beta(1, n + 1).cdf).pvalue > 1e-3
    np.testing.assert_allclose(draws[2000:], 1, atol=2e-7)
