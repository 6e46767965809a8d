import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.policies import EpsilonGreedy
from tests.reference import cucb as reference
from tests.reference.replay import Replay

SUPER_ARMS = [[0, 1], [1, 2], [2, 3], [0, 3], [1, 3]]
MASKS = np.array([np.isin(np.arange(4), arms) for arms in SUPER_ARMS])
TABLE = np.random.default_rng(0).random((60, 4)) * [0.6, 0.8, 0.9, 1.0]


def actions_and_greedy_ones(gamma):
    """For each run and round, the action played, and which actions the reference finds best."""
    problem = jc.Problem(jc.structures.Explicit(SUPER_ARMS), Replay(TABLE))
    runs = np.asarray(jc.rollout(problem, EpsilonGreedy(gamma), 60, 300, record="played")["played"])
    weights = [
        [
            np.where(counts > 0, means, 1e3)
            for _, counts, means in reference.statistics(TABLE, masks)
        ]
        for masks in runs
    ]
    values = np.array(weights) @ MASKS.T
    return (runs[:, :, None] == MASKS).all(-1), values >= values.max(-1, keepdims=True) - 1e-6


def test_without_exploration_it_plays_the_references_best_average():
    actions, greedy = actions_and_greedy_ones(0)
    assert (actions & greedy).any(-1).all()
    assert (greedy.sum(-1) == 1).mean() > 0.95


def test_it_explores_a_uniform_arm_with_probability_gamma_over_t():
    actions, greedy = actions_and_greedy_ones(8)
    explored = (MASKS / MASKS.sum(0)).mean(1)

    def fit(gamma):
        chance = np.minimum(1, gamma / np.arange(1, 61))[:, None]
        # Only exploration plays an action that is not greedy. Count those in six spans of rounds.
        seen, wanted = (
            (x * ~greedy).reshape(300, 6, 10, 5).sum((0, 2)) for x in (actions, chance * explored)
        )
        return stats.chi2.sf(((seen - wanted) ** 2 / wanted).sum(), seen.size)

    assert fit(8) > 1e-4 > fit(10)


@pytest.mark.parametrize("gamma", [-1, np.nan, "1", [1, 2]])
def test_a_bad_gamma_is_refused(gamma):
    with pytest.raises(jc.InputError, match="gamma"):
        EpsilonGreedy(gamma)


def test_unseen_arms_come_first_whatever_the_scale_of_outcomes():
    outcomes = jc.outcomes.Gaussian([10, 10.5, 11, 12], 0.01)
    regret = jc.rollout(jc.Problem(jc.structures.Subset(4, 1), outcomes), EpsilonGreedy(0), 50, 4)
    np.testing.assert_allclose(regret["regret"][:, -1], 2 + 1.5 + 1)
