import jax
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.core.precision import single_precision

LATENCIES = jc.outcomes.Beta([10, 20, 30, 45, 50], [1, 2, 20, 9, 1], low=10, high=50)


def draws(arms=None, runs=20_000):
    keys = jax.random.split(jax.random.key(0), runs)
    sample = jax.vmap(lambda outcomes, key: outcomes.sample_arms(key, 1, arms), (None, 0))
    return np.asarray(jax.jit(sample)(single_precision(LATENCIES), keys))


def test_each_arm_has_its_law_and_arms_at_the_ends_are_constant():
    samples = draws()
    assert (samples[:, 0] == 10).all() and (samples[:, 4] == 50).all()
    assert samples.min() >= 10 and samples.max() <= 50
    for arm, (a, b) in {1: (0.5, 1.5), 2: (10, 10), 3: (7.875, 1.125)}.items():
        assert stats.kstest(samples[:, arm], stats.beta(a, b, 10, 40).cdf).pvalue > 1e-3
        assert stats.kstest(samples[:, arm], stats.beta(1.1 * a, b, 10, 40).cdf).pvalue < 1e-3
    np.testing.assert_array_equal(draws(np.array([3, 1])), samples[:, [3, 1]])


def test_instances_and_arguments():
    outcomes = jc.outcomes.Beta([[0.1, 0.2], [0.3, 0.4]], [5, 6])
    assert outcomes.instance(1).means.tolist() == [0.3, 0.4]
    assert outcomes.instance(1).concentration.tolist() == [5, 6]
    assert jc.outcomes.Beta(**LATENCIES.arguments()).support == (10, 50)


def test_a_policy_must_be_told_the_range():
    problem = jc.Problem(jc.structures.Subset(5, 2, minimize=True), LATENCIES)
    with pytest.raises(jc.InputError, match=r"outcome_range=\(10, 50\)"):
        jc.rollout(problem, jc.policies.Thompson(), 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.5], 2), "from 0 to 1"),
        (([0.5], 0), "concentration"),
        (([0.5, 0.5], [1, 2, 3]), "one for each arm"),
        (([1], 2, 1, 1), "below high"),
        (([1], 2, 0, np.inf), "finite"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(jc.InputError, match=message):
        jc.outcomes.Beta(*arguments)
