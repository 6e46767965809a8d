import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jcmab.core.errors import InputError
from jcmab.structures import Explicit, Power

SUPER_ARMS = [[0], [3, 1, 0], [1, 2, 3], [3, 1]]
CLUSTERS = [[0], [1, 3], [1, 2, 3]]
MEANS, WEIGHTS = np.array([0.1, 0.5, 0.3, 0.8]), np.array([2, 0, 5, 1])


def any_success(mask, means):
    return 1 - jnp.prod(jnp.where(mask, 1 - means, 1))


@pytest.mark.parametrize(
    ("keywords", "formula"),
    [
        ({}, lambda arms: MEANS[arms].sum()),
        ({"weights": WEIGHTS}, lambda arms: MEANS[arms] @ WEIGHTS[arms]),
        ({"reward": any_success}, lambda arms: 1 - np.prod(1 - MEANS[arms])),
    ],
)
def test_super_arms_of_different_sizes_earn_their_formula(keywords, formula):
    @jax.jit
    def rewards(structure, means):
        actions = jnp.arange(4)
        singly = jax.vmap(structure.expected_reward, (0, None))(actions, means)
        return singly, structure.rewards_of(actions, means)

    wanted = [formula(arms) for arms in SUPER_ARMS]
    np.testing.assert_allclose(rewards(Explicit(SUPER_ARMS, **keywords), MEANS), [wanted] * 2, 1e-6)


def test_smoothness_is_the_heaviest_super_arm_or_the_users_own():
    assert Explicit(SUPER_ARMS).smoothness(1.0) == 3
    assert Explicit(SUPER_ARMS, weights=WEIGHTS).smoothness(1.0) == 6
    assert Explicit(SUPER_ARMS, reward=any_success).smoothness is None
    assert Explicit(SUPER_ARMS, reward=any_success, smoothness=Power(2, 0.5)).smoothness(9.0) == 6


@pytest.mark.parametrize(
    ("declared", "wanted"),
    [(None, [[0], [0, 1], [1, 2], [1]]), ([[0], [0, 1], [2], [1]], [[0], [0, 1], [2], [1]])],
)
def test_a_super_arms_clusters_are_declared_or_all_that_it_contains(declared, wanted):
    structure = Explicit(SUPER_ARMS, clusters=CLUSTERS, super_arm_clusters=declared)
    masks = jax.jit(jax.vmap(structure.cluster_mask))(np.arange(4))
    assert [np.flatnonzero(mask).tolist() for mask in masks] == wanted
    assert [arms.tolist() for arms in structure.clusters()] == CLUSTERS
    rebuilt = Explicit(**structure.arguments())
    assert rebuilt.arguments()["super_arm_clusters"] == wanted


def test_an_action_for_an_arm_is_uniform_among_those_that_hold_it():
    keys = jax.random.split(jax.random.key(0), 3000)
    draw = jax.jit(jax.vmap(lambda key: Explicit(SUPER_ARMS).action_with(key, 3)))
    counts = np.bincount(draw(keys))
    assert counts[0] == 0
    assert stats.chisquare(counts[1:]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("super_arms", "keywords", "message"),
    [
        ([[0], [2]], {}, "Arm 1 lies in no super arm"),
        ([[0], [1]], {"num_arms": 3}, "Arm 2 lies in no super arm"),
        ([[0], []], {}, "Super arm 1 is empty"),
        ([], {}, "no super arm"),
        ([[0, -1]], {}, "holds arm -1"),
        ([[0, 10**12]], {}, "holds arm 1000000000000"),
        ([[0, 2]], {"num_arms": 2}, "holds arm 2"),
        ([[0], [1, 1]], {}, "Super arm 1 lists arm 1 twice"),
        ([0, 1], {}, "list of arm numbers"),
        ([[0.5]], {}, "whole"),
        ([[True, False]], {}, "whole"),
        ([[0, 1]], {"weights": [1]}, "one weight for each"),
        ([[0, 1]], {"weights": [1, -1]}, r"weights\[1\]"),
        ([[0, 1]], {"reward": "sum"}, "functions"),
        ([[0, 1]], {"reward": any_success, "minimize": True}, "minimize"),
        ([[0, 1]], {"clusters": [[0]]}, "Arm 1 lies in no cluster"),
        ([[0], [1]], {"clusters": [[0], [1], [0, 1]]}, "Cluster 2"),
        ([[0, 1], [1, 2], [0]], {"clusters": [[0], [1, 2]]}, "Super arm 0 is not the union"),
        ([[0, 1]], {"super_arm_clusters": [[0]]}, "give clusters"),
    ],
)
def test_a_bad_list_is_refused_by_name(super_arms, keywords, message):
    with pytest.raises(InputError, match=message):
        Explicit(super_arms, **keywords)
