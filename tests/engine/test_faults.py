"""What the user's code does wrong stops the simulation, with the policy, the run and the round."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.outcomes import Bernoulli
from jcmab.policies import CUCB, IndexPolicy, Policy
from jcmab.structures import Linear, SpanningTree, Subset

TOP_TWO = jc.Problem(Subset(3, 2), Bernoulli([0.2, 0.5, 0.9]))
TRIANGLE = jc.Problem(SpanningTree([(0, 1), (1, 2), (2, 0)]), TOP_TWO.outcomes)


class Late(IndexPolicy):
    last: float = 6

    def index(self, task, tally, key, t):
        return tally.means.at[1].add(jnp.sqrt(self.last - t))


def choosing(select):
    class Own(Policy):
        def init(self, task):
            return ()

        def select(self, task, state, key, t):
            return state, select(task, key, t)

        def update(self, task, state, key, t, feedback):
            return state

    return Own()


class AnySet(Linear):
    num_arms = max_size = 3

    def maximise(self, key, gains):
        return gains > 0


@pytest.mark.parametrize("problem", [TOP_TWO, TRIANGLE, jc.Problem(AnySet(), TOP_TWO.outcomes)])
def test_an_index_of_nan_is_refused(problem):
    message = r"late\(last=6\) was stopped in round 7 of run [345]: its index held a NaN"
    with pytest.raises(jc.InputError, match=message):
        jc.simulate(problem, {"late": jc.sweep(Late, last=[99, 6])}, 20, 6, shard=(2, 2))


def test_a_nan_is_found_in_a_branch_but_only_where_its_action_is_played():
    def select(task, key, t):
        def ask():
            return task.solve((), key, jnp.full(3, jnp.nan))[1]

        answer = jax.lax.cond(t > 2, ask, lambda: jnp.arange(2))
        return jnp.where(t > 4, answer, jnp.arange(2))

    with pytest.raises(jc.InputError, match="round 5 of run 0: its index held a NaN"):
        jc.rollout(TOP_TWO, choosing(select), 9)


def test_a_schedule_of_the_users_is_watched_too():
    with pytest.raises(jc.InputError, match=r"CUCB was stopped in round 4 .* NaN"):
        jc.simulate(TOP_TWO, CUCB(schedule=lambda t: jnp.sqrt(3 - t)), 9, 2)


def test_a_traced_rollout_has_no_regret_after_a_fault():
    regret = jax.jit(lambda seed: jc.rollout(TOP_TWO, Late(), 9, seed=seed)["regret"][0])(0)
    assert np.isnan(regret).tolist() == [False] * 6 + [True] * 3


@pytest.mark.parametrize("wrong", [[2, 2], [0, 3], [-1, 0]])
def test_an_infeasible_action_is_refused(wrong):
    class Tiring(Policy):
        wrong: np.ndarray

        def init(self, task):
            return ()

        def select(self, task, state, key, t):
            return state, jnp.where(t < 3, jnp.arange(2), self.wrong)

        def update(self, task, state, key, t, feedback):
            return state

    with pytest.raises(jc.InputError, match=r"round 3 of run [01]: .* Subset does not allow"):
        jc.simulate(TOP_TWO, Tiring(np.array(wrong)), 9, 2)


@pytest.mark.parametrize("action", [np.arange(3), np.ones(2), np.ones(3, bool)])
def test_a_malformed_action_is_refused(action):
    with pytest.raises(jc.InputError, match=r"malformed action.*test_faults.py, line"):
        jc.simulate(TOP_TWO, choosing(lambda *_: jnp.asarray(action)), 9, 2)


def test_an_action_that_beats_a_proven_optimum_is_refused():
    class Worst(Linear):
        num_arms, max_size = 3, 1

        def maximise(self, key, gains):
            return gains.argmin()[None].astype(jnp.int32)

    problem = jc.Problem(Worst(), TOP_TWO.outcomes)
    with pytest.raises(jc.InputError, match="beat the proven optimum"):
        jc.simulate(problem, choosing(lambda *_: jnp.array([2])), 9, 2)


def test_an_outcome_of_nan_is_refused_with_its_instance():
    class Roots(jc.outcomes.Outcomes):
        means: np.ndarray

        def sample(self, key, t):
            return jnp.sqrt(self.means)

    problem = jc.Problem(Subset(2, 2), Roots(np.array([[1.0, 1], [1, -1]])))
    with pytest.raises(
        jc.InputError, match=r"round 1 of run [01] on instance 1: an outcome was NaN"
    ):
        jc.simulate(problem, jc.policies.Uniform(), 9, 2)


def test_watching_changes_no_run():
    class Same(CUCB):
        pass

    regret = jc.simulate(TOP_TWO, [CUCB(), Same()], 200, 4)["regret"].values
    assert regret[0].any()
    np.testing.assert_array_equal(*regret)
