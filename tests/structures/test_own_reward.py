"""A subclass that replaces the reward inherits nothing that was true of the old one alone."""

from functools import partial
from itertools import combinations

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab import structures

WORTH = np.array([9.0, 7, 1, 1, 1, 1])
MEANS = np.linspace(0.2, 0.8, 6)
PAIRS = np.argwhere(np.ones((2, 3)))
STARS = np.array([[0, 0], [0, 1], [1, 2], [1, 3], [2, 4], [2, 5]])
DIAMONDS = np.array([[0, 1], [1, 4], [0, 2], [2, 4], [0, 3], [3, 4]])
COMPLETE = np.array(list(combinations(range(4), 2)))
# Each with its arguments, and its super arms written out.
FAMILIES = {
    structures.Subset: ((6, 2), list(combinations(range(6), 2))),
    structures.Cascade: ((6, 2), list(combinations(range(6), 2))),
    structures.Explicit: (([[0, 1], [2, 3], [4, 5]],), [(0, 1), (2, 3), (4, 5)]),
    structures.Matching: ((PAIRS,), [(i, 3 + j) for i in range(3) for j in range(3) if i != j]),
    structures.Path: ((DIAMONDS, 0, 4), [(0, 1), (2, 3), (4, 5)]),
    structures.Coverage: ((STARS, 1), [(0, 1), (2, 3), (4, 5)]),
    structures.Influence: (
        (STARS + np.array([0, 3]), 1, [0, 1, 2]),
        [(0, 1), (2, 3), (4, 5)],
    ),
    structures.SpanningTree: (
        (COMPLETE,),
        [t for t in combinations(range(6), 3) if len(np.unique(COMPLETE[list(t)])) == 4],
    ),
}


def with_own_reward(kind):
    class Own(kind):
        def expected_reward(self, action, means):
            return jnp.where(self.arm_mask(action), WORTH * means**2, 0).sum().astype(means.dtype)

    return Own(*FAMILIES[kind][0])


@pytest.mark.parametrize("kind", FAMILIES)
def test_regret_and_theory_follow_the_new_reward(kind):
    structure = with_own_reward(kind)
    problem = jc.Problem(structure, jc.outcomes.Bernoulli(MEANS))
    rewards = [(WORTH * MEANS**2)[list(arms)].sum() for arms in FAMILIES[kind][1]]
    assert problem.best_action()[1:] == (pytest.approx(max(rewards)), True)
    assert isinstance(problem.oracle, jc.oracles.Exhaustive)
    assert not structure.is_additive and structure.smoothness is None
    assert structure.weight_range == (0, 1)
    bounds = jc.theory.bounds(problem, 100)
    assert dict(bounds) == {"trivial": pytest.approx(100 * np.ptp(rewards))}


def test_a_learner_finds_the_best_for_the_new_reward():
    problem = jc.Problem(with_own_reward(structures.Subset), jc.outcomes.Bernoulli(MEANS))
    pulls = jc.rollout(problem, jc.policies.Thompson(), 2000, 4, record="pulls")["pulls"]
    assert set(np.argsort(pulls.sum(axis=0))[-2:].tolist()) == {1, 5}


def test_a_subclass_keeps_what_it_states_itself():
    class Weighted(structures.Subset):
        is_additive = True

        def terms(self, action, means):
            return super().terms(action, WORTH * means)

        def maximise(self, key, gains):
            return super().maximise(key, WORTH * gains)

    problem = jc.Problem(Weighted(6, 2), jc.outcomes.Gaussian(MEANS - 0.1))
    assert isinstance(problem.oracle, jc.oracles.Exact)
    assert problem.structure.weight_range == (-np.inf, np.inf)
    assert problem.best_action() == ([0, 1], pytest.approx(9 * 0.1 + 7 * 0.22), True)


def test_a_subclass_with_the_same_reward_keeps_everything():
    class Labelled(structures.Subset):
        def arm_labels(self):
            return list("abcdef")

    problem = jc.Problem(Labelled(6, 2), jc.outcomes.Bernoulli(MEANS))
    assert isinstance(problem.oracle, jc.oracles.TopK) and problem.structure.is_additive
    assert problem.structure.smoothness.gamma == 2


def test_a_new_reward_with_too_many_actions_needs_an_oracle():
    class Own(structures.Subset):
        def expected_reward(self, action, means):
            return means[action].min()

    outcomes = jc.outcomes.Bernoulli(np.linspace(0, 1, 100))
    with pytest.raises(jc.InputError, match="another oracle"):
        jc.Problem(Own(100, 10), outcomes)
    best = jc.Problem(Own(100, 10), outcomes, jc.oracles.TopK()).best_action()
    assert best.reward == pytest.approx(90 / 99)


def test_an_algorithm_may_come_from_a_mixin_and_the_range_from_a_field():
    class Best:
        def maximise(self, key, gains):
            return gains.argmax()[None]

    class One(Best, structures.Linear):
        weight_range: tuple = eqx.field(static=True)
        num_arms, max_size = 6, 1

    problem = jc.Problem(One((0, 2)), jc.outcomes.Bernoulli(MEANS))
    assert problem.best_action() == ([5], 0.8, True) and problem.structure.weight_range == (0, 2)


def test_a_cascade_with_its_own_reward_and_algorithm_stays_exact():
    class Discounted(structures.Cascade):
        def expected_reward(self, action, means):
            return super().expected_reward(action, means / 2)

        def maximise(self, key, gains):
            return super().maximise(key, gains)

    problem = jc.Problem(Discounted(100, 10), jc.outcomes.Bernoulli(np.linspace(0, 1, 100)))
    assert isinstance(problem.oracle, jc.oracles.TopK)


def test_coverage_of_any_size_reveals_the_arms_that_a_subclass_plays():
    class WithFirst(structures.Coverage):
        def arm_mask(self, action):
            return super().arm_mask(action).at[0].set(True)

    coverage = WithFirst(np.argwhere(np.ones((16, 2))), 1)
    feedback = coverage.feedback(jnp.array([2]), partial(jc.lanes.pick, jnp.ones(32, bool)))
    assert np.flatnonzero(feedback.observed).tolist() == [0, 4, 5]
