import itertools
import math
from collections import Counter

import jax
import numpy as np
import pytest
from scipy import stats

from jcmab.core.errors import InputError
from jcmab.structures import Subset


def test_every_subset_is_listed_once():
    for arms in range(1, 10):
        for k in range(1, arms + 1):
            count = math.comb(arms, k)
            listed = sorted(map(tuple, Subset(arms, k).list_actions(count).tolist()))
            assert listed == list(itertools.combinations(range(arms), k))
            assert Subset(arms, k).list_actions(count - 1) is None
    assert Subset(10**7, 5 * 10**6).list_actions(10**7) is None


def test_random_actions_are_uniform():
    subset, keys = Subset(6, 3), jax.random.split(jax.random.key(0), 4000)
    draw = jax.jit(jax.vmap(lambda key: (subset.random_action(key), subset.action_with(key, 4))))
    free, holding = (Counter(map(frozenset, actions.tolist())) for actions in draw(keys))
    assert (len(free), len(holding)) == (20, 10)
    assert all(4 in action for action in holding)
    assert min(stats.chisquare(list(c.values())).pvalue for c in (free, holding)) > 1e-4


def test_reward_smoothness_and_clusters():
    subset, means = Subset(4, 2), np.array([0.5, -2, 4, 8], np.float32)
    value, slope = jax.jit(jax.value_and_grad(subset.expected_reward, 1))(np.array([3, 1]), means)
    assert (value, slope.tolist()) == (6, [0, 1, 0, 1])
    assert subset.smoothness(0.25) == 0.5
    assert [arms.tolist() for arms in subset.clusters()] == [[0], [1], [2], [3]]


@pytest.mark.parametrize(
    ("arms", "k", "message"),
    [(4, 5, "k is 5, above"), (4, 0, "k must"), (4, 1.5, "k must"), (0, 1, "num_arms")],
)
def test_impossible_sizes_are_refused(arms, k, message):
    with pytest.raises(InputError, match=message):
        Subset(arms, k)
