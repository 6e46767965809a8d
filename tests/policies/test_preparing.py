"""A policy inside another keeps its scale, its tables and its checks."""

import equinox as eqx
import numpy as np
import pytest

import jcmab as jc
from jcmab.policies import CUCB, ESCB2, KLUCB, Policy
from jcmab.structures import Cascade, Subset

MEANS = np.linspace(0.1, 0.8, 4)
NOISY = jc.Problem(Subset(4, 2), jc.outcomes.Gaussian(MEANS, 0.1))


class First(Policy):
    held: list

    def init(self, task):
        return self.held[0].init(task)

    def select(self, task, state, key, t):
        return self.held[0].select(task, state, key, t)

    def update(self, task, state, key, t, feedback):
        return self.held[0].update(task, state, key, t, feedback)


@pytest.mark.parametrize("kind", [KLUCB, ESCB2])
def test_a_held_policy_plays_as_it_does_alone(kind):
    alone = kind(variance=0.01)
    policies = [alone, First([alone]), First([First([kind()])], variance=0.01)]
    regret = jc.simulate(NOISY, policies, 100, 4)["regret"].values
    assert regret[0].any()
    assert (regret == regret[0]).all()


@pytest.mark.filterwarnings("ignore:A JAX array is being set as static")
def test_what_cannot_work_is_refused():
    class Hiding(First):
        held: tuple = eqx.field(static=True)

    clicks = jc.Problem(Cascade(4, 2), jc.outcomes.Bernoulli(MEANS))
    for problem, policy, cause in [
        (NOISY, First([CUCB(variance=1), CUCB(variance=2)]), "differ in outcome_range or variance"),
        (clicks, First([ESCB2()]), "sum over arms"),
        (clicks, Hiding((CUCB(variance=1),)), "not in a static one"),
    ]:
        with pytest.raises(jc.InputError, match=cause):
            jc.simulate(problem, policy, 10, 2)


def test_a_sweep_lists_the_actions_once():
    listings = []

    class Counted(Subset):
        def list_actions(self, limit):
            listings.append(limit)
            return super().list_actions(limit)

    problem = jc.Problem(Counted(4, 2), jc.outcomes.Bernoulli(MEANS))
    listings.clear()
    jc.simulate(problem, jc.sweep(ESCB2, c=range(9)), 5, 1)
    assert listings.count(jc.policies.escb.MAX_ACTIONS) == 1


def test_a_subclass_of_cucb_gets_its_own_radius():
    class Greedy(CUCB):
        def radius(self, tally, t):
            return 0 * tally.sizes

    tally = jc.policies.Tally(np.array([2, 4]), np.array([1, 1]))
    assert Greedy().index(None, tally, None, 10).tolist() == [0.5, 0.25]
