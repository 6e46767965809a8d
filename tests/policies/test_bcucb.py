import numpy as np
import pytest

import jcmab as jc
from jcmab.policies import BCUCB, Tally
from jcmab.policies.bcucb import Moments
from tests.reference import indices
from tests.reference.replay import played

MEANS = np.array([0.02, 0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize("binary", [True, False])
def test_every_round_agrees_with_the_reference(binary):
    rng, shape = np.random.default_rng(0), (900, 5)
    table = rng.random(shape) < MEANS if binary else rng.beta(2 * MEANS, 2 - 2 * MEANS, shape)
    mask = played(jc.structures.Subset(5, 2), BCUCB(), table)
    assert indices.top_k_shortfall(table, mask, indices.bc_ucb) < 1e-6
    assert indices.top_k_shortfall(table, mask, lambda x, t: indices.bc_ucb(x, 2 * t)) > 1e-4


def test_the_largest_counts_keep_their_radius():
    n = 2 * 10**9
    tally = Tally(np.full(3, n, np.int32), np.array([0, n // 4, n], np.int32))
    ratio = np.log(n) / n
    wanted = [9 * ratio, 0.25 + np.sqrt(6 * 0.25 * 0.75 * ratio) + 9 * ratio, 1]
    np.testing.assert_allclose(BCUCB().index(None, Moments(tally, tally), None, n), wanted, 1e-6)


def test_unbounded_outcomes_are_refused():
    problem = jc.Problem(jc.structures.Subset(5, 2), jc.outcomes.Gaussian(MEANS))
    for policy in (BCUCB(), BCUCB(variance=1)):
        with pytest.raises(jc.InputError, match="variance"):
            jc.rollout(problem, policy, 10)
