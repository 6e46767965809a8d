"""No shortcut passes over what a subclass has replaced."""

from functools import partial
from itertools import permutations, product

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.oracles import Exhaustive, Hungarian
from jcmab.outcomes import Bernoulli
from jcmab.structures import Cascade, Coverage, Explicit, Influence, Matching, Subset

SQUARE = list(product(range(2), repeat=2))
MEANS = np.array([0.9, 0.2, 0.1, 0.8])
KEY = jax.random.key(0)


class WithoutFirstEdge(Matching):
    def maximise(self, key, gains):
        return super().maximise(key, gains.at[0].set(-100.0))


@pytest.mark.parametrize("oracle", [None, Hungarian()])
def test_a_matching_runs_its_own_maximise(oracle):
    problem = jc.Problem(WithoutFirstEdge(SQUARE), Bernoulli(MEANS), oracle)
    assert problem.best_action() == ([(0, 1), (1, 0)], pytest.approx(0.3), True)
    assert sorted(jax.jit(partial(problem.answer, problem.oracle))(MEANS).tolist()) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "arguments", "worst"),
    [
        (Coverage, ([(0, 0), (1, 1), (1, 2), (0, 3)], 1), [1]),
        (Influence, ([(0, 2), (1, 3), (1, 4), (0, 5)], 1, [0, 1]), [1]),
        (Explicit, ([[0, 3], [1, 2]],), 1),
        (Cascade, (4, 2), [1, 2]),
    ],
)
def test_any_structure_runs_its_own_maximise(kind, arguments, worst):
    class Own(kind):
        def maximise(self, key, gains):
            return jnp.array(worst)

    problem = jc.Problem(Own(*arguments), Bernoulli(MEANS))
    assert problem.best_actions(MEANS[None]).tolist() == [worst]
    assert problem.answer(problem.oracle, jnp.array(MEANS)).tolist() == worst


def test_gaps_are_refused_where_maximise_and_the_inherited_list_disagree():
    with pytest.raises(jc.InputError, match="Define list_actions"):
        jc.theory.gaps(jc.Problem(WithoutFirstEdge(SQUARE), Bernoulli(MEANS)))


def test_a_subclass_that_only_names_its_arms_needs_no_list_for_its_gaps():
    class Named(Subset):
        def arm_labels(self):
            return [f"arm {arm}" for arm in range(self.num_arms)]

    means = 1e6 + np.arange(60) / 8
    gaps = jc.theory.gaps(jc.Problem(Named(60, 30), jc.outcomes.Gaussian(means)))
    assert (gaps.delta_min, gaps.delta_max) == (1 / 8, 30 * 30 / 8)


@pytest.mark.parametrize(
    ("kind", "arguments", "action"),
    [
        (Subset, (4, 1), [2]),
        (Explicit, ([[0, 1, 3], [2]],), 1),
        (Influence, ([(0, 2), (0, 3), (1, 4), (0, 5)], 1, [0, 1], "reachable"), [1]),
    ],
)
def test_feedback_reveals_the_arms_that_a_subclass_plays(kind, arguments, action):
    class WithFirst(kind):
        def arm_mask(self, action):
            return super().arm_mask(action).at[0].set(True)

    draw = partial(jc.lanes.pick, jnp.ones(4, bool))
    feedback = jax.jit(lambda: WithFirst(*arguments).feedback(jnp.array(action), draw))()
    assert np.flatnonzero(feedback.observed).tolist() == [0, 2]


def test_a_structure_and_an_oracle_may_each_bring_their_own_search():
    class Worst(Exhaustive):
        def solve(self, structure, state, key, weights):
            return super().solve(structure, state, key, -weights)

    class Own(Subset):
        def default_oracle(self):
            return Worst()

    problem = jc.Problem(Own(4, 1), Bernoulli(MEANS))
    assert problem.answers(problem.oracle).tolist() == [[2]]


def test_a_cascade_with_its_own_reward_is_searched_in_every_order():
    worth = np.array([1, 0.2, 0.5])

    class ByPosition(Cascade):
        def expected_reward(self, action, means):
            return means[action] @ worth.astype(means.dtype)

    best = max(permutations(range(4), 3), key=lambda arms: MEANS[list(arms)] @ worth)
    assert jc.Problem(ByPosition(4, 3), Bernoulli(MEANS)).best_action().action == list(best)


def test_an_exhaustive_cascade_ranks_by_weight_and_breaks_ties_at_random():
    cascade, weights = Cascade(4, 3), jnp.array([0.3, 0.1, 0.3, 0.6])
    oracle = Exhaustive().for_structure(cascade)
    solve = jax.jit(jax.vmap(lambda key: oracle.solve(cascade, (), key, weights)[1]))
    lists, counts = np.unique(solve(jax.random.split(KEY, 400)), axis=0, return_counts=True)
    assert lists.tolist() == [[3, 0, 2], [3, 2, 0]] and counts.min() > 160
