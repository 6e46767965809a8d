from collections import Counter
from functools import partial
from itertools import permutations, product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jcmab as jc
from jcmab.structures import Cascade
from tests.reference import indices
from tests.reference.replay import Replay


def keys(runs):
    return jax.random.split(jax.random.key(0), runs)


def is_uniform(actions, allowed):
    counts = Counter(map(tuple, np.asarray(actions).tolist()))
    return set(counts) == set(allowed) and stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize(("arms", "k"), [(5, 1), (6, 6), (40, 7), (150, 130)])
def test_the_oracle_lists_the_best_arms_in_order(arms, k):
    rng = np.random.default_rng(arms)
    weights = np.round(rng.normal(0, 2, (30, arms)), 1).astype(np.float32)
    weights[rng.random(weights.shape) < 0.1] = np.inf
    lists = np.asarray(jax.jit(jax.vmap(Cascade(arms, k).maximise))(keys(30), weights))
    assert all(len(set(row)) == k for row in lists.tolist())
    np.testing.assert_array_equal(np.take_along_axis(weights, lists, 1), -np.sort(-weights)[:, :k])


def test_ties_in_choice_and_in_order_are_uniform():
    weights = jnp.array([1.0, 2, 1, 0, 2, 1])
    lists = jax.jit(jax.vmap(lambda key: Cascade(6, 4).maximise(key, weights)))(keys(6000))
    allowed = [a + b for a, b in product(permutations([1, 4]), permutations([0, 2, 5], 2))]
    assert is_uniform(lists, allowed)


def test_an_action_with_an_arm_has_it_first_and_is_otherwise_uniform():
    lists = jax.jit(jax.vmap(lambda key: Cascade(5, 3).action_with(key, 2)))(keys(6000))
    assert is_uniform(lists, [(2, *rest) for rest in permutations([0, 1, 3, 4], 2)])


def test_feedback_ends_at_the_first_click():
    action, patterns = np.array([3, 0, 2]), np.array(list(product([False, True], repeat=4)))
    feedback = jax.jit(jax.vmap(lambda row: Cascade(4, 3).feedback(action, lambda a: row[a])))
    for row, observed, values in zip(patterns, *feedback(patterns), strict=True):
        examined = [arm for place, arm in enumerate(action) if not row[action[:place]].any()]
        assert set(np.flatnonzero(observed)) == set(examined)
        assert set(np.flatnonzero(values)) == {arm for arm in examined if row[arm]}


def test_the_reward_is_the_chance_of_a_click():
    problem = jc.Problem(Cascade(4, 2), jc.outcomes.Bernoulli([0.2, 0.1, 0.5, 0.3]))
    assert problem.best_action() == ([2, 3], pytest.approx(0.65), True)
    assert problem.score([1, 0]) == pytest.approx(0.28)
    rare = Cascade(2, 2).expected_reward(np.arange(2), np.float32([1e-8, 2e-8]))
    np.testing.assert_allclose(rare, 3e-8, rtol=1e-6)


def test_listed_lists_are_scored_with_weights_clipped_to_one():
    structure = Cascade(3, 2)
    rewards = structure.rewards_of(structure.list_actions(10), jnp.array([3.0, np.inf, 0.5]))
    assert rewards.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("policy", "reference"),
    [
        (jc.policies.CUCB(schedule=jc.schedules.Logarithmic(3, delay=1)), indices.comb_ucb1),
        (jc.policies.KLUCB(c=3), partial(indices.kl_ucb, c=3)),
    ],
    ids=["CascadeUCB1", "CascadeKL-UCB"],
)
def test_every_round_agrees_with_the_reference(policy, reference):
    means = np.linspace(0.05, 0.5, 7)
    table = np.random.default_rng(0).random((300, 7)) < means
    problem = jc.Problem(Cascade(7, 3), Replay(table, means))
    result = jc.rollout(problem, policy, 300, checkpoints=300, record=("actions", "observations"))
    lists, observed = np.asarray(result["actions"][0]), np.zeros_like(table)
    for row, shown, mask in zip(table, lists, observed, strict=True):
        mask[shown[: 1 + np.argmax([*row[shown], True])]] = True
    for t, seen in indices.histories(table, observed):
        index = reference(seen, t)
        np.testing.assert_allclose(index[lists[t - 1]], -np.sort(-index)[:3], atol=1e-6)
    np.testing.assert_array_equal(result["observations"][0], observed.sum(axis=0))
    gaps = np.prod(1 - means[lists], axis=1) - np.prod(1 - means[-3:])
    np.testing.assert_allclose(result["regret"][0], np.cumsum(gaps), atol=1e-4)


def test_bad_input_is_refused():
    with pytest.raises(jc.InputError, match="Lower k"):
        Cascade(3, 4)
    with pytest.raises(jc.InputError, match="0 or 1"):
        jc.Problem(Cascade(2, 1), jc.outcomes.Beta([0.5, 0.5], 2))


def test_gaps_keep_their_digits_where_a_click_is_nearly_sure():
    means = np.array([0.995, 0.99, 0.99, 0.98, 0.98])
    problem = jc.Problem(Cascade(5, 4), jc.outcomes.Bernoulli(means))
    curves = jc.rollout(problem, jc.policies.Uniform(), 200, record="pulls")
    # Each round leaves one arm out, and so divides the product over all arms by that arm's factor.
    missed = np.prod(1 - means) / (1 - means)
    wanted = (200 - np.asarray(curves["pulls"][0])) @ (missed - missed.min())
    assert curves["regret"][0, -1] == pytest.approx(wanted, rel=1e-3, abs=0)
